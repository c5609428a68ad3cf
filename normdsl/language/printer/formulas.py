"""Core formulas, written back in the language's own syntax.

Lowering is undone where the core shows what was written: `not once not F` is `historically F`, and several objects
of one verb share a call. Compiling the text gives a formula of the same meaning, unless it was cut short.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from typing import NamedTuple, assert_never

from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.language.model import Clock, Norm, Sort, Vocabulary
from normdsl.language.operators import Precedence
from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form
from normdsl.language.printer.literals import show_date, show_time
from normdsl.language.printer.sugar import Ordering, chain_of, member_of, nested, sort_of, with_orderings

# A shared node is written out each time, so a formula's text can be exponentially longer than its core.
MAX_SHOWN = 2_000


def show(node: Node, vocabulary: Vocabulary, clock: Clock | None, agent: str = "a") -> str:
    """A formula or a term as `.norm` text. After `MAX_SHOWN` nodes, the rest are `...`."""
    return form_of(node, vocabulary, clock, agent).text


def form_of(node: Node, vocabulary: Vocabulary, clock: Clock | None, agent: str = "a") -> Form:
    """The same as tokens."""
    return _Printer(vocabulary, clock, agent, [node]).whole(node)


class NormForms(NamedTuple):
    """What bears on a norm's verdicts, as it is written.

    `head` has its variables. Each clause is its keywords, each with what follows it.
    """

    head: list[Form]
    condition: Form | None
    requirement: Form
    clauses: list[dict[str, Form]]


def forms_of(norm: Norm, vocabulary: Vocabulary) -> NormForms:
    chain = chain_of(norm)
    written = [*norm.formulas, chain.requirement, *(part for one in chain.defeaters for part in one if part)]
    printer = _Printer(vocabulary, norm.clock, norm.agent, written)
    head = [forms.name(norm.agent), *([printer.whole(core.Now(False))] if printer.is_timed else [])]
    head += [forms.typed(variable.name, forms.label(sort.name)) for variable, sort in norm.variables]
    clauses = []
    if every := norm.every:
        start, stop = (printer.whole(node) for node in (every.start, every.stop))
        clauses.append({"every": length_form(every.length, norm.clock), "from": start, "until": stop})
    for condition, instead in chain.defeaters:
        clauses.append(
            {"unless": printer.whole(condition)} | ({"then": printer.whole(instead)} if instead else {})
        )
    if norm.otherwise is not core.FALSE:
        clauses.append({"otherwise": printer.whole(norm.otherwise)})
    applies = None if norm.condition is core.TRUE else printer.whole(norm.condition)
    return NormForms(head, applies, printer.whole(chain.requirement), clauses)


def show_briefly(node: Node, vocabulary: Vocabulary, clock: Clock | None) -> str:
    """For a title, and not to be compiled: `fever` for `a.fever`, and `hour` for `hour(t)`."""
    return _Printer(vocabulary, clock, "a", [node], brief=True).whole(node).text


def length_form(length: int, clock: Clock | None) -> Form:
    """A window's bound or a period: a duration if the log has timestamps, and else a whole number."""
    return forms.duration(length) if clock is Clock.TIMESTAMPS else forms.number(length)


def constant_form(constant: core.Const) -> Form:
    match constant.value, constant.type:
        case str(text), _:
            return forms.quoted(text)
        case bool(truth), _:
            return forms.truth(truth)
        case int(length), Type.DURATION:
            return forms.duration(length)
        case int(midnight), Type.DATE:
            return forms.quoted(show_date(midnight))
        case int(time), Type.TIME:
            return forms.quoted(show_time(time, Clock.TIMESTAMPS))
        case int(time), Type.INSTANT:
            return forms.quoted(show_time(time, Clock.TIMESTAMPS) + "+00:00")
    return forms.number(constant.value)


