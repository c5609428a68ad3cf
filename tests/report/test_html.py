from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import normdsl
from normdsl.audit.report.charts import control_limits
from normdsl.audit.report.page import write_report
from normdsl.report import blocks
from normdsl.report.html import Page, shown
from normdsl.report.style import styled, subplots
from support.scenarios import LOG, NORMS, write_scenario

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"


class Parsed(HTMLParser):
    """A page's words, its tags, and what its attributes point to."""

    def __init__(self, html):
        super().__init__()
        self.parts, self.tags, self.links, self.ids = [], set(), [], set()
        self.feed(html)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.ids |= {value for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.parts.append(data)


def reported(folder, norms=NORMS, log=LOG, by=(), **options):
    (folder / "log.csv").write_text(log, encoding="utf-8")
    result = normdsl.check(normdsl.parse(norms), normdsl.read_log(folder / "log.csv"), by=by)
    write_report(result, folder / "report.html", by=by, **options)
    return Parsed((folder / "report.html").read_text(encoding="utf-8"))


def test_a_check_report_has_rates_breakdowns_and_timelines(tmp_path):
    page = reported(tmp_path, by=["desk"])
    assert (
        "Met on 2 of 5 occasions (40.0%). Of the 5 agents that it applied to, 3 had a violation." in page.text
    )
    assert "By role 0 to 100% Rate Of Boss 0.0% 2 Clerk 66.6% 3" in page.text
    assert "north 33.3% 3 south 50.0% 2" in page.text
    assert "Compliance over time" in page.text
    assert "Sample violations case 1 +0 Order Violated" in page.text
    assert page.links
    assert {link.removeprefix("#") for link in page.links} <= page.ids


def test_a_report_says_which_times_it_counts(tmp_path):
    result = normdsl.run(write_scenario(tmp_path), tmp_path / "out", set={"check.since": 3, "check.as_of": 7})
    text = Parsed(result.report.read_text(encoding="utf-8")).text
    assert "The log runs from 1 to 7. Only occasions from 3 are counted." in text


def test_samples_can_be_left_out(tmp_path):
    assert "Sample violations" not in reported(tmp_path, samples=0).text


def test_targets_ties_and_norms_that_never_applied(tmp_path):
    norms = """action Does({Order, Serve})
    norm ordered { forall a (Does(a, Serve) -> earlier Does(a, Order)) target 90% }
    norm idle { forall a (Does(a, Serve) and Does(a, Order) -> first) }"""
    page = reported(tmp_path, norms, "agent,time,action\na,2025-01-01,Serve\na,2025-01-01,Order\n")
    assert "Targets met 0 of 1" in page.text
    assert "90% unsettled" in page.text
    assert "could be 0.0% to 100.0% (tied rows)" in page.text
    assert "ties = file" in page.text
    assert "idle never applied" in page.text


def test_the_funnel_flags_the_planted_ward_alone(tmp_path):
    result = normdsl.run("ward_audit", tmp_path)
    page = Parsed(result.report.read_text(encoding="utf-8"))
    assert "Below the 99.8% limit: Fir ." in page.text
    assert "The log is synthetic" in page.text
    for drawing in (tmp_path / "figures").iterdir():
        assert ElementTree.parse(drawing).getroot().tag.endswith("svg")


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("size", [1, 7, 60, 5000])
def test_control_limits_are_those_of_the_exact_binomial_test(size, rate):
    low, high = control_limits(np.array([float(size)]), rate, 0.0012)
    counts = np.arange(size + 1)
    assert np.array_equal(counts / size < low, binom.cdf(counts, size, rate) < 0.0012)
    assert np.array_equal(counts / size > high, binom.sf(counts - 1, size, rate) < 0.0012)


def test_users_text_stays_text_in_a_check_report(tmp_path):
    norms = NORMS.replace("norm prompt", f'norm prompt "{MARKUP}"')
    body = f'about = "{MARKUP}"\ncheck {{ log = "orders.csv"  norms = [prompt]  by = [agent, "</svg>{MARKUP}"] }}'
    log = LOG.replace("a3", MARKUP).replace("north", MARKUP).replace("desk", f"</svg>{MARKUP}")
    result = normdsl.run(write_scenario(tmp_path, body, norms, log), tmp_path / "out")
    page = Parsed(result.report.read_text(encoding="utf-8"))
    assert not page.tags & {"script", "img"}
    assert page.text.count(MARKUP) >= 6
    assert str(tmp_path) not in page.text
    assert not [path for path in (tmp_path / "out/figures").iterdir() if "<script" in path.read_text()]


def test_users_text_stays_text_in_every_block():
    page = Page(MARKUP, MARKUP)
    with styled():
        figure, axes = subplots(height=1)
        axes.set_title(r"$\notacommand{$")
        parts = [kind(f"`{MARKUP}`") for kind in (blocks.Heading, blocks.Text, blocks.Callout, blocks.Code)]
        parts += [
            blocks.Stats({MARKUP: MARKUP}),
            blocks.Table(pl.DataFrame({MARKUP: [MARKUP] * 3}), MARKUP, most=2),
            blocks.Claims([blocks.Claim(MARKUP, MARKUP, MARKUP, False, MARKUP)], MARKUP),
            blocks.Figure("../../up", figure, f'">{MARKUP}'),
        ]
        page.add(MARKUP, [blocks.Folded(MARKUP, parts)])
    parsed = Parsed(page.html())
    assert "script" not in parsed.tags
    assert [link[:15] for link in parsed.links] == ["data:image/png;"]
    assert "The first 2 of 3 rows" in parsed.text
    assert list(page.figures) == ["up.png"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (float("nan"), "–"),
        (True, "yes"),
        (12345, "12,345"),
        (0.123456, "0.1235"),
        (54321.6, "54,322"),
    ],
)
def test_cells(value, text):
    assert shown(value) == text
