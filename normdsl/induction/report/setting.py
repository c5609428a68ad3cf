"""A game's settings in English, and which norms it is about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from normdsl.diagnostics import counted
from normdsl.induction.config import LEARNERS, InductionConfig
from normdsl.induction.society_keys import SURE_TO_SANCTION, Phase, Sanctions, Shares
from normdsl.language.model import Norm

_MOST_NAMED = 6


def ever_enforced(config: InductionConfig) -> list[str]:
    return list({norm.name: None for phase in config.timeline().values() for norm in phase.enforced})


def enforcement(config: InductionConfig, name: str) -> str:
    """Whether a norm is enforced: `yes`, `no` or `in some phases`."""
    by_phase = [any(norm.name == name for norm in phase.enforced) for phase in config.timeline().values()]
    return "yes" if all(by_phase) else "in some phases" if any(by_phase) else "no"


def founded(config: InductionConfig) -> list[str]:
    """The norms that some of the first learners are sure of."""
    shares = (*config.believers.items(), *config.committed.items())
    return list(
        {name: None for name, share in shares if (any(share.values()) if isinstance(share, dict) else share)}
    )


def at_the_end(config: InductionConfig) -> InductionConfig:
    return list(config.timeline().values())[-1]


def is_left_to_peers(config: InductionConfig) -> bool:
    """Whether agents may keep up a norm that the world does not enforce, so that a belief in it need be no error."""
    last = at_the_end(config)
    is_sanctioned = last.sanctions is not None and last.sanctions.seen > 0
    return is_sanctioned or not set(founded(config)) <= {norm.name for norm in last.enforced}


def has_society_keys(config: InductionConfig) -> bool:
    return bool(config.is_society or config.phases or config.lifetime or config.detection != 1)


def setting(config: InductionConfig) -> str:
    learners, experts = sum(config.agents.values()), sum(config.experts.values())
    players = [counted(count, noun) for count, noun in ((learners, "learner"), (experts, "expert")) if count]
    players += [
        f"{counted(sum(headcount.values()), 'agent')} with the policy `{name}`"
        for name, headcount in config.policies.items()
    ]
    text = f"A simulation of {counted(config.steps, 'step')}"
    if learners or experts:
        text += f" at temperature {config.temperature:g}"
    at_first = " at first" if any(phase.enforced is not None for phase in config.phases) else ""
    text += f". Players: {', '.join(players)}. Enforced norms{at_first}: {len(config.enforced) or 'none'}."
    if learners:
        text += f" Candidates: {len(config.candidates)}. {_evidence(config)}"
    return " ".join([text, *_society(config)])


def _evidence(config: InductionConfig) -> str:
    if config.learner not in LEARNERS:
        return f"The learner `{config.learner}` was supplied from Python."
    sources = ["their own rewards"] if config.practises else []
    if config.watches and config.learner == "joint" and config.sees_everyone and any(config.experts.values()):
        sources.append("the experts' moves")
    if config.watches and (config.learner == "published" or config.is_society):
        sources.append("everyone's moves" if config.sees_everyone else "their neighbours' moves")
    return f"The `{config.learner}` learners learn from {' and '.join(sources) or 'nothing'}."


def _society(config: InductionConfig) -> Iterator[str]:
    if config.detection != 1:
        yield f"The world fines {_detection(config.detection)}."
    for name, share in config.believers.items():
        yield f"At first, {_learners(share)} are sure of `{name}`."
    for name, share in config.committed.items():
        yield f"Throughout, {_learners(share)} are committed to `{name}`."
    if config.sanctions:
        yield f"{_sanctions(config.sanctions).capitalize()}."
    if config.lifetime:
        yield f"A learner gives way to a newcomer after {config.lifetime:,g} steps, on average."
    if not config.sees_everyone:
        yield _network(config)
    if config.expert_error:
        yield f"Experts make {_percent(config.expert_error)} of their moves at random."
    for phase, settings in zip(
        config.phases, list(config.timeline().values())[-len(config.phases) :], strict=False
    ):
        yield f"From step {phase.at:,}, {'; '.join(_changes(phase, settings)) or 'nothing changes'}."


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _detection(detection: Shares) -> str:
    if not isinstance(detection, dict):
        return f"{_percent(detection)} of the breaches of an enforced norm"
    rare = [
        f"{_percent(chance)} of the breaches of `{name}`" for name, chance in detection.items() if chance < 1
    ]
    return ", and ".join([*rare, "every other breach of an enforced norm"]) if rare else _detection(1)


def _learners(share: Shares) -> str:
    if not isinstance(share, dict):
        return f"{_percent(share)} of the learners"
    parts = (f"{_percent(part)} of the learners in the role {role}" for role, part in share.items())
    return " and ".join(parts) or "none of the learners"


def _sanctions(sanctions: Sanctions) -> str:
    if not sanctions.seen:
        return "nobody gives sanctions"
    who = f"is sure of a norm (over {SURE_TO_SANCTION})"
    if sanctions.when == "drawn":
        who = "has drawn a norm to follow, however unsure of it,"
    return (
        f"an agent who {who} sees {_percent(sanctions.seen)} of its neighbours' breaches, and fines each "
        f"{sanctions.fine:g} at a cost of {sanctions.cost:g} to itself"
    )


def _network(config: InductionConfig) -> str:
    if config.edges is not None:
        return "Agents see their neighbours in the network of `edges`."
    if config.network == "pairs":
        return "Agents meet in pairs, which are drawn again at each step."
    if config.network == "scale_free":
        return f"Agents see about {config.degree} neighbours on average, in a scale-free network."
    if not config.rewiring:
        return f"Agents stand on a ring, and see the nearest {config.degree}."
    return (
        f"Agents see {config.degree} neighbours on average, in a small-world network with "
        f"{_percent(config.rewiring)} of its links rewired."
    )


def _changes(phase: Phase, settings: InductionConfig) -> Iterator[str]:
    """`settings` are those in force once the phase has begun."""
    if phase.enforced is not None:
        yield f"the world enforces {_named(phase.enforced)}"
    if phase.detection is not None:
        yield f"the world fines {_detection(settings.detection)}"
    if phase.sanctions and settings.sanctions:
        yield _sanctions(settings.sanctions)
    for key, value in phase:
        if isinstance(value, dict) and key != "detection":
            yield from (f"`{key}.{name}` is {amount:g}" for name, amount in value.items())
        elif isinstance(value, int | float) and key not in ("at", "detection"):
            yield f"`{key}` is {value:g}"


def _named(norms: Iterable[Norm]) -> str:
    names = [f"`{norm.name}`" for norm in norms]
    return counted(len(names), "norm") if len(names) > _MOST_NAMED else ", ".join(names) or "nothing"
