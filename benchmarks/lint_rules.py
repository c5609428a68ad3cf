"""`lint` on random rules, each "when this event and these measures, then (not) that event within a time".

It reads the rules of the tests, so run it with `tests` on `PYTHONPATH`. The arguments are the first seed, and how
many spaces of each kind to draw.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from importlib import import_module

import normdsl

rule_spaces, rule_checks = map(import_module, ("support.rule_spaces", "support.rule_checks"))
_RULES, _SECONDS, _CHAIN, _SMALL = 40, 10, 200, 5
_CLOCKS = {"timestamps": "min", "whole numbers": ""}
# The number of events, the share of responses that are bans, and the share that have no window.
_KINDS = [(12, 0.25, 0), (25, 0.25, 0), (40, 0.1, 0), (25, 0.25, 0.3)]


def chain(within: str, last: str) -> str:
    """Each event asks for the next. The `last` rule, if any, is about the two ends."""
    lines = [f"action Does({{{', '.join(f'A{number}' for number in range(_CHAIN + 1))}}})"]
    rules = [f"Does(a, A{at}) -> {within} Does(a, A{at + 1})" for at in range(_CHAIN)]
    rules += [f"Does(a, A0) -> {last} Does(a, A{_CHAIN})"] if last else []
    return "\n".join(lines + [f"norm R{at} {{ forall a ({rule}) }}" for at, rule in enumerate(rules)])


def measure(label: str, texts: Sequence[str]) -> None:
    seconds, spaces, conflicts = [], Counter[str](), 0
    for text in texts:
        started = time.perf_counter()
        findings = normdsl.lint(normdsl.parse(text), timeout=_SECONDS).findings
        seconds.append(time.perf_counter() - started)
        spaces.update({"cut short" if "stopped at" in one.message else one.code for one in findings})
        conflicts += sum(one.code == "conflict" for one in findings)
    left = ", ".join(f"{spaces[code]} {code}" for code in ("cut short", "unproved", "unsettled"))
    times = f"mean {sum(seconds) / len(seconds):.1f} s, most {max(seconds):.1f} s"
    print(f"{label}: {conflicts} conflicts; of {len(texts)} spaces, {left}; {times}", flush=True)


def against_brute_force(draws: random.Random, count: int) -> None:
    kinds = list(rule_spaces.small_kinds())
    results = [rule_checks.compared(kind, kind.draw(draws, _SMALL)) for kind in kinds for _ in range(count)]
    sizes = Counter(len(names) for listed, _ in results for names in listed)
    faults = [fault for _, faults in results for fault in faults]
    print(
        f"{len(results)} spaces of {_SMALL} rules: conflicts by size {dict(sorted(sizes.items()))}, faults {faults}"
    )


def main() -> None:
    draws = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 4
    for clock, unit in _CLOCKS.items():
        for events, bans, instant in _KINDS:
            kind = rule_spaces.Kind(events, bans, instant, unit)
            texts = [kind.text(kind.draw(draws, _RULES)) for _ in range(count)]
            measure(f"{clock}, {events} events, {bans:.0%} bans, {instant:.0%} at once", texts)
        within = f"eventually[0, 5{unit}]"
        measure(f"{clock}, a chain of {_CHAIN}", [chain(within, "")])
        measure(f"{clock}, a chain of {_CHAIN} and a ban", [chain(within, f"not {within}")])
    against_brute_force(draws, 5 * count)


if __name__ == "__main__":
    main()
