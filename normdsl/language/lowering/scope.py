"""The declarations of a file and its imports, gathered under their names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from normdsl.diagnostics import Diagnostic, InputError, Span, enough, error, listed, suggest
from normdsl.language.core import Type
from normdsl.language.model import ActionDecl, Parameter, Sort, StateDecl, Vocabulary, fold
from normdsl.language.operators import RESERVED_FUNCTIONS
from normdsl.language.syntax import ast
from normdsl.language.syntax.transformer import MAX_NESTING

STATE_TYPES = {"number": Type.NUMBER, "bool": Type.BOOL, "text": Type.TEXT, "time": Type.TIME}
SORT_KINDS: dict[str, Literal["text", "number", "id"]] = {"text": "text", "number": "number", "id": "id"}
CONSTANTS = ("true", "false", "first", "last")

Label = ast.Name | ast.Text


class Scope:
    """One namespace for a file and all that it imports. Saying the same thing twice is left to the linter."""

    def __init__(self, declarations: Iterable[ast.Node]) -> None:
        self.problems: list[Diagnostic] = []
        self.used: set[Span] = set()
        self.sorts: dict[str, ast.Group] = {}
        self.domains: dict[str, Sort] = {}
        self.roles: dict[str, Label] = {}
        self.verbs: dict[str, ast.Action] = {}
        self.parameters: dict[str, tuple[Parameter, ...]] = {}
        self.actions: dict[str, ActionDecl] = {}
        self.states: dict[str, StateDecl] = {}
        self.definitions: dict[str, ast.Definition] = {}
        self.members: dict[str, Label] = {}
        self.holidays: tuple[int, ...] = ()
        self._below: dict[str, list[str]] = {}
        # An action or a state names a sort, which may be declared after it.
        for declaration in sorted(declarations, key=lambda node: isinstance(node, ast.Action | ast.State)):
            try:
                self._declare(declaration)
            except InputError as problem:
                self.problems += problem.diagnostics
                if enough(self.problems):
                    break
        self.hierarchy = self._hierarchy()

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(
            sorts={name: sort.members for name, sort in self.domains.items() if sort.members},
            roles=self.hierarchy,
            actions={action.name: action for action in self.actions.values()},
            states=self.states,
            open_sorts={name: sort for name, sort in self.domains.items() if not sort.members},
        )

    def members_of(self, sort: str) -> list[Label]:
        return list({fold(member.text): member for member in self.sorts[sort].members}.values())

    def open_sort(self, name: str) -> Sort | None:
        sort = self.domains.get(name)
        return None if sort is None or sort.members else sort

    def objects_of(self, action: ast.Action) -> ast.Name | ast.SetOf | None:
        """The sort or set whose members name the action, if it has one."""
        objects = action.objects
        return None if isinstance(objects, ast.Name) and self.open_sort(objects.text) else objects

    def places_of(self, sort: Sort) -> tuple[tuple[str, int], ...]:
        """Each action that takes a value of a sort, with the argument's position."""
        return tuple(
            (action.name, position)
            for action in self.actions.values()
            for position, parameter in enumerate(action.parameters)
            if parameter.sort == sort
        )

    def _declare(self, declaration: ast.Node) -> None:
        match declaration:
            case ast.Group(keyword="sort"):
                self._sort(declaration)
            case ast.Group(name=name, members=members):
                for role in (name, *members):
                    self.roles.setdefault(_folded(role), role)
                    self._below.setdefault(fold(role.text), [])
                self._below[fold(name.text)] += [fold(member.text) for member in members]
            case ast.Action():
                self._action(declaration)
            case ast.State():
                self._state(declaration)
            case ast.Holidays(dates=dates):
                self.holidays = tuple(sorted({*self.holidays, *map(_day, dates)}))
            case ast.Definition(name=name, parameters=parameters):
                _check_free(name)
                if name.text in self.definitions:
                    raise redeclared("definition", name, self.definitions[name.text].name.span)
                self.definitions[name.text] = declaration
                seen: dict[str, Span] = {}
                for parameter in parameters:
                    if seen.setdefault(parameter.text, parameter.span) != parameter.span:
                        raise redeclared("parameter", parameter, seen[parameter.text])

    def _sort(self, sort: ast.Group) -> None:
        name, kind = sort.name.text, sort.kind.text if sort.kind else "text"
        earlier = self.sorts.setdefault(name, sort)
        members = tuple(member.text for member in self.members_of(name))
        self.domains.setdefault(name, Sort(name, SORT_KINDS.get(kind, "text"), members, sort.ordered))
        if sort.kind and kind not in SORT_KINDS:
            advice = suggest(kind, SORT_KINDS, f"the choices are {listed(SORT_KINDS)}")
            raise error(f"a sort's values cannot match as `{kind}`", sort.kind.span, advice)
        if _signature(earlier) != _signature(sort):
            raise redeclared("sort", sort.name, earlier.name.span)
        if sort.ordered and len(members) < len(sort.members):
            raise error("a member stands twice in this order", sort.name.span, "list each one once")
        for member in sort.members:
            self.members.setdefault(fold(member.text), member)

    def _action(self, action: ast.Action) -> None:
        verb = action.name
        _check_free(verb)
        if verb.text in self.definitions:
            raise redeclared("name", verb, self.definitions[verb.text].name.span)
        earlier = self.verbs.setdefault(verb.text, action)
        self.parameters.setdefault(verb.text, ())
        parameters = self._parameters(action)
        if earlier is action:
            self.parameters[verb.text] = parameters
        shapes = [[(one.sort, one.column) for one in own] for own in (parameters, self.parameters[verb.text])]
        if (self.objects_of(earlier) is None) != (self.objects_of(action) is None) or shapes[0] != shapes[1]:
            raise redeclared("action", verb, earlier.name.span)
        for label in self._objects(action):
            self.members.setdefault(_folded(label), label)
            owner = self.actions.setdefault(
                fold(label.text), ActionDecl(label.text.strip(), verb.text, label.span, parameters=parameters)
            )
            if owner.verb != verb.text:
                advice = "a log gives only the name, so it must tell which action was done: rename one"
                raise error(f"`{label.text}` already belongs to the action `{owner.verb}`", verb.span, advice)

    def _objects(self, action: ast.Action) -> list[Label]:
        match self.objects_of(action):
            case ast.Name() as sort:
                return self.members_of(self._domain(sort).name)
            case ast.SetOf() as members:
                return _labels(members)
        return [action.name]

    def _domain(self, written: ast.Name | ast.SetOf) -> Sort:
        """The sort of a name, or a closed one for members that are listed in place."""
        if isinstance(written, ast.SetOf):
            members = {
                _folded(label): self.members.setdefault(fold(label.text), label) for label in _labels(written)
            }
            texts = tuple(label.text for label in members.values())
            return Sort(f"{{{', '.join(texts)}}}", members=texts)
        name = written.text
        if name not in self.sorts:
            advice = f'declare it: `sort {name} = {{A, B}}`, or `sort {name} from "COLUMN"`'
            raise error(f"there is no sort `{name}`", written.span, suggest(name, self.sorts, advice))
        self.used.add(self.sorts[name].name.span)
        return self.domains[name]

    def _parameters(self, action: ast.Action) -> tuple[Parameter, ...]:
        """An action's data arguments. One that names no column is in its sort's."""
        parameters: dict[str, Parameter] = {}
        for written in action.parameters[self.objects_of(action) is not None :]:
            sort = self._domain(written.domain)
            column = written.column or (self.sorts[sort.name].column if sort.name in self.sorts else None)
            advice = f'name its column: `{written.domain.span.text} from "COLUMN"`'
            if column is None and sort.name not in self.sorts:
                raise error("this argument has no column", written.span, advice)
            parameter = Parameter(sort, column.text if column else sort.name, written.span)
            if parameters.setdefault(fold(parameter.column), parameter) is not parameter:
                raise error(f"two arguments are in the column `{parameter.column}`", written.span, advice)
        return tuple(parameters.values())

    def _state(self, state: ast.State) -> None:
        name, kind = state.name, state.type.text
        column = state.column.text if state.column else name.text
        sort = self._domain(state.type) if kind in self.sorts and kind not in STATE_TYPES else None
        stored = sort.type if sort else STATE_TYPES.get(kind, Type.NUMBER)
        declared = StateDecl(name.text, stored, column, state.carried, name.span, sort=sort)
        earlier = self.states.setdefault(name.text, declared)
        if kind not in STATE_TYPES and sort is None:
            choices = f"the types are {listed(STATE_TYPES)}, or the name of a sort"
            advice = suggest(kind, [*STATE_TYPES, *self.sorts], choices)
            raise error(f"there is no type `{kind}`", state.type.span, advice)
        if replace(earlier, span=name.span) != declared:
            raise redeclared("state", name, earlier.span)

    def _hierarchy(self) -> Mapping[str, tuple[str, ...]]:
        closure = {key: {key} for key in self.roles}
        depths: dict[str, int] = {}
        try:
            for key in TopologicalSorter(self._below).static_order():
                check_depth(depths, key, self._below[key], self.roles[key].span)
                closure[key].update(*(closure[member] for member in self._below[key]))
        except CycleError as cycle:
            role = self.roles[cycle.args[1][0]]
            self.problems.append(Diagnostic(f"the role `{role.text}` is below itself", role.span))
        except InputError as problem:
            self.problems += problem.diagnostics
        names = {key: role.text.strip() for key, role in self.roles.items()}
        return {names[key]: tuple(sorted(names[below] for below in closure[key])) for key in names}


