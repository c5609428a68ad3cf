import math
import random
from collections import defaultdict
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.diagnostics import InputError, Source
from normdsl.language.loader import parse
from normdsl.language.syntax.formatter import text as formatter
from normdsl.language.syntax.parser import lark_parser
from normdsl.linter.plain import plain_findings


def fmt(text):
    return formatter.formatted(Source("test", text), scenario=True)


LAYOUTS = [
    ("", ""),
    ("\n\n  # alone  ", "# alone\n"),
    ("import  std . vertigo sort A={ x,'y', }", "import std.vertigo\nsort A = {x, 'y'}\n"),
    (
        'action Do ( {A,B} )state x :text from"X"carried',
        'action Do({A, B})\nstate x: text from "X" carried\n',
    ),
    ("def f ( a )=- a . x ^ - 2>=count [0,*](p)", "def f(a) = -a.x^-2 >= count[0, *] (p)\n"),
    ("def f=¬ p∧∃ x:{A}(max (x where q)not in{1})", "def f = ¬p ∧ ∃ x: {A} (max(x where q) not in {1})\n"),
    ("def f=p since [0,2 days]let v=(1)(q)", "def f = p since[0, 2 days] let v = (1) (q)\n"),
    (
        "def f=once[1  day ,2days]later[ 1 workdays,*]p",
        "def f = once[1 day, 2 days] later[1 workdays, *] p\n",
    ),
    ("norm n{\nforall a,t(p)}", "norm n { forall a, t (p) }\n"),
    (
        "def f=1 norm n{forall a(p)target 90 %of agents allow always - holds,x}def g=2",
        "def f = 1\n\nnorm n {\n  forall a (p)\n  target 90% of agents\n  allow always-holds, x\n}\n\ndef g = 2\n",
    ),
    (
        "norm n{forall a(p)allow conflict  with\nm,implied}",
        "norm n {\n  forall a (p)\n  allow conflict with m, implied\n}\n",
    ),
    ("space s for k in - 1 .. 3{forall a(p)}", "space s for k in -1..3 {\n  forall a (p)\n}\n"),
    (
        "log{\n\na=1,\n\n\nt{b=2}where(x>1)u{}\n\n}",
        "log {\n  a = 1\n\n  t { b = 2 }\n  where (x > 1)\n  u {}\n}\n",
    ),
    (
        "scenario{sweep a.b in[1,2]expect max(a.c)<1}",
        "scenario {\n  sweep a.b in [1, 2]\n  expect max(a.c) < 1\n}\n",
    ),
    (
        "example{at 1:A,x=-2 at 2 expect n violated at 1,2 and satisfied}",
        "example {\n  at 1: A, x = -2\n  at 2\n  expect n violated at 1, 2 and satisfied\n}\n",
    ),
    ("sort A={x, # one\nlong # two\n# end\n}", "sort A = {\n  x,     # one\n  long,  # two\n  # end\n}\n"),
    ("def f=p # why\nand q", "def f =\n  p  # why\n  and q\n"),
    (
        'sort R={a<b  <"c"}sort U from"u"as  id action G(U from"g",U,)action D({A},U)action E(U,)',
        'sort R = {a < b < "c"}\nsort U from "u" as id\naction G(U from "g", U)\naction D({A}, U)\naction E(U)\n',
    ),
    (
        "norm n{forall a,t,u:U(exists f:F,g:{A}(p matched [0,1]q(a,_)))unless p then q unless r}",
        "norm n {\n  forall a, t, u: U (exists f: F, g: {A} (p matched[0, 1] q(a, _)))\n"
        "  unless p then q\n  unless r\n}\n",
    ),
    (
        'possible p{exists a(q)}never n"N"{∃ a,u:U(q)}',
        'possible p { exists a (q) }\n\nnever n "N" {\n  ∃ a, u: U (q)\n}\n',
    ),
    ('example{at 0:Open (x,_),"A b"( -1 )}', 'example {\n  at 0: Open(x, _), "A b"(-1)\n}\n'),
    ("log{# nothing\n}", "log {  # nothing\n}\n"),
]


@pytest.mark.parametrize(("text", "expected"), LAYOUTS)
def test_layout(text, expected):
    assert fmt(text) == expected
    assert fmt(expected) == expected


def test_a_long_formula_breaks_at_its_loosest_operator_first():
    p, q, r = "p" * 55, "q" * 55, "r" * 20
    assert fmt(f"norm n {{ forall a ({p} and {q} -> {r} or {r}) }}") == (
        f"norm n {{\n  forall a (\n    {p}\n      and {q}\n    -> {r} or {r}\n  )\n}}\n"
    )


def test_a_long_exception_breaks_before_then():
    p, q = "p" * 55, "q" * 55
    assert fmt(f"norm n {{ forall a (r) unless {p} then {q} }}") == (
        f"norm n {{\n  forall a (r)\n  unless {p}\n    then {q}\n}}\n"
    )


def test_a_long_order_fills_its_lines():
    lines = fmt("sort A = {" + "<".join(f"m{number}" for number in range(100)) + "}").splitlines()
    assert lines[0] == "sort A = {" and lines[-2].endswith("< m99") and lines[-1] == "}"
    assert all(104 < len(line) <= 110 and line.startswith("  < ") for line in lines[2:-2])


