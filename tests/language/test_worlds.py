"""The `world` block: what it is lowered to, what is refused, and how it is laid out and put into words."""

import pickle

import pytest

import normdsl
from normdsl import InputError
from normdsl.diagnostics import Source
from normdsl.language import core
from normdsl.language.build import whole
from normdsl.language.model import Clock
from normdsl.language.printer import show
from normdsl.language.syntax.formatter.text import formatted
from normdsl.semantics.world_english import world_english

VOCABULARY = """
role Fisher = {Old, Young}
action Does({Fish, Restock})
action Rests
state stock: number
state catch: number
state tired: bool
state mood: text
state due: time
def most = 20
def die = pick(1, 2, 3)
def twice(x) = x + x
def fishes(x) = Does(x, Fish)
"""


def parsed(lines):
    return normdsl.parse(f"{VOCABULARY}world for a, t {{\n{lines}\n}}")


def problems(text):
    with pytest.raises(InputError) as caught:
        normdsl.parse(VOCABULARY + text)
    return caught.value.diagnostics


def test_each_line_is_lowered():
    norms = parsed("""next stock = a.stock / 2  shared stock in -most..most = 20
        own tired = Role(a, Old)  own mood = pick("Calm ", "CROSS", "calm")
        can fish when not a.tired  can Rests when true  pay 1  pay -0.7 when Does(a, Restock)""")
    world = norms.world
    stock, tired, _ = world.states
    assert (stock.name, stock.shared, stock.initial, stock.bounds) == ("stock", True, whole(20), (-20, 20))
    assert (stock.span.text, stock.next_span.text) == (
        "shared stock in -most..most = 20",
        "next stock = a.stock / 2",
    )
    assert show(stock.next, norms.vocabulary, None) == "a.stock / 2"
    assert (tired.shared, tired.initial, tired.next) == (False, core.Role(("Old",)), None)
    assert [permission.action for permission in world.permissions] == ["Fish", "Rests"]
    assert [(pay.amount.value, pay.condition) for pay in world.payoffs] == [
        (1, core.TRUE),
        (-0.7, core.Action("Restock")),
    ]
    assert world.spellings == (("calm", "Calm"), ("cross", "CROSS"))
    assert {"stock", "mood", "most", "Fish", "Rests", "Old"} <= {span.text for span in norms.used}
    assert {pickle.loads(pickle.dumps(world))} == {world}


def test_a_world_needs_one_kind_of_time():
    world = parsed("pay 1 when once[0, 1h] Rests(a)").world
    assert (world.clock, world.clock_span.text) == (Clock.TIMESTAMPS, "1h")


def test_the_world_in_scope_may_be_imported_but_is_only_one(tmp_path):
    (tmp_path / "sea.norm").write_text("world for a { pay 1 }")
    name = str(tmp_path / "main.norm")
    assert len(normdsl.parse('import "sea.norm"', name).world.payoffs) == 1
    assert normdsl.parse(VOCABULARY).world is None
    with pytest.raises(InputError, match=r"(?s)already a world.*sea\.norm"):
        normdsl.parse('import "sea.norm" world for b {}', name)


@pytest.mark.parametrize(
    ("term", "draws"),
    [
        ("pick(1, 2) + pick(1, 2)", 2),
        ("die + die", 2),
        ("twice(die)", 1),
        ("twice(die) + twice(die)", 2),
        ("let x = die (x + x)", 1),
        ("if die in {1, 2} then 1 else 0", 1),
        ("count x: {1, 1, 2} (chance(0.5))", 3),
        ("count x: {1, 2} (exists y: {1, 2} (die = 1))", 4),
    ],
)
def test_each_written_out_use_is_one_draw(term, draws):
    nodes = core.walk(*parsed(f"pay {term}").world.formulas)
    assert sorted(node.site for node in nodes if isinstance(node, core.Draw)) == list(range(draws))


@pytest.mark.parametrize(
    "lines",
    [
        "can Fish when not previous fishes(a) and not earlier fishes(a) and prior(fishes(a))",
        "can Fish when count[1, 5] (once fishes(a)) < 2 and (a.tired since[1, *] Rests(a))",
        "can Fish when not exists b: Fisher (b != a and previous fishes(b))",
        "shared stock = die  next stock = prior(a.stock) + t - count b: Fisher (b.catch > a.stock and fishes(b))",
        "own catch in 0..3 = if Role(a, Old) then die else 6 / 2",
        "own tired = pick(true, chance(1 / 3))  next tired = chance(a.stock / most)",
        "own mood = Fish  next mood = if first then a.mood else Restock",
    ],
)
def test_what_a_line_may_read(lines):
    norms = parsed(lines)
    assert all(sentence.endswith(".") for sentence in world_english(norms.world, norms.vocabulary))


