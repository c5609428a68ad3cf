import subprocess
import sys

import pytest

import normdsl
from normdsl.audit.report.page import write_report
from support.checking import frame

MARKUP = "<img src=x>"
TEXT = f"""
action Does({{A, "{MARKUP}"}})
norm asks "{MARKUP}" {{ forall a (Does(a, A) -> Does(a, "{MARKUP}")) }}
norm forbids {{ forall a (not Does(a, "{MARKUP}")) }}
norm needs {{ forall a (Does(a, A)) }}
possible both "{MARKUP}" {{ exists a (Does(a, A)) }}
example "{MARKUP}" {{ agent "{MARKUP}" {{ at 1: A  expect asks satisfied }} }}
"""
ENGLISH = "Whenever A is recorded, “&lt;img src=x&gt;” must be recorded."


def checked(norms):
    return normdsl.check(norms, normdsl.read_log(frame(f"agent,t,action\n{MARKUP},1,A\np,1,{MARKUP}")))


@pytest.mark.parametrize(
    ("result", "shows"),
    [
        (lambda norms: norms, ENGLISH),
        (lambda norms: norms, "must have a step at which A is recorded."),
        (lambda norms: norms["asks"], r"\forall a"),
        (checked, "3 of 3"),
        (lambda norms: checked(norms).explain("asks", MARKUP), "<b>Violated</b>"),
        (normdsl.test, "0 of 1 examples passed"),
        (normdsl.lint, ENGLISH),
    ],
    ids=["norms", "claims", "norm", "check", "explanation", "test", "lint"],
)
def test_a_result_shows_as_html_with_users_text_as_text(result, shows):
    html = result(normdsl.parse(TEXT))._repr_html_()
    assert shows in html
    assert ("&lt;img" in html, "<img" in html) == (True, False)
    assert not any(selector in html for selector in (":root", "\nbody", " body"))


def test_a_run_shows_its_expectations_and_metrics(tmp_path):
    html = normdsl.run("ward_audit", tmp_path / "out", jobs=1)._repr_html_()
    assert html.count(">passed<") == 2
    assert "check.rate.cultures_first" in html


def test_a_norm_shows_as_latex():
    assert normdsl.parse(TEXT)["needs"]._repr_latex_() == r"$$\forall a: \text{Does}(a, \text{A})$$"


def test_the_report_words_each_norm(tmp_path):
    write_report(checked(normdsl.parse(TEXT)), tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert ENGLISH in html
    assert r"\rightarrow" in html


def test_showing_norms_imports_no_numerical_library():
    code = "import normdsl, sys; normdsl.load('std.vertigo')._repr_html_(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "polars", "z3"} & set(modules.split())