def test_a_long_list_fills_its_lines():
    lines = fmt("sort A = {" + ",".join(f"m{number}" for number in range(100)) + "}").splitlines()
    assert lines[0] == "sort A = {" and lines[-2].endswith("m99,") and lines[-1] == "}"
    assert all(104 < len(line) <= 110 for line in lines[1:-2])


def test_a_comment_that_silences_findings_keeps_its_line():
    text = (
        "sort S = {Used, Idle,\nSpare, Extra # allow unused\n, Other}\naction Do(S)\n"
        f"def spare = {' or '.join(['true'] * 30)} # allow unused\n"
        "norm n { forall a (Do(a, Used)) }"
    )

    def findings(text):
        return [finding.message for finding in plain_findings(parse(text))]

    assert findings(fmt(text)) == findings(text) != findings(text.replace("allow", ""))
    assert "\n  Spare, Extra,  # allow unused\n" in fmt(text)


@pytest.mark.parametrize("wrong", ["def f = 2  # c\n", "def f = 1\n", "def f =  # c\n"])
def test_a_layout_that_says_something_else_is_refused(monkeypatch, wrong):
    monkeypatch.setattr(formatter, "render", lambda box: wrong)
    with pytest.raises(InputError, match="would not say the same"):
        fmt("def f=1 # c")


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("f(", ")"), ("{", "}"), ("let v = x (", ")")])
def test_nesting_is_formatted_or_refused(opening, closing):
    assert fmt(f"def f = {opening * 95}x{closing * 95}").count(closing) == 95
    with pytest.raises(InputError, match="nested more than"):
        fmt(f"def f = {opening * 2000}x{closing * 2000}")


SPELLINGS = {
    "NAME": ["a", "Do", "größe", "a_rather_long_name_that_fills_a_line"],
    "STRING": ['"a # b"', "'\"'", "“x, y”", r'"\"#"'],
    "NUMBER": ["1", "2.5", ".5", "1e-3"],
    "DURATION": ["15min"],
    "COMPARATOR": ["<", "≥"],
    "IMPLIES": ["->", "⇒"],
    "IFF": ["<->"],
}
GAPS = [" ", "\n", "\n\n\n", "\t"]
COMMENTS = [" # {}\n", "\n# {}, (\n", '\n\n  # {} "\n\n', "# allow {}\n"]


@cache
def productions():
    """Each rule's expansions, and the fewest tokens that each symbol can end in."""
    rules, least = defaultdict(list), defaultdict(lambda: math.inf)
    for rule in lark_parser(True).rules:
        rules[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    for _ in range(20):
        for name, options in rules.items():
            least[name] = min(sum(least[part] if part in rules else 1 for part in parts) for parts in options)
    return dict(rules), least


def derived(symbol, chance, room):
    """The tokens of a random text of the grammar, so that a new rule is tested as soon as it is there."""
    rules, least = productions()
    if symbol not in rules:
        return [
            chance.choice(SPELLINGS.get(symbol) or [lark_parser(True).get_terminal(symbol).pattern.value])
        ]
    options = rules[symbol]
    if room < 1 or chance.random() < 0.15:
        options = [min(options, key=lambda parts: sum(least.get(part, 1) for part in parts))]
    parts = chance.choice(options)
    tokens = [token for part in parts for token in derived(part, chance, room / max(1.1, len(parts) ** 0.8))]
    # The grammar lets these slips through, so that they can be given messages of their own.
    if symbol in ("ordered_sort", "open_sort"):
        return ["sort", *("<" if token == "≥" else token for token in tokens[1:])]
    return (
        ["exists", *tokens[1:]] if tokens[:1] == ["count"] and len(parts) > 3 and "typed" in parts else tokens
    )


def spelling(text):
    """Its tokens, but for the commas."""
    tree = lark_parser(True, every_token=True).parse(text, start="scenario_file")
    return [str(token) for token in tree.scan_values(bool) if token != ","]


@settings(max_examples=100)
@given(st.integers(), st.sampled_from([0, 0.05, 0.5]))
def test_any_text_keeps_its_words_and_comments_and_is_stable(seed, share):
    chance = random.Random(seed)
    kinds = chance.choices(["_declaration", "definition", "norm", "claim", "log", "example", "scenario"], k=3)
    tokens = [token for kind in kinds for token in derived(kind, chance, 2000)]
    gaps = [
        chance.choice(COMMENTS if chance.random() < share else GAPS).format(n) for n, _ in enumerate(tokens)
    ]
    text = "".join(token + gap for token, gap in zip(tokens, gaps, strict=True))
    once = fmt(text)
    assert fmt(once) == once
    assert spelling(once) == spelling(text)
    assert all(f"{gap.strip()}\n" in once for gap in gaps if "#" in gap)
    assert not any(line.endswith(" ") for line in once.split("\n"))
    if not share:
        assert fmt(" ".join(tokens)).replace("\n\n", "\n") == once.replace("\n\n", "\n")
