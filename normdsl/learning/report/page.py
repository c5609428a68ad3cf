"""The report of what was learnt from a log, for the command and for the stage."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from datetime import date
from importlib import metadata
from pathlib import Path

import numpy as np
import polars as pl

from normdsl.diagnostics import counted
from normdsl.files import write_whole
from normdsl.language.printer import percent
from normdsl.learning.against import NOT_FOLLOWED
from normdsl.learning.report.terminal import interval
from normdsl.learning.result import LearnResult
from normdsl.report import style
from normdsl.report.blocks import Block, Callout, Code, Figure, Folded, Heading, Stats, Table, Text
from normdsl.report.html import Page, note_blocks

_MOST_DRAWN = 40


def write_report(result: LearnResult, path: Path, log_name: str) -> None:
    page = Page(f"Norms in {log_name}", f"Learnt with normdsl {metadata.version('normdsl')} · {date.today()}")
    with style.styled():
        page.add("", [*findings(result.tables, result.totals, result.text), *note_blocks(result.notes)])
    write_whole(path, page.html())


def findings(tables: Mapping[str, pl.DataFrame], totals: Mapping[str, int], text: str) -> Iterator[Block]:
    """From the `tables`, `totals` and `text` of a result."""
    norms, habits = tables["norms"], tables["habits"]
    sizes = {name: totals[name] for name in ("candidates", "steps", "agents")}
    yield Stats({"norms": len(norms), "habits": len(habits), **sizes})
    if totals["too_small"]:
        yield Callout("The log is too small to learn from, so it was not searched.")
    elif norms.is_empty():
        yield Callout(
            "No candidate stands out from chance, habit and the differences between agents.", "plain"
        )
    else:
        yield from _norms(norms, totals["held_out_agents"])
    if len(habits):
        yield Heading("Habits")
        rows = [
            {"habit": r["title"], "applied": r["occasions"], "kept": percent(r["rate"])}
            for r in habits.to_dicts()
        ]
        yield Table(pl.DataFrame(rows), "These always apply, so the log has nothing to set them against.")
    if len(tables["written"]):
        yield from _against(tables["written"], norms, habits)
    if len(tables["periods"]):
        yield from _periods(tables["periods"], norms)
    if len(norms):
        yield Folded("The `.norm` file", [Code(text)])


def _norms(norms: pl.DataFrame, held_out: int) -> Iterator[Block]:
    yield Text(
        "Each of these is kept more often where it applies than elsewhere, even allowing for the agent, the "
        "time, habit and the recorded states. That makes it norm-like, and is no proof: a cause that the log "
        "does not record would look the same."
    )
    yield _contrasts(norms.head(_MOST_DRAWN))
    rows = [
        {
            "norm": row["title"],
            "applied": row["occasions"],
            "too recent": row["too_recent"],
            "kept": percent(row["rate"]),
            "95% interval": interval(row),
            "elsewhere": percent(row["elsewhere"]),
            "held out": percent(row["held_out"]),
            "score": row["posterior"],
        }
        for row in norms.to_dicts()
    ]
    caption = (
        "Best supported first. Elsewhere is how often the requirement holds where the norm does not apply. "
        f"Held out is the compliance of {counted(held_out, 'agent')} whom the search did not see. "
        "The score, from 0 to 1, weighs a norm against others in its place. It is not the chance that it is real. "
        "An occasion counts only if its window has closed by the log's end."
    )
    yield Table(pl.DataFrame(rows), caption, {"score": ".2f"}, most=len(rows))
    ties = norms.filter(pl.col("rivals").list.len() > 0).select(
        norm="title", **{"nearly as likely (score)": pl.col("rivals").list.join("; ")}
    )
    if len(ties):
        yield Folded(
            f"{counted(len(ties), 'norm')} that the log cannot well tell from another", [Table(ties)]
        )


def _labels(norms: pl.DataFrame) -> list[str]:
    return [textwrap.fill(title, 58, max_lines=2, placeholder="…") for title in norms["title"]]


def _contrasts(norms: pl.DataFrame) -> Figure:
    figure, axes = style.subplots(height=1 + 0.3 * len(norms))
    rate, low, high, elsewhere, held_out = norms["rate", "low", "high", "elsewhere", "held_out"].to_numpy().T
    rows = np.arange(len(norms))
    axes.hlines(rows, elsewhere, rate, color=style.PALE, linewidth=5)
    axes.plot(elsewhere, rows, "o", color=style.GREY, markerfacecolor="white", label="elsewhere")
    axes.errorbar(
        rate, rows, xerr=[rate - low, high - rate], fmt="o", color=style.BLUE, label="where it applies"
    )
    axes.plot(
        held_out, rows, "|", color=style.ORANGE, markersize=12, markeredgewidth=2, label="held-out agents"
    )
    axes.set_yticks(rows, _labels(norms), fontsize=8, color=style.INK)
    axes.set(xlim=(-0.03, 1.03), ylim=(len(norms) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.grid(axis="y", visible=False)
    figure.legend(loc="outside upper right", ncols=3)
    return Figure("norms", figure, "How often each requirement is met, with 95% intervals.")


def _against(written: pl.DataFrame, norms: pl.DataFrame, habits: pl.DataFrame) -> Iterator[Block]:
    yield Heading("Practice against protocol")
    titles = dict([*norms["name", "title"].rows(), *habits["name", "title"].rows()])
    unwritten = norms.filter(pl.col("written").list.len() == 0)
    broken = written["status"] == NOT_FOLLOWED
    yield Stats(
        {
            "written": len(written),
            "written, not followed": int(broken.sum()),
            "followed, not written": len(unwritten),
        }
    )
    rows = [
        {
            "written norm": row["name"] + (f": {row['title']}" if row["title"] else ""),
            "applied": row["occasions"],
            "kept": percent(row["rate"]),
            "status": row["status"] + (f" (target {row['target']:.0%})" if row["target"] else ""),
            "too recent": row["too_recent"],
            "in practice": "; ".join(titles[name] for name in row["practice"]) or None,
        }
        for row in written.sort(~broken, maintain_order=True).to_dicts()
    ]
    yield Table(
        pl.DataFrame(rows), "In practice are the found norms that ask the same on the same occasions."
    )
    if len(unwritten):
        columns = {
            "followed, but not written": unwritten["title"],
            "kept": [*map(percent, unwritten["rate"])],
        }
        yield Table(pl.DataFrame(columns))


def _periods(periods: pl.DataFrame, norms: pl.DataFrame) -> Iterator[Block]:
    yield Heading("Over time")
    changed = norms.drop_nulls("change")
    if len(changed):
        yield Table(changed.select(norm="title", change="change"))
    else:
        yield Text("No norm clearly appeared or faded.")
    drawn = norms.sort(pl.col("change").is_null(), maintain_order=True).head(_MOST_DRAWN)
    labels = periods["period"].unique(maintain_order=True).to_list()
    rates = [periods.filter(norm=name)["rate"].to_list() for name in drawn["name"]]
    figure, axes = style.subplots(height=1.3 + 0.3 * len(drawn))
    axes.imshow(np.array(rates, dtype=float), cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    for (row, column), rate in np.ndenumerate(np.array(rates if len(labels) <= 12 else [[]], dtype=float)):
        text = "–" if np.isnan(rate) else percent(rate).partition(".")[0] + "%"
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            fontsize=8,
            color="white" if rate > 0.6 else style.INK,
        )
    axes.set_yticks(range(len(drawn)), _labels(drawn), fontsize=8, color=style.INK)
    axes.set_xticks(range(len(labels)), labels, fontsize=8, rotation=90 * (len(labels) > 5))
    axes.grid(visible=False)
    yield Figure("periods", figure, "Compliance in each period, by when the period starts.")
