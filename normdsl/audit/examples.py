"""Running `example` blocks through the evaluator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.audit.explain import Explanation, explain_history
from normdsl.audit.parts import Audit, Part
from normdsl.diagnostics import Diagnostic
from normdsl.display import Displayed
from normdsl.evaluate.batch.bits import Flags, Floats
from normdsl.evaluate.batch.judge import VERDICTS
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import (
    ActionDecl,
    Clock,
    Example,
    ExampleStep,
    Expectation,
    Moment,
    Norm,
    NormSet,
    Sort,
    Verdict,
    Vocabulary,
    fold,
    refuse_links,
)
from normdsl.language.printer import show_duration, show_text, show_time
from normdsl.logs import ids
from normdsl.logs.histories import Histories, Labels, Tuples

Found = dict[Verdict, set[int]]


@dataclass(frozen=True)
class UnmetExpectation:
    """An `expect` that does not hold. `expected` and `found` are as one would write them after the norm."""

    expectation: Expectation
    expected: str
    found: str
    timelines: tuple[Explanation, ...]
    help: str | None

    @property
    def diagnostic(self) -> Diagnostic:
        message = f"expected `{self.expectation.norm.name}` {self.expected}, but found {self.found}"
        return Diagnostic(message, self.expectation.span, self.help)


@dataclass(frozen=True)
class ExampleResult:
    """One example, and those of its expectations that do not hold. It passed if there are none."""

    example: Example
    failures: tuple[UnmetExpectation, ...]


@dataclass(frozen=True, repr=False)
class ExamplesResult(Displayed):
    """What `test` found when it ran the `example` blocks. Print it, or read `status` and `failures`.

    `outcomes` has a result for each example, in the files' order. `never_satisfied` and `never_violated` name the
    norms of which no example expects that verdict.
    """

    outcomes: tuple[ExampleResult, ...]
    never_satisfied: tuple[str, ...]
    never_violated: tuple[str, ...]

    @property
    def failures(self) -> list[UnmetExpectation]:
        """Every expectation that does not hold, with what was found instead and the agents' timelines."""
        return [failure for outcome in self.outcomes for failure in outcome.failures]

    @property
    def status(self) -> int:
        """The exit status: 1 if an example failed, 3 if there are none, and else 0."""
        return 1 if self.failures else 0 if self.outcomes else 3

    @property
    def summary(self) -> str:
        """One line, such as "3 of 4 examples passed"."""
        passed = sum(not outcome.failures for outcome in self.outcomes)
        return (
            f"{passed:,} of {len(self.outcomes):,} examples passed" if self.outcomes else "no examples found"
        )

    @property
    def gaps(self) -> dict[str, list[str]]:
        """The names of the norms that lack examples, under a heading such as "No example violates"."""
        unsatisfied, unviolated = set(self.never_satisfied), set(self.never_violated)
        gaps = {
            "No example satisfies or violates": [name for name in self.never_satisfied if name in unviolated],
            "No example satisfies": [name for name in self.never_satisfied if name not in unviolated],
            "No example violates": [name for name in self.never_violated if name not in unsatisfied],
        }
        return {lack: names for lack, names in gaps.items() if names}

    def __repr__(self) -> str:
        return "\n\n".join([*(str(failure.diagnostic) for failure in self.failures), self.summary])


def run_examples(scopes: Sequence[NormSet]) -> ExamplesResult:
    """A norm is covered by an example in any of the scopes, so examples may have a file of their own."""
    outcomes = [_outcome(example, scope.vocabulary) for scope in scopes for example in scope.examples]
    shown = {
        (expectation.norm.name, expectation.norm.text, verdict)
        for outcome in outcomes
        for expectation in outcome.example.expectations
        for verdict in expectation.verdicts
    }
    norms = dict.fromkeys((norm.name, norm.text) for scope in scopes for norm in scope)
    never_satisfied, never_violated = (
        tuple(name for name, text in norms if (name, text, verdict) not in shown)
        for verdict in (Verdict.SATISFIED, Verdict.VIOLATED)
    )
    return ExamplesResult(tuple(outcomes), never_satisfied, never_violated)


def _outcome(example: Example, vocabulary: Vocabulary) -> ExampleResult:
    refuse_links(expectation.norm for expectation in example.expectations)
    part = Part(Audit(_histories(example, vocabulary), OutsideLog()), 0, len(example.histories))
    failures = (_failure(example, expectation, part, vocabulary) for expectation in example.expectations)
    return ExampleResult(example, tuple(filter(None, failures)))


def _failure(
    example: Example, expectation: Expectation, part: Part, vocabulary: Vocabulary
) -> UnmetExpectation | None:
    norm = expectation.norm
    own = [place for place, agent in enumerate(example.histories) if expectation.agent in (None, agent)]
    found = _verdicts(norm, part, own)
    expected = {verdict: {at.time for at in times} for verdict, times in expectation.verdicts.items()}
    if found.keys() == expected.keys() and all(times in (set(), found[v]) for v, times in expected.items()):
        return None
    advice = None
    if Verdict.UNDECIDED in found and Verdict.UNDECIDED not in expected:
        judgement = part.judge(norm)
        closed = part.judge_within(norm, OutsideLog(closed=True), judgement.bindings)
        if not np.array_equal(closed.verdicts[Verdict.UNDECIDED], judgement.verdicts[Verdict.UNDECIDED]):
            advice = f"the example ends at {example.end.span.text}; `ends at TIME` lets a deadline pass"
    timelines = tuple(explain_history(norm, vocabulary, part.audit, place, excerpt=False) for place in own)
    return UnmetExpectation(
        expectation, _written(expected, example), _written(found, example), timelines, advice
    )


