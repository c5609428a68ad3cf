"""Synthetic logs with planted norms. Nothing here uses normdsl: a norm is a text, and its effect is plain NumPy.

Every world is played on a grid of ticks. In a log of steps each tick is a row. In a log of events each action that
is done is a row of its own, at a random moment of its tick.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

OBLIGING = ("duty", "deadline")


@dataclass(frozen=True)
class World:
    """`minutes` is the length of a tick, or 0 for whole-number times. A deadline is one of `windows`, in ticks."""

    events: bool
    minutes: int
    ticks: int
    actions: int
    roles: tuple[float, ...]
    windows: tuple[int, ...]
    rate: tuple[float, float]
    delays: str = "even"
    skewed_state: bool = False
    staggered: bool = False


# The learner's constants were set on these two.
TUNING = {
    "clinic": World(False, 0, 750, 8, (0.25, 0.75), (3, 4, 5), (0.08, 0.3)),
    "desk": World(True, 5, 3000, 8, (0.5, 0.5), (6, 12, 24), (0.004, 0.012)),
}
REPORTED = {
    "factory": World(False, 0, 300, 10, (0.3, 0.3, 0.4), (2, 3, 6), (0.05, 0.35), "early", skewed_state=True),
    "diary": World(False, 1440, 365, 7, (1.0,), (2, 3, 5), (0.1, 0.3), "late", skewed_state=True),
    "tickets": World(True, 0, 1500, 9, (0.6, 0.4), (10, 15, 25), (0.005, 0.015), "late"),
    "ward": World(True, 10, 300, 12, (0.2, 0.5, 0.3), (6, 10, 24), (0.004, 0.012), "early", True, True),
}
# The lengths of window that the learner tries were mended on these.
MENDED = {
    "school": World(False, 0, 500, 9, (0.2, 0.8), (2, 4, 7), (0.06, 0.25), "late"),
    "shifts": World(
        False, 480, 600, 11, (0.4, 0.35, 0.25), (3, 4, 6), (0.08, 0.3), "even", skewed_state=True
    ),
    "claims": World(True, 0, 2000, 10, (0.7, 0.3), (8, 14, 20), (0.004, 0.014), "early", skewed_state=True),
    "depot": World(True, 15, 800, 8, (0.45, 0.55), (8, 12, 16), (0.005, 0.013), "even", staggered=True),
}
# These were written after the learner was tuned on the others.
UNSEEN = {
    "farm": World(False, 0, 400, 12, (0.5, 0.3, 0.2), (3, 5, 8), (0.07, 0.28), "even", skewed_state=True),
    "rounds": World(False, 360, 450, 8, (0.35, 0.65), (2, 5, 6), (0.06, 0.3), "early"),
    "permits": World(True, 0, 1200, 11, (0.55, 0.45), (7, 12, 18), (0.005, 0.013), "even", staggered=True),
    "garage": World(
        True, 20, 1000, 9, (0.3, 0.4, 0.3), (6, 9, 18), (0.004, 0.013), "late", skewed_state=True
    ),
}
WORLDS = TUNING | REPORTED | MENDED | UNSEEN


@dataclass(frozen=True)
class Planted:
    """The condition is a `shape` with its arguments: another action, a number, and perhaps a role.

    A deadline may also be met by an `alternative`, which is then chosen on this `share` of the occasions.
    """

    kind: str
    target: int
    compliance: float
    shape: str
    other: int
    number: int
    role: int | None
    window: int
    alternative: int | None = None
    share: float = 0

    @property
    def targets(self) -> list[int]:
        return [self.target] if self.alternative is None else [self.target, self.alternative]

    def text(self, world: World) -> str:
        def length(ticks: int) -> str:
            return (
                f"{ticks * world.minutes}min" if world.minutes else str(ticks * (60 if world.events else 1))
            )

        target, other, window = f"Does(a, A{self.target})", f"Does(a, A{self.other})", length(self.window)
        if self.alternative is not None:
            target = f"({target} or Does(a, A{self.alternative}))"
        condition = {
            "multiple": f"t mod {self.number} = 0",
            "weekday": f"weekday(t) = {self.number % 7 + 1}",
            "above": f"a.level > {self.number}",
            "after": f"previous {other}",
            "overdue": f"not earlier[0, {length(self.number)}] {target}",
            "action": other,
            "action above": f"{other} and a.level > {self.number}",
            "target": target,
        }[self.shape]
        requirement = {
            "duty": target,
            "prohibition": f"not {target}",
            "deadline": f"later[0, {window}] {target}",
            "ban": f"not later[0, {window}] {target}",
            "precondition": f"earlier[0, {window}] {other}",
        }[self.kind]
        return f"{condition}{'' if self.role is None else f' and Role(a, R{self.role})'} -> {requirement}"


def plant(world: World, draw: np.random.Generator, count: int) -> list[Planted]:
    """A deadline, a prohibition or a ban, and then any kinds. Each has a target of its own, and may trigger another."""
    timed = ["deadline", "ban", "precondition"]
    kinds = ["deadline", "ban" if world.events else draw.choice(["prohibition", "ban"])]
    kinds += list(draw.choice(timed if world.events else [*timed, "duty", "duty", "prohibition"], 3))
    targets, planted = draw.permutation(world.actions), []
    for place, kind in enumerate(kinds[:count]):
        earlier = [norm.target for norm in planted if norm.kind == "deadline"]
        other = int(draw.choice([*targets[count:], *earlier]))
        clock = {0: "multiple", 1440: "weekday"}.get(world.minutes, "above")
        shapes = {
            "duty": [clock, "above", "after", "overdue"],
            "prohibition": [clock, "above", "after"],
            "precondition": ["target"],
        }.get(kind, ["action", "action", "action above"])
        shape = str(draw.choice(shapes))
        number = {
            "multiple": draw.integers(3, 32),
            "weekday": draw.integers(7),
            "overdue": draw.integers(3, 7),
        }.get(shape, draw.integers(52, 64))
        by_role = len(world.roles) > 1 and shape not in ("target", "action above") and draw.random() < 0.35
        role = int(draw.integers(len(world.roles))) if by_role else None
        compliance, window = draw.uniform(0.7, 0.95), int(draw.choice(world.windows))
        planted.append(
            Planted(str(kind), int(targets[place]), compliance, shape, other, int(number), role, window)
        )
    return planted


def _with_alternative(world: World, planted: list[Planted], draw: np.random.Generator) -> list[Planted]:
    """The first deadline may be met by an action that no other norm is about, if there is one."""
    free = sorted(set(range(world.actions)) - {one for norm in planted for one in (norm.target, norm.other)})
    if not free:
        return planted
    return [
        replace(planted[0], alternative=int(draw.choice(free)), share=draw.uniform(0.2, 0.5)),
        *planted[1:],
    ]


def _base_rates(world: World, planted: list[Planted], draw: np.random.Generator) -> np.ndarray:
    """Rates at which each planted norm asks for clearly more than would happen anyway."""
    rates = draw.uniform(*world.rate, world.actions)
    for norm in planted:
        if norm.kind in ("deadline", "ban", "precondition") and norm.other not in [n.target for n in planted]:
            rates[norm.other] = min(rates[norm.other], 0.3 / norm.window)
    for norm in planted:
        by_chance = draw.uniform(0.15, 0.4)
        if norm.kind in ("prohibition", "ban"):
            by_chance = 1 - draw.uniform(0.3, norm.compliance - 0.3)
        ticks = norm.window if norm.kind in ("deadline", "ban") else 1
        if norm.kind != "precondition":
            rates[norm.targets] = 1 - (1 - by_chance) ** (1 / ticks / len(norm.targets))
        else:
            rates[norm.target] = 1.5 * world.rate[1]
    return rates


class _Ledger:
    """How often a deadline or ban has been kept so far, by those who did not heed it and by those who did.

    Noise moves what happens by chance, and among events a ban can be broken within its trigger's own tick.
    """

    def __init__(self, norm: Planted, world: World) -> None:
        self.norm, self.events, self.triggers = norm, world.events, []
        self.kept, self.judged = np.zeros(2), np.zeros(2)

    def share_needed(self, tick: int, done: np.ndarray) -> float:
        """The share that must heed the norm for it to reach its compliance, or 0 while that is not known."""
        if (start := tick - self.norm.window - 1) >= 0:
            applies, heeds = self.triggers[start]
            times = done[start:tick, applies][..., self.norm.targets].sum(axis=2)
            # An event in the first or last tick is as likely to be outside the window as inside.
            ends = 0.5 ** (times[0] + times[-1]) if self.events else times[-1] == 0
            undone = ends * ~times[1:-1].any(axis=0)
            groups = heeds[applies].astype(int)
            self.kept += np.bincount(groups, undone if self.norm.kind == "ban" else 1 - undone, 2)
            self.judged += np.bincount(groups, minlength=2)
        if self.judged.min() < 20:
            return 0
        unheeded, heeded = self.kept / self.judged
        return (self.norm.compliance - unheeded) / max(heeded - unheeded, 0.01)


def make_log(
    world: World,
    seed: int,
    rows: int = 30_000,
    norms: int | None = None,
    noisy: bool = False,
    choice: bool = False,
) -> tuple[pl.DataFrame, list[str]]:
    """About so many rows, and the formulas of the planted norms: 3 to 5, unless `norms` says how many.

    A `noisy` log adds habit, drift, differences between agents, and a recorded state that moves every action.
    With `choice`, either of two actions meets the first deadline.
    """
    draw = np.random.default_rng(seed)
    planted = plant(world, draw, draw.integers(3, 6) if norms is None else norms)
    planted = _with_alternative(world, planted, draw) if choice else planted
    rates = _base_rates(world, planted, draw)
    agents = max(6, round(rows / world.ticks / (rates.sum() if world.events else 1)))
    role = draw.choice(len(world.roles), agents, p=world.roles)
    level, load = (_wandering(draw, world.ticks, agents, 0.999 if world.events else 0.9) for _ in range(2))
    level = (50 * np.exp(0.3 * level) if world.skewed_state else 50 + 15 * level).round(1)

    odds = np.log(rates / (1 - rates)) + draw.normal(0, 0.2, (len(world.roles), world.actions))[role]
    nuisance = np.zeros((3, world.actions))
    if noisy:
        odds = odds + draw.normal(0, 0.5, odds.shape)
        nuisance = draw.uniform([[0.3], [-1], [-0.8]], [[1.2], [1], [0.8]], (3, world.actions))
    habit, drift, confounding = nuisance

    done = np.zeros((world.ticks + max(world.windows) + 1, agents, world.actions), dtype=np.int8)
    # How often each action would have been done so far, with its precondition unmet and met.
    urges = np.zeros((world.actions, 2))
    last = np.full((agents, world.actions), -(10**6))
    barred = np.full((agents, world.actions), -1)
    ledgers = {norm: _Ledger(norm, world) for norm in planted}
    for tick in range(world.ticks):
        lately = tick - last <= (10 if world.events else 1)
        shift = habit * lately + drift * (tick / world.ticks - 0.5) + confounding * load[tick, :, None]
        chance = 1 / (1 + np.exp(-odds - shift))
        chance[barred >= tick] = 0
        for norm in planted:
            if norm.kind == "precondition":
                ready = tick - last[:, norm.other] <= norm.window - world.events
                urges[norm.target] += np.bincount(ready, chance[:, norm.target], 2)
                unmet, met = urges[norm.target]
                chance[~ready, norm.target] *= min(1, met * (1 / norm.compliance - 1) / unmet)
            elif norm.kind in ("duty", "prohibition"):
                applies = _applies(norm, world, tick, done, last, level, role)
                chance[applies, norm.target] = norm.compliance if norm.kind == "duty" else 1 - norm.compliance
        times = draw.poisson(-np.log1p(-chance)) if world.events else draw.random(chance.shape) < chance
        done[tick] = np.maximum(done[tick], times)
        for norm in planted:
            if norm.kind in ("deadline", "ban"):
                by_chance = 1 - (1 - rates[norm.target]) ** (norm.window * len(norm.targets))
                by_chance = by_chance if norm.kind == "deadline" else 1 - by_chance
                share = (norm.compliance - by_chance) / (1 - by_chance)
                heeds = draw.random(agents) < max(share, ledgers[norm].share_needed(tick, done))
                applies = _applies(norm, world, tick, done, last, level, role)
                (who,) = np.nonzero(applies & heeds)
                ledgers[norm].triggers.append((applies, heeds))
                if norm.kind == "ban":
                    barred[who, norm.target] = tick + norm.window
                else:
                    shape = {"even": (1, 1), "early": (1, 1.5), "late": (2, 1.2)}[world.delays]
                    delays = 1 + (draw.beta(*shape, len(who)) * (norm.window - world.events)).astype(int)
                    turns = draw.random(len(who)) < norm.share if norm.share else False
                    done[tick + delays, who, np.where(turns, norm.targets[-1], norm.target)] = 1
        last[done[tick] > 0] = tick
    frame = _frame(world, done[: world.ticks], role, level, (10 + 3 * load).round(1), draw)
    # Habit and norms add events, so there may be agents to spare.
    return frame.filter(pl.col("agent") <= frame["agent"][: rows + 1].max()), [
        norm.text(world) for norm in planted
    ]


def _wandering(draw: np.random.Generator, ticks: int, agents: int, memory: float) -> np.ndarray:
    values = draw.normal(size=(ticks, agents))
    for tick in range(1, ticks):
        values[tick] = memory * values[tick - 1] + np.sqrt(1 - memory**2) * values[tick]
    return values


def _applies(norm, world, tick, done, last, level, role) -> np.ndarray:
    everyone = np.ones(len(role), dtype=bool)
    holds = {
        "multiple": lambda: everyone & ((tick + 1) % norm.number == 0),
        "weekday": lambda: everyone & (tick % 7 == norm.number % 7),
        "above": lambda: level[tick] > norm.number,
        "after": lambda: last[:, norm.other] == tick - 1,
        "overdue": lambda: tick - last[:, norm.target] > norm.number,
        "action": lambda: done[tick, :, norm.other] > 0,
        "action above": lambda: (done[tick, :, norm.other] > 0) & (level[tick] > norm.number),
    }[norm.shape]()
    return holds if norm.role is None else holds & (role == norm.role)


def _frame(world, done, role, level, load, draw) -> pl.DataFrame:
    """Events in long form; steps with a 0/1 column for each action. Tick 0 is a Monday, or t = 1."""
    if world.events:
        tick, agent, action = np.repeat(np.nonzero(done), done[done > 0], axis=1)
        moment = tick + draw.random(len(tick))
        columns = {"action": pl.Series([f"A{n}" for n in range(world.actions)]).gather(action)}
    else:
        tick, agent = np.divmod(np.arange(done.shape[0] * done.shape[1]), done.shape[1])
        moment = tick.astype(float)
        columns = {f"A{n}": done[tick, agent, n].astype(np.int8) for n in range(world.actions)}
    if world.staggered:
        moment = moment + draw.integers(0, 50 * world.ticks, len(role))[agent]
    if world.minutes:
        time = np.datetime64("2024-01-01", "ms") + (moment * world.minutes * 60).astype("timedelta64[s]")
    else:
        time = (moment * (60 if world.events else 1)).astype(np.int64) + 1
    names = pl.Series([f"R{n}" for n in range(len(world.roles))]).gather(role[agent])
    states = {"level": level[tick, agent], "load": load[tick, agent]}
    return pl.DataFrame({"agent": agent, "time": time, "role": names, **columns, **states}).sort(
        "agent", "time"
    )


def as_norms(world: World, formulas: list[str]) -> str:
    """The text of a `.norm` file."""
    lines = [f"action Does({{{', '.join(f'A{n}' for n in range(world.actions))}}})", "state level: number"]
    lines += [f"role R{n}" for n in range(len(world.roles))]
    return (
        "\n".join([*lines, *(f"norm n{n} {{ forall a, t ({text}) }}" for n, text in enumerate(formulas))])
        + "\n"
    )
