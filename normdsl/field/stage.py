"""Runs the `field` stage, and turns its solution into metrics and tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic
from normdsl.field import stability
from normdsl.field.clusters import find_clusters
from normdsl.field.config import AXES, MOST_GROWTH, FieldConfig, PhaseKeys
from normdsl.field.equation import Parameters
from normdsl.field.formulas import evaluate
from normdsl.field.grid import Grid
from normdsl.field.simulation import observer_for, simulate
from normdsl.field.solution import Snapshot, Solution
from normdsl.runner.stage_kind import StageContext, StageResult

_FINAL = ("peaks", "highest", "mean", "sd", "distance", "observed_distance", "paper_distance", "sigma", "mu")


def run(config: FieldConfig, context: StageContext) -> StageResult:
    solution = simulate(config, context.seed)
    grid, last = solution.grid, solution.readings[-1]
    level = float(solution.final.mean())
    sigma, mu = config.kernel.sigma, config.kernel.mu
    parameters = Parameters(config.diffusion, config.migration, sigma, mu, central=solution.central)
    linear = stability.analyse(grid, parameters, level)
    growth = _growth(grid, parameters, level, linear)
    metrics: dict[str, float | None] = {
        name: value for name in _FINAL if (value := getattr(last, name)) is not None
    }
    metrics |= {
        "steered": int(bool(_spans_under(config, "guidance"))),
        "most_peaks": max(reading.peaks for reading in solution.readings),
        "predicted_peaks": linear.clusters,
        "growth_rate": linear.growth_rate,
        "growth_error": growth.select((pl.col("measured") - pl.col("predicted")).abs().max()).item(),
        "mass_error": solution.mass_error,
        "clipped": solution.clipped,
        "cells": grid.size,
        "steps": solution.steps,
    }
    tables = {
        "density": _density(solution),
        "series": _series(solution.readings),
        "clusters": _clusters(solution),
        "growth": growth,
    }
    if len(grid.axes) == 1:
        tables["perception"] = _perception(config, solution, context.seed)
    if config.timeline()[-1].rule == "narrowing":
        printed = simulate(_as_printed(config), context.seed).readings
        metrics["published_distance"] = printed[-1].paper_distance
        tables["published"] = _series(printed)
    omegas = np.linspace(0, growth["omega"][-1], 200)
    values = {
        "growth_curve": [omegas.tolist(), stability.growth_rate(omegas, parameters, level).tolist()],
        "shape": grid.shape,
        "level": level,
        "stability": asdict(linear),
        "compression": _compression(config, grid) if solution.readings[0].potential_on else 0.0,
    }
    return StageResult(metrics, tables, values, _notes(config, solution), settings=_in_effect(config, grid))


def _in_effect(config: FieldConfig, grid: Grid) -> dict[str, object]:
    """The defaults that were worked out, and each phase with what it keeps from the one before."""
    phases = []
    for phase, settings in zip(config.phases, config.timeline()[1:], strict=True):
        kept = settings.model_dump(
            mode="json", include=set(PhaseKeys.model_fields), warnings=False, fallback=str
        )
        # What a phase does not set of the kernel is wherever the run has taken it.
        kernel = phase.kernel.model_dump(exclude_unset=True) or None
        phases.append({"at": phase.at, **kept, "kernel": kernel, "rule": settings.active_rule})
    return {
        "rule": config.active_rule,
        "cells": grid.shape,
        "frames": config.frame_count,
        "readings": config.reading_count,
        "refine": config.refine or MOST_GROWTH,
        "phases": phases,
    }


def _spans_under(config: FieldConfig, *rules: str) -> str:
    """The times at which one of the rules is in force, in words. Empty if there are none."""
    spans: list[tuple[float, float]] = []
    for settings, (start, end) in zip(config.timeline(), config.spans(), strict=True):
        if settings.active_rule in rules:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
    return " and ".join(f"from t = {start:g} to {end:g}" for start, end in spans)


def _as_printed(config: FieldConfig) -> FieldConfig:
    def changes(settings: PhaseKeys) -> dict[str, str]:
        return {"rule": "published"} if settings.rule == "narrowing" else {}

    phases = tuple(phase.model_copy(update=changes(phase)) for phase in config.phases)
    return config.model_copy(update={**changes(config), "phases": phases})


def _notes(config: FieldConfig, solution: Solution) -> list[Diagnostic]:
    notes = []
    advice = (
        "to measure the distance to a mixture without acting on it, give it as `observed`, not as `target`"
    )
    if times := _spans_under(config, "guidance"):
        message = (
            f"this run was steered: guidance pulled opinions to `target` {times}, "
            "so a small distance is no evidence for the other settings"
        )
        notes.append(Diagnostic(message, help=advice, severity="note"))
    if times := _spans_under(config, "published", "narrowing"):
        message = (
            f"the distance to `target` tuned the kernel {times}, so it is no independent test of the fit"
        )
        notes.append(Diagnostic(message, help=advice, severity="note"))
    if solution.refinements:
        message = f"solved on {solution.grid}, because {solution.refinements[-1]}"
        notes.append(
            Diagnostic(message, help="set `cells` to that to save the first attempts", severity="note")
        )
    if config.timeline()[-1].potential.variables and not solution.readings[-1].potential_on:
        message = "the potential never switched on: no update found `switch_at_clusters` clusters"
        notes.append(Diagnostic(message, severity="warning"))
    return notes


def _cells(grid: Grid) -> pl.DataFrame:
    coordinates = np.broadcast_arrays(*grid.points)
    return pl.DataFrame({name: values.ravel() for name, values in zip(AXES, coordinates, strict=False)})


def _density(solution: Solution) -> pl.DataFrame:
    rows = pl.DataFrame({"t": list(solution.frames)})
    rows = rows.join(_cells(solution.grid), how="cross", maintain_order="left_right")
    return rows.with_columns(density=np.concatenate(list(solution.frames.values()), axis=None))


def _clusters(solution: Solution) -> pl.DataFrame:
    density = solution.final.ravel()
    return _cells(solution.grid).with_columns(density=density)[find_clusters(solution.grid, density)]


def _series(readings: Sequence[Snapshot]) -> pl.DataFrame:
    optional = dict.fromkeys(("distance", "paper_distance", "observed_distance"), pl.Float64)
    return pl.DataFrame([vars(reading) for reading in readings], schema_overrides=optional)


def _growth(grid: Grid, parameters: Parameters, level: float, linear: stability.Stability) -> pl.DataFrame:
    spacing = min(axis.spacing for axis in grid.axes)
    omegas, measured = stability.measure_growth(spacing, parameters, level, linear)
    predicted = stability.growth_rate(omegas, parameters, level)
    return pl.DataFrame({"omega": omegas, "predicted": predicted, "measured": measured})


def _compression(config: FieldConfig, grid: Grid) -> float:
    """The mean Laplacian of V, which is the 2k of Eq. 7 for the paper's potential."""
    potential = evaluate(config.potential, "potential", grid.points)
    return float(sum(np.diff(potential, 2, i).mean() / axis.spacing**2 for i, axis in enumerate(grid.axes)))


def _perception(config: FieldConfig, solution: Solution, seed: int) -> pl.DataFrame:
    axis, last = solution.grid.axes[0], solution.readings[-1]
    observer = observer_for(config, solution.grid, seed)
    seen = observer.perceive(solution.final, np.arange(axis.cells), last.sigma, last.mu, initial=False)
    x = axis.centres[seen.cells[seen.owners]]
    return pl.DataFrame({"x": x, "weight": seen.weights, "mean": seen.means, "sd": seen.sds})