class _Printer:
    """Writes some `roots`, which share their free variables."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        clock: Clock | None,
        agent: str,
        roots: Sequence[Node],
        brief: bool = False,
    ) -> None:
        self.is_timed = any(root.contains([core.Now]) for root in roots)
        self._vocabulary = vocabulary
        self._clock = clock
        self._brief = brief
        self._written = 0
        # The norm's agent, and then one for each quantifier that is open.
        self._agents = [agent]
        self._variables = [variable.name for root in roots for variable in root.free]
        self._time = self._fresh("t")
        self._variables.append(self._time)
        self._sorts: dict[core.Var, Sort | None] = {}
        self._outer_values: dict[Node, Form] = {}
        self._outer_nodes: dict[Node, Node] = {}
        self._is_outer = False
        self._renamed: dict[str, str] = {}

    def whole(self, root: Node) -> Form:
        self._written = 0
        return self.form(root)

    def form(self, node: Node) -> Form:
        self._written += 1
        return self._form(node) if self._written <= MAX_SHOWN else forms.ELLIPSIS

    def _form(self, node: Node) -> Form:
        match node:
            case core.Not(operand):
                return self._negation(operand)
            case core.And(operands) | core.Or(operands):
                return self._connective(operands, isinstance(node, core.And))
            case core.Compare():
                return self._comparison(node, negated=False)
            case core.Const():
                return constant_form(node)
            case core.Action(name):
                return self._action(name, self._member(name))
            case core.Event(name, arguments):
                return self._action(name, self._member(name), arguments)
            case core.State(name):
                is_implied = self._brief and len(self._agents) == 1
                return forms.name(name) if is_implied else forms.field(self._agents[-1], name)
            case core.Like(operand, patterns):
                choices = [forms.quoted(pattern) for pattern in patterns]
                pattern = choices[0] if len(choices) == 1 else forms.set_of(choices)
                return forms.infix(self.form(operand), "like", pattern)
            case core.Neighbour(window, operand):
                keyword = "next" if window.forward else "previous"
                return forms.prefix(keyword, self.form(operand), self._window(window))
            case core.Reach(window, core.TRUE, goal):
                loose, strict = ("eventually", "later") if window.forward else ("once", "earlier")
                return forms.prefix(strict if window.strict else loose, self.form(goal), self._window(window))
            case core.Reach(window, through, goal):
                keyword = "until" if window.forward else "since"
                return forms.infix(self.form(through), keyword, self.form(goal), self._window(window))
            case core.Matched(window, trigger, reply):
                return forms.infix(self.form(trigger), "matched", self.form(reply), self._window(window))
            case core.DataQuantifier():
                return self._over_data(node, negated=False)
            case core.Let():
                return self._let(node)
            case core.LogWide(body):
                return self._form(body)
            case core.Arithmetic("div", core.Arithmetic("+", scaled, core.Const(0.5)), core.Const(1)):
                # Lowering rounds a scaled duration in this way. The grammar has no `div`.
                return self.form(scaled)
            case core.Arithmetic(symbol, left, right):
                return forms.infix(self.form(left), symbol, self.form(right))
            case core.Role(names):
                roles = forms.any_of([self._member(role) for role in top_roles(names, self._vocabulary)])
                return forms.call("Role", self._agent, roles)
            case core.Now():
                return forms.name(self._time)
            case core.AgentId():
                return self._agent
            case core.Var(name):
                name = name.removesuffix(".local")
                return self._outer_values.get(node) or forms.name(self._renamed.get(name, name))
            case core.Hour(core.Now()) if self._brief:
                return forms.name("hour")
            case core.Known() | core.Prime() | core.Prior() | core.Hour() | core.Weekday() | core.DayNumber():
                return forms.call(function_name(node), self.form(node.operand))
            case core.Apply(function, arguments):
                return forms.call(function, *map(self.form, arguments))
            case core.Tally(operands):
                return self._tally(operands)
            case core.If():
                return forms.conditional(*map(self.form, node.children))
            case core.Chance() | core.Pick() | core.Linked():
                return forms.call(type(node).__name__.lower(), *map(self.form, node.children))
            case core.Aggregate():
                return self._aggregate(node)
            case core.Agents():
                return self._quantifier(node)
        assert_never(node)

    @property
    def _agent(self) -> Form:
        return forms.name(self._agents[-1])

    def _fresh(self, name: str) -> str:
        """A name for a variable that the printer brings in, which hides no other."""
        while name in self._variables or name in self._agents:
            name += "_"
        return name

    def _value(self, term: Node, sort: Sort | None) -> Form:
        """A term where a value of a sort belongs."""
        member = member_of(sort, term)
        if member is None:
            return self.form(term)
        return forms.quoted(member) if member == "_" else self._member(member)

    def _member(self, name: str) -> Form:
        """A member of a sort, or a role. A variable of the same name would hide the bare name."""
        # An outer agent's value is written before the variables around its place are known.
        hidden = name in self._agents or name in self._variables or (self._is_outer and name.islower())
        return forms.quoted(name) if hidden else forms.label(name)

    def _negation(self, node: Node) -> Form:
        if (negated := core.Not(node)) in (build.FIRST, build.LAST):
            return forms.FIRST if negated is build.FIRST else forms.LAST
        match node:
            case core.Compare():
                return self._comparison(node, negated=True)
            case core.DataQuantifier():
                return self._over_data(node, negated=True)
            case core.Reach(window, core.TRUE, core.Not(formula)) if not window.strict:
                keyword = "always" if window.forward else "historically"
                return forms.prefix(keyword, self.form(formula), self._window(window))
        return forms.prefix("not", self.form(node))

    def _quantifier(self, node: core.Agents) -> Form:
        role, depth = self._member(top_roles(node.roles, self._vocabulary)[0]), len(self._agents)
        variable = self._fresh(("bb" if self._agents[-1] == "b" else "b") + (str(depth) if depth > 1 else ""))
        self._agents.append(variable)
        body = self.form(node.body)
        self._agents.pop()
        return forms.quantified(node.function, [forms.typed(variable, role)], body)

    def _over_data(self, node: core.DataQuantifier, negated: bool) -> Form:
        quantifiers = nested(node)
        body = quantifiers[-1].body
        is_forall = negated and isinstance(body, core.Not)
        with ExitStack() as scope:
            variables = [
                forms.typed(
                    scope.enter_context(self._bound(one.variable.name, one.body)), forms.label(one.sort)
                )
                for one in quantifiers
            ]
            if is_forall:
                return forms.quantified("forall", variables, self._implication(build.negate(body)))
            form = forms.quantified(node.function, variables, self.form(body))
        return forms.prefix("not", form) if negated else form

    def _implication(self, node: Node) -> Form:
        match node:
            case core.Or((core.Not(condition), *rest)):
                return forms.implies(self.form(condition), self.form(build.any_of(rest)))
        return self.form(node)

    @contextmanager
    def _bound(self, name: str, body: Node) -> Iterator[str]:
        """Gives the name that a variable is shown by, while its body is written."""
        shown, renamed = self._unused_name(name, body), self._renamed
        self._renamed = renamed | {name: shown}
        self._variables.append(shown)
        yield shown
        self._variables.pop()
        self._renamed = renamed

    def _let(self, node: core.Let) -> Form:
        name = node.variable.name.removesuffix(".local")
        if name.startswith("@"):
            return self._outer_let(node)
        value = self.form(node.value)
        # A time's local form was never written as a `let`.
        if isinstance(node.body, core.Let) and node.body.variable.name == name:
            return self.form(node.body).at_least(Precedence.ATOM)
        self._sorts[node.variable] = self._sort(node.value)
        with self._bound(name, node.body) as shown:
            body = self.form(node.body)
        is_simple = isinstance(node.value, core.State | core.Now)
        return forms.let(shown, value if is_simple else forms.bracketed(value), body)

    def _outer_let(self, node: core.Let) -> Form:
        """An outer agent's value or an argument was never written as a `let`, so it is put in where it is read."""
        was_outer, self._is_outer, values = self._is_outer, True, self._outer_values
        self._outer_values = values | {node.variable: self.form(node.value)}
        self._outer_nodes[node.variable] = self._outer_nodes.get(node.value, node.value)
        self._sorts[node.variable] = self._sort(node.value)
        self._is_outer = was_outer
        body = self.form(node.body).at_least(Precedence.ATOM)
        self._outer_values = values
        return body

    def _sort(self, term: Node) -> Sort | None:
        return sort_of(term, self._vocabulary, self._sorts)

    def _unused_name(self, name: str, body: Node) -> str:
        """A bound variable's name, or a longer one if the printer has its own use for that name in the body."""
        is_taken = (
            name in (*self._agents, "_")
            or (name == self._time and self.is_timed)
            or (re.fullmatch(r"bb?\d*", name) and body.contains([core.Agents]))
            or (
                name == "x"
                and any(isinstance(node, core.Tally) and node.operands[1:] for node in core.walk(body))
            )
        )
        if not is_taken:
            return name
        others = {node.name.removesuffix(".local") for node in core.walk(body) if isinstance(node, core.Var)}
        while (name := self._fresh(name)) in others:
            name += "_"
        return name

    def _connective(self, operands: tuple[Node, ...], both: bool) -> Form:
        if names := self._one_verb(operands):
            objects = [self._member(name) for name in names]
            objects_form = forms.set_of(objects) if both else forms.any_of(objects)
            return self._action(names[0], objects_form, arguments_of(operands[0]))
        if both:
            return forms.all_of([self.form(operand).at_least(Precedence.SINCE) for operand in operands])
        parts = [
            self._ordering(part) if isinstance(part, Ordering) else self.form(part).at_least(Precedence.AND)
            for part in with_orderings(operands, self._vocabulary, self._sorts)
        ]
        return forms.any_of(parts)

    def _ordering(self, ordering: Ordering) -> Form:
        left, symbol, right, sort = ordering
        return forms.infix(self.form(left), symbol, self._value(right, sort))

    def _one_verb(self, operands: tuple[Node, ...]) -> list[str] | None:
        """The names, if the operands are all objects of one verb, with the same arguments."""
        names = action_names(operands)
        verbs = {self._vocabulary.actions[name].verb for name in names}
        return names if len(verbs) == 1 and verbs.isdisjoint(names) else None

    def _action(self, name: str, objects: Form, arguments: Sequence[Node | None] = ()) -> Form:
        """A call of the verb of the action `name`. An action that is its own verb takes no objects."""
        action = self._vocabulary.actions[name]
        data = [
            self._value(argument, parameter.sort) if argument else forms.ANY
            for parameter, argument in zip_longest(action.parameters, arguments)
        ]
        if action.verb in self._vocabulary.verbs_with_objects:
            return forms.call(action.verb, self._agent, objects, *data)
        return forms.call(action.verb, self._agent, *data)

    def _comparison(self, node: core.Compare, negated: bool) -> Form:
        written = self._outer_nodes.get(node.left, node.left)
        if recalled_bool(core.Compare(node.operator, written, node.right, node.exact)):
            return forms.prefix("not", self.form(node.left)) if negated else self.form(node.left)
        left, symbol, right = oriented(node, negated)
        return forms.infix(self._value(left, self._sort(right)), symbol, self._value(right, self._sort(left)))

    def _tally(self, operands: tuple[Node, ...]) -> Form:
        if len(operands) == 1:
            return self.form(operands[0]).at_least(Precedence.ATOM)
        each = forms.name(self._fresh("x"))
        if (names := self._one_verb(operands)) is None:
            domain, body = forms.set_of([*map(self.form, operands)]), each
        else:
            domain, body = self._domain(names), self._action(names[0], each, arguments_of(operands[0]))
        return forms.quantified("count", [forms.typed(each.text, domain)], body)

    def _domain(self, names: Sequence[str]) -> Form:
        for sort, members in self._vocabulary.sorts.items():
            if list(members) == names:
                return forms.label(sort)
        return forms.set_of([self._member(name) for name in names])

    def _aggregate(self, node: core.Aggregate) -> Form:
        window = self._window(node.window)
        if is_count(node):
            return forms.aggregate("count", self.form(node.where), window)
        where = None if has_default_filter(node) else self.form(node.where)
        return forms.aggregate(node.function, self.form(node.operand), window, where)

    def _window(self, window: core.Window) -> forms.Tokens:
        if (window.low, window.high) == (0, None):
            return ()
        clock = Clock.WHOLE if window.days else self._clock
        high = None if window.high is None else length_form(window.high, clock)
        unit = None if window.days is None else "workdays" if window.days.working else "days"
        return forms.window(length_form(window.low, clock), high, unit)


