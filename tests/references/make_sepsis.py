"""Make tests/examples/sepsis*.expected.json from the public Sepsis Cases log, without normdsl.

    python tests/references/make_sepsis.py                    compare with the committed files
    python tests/references/make_sepsis.py --write FOLDER     write the files there

The log is $NORMDSL_TEST_DATA/logs/sepsis.csv. Each norm of sepsis.norm and each constraint of sepsis_declare.decl is
written out below as plain Python over one case's events; neither file is parsed. Unknown is None, as in Kleene's
logic. Numbers are decimals, so that comparisons are exact. The counts must agree exactly.
"""

import argparse
import csv
import json
import os
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
VERDICTS = ("satisfied", "violated", "repaired", "excused", "undecided")
HOUR, DAY = timedelta(hours=1), timedelta(days=1)

REGISTRATION, TRIAGE, SEPSIS_TRIAGE = "ER Registration", "ER Triage", "ER Sepsis Triage"
ANTIBIOTICS, LIQUID = "IV Antibiotics", "IV Liquid"
LACTATE, CRP, LEUCOCYTES = "LacticAcid", "CRP", "Leucocytes"
WARD, INTENSIVE_CARE, HOME, RETURN = "Admission NC", "Admission IC", "Release A", "Return ER"
RELEASES = tuple(f"Release {letter}" for letter in "ABCDE")


@dataclass(frozen=True)
class Event:
    activity: str
    time: datetime
    age: Decimal | None
    lactate: Decimal | None
    crp: Decimal | None
    suspected: bool | None
    unit: str


def read_cases(path):
    """Each case's events in order of time. Ties keep the file's order."""
    cases = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter=";"):
            age, lactate, crp = (Decimal(row[name]) if row[name] else None for name in ("Age", LACTATE, CRP))
            time = datetime.strptime(row["Complete Timestamp"], "%Y/%m/%d %H:%M:%S.%f")
            suspected = {"true": True, "false": False, "": None}[row["InfectionSuspected"]]
            event = Event(row["Activity"], time, age, lactate, crp, suspected, row["org:group"])
            cases.setdefault(row["Case ID"], []).append(event)
    return [sorted(events, key=lambda event: event.time) for events in cases.values()]


def negated(truth):
    return None if truth is None else not truth


def last_known(values):
    return next((value for value in reversed(values) if value is not None), None)


def verdict(requirement, condition=True, unless=False, otherwise=False):
    """The table of verdicts in docs/language.md, row by row."""
    if condition is False:
        return None
    if condition and requirement:
        return "satisfied"
    if unless:
        return "excused"
    if condition and requirement is False and unless is False and otherwise is not None:
        return "repaired" if otherwise else "violated"
    return "undecided"


class Step:
    """One event with its past and future. Each method that is named after a norm gives its verdict here."""

    def __init__(self, case, index, log_end):
        self.event, self.before, self.after = case[index], case[:index], case[index + 1 :]
        self.so_far, self.log_end = case[: index + 1], log_end

    def does(self, *activities):
        return self.event.activity in activities

    def later(self, activity, limit):
        """Unknown if it has not come, and the log ends before the deadline."""
        deadline = self.event.time + limit
        if any(event.activity == activity and event.time <= deadline for event in self.after):
            return True
        return None if deadline > self.log_end else False

    def earlier(self, activity, limit):
        return any(
            event.activity == activity and self.event.time - event.time <= limit for event in self.before
        )

    def antibiotics_in_an_hour(self):
        return verdict(self.later(ANTIBIOTICS, HOUR), self.does(SEPSIS_TRIAGE))

    def antibiotics_when_suspected(self):
        return verdict(
            self.later(ANTIBIOTICS, HOUR),
            self.does(SEPSIS_TRIAGE),
            unless=negated(last_known([event.suspected for event in self.so_far])),
            otherwise=self.later(ANTIBIOTICS, 3 * HOUR),
        )

    def lactate_in_three_hours(self):
        return verdict(
            self.earlier(LACTATE, 3 * HOUR) or self.later(LACTATE, 3 * HOUR), self.does(SEPSIS_TRIAGE)
        )

    def high_lactate_repeated(self):
        high = None if self.event.lactate is None else self.event.lactate > 2
        return verdict(self.later(LACTATE, 6 * HOUR), self.does(LACTATE) and high)

    def fluids_in_three_hours(self):
        return verdict(self.later(LIQUID, 3 * HOUR), self.does(SEPSIS_TRIAGE))

    def lactate_not_rising(self):
        if self.event.lactate is None:
            return verdict(None, self.does(LACTATE))
        recent = [event.lactate for event in self.so_far if self.event.time - event.time <= 48 * HOUR]
        rise = self.event.lactate - min(value for value in recent if value is not None)
        return verdict(rise < Decimal("0.3"), self.does(LACTATE))

    def registration_first(self):
        return verdict(self.does(REGISTRATION), not self.before)

    def triage_promptly(self):
        prompt = any(
            event.activity == TRIAGE and event.time - self.event.time <= HOUR / 4 for event in self.after[:1]
        )
        return verdict(prompt, self.does(REGISTRATION))

    def triaged_once(self):
        return verdict(count(self.so_far, TRIAGE) == 1, not self.after)

    def no_repeat_crp(self):
        return verdict(not self.earlier(CRP, DAY), self.does(CRP))

    def released_improving(self):
        tests = [event.crp for event in self.so_far if event.activity == CRP]
        if not tests or tests[-1] is None:
            return verdict(None, self.does(HOME))
        peak = max(event.crp for event in self.so_far if event.crp is not None)
        return verdict(tests[-1] <= peak / 2, self.does(HOME))

    def no_early_return(self):
        return verdict(negated(self.later(RETURN, 28 * DAY)), self.does(*RELEASES))

    def admitted_before_release(self):
        moves = [
            event.activity for event in self.before if event.activity in (WARD, INTENSIVE_CARE, *RELEASES)
        ]
        return verdict(bool(moves) and moves[-1] not in RELEASES, self.does(*RELEASES))

    def elderly_by_day(self):
        age = last_known([event.age for event in self.so_far])
        return verdict(
            9 <= self.event.time.hour < 18, self.does(HOME) and (None if age is None else age > 80)
        )

    def transfer_changes_ward(self):
        again = any(event.activity == WARD and event.unit == self.event.unit for event in self.before)
        return verdict(not again, self.does(WARD))


