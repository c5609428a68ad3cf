"""Sorts, arguments, quantifiers over data, chains and claims: what the compiler takes, and where it refuses."""

import pytest

import normdsl
from normdsl import InputError

VOCABULARY = """
import std.patterns
sort User from "user"  sort File from "file"  sort Amount as number  sort Order as id
sort Risk = {Low < Medium < High}  sort Ward = {Icu, Er}
state risk: Risk  state ward: Ward  state owner: User  state ok: bool  state x: number  state note: text
role Doctor
action Login(User)  action Logout(User)  action Open(File)  action Close(File)  action Access(User, File)
action Pay(Order, Amount)  action Rate(Risk from "level")  action Does({Fall, Call})
action Handles({Pack, Ship}, Order)
"""


def compiled(text):
    """A bare rule is the norm `n`."""
    return normdsl.parse(VOCABULARY + (f"norm n {{ {text} }}" if text.startswith("forall") else text))


def assert_refused(text, message, advice):
    """The place is marked in the text, between « and »."""
    with pytest.raises(InputError) as caught:
        compiled(text.replace("«", "").replace("»", ""))
    (problem,) = caught.value.diagnostics
    before, marked = text.partition("»")[0].split("«")
    assert problem.place.text == marked
    assert problem.place.source.text[: problem.place.start].endswith(before)
    assert message in problem.message
    assert advice in (problem.help or "")


@pytest.mark.parametrize(
    "formula",
    [
        "Login(a, u)",
        "a.ok -> Login(a, u)",
        "not Login(a, u) -> a.ok",
        "later Login(a, u) -> a.ok",
        "Login(a, u) or a.ok -> a.ok",
        'u = "root" -> a.ok',
        "exists b: Doctor (Login(b, u)) -> a.ok",
    ],
)
def test_a_variable_that_nothing_binds(formula):
    assert_refused(f"forall a, «u: User» ({formula})", "nothing binds `u`", "`forall u: User (...)`")


@pytest.mark.parametrize(
    "rule",
    [
        "forall a, u: User, «f: File» (once Login(a, u) and once Open(a, f) -> Access(a, u, f))",
        "forall a, u: User (Login(a, u) -> «forall f: File (once Access(a, u, f))»)",
        "forall a (forall u: User, «f: File (once Access(a, u, f))»)",
        "forall a (exists u: User («exists f: File (once Login(a, u) and once Open(a, f) and u != f)»))",
    ],
)
def test_a_formula_that_needs_all_pairs_of_values(rule):
    assert_refused(rule, "needs every `f` paired with every `u`", "let an action say which values of `f`")


def test_a_quantifier_that_would_miss_the_values_of_other_agents():
    rule = "forall a («forall f: File (exists b: Doctor (Open(b, f)) -> once Access(a, _, f))»)"
    assert_refused(rule, "an argument of another agent's action", "inside the one over agents")


