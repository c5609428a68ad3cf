"""The report of a `field` stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from normdsl.field.config import FieldConfig, Paper
from normdsl.field.report import figures
from normdsl.report.blocks import Block, Callout, Claim, Claims, Figure, Folded, Heading, Stats, Table, Text
from normdsl.runner.stage_runs import Run, StageRuns

_MOST_CELLS = 6
# A distance this near the paper's, as a share of it, is said to agree.
_AGREEMENT = 0.1

FieldRun = Run[FieldConfig]


def report(stage: StageRuns[FieldConfig]) -> Iterable[Block]:
    if len(stage.cells[0].runs) > 1:
        yield Text("The figures show the first repeat.")
    if len(stage.cells) == 1:
        yield from _blocks(stage.runs[0])
        return
    yield Figure("sweep", figures.sweep(stage.cells), "Clusters over time in each cell of the sweep.")
    for number, cell in enumerate(stage.cells[:_MOST_CELLS], 1):
        blocks = [
            replace(block, name=f"{block.name}_{number}") if isinstance(block, Figure) else block
            for block in _blocks(cell.runs[0])
        ]
        yield Folded(cell.label, blocks)
    if len(stage.cells) > _MOST_CELLS:
        yield Text(
            f"The first {_MOST_CELLS} of {len(stage.cells)} cells are drawn. The tables hold them all."
        )


def _blocks(run: FieldRun) -> Iterator[Block]:
    labels = {
        "peaks": "final clusters",
        "mean": "mean opinion",
        "sd": "spread (sd)",
        "distance": "true distance, steered" if run.metrics.get("steered") else "true distance",
        **({"observed_distance": "distance to observed"} if run.config.timeline()[-1].target else {}),
        "paper_distance": "perceived distance D",
        "published_distance": "D, printed rule",
    }
    yield Stats({label: _rounded(run, name) for name, label in labels.items() if name in run.metrics})
    if run.config.paper is not None:
        yield Claims(list(_claims(run, run.config.paper)))
        if run.config.paper.caveat:
            yield Callout(run.config.paper.caveat)
    yield from _evolution(run)
    yield from _stability(run)
    if "perception" in run.tables:
        yield Heading("What agents perceive")
        caption = (
            "The mixture that an agent at each opinion takes to be the norm at the end (SINP): each "
            "component's mean, with one standard deviation either side. Stronger colour is more weight."
        )
        yield Figure("perception", figures.perception(run), caption)
    yield Heading("Accuracy")
    clipped = run.metrics["clipped"]
    yield Text(
        f"{' × '.join(f'{cells:,}' for cells in run.values['shape'])} cells and {run.metrics['steps']:,.0f} "
        f"time steps at a tolerance of {run.config.tolerance:g}. Before any clipping, mass held to "
        f"{max(run.metrics['mass_error'] or 0, 1e-16):.0e}. "
        + (f"At most {clipped:.0e} of it was clipped from a reading." if clipped else "Nothing was clipped.")
    )


def _rounded(run: FieldRun, name: str) -> float | None:
    """A mean that is zero but for rounding shows as zero."""
    value, (low, high) = run.metrics[name], run.config.domain[0]
    return 0 if value is not None and abs(value) < 1e-9 * (high - low) else value


def _claims(run: FieldRun, paper: Paper) -> Iterator[Claim]:
    peaks = f"{run.metrics['peaks']:.0f}"
    if paper.claim:
        ours = (
            f"Clusters at the end: {peaks}. The highest density is {run.metrics['highest']:.3g} "
            f"and the mean opinion {_rounded(run, 'mean'):.3g}."
        )
        yield Claim(paper.source, paper.claim, ours)
    if paper.peaks is not None:
        yield Claim("Final clusters", str(paper.peaks), peaks, run.metrics["peaks"] == paper.peaks)
    subjects = {
        "paper_distance": "Final distance D",
        "published_distance": "The same, with the rule as printed",
    }
    for name, subject in subjects.items():
        distance = run.metrics.get(name)
        if paper.distance is not None and distance is not None:
            gap = distance / paper.distance - 1
            note = f"{abs(gap):.0%} {'above' if gap > 0 else 'below'} the paper's"
            yield Claim(subject, f"{paper.distance:.4g}", f"{distance:.4g}", abs(gap) <= _AGREEMENT, note)


def _evolution(run: FieldRun) -> Iterator[Block]:
    dimensions = len(run.config.domain)
    phases = " Dotted lines mark the phases." if run.config.phases else ""
    yield Heading("The density over time")
    if dimensions == 1:
        yield Figure("space_time", figures.space_time(run), f"The density of opinions over time.{phases}")
        yield Figure("profiles", figures.profiles(run), "The density at the start and at the end.")
    else:
        depth = ", as its highest value along z" if dimensions == 3 else ""
        yield Figure("frames", figures.frames(run), f"The density{depth}. Each panel has its own scale.")
        yield Figure("space_time", figures.space_time(run), "The density of x alone, over time.")
    caption = "The free energy can rise only at a phase or an update, or while the potential changes."
    yield Figure("history", figures.history(run), caption + phases)
    if run.table("series")["distance"].is_not_null().any():
        caption = (
            "W1 is the Wasserstein distance from the density to the target, or without one to the observed "
            "mixture. The paper's D averages the distance of what each agent perceives, so it stays large on "
            "modes too far apart for one agent to see, however well they are matched."
        )
        yield Figure("distances", figures.distances(run), caption + phases)
    if run.metrics["peaks"]:
        yield Folded("The final clusters", [Table(run.table("clusters"))])


def _stability(run: FieldRun) -> Iterator[Block]:
    linear, compression = run.values["stability"], run.values["compression"]
    yield Heading("Linear stability")
    yield Text(
        "On a uniform density `Ph`, a faint ripple of wavenumber `ω` grows at the rate `ω² (c s Ph Q − d)`, "
        "where `Q = sinc(μω) exp(−σ²ω²/2)` and `s` is −1 for `μ < 0`, else 1. Here `Ph` is "
        f"{run.values['level']:.4g}, and the parameters are those at the start."
    )
    yield Figure("stability", figures.stability(run), "Growth rates: the formula's, and the solver's.")
    growth, first_phase = run.table("growth"), pl.col("t") <= run.config.spans()[0][1]
    most = run.table("series").filter(first_phase)["peaks"].max()
    rows = [("Clusters that form first", f"{linear['clusters']:.1f}", f"{most!s} at the most")]
    if linear["band"]:
        growing = growth.filter(pl.col("measured") > 0)["omega"].to_list()
        fastest = growth.sort("measured").row(-1, named=True)
        rows += [
            (
                "Unstable band of ω",
                "{:.3g} to {:.3g}".format(*linear["band"]),
                f"{growing[0]:.3g} to {growing[-1]:.3g}, of those tried" if growing else "none tried grows",
            ),
            (
                "Fastest growth",
                f"{linear['growth_rate']:.4g} at ω = {linear['omega']:.3g}",
                f"{fastest['measured']:.4g} at ω = {fastest['omega']:.3g}",
            ),
        ]
    else:
        rows.append(("Unstable band of ω", "none: the uniform density is stable", ""))
    caption = (
        f"Measured rates are within {run.metrics['growth_error']:.1g} of the formula. The prediction knows "
        "nothing of walls, a potential or guidance, each of which can make or merge clusters."
    )
    yield Table(pl.DataFrame(rows, ["Quantity", "Predicted", "Simulated"], orient="row"), caption)
    if abs(compression) > 1e-9:
        yield Text(
            f"The paper's Eq. 7 adds `2k`, the potential's curvature, to every rate: here {compression:.3g}. "
            "That is the whole background being compressed, ripple and all, and no instability. A potential "
            "can still bring clusters about, by raising `Ph` until ripples grow."
        )
