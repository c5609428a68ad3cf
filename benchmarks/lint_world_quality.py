"""`lint` in small random worlds, against every history of five steps: false findings, and the share of faults found.

It reads the worlds of the tests, so run it with `tests` on `PYTHONPATH`.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import normdsl
from normdsl.language.model import Norm
from normdsl.solver.footprint import footprint
from normdsl.solver.history import Trace

small_worlds = import_module("support.small_worlds")
_LATEST_SITUATION = 3


def is_stuck(world: Any, norms: Sequence[Norm], apart: bool) -> bool:
    """Whether an early situation with no violation has no way on. If `apart`, each norm alone must have one."""
    short = world.short
    broken = [short.broken(norms), *(short.broken([norm]) for norm in norms if apart)]
    situations: dict[Any, list[int]] = {}
    for number, history in enumerate(short.histories):
        moves = [(step.actions, *step.states.values()) for step in history.steps]
        for now in range(_LATEST_SITUATION):
            situations.setdefault((*moves[:now], moves[now][1:]), []).append(number)
    for key, ways in situations.items():
        if broken[0][ways].all() and not any(alone[ways].all() for alone in broken[1:]):
            past = short.histories[ways[0]].steps[: len(key) - 1]
            if not past or not small_worlds.Table(world.norms.vocabulary, [Trace("P", past)]).broken(norms):
                return True
    return False


def faults(world: Any) -> Iterator[tuple[str, set[str]]]:
    """What the short histories show, each with its norms, where the norms alone have no such fault."""
    plain = normdsl.lint(normdsl.parse(world.text(with_world=False)))
    codes = ("impossible", "never-applies", "always-holds", "conflict")
    faulty = {name for finding in plain if finding.code in codes for name in finding.norms}
    short, fine = world.short, []
    for norm in (norm for norm in world.norms if norm.name not in faulty):
        applies = short.true(norm.condition)
        met = applies & short.true(norm.requirement)
        if not applies.any():
            yield "never applies", {norm.name}
        elif short.broken([norm]).all() or not met.any():
            yield "never keepable", {norm.name}
        # A state that is simply not as required is a violation, and no dead end.
        elif not footprint(norm.requirement).states:
            fine.append(norm)
            if is_stuck(world, [norm], apart=False):
                yield "dead end", {norm.name}
    if len(fine) == 2 and is_stuck(world, fine, apart=True):
        yield "conflict", {norm.name for norm in fine}


def main() -> None:
    draws = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 200
    true: Counter[str] = Counter()
    found: Counter[str] = Counter()
    codes: Counter[str] = Counter()
    for _ in range(count):
        world = small_worlds.SmallWorld.drawn(draws.choice)
        findings = small_worlds.world_findings(world)
        for finding in findings:
            small_worlds.check_is_true(world, finding)
        codes.update(finding.code for finding in findings)
        for kind, names in faults(world):
            true[kind] += 1
            if any(one.code != "unproved" and set(one.norms) <= names for one in findings):
                found[kind] += 1
            else:
                print(f"missed, {kind} of {' and '.join(sorted(names))}: {world}", flush=True)
    print(f"{count} worlds, no false finding among {dict(codes)}")
    for kind, number in true.items():
        print(f"{kind}: found {found[kind]} of {number}")


if __name__ == "__main__":
    main()
