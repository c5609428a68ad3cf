"""Which norms follow from others.

Every history that refutes one claim is shown to all norms, so it usually refutes many more.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations, islice
from operator import or_

from normdsl.reason.history import History
from normdsl.reason.links import connected
from normdsl.reason.prover import Answer, Outcome
from normdsl.reason.shape import shape
from normdsl.reason.solver import Session
from normdsl.reason.space import Space, comparable, prover_for
from normdsl.semantics.model import Norm, Vocabulary

_MOST_NEW_PREMISES = 6
_MOST_SMALLER_SETS, _MOST_SMALLER_PROOFS = 50_000, 40


@dataclass(frozen=True)
class Implication:
    """Norms are given by their places. Unless `answer.never`, the claim was neither proved nor refuted."""

    conclusion: int
    premises: tuple[int, ...]
    answer: Answer


def related(space: Space, places: Sequence[int]) -> dict[int, list[int]]:
    """For each norm, the others that share an action or a state with it, directly or through others.

    A norm that mentions neither is about time or roles, which all share.
    """
    ties = [shape(space.violations[place]).symbols for place in places]
    general = [place for place, symbols in zip(places, ties, strict=True) if not symbols]
    groups = [sorted({*general, *(places[member] for member in group)}) for group in connected(ties)]
    found = {place: [other for other in group if other != place] for group in groups for place in group}
    return found | {place: [other for other in places if other != place] for place in general}


def by_one(space: Space, places: Sequence[int]) -> list[Implication]:
    """Every pair of these norms of which the one implies the other, or may."""
    found = []
    waiting = related(space, places)
    while waiting:
        examples = []
        for conclusion, premises in list(waiting.items()):
            broken = space.broken[conclusion]
            unrefuted = [
                one for one in premises if space.is_opaque(one) or broken & space.broken[one] == broken
            ]
            del waiting[conclusion]
            for done, premise in enumerate(unrefuted, 1):
                claim = _claim(space, conclusion, [premise])
                if claim.answer.example:
                    examples.append(claim.answer.example)
                    waiting[conclusion] = unrefuted[done:]
                    break
                found.append(claim)
        space.see(examples)
    return sorted(found, key=lambda claim: (claim.conclusion, claim.premises))


def by_several(space: Space, candidates: Mapping[int, Sequence[int]]) -> dict[int, Implication]:
    """For each conclusion, whether its candidates together imply it, and if so a smallest set that does.

    The solver starts with none of them, and is given those that each of its counterexamples breaks.
    """
    premises: dict[int, list[int]] = {conclusion: [] for conclusion in candidates}
    latest: dict[int, int] = {}
    found = {}
    while premises:
        examples: list[History] = []
        for conclusion, used in list(premises.items()):
            offered = candidates[conclusion]
            clear = not any(map(space.is_opaque, (conclusion, *offered)))
            if clear and _refuted(space, conclusion, offered):
                found[conclusion] = Implication(conclusion, tuple(offered), Answer(Outcome.EXAMPLE))
                del premises[conclusion]
                continue
            last = latest.get(conclusion)
            new = [one for one in offered if last is not None and space.broken[one] >> last & 1]
            new = new[:_MOST_NEW_PREMISES] or [
                one for one in offered if last is not None and space.is_opaque(one)
            ]
            new = [one for one in new if one not in used]
            claim = _claim(space, conclusion, [*used, *new])
            if claim.answer.example and (new or last is None):
                used += new
                latest[conclusion] = space.seen + len(examples)
                examples.append(claim.answer.example)
            else:
                found[conclusion] = _smallest(space, claim, offered) if claim.answer.never else claim
                del premises[conclusion]
        space.see(examples)
    return found


def _claim(space: Space, conclusion: int, premises: Iterable[int]) -> Implication:
    places = tuple(sorted(premises))
    return Implication(conclusion, places, space.find(space.violations[conclusion], places))


def _refuted(space: Space, conclusion: int, premises: Iterable[int]) -> bool:
    """Whether a history seen so far breaks the conclusion alone."""
    places = list(premises)
    excused = reduce(or_, (space.broken[place] for place in places), 0)
    return bool(space.broken[conclusion] & ~excused) and not any(map(space.is_opaque, places))


def _smallest(space: Space, claim: Implication, offered: Sequence[int]) -> Implication:
    def proved(sets: Iterable[Sequence[int]]) -> Iterator[Implication]:
        hopeful = (places for places in sets if not _refuted(space, claim.conclusion, places))
        claims = (_claim(space, claim.conclusion, places) for places in islice(hopeful, _MOST_SMALLER_PROOFS))
        return (smaller for smaller in claims if smaller.answer.never)

    for spare in reversed(claim.premises):
        claim = next(proved([[place for place in claim.premises if place != spare]]), claim)
    smaller = chain.from_iterable(combinations(offered, size) for size in range(2, len(claim.premises)))
    return next(proved(islice(smaller, _MOST_SMALLER_SETS)), claim)


def prune(
    norms: Sequence[Norm], vocabulary: Vocabulary, *, seconds: float = 30.0, together: bool = True
) -> dict[str, tuple[str, ...]]:
    """The norms that can be dropped, each with kept norms that are proved to imply it.

    Give the best norms first: of equivalent ones the earliest stays. With `together`, a norm is also dropped
    if several others imply it. Whatever is not proved in so many seconds stays.
    """
    session = Session(seconds)
    dropped: dict[str, tuple[str, ...]] = {}

    def drop(name: str, premises: Sequence[str]) -> None:
        for other, reasons in dropped.items():
            replaced = (kept for reason in reasons for kept in (premises if reason == name else [reason]))
            dropped[other] = tuple(dict.fromkeys(replaced))
        dropped[name] = tuple(premises)

    for group in comparable([norm for norm in norms if not norm.every]):
        space, places = Space(prover_for(group, vocabulary, session), group), range(len(group))
        for claim in sorted(by_one(space, places), key=lambda claim: -claim.conclusion):
            conclusion, premise = group[claim.conclusion].name, group[claim.premises[0]].name
            if claim.answer.never and conclusion not in dropped and premise not in dropped:
                drop(conclusion, [premise])
        for place, others in sorted(related(space, places).items(), reverse=True) if together else ():
            kept = [other for other in others if group[other].name not in dropped]
            if group[place].name not in dropped and len(kept) > 1:
                claim = by_several(space, {place: kept})[place]
                if claim.answer.never:
                    drop(group[place].name, [group[premise].name for premise in claim.premises])
    return dropped
