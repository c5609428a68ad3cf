"""The claims of the paper's section 3.3, each beside what the runs gave."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import stats

from normdsl.report.blocks import Claim
from normdsl.sharing.fits import DistributionFit
from normdsl.sharing.report.periods import observed_means, perceived_changes
from normdsl.sharing.report.repeats import (
    SharingCell,
    agents_of,
    by_size,
    censored,
    median_step,
    values_of,
)

CAPTION = (
    'The paper is "Multi-Agent Norm Perception and Induction in Distributed Healthcare". It gives no '
    "parameter values and its clinic's data is not public, so only the shape of a result can be compared."
)

_PAPER_STEP = 1104
_PAPER_FAMILIES = {14: "lognormal", 20: "Pareto", 36: "Burr", 50: "Burr"}
_PAPER_SHARES = 0.95, 0.75
_NEAR_SHARE = 0.05
_ALPHA = 0.05
_CLEAR_AIC = 2


def claims(
    figure: str, cells: Sequence[SharingCell], fits: Sequence[Sequence[DistributionFit]]
) -> list[Claim]:
    single = [cell for cell in cells if not cell.config.across_periods]
    if figure == "figure_2":
        found, needs = _one_run(single), "a run that learns one norm"
    elif figure == "figure_3":
        found, needs = _distributions(single, fits), "20 or more repeats, of which 10 converge"
    elif figure == "figure_5":
        found, needs = _shares(single), "a sweep over `agents`"
    elif figure == "figure_a5":
        found, needs = _meetings(single), "an `adaptation` above 0"
    else:
        found, needs = _periods(cells), "`period`, and data of at least four periods"
    subject = figure.replace("figure_a", "figure_A.").replace("figure_", "Figure ")
    nothing = Claim(subject, "", "nothing to compare", None, f"The comparison needs {needs}.")
    return list(dict.fromkeys(found)) or [nothing]


def _about(subject: str, label: str) -> str:
    return f"{subject} ({label})" if label else subject


def _one_run(cells: Sequence[SharingCell]) -> Iterator[Claim]:
    paper = f"20 agents fall below a KL of 0.1 after {_PAPER_STEP:,} steps"
    for cell in cells:
        converged = 2 * censored(cell) <= len(cell.runs)
        who = f"{agents_of(cell):,} agents"
        if converged:
            ours = f"{who} are all below {cell.config.threshold:g} after {median_step(cell)} steps"
            times = np.median(values_of(cell, "convergence_step")) / _PAPER_STEP
            note = (
                f"They converge, in {times:.0%} of the paper's steps; the count depends on unstated settings."
            )
        else:
            ours = (
                f"{values_of(cell, 'converged_share').mean():.0%} of {who} after {cell.config.steps:,} steps"
            )
            note = "The community does not converge."
        yield Claim(_about("Convergence", cell.label), paper, ours, converged, note)


def _distributions(
    cells: Sequence[SharingCell], fits: Sequence[Sequence[DistributionFit]]
) -> Iterator[Claim]:
    fitted = [(cell, found) for cell, found in zip(cells, fits, strict=True) if found]
    for cell, found in fitted:
        if name := _PAPER_FAMILIES.get(agents_of(cell)):
            theirs = next(fit for fit in found if fit.family.name == name)
            gap, best = theirs.aic - found[0].aic, found[0].family.name
            verdict = "is rejected" if theirs.p < _ALPHA else "is not rejected"
            rank = "has the best AIC" if theirs is found[0] else f"is {gap:.1f} behind {best} in AIC"
            ours = f"{name} {verdict} (p = {theirs.p:.3f}), and {rank}"
            note = f"{censored(cell)} of {len(cell.runs)} runs are censored." if censored(cell) else ""
            if cell.config.learner == "published" and cell.config.warm_up > 1:
                note += " No run ends before the warm-up does, which shapes the fit."
            agrees = theirs.p >= _ALPHA and gap <= _CLEAR_AIC
            yield Claim(_about("Convergence step", cell.label), f"fits {name}", ours, agrees, note.strip())
    if fitted:
        light = [
            min(fit.aic for fit in found if not fit.family.heavy_tailed) - found[0].aic for _, found in fitted
        ]
        clear = sum(gap > _CLEAR_AIC for gap in light)
        ours = (
            f"a heavy tail leads both light ones by over {_CLEAR_AIC} in AIC in {clear} of {len(light)} cells"
        )
        note = "The paper tries no light tail. That a heavy-tailed family fits does not show a heavy tail."
        yield Claim("Tails", "all are heavy", ours, clear == len(light), note)


def _shares(cells: Sequence[SharingCell]) -> Iterator[Claim]:
    paper = f"falls from about {_PAPER_SHARES[0]:.0%} at 80 agents to {_PAPER_SHARES[1]:.0%} at 110"
    for label, series in by_size(cells).items():
        if agents_of(series[0]) == agents_of(series[-1]):
            continue
        sizes = np.concatenate([values_of(cell, "agents") for cell in series])
        shares = np.concatenate([values_of(cell, "converged_share") for cell in series])
        ends = [
            f"{values_of(c, 'converged_share').mean():.1%} at {agents_of(c):,}"
            for c in (series[0], series[-1])
        ]
        trend = stats.linregress(sizes, shares)
        fall = -trend.slope * 30
        falls = bool(trend.slope < 0 and trend.pvalue < _ALPHA)
        note = "It does not fall."
        if falls:
            note = f"The fitted line falls {100 * fall:.1f} points in 30 agents, against the paper's 20."
        if series[0].config.capacity != "unlimited":
            note += " Here the agents share a fixed number of messages, which the paper does not state."
            if _cuts_warm_up_short(series[-1]):
                note += (
                    " Some never finish their warm-up, and so keep their prior; the warm-up is our choice."
                )
        agrees = falls and bool(abs(fall - (_PAPER_SHARES[0] - _PAPER_SHARES[1])) <= _NEAR_SHARE)
        yield Claim(_about("Share of converged agents", label), paper, " and ".join(ends), agrees, note)


def _cuts_warm_up_short(cell: SharingCell) -> bool:
    config = cell.config
    return config.learner == "published" and bool((cell.table("agents")["messages"] < config.warm_up).any())


def _meetings(cells: Sequence[SharingCell]) -> Iterator[Claim]:
    for cell in (cell for cell in cells if cell.config.adaptation):
        ratio = values_of(cell, "spread_ratio").mean()
        ours = f"their sd ends at {ratio:.0%} of what it was, after {cell.config.steps:,} steps"
        note = "The paper has no model of this and gives no rate. Ours is set by `adaptation`."
        subject = _about("Doctors' tendencies", cell.label)
        yield Claim(subject, "draw together over 17 meetings", ours, bool(ratio < 1), note)

        first, change = pl.col("first_tendency"), pl.col("tendency") - pl.col("first_tendency")
        highest, lower = first == first.max().over("run"), first < first.mean().over("run")
        moves = cell.table("agents").select(
            top=change.filter(highest).mean(), low=change.filter(lower).mean()
        )
        top, low = moves.fill_null(0).row(0)
        paper = "the senior chief's declines slightly, and the assistants' rise"
        ours = f"the highest changes by {top:+.2g}, and those below the mean by {low:+.2g}"
        note = (
            "We read a slight decline as one of under half that rise. Who moves depends on who is heard most."
        )
        yield Claim(_about("Who moves", cell.label), paper, ours, bool(0 < -top < low / 2), note)


def _periods(cells: Sequence[SharingCell]) -> Iterator[Claim]:
    for cell in cells:
        if not cell.config.across_periods or len(means := observed_means(cell)) < 4:
            continue
        observed = np.diff(means["tendency"].to_numpy())
        time, changes = perceived_changes(cell)
        perceived = changes.mean(axis=0)[time % 1 == 0]
        gap, largest = np.abs(perceived - observed).max(), np.abs(observed).max()
        ours = f"within {gap:.2g} of every observed change; the largest change is {largest:.2g}"
        note = "Agents hear the next period's own tendencies, so this shows learning and predicts nothing."
        share = values_of(cell, "converged_share").mean()
        note += f" At a period's end, {share:.0%} of them have the whole mixture right as well as its mean."
        subject = _about("The simulated change", cell.label)
        yield Claim(subject, "follows the yearly observations", ours, bool(gap <= 0.1 * largest), note)

        theirs = "It is a fact of the paper's clinic, which other data can neither confirm nor refute."
        ours = f"is greatest in {means['period'][int(perceived.argmax()) + 1]}"
        yield Claim("The mean increment", "rises until 2018, then falls", ours, None, theirs)
        spreads = cell.runs[0].table("tendencies").group_by("period", maintain_order=True).agg("tendency")
        first, last = spreads["tendency"].list.std().gather([0, -1])
        ours = f"their sd goes from {first or 0:.2g} to {last or 0:.2g}"
        note = "Here only perceptions move; tendencies come from the data."
        yield Claim("Doctors' tendencies", "draw together over five years", ours, None, note)