def check_depth(depths: dict[str, int], name: str, members: Iterable[str], span: Span) -> None:
    """Notes a role's or a space's depth. Each holds all that is below it, so a chain costs its length squared."""
    depths[name] = 1 + max((depths.get(member, 0) for member in members), default=0)
    if depths[name] > MAX_NESTING:
        raise error(f"what `{span.text}` holds is nested more than {MAX_NESTING} deep", span)


def redeclared(kind: str, name: Label, earlier: Span) -> InputError:
    return error(f"the {kind} `{name.text}` is declared twice", name.span, f"the first is at {earlier}")


def not_a_norm(claim: ast.Name) -> InputError:
    return error(
        f"`{claim.text}` is a claim, not a norm", claim.span, "`lint` proves it, and nothing else reads it"
    )


def _signature(sort: ast.Group) -> object:
    """What two declarations of one sort must agree in."""
    members = list(map(_folded, sort.members))
    return (
        members if sort.ordered else set(members),
        sort.column and sort.column.text,
        sort.kind and sort.kind.text,
    )


def _labels(members: ast.SetOf) -> list[Label]:
    labels = [item for item in members.items if isinstance(item, Label)]
    if len(labels) < len(members.items):
        raise error("an action's objects are names or quoted texts", members.span)
    return labels


def _folded(label: Label) -> str:
    if not fold(label.text):
        raise error("a name cannot be blank", label.span)
    return fold(label.text)


def _check_free(name: ast.Name) -> None:
    if name.text in RESERVED_FUNCTIONS + CONSTANTS:
        raise error(f"`{name.text}` is part of the language", name.span, "choose another name")


def _day(text: ast.Text) -> int:
    try:
        return (date.fromisoformat(text.text.strip()) - date(1970, 1, 1)).days
    except ValueError:
        raise error(f"`{text.text}` is not a date", text.span, 'write it as "2024-12-25"') from None
