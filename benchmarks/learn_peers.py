"""Declare4Py's and pm4py's discovery on one log. It runs in the peers' own environment, and prints JSON.

python learn_peers.py LOG.xes '{"declare4py": CASES, "declare4py-common": CASES, "pm4py": CASES}'

Each is asked for Declare constraints that hold in 60% of the cases, which is `learn`'s least compliance. Like `learn`,
`declare4py` looks at every activity that is not rare, and counts a case that never triggers a constraint as no breach.
`declare4py-common` is its cheapest setting: it looks only at activities that 60% of the cases have.
Only the first CASES cases are searched, and only completed events.
"""

import json
import sys
import time

import pm4py


def declare4py(frame, common: bool):
    from Declare4Py.D4PyEventLog import D4PyEventLog
    from Declare4Py.ProcessMiningTasks.Discovery.DeclareMiner import DeclareMiner

    log = pm4py.convert_to_event_log(frame)
    log.properties.update(
        {"pm4py:param:activity_key": "concept:name", "pm4py:param:timestamp_key": "time:timestamp"}
    )
    shared = 0.6 if common else 0.02
    miner = DeclareMiner(D4PyEventLog(log=log), not common, min_support=0.6, itemsets_support=shared)
    return lambda: len(miner.run().constraints)


def pm4py_declare(frame):
    def discover():
        model = pm4py.discover_declare(frame, min_support_ratio=0.6, min_confidence_ratio=0.6)
        return sum(map(len, model.values()))

    return discover


if __name__ == "__main__":
    rows = pm4py.read_xes(sys.argv[1])
    rows = rows[rows["lifecycle:transition"].str.lower() == "complete"]
    # All the CPU time so far, which has pm4py's imports but not Declare4Py's.
    reading, found = time.process_time(), {}
    for peer, cases in json.loads(sys.argv[2]).items():
        some = rows[rows["case:concept:name"].isin(rows["case:concept:name"].unique()[:cases])]
        work = pm4py_declare(some) if peer == "pm4py" else declare4py(some, common=peer.endswith("common"))
        start = time.perf_counter()
        found[peer] = {"constraints": work(), "seconds": time.perf_counter() - start, "reading": reading}
    print(json.dumps(found))
