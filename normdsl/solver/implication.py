"""Which norms follow from others. Premises imply a conclusion if no history keeps them all and violates it.

Each such claim is one question to the prover, so the aim here is to ask few. Every history that refutes a claim is
replayed against all the norms of the `Space`, and usually refutes many more.

For sets of premises the method is counterexample-guided abstraction refinement: the prover starts with no premise,
and is given those that each of its counterexamples violates. A set that is proved to suffice is then minimised.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations, islice

from normdsl.language.model import Norm, Vocabulary
from normdsl.solver import smt
from normdsl.solver.bmc import BoundedEncoder, optional_slots
from normdsl.solver.footprint import footprint
from normdsl.solver.history import Trace
from normdsl.solver.polarity import connected_components
from normdsl.solver.prover import Answer, ProofStatus
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Script, Session
from normdsl.solver.signature import Signature
from normdsl.solver.space import Space, comparable, prover_for
from normdsl.solver.tidy import plausible_times

SET_EFFORT = 20_000_000
_FEWEST_FOR_ONE_SOLVER = 10
_MOST_NEW_PREMISES, _MOST_PREMISES = 6, 24
_FIRST_HISTORIES = 2**512 - 1
_MOST_SMALLER_SETS, _MOST_SMALLER_PROOFS = 50_000, 40


@dataclass(frozen=True)
class Implication:
    """Norms are given by their indices. Unless `answer.never`, the claim was neither proved nor refuted."""

    conclusion: int
    premises: tuple[int, ...]
    answer: Answer


def related(space: Space, indices: Sequence[int]) -> dict[int, list[int]]:
    """For each norm, the others that share an action or a state with it, directly or through others.

    A norm that mentions neither is about time or roles, which all share.
    """
    symbols_of = [footprint(space.violations[index]).symbols for index in indices]
    general = [index for index, symbols in zip(indices, symbols_of, strict=True) if not symbols]
    groups = [
        sorted({*general, *(indices[member] for member in group)})
        for group in connected_components(symbols_of)
    ]
    found = {index: [other for other in group if other != index] for group in groups for index in group}
    return found | {index: [other for other in indices if other != index] for index in general}


def implied_by_one(space: Space, indices: Sequence[int]) -> list[Implication]:
    """Every pair of these norms of which the one implies the other, or may."""
    found = []
    waiting = _possible_premises(space, indices)
    while waiting:
        examples = []
        for conclusion, premises in list(waiting.items()):
            broken = space.broken[conclusion]
            # The first histories refute most premises, and their bits are much quicker to compare than all.
            first = broken & _FIRST_HISTORIES
            unrefuted = [
                one
                for one in premises
                if (first & space.broken[one] == first and broken & space.broken[one] == broken)
                or one in space.opaque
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


def _possible_premises(space: Space, indices: Sequence[int]) -> dict[int, list[int]]:
    """For each norm, the others to compare it with.

    Norms that share nothing can still imply one another, by ruling out times or steps, and samples refute the rest
    at once. The solver finds no examples for an opaque norm, so it is compared only with those that are related to it.
    """
    clear = [index for index in indices if index not in space.opaque]
    premises = {}
    for index, others in related(space, indices).items():
        compared = [] if index in space.opaque else [one for one in clear if one != index]
        premises[index] = compared + [
            one
            for one in others
            if space.opaque & {index, one} and not space.broken_together[index] & ~space.broken_together[one]
        ]
    return premises


def see_lone_breaches(space: Space, candidates: Mapping[int, Sequence[int]], effort: int) -> None:
    """Show the space short histories that each break one conclusion and none of the candidates.

    Where many norms have time operators, one solver that holds them all finds these far faster than `implied_by_sets`.
    """
    wanted = {one for one, offered in candidates.items() if not _counterexample(space, one, offered)}
    indices = sorted({index for one in wanted for index in (one, *candidates[one])} - space.opaque)
    violations = [space.violations[index] for index in indices]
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
            for example in _lone_breaches(space, indices, wanted, further):
                examples.append(example)
                if space.prover.session.work > spent:
                    break
        space.see(examples)


def _lone_breaches(space: Space, indices: Sequence[int], wanted: set[int], further: int) -> Iterator[Trace]:
    """Histories of one step and up to so many more. Each takes the norm that it breaks out of `wanted`."""
    script = Script(space.prover.session)
    signature = Signature(script, space.prover.domain, [space.violations[index] for index in indices])
    encoder = BoundedEncoder(signature, [signature.free_slot(smt.TRUE), *optional_slots(signature, further)])
    broken = {index: script.constant(encoder.somewhere(space.violations[index])) for index in indices}
    which = script.fresh("Int")
    script.require(signature.in_order(encoder.slots), plausible_times(signature, encoder.slots)[0])
    script.require(smt.or_(*(broken[index] for index in indices if index in wanted)))
    script.require(smt.at_most(1, broken.values()))
    script.require(*(smt.implies(flag, smt.eq(which, index)) for index, flag in broken.items()))
    while script.check(effort=HEAVY_EFFORT):
        index = int(script.value(which))
        wanted.discard(index)
        script.require(smt.not_(broken[index]))
        yield signature.read_trace(encoder.slots)


def implied_by_sets(
    space: Space, candidates: Mapping[int, Sequence[int]], effort: int
) -> dict[int, Implication]:
    """For each conclusion, whether its candidates together imply it, and if so a smallest set that does.

    The solver starts with none of them, and is given those that each of its counterexamples breaks. The
    conclusions take turns, so that when the `effort` is spent only the hardest are left.
    """
    session = space.prover.session
    spent = session.work + effort
    premises: dict[int, list[int]] = {conclusion: [] for conclusion in candidates}
    # For each conclusion, the index in `space.seen` of its latest counterexample.
    latest: dict[int, int] = {}
    found = {}
    while premises:
        examples: list[Trace] = []
        for conclusion, used in list(premises.items()):
            offered = tuple(candidates[conclusion])
            new = _next_premises(space, offered, used, latest[conclusion]) if conclusion in latest else []
            if example := _counterexample(space, conclusion, offered):
                claim = Implication(conclusion, offered, Answer(ProofStatus.EXAMPLE, example))
            elif len(used) >= session.scaled(_MOST_PREMISES) or session.work > spent:
                claim = Implication(conclusion, offered, Answer(ProofStatus.TOO_LARGE))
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
    broken = [index for index in offered if space.broken[index] & bit]
    return broken[:_MOST_NEW_PREMISES] or [
        index for index in offered if index in space.opaque and index not in used
    ]


def _claim(space: Space, conclusion: int, premises: Iterable[int]) -> Implication:
    indices = tuple(sorted(premises))
    return Implication(conclusion, indices, space.find(space.violations[conclusion], indices))


def _counterexample(space: Space, conclusion: int, premises: Sequence[int]) -> Trace | None:
    """A history seen so far that breaks the conclusion and none of the premises."""
    alone = space.broken[conclusion] if space.unjudged.isdisjoint(premises) else 0
    for index in premises:
        if not (alone := alone & ~space.broken[index]):
            break
    return space.seen[alone.bit_length() - 1] if alone else None


def _smallest(space: Space, claim: Implication, offered: Sequence[int]) -> Implication:
    """A proved claim with fewer premises: first by deleting each in turn, then by trying smaller sets."""

    def proved(sets: Iterable[Sequence[int]]) -> Iterator[Implication]:
        hopeful = (indices for indices in sets if not _counterexample(space, claim.conclusion, indices))
        claims = (
            _claim(space, claim.conclusion, indices) for indices in islice(hopeful, _MOST_SMALLER_PROOFS)
        )
        return (smaller for smaller in claims if smaller.answer.never)

    for spare in reversed(claim.premises):
        claim = next(proved([[index for index in claim.premises if index != spare]]), claim)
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
        space, indices = Space(prover_for(group, vocabulary, session), group), range(len(group))
        for claim in sorted(implied_by_one(space, indices), key=lambda claim: -claim.conclusion):
            conclusion, premise = group[claim.conclusion].name, group[claim.premises[0]].name
            if claim.answer.never and conclusion not in dropped and premise not in dropped:
                drop(conclusion, [premise])
        if not together:
            continue
        for index, others in sorted(related(space, indices).items(), reverse=True):
            kept = [other for other in others if group[other].name not in dropped]
            if group[index].name not in dropped and len(kept) > 1:
                claim = implied_by_sets(space, {index: kept}, SET_EFFORT)[index]
                if claim.answer.never:
                    drop(group[index].name, [group[premise].name for premise in claim.premises])
    return dropped
