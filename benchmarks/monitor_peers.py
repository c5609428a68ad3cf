"""The 32 norms in the online monitors of Reelay and RTAMT. It runs in their own environment, and prints JSON.

python -m benchmarks.monitor_peers reelay|rtamt LOG.csv
"""

import json
import sys
import time

from benchmarks.check_peers import facts, violation, with_reelay
from benchmarks.check_rules import RULES


def with_rtamt_online(steps: list[dict[str, bool]]) -> tuple[float, list[int]]:
    import rtamt

    seconds, violated = 0.0, []
    for rule in RULES:
        monitor = rtamt.StlDiscreteTimeOnlineSpecification()
        monitor.spec, names = violation(rule, "is_{}", "once[1,{}]")
        for name in names:
            monitor.declare_var(f"is_{name}", "float")
        monitor.parse()
        messages = [[(f"is_{name}", 1.0 if step[name] else -1.0) for name in names] for step in steps]
        start = time.perf_counter()
        violated.append(sum([monitor.update(t, message) > 0 for t, message in enumerate(messages)]))
        seconds += time.perf_counter() - start
    return seconds, violated


if __name__ == "__main__":
    history = facts(sys.argv[2])
    best, found = min(
        {"reelay": with_reelay, "rtamt": with_rtamt_online}[sys.argv[1]](history) for _ in range(3)
    )
    print(json.dumps({"seconds": best, "violated": found}))
