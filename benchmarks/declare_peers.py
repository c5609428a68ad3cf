"""Declare4Py and pm4py on one model and log. It runs in the peers' own environment, and prints JSON.

python declare_peers.py declare4py|pm4py MODEL.decl LOG.xes REPEATS
"""

import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

PM4PY_NAMES = {"exactly": "exactly_one", "respondedexistence": "responded_existence"}


def declare4py(model_path: str, log_path: str):
    from Declare4Py.D4PyEventLog import D4PyEventLog
    from Declare4Py.ProcessMiningTasks.ConformanceChecking.MPDeclareAnalyzer import MPDeclareAnalyzer
    from Declare4Py.ProcessModels.DeclareModel import DeclareModel

    log = D4PyEventLog()
    log.parse_xes_log(log_path)
    model = DeclareModel().parse_from_file(model_path)

    def violating() -> list[int]:
        traces = MPDeclareAnalyzer(log, model, consider_vacuity=True).run().model_check_res
        return [
            sum(result.state.name == "VIOLATED" for result in results)
            for results in zip(*traces, strict=True)
        ]

    return violating


def pm4py(model_path: str, log_path: str):
    """Its fastest route: the checker itself, on traces that are already lists of activities."""
    import pm4py
    from pm4py.algo.conformance.declare.variants.classic import apply_list

    traces = pm4py.project_on_event_attribute(pm4py.read_xes(log_path))
    constraints, model = [], {}
    for template, activities in re.findall(
        r"^([A-Za-z ]+)1?\[(.*)\]", Path(model_path).read_text(), re.MULTILINE
    ):
        name = template.lower().replace(" ", "").replace("alternate", "alt")
        about = tuple(activities.split(", ")) if ", " in activities else activities
        constraints.append((PM4PY_NAMES.get(name, name), about))
        model.setdefault(constraints[-1][0], {})[constraints[-1][1]] = {}

    def violating() -> list[int]:
        found = Counter(
            tuple(deviation) for trace in apply_list(traces, model) for deviation in trace["deviations"]
        )
        return [found[constraint] for constraint in constraints]

    return violating


if __name__ == "__main__":
    peer, model_file, log_file, repeats = sys.argv[1:]
    evaluate = {"declare4py": declare4py, "pm4py": pm4py}[peer](model_file, log_file)
    times = []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        counts = evaluate()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "violating": counts}))
