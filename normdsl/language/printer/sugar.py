"""What was written about sorts, data and exceptions, found again in the core, for the printer and for English."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Compare, Const, Node, Var
from normdsl.language.lowering.sorts import in_order
from normdsl.language.lowering.terms import members_of, outcomes
from normdsl.language.model import Chain, Defeater, Norm, Sort, Vocabulary

# The sort of each variable in scope that has one.
VariableSorts = Mapping[Var, Sort | None]


class Ordering(NamedTuple):
    """A comparison of two values of an ordered sort."""

    left: Node
    symbol: str
    right: Node
    sort: Sort


def chain_of(norm: Norm) -> Chain:
    """A norm's requirement and its `unless` clauses as they are written."""
    excuses = () if norm.unless is core.FALSE else (Defeater(norm.unless, None),)
    return norm.chain or Chain(norm.requirement, excuses)


def sort_of(term: Node, vocabulary: Vocabulary, variables: VariableSorts) -> Sort | None:
    """The sort that a term is declared to be of, if any."""
    match term:
        case core.State(name) if name in vocabulary.states:
            return vocabulary.states[name].sort
        case Var():
            return variables.get(term)
        case core.Prior(operand) | core.Aggregate("latest", _, operand) | core.LogWide(operand):
            return sort_of(operand, vocabulary, variables)
        case core.Let(variable, value, body):
            return sort_of(body, vocabulary, {**variables, variable: sort_of(value, vocabulary, variables)})
        case core.If() | core.Pick():
            sorts = {one: sort_of(one, vocabulary, variables) for one in outcomes(term)}
            sort = next(filter(None, sorts.values()), None)
            if sort and all(own == sort or one in members_of(sort) for one, own in sorts.items()):
                return sort
    return None


def member_of(sort: Sort | None, term: Node) -> str | None:
    """The member that a constant is, spelt as it is declared."""
    if sort is None or term not in (members := members_of(sort)):
        return None
    return sort.members[members.index(term)].strip()


def nested(quantifier: core.DataQuantifier) -> list[core.DataQuantifier]:
    """The quantifiers that `exists x: A, y: B` is lowered to, the outermost first."""
    found = [quantifier]
    while isinstance(body := found[-1].body, core.DataQuantifier) and quantifier.function == "exists":
        found.append(body)
    return found


def with_orderings(
    alternatives: Sequence[Node], vocabulary: Vocabulary, variables: VariableSorts
) -> list[Node | Ordering]:
    """A disjunction's operands, with an `Ordering` in place of those that an ordered comparison is lowered to."""
    found: list[Node | Ordering] = list(alternatives)
    for ordering in _possible_orderings(alternatives, vocabulary, variables):
        lowered = in_order(ordering.symbol, ordering.left, ordering.right, members_of(ordering.sort))
        parts = lowered.operands if isinstance(lowered, core.Or) else ()
        if parts and parts[0] in found and set(parts) <= set(alternatives):
            found[found.index(parts[0])] = ordering
            found = [part for part in found if part not in parts]
    return found


def _possible_orderings(
    alternatives: Sequence[Node], vocabulary: Vocabulary, variables: VariableSorts
) -> Iterator[Ordering]:
    """Those that take up more alternatives come first."""
    values: dict[Node, set[Node]] = {}
    # A comparison of two terms ends in `x != x` for each, which makes it unknown if either is missing.
    doubled = []
    for alternative in alternatives:
        match alternative:
            case Compare("=", term, Const() as value):
                values.setdefault(term, set()).add(value)
            case core.Not(Compare("=", term, same)) if term is same:
                doubled.append(term)
    for low, high in permutations(doubled, 2):
        if (sort := sort_of(low, vocabulary, variables)) and sort.ordered:
            yield from (Ordering(low, symbol, high, sort) for symbol in ("<=", "<"))
    for term, present in values.items():
        if (sort := sort_of(term, vocabulary, variables)) and sort.ordered:
            members = members_of(sort)
            gaps = [place for place, member in enumerate(members) if member not in present] or [-1]
            if gaps[-1] + 1 < len(members):
                yield Ordering(term, ">=", members[gaps[-1] + 1], sort)
            if gaps[0] > 0:
                yield Ordering(term, "<=", members[gaps[0] - 1], sort)
