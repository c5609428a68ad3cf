"""The `sharing` stage: build each community, simulate it, and tabulate what its agents came to perceive."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, listed, suggest
from normdsl.networks.build import generate, isolation_warning
from normdsl.networks.edges import Edges, read_edges
from normdsl.runner.config.base import Invalid
from normdsl.runner.stage_kind import StageContext, StageResult
from normdsl.sharing import population
from normdsl.sharing.adaptation import History
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.grouping import elbow_curve
from normdsl.sharing.mixtures import MEAN, SD, WEIGHT, Floats
from normdsl.sharing.readers.data import read_tendencies
from normdsl.sharing.simulation import Community, SharingRun, as_array, as_mixture, simulate
from normdsl.sharing.tendencies import choose_groups, groups_lack_spread, norm_of, overall


@dataclass(frozen=True)
class _LearningTask:
    """A norm to learn. `members` holds the `agent` and `tendency` that it came from, if it came from data."""

    objective: Floats
    prior: Floats | None
    members: pl.DataFrame | None = None
    period: str | None = None


def run(config: SharingConfig, context: StageContext) -> StageResult:
    rng = np.random.default_rng(context.seed)
    notes: list[Diagnostic] = []
    tables: dict[str, pl.DataFrame] = {}
    known = None
    prior = as_array(config.prior) if config.prior else None
    if config.objective is not None:
        tasks = [_LearningTask(as_array(config.objective), prior)]
    else:
        tables["tendencies"] = tendencies = read_tendencies(config, notes)
        curve = elbow_curve(overall(tendencies)["tendency"].to_numpy())
        tables["elbow"] = pl.DataFrame({"groups": range(1, len(curve) + 1), "wcss": curve})
        tasks, known = _tasks(config, tendencies, prior), tendencies["agent"]
    edges = read_edges(config, notes) if config.edges else None
    if edges is not None and known is not None:
        edges.check_among(known, "is not an agent with a tendency in `data`")

    summaries, traces, spreads, isolated = [], [], [], 0
    for task in tasks:
        names, community = _community(config, task, edges, rng)
        outcome = simulate(_with_spread(config, task), community, rng)
        isolated = max(isolated, community.network.isolated)
        summaries.append(_summary(config, task, community, outcome))
        spreads.append(outcome.individual_sd)
        trace = pl.DataFrame(outcome.trace)
        traces.append(trace.select(pl.lit(task.period).alias("period"), pl.all()) if task.period else trace)
    periods = pl.DataFrame(summaries)
    tables |= {"trace": pl.concat(traces), **_agent_tables(names, community, outcome)}
    if config.across_periods:
        tables["periods"] = periods
    if not config.identify:
        tables |= _pseudonymised(tables, config)

    metrics = _metrics(periods, community, outcome) | _movement(
        config, community.tendencies, outcome.tendencies
    )
    median_agent = np.argsort(outcome.kl, kind="stable")[len(names) // 2]
    values = {
        "objective": as_mixture(outcome.objective),
        "perception": as_mixture(outcome.perceptions[median_agent]),
    }
    notes += _warnings(config, metrics, isolated, outcome)
    settings: dict[str, object] = {
        "individual_sd": spreads if len(set(spreads)) > 1 else spreads[0],
        "measure_every": config.interval(len(names)),
    }
    if config.adaptation:
        settings["memory"] = config.memory_in_effect
    return StageResult(metrics, tables, values, notes, settings=settings)


def _metrics(periods: pl.DataFrame, community: Community, outcome: SharingRun) -> dict[str, float]:
    """`periods` has a row for each task. The community and the outcome are those of the last."""
    return {
        "converged_share": float(periods["converged_share"].to_numpy().mean()),
        "converged": float(periods["converged"].all()),
        "convergence_step": float(periods["convergence_step"].to_numpy().max()),
        "kl": float(outcome.kl.mean()),
        "max_kl": float(outcome.kl.max()),
        "weight_kl": float(outcome.weight_kl.mean()),
        "floor": float(periods["floor"].to_numpy().max()),
        "perceived_mean": outcome.perceived_mean,
        "agents": len(community.tendencies),
        "groups": community.objective.shape[1],
    }


def _movement(config: SharingConfig, first: Floats, last: Floats) -> dict[str, float]:
    return {
        "tendency_mean": float(last.mean()),
        "tendency_sd": float(last.std()),
        "mean_shift": float(last.mean() - first.mean()),
        "spread_ratio": float(last.std() / first.std()) if np.ptp(first) else math.nan,
        "adaptation": config.adaptation or 0.0,
    }


def _pseudonymised(tables: Mapping[str, pl.DataFrame], config: SharingConfig) -> dict[str, pl.DataFrame]:
    """The tables that name the agents of a user's files, with "agent 1" and so on in their place.

    Agents are numbered, and rows ordered, by tendency, since the order of the ids would give them away.
    """
    by_agent = [name for name in ("agents", "mixtures", "paths") if name in tables]
    if config.data is not None:
        ranked = overall(tables["tendencies"]).sort("tendency", maintain_order=True)["agent"]
        named = ["tendencies", *by_agent] if config.agents is None else ["tendencies"]
    elif config.edges is not None:
        first = "tendency" if config.adaptation is None else "first_tendency"
        ranked, named = tables["agents"].sort(first, maintain_order=True)["agent"], by_agent
    else:
        return {}
    number = pl.col("agent").replace_strict(ranked, pl.int_range(1, len(ranked) + 1, eager=True))
    renamed = {}
    for name in named:
        period = [pl.col("period").rle_id()] if name == "tendencies" else []
        ordered = tables[name].with_columns(number).sort(*period, "agent", maintain_order=True)
        renamed[name] = ordered.with_columns(agent=pl.format("agent {}", "agent"))
    return renamed


def _tasks(config: SharingConfig, tendencies: pl.DataFrame, stated: Floats | None) -> list[_LearningTask]:
    members = {str(name): part for (name,), part in tendencies.group_by("period", maintain_order=True)}
    pairs: list[tuple[str | None, str | None]] = [(config.prior_period, config.objective_period)]
    if config.across_periods:
        periods = list(members)
        if len(periods) < 2:
            advice = "use a shorter `period`, or leave it out to learn one norm"
            raise Invalid(
                f"the data has one period, {periods[0]}, so there is no next to learn", "period", advice
            )
        pairs = [(periods[i - 1], periods[i]) for i in range(1, len(periods))]
    for key in ("prior_period", "objective_period"):
        period = getattr(config, key)
        if period is not None and period not in members:
            hint = suggest(period, members, f"the periods are {listed(members)}")
            raise Invalid(f"the data has no period `{period}`", key, hint)

    everyone = overall(tendencies)
    used = {name: everyone if name is None else members[name] for pair in pairs for name in pair}
    samples = {period: part["tendency"].to_numpy() for period, part in used.items()}
    groups = choose_groups(config, everyone["tendency"].to_numpy(), list(samples.values()))
    if config.prior is not None and config.groups == "elbow":
        groups = len(config.prior.weights)

    def norm(period: str | None) -> Floats:
        return norm_of(config, samples[period], groups, "the data" if period is None else f"period {period}")

    return [
        _LearningTask(norm(after), stated if before is None else norm(before), used[after], after)
        for before, after in pairs
    ]


def _with_spread(config: SharingConfig, task: _LearningTask) -> SharingConfig:
    """Where the data's groups have no spread of their own, their messages have all of the norm's."""
    if config.individual_sd is not None or config.agents is not None or task.members is None:
        return config
    if not groups_lack_spread(task.members["tendency"].to_numpy(), task.objective.shape[1]):
        return config
    return config.model_copy(update={"individual_sd": float(task.objective[SD].min())})


def _community(
    config: SharingConfig, task: _LearningTask, edges: Edges | None, rng: np.random.Generator
) -> tuple[pl.Series, Community]:
    """The agents' names, and their community."""
    observed = task.members if config.agents is None else None
    if observed is not None:
        names = observed["agent"]
    elif edges is not None:
        names = edges.nodes
        if config.agents not in (None, len(names)):
            advice = "leave `agents` out; an agent with no links is a row with an empty `target`"
            raise Invalid(f"`edges` names {len(names):,} agents, not {config.agents:,}", "agents", advice)
    else:
        names = pl.int_range(1, (config.agents or 0) + 1, eager=True).cast(pl.String)
    config.check_size(len(names), task.objective.shape[1])

    if observed is not None:
        tendencies = observed["tendency"].to_numpy()
    else:
        tendencies = population.place(task.objective, len(names), config.placement == "random", rng)
        if edges is not None:
            tendencies = rng.permutation(tendencies)
    links = edges.network(names) if edges is not None else generate(config, len(names), rng)
    return names, Community(task.objective, tendencies, links, task.prior)


