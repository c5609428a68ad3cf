"""Any text gets a result or a diagnostic: `python tests/fuzz/fuzz.py TARGET [libFuzzer's flags]`. Needs atheris."""

import contextlib
import os
import random
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["normdsl"]):
    from lsprotocol.types import PositionEncodingKind
    from pygls.workspace import PositionCodec, TextDocument

    from normdsl.diagnostics import InputError, Source
    from normdsl.language.declare.convert import Conversion
    from normdsl.language.loader import parse
    from normdsl.language.syntax.formatter.text import formatted
    from normdsl.language.syntax.parser import lark_parser, parse_scenario
    from normdsl.language.syntax.scan import TOKEN
    from normdsl.linter.plain import plain_findings
    from normdsl.lsp.completion import completions
    from normdsl.lsp.context import contexts, token_at
    from normdsl.lsp.document import Document
    from normdsl.lsp.meanings import hover_text
    from normdsl.runner.compiler import scenario_problems
    from normdsl.semantics.english import english
    from normdsl.semantics.latex import latex
    from normdsl.stages import KINDS

    for kind in KINDS.values():
        kind.config_class()

ROOT = Path(__file__).resolve().parents[2]
CAPS = ["-max_total_time=45", "-timeout=10", "-rss_limit_mb=1500", "-max_len=2000"]
ODD = [
    "0",
    "-1",
    "0.5",
    "1e308",
    "1e-320",
    "9" * 20,
    "0s",
    "14000w",
    '""',
    '" "',
    "²",
    "İ",
    "😀",
    "\0",
    "{}",
    "[]",
]
VOCABULARY = """sort Test = {X, Y} role Doctor = {Chief} action Uses(Test) action Signs holidays = {"2024-12-25"}
state n: number state s: text carried state b: bool state w: time def f(p, k) = once[0, k] p
"""
RULES = [
    "(Uses(a, X or Y) and a.n / 2 ^ 3 > 1 -> f(Signs(a), 2 * 3)) unless a.b reward 1 target 90% of agents",
    "(a.s like {'x*'} <-> let v = a.n (prior(a.n) != v since[0, 2 workdays] a.s not in Test))",
    "(exists c: Chief (c != a and next[0, 1.5 * 1h] Signs(c)) or t - a.w < 2h / 3 or t >= '2024-03-01')",
    "(count x: Test (Uses(a, x)) > mean[0, 3] (a.n where Role(a, Chief)) mod 2) every 2 from first until last",
    "(hour(t) = abs(-weekday(latest(a.w))) and known(a.s)) otherwise later a.b allow unused per 'p'",
]


def leaves_the_folder(text):
    """Whether a path in the text could name a file outside the scratch folder."""
    return any(re.search(r"[/\\~]|\.\.", token["string"] or "") for token in TOKEN.finditer(text))


def compiled(text, scenario=False):
    if leaves_the_folder(text):
        return
    norms = parse(text, scenario=scenario)
    list(
        map(
            str,
            [*(finding.diagnostic for finding in plain_findings(norms)), *scenario_problems(norms, KINDS)],
        )
    )
    for norm in norms.norms[:3]:
        assert english(norm, norms.vocabulary) and latex(norm, norms.vocabulary)


def declare(text):
    converted = Conversion(Source("model.decl", text)).source
    parse(converted.text)


def layout(text):
    parse_scenario(Source("text", text))
    try:
        once = formatted(Source("text", text), scenario=True)
    except InputError as refusal:
        assert "nested" in str(refusal), refusal
    else:
        assert formatted(Source("text", once), scenario=True) == once


def editor(text):
    if leaves_the_folder(text):
        return
    opened = TextDocument(Path("text.scenario").resolve().as_uri(), text)
    document = Document(opened, PositionCodec(PositionEncodingKind.Utf16))
    for offset in random.Random(text).choices(range(len(document.text) + 1), k=4):
        completions(document, offset)
        if word := token_at(document.text, offset):
            hover_text(document, word)


TARGETS = {
    "norm": compiled,
    "scenario": lambda text: compiled(text, scenario=True),
    "declare": declare,
    "layout": layout,
    "editor": editor,
}


def seeds(target):
    if target == "declare":
        lines = (ROOT / "tests/examples/sepsis_declare.decl").read_text("utf-8").splitlines()
        conditions = "Response[A, B] |A.x > 1 + A.y and not A.s in (u, v) |same s or T.b is true |0,1.5,h"
        return [*lines, f"activity A\nbind A: x\nx: integer between 0 and 9\n{conditions}"]
    example = "example { role Chief at 0: X, n = 1 agent B { at 1 } ends at 3 expect N violated at 0 }"
    norms = [f"{VOCABULARY}norm N {{ forall a, t {rule} }}\n" for rule in RULES]
    norms += [
        norms[0] + example,
        VOCABULARY + "space S for x in Test, k in 1..2 { forall a (f(Uses(a, x), k)) }",
    ]
    scenarios = [
        re.sub(r"#.*|about = .*|data/", "", path.read_text("utf-8"))
        for path in ROOT.glob("scenarios/*.scenario")
    ]
    audit = (ROOT / "stdlib_norms/hospital_audit.norm").read_text("utf-8")
    parts = [
        audit[context.start : context.tokens[-1].end()]
        for context in contexts(audit, len(audit))
        if context.tokens
    ]
    return {"norm": norms, "scenario": scenarios}.get(target, norms + scenarios + parts)


def mutator(texts):
    """Mostly swaps a token for one of its class, since a change of bytes seldom gets past the parser."""
    pool = {}
    for token in TOKEN.finditer(" ".join(texts)):
        pool.setdefault(token.lastgroup or token[0][-1].isalnum(), []).append(token[0])
    keywords = [
        terminal.pattern.value for terminal in lark_parser(True).terminals if terminal.pattern.type == "str"
    ]

    def mutate(data, most, seed):
        chance, text = random.Random(seed), data.decode(errors="replace")
        tokens = list(TOKEN.finditer(text))
        if not tokens or chance.random() < 0.15:
            return atheris.Mutate(data, most)
        token = chance.choice(tokens)
        alike = pool.get(token.lastgroup or token[0][-1].isalnum(), ODD)
        first, last = sorted(chance.choices(tokens, k=2), key=re.Match.start)
        others = [
            chance.choice(ODD),
            chance.choice(keywords),
            text[first.start() : last.end()],
            f"{token[0]} # c\n",
        ]
        new = chance.choice([chance.choice(alike), chance.choice(others)])
        return (text[: token.start()] + new + text[token.end() :]).encode()[:most]

    return mutate


def main(target, *flags):
    def attempt(data):
        try:
            TARGETS[target](re.sub(r"\r\n?", "\n", data.decode(errors="replace")))
        except InputError as problem:
            assert str(problem)

    texts = seeds(target)
    findings = f"-artifact_prefix={Path.cwd()}{os.sep}"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("corpus").mkdir()
        for number, text in enumerate(texts):
            Path("corpus", str(number)).write_text(text, encoding="utf-8")
        atheris.Setup(
            [sys.argv[0], *CAPS, findings, *flags, "corpus"], attempt, custom_mutator=mutator(texts)
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
