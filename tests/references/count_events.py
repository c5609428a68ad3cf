"""Count the cases and events of the logs that other tools wrote, without normdsl.

    python tests/references/count_events.py

The logs are in $NORMDSL_TEST_DATA/forms. Their counts are printed, and must equal those in the table `FORMS` of
tests/logs/readers/test_xes.py, where they are typed in. Where a log has a lifecycle, only completed events count.
"""

import ast
import csv
import gzip
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).parents[1] / "logs" / "readers" / "test_xes.py"
CASE_COLUMNS = ("patient", "case:concept:name", "case_id", "Case ID")
LIFECYCLE_COLUMNS = ("registration_type", "lifecycle:transition")


def xes_events(path):
    """The case and the lifecycle transition, if any, of each event."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    for case, trace in enumerate(ElementTree.fromstring(content).iterfind("{*}trace")):
        for event in trace.iterfind("{*}event"):
            attributes = {attribute.get("key"): attribute.get("value") for attribute in event}
            yield case, attributes.get("lifecycle:transition")


def csv_events(path):
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    for row in csv.DictReader(lines, delimiter=max(",;", key=lines[0].count)):
        case = next(row[name] for name in CASE_COLUMNS if name in row)
        yield case, next((row[name] for name in LIFECYCLE_COLUMNS if name in row), None)


def committed_counts():
    for statement in ast.parse(TESTS.read_text(encoding="utf-8")).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "FORMS":
            return {name: entry[:2] for name, entry in ast.literal_eval(statement.value).items()}
    raise LookupError(f"{TESTS} has no FORMS")


def main():
    if "NORMDSL_TEST_DATA" not in os.environ:
        return "set NORMDSL_TEST_DATA to the folder that holds forms/"
    worst = 0
    for name, (cases, events) in committed_counts().items():
        read = csv_events if name.endswith(".csv") else xes_events
        rows = read(Path(os.environ["NORMDSL_TEST_DATA"], "forms", name))
        completed = [case for case, transition in rows if (transition or "complete").lower() == "complete"]
        print(f"{name}: {len(set(completed))} cases and {len(completed)} events")
        worst = max(worst, abs(len(set(completed)) - cases), abs(len(completed) - events))
    print(f"the greatest difference of a count is {worst}")
    return 1 if worst else 0


if __name__ == "__main__":
    sys.exit(main())