NORMS = (
    Step.antibiotics_in_an_hour,
    Step.antibiotics_when_suspected,
    Step.lactate_in_three_hours,
    Step.high_lactate_repeated,
    Step.fluids_in_three_hours,
    Step.lactate_not_rising,
    Step.registration_first,
    Step.triage_promptly,
    Step.triaged_once,
    Step.no_repeat_crp,
    Step.released_improving,
    Step.no_early_return,
    Step.admitted_before_release,
    Step.elderly_by_day,
    Step.transfer_changes_ward,
)


def norm_counts(cases):
    log_end = max(case[-1].time for case in cases)
    steps = [[Step(case, index, log_end) for index in range(len(case))] for case in cases]
    for norm in NORMS:
        by_case = [Counter(map(norm, case)) for case in steps]
        totals = {name: sum(counts[name] for counts in by_case) for name in VERDICTS}
        violating = sum(counts["violated"] > 0 for counts in by_case)
        yield {"name": norm.__name__, **totals, "violating_agents": violating}


# The Declare templates. Each says whether a case keeps it.


def count(case, activity):
    return sum(event.activity == activity for event in case)


def places(case, activity):
    return [index for index, event in enumerate(case) if event.activity == activity]


def within(case, i, j, seconds):
    return seconds is None or abs((case[j].time - case[i].time).total_seconds()) <= seconds


def above(value, limit):
    return value is not None and value > limit


def responded_existence(case, a, b, seconds=None):
    return all(any(within(case, i, j, seconds) for j in places(case, b)) for i in places(case, a))


def response(case, a, b, seconds=None, activates=lambda event: True):
    activations = [i for i in places(case, a) if activates(case[i])]
    return all(any(i < j and within(case, i, j, seconds) for j in places(case, b)) for i in activations)


def not_response(case, a, b, seconds):
    return not any(i < j and within(case, i, j, seconds) for i in places(case, a) for j in places(case, b))


def precedence(case, a, b, is_target=lambda event: True):
    return all(any(i < j and is_target(case[i]) for i in places(case, a)) for j in places(case, b))


def alternate_response(case, a, b):
    """After each a comes a b, before any other a."""
    return all(count(case[i:end], b) for i, end in pairwise([*places(case, a), len(case)]))


def alternate_precedence(case, a, b):
    """Before each b comes an a, after any other b."""
    return all(count(case[start:j], a) for start, j in pairwise([0, *places(case, b)]))


def chain_precedence(case, a, b):
    return all(j > 0 and case[j - 1].activity == a for j in places(case, b))


def not_chain_succession(case, a, b):
    return not any((first.activity, second.activity) == (a, b) for first, second in pairwise(case))


