import pytest

import normdsl
from normdsl.linter.plain import plain_findings
from support.linting import found


def underlined(text):
    return [(finding.code, finding.place.text) for finding in plain_findings(normdsl.parse(text))]


def test_unused_declarations():
    assert underlined("""
        sort Test = {A, B}
        sort Spare = {C}
        role Doctor = {Chief, Assistant}
        role Nurse
        action Uses(Test)
        action Signs
        state age: number
        state kept: number  # allow unused
        def idle(a) = Signs(a)
        norm N { forall a (Role(a, Chief) -> Uses(a, A)) }
    """) == [("unused", name) for name in ("Spare", "Nurse", "Uses", "Signs", "age", "idle")]


def test_a_library_is_not_unused():
    assert underlined("action Signs  def signed(a) = once Signs(a)") == []
    assert underlined("import std.patterns  action Signs  norm N { forall a (Signs(a)) }") == []


def test_duplicate_declarations():
    assert underlined("""
        import std.patterns
        import std.patterns
        sort Test = {A, B, b}
        sort Test = {A, B}
        action Uses(Test)
        action Uses(Test)
        state age: number
        state age: number
        norm N { forall a (a.age > 1 -> Uses(a, {A, B})) }
        space s = {N, N}
    """) == [("duplicate", name) for name in ("std.patterns", "b", "Test", "Uses", "age", "N")]


@pytest.mark.parametrize("window", ["[3, 2]", "[2h, 1h]"])
def test_an_empty_window_is_underlined(window):
    text = f"action Signs  norm N {{ forall a (once Signs(a) or earlier{window} Signs(a)) }}"
    assert underlined(text) == [("empty-window", window)]


def test_only_timestamps_can_be_tied():
    assert "empty-window A" in found("earlier[0, 0] X or t mod 2 = 0 -> Y")
    assert found("earlier[0, 0] X or hour(t) = 0 -> Y") == []


@pytest.mark.parametrize("clause", ["implyed", "implyed with N"])
def test_a_misspelt_code_is_a_finding(clause):
    text = f"action Signs  norm N {{ forall a (Signs(a)) allow {clause} }}"
    (finding,) = plain_findings(normdsl.parse(text))
    assert (finding.code, finding.help) == ("unknown-code", "did you mean `implied`?")