def _summary(
    config: SharingConfig, task: _LearningTask, community: Community, outcome: SharingRun
) -> dict[str, object]:
    censored = outcome.convergence_step is None
    return {
        "period": task.period,
        "agents": len(community.tendencies),
        "observed_mean": float(task.objective[WEIGHT] @ task.objective[MEAN]),
        "perceived_mean": outcome.perceived_mean,
        "converged_share": outcome.converged_share,
        "converged": not censored,
        "convergence_step": config.steps + 1 if censored else outcome.convergence_step,
        "floor": outcome.floor,
    }


def _agent_tables(names: pl.Series, community: Community, outcome: SharingRun) -> dict[str, pl.DataFrame]:
    perceptions = outcome.perceptions
    mixtures = {
        "agent": names.gather(np.repeat(np.arange(len(names)), perceptions.shape[2])),
        "weight": perceptions[:, WEIGHT].ravel(),
        "mean": perceptions[:, MEAN].ravel(),
        "sd": perceptions[:, SD].ravel(),
    }
    agents = {
        "agent": names,
        "tendency": outcome.tendencies,
        "messages": outcome.heard,
        "kl": outcome.kl,
        "weight_kl": outcome.weight_kl,
        "converged_at": pl.Series(outcome.converged_at).replace(-1, None),
    }
    tables = {"mixtures": pl.DataFrame(mixtures), "agents": pl.DataFrame(agents)}
    if outcome.history is not None:
        tables["agents"] = tables["agents"].with_columns(first_tendency=community.tendencies)
        tables |= _history_tables(names, outcome.history)
    return tables