CONSTRAINTS = {
    "Init[ER Registration] | |": lambda case: case[0].activity == REGISTRATION,
    "Existence1[IV Antibiotics] | |": lambda case: count(case, ANTIBIOTICS) >= 1,
    "Absence1[Admission IC] | |": lambda case: count(case, INTENSIVE_CARE) == 0,
    "Exactly1[ER Triage] | |": lambda case: count(case, TRIAGE) == 1,
    "Choice[Admission NC, Admission IC] | | |": lambda case: count(case, WARD) or count(case, INTENSIVE_CARE),
    "Responded Existence[IV Antibiotics, IV Liquid] | | |": lambda case: responded_existence(
        case, ANTIBIOTICS, LIQUID
    ),
    "Response[ER Sepsis Triage, IV Antibiotics] | | |": lambda case: response(
        case, SEPSIS_TRIAGE, ANTIBIOTICS
    ),
    "Alternate Response[Leucocytes, CRP] | | |": lambda case: alternate_response(case, LEUCOCYTES, CRP),
    "Precedence[IV Liquid, IV Antibiotics] | | |": lambda case: precedence(case, LIQUID, ANTIBIOTICS),
    "Chain Precedence[ER Registration, ER Triage] | | |": lambda case: chain_precedence(
        case, REGISTRATION, TRIAGE
    ),
    "Alternate Succession[ER Triage, ER Sepsis Triage] | | |": lambda case: (
        alternate_response(case, TRIAGE, SEPSIS_TRIAGE) and alternate_precedence(case, TRIAGE, SEPSIS_TRIAGE)
    ),
    "Not Co-Existence[Admission IC, Admission NC] | | |": lambda case: (
        not (count(case, INTENSIVE_CARE) and count(case, WARD))
    ),
    "Not Chain Succession[Leucocytes, CRP] | | |": lambda case: not_chain_succession(case, LEUCOCYTES, CRP),
    "Response[ER Sepsis Triage, IV Antibiotics] | | |0,3600,s": lambda case: response(
        case, SEPSIS_TRIAGE, ANTIBIOTICS, 3600
    ),
    "Responded Existence[ER Sepsis Triage, LacticAcid] | | |0,10800,s": lambda case: responded_existence(
        case, SEPSIS_TRIAGE, LACTATE, 10800
    ),
    "Not Response[Release A, Return ER] | | |0,2419200,s": lambda case: not_response(
        case, HOME, RETURN, 2419200
    ),
    "Response[Leucocytes, CRP] | | |0,0,s": lambda case: response(case, LEUCOCYTES, CRP, 0),
    "Response[ER Registration, Admission NC] |A.Age >= 70 | |": lambda case: response(
        case, REGISTRATION, WARD, activates=lambda event: event.age is not None and event.age >= 70
    ),
    "Response[LacticAcid, Admission IC] |A.LacticAcid > 4 | |": lambda case: response(
        case, LACTATE, INTENSIVE_CARE, activates=lambda event: above(event.lactate, 4)
    ),
    "Precedence[LacticAcid, Admission IC] | |T.LacticAcid > 2 |": lambda case: precedence(
        case, LACTATE, INTENSIVE_CARE, lambda event: above(event.lactate, 2)
    ),
}


def greatest_difference(made, committed):
    """Between two counts. Rows that do not correspond are infinitely far apart."""

    def split(rows, kind):
        return [(key, value) for row in rows for key, value in row.items() if isinstance(value, kind)]

    if split(made, str) != split(committed, str):
        return float("inf")
    pairs = zip(split(made, int), split(committed, int), strict=True)
    return max(abs(ours - theirs) for (_, ours), (_, theirs) in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    folder = parser.parse_args().write
    if "NORMDSL_TEST_DATA" not in os.environ:
        parser.error("set NORMDSL_TEST_DATA to the folder that holds logs/sepsis.csv")
    cases = read_cases(Path(os.environ["NORMDSL_TEST_DATA"], "logs", "sepsis.csv"))
    print(f"{len(cases)} cases and {sum(map(len, cases))} events")
    norms = list(norm_counts(cases))
    constraints = [
        {"constraint": text, "violating_agents": sum(not keeps(case) for case in cases)}
        for text, keeps in CONSTRAINTS.items()
    ]
    texts = {
        "sepsis.expected.json": "[\n" + ",\n".join(map(json.dumps, norms)) + "\n]\n",
        "sepsis_declare.expected.json": json.dumps(constraints, indent=1),
    }
    worst = 0
    for name, text in texts.items():
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
            continue
        gap = greatest_difference(json.loads(text), json.loads((EXAMPLES / name).read_text()))
        print(f"{name}: the greatest difference of a count is {gap}")
        worst = max(worst, gap)
    return 1 if worst else 0


if __name__ == "__main__":
    sys.exit(main())
