"""Declare4Py's and pm4py's discovery on one log. It runs in the peers' own environment, and prints JSON.

python learn_peers.py declare4py|pm4py LOG.xes CASES

Both are asked for Declare constraints that hold in 60% of the cases, which is `learn`'s least compliance.
Declare4Py may skip pairs of activities that fewer cases share, which loses it nothing and saves it most of its time.
Only the first CASES cases are searched, and only completed events.
"""

import json
import sys
import time

import pm4py


def declare4py(frame):
    from Declare4Py.D4PyEventLog import D4PyEventLog
    from Declare4Py.ProcessMiningTasks.Discovery.DeclareMiner import DeclareMiner

    log = pm4py.convert_to_event_log(frame)
    log.properties.update(
        {"pm4py:param:activity_key": "concept:name", "pm4py:param:timestamp_key": "time:timestamp"}
    )
    miner = DeclareMiner(D4PyEventLog(log=log), consider_vacuity=False, min_support=0.6, itemsets_support=0.6)
    return lambda: len(miner.run().constraints)


def pm4py_declare(frame):
    def discover():
        model = pm4py.discover_declare(frame, min_support_ratio=0.6, min_confidence_ratio=0.6)
        return sum(map(len, model.values()))

    return discover


if __name__ == "__main__":
    peer, path, cases = sys.argv[1:]
    rows = pm4py.read_xes(path)
    rows = rows[rows["lifecycle:transition"].str.lower() == "complete"]
    rows = rows[rows["case:concept:name"].isin(rows["case:concept:name"].unique()[: int(cases)])]
    work = {"declare4py": declare4py, "pm4py": pm4py_declare}[peer](rows)
    start, cpu = time.perf_counter(), time.process_time()
    constraints = work()
    times = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    print(json.dumps({"constraints": constraints, **times}))
