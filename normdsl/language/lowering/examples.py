"""`example` blocks, with their names, types and times checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from normdsl.diagnostics import (
    MAX_ERRORS,
    Diagnostic,
    InputError,
    Span,
    counted,
    enough,
    error,
    listed,
    suggest,
)
from normdsl.language.core import MAX_WHOLE, Type
from normdsl.language.dates import is_bare_date
from normdsl.language.lowering.names import Names
from normdsl.language.lowering.scope import Scope, not_a_norm, redeclared
from normdsl.language.lowering.sorts import not_a_member
from normdsl.language.lowering.terms import NOUNS, Terms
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
    fold,
)
from normdsl.language.syntax import ast

# Where an example names no date, its durations count from this Monday.
ORIGIN = datetime(2024, 1, 1)
ONLY_AGENT = "a"

_NO_VERDICT = "none"
_TIMES = 'a time is a whole number, a duration such as `90min`, or a date such as "2024-03-01 14:30"'


def compile_examples(declarations: Iterable[ast.Node], scope: Scope, norms: NormSet) -> tuple[Example, ...]:
    examples, problems = [], []
    for reader in (_Reader(node, scope, norms) for node in declarations if isinstance(node, ast.Example)):
        with suppress(InputError):  # It gave up, and its problems say why.
            examples.append(reader.example())
        problems += reader.problems
        if enough(problems):
            break
    if problems:
        raise InputError(*problems[:MAX_ERRORS])
    return tuple(filter(None, examples))


class _Reader:
    def __init__(self, block: ast.Example, scope: Scope, norms: NormSet) -> None:
        self.block, self.scope, self.norms = block, scope, norms
        self.heading = Span(block.span.source, block.span.start, block.span.start + len("example"))
        self.names = Names(scope, block.span)
        self.terms = Terms()
        self.problems: list[Diagnostic] = []
        self.origin = ORIGIN

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """Notes a fault, so that the next line is still checked."""
        try:
            yield
        except InputError as problem:
            self.problems += problem.diagnostics
            if enough(self.problems):
                raise InputError(*self.problems) from None

    def example(self) -> Example | None:
        with self._going_on():
            agents = self._agents()
            times = (node.time for node in ast.walk(self.block) if isinstance(node, ast.ExampleStep))
            self.origin = next((_date(time) for time in times if isinstance(time, ast.Text)), ORIGIN)
            histories = {agent: tuple(self._steps(entries)) for agent, entries in agents.items()}
            owners = [(agent, own) for agent, own in agents.items() if own is not self.block.entries]
            expectations = tuple(self._expectations([*owners, (None, self.block.entries)]))
            if self.problems:
                return None
            if not expectations:
                raise error(
                    "this example expects nothing", self.heading, "end it with `expect NORM violated`"
                )
            end, clock = self._end(histories.values()), self.terms.clock or Clock.WHOLE
            origin = _since_epoch(self.origin) if clock is Clock.TIMESTAMPS else 0
            title = self.block.title.text if self.block.title else f"the example at line {self.heading.line}"
            return Example(title, self.heading, clock, histories, origin, end, expectations)
        return None

    def _agents(self) -> dict[str, Sequence[ast.Node]]:
        entries = self.block.entries
        agents: dict[str, ast.Agent] = {}
        for agent in (entry for entry in entries if isinstance(entry, ast.Agent)):
            if agents.setdefault(agent.name.text, agent) is not agent:
                raise redeclared("agent", agent.name, agents[agent.name.text].name.span)
        loose = next(
            (entry for entry in entries if isinstance(entry, ast.ExampleStep | ast.RoleChange)), None
        )
        if agents and loose:
            raise error("this belongs to no agent", loose.span, "move it into an `agent NAME { ... }` block")
        for owner in agents.values() or [self.block]:
            if not any(isinstance(entry, ast.ExampleStep) for entry in owner.entries):
                place = owner.name.span if isinstance(owner, ast.Agent) else self.heading
                raise error("a history needs a step", place, "write one as `at 0: ACTION`")
        # A norm's clock comes first, because it says what `0` means.
        for node in ast.walk(self.block):
            norm = self.norms.known.get(node.norm.text) if isinstance(node, ast.Expectation) else None
            if isinstance(node, ast.Expectation) and norm and norm.clock:
                self.terms.need(norm.clock, node.norm.span)
        for node in ast.walk(self.block):
            if isinstance(node, ast.ExampleStep | ast.Ending):
                self._note_clock(node.time)
        return {name: agent.entries for name, agent in agents.items()} or {ONLY_AGENT: entries}

    def _steps(self, entries: Sequence[ast.Node]) -> Iterator[ExampleStep]:
        role: str | None = None
        previous: Moment | None = None
        for entry in entries:
            with self._going_on():
                if isinstance(entry, ast.RoleChange):
                    self.names.roles(entry.role)
                    role = self.scope.roles[fold(entry.role.text)].text.strip()
                elif isinstance(entry, ast.ExampleStep):
                    at = self._moment(entry.time)
                    previous, before = at, previous
                    if before is not None:
                        self._check_order(before, at)
                    yield self._step(entry, at, role)

    def _check_order(self, before: Moment, at: Moment) -> None:
        if at.time < before.time:
            advice = "times count from the example's start, and steps go in order"
            raise error(f"this is earlier than the step before it, at {before.span.text}", at.span, advice)
        if at.time == before.time and self.terms.clock is not Clock.TIMESTAMPS:
            raise error("an agent has one step at a whole-number time", at.span, "write both on one line")

    def _step(self, step: ast.ExampleStep, at: Moment, role: str | None) -> ExampleStep:
        actions: set[str] = set()
        tuples: dict[str, tuple[tuple[float | str | None, ...], ...]] = {}
        states: dict[str, float | str | Moment] = {}
        for fact in step.facts:
            with self._going_on():
                if not isinstance(fact, ast.Setting):
                    action = self._action(fact.action if isinstance(fact, ast.Event) else fact)
                    actions.add(action.name)
                    if arguments := _arguments(fact, action):
                        tuples[action.name] = (*tuples.get(action.name, ()), arguments)
                elif fact.key.text in states:
                    raise error(f"this step has two values of `{fact.key.text}`", fact.span)
                else:
                    states[fact.key.text] = self._value(fact)
        return ExampleStep(at, role, frozenset(actions), states, tuples)

    def _action(self, label: ast.Name | ast.Text) -> ActionDecl:
        if action := self.scope.actions.get(fold(label.text)):
            return action
        known = self.norms.vocabulary.actions
        advice = suggest(label.text, known, f"the actions are {listed(known)}" if known else None)
        if fold(label.text) in self.scope.roles:
            advice = f"a role has a line of its own, before the steps: `role {label.span.text}`"
        elif objects := [action.name for action in known.values() if action.verb == label.text]:
            advice = f"a step names the object alone, with no verb or agent: `at 3: {objects[0]}`"
        elif label.text in self.scope.states:
            advice = f"a state needs a value: `{label.text} = ...`"
        raise error(f"there is no action `{label.text}`", label.span, advice)

    def _value(self, fact: ast.Setting) -> float | str | Moment:
        if fact.key.text == "role" and "role" not in self.scope.states:
            raise error("a role has a line of its own", fact.span, f"write `role {fact.value.span.text}`")
        state = self.names.state(fact.key)
        if state.sort:
            return _of_sort(fact.value, state.sort)
        kind = state.type
        match kind, fact.value:
            case Type.TIME, value:
                return self._moment(value)
            case Type.BOOL, ast.Name(text="true" | "false" as word):
                return float(word == "true")
            case Type.TEXT, ast.Name(text=text) | ast.Text(text=text) if fold(text):
                return text
            case Type.NUMBER, value if (number := _number(value)) is not None:
                return float(number)
        message = f"`{fact.key.text}` is {NOUNS[kind]}, and this is not"
        raise error(message, fact.value.span, "leave a state out where it is missing")

    def _note_clock(self, time: ast.Expr) -> None:
        if isinstance(time, ast.Duration | ast.Text):
            self.terms.need(Clock.TIMESTAMPS, time.span)
        elif not isinstance(number := _number(time), int):
            raise error("this is not a time", time.span, _TIMES)
        elif number:
            self.terms.need(Clock.WHOLE, time.span)

    def _moment(self, time: ast.Expr) -> Moment:
        self._note_clock(time)
        if self.terms.clock is not Clock.TIMESTAMPS:
            self.terms.need(Clock.WHOLE, time.span)
            return Moment(int(_number(time) or 0), 0, time.span)
        date = _date(time) if isinstance(time, ast.Text) else self.origin
        if (date.tzinfo is None) != (self.origin.tzinfo is None):
            raise error("an example's dates must all have an offset, or all have none", time.span)
        instant = _since_epoch(date) + (time.microseconds if isinstance(time, ast.Duration) else 0)
        if abs(instant) >= MAX_WHOLE:
            raise error("this time is more than 285 years from 1970", time.span)
        bare = isinstance(time, ast.Text) and is_bare_date(time.text)
        return Moment(instant, int((date.utcoffset() or timedelta()).total_seconds()), time.span, bare)

    def _end(self, histories: Iterable[Sequence[ExampleStep]]) -> Moment:
        latest = max((steps[-1].at for steps in histories), key=lambda moment: moment.time)
        endings = (self._moment(entry.time) for entry in self.block.entries if isinstance(entry, ast.Ending))
        end = next(endings, latest)
        if end.time < latest.time:
            raise error(f"the example ends before its step at {latest.span.text}", end.span)
        return end

    def _expectations(self, owners: Iterable[tuple[str | None, Sequence[ast.Node]]]) -> Iterator[Expectation]:
        for agent, entries in owners:
            for entry in entries:
                if isinstance(entry, ast.Expectation):
                    with self._going_on():
                        yield Expectation(self._norm(entry.norm), agent, self._verdicts(entry), entry.span)

    def _norm(self, name: ast.Name) -> Norm:
        if name.text in self.norms.known:
            return self.norms.known[name.text]
        if any(claim.ban.name == name.text for claim in self.norms.claims):
            raise not_a_norm(name)
        advice = suggest(name.text, self.norms.known)
        if members := self.norms.spaces.get(name.text):
            advice = f"it is a space; name one of its norms, such as `{members[0].name}`"
        raise error(f"there is no norm `{name.text}`", name.span, advice)

    def _verdicts(self, expectation: ast.Expectation) -> dict[Verdict, tuple[Moment, ...]]:
        verdicts: dict[Verdict, tuple[Moment, ...]] = {}
        for outcome in expectation.outcomes:
            word, choices = outcome.verdict.text, [*Verdict, _NO_VERDICT]
            if word not in choices:
                advice = suggest(word, choices, f"choose from {listed(choices)}")
                raise error(f"there is no verdict `{word}`", outcome.verdict.span, advice)
            if word == _NO_VERDICT:
                if outcome.times or len(expectation.outcomes) > 1:
                    raise error("`none` stands alone", outcome.span, "a time that is left out has no verdict")
            elif word in verdicts:
                raise error(f"`{word}` is listed twice", outcome.span, f"write `{word} at TIME, TIME`")
            else:
                verdicts[Verdict(word)] = tuple(map(self._moment, outcome.times))
        return verdicts


def _arguments(fact: ast.Name | ast.Text | ast.Event, action: ActionDecl) -> tuple[float | str | None, ...]:
    """The data of an action in an example, where `_` is a missing value."""
    written = fact.arguments if isinstance(fact, ast.Event) else ()
    sorts = [parameter.sort for parameter in action.parameters]
    if len(written) != len(sorts):
        name = (fact.action if isinstance(fact, ast.Event) else fact).span.text
        advice = f"write `{name}({', '.join(sort.name for sort in sorts)})`" if sorts else f"write `{name}`"
        message = f"`{action.name}` takes {counted(len(sorts), 'argument')}, not {len(written)}"
        raise error(message, fact.span, f"{advice}: in an example the agent is left out")
    return tuple(
        None if value.span.text == "_" else _of_sort(value, sort)
        for value, sort in zip(written, sorts, strict=True)
    )


def _of_sort(value: ast.Expr, sort: Sort) -> float | str:
    if sort.kind == "number":
        if (number := _number(value)) is None:
            raise error(f"a value of `{sort.name}` is a number, and this is not", value.span)
        return float(number)
    text = value.text.strip() if isinstance(value, ast.Name | ast.Text) else value.span.text
    if not text:
        raise error(f"a value of `{sort.name}` cannot be blank", value.span)
    if sort.members and fold(text) not in map(fold, sort.members):
        raise not_a_member(text, sort, value.span)
    return text


def _number(value: ast.Expr) -> int | float | None:
    match value:
        case ast.Number(value=number):
            return number
        case ast.Operation(operands=(ast.Number(value=number),)):
            return -number
    return None


def _date(text: ast.Text) -> datetime:
    try:
        return datetime.fromisoformat(text.text.strip())
    except ValueError:
        raise error(f"`{text.text}` is not a date", text.span, _TIMES) from None


def _since_epoch(date: datetime) -> int:
    elapsed = date.replace(tzinfo=date.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return elapsed // timedelta(microseconds=1)