def arguments_of(action: Node) -> tuple[Node | None, ...]:
    return action.arguments if isinstance(action, core.Event) else ()


def action_names(formulas: Sequence[Node]) -> list[str]:
    """Empty unless they are all actions, with the same arguments."""
    names = [formula.name for formula in formulas if isinstance(formula, core.Action | core.Event)]
    return names if len(names) == len(formulas) and len(set(map(arguments_of, formulas))) == 1 else []


def top_roles(names: tuple[str, ...], vocabulary: Vocabulary) -> list[str]:
    """The roles that are not below another of them."""
    below = {lower for name in names for lower in vocabulary.roles.get(name, ()) if lower != name}
    return [name for name in names if name not in below]


def oriented(node: core.Compare, negated: bool) -> tuple[Node, str, Node]:
    """A comparison as people write it, with a constant on the right."""
    if node.operator == "=":
        return node.left, "!=" if negated else "=", node.right
    if isinstance(node.left, core.Const):
        return node.right, "<=" if negated else ">", node.left
    return node.left, ">=" if negated else "<", node.right


def recalled_bool(node: core.Compare) -> bool:
    """Whether a comparison is how `prior`, `latest` or `pick` of a bool was lowered: its tally of one, equal to 1."""
    match node.left.body if isinstance(node.left, core.LogWide) else node.left:
        case core.Prior(core.Tally((_,))) | core.Aggregate("latest", _, core.Tally((_,))):
            return node.operator == "=" and node.right is build.whole(1)
        case core.Pick(_, options) if all(
            isinstance(one, core.Tally) and not one.operands[1:] for one in options
        ):
            return node.operator == "=" and node.right is build.whole(1)
    return False


def is_count(node: core.Aggregate) -> bool:
    """Whether an aggregate is how `count (F)` was lowered."""
    return node.function == "sum" and node.operand is build.whole(1)


def has_default_filter(node: core.Aggregate) -> bool:
    """Whether an aggregate covers the steps at which its term is known, as one with no `where` does."""
    return isinstance(node.where, core.Known) and node.operand in (
        node.where.operand,
        core.Tally((node.where.operand,)),
    )


def function_name(
    node: core.Known | core.Prime | core.Prior | core.Hour | core.Weekday | core.DayNumber,
) -> str:
    """The function that a node is written as a call of."""
    if isinstance(node, core.DayNumber):
        return "workday" if node.days.working else "day"
    return type(node).__name__.lower()
