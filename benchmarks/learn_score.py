"""Learnt norms against the planted ones."""

from collections import Counter
from dataclasses import replace

import normdsl
from benchmarks.learn_logs import World, as_norms, make_log
from normdsl.evaluate.batch import bits
from normdsl.learning.rules import disjuncts, in_force, rule_of
from normdsl.learning.steps import Steps

SAME = 0.8
# Of the score, by their upper ends.
BANDS = {"under 0.6": 0.6, "0.6 to 0.99": 0.99, "from 0.99": 2}


def likeness(one, other, steps: Steps) -> float:
    """0 unless two norms push the same action the same way; else how far they do so at the same steps.

    That is the Jaccard index of the steps at which each is in force, or of the other steps if that is lower.
    So a norm counts however it is phrased, and a wrong role, threshold or deadline does not.
    """
    rules = [rule_of(one), rule_of(other)]
    targets = [set(disjuncts(rule.target)) for rule in rules]
    if targets[0] != targets[1] or rules[0].kind.raises != rules[1].kind.raises:
        return 0
    rows = in_force(rules, steps)
    return min(bits.count(a & b) / max(1, bits.count(a | b)) for a, b in (rows, rows ^ steps.within))


def is_choice(norm) -> bool:
    return len(disjuncts(rule_of(norm).target)) > 1


def score(world: World, seed: int, verbose: bool = False, **options) -> tuple[Counter, list[float]]:
    """Counts for one log, and the planted norms' compliance in it."""
    frame, formulas = make_log(world, seed, **options)
    log = normdsl.read_log(frame)
    result = normdsl.learn(log)
    planted = normdsl.parse(as_norms(world, formulas) + "state load: number")
    both = replace(planted, norms=(*planted.norms, *result.norms))
    steps = Steps.of(log.histories(both), planted.vocabulary)
    rates = normdsl.check(planted, log).summary["rate"].to_list() if formulas else []
    counts, spare = Counter(logs=1, planted=len(planted), rows=len(frame)), list(result.norms)
    for norm, rate in zip(planted, rates, strict=True):
        best = max(spare, key=lambda other: likeness(norm, other, steps), default=None)
        if best is not None and likeness(norm, best, steps) >= SAME:
            spare.remove(best)
            counts["found"] += 1
            counts["choices found"] += is_choice(norm)
            counts["exact"] += likeness(norm, best, steps) == 1
        elif verbose:
            print(f"  seed {seed} missed {norm.text.partition('(')[2][:-3]}, kept {rate:.0%}")
    counts.update({"false": len(spare), "false choices": sum(map(is_choice, spare))})
    counts["choices"] = sum(map(is_choice, planted))
    for name, posterior in result.summary["name", "posterior"].rows():
        band = next(band for band, top in BANDS.items() if posterior < top)
        counts.update({f"scored {band}": 1, f"right {band}": all(norm.name != name for norm in spare)})
    for row in (
        result.summary.filter(result.summary["name"].is_in([n.name for n in spare])).to_dicts() * verbose
    ):
        print(
            f"  seed {seed} false  {row['formula']}, kept {row['rate']:.0%}, lift {row['lift']:.2f}, z {row['z']:.0f}"
        )
    return counts, rates
