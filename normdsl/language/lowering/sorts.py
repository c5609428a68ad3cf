"""The rules for values of sorts: which may be compared, in what order, and which quantifiers can be afforded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from normdsl.diagnostics import InputError, Span, error, listed, suggest
from normdsl.language import build, core
from normdsl.language.analysis.guards import Guards, guards, guards_of
from normdsl.language.core import Const, Node, Type
from normdsl.language.lowering.scope import Scope
from normdsl.language.lowering.terms import NOUNS, PLAIN, Typed, members_of
from normdsl.language.model import HeadVariable, Sort
from normdsl.language.syntax import ast


class Sorts:
    """Checks the uses of sorts in one norm."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._written: dict[core.DataQuantifier, ast.Binder] = {}

    def comparable(self, left: Typed, right: Typed, span: Span) -> tuple[Typed, Typed]:
        """The two sides of a comparison, with a constant text read as a value of the other side's sort."""
        if left.type is right.type is Type.TEXT:
            if left.sort and right.sort and _are_disjoint(left.sort, right.sort):
                raise error(f"`{left.sort.name}` and `{right.sort.name}` have no member in common", span)
            if left.sort:
                right = _as_value_of(left.sort, right, span)
            if right.sort:
                left = _as_value_of(right.sort, left, span)
        return left, right

    def argument(self, term: Typed, sort: Sort, span: Span) -> Node:
        """A term as an action's argument of a sort."""
        if term.type not in (PLAIN if sort.kind == "number" else (Type.TEXT,)):
            advice = (
                f'quote it: "{span.text}"' if isinstance(term.node, Const) and term.type in PLAIN else None
            )
            if isinstance(term.node, core.Now):
                advice = f"a second variable with no sort is the time: write `{span.text}: {sort.name}` in the head"
            raise error(f"expected a value of `{sort.name}`, but found {NOUNS[term.type]}", span, advice)
        if term.sort and term.sort != sort:
            raise error(
                f"expected a value of `{sort.name}`, but `{span.text}` is of `{term.sort.name}`", span
            )
        return _as_value_of(sort, term, span).node

    def order_of(self, left: Typed, right: Typed, span: Span) -> tuple[Const, ...] | None:
        """The members, from the lowest, of the ordered sort that two texts are in. None if there is none."""
        if not (left.type is right.type is Type.TEXT):
            return None
        declared = {side.sort for side in (left, right) if side.sort}
        fitting = [
            sort
            for sort in declared or self._scope.domains.values()
            if sort.ordered and left.is_of(sort) and right.is_of(sort)
        ]
        if len(fitting) > 1:
            raise error(
                f"these are members of {listed([sort.name for sort in fitting])}, so have no one order", span
            )
        if not fitting and (closed := [sort for sort in declared if sort.members]):
            sort = min(closed, key=lambda one: (not one.ordered, one.name))
            if sort.ordered:
                advice = f"a state is declared to be of it with `state NAME: {sort.name}`"
                raise error(f"only values of `{sort.name}` have a place in its order", span, advice)
            advice = f"give it one, from the lowest: `sort {sort.name} = {{A < B < C}}`"
            raise error(f"the members of `{sort.name}` have no order", span, advice)
        return members_of(fitting[0]) if fitting else None

    def check_quantifier(self, quantifier: Node, written: ast.Binder) -> None:
        """Refuses a quantifier that would pair all its values with all of another's, or miss other agents' values."""
        assert isinstance(quantifier, core.DataQuantifier)
        self._written[quantifier] = written
        if guards_of(quantifier) is None and _is_anothers_argument(quantifier.variable, quantifier.body):
            name = written.variable.text
            advice = (
                "a quantifier takes its values from one agent's history, so it would miss the others'. "
                f"Bind `{name}` by an action of this agent, or put its quantifier inside the one over agents"
            )
            raise error(
                f"`{name}` is an argument of another agent's action, but does not range over that agent's values",
                written.span,
                advice,
            )
        self._refuse_pairs(
            quantifier.variable, _takes_all(guards_of(quantifier), quantifier.free), [quantifier.body]
        )

    def check_head(
        self, rule: ast.Rule, head: Sequence[HeadVariable], condition: Node, is_claim: bool
    ) -> None:
        """Refuses a variable of the head that no action of the condition binds, by the step that is judged."""
        variables = frozenset(variable for variable, _ in head)
        for (variable, sort), written in zip(head, rule.variables, strict=True):
            name, found = written.name.text, guards(condition, variable)
            if found is None or any(guard.looks_ahead for guard in found):
                part = "the formula" if is_claim else "the norm's condition"
                advice = (
                    f"{part} must need an action that has `{name}`, at this step or before it; "
                    f"or quantify inside the formula: `{'exists' if is_claim else 'forall'} {name}: {sort.name} (...)`"
                )
                raise error(f"nothing binds `{name}`", written.span, advice)
            self._refuse_pairs(variable, _takes_all(found, variables - {variable}), list(self._written))
        wide = [
            written
            for (variable, _), written in zip(head, rule.variables, strict=True)
            if _takes_all(guards(condition, variable), variables - {variable})
        ]
        if len(wide) > 1:
            raise _all_pairs(wide[1].name, wide[0].name.text, wide[1].span)
        if head and any(clause.keyword == "every" for clause in rule.clauses):
            advice = 'give each value a history of its own with `per "COLUMN"`'
            raise error(
                "a periodic duty cannot have a typed variable in its head", rule.variables[0].span, advice
            )

    def _refuse_pairs(self, outer: core.Var, takes_all: bool, bodies: Sequence[Node]) -> None:
        """Refuses a quantifier inside that of `outer` whose values nothing ties to it."""
        for inner in core.walk(*bodies):
            if isinstance(inner, core.DataQuantifier) and outer in inner.free and inner in self._written:
                found, written = guards_of(inner), self._written[inner]
                if found is None or (takes_all and _takes_all(found, inner.free)):
                    raise _all_pairs(written.variable, outer.name.rstrip("_"), written.span)


