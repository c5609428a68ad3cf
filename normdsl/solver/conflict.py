"""Minimal sets of norms that, in some situation, cannot all be kept.

"There is a situation such that every plan fails" alternates two quantifiers. `cegis` solves that, but is quick only
for a few norms. So a group is taken in four stages:

1. Each pair with a duty and a ban on one action is searched on its own. Most conflicts are of this kind.
2. So is each pair or ring of norms in which a trigger could lead to a ban on itself.
3. `dependencies` sets aside the norms that can be in no other conflict. Often that is all of them.
4. What is left is searched as a whole or, where that does not settle it, in likely parts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from normdsl.language.model import Norm
from normdsl.solver.cegis.search import Conflict, ConflictReport, Search, replays
from normdsl.solver.cegis.synthesiser import Refinements
from normdsl.solver.dependencies import Dependencies, Pair, pair_of
from normdsl.solver.footprint import breach, footprint
from normdsl.solver.polarity import independent_groups, likely_sets
from normdsl.solver.prover import ProofStatus, Prover
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, OutOfTime
from normdsl.solver.tidy import tidy_length

_MOST_SUBSETS, _MOST_SMALL_SEARCHES = 100, 400
_MOST_TIDIED_STEPS = 40
# A duty and a ban that clash at all do so after a step for each.
_EARLY_DEPTHS = (0, 1, 2)
_SETTLED = (ProofStatus.NEVER, ProofStatus.EXAMPLE)

# Whether a set of norms would only repeat a conflict that is known.
Repeats = Callable[[Sequence[Norm], Conflict], bool]


def find_conflicts(
    prover: Prover,
    norms: Sequence[Norm],
    most: int,
    known: Sequence[frozenset[str]] = (),
    *,
    first_step_only: bool = False,
) -> ConflictReport:
    """Up to `most` conflicts that hold no `known` one. Given one norm, whether it conflicts with itself."""
    search = Search(prover, norms, most, known)
    result = search.run(first_step_only)
    prover.session.stops += search.cut_short and result.status not in _SETTLED
    if result.status not in _SETTLED and len(norms) > 2:
        _search_subsets(prover, result, most, known)
    proved = [conflict.names for conflict in result.found if conflict.proved]
    smallest = [one for one in result.found if not any(other < one.names for other in proved)]
    result.found = [_tidied(prover, conflict) for conflict in smallest]
    return result


def _search_subsets(
    prover: Prover, result: ConflictReport, most: int, known: Sequence[frozenset[str]]
) -> None:
    """Add the conflicts in likely subsets to a result. A few norms can be searched much deeper than many."""
    norms = result.norms
    largest = max(2, len(norms) // 2) if result.steps > 2 else len(norms)
    subsets = (one for one in likely_sets(norms) if len(one) <= largest)
    for few in islice(subsets, prover.session.scaled(_MOST_SUBSETS)):
        listed = [*known, *(conflict.names for conflict in result.found)]
        if len(result.found) < most and frozenset(norm.name for norm in few) not in listed:
            # Here a proof could only end the search early, and with timestamps that is short anyway.
            search = Search(prover, few, most - len(result.found), listed, use_axioms=prover.domain.whole)
            result.found += search.run(first_step_only=False).found


def _tidied(prover: Prover, conflict: Conflict, learnt: Refinements | None = None) -> Conflict:
    """A conflict with a situation that is easy to read. What was `learnt` in a search of just its norms saves time."""
    if len(conflict.situation.steps) > _MOST_TIDIED_STEPS:
        return conflict
    search = Search(prover, conflict.norms, 1, tidy=True, as_one=True)
    if learnt:
        search.refinements = replace(learnt, reported=[])
    with suppress(NoAnswer):
        search.exhaust(tidy_length(prover.domain, conflict.situation) - 1, HEAVY_EFFORT)
    return next((one for one in search.result.found if one.proved >= conflict.proved), conflict)


def _early_report(prover: Prover, norms: Sequence[Norm]) -> ConflictReport:
    """Whether just these norms conflict in the first steps of a history. Its status is about those steps alone."""
    search = Search(prover, norms, 1, as_one=True)
    with suppress(NoAnswer):
        for depth in _EARLY_DEPTHS:
            size = search.exhaust(depth, HEAVY_EFFORT)
            for found in search.result.found:
                return ConflictReport(norms, [_tidied(prover, found, search.refinements)], ProofStatus.NEVER)
            if size < len(norms):
                raise NoAnswer
        return ConflictReport(norms, status=ProofStatus.NEVER)
    return ConflictReport(norms, status=ProofStatus.UNSETTLED)


def _early_conflict(prover: Prover, norms: Sequence[Norm]) -> Conflict | None:
    return next((one for one in _early_report(prover, norms).found if one.proved), None)


def self_conflict(prover: Prover, norm: Norm) -> ConflictReport | None:
    """Whether a norm conflicts with itself. None if it is not meant to be in the agent's power."""
    duty = footprint(norm.requirement)
    if not duty.actions or duty.looks_back:
        return None
    dependencies = Dependencies(prover, [norm])
    if not dependencies.kernel([0]):
        return ConflictReport([norm], status=ProofStatus.NEVER)
    report = find_conflicts(prover, [norm], 1, first_step_only=footprint(breach(norm)).looks_ahead)
    for one, other in dependencies.meetings((0, 0)):
        if not report.found and one.case != other.case:
            found = _early_conflict(prover, [one.case.as_norm(norm, "duty"), other.case.as_norm(norm, "ban")])
            if found and replays(prover, [norm], found.situation):
                report.found.append(replace(found, norms=(norm,), between_branches=True))
    return report


