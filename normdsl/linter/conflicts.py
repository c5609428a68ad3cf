"""Which of a space's conflicts are listed: each one once, and only so many."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product

from normdsl.language.model import Norm
from normdsl.linter.finding import about
from normdsl.solver.cegis.search import Conflict, ConflictReport
from normdsl.solver.conflict import GroupSearch, self_conflict
from normdsl.solver.implication import Implication
from normdsl.solver.polarity import independent_groups
from normdsl.solver.space import Space

_MOST_CONFLICTS, _FEWEST_IN_A_GROUP = 40, 3


class ConflictList:
    """The conflicts among some norms of a space. Its `implications` are asked for only once there is one."""

    def __init__(
        self, space: Space, indices: Sequence[int], implications: Callable[[], Sequence[Implication]]
    ) -> None:
        self.space, self.implications = space, implications
        self.norms = [space.norms[index] for index in indices]
        # A norm is violated by all the histories that violate one that it implies, so it comes first.
        self.ranks = {space.norms[index].name: -space.broken[index].bit_count() for index in indices}

    def reports(self) -> list[ConflictReport]:
        """What was found in each norm that could conflict with itself, and in each group that could."""
        reports = [report for norm in self.norms if (report := self_conflict(self.space.prover, norm))]
        torn = {name for report in reports for one in report.found if one.proved for name in one.names}
        reports += self._in_groups(frozenset(torn))
        listed = [conflict for report in reports for conflict in report.found]
        for conflict in listed[::-1]:
            if any(other is not conflict and self._repeats(conflict.norms, other) for other in listed):
                listed = [other for other in listed if other is not conflict]
        for report in reports:
            report.found = [one for one in report.found if any(one is other for other in listed)]
        return reports

    def _in_groups(self, torn: frozenset[str]) -> Iterator[ConflictReport]:
        left = _MOST_CONFLICTS
        for group in independent_groups(self.norms):
            # The conflicts that are allowed by name must not use up the list.
            names = {("conflict", norm.name) for norm in group}
            allowed = sum(len(norm.allow_with & names) for norm in group)
            # Those that are silenced outright may be thousands, so they get room only as patience grows.
            if any("conflict" in norm.allow for norm in group):
                allowed += self.space.prover.session.scaled(_MOST_CONFLICTS) - _MOST_CONFLICTS
            search = GroupSearch(
                self.space.prover, group, torn, self._repeats, lambda norm: self.ranks[norm.name]
            )
            yield from search.reports(max(left, _FEWEST_IN_A_GROUP) + allowed)
            left -= max(0, len(search.found) - allowed)

    def _repeats(self, norms: Sequence[Norm], known: Conflict) -> bool:
        """Whether some norms hold a known conflict. If that is shown, a norm stands for any that implies it."""
        names = {norm.name for norm in norms}
        if not known.proved or len(names) < len(known.norms) or len(known.norms) == 1 < len(names):
            return False
        if known.names <= names:
            return True
        stand_ins = [
            [name for name in names if name == old or (old, name) in self._implied] for old in known.names
        ]
        matched = any(len(set(chosen)) == len(chosen) for chosen in product(*stand_ins))
        return matched and not about(known.norms, "conflict", "").is_silenced

    @cached_property
    def _implied(self) -> set[tuple[str, str]]:
        """The names of each premise and conclusion."""
        norms, proved = self.space.norms, (claim for claim in self.implications() if claim.answer.never)
        return {(norms[claim.premises[0]].name, norms[claim.conclusion].name) for claim in proved}