@pytest.mark.parametrize(
    ("lines", "message", "underlined"),
    [
        ("own stok = 1", "no state `stok`", "stok"),
        ("own due = 1", "is a time", "due"),
        ("own tired in 0..1 = true", "only a number has bounds", "0..1"),
        ("own catch in 3..1 = 2", "no number from 3 to 1", "3..1"),
        ("own catch in 0..1.5 = 1", "fixed whole number", "1.5"),
        ("own catch = 1 / 0", "no first value", "1 / 0"),
        ("own catch in 0..3 = 4", "whole number from 0 to 3", "4"),
        ("own catch in 0..3 = 3 / 2", "whole number from 0 to 3", "3 / 2"),
        ("own catch in 0..2 = die", "whole number from 0 to 2", "die"),
        ("own catch = 1  shared catch = 1", "already has the state", "catch"),
        ("own catch = 1  next catch = 1  next catch = 2", "two `next` lines", "catch"),
        ("next catch = 1", "not a state of this world", "catch"),
        ("own catch = true", "`catch` is a number, but this is true or false", "true"),
        ("own mood = 1", "`mood` is a text", "1"),
        ("own tired = true  next tired = 1", "`tired` is true or false", "1"),
        ("pay fishes(a)", "a payoff is a number", "fishes(a)"),
        ("pay 1h", "do not mix", "1h"),
        ("pay 1 when 2", "expected something true or false", "2"),
        ("own catch = a.stock", "cannot read a state", "a.stock"),
        ("own tired = Rests(a)", "cannot read an action", "Rests(a)"),
        ("own tired = first", "cannot read other steps", "first"),
        ("own catch = count (true)", "cannot read other steps", "count (true)"),
        ("own catch = t", "cannot read the time", "t"),
        ("own catch = count b: Old (true)", "cannot read other agents", "count b: Old (true)"),
        ("shared tired = Role(a, Old)", "cannot depend on one agent", "Role(a, Old)"),
        ("shared stock = 1  next stock = prior(a.catch)", "cannot depend on one agent", "a.catch"),
        ("shared stock = 1  next stock = count b: Old (b != a)", "cannot depend on one agent", "b != a"),
        ("shared tired = true  next tired = fishes(a)", "(this is used at <text>:15", "Does(x, Fish)"),
        ("can Fish when once Rests(a)", "action of this step", "Rests(a)"),
        ("can Fish when previous a.tired and Rests(a)", "action of this step", "Rests(a)"),
        ("can Fish when Rests(a) since[1, 2] a.tired", "action of this step", "Rests(a)"),
        ("can Fish when exists b: Old (Rests(b))", "action of this step", "Rests(b)"),
        ("can Fish when previous chance(0.5)", "cannot draw", "chance(0.5)"),
        ("can Fsh when true", "no action `Fsh`", "Fsh"),
        ("pay 1 when previous next a.tired", "cannot look forward", "next a.tired"),
        ("pay 1 when last", "cannot look forward", "last"),
        ("pay 1 when chance(30)", "between 0 and 1", "30"),
        ("pay 1 when chance(3 / 2)", "between 0 and 1", "3 / 2"),
        ("pay 1 when chance()", "takes 1 argument", "chance()"),
        ("pay pick()", "needs values", "pick()"),
        ('pay pick(1, "a")', "must have one type", 'pick(1, "a")'),
        ("pay 1 when once[0, 1h] a.tired  pay 1 when once[0, 2] a.tired", "needs whole-number times", "2"),
        (
            f"pay 1\npay {'twice(' * 20}1{')' * 20}",
            "more than 100,000 parts",
            f"pay {'twice(' * 20}1{')' * 20}",
        ),
    ],
)
def test_a_mistake_is_refused_at_its_place(lines, message, underlined):
    (problem,) = problems(f"world for a, t {{\n{lines}\n}}")
    assert message in problem.message and problem.place.text == underlined


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("norm n { forall a (chance(0.5)) }", "a norm cannot draw"),
        ("world sea { }", "`world for a {`"),
        ("pay 1", "belongs inside `world"),
        ("world for a { pay t }", "`world for a, t {`"),
        ("world for a {\n can Does(a, Fish) when true }", "name alone"),
        ("world for a {\n pay 1 if a.tired }", "follows `when`"),
        ("world for a {\n pay 1 when chance(30%) }", "`0.3`"),
        ("world for a {\n pay 5 % 2 }", "`mod`"),
        ("world for a {\n own catch = 0 in 0..5 }", "bounds come before"),
        ("world for a {\n next stock += 1 }", "whole new value"),
        ("world for a {\n next stock = 1 when a.tired }", "`next` has no `when`"),
        ("world for a {\n can Fish, Rest when a.tired }", "line of its own"),
        ("world for a {\n cannot Fish when a.tired }", "when the action is open"),
        ("world for a {\n pay pick(1..5) }", "lists its values"),
        ("world for a {\n pay min(abs(a.stock) + 1, 5) }", "lesser of two"),
        ("world for a {\n own catch = 0, own tired = false }", "no commas"),
        ("world for a {\n next a.stock = 1 }", "the state alone"),
        ("world for a {\n own stock: number = 1 }", "outside the world"),
        ("world for a {\n own stock in [0, 5] = 1 }", "`in 0..20`"),
        ("world for a {\n stock = 1 }", "`own stock = ...`"),
        ("world for a {\n pay if a.tired then 1 }", "no `else`"),
        ("world for a {\n pay 1 + if a.tired then 1 else 2 }", "needs brackets"),
        ("world for a {\n pay 1 + if (a.tired) then 1 else 2 }", "needs brackets"),
    ],
)
def test_a_likely_slip_gets_advice(text, advice):
    (problem,) = problems(text)
    assert advice in problem.help