def _verdicts(norm: Norm, part: Part, histories: Iterable[int]) -> Found:
    judgement = part.judge(norm)
    codes = judgement.codes()
    found: Found = {}
    for history in histories:
        for occasion in range(*judgement.starts[history : history + 2]):
            if codes[occasion]:
                found.setdefault(VERDICTS[codes[occasion] - 1], set()).add(int(judgement.time[occasion]))
    return found


def _written(verdicts: Found, example: Example, most: int = 12) -> str:
    spellings = {step.at.time: step.at.span.text for steps in example.histories.values() for step in steps}

    def when(time: int) -> str:
        if time in spellings or example.clock is Clock.WHOLE:
            return spellings.get(time, str(time))
        if time >= example.origin and not example.end.span.text.endswith(("'", '"', "”")):
            return show_duration(time - example.origin)
        return show_text(show_time(time, example.clock, example.end.offset))

    def outcome(verdict: Verdict, times: list[int]) -> str:
        places = [when(time) for time in times[:most]]
        if len(times) > most:
            places.append("...")
        return f"{verdict} at {', '.join(places)}" if times else str(verdict)

    return " and ".join(outcome(verdict, sorted(times)) for verdict, times in verdicts.items()) or "none"


def _histories(example: Example, vocabulary: Vocabulary) -> Histories:
    steps = [step for history in example.histories.values() for step in history]
    roles = {name: code for code, name in enumerate(vocabulary.roles)}
    codes = _Codes(steps, vocabulary)
    values = {name: [step.states.get(name, np.nan) for step in steps] for name in vocabulary.states}
    done = np.array([[name in step.actions for step in steps] for name in vocabulary.actions], bool)
    return Histories(
        agents=pl.Series(list(example.histories)),
        starts=np.cumsum([0, *map(len, example.histories.values())], dtype=np.int64),
        time=np.array([step.at.time for step in steps], np.int64),
        clock=example.clock,
        end=example.end.time,
        end_offset=example.end.offset,
        offset=_offsets(step.at for step in steps),
        actions=list(vocabulary.actions),
        action_bits=np.packbits(done.reshape(-1, len(steps)), axis=0, bitorder="little"),
        roles=Labels(np.array([roles.get(step.role or "", -1) for step in steps]), list(roles)),
        states={name: codes.numbers(own, vocabulary.states[name].sort) for name, own in values.items()},
        state_offsets={name: found for name, own in values.items() if (found := _offsets(own)) is not None},
        state_bare={name: flags for name, own in values.items() if (flags := _bare(own)).any()},
        words=list(codes.words.values()),
        ids=list(codes.ids),
        tuples={
            name: _tuples(action, steps, codes)
            for name, action in vocabulary.actions.items()
            if action.parameters
        },
    )


class _Codes:
    """An example's texts, by their folded spellings, and its ids."""

    def __init__(self, steps: Sequence[ExampleStep], vocabulary: Vocabulary) -> None:
        written: list[tuple[object, Sort | None]] = [
            (value, vocabulary.states[name].sort) for step in steps for name, value in step.states.items()
        ]
        for name, rows in (item for step in steps for item in step.tuples.items()):
            sorts = [parameter.sort for parameter in vocabulary.actions[name].parameters]
            written += [pair for row in rows for pair in zip(row, sorts, strict=True)]
        texts = [(value, self._key(value, sort)) for value, sort in written if isinstance(value, str)]
        self.words = {key: value for value, (is_id, key) in texts if not is_id}
        self.ids = list({key: None for _, (is_id, key) in texts if is_id})
        keys = [*((False, key) for key in self.words), *((True, key) for key in self.ids)]
        self._codes = {key: code for code, key in enumerate(keys)}

    @staticmethod
    def _key(text: str, sort: Sort | None) -> tuple[bool, str]:
        is_id = sort is not None and sort.kind == "id"
        return is_id, ids.canonical_id(text) if is_id else fold(text)

    def numbers(self, values: Iterable[float | str | Moment | None], sort: Sort | None) -> Floats:
        def number(value: float | str | Moment | None) -> float | None:
            if isinstance(value, str):
                return self._codes[self._key(value, sort)]
            return value.time if isinstance(value, Moment) else value

        return np.array(list(map(number, values)), np.float64)


def _tuples(action: ActionDecl, steps: Sequence[ExampleStep], codes: _Codes) -> Tuples:
    rows = [(place, row) for place, step in enumerate(steps) for row in step.tuples.get(action.name, ())]
    columns = (
        codes.numbers((row[position] for _, row in rows), parameter.sort)
        for position, parameter in enumerate(action.parameters)
    )
    return Tuples(np.array([place for place, _ in rows], np.int64), tuple(columns))


def _bare(values: Iterable[object]) -> Flags:
    return np.array([isinstance(value, Moment) and value.bare for value in values])


def _offsets(values: Iterable[object]) -> NDArray[np.int32] | None:
    offsets = np.array([value.offset if isinstance(value, Moment) else 0 for value in values], np.int32)
    return offsets if offsets.any() else None