def _takes_all(found: Guards | None, others: frozenset[core.Var]) -> bool:
    """Whether a variable with these guards runs over all its values, or all so far, whatever the others are."""
    return found is None or any(guard.is_endless and guard.event.free.isdisjoint(others) for guard in found)


def _is_anothers_argument(variable: core.Var, body: Node) -> bool:
    others = (node for node in core.walk(body) if isinstance(node, core.Agents) and variable in node.free)
    return any(isinstance(node, core.Event) and variable in node.free for node in core.walk(*others))


def _all_pairs(name: ast.Name, other: str, span: Span) -> InputError:
    advice = (
        f"let an action say which values of `{name.text}` matter, as in `exists x: S (Does(a, x) and ...)` "
        "or `forall x: S (Does(a, x) -> ...)`. It must be at this step, in a bounded window, or have both variables"
    )
    return error(f"this needs every `{name.text}` paired with every `{other}`", span, advice)


def _are_disjoint(one: Sort, other: Sort) -> bool:
    return bool(one.members and other.members) and set(members_of(one)).isdisjoint(members_of(other))


def _as_value_of(sort: Sort, term: Typed, span: Span) -> Typed:
    if term.sort == sort or sort.kind == "number":
        return term
    if term.spelling is None:
        if sort.kind == "id" and not (term.sort and term.sort.kind == "id"):
            advice = (
                f"letter case counts in an id and not in a text: declare a state as `state NAME: {sort.name}`"
            )
            raise error(
                f"a value of `{sort.name}` is an id, and cannot be compared with this text", span, advice
            )
        return term
    if sort.members and term.node not in members_of(sort):
        raise not_a_member(term.spelling, sort, span)
    return replace(term, node=Const(term.spelling, Type.ID), sort=sort) if sort.kind == "id" else term


def not_a_member(text: str, sort: Sort, span: Span) -> InputError:
    advice = suggest(text, sort.members, f"its members are {listed(sort.members)}")
    return error(f"`{text}` is not a member of `{sort.name}`", span, advice)


def in_order(symbol: str, left: Node, right: Node, members: Sequence[Const]) -> Node:
    """`<`, `<=`, `>` or `>=` in an ordered sort, as the pairs of members for which it holds."""
    low, high = (left, right) if symbol in ("<", "<=") else (right, left)
    gap = symbol in ("<", ">")

    def among(term: Node, some: Sequence[Const]) -> Node:
        if isinstance(term, Const):
            return core.TRUE if term in some else core.FALSE
        return build.any_of(core.Compare("=", term, member, True) for member in some)

    holds = build.any_of(
        build.all_of([among(low, [member]), among(high, members[place + gap :])])
        for place, member in enumerate(members)
    )
    # A missing value makes a comparison unknown, even one that no member would pass.
    terms = [term for term in (low, high) if not isinstance(term, Const)]
    if holds is core.FALSE or len(terms) == 2:
        return build.any_of([holds, *(build.negate(core.Compare("=", term, term, True)) for term in terms)])
    return holds
