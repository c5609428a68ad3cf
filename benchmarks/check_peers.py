"""The 32 norms in Reelay and RTAMT, on one agent's history. It runs in their own environment, and prints JSON.

python -m benchmarks.check_peers reelay|rtamt LOG.csv

Building the monitors, and working out the facts that neither can express (remainders, primes, counts), is not timed.
"""

import csv
import json
import sys
import time
from pathlib import Path

from benchmarks.check_rules import ACTIONS, RULES, TESTS, primes


def facts(path: str) -> list[dict[str, bool]]:
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    prime, steps = set(primes(int(rows[-1]["t"]))), []
    for row in rows:
        t, step = int(row["t"]), {action: row[action] == "1" for action in ACTIONS}
        tests = [step[test] for test in TESTS]
        step |= {"three": all(tests[:3]), "two": sum(tests[3:6]) >= 2, "any": any(tests)}
        step |= {"many": sum(tests) > 4, "few": sum(tests) < 3, "prime": t in prime, "doctor": True}
        step |= {role: row["role"] == role for role in ("Chief", "Assistant")}
        steps.append(step | {f"mod{c[1]}is{c[2]}": t % c[1] == c[2] for _, c, _ in RULES if c[0] == "mod"})
    return steps


def violation(rule: tuple, atom: str, once: str) -> tuple[str, list[str]]:
    """A formula that is true where the rule is violated, given a peer's spellings, and the facts that it reads."""
    role, (kind, *arguments), required = rule
    fact = {"always": "doctor", "prime": "prime", "mod": "mod{}is{}"}.get(kind, "{}").format(*arguments)
    condition = atom.format(fact)
    if kind == "previous":
        condition = f"({once.format(1)} ({'' if arguments[1] else 'not '}{condition}))"
    elif kind == "without":
        condition = f"(not ({once.format(arguments[1])} {condition}))"
    parts = [condition, f"(not {atom.format(required)})", *([atom.format(role)] if role else [])]
    return " and ".join(parts), list({fact, required, role or fact})


def with_reelay(steps: list[dict[str, bool]]) -> tuple[float, list[int]]:
    import reelay

    seconds, violated = 0.0, []
    for rule in RULES:
        formula, names = violation(rule, "{{{}}}", "once[1:{}]")
        update = reelay.discrete_timed_monitor(pattern=formula, condense=False).update
        messages = [{name: step[name] for name in names} for step in steps]
        start = time.perf_counter()
        violated.append(sum([update(message)["value"] for message in messages]))
        seconds += time.perf_counter() - start
    return seconds, violated


def with_rtamt(steps: list[dict[str, bool]]) -> tuple[float, list[int]]:
    """Its offline monitor, which is the faster one."""
    import rtamt

    seconds, violated = 0.0, []
    for rule in RULES:
        specification = rtamt.StlDiscreteTimeSpecification()
        specification.spec, names = violation(rule, "is_{}", "once[1,{}]")
        signals = {f"is_{name}": [1.0 if step[name] else -1.0 for step in steps] for name in names}
        for name in signals:
            specification.declare_var(name, "float")
        specification.parse()
        start = time.perf_counter()
        robustness = specification.evaluate({"time": list(range(len(steps))), **signals})
        violated.append(sum([value > 0 for _, value in robustness]))
        seconds += time.perf_counter() - start
    return seconds, violated


if __name__ == "__main__":
    history = facts(sys.argv[2])
    best, found = min({"reelay": with_reelay, "rtamt": with_rtamt}[sys.argv[1]](history) for _ in range(2))
    print(json.dumps({"seconds": best, "violated": found}))