class GroupSearch:
    """The conflicts in a group of norms, which are given by their indices. Pairs are tried in the order of `rank`.

    A norm that is `torn` conflicts with itself. If its duties meet its bans, it is searched only beside each norm
    that opposes it.
    """

    def __init__(
        self,
        prover: Prover,
        norms: Sequence[Norm],
        torn: frozenset[str],
        repeats: Repeats,
        rank: Callable[[Norm], int],
    ) -> None:
        self.prover, self.norms, self.repeats = prover, norms, repeats
        self.ranks = [rank(norm) for norm in norms]
        self.dependencies = Dependencies(prover, norms)
        self.whole = {
            index
            for index, norm in enumerate(norms)
            if norm.name not in torn or (index, index) not in self.dependencies.opposed
        }
        self.found: list[Conflict] = []
        self._searches_left = prover.session.scaled(_MOST_SMALL_SEARCHES)

    def reports(self, most: int) -> list[ConflictReport]:
        """Reports that together have up to `most` conflicts, and say whether there are others."""
        reports = [overall := ConflictReport(self.norms, status=ProofStatus.NEVER)]
        try:
            for report in self._searches(most):
                reports.append(report)
                self.found += report.found
                for conflict in report.found:
                    if conflict.proved and len(conflict.norms) == 2:
                        self.dependencies.put_apart(pair_of(*map(self.norms.index, conflict.norms)))
                if len(self.found) >= most and len(self.norms) > 2:
                    report.norms, report.status = self.norms, ProofStatus.EXAMPLE
                    break
        except OutOfTime:
            overall.status = ProofStatus.UNSETTLED
        except NoAnswer:
            overall.status = ProofStatus.TOO_LARGE
        return reports

    def _searches(self, most: int) -> Iterator[ConflictReport]:
        """A report on each set that could hold a conflict. Each set is chosen in the light of the earlier reports."""
        dependencies = self.dependencies
        for pair in self._ranked(pair for pair in dependencies.opposed if pair[0] != pair[1]):
            # A pair in which this finds nothing stays in the kernel.
            worth_trying = any(dependencies.meetings(pair)) and self._is_new(pair)
            if worth_trying and (conflict := _early_conflict(self.prover, self._at(pair))):
                yield ConflictReport(conflict.norms, [conflict], ProofStatus.NEVER)
        dependencies.reconsider()
        searched = []
        for pair in self._ranked(dependencies.pairs_that_forbid_a_trigger(self.whole)):
            if self._is_new(pair):
                searched.append(self._at(pair))
                yield find_conflicts(self.prover, self._at(pair), 1)
        for ring in dependencies.rings(self.whole):
            if self._is_new(ring):
                yield _early_report(self.prover, self._at(ring))
        for group in independent_groups(self._at(dependencies.kernel(self.whole))):
            known = [frozenset(norm.name for norm in self._at(pair)) for pair in dependencies.apart]
            known += (one.names for one in self.found if len(one.norms) > 2 or not one.proved)
            if group not in searched:
                yield find_conflicts(self.prover, group, most - len(self.found), known)

    def _at(self, indices: Sequence[int]) -> list[Norm]:
        return [self.norms[index] for index in indices]

    def _ranked(self, pairs: Iterable[Pair]) -> list[Pair]:
        return sorted(pairs, key=lambda pair: (sum(self.ranks[one] for one in pair), pair))

    def _is_new(self, indices: Sequence[int]) -> bool:
        """Whether a few norms are worth a search, which is then charged for. Raises `NoAnswer` if none is left."""
        self.prover.session.allowance()
        if any(self.repeats(self._at(indices), conflict) for conflict in self.found):
            if len(indices) == 2:
                self.dependencies.put_apart(pair_of(*indices))
            return False
        self._searches_left -= 1
        if self._searches_left < 0:
            raise NoAnswer
        return True
