"""The linter's conflicts among a few random rules, held against brute force."""

from datetime import datetime
from itertools import groupby, permutations

import normdsl
from support.rule_spaces import BruteForce


def steps_of(witness):
    """Each step's time in ticks, its events and its states."""

    def ticks(time):
        if isinstance(time, int):
            return time
        minutes, seconds = divmod(datetime.fromisoformat(time).timestamp(), 60)
        assert seconds == 0
        return int(minutes)

    numbered = (
        (row.get("step", row["t"] if isinstance(row["t"], int) else at), row)
        for at, row in enumerate(witness)
    )
    for _, group in groupby(numbered, key=lambda pair: pair[0]):
        rows = [row for _, row in group]
        events = frozenset(row["action"] for row in rows if row["action"])
        yield ticks(rows[0]["t"]), events, {name: rows[0][name] for name in ("b0", "risk")}


def compared(kind, rules):
    """The conflicts that the linter lists, and everything that is wrong with its list."""
    norms = normdsl.parse(kind.text(rules))
    findings = normdsl.lint(norms, timeout=600).findings
    # Without a window, nothing says that times are timestamps.
    brute = BruteForce(rules, ties=any(norm.clock for norm in norms) and bool(kind.unit))
    listed = {frozenset(one.norms): one for one in findings if one.code == "conflict"}
    faults = [one.message for one in findings if one.code in ("unproved", "unsettled")]

    def repeats(names, known):
        return any(
            all(old == new or brute.implies(old, new) for old, new in zip(sorted(known), order, strict=True))
            for order in permutations(names, len(known))
        ) and (len(known) > 1 or len(names) == 1)

    for names, finding in listed.items():
        if not brute.confirms(names, list(steps_of(finding.witness))):
            faults.append(f"false: {sorted(names)}")
        if any(repeats(names, other) for other in listed if other != names):
            faults.append(f"repeated: {sorted(names)}")
    for names in brute.conflicts():
        if not any(repeats(names, known) for known in listed):
            faults.append(f"missed: {sorted(names)}")
    return list(listed), faults
