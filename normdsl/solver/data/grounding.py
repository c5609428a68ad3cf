"""Norms over data, rewritten as propositional norms over a few values of each open sort.

The invariant: a history of the `instances`' actions is a history with tuples, and a grounded norm is violated at just
the steps where the norm has a violation in that. So an example is a true example. That there is none is a proof only
where `cutoff` shows that the values are enough. Every argument is taken to have one value, so none is missing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from normdsl.language import build, core
from normdsl.language.core import Node, Var
from normdsl.language.model import Norm, Sort, Vocabulary
from normdsl.solver.data.cutoff import Cutoff
from normdsl.solver.data.instances import Instances
from normdsl.solver.data.projection import projected, with_witnesses
from normdsl.solver.data.usage import Pool, Usage, arguments_of
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain
from normdsl.solver.prover import Prover

# Two values show how instances get in each other's way. Each further one multiplies the size of every question.
_FEWEST_VALUES, _MOST_VALUES = 2, 3


def takes_data(norm: Norm, vocabulary: Vocabulary) -> bool:
    """Whether a norm is over data, or has an action that takes some."""
    return core.DataQuantifier in norm.kinds or any(arguments_of(node, vocabulary) for node in norm.nodes)


class Grounding:
    """Some norms, with the same few values for all of them. One that takes no data stays as it is.

    - `written`: the norms that were given, by name.
    - `norms`, `vocabulary`: the grounded norms, under the same names, and the declarations that they are read with.
    - `left_out`: the norms that are too large to ground, even with one value.
    - `actions`: what each new action stands for.

    With a `spare` value (see `merging`) it is good only for proofs, and takes norms that are projected already.
    """

    def __init__(self, norms: Sequence[Norm], vocabulary: Vocabulary, *, spare: bool = False) -> None:
        self.written = {norm.name: norm for norm in norms}
        self._declared, self._spare = vocabulary, spare
        over_data = (norm for norm in norms if takes_data(norm, vocabulary))
        self._projected = {norm.name: norm if spare else projected(norm) for norm in over_data}
        usage = Usage(self._read(norms) if self._projected else (), vocabulary, spare=spare)
        wanted = {pool: _wanted(list(self._projected.values()), usage, pool) for pool in usage.pools.values()}
        tries = [
            Instances(
                usage, {sort: min(most, wanted[pool]) for sort, pool in usage.pools.items()}, self._projected
            )
            for most in range(min(_MOST_VALUES, max(wanted.values(), default=1)), 0, -1)
        ]
        # As many values as possible, but no norm is left out for their sake.
        best = min(tries, key=lambda one: list(one.norms.values()).count(None))
        self.norms = [one for norm in norms if (one := best.norms.get(norm.name, norm))]
        self.left_out = [self.written[name] for name, norm in best.norms.items() if norm is None]
        self.actions, self._sizes = best.actions, best.sizes
        declared = {
            name: replace(vocabulary.actions[one.name], name=name)
            for name, one in sorted(self.actions.items())
        }
        self.vocabulary = replace(vocabulary, actions={**vocabulary.actions, **declared})

    def _read(self, norms: Sequence[Norm]) -> list[Norm]:
        return [self._projected.get(norm.name, self.written[norm.name]) for norm in norms]

    def sizes(self, norms: Sequence[Norm]) -> dict[str, int]:
        """For each open sort of which some norms could tell more values apart, how many unnamed ones it has."""
        pools = self._usage(norms).open_pools
        return {sort.name: self._sizes[sort] for pool in pools for sort in pool.sorts if not sort.members}

    def _usage(self, norms: Sequence[Norm]) -> Usage:
        over_data = any(norm.name in self._projected for norm in norms)
        return Usage(self._read(norms) if over_data else (), self._declared, spare=self._spare)

    def _are_copies(self, one: Norm, other: Norm) -> bool:
        """Whether two norms differ only in the names of their variables."""
        first, second = (_canonical(norm) for norm in self._read([one, other]))
        return first == second

    def suffices(
        self, *, violated: Sequence[Norm] = (), applying: Sequence[Norm] = (), kept: Sequence[Norm] = ()
    ) -> bool:
        """Whether, if any history violates, applies and keeps these norms, one with only the few values does."""
        usage = self._usage([*violated, *applying, *kept])
        targets = [(norm, breach(norm)) for norm in self._read(violated)]
        targets += ((norm, _occasion(norm)) for norm in self._read(applying))
        for pool in usage.open_pools:
            cutoff = Cutoff(usage, pool)
            if sum(cutoff.somewhere(*target) for target in targets) > self._sizes[pool.sorts[0]]:
                return False
            if not all(map(cutoff.is_universal, self._read(kept))):
                return False
        return True

    def generalises(self, prover: Prover, violated: Norm, kept: Sequence[Norm] = ()) -> bool:
        """Given that no history of the few values violates one norm and keeps others, whether none at all does."""
        if self.suffices(violated=[violated], kept=kept) or any(
            self._are_copies(violated, one) for one in kept
        ):
            return True
        first, *others = self._read([violated, *kept])
        varying = self._usage([violated, *kept]).varying
        merged = Grounding(
            [with_witnesses(first, self._declared, varying), *others], self._declared, spare=True
        )
        if merged.left_out or not merged.suffices(violated=[violated], kept=kept):
            return False
        target, *avoided = map(breach, merged.norms)
        return (
            replace(prover, domain=Domain(merged.vocabulary, prover.domain.clock)).find(target, avoided).never
        )


def _canonical(norm: Norm) -> tuple[Node, tuple[Sort, ...]]:
    """A norm's violation with its variables numbered, and the sorts of its head."""
    head = [variable for variable, _ in norm.variables]
    variables = dict.fromkeys([*head, *(node for node in core.walk(breach(norm)) if isinstance(node, Var))])
    numbered = {variable: Var(str(number), variable.type) for number, variable in enumerate(variables)}

    @cache
    def renamed(node: Node) -> Node:
        return numbered[node] if isinstance(node, Var) else node.map(renamed)

    return renamed(breach(norm)), tuple(sort for _, sort in norm.variables)


def _occasion(norm: Norm) -> Node:
    return build.all_of([norm.condition, norm.every.start if norm.every else core.TRUE])


def _wanted(norms: Sequence[Norm], usage: Usage, pool: Pool) -> int:
    """A value for each of a norm's variables, and as many as it takes to show a violation."""
    cutoff, wanted = Cutoff(usage, pool), _FEWEST_VALUES
    for norm in norms:
        own = [
            one for one in norm.nodes if isinstance(one, core.DataQuantifier) and usage.pool_of(one) == pool
        ]
        if any(quantifier.function == "count" for quantifier in own):
            return _MOST_VALUES
        variables = len({one.variable for one in own}) + sum(sort in pool.sorts for _, sort in norm.variables)
        needed = cutoff.somewhere(norm, breach(norm))
        wanted = max(wanted, variables, int(needed) if math.isfinite(needed) else 0)
    return wanted