@pytest.mark.parametrize(
    ("text", "message", "advice"),
    [
        ("forall a («Login(a)»)", "takes 2 arguments, not 1", "`Login(a, User)`"),
        ("forall a («Access(a, _, _, _)»)", "takes 3 arguments, not 4", "`Access(a, User, File)`"),
        ("forall a («Handles(a, Pack)»)", "takes 3 arguments, not 2", "`Handles(a, NAME, Order)`"),
        (
            "forall a, u: User (Login(a, u) -> Open(a, «u»))",
            "expected a value of `File`, but `u` is of `User`",
            "",
        ),
        ("forall a (Open(a, «a.owner»))", "`a.owner` is of `User`", ""),
        ("forall a (Login(a, «3»))", "but found a number", '"3"'),
        ('forall a (Pay(a, _, «"3"»))', "a value of `Amount`, but found a text", ""),
        ("forall a (Pay(a, «a.note», 3))", "is an id", "`state NAME: Order`"),
        ("forall a, u (Login(a, «u») -> a.ok)", "but found a time", "`u: User`"),
        ("forall a (Login(a, «u»))", "unknown name `u`", "bind it with `u: User`"),
        ("forall a, user: User (Login(a, user) -> Logout(a, «usr»))", "unknown name", "`user`"),
        ("forall a (Login(a, «owner»))", "unknown name", "`a.owner`"),
        ('forall a (Login(a, «"x" or "y"»))', "is one value", "exists x"),
        ("forall a, u: User (Login(a, u) -> u = «_»)", "unknown name `_`", "only as an action's argument"),
        ("forall a (Login(«_», _))", "not an agent", "`a`"),
        ("forall a, u: User (Login(a, u) -> u in «User»)", "is an open sort", "exists x: User"),
        ("forall a (exists u: «Usr» (Login(a, u)))", "not a sort", "`User`"),
        ("forall a, r: «Risk» (Rate(a, r) -> a.ok)", "ranges over an open sort", "`forall r: Risk (...)`"),
        ("forall a, u: User, «u»: File (Login(a, u) -> a.ok)", "declared twice", ""),
        ("forall a (count u: User, «f: File» (Access(a, u, f)) > 1)", "takes one variable", "exists"),
        ("sort Lone  norm n { forall a (exists x: «Lone» (a.ok)) }", "no action takes", "Uses(Lone)"),
        ("space s for u in «User» { forall a (Login(a, u)) }", "is an open sort", ""),
        ("action Grants(User, «User»)", "two arguments are in the column `user`", 'from "COLUMN"'),
        ("sort S as «string»", "cannot match as", "`text`"),
        ('sort «User» from "other"', "declared twice", ""),
        ("example { at 0: «Open(a, f)» }", "takes 1 argument, not 2", "the agent is left out"),
        ("example { at 0: «Handles»(Pack, o) }", "no action `Handles`", "`at 3: Pack`"),
    ],
)
def test_arguments_and_variables(text, message, advice):
    assert_refused(text, message, advice)


@pytest.mark.parametrize(
    ("text", "message", "advice"),
    [
        ("forall a («a.ward < Er»)", "`Ward` have no order", "{A < B < C}"),
        ("forall a («a.risk > a.note»)", "only values of `Risk`", "`state NAME: Risk`"),
        ("forall a («a.risk = a.ward»)", "no member in common", ""),
        ("forall a («a.risk < Er»)", "`Er` is not a member of `Risk`", "`Low`, `Medium`, `High`"),
        ("forall a (a.risk = «Hgih»)", "unknown name", "`High`"),
        ('forall a («a.risk > "Hgih"»)', "not a member", "`High`"),
        ("forall a (Rate(a, «Hgih»))", "unknown name", "`High`"),
        ("forall a («a.risk > 2»)", "cannot compare", ""),
        ("forall a (max(«a.risk») > Low)", "expected a number", "once a.risk >="),
        ("«sort S = {A > B}»", "written with `<`", "from the lowest"),
        ("sort «S» = {A < B < a}", "stands twice", ""),
        ("example { at 0: risk = «Hi» }", "not a member", ""),
        ('world for a { own risk = «pick(Low, "Hgih")» }', "`Hgih` is not a member", "`High`"),
        ('world for a { own risk = Low  own note = "low"  next risk = «a.note» }', "may be any text", ""),
        ('state o: Order  world for a { own «o» = "A1" }', "is an id", "`text`"),
        ('world for a { pay 1 when «Login(a, "root")» }', "cannot read an action's data", ""),
    ],
)
def test_closed_and_ordered_sorts(text, message, advice):
    assert_refused(text, message, advice)