def _history_tables(names: pl.Series, history: History) -> dict[str, pl.DataFrame]:
    spread = pl.DataFrame(history.spread)
    paths = {
        "step": np.tile(spread["step"], len(history.followed)),
        "agent": names.gather(np.repeat(history.followed, len(spread))),
        "tendency": np.transpose(history.paths).ravel(),
    }
    return {"spread": spread, "paths": pl.DataFrame(paths)}


def _warnings(
    config: SharingConfig, metrics: Mapping[str, float], isolated: int, outcome: SharingRun
) -> list[Diagnostic]:
    found = []
    if metrics["floor"] >= config.threshold and config.divergence == "density":
        # No figure in the message, so that the repeats of a random population share one warning.
        message = f"the population's floor is above the threshold of {config.threshold:g}"
        advice = "agents hear each other, not the objective norm, so more steps will not bring them to it"
        if config.adaptation:
            advice = "at the last step, those whom an agent hears still differ that much from the community"
        found.append(Diagnostic(message, help=advice, severity="warning", code="floor"))
    if metrics["converged"] == 0:
        message = "a run is censored: its agents were never all below the threshold at once"
        advice = f"its `convergence_step` of {config.steps + 1:,} stands for any step after the last"
        found.append(Diagnostic(message, help=advice, severity="note", code="censored"))
    if isolated:
        heard = "only itself" if config.hear_self else "nothing"
        found.append(isolation_warning(isolated, f"hears {heard}"))
    if config.learner == "published" and outcome.heard.min() < config.warm_up:
        message = (
            f"some agents heard fewer than the {config.warm_up} messages of `warm_up`, and kept their prior"
        )
        found.append(Diagnostic(message, severity="warning", code="warm-up"))
    return found
