"""The declarations of a file and its imports, gathered under their names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from graphlib import CycleError, TopologicalSorter

from normdsl.diagnostics import Diagnostic, InputError, Span, enough, error, listed, suggest
from normdsl.language.core import Type
from normdsl.language.model import ActionDecl, StateDecl, Vocabulary, fold
from normdsl.language.operators import RESERVED_FUNCTIONS
from normdsl.language.syntax import ast
from normdsl.language.syntax.transformer import MAX_NESTING

STATE_TYPES = {"number": Type.NUMBER, "bool": Type.BOOL, "text": Type.TEXT, "time": Type.TIME}
CONSTANTS = ("true", "false", "first", "last")

Label = ast.Name | ast.Text


class Scope:
    """One namespace for a file and all that it imports. Saying the same thing twice is left to the linter."""

    def __init__(self, declarations: Iterable[ast.Node]) -> None:
        self.problems: list[Diagnostic] = []
        self.used: set[Span] = set()
        self.sorts: dict[str, ast.Group] = {}
        self.roles: dict[str, Label] = {}
        self.verbs: dict[str, ast.Action] = {}
        self.actions: dict[str, ActionDecl] = {}
        self.states: dict[str, StateDecl] = {}
        self.definitions: dict[str, ast.Definition] = {}
        self.members: dict[str, Label] = {}
        self.holidays: tuple[int, ...] = ()
        self._below: dict[str, list[str]] = {}
        # An action names a sort, which may be declared after it.
        for declaration in sorted(declarations, key=lambda node: isinstance(node, ast.Action)):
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
            sorts={name: tuple(member.text for member in self.members_of(name)) for name in self.sorts},
            roles=self.hierarchy,
            actions={action.name: action for action in self.actions.values()},
            states=self.states,
        )

    def members_of(self, sort: str) -> list[Label]:
        return list({fold(member.text): member for member in self.sorts[sort].members}.values())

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
        earlier = self.sorts.setdefault(sort.name.text, sort)
        if not sort.members:
            raise error("a sort needs members", sort.name.span, f"write `sort {sort.name.text} = {{A, B}}`")
        if set(map(_folded, earlier.members)) != set(map(_folded, sort.members)):
            raise redeclared("sort", sort.name, earlier.name.span)
        for member in sort.members:
            self.members.setdefault(fold(member.text), member)

    def _action(self, action: ast.Action) -> None:
        verb = action.name
        _check_free(verb)
        if verb.text in self.definitions:
            raise redeclared("name", verb, self.definitions[verb.text].name.span)
        earlier = self.verbs.setdefault(verb.text, action)
        if (earlier.objects is None) != (action.objects is None):
            raise redeclared("action", verb, earlier.name.span)
        for label in self._objects(action):
            self.members.setdefault(_folded(label), label)
            owner = self.actions.setdefault(
                fold(label.text), ActionDecl(label.text.strip(), verb.text, label.span)
            )
            if owner.verb != verb.text:
                advice = "a log gives only the name, so it must tell which action was done: rename one"
                raise error(f"`{label.text}` already belongs to the action `{owner.verb}`", verb.span, advice)

    def _objects(self, action: ast.Action) -> list[Label]:
        match action.objects:
            case ast.Name(text=sort, span=span):
                if sort not in self.sorts:
                    advice = suggest(sort, self.sorts, f"declare it: `sort {sort} = {{A, B}}`")
                    raise error(f"there is no sort `{sort}`", span, advice)
                self.used.add(self.sorts[sort].name.span)
                return self.members_of(sort)
            case ast.SetOf(items=items):
                labels = [item for item in items if isinstance(item, Label)]
                if len(labels) < len(items):
                    raise error("an action's objects are names or quoted texts", action.objects.span)
                return labels
        return [action.name]

    def _state(self, state: ast.State) -> None:
        name, kind = state.name, state.type.text
        column = state.column.text if state.column else name.text
        declared = StateDecl(name.text, STATE_TYPES.get(kind, Type.NUMBER), column, state.carried, name.span)
        earlier = self.states.setdefault(name.text, declared)
        if kind not in STATE_TYPES:
            advice = suggest(kind, STATE_TYPES, f"the types are {listed(STATE_TYPES)}")
            raise error(f"there is no type `{kind}`", state.type.span, advice)
        if (earlier.type, earlier.column, earlier.carried) != (declared.type, column, state.carried):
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