@pytest.mark.parametrize(
    ("text", "message", "advice"),
    [
        ("forall a (a.ok) unless a.ok then «a.x»", "true or false", ""),
        ("forall a, «u: User» (Login(a, u) -> a.ok) every 3 from first until last", "periodic", "per"),
        ("never c { exists a, «u: User» (a.ok) }", "nothing binds `u`", "`exists u: User (...)`"),
        ("never c { exists a (a.ok) }  space s = {«c»}", "a claim, not a norm", "`lint`"),
        ("never c { exists a (a.ok) }  example { at 0 expect «c» none }", "a claim, not a norm", ""),
        ("never c { exists a (a.ok) }  norm n { forall a (a.ok) allow conflict with «c» }", "a claim", ""),
        ("never c { exists a (a.ok) }  norm «c» { forall a (a.ok) }", "declared twice", ""),
    ],
)
def test_chains_and_claims(text, message, advice):
    assert_refused(text, message, advice)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sort S from «user»", "goes in quotes"),
        ('sort S as id «from» "u"', 'sort S from "COLUMN" as'),
        ('sort S = {A, B} «from» "c"', "where the sort is used"),
        ("sort S = «A» < B", "in braces"),
        ("sort S = {A < B«,» C}", "between all its members"),
        ("sort S = {«1» < 2}", "in quotes"),
        ("action G(u«:» User)", "lists the sorts"),
        ('action G({A, B}, User) «from» "c"', "lists the sorts"),
        ("action G(User «as» id)", "where the sort is declared"),
        ("state r: «{»A < B}", "as a sort"),
        ("forall a, u, f «(»Access(a, u, f))", "each variable has a sort"),
        ("forall a, u «in» User (Login(a, u))", "each variable has a sort"),
        ("forall u«:» User (Login(a, u))", "the agent comes first"),
        ("forall a «.» a.ok", "round brackets"),
        ("forall a (exists u«,» v: User (Login(a, u)))", "its own sort"),
        ("forall a (exists u: User «.» Login(a, u))", "round brackets"),
        ("forall a (Login(a, «*»))", "`_`"),
        ("forall a (a.ok -> matched«[»0, 3] a.ok)", "between two formulas"),
        ("forall a (never «Does»(a, Call))", "`not once F`"),
        ("forall a (a.ok) unless a.ok «else» a.ok", "`unless F then G`"),
        ("forall a (a.ok) «then» a.ok", "`unless F then G`"),
        ("forall a (a.ok «unless» a.ok then a.ok)", "after the bracket"),
        ("possible c { «forall» a (a.ok) }", "`exists a (...)`"),
        ("never «{» exists a (a.ok) }", "never NAME"),
        ("never c { exists a (a.ok) «unless» a.ok }", "no clauses"),
        ("example { at 0: Open(my «file») }", "quoted text"),
    ],
)
def test_likely_slips(text, advice):
    assert_refused(text, "unexpected", advice)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("response_within(Open(a, f), Close(a, f), 3)", "Open(a, f) -> eventually[0, 3] Close(a, f)"),
        ("Open(a, f) -> Does(a, _)", "Open(a, f) -> Does(a, Fall or Call)"),
        (
            'Open(a, f) -> Handles(a, _, "A1")',
            'Open(a, f) -> Handles(a, Pack, "A1") or Handles(a, Ship, "A1")',
        ),
        ("Open(a, f) -> opened(a, _)", "Open(a, f) -> not Close(a, _) since Open(a, _)"),
        ("Open(a, f) -> some(a, User)", "Open(a, f) -> exists x: User (Login(a, x))"),
        ("Open(a, f) -> a.risk > Low", "Open(a, f) -> a.risk in {Medium, High}"),
        ("Open(a, f) -> exists r: Risk (r > Medium and Rate(a, r))", "Open(a, f) -> Rate(a, High)"),
        (
            "Open(a, f) -> (if a.ok then a.risk else Low) >= High",
            "Open(a, f) -> (if a.ok then a.risk else Low) = High",
        ),
        (
            "Open(a, f) -> Medium < (if a.ok then High else Low)",
            "Open(a, f) -> (if a.ok then High else Low) = High",
        ),
    ],
)
def test_two_ways_to_say_one_thing(short, long):
    definitions = (
        "def opened(a, f) = not Close(a, f) since Open(a, f)  def some(a, S) = exists x: S (Login(a, x))"
    )
    norms = compiled(
        f"{definitions} norm s {{ forall a, f: File ({short}) }} norm l {{ forall a, f: File ({long}) }}"
    )
    assert norms["s"].formulas == norms["l"].formulas


SYSTEM = """
sort Thread  sort Lock  sort Cell  sort Item  sort Mode  sort Report  sort Person  sort Deal  sort Sum as number
action Takes(Thread, Lock)  action Frees(Thread, Lock)  action Sleeps(Thread)
action Reads(Thread, Cell)  action Writes(Thread, Cell)  action Enters(Item)  action Leaves(Item)
action Opens(Item, Mode)  action Closes(Item)
action Publishes(Person, Report)  action Approves(Person, Report)
action Appoints(Person from "boss", Person)  action Dismisses(Person from "boss", Person)
action Transfers(Person, Deal, Sum)  action Reports(Deal)
def holds(a, p, l) = not Frees(a, p, l) since Takes(a, p, l)
"""