def test_each_faulty_line_is_reported():
    found = problems("world for a {\n pay (1\n pay 2\n own stock == 1\n can Fish\n pay 3\n}\nnorm {")
    assert [problem.place.text for problem in found] == ["pay", "=", "pay", "{"]


WORDS = ("world", "own", "shared", "can", "pay", "when", "if", "then", "else", "chance", "pick")
NAMED = [
    "state W: number  norm W { forall W (W.W > 1) }  space s = {W}",
    "action W  norm n { forall a (W(a) -> not W(a)) }  example { at 1: W expect n violated }",
    "sort W = {W, B}  action D(W)  norm n { forall a (D(a, W) and exists x: W (D(a, x or W))) }",
    "role W  norm n { forall a (exists b: W (Role(b, W))) }",
    "def W = 3\ndef f = W\nnorm n { forall a, t (W - 1 < t and once[0, W] (W not in {W})) penalty W }",
    "def W(x) = x  def f(W) = W  norm n { forall a, W (W(W) > f(1)) }",
    "norm n { forall a, t (let W = t (once (W = t))) }  space s for W in 1..2 { forall a, t (W < t) }",
    "log { where (W = 1) W = W  W W { W = 2 } }  norm n { forall a (true) }",
]


@pytest.mark.parametrize("word", WORDS)
def test_the_words_of_a_world_are_still_names(word):
    def meaning(text, name):
        return [
            repr(norm.formulas).replace(f"'{name}'", "W") for norm in normdsl.parse(text.replace("W", name))
        ]

    for text in NAMED:
        assert meaning(text, word) == meaning(text, "plain") != []
        assert formatted(Source("", text.replace("W", word))).count(word) >= text.count("W")


def test_a_world_may_use_its_own_words_as_names():
    world = normdsl.parse("""state next: number  state when: bool  action can  def pay = 2
        world for own { own next = pay  next next = own.next  can can when own.when  pay pay when own.when }""").world
    assert (len(world.states), len(world.permissions), world.payoffs[0].amount) == (1, 1, whole(2))


LAID_OUT = """\
world for a, t {
  # The sea.
  shared stock in -1..most = 20  # full

  next stock =
    if a.stock > 1000000000000 and a.stock < 2000000000000 then a.stock - 1000000000000
    else if a.stock > 1 then 1
    else 0
  can Fish when not a.tired
  pay if a.tired then 1 else 2
  pay -1000000000000 * a.stock * a.stock * a.stock * a.stock * a.stock * a.stock
    when Does(a, Restock) and a.tired
}
"""


def test_a_world_is_laid_out_with_its_comments():
    squeezed = LAID_OUT.replace("\n    ", " ").replace("\n  can", " can").replace("..", " .. ")
    assert formatted(Source("", squeezed)) == formatted(Source("", LAID_OUT)) == LAID_OUT


def test_draws_are_printed_as_written():
    text = "pick(a.tired, chance(0.5)) and pick(1, 2) > 1"
    norms = parsed(f"pay 1 when {text}")
    printed = show(norms.world.payoffs[0].condition, norms.vocabulary, None)
    assert parsed(f"pay 1 when {printed}").world.payoffs[0].condition is norms.world.payoffs[0].condition


def test_a_world_in_english():
    norms = parsed("""shared stock in 0..20 = 20  can Fish when a.stock > 0  own catch = die
        next stock = a.stock - count b: Old (fishes(b))  pay twice(die)  can Rests when false""")
    pick = "a random pick from 1, 2 and 3"
    assert world_english(norms.world, norms.vocabulary) == [
        "All agents share the state stock, a whole number from 0 to 20, which starts as 20.",
        "An agent can choose Fish only if stock is more than 0.",
        f"Each agent has its own state catch, which starts as {pick}.",
        "After each step, stock becomes stock minus (the number of agents in the role Old for whom, at that time, "
        "that Old does Fish), rounded and kept from 0 to 20.",
        f"At every step, the agent gains ({pick} (draw no. 1)) plus ({pick} (draw no. 1)).",
        "An agent can never choose Rests.",
    ]
    assert "An agent can never choose Rests." in norms._repr_html_()


def test_a_negated_payoff_is_a_loss():
    norms = parsed("pay -a.catch")
    assert world_english(norms.world, norms.vocabulary) == [
        "At every step, the agent loses the agent's catch."
    ]
