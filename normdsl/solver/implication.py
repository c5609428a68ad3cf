"""Which norms follow from others.

Every history that refutes one claim is shown to all norms, so it usually refutes many more.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations, islice

from normdsl.language.model import Norm, Vocabulary
from normdsl.solver import smt
from normdsl.solver.bmc import Segment, optional_slots
from normdsl.solver.footprint import footprint
from normdsl.solver.history import Trace
from normdsl.solver.polarity import connected
from normdsl.solver.prover import Answer, ProofStatus
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Script, Session
from normdsl.solver.signature import Signature
from normdsl.solver.space import Space, comparable, prover_for
from normdsl.solver.tidy import plausible_times

SET_EFFORT = 20_000_000
_FEWEST_FOR_ONE_SOLVER = 10
_MOST_NEW_PREMISES, _MOST_PREMISES = 6, 24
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
    ties = [footprint(space.violations[place]).symbols for place in places]
    general = [place for place, symbols in zip(places, ties, strict=True) if not symbols]
    groups = [sorted({*general, *(places[member] for member in group)}) for group in connected(ties)]
    found = {place: [other for other in group if other != place] for group in groups for place in group}
    return found | {place: [other for other in places if other != place] for place in general}


def by_one(space: Space, places: Sequence[int]) -> list[Implication]:
    """Every pair of these norms of which the one implies the other, or may."""
    found = []
    # Norms that share nothing can still imply one another, by ruling out times or steps. Samples refute the
    # rest at once, which they cannot do for an opaque norm.
    clear = [place for place in places if place not in space.opaque]
    waiting = {
        place: others
        if place in space.opaque
        else [*(one for one in clear if one != place), *(one for one in others if one in space.opaque)]
        for place, others in related(space, places).items()
    }
    while waiting:
        examples = []
        for conclusion, premises in list(waiting.items()):
            broken = space.broken[conclusion]
            unrefuted = [
                one for one in premises if one in space.opaque or broken & space.broken[one] == broken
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


def see_lone_breaches(space: Space, candidates: Mapping[int, Sequence[int]], effort: int) -> None:
    """Show the space short histories that each break one conclusion and none of the candidates.

    Where time operators tangle many norms, one solver that holds them all finds these far faster than `by_several`.
    """
    wanted = {one for one, offered in candidates.items() if not _counterexample(space, one, offered)}
    places = sorted({place for one in wanted for place in (one, *candidates[one])} - space.opaque)
    violations = [space.violations[place] for place in places]
    if len(wanted) < _FEWEST_FOR_ONE_SOLVER or not any(
        footprint(violation).windows for violation in violations
    ):
        return
    spent = space.prover.session.work + effort
    # Breaking one norm of a workflow alone means keeping the whole chain that it sets off.
    for further in (0, 2, 4, 8):
        if not wanted or space.prover.session.work > spent:
            break
        examples: list[Trace] = []
        with suppress(NoAnswer):
            for example in _lone_breaches(space, places, wanted, further):
                examples.append(example)
                if space.prover.session.work > spent:
                    break
        space.see(examples)


def _lone_breaches(space: Space, places: Sequence[int], wanted: set[int], further: int) -> Iterator[Trace]:
    """Histories of one step and up to so many more. Each takes the norm that it breaks out of `wanted`."""
    script = Script(space.prover.session)
    signature = Signature(script, space.prover.setting, [space.violations[place] for place in places])
    segment = Segment(signature, [signature.free_slot(smt.YES), *optional_slots(signature, further)])
    broken = {place: script.constant(segment.somewhere(space.violations[place])) for place in places}
    which = script.fresh("Int")
    script.require(signature.in_order(segment.slots), plausible_times(signature, segment.slots)[0])
    script.require(smt.either(*(broken[place] for place in places if place in wanted)))
    script.require(f"((_ at-most 1) {' '.join(broken.values())})")
    script.require(*(smt.implies(flag, f"(= {which} {place})") for place, flag in broken.items()))
    while script.check(effort=HEAVY_EFFORT):
        place = int(script.value(which))
        wanted.discard(place)
        script.require(smt.negate(broken[place]))
        yield signature.history(segment.slots)


def by_several(space: Space, candidates: Mapping[int, Sequence[int]], effort: int) -> dict[int, Implication]:
    """For each conclusion, whether its candidates together imply it, and if so a smallest set that does.

    The solver starts with none of them, and is given those that each of its counterexamples breaks. The
    conclusions take turns, so that when the `effort` is spent only the hardest are left.
    """
    session = space.prover.session
    spent = session.work + effort
    premises: dict[int, list[int]] = {conclusion: [] for conclusion in candidates}
    latest: dict[int, int] = {}
    found = {}
    while premises:
        examples: list[Trace] = []
        for conclusion, used in list(premises.items()):
            offered = tuple(candidates[conclusion])
            new = _next_premises(space, offered, used, latest[conclusion]) if conclusion in latest else []
            if example := _counterexample(space, conclusion, offered):
                claim = Implication(conclusion, offered, Answer(ProofStatus.EXAMPLE, example))
            elif len(used) >= _MOST_PREMISES or session.work > spent:
                claim = Implication(conclusion, offered, Answer(ProofStatus.TANGLED))
            else:
                claim = _claim(space, conclusion, [*used, *new])
                if claim.answer.example and (new or conclusion not in latest):
                    used += new
                    latest[conclusion] = len(space.seen) + len(examples)
                    examples.append(claim.answer.example)
                    continue
            found[conclusion] = _smallest(space, claim, offered) if claim.answer.never else claim
            del premises[conclusion]
        space.see(examples)
    return found


def _next_premises(space: Space, offered: Sequence[int], used: Sequence[int], example: int) -> list[int]:
    """Some of the norms that an example breaks or, if there are none, those of which that is not known."""
    bit = 1 << example
    broken = [place for place in offered if space.broken[place] & bit]
    return broken[:_MOST_NEW_PREMISES] or [
        place for place in offered if place in space.opaque and place not in used
    ]


def _claim(space: Space, conclusion: int, premises: Iterable[int]) -> Implication:
    places = tuple(sorted(premises))
    return Implication(conclusion, places, space.find(space.violations[conclusion], places))


def _counterexample(space: Space, conclusion: int, premises: Sequence[int]) -> Trace | None:
    """A history seen so far that breaks the conclusion and none of the premises."""
    alone = space.broken[conclusion] if space.opaque.isdisjoint(premises) else 0
    for place in premises:
        if not (alone := alone & ~space.broken[place]):
            break
    return space.seen[alone.bit_length() - 1] if alone else None


def _smallest(space: Space, claim: Implication, offered: Sequence[int]) -> Implication:
    def proved(sets: Iterable[Sequence[int]]) -> Iterator[Implication]:
        hopeful = (places for places in sets if not _counterexample(space, claim.conclusion, places))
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
                claim = by_several(space, {place: kept}, SET_EFFORT)[place]
                if claim.answer.never:
                    drop(group[place].name, [group[premise].name for premise in claim.premises])
    return dropped