@pytest.mark.parametrize(
    "rule",
    [
        "forall a, f: Item (Closes(a, f) -> exists m: Mode (previous (not Closes(a, f) since Opens(a, f, m))))",
        "forall a, p: Thread (Sleeps(a, p) -> not exists l: Lock (holds(a, p, l)))",
        "forall a, l: Lock (Takes(a, _, l) -> not exists q: Thread (previous holds(a, q, l)))",
        "forall a (forall p: Thread, l: Lock (Frees(a, p, l) -> previous holds(a, p, l)))",
        "forall a, p: Thread, l: Lock, k: Lock (previous holds(a, p, l) and Takes(a, p, k)"
        " -> not exists q: Thread (earlier (previous holds(a, q, k) and Takes(a, q, l))))",
        "forall a, p: Thread, q: Thread, x: Cell (Writes(a, q, x) and once (Reads(a, p, x) or Writes(a, p, x))"
        " -> exists l: Lock (holds(a, q, l) and historically (Reads(a, p, x) -> holds(a, p, l))))",
        "forall a, y: Item (Leaves(a, y)"
        " -> forall x: Item (once (Enters(a, y) and earlier Enters(a, x)) -> earlier Leaves(a, x)))",
        "forall a, p: Person, r: Report (Publishes(a, p, r) -> once[0, 10d] exists m: Person"
        " (Approves(a, m, r) and not Dismisses(a, m, p) since Appoints(a, m, p)))",
        "forall a, d: Deal, s: Sum (Transfers(a, _, d, s) and s > 2000 -> eventually[0, 5d] Reports(a, d))",
        "forall a, p: Person, d: Deal (Transfers(a, p, d, _) and exists e: Deal"
        " (e != d and once[0, 30d] (Transfers(a, p, e, _) and eventually[0, 5d] Reports(a, e)))"
        " -> eventually[0, 2d] Reports(a, d))",
        "forall a, p: Person (Transfers(a, p, _, _) -> count d: Deal (once[0, 30d] Transfers(a, p, d, _)) <= 5)",
        "forall a (last -> forall x: Item (once Enters(a, x) -> once Leaves(a, x)))",
    ],
)
def test_the_usual_policies_of_runtime_verification_are_accepted(rule):
    norm = normdsl.parse(f"{SYSTEM} norm n {{ {rule} }}")["n"]
    bound = {variable for variable, _ in norm.variables}
    assert norm.condition.free == bound >= norm.requirement.free


USES_OF_A_NAME = [
    "action W  norm W { forall a (W(a) -> later\nW(a)) }  space s = {W}  example { at 0: W  expect W undecided }",
    "sort S = {V, W}  action Does(S)  state u: text  norm n { forall a (Does(a, W or V) and a.u = W) unless\nW = a.u }"
    "  example { at 0: W, u = W  expect n excused }",
    "sort W = {A, B}  action Does(W)  norm n { forall a (exists x: W (Does(a, x))) }",
    "role W  role V = {W}  norm n { forall a (Role(a, W) or exists b: W (Role(b, V))) }",
    'state W: number from "c" carried  norm n { forall a (a.W > 1) unless a.W > 2 otherwise a.W > 3 }',
    "state x: number  norm n { forall W (W.x > 1 and let v = W.x (once W.x > v)) }",
    "state x: number  norm n { forall a, W (W > 1 and let v = W (once W > v)) }",
    "state x: number  norm n { forall a (let W = a.x (once a.x > W) and exists W: {1, 2} (a.x = W)) }",
    "state ok: bool  def W(a) = a.ok  def f(W) = W  norm n { forall a (f(W(a)) since\nW (a)) }",
    "def W = 2  space s for k in 1..W { forall a (once[0, W] first) penalty W }",
    "space W for W in 1..2 { forall a (once[W, W] first) }",
]


@pytest.mark.parametrize("word", ["never", "possible", "matched", "as", "then", "none", "_"])
@pytest.mark.parametrize("text", USES_OF_A_NAME)
def test_the_newer_keywords_still_serve_as_names(word, text):
    def meaning(name):
        norms = normdsl.parse(text.replace("W", name))
        return repr([norm.formulas for norm in norms]), len(norms.examples)

    formulas, examples = meaning("plain")
    assert meaning(word) == (formulas.replace("plain", word), examples)
