"""Norms with their clauses, and spaces of norms."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, NamedTuple

from normdsl.diagnostics import MAX_ERRORS, Diagnostic, InputError, Source, enough, error, suggest
from normdsl.language import core
from normdsl.language.lowering.examples import compile_examples
from normdsl.language.lowering.formulas import MAX_CORE_DEPTH, Lowering
from normdsl.language.lowering.names import Closure, Env, Names, opening_env
from normdsl.language.lowering.scope import Scope, check_depth, not_a_norm, redeclared
from normdsl.language.model import Chain, Claim, Defeater, Every, HeadVariable, Norm, NormSet, Sort, Target
from normdsl.language.operators import FUNCTIONS
from normdsl.language.syntax import ast
from normdsl.language.syntax.transformer import MAX_NESTING

if TYPE_CHECKING:
    from normdsl.language.world import World

MAX_SPACE = 100_000
MAX_SPACE_PARTS = 10_000_000


def compile_files(files: Sequence[ast.File], named: Sequence[ast.File]) -> NormSet:
    """The norms of the `named` files, which are among `files`, the whole of what is in scope."""
    declarations = [declaration for file in files for declaration in file.declarations]
    compiler = _Compiler(Scope(declarations))
    compiler.compile(declarations)
    compiler.problems += _hidden_functions(declarations, compiler.scope)
    if compiler.problems:
        order = {file.source: place for place, file in enumerate(files)}
        problems = sorted(dict.fromkeys(compiler.problems), key=lambda problem: _position(problem, order))
        raise InputError(*problems[:MAX_ERRORS])
    own = [declaration for file in named for declaration in file.declarations]
    # Norms come in the order of their definitions; those that a space brings in come after.
    defined = [node.name.text for node in own if isinstance(node, ast.Norm | ast.GeneratedSpace)]
    gathered = [node.name.text for node in own if isinstance(node, ast.ListedSpace)]
    norms = NormSet(
        norms=(),
        vocabulary=compiler.vocabulary,
        known=compiler.norms,
        spaces=compiler.spaces,
        log_blocks=tuple(
            _with_holidays(node, compiler.scope.holidays)
            for node in declarations
            if isinstance(node, ast.Block)
        ),
        files=tuple(files),
        used=frozenset(compiler.scope.used),
        world=compiler.world,
        claims=tuple(compiler.claims[node.name.text] for node in own if isinstance(node, ast.Claim)),
    ).with_norms(norm for name in defined + gathered for norm in compiler.named(name))
    return replace(norms, examples=compile_examples(own, compiler.scope, norms))


def _hidden_functions(declarations: Sequence[ast.Node], scope: Scope) -> Iterator[Diagnostic]:
    """A `where` or an `expect` cannot call a definition, and must not quietly call the function that it hides."""
    hidden = FUNCTIONS.keys() & {*scope.definitions, *scope.verbs}
    scenarios = (node for node in declarations if isinstance(node, ast.Scenario))
    expects = [entry for scenario in scenarios for entry in scenario.entries if isinstance(entry, ast.Expect)]
    blocks = [node for node in declarations if isinstance(node, ast.Block)]
    for node in ast.walk((*blocks, *expects)) if hidden else ():
        if isinstance(node, ast.Call) and node.name.text in hidden:
            message = f"`{node.name.text}` is declared in these norms, but only a norm can use a declaration"
            yield Diagnostic(
                message, node.name.span, "write its formula out, or give the declaration another name"
            )


def _with_holidays(block: ast.Block, holidays: tuple[int, ...]) -> ast.Block:
    """The block with the holidays bound to each `where` in it, which is read later, when there is a table."""

    def bound(entry: ast.Setting | ast.Block) -> ast.Setting | ast.Block:
        if isinstance(entry, ast.Block):
            return _with_holidays(entry, holidays)
        if entry.key.text != "where":
            return entry
        return replace(entry, value=ast.WithHolidays(entry.value.span, entry.value, holidays))

    return replace(block, entries=tuple(map(bound, block.entries))) if holidays else block


def _position(problem: Diagnostic, order: dict[Source, int]) -> tuple[int, int]:
    span = problem.place
    return (0, 0) if span is None or isinstance(span, str) else (order[span.source], span.start)


class _Compiler:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.vocabulary = scope.vocabulary
        self.problems = scope.problems
        self.norms: dict[str, Norm] = {}
        self.spaces: dict[str, tuple[Norm, ...]] = {}
        self.claims: dict[str, Claim] = {}
        self.world: World | None = None
        self._declared: dict[str, ast.Name] = {}
        self._parts = 0

    def named(self, name: str) -> tuple[Norm, ...]:
        return self.spaces[name] if name in self.spaces else (self.norms[name],) if name in self.norms else ()

    def compile(self, declarations: Sequence[ast.Node]) -> None:
        for node in declarations:
            if enough(self.problems):
                return
            if self._parts > MAX_SPACE_PARTS:
                message = f"the norms before this have more than {MAX_SPACE_PARTS:,} parts once written out"
                self.problems.append(Diagnostic(message, node.span))
                return
            try:
                if isinstance(node, ast.Norm | ast.Claim | ast.GeneratedSpace | ast.ListedSpace):
                    self._declare(node.name)
                match node:
                    case ast.Definition():
                        faults = Names(self.scope, node.span).check_definition(node)
                        self.problems += itertools.islice(faults, MAX_ERRORS)
                    case ast.Norm(title=title):
                        self._norm(node.name, node.rule, Env(), title.text if title else None, node.span.text)
                    case ast.Claim():
                        self.claims[node.name.text] = Claim(node.keyword == "possible", self._ban(node))
                    case ast.GeneratedSpace():
                        self.spaces[node.name.text] = tuple(self._generate(node))
            except InputError as problem:
                self.problems += problem.diagnostics
        self._gather({node.name.text: node for node in declarations if isinstance(node, ast.ListedSpace)})
        self._check_allowances(declarations)
        if worlds := [node for node in declarations if isinstance(node, ast.World)]:
            from normdsl.language.lowering.worlds import compile_world

            try:
                self.world = compile_world(worlds, self.scope)
            except InputError as problem:
                self.problems += problem.diagnostics

    def _check_allowances(self, declarations: Sequence[ast.Node]) -> None:
        """The norm after a `with` may be declared later, so it is looked for last."""
        clauses = (
            clause
            for node in declarations
            if isinstance(node, ast.Norm | ast.GeneratedSpace)
            for clause in node.rule.clauses
        )
        for item in (item for clause in clauses for item in clause.arguments):
            if not isinstance(item, ast.Allowance) or item.other is None or enough(self.problems):
                continue
            name, span = item.other.text, item.other.span
            if name in self.spaces:
                advice = f"name each of its norms: `{item.code.text} with A, {item.code.text} with B`"
                self.problems.append(Diagnostic(f"`{name}` is a space, not a norm", span, advice))
            elif name in self.claims:
                self.problems += not_a_norm(item.other).diagnostics
            elif name not in self._declared:
                self.problems.append(
                    Diagnostic(f"there is no norm `{name}`", span, suggest(name, self.norms))
                )

    def _declare(self, name: ast.Name) -> None:
        if name.text in self._declared:
            raise redeclared("name", name, self._declared[name.text].span)
        self._declared[name.text] = name

    def _ban(self, claim: ast.Claim) -> Norm:
        """The norm `F -> false`, for a claim about F."""
        title = claim.title.text if claim.title else None
        return self._lowered(claim.name, claim.rule, Env(), title, claim.span.text, forbids=True)

    def _norm(self, name: ast.Name, rule: ast.Rule, env: Env, title: str | None, text: str) -> Norm:
        inner = Closure(rule.formula, opening_env(rule.agent, rule.time, env))
        names, count = Names(self.scope, name.span), 0
        with suppress(InputError):
            while count < MAX_NESTING and (found := _opening_forall(inner, names)):
                inner, count = found.body, count + 1
        # As they are written, every step with no such action would be satisfied, and would flatter the rate. So as
        # many are moved into the head as the condition binds.
        for lifted in range(count, 0, -1):
            with suppress(InputError):
                norm = self._lowered(name, rule, env, title, text, lifted=lifted)
                break
        else:
            norm = self._lowered(name, rule, env, title, text)
        self.norms[name.text] = norm
        return norm

    def _lowered(
        self,
        name: ast.Name,
        rule: ast.Rule,
        env: Env,
        title: str | None,
        text: str,
        forbids: bool = False,
        lifted: int = 0,
    ) -> Norm:
        """With so many of the `forall`s that open its formula `lifted` into its head."""
        lowering = Lowering(self.scope, name.span)
        env, variables = _head(rule, lowering, opening_env(rule.agent, rule.time, env))
        requirement: core.Node
        try:
            formula = Closure(rule.formula, env)
            for _ in range(lifted):
                found = _opening_forall(formula, lowering.names)
                assert found is not None
                variable, inner = lowering.data_variable(found.written.name, found.sort, found.body.env)
                # The clauses may name it too, unless a definition holds it.
                env, formula = inner if found.body.env is env else env, Closure(found.body.expr, inner)
                variables += (HeadVariable(variable, found.sort),)
                rule = replace(rule, variables=(*rule.variables, found.written))
            if forbids:
                condition, requirement = lowering.formula(rule.formula, env), core.FALSE
            else:
                condition, requirement = _condition_and_requirement(formula.expr, lowering, formula.env)
            clauses = _clauses(rule.clauses, lowering, env)
            chain = Chain(requirement, tuple(_defeaters(rule.clauses, lowering, env)))
            requirement, unless = chain.folded()
            if not lowering.problems:
                lowering.sorts.check_head(rule, variables, condition, forbids)
        except InputError as problem:
            lowering.problems += problem.diagnostics
        self._parts += lowering.names.size
        if lowering.problems:
            raise InputError(*lowering.problems)
        norm = Norm(
            name.text,
            condition,
            requirement,
            name.span,
            unless=unless,
            variables=variables,
            chain=chain if _says_more(chain) else None,
            title=title,
            text=text,
            agent=rule.agent.text,
            vocabulary=self.vocabulary,
            clock=lowering.terms.clock,
            clock_span=lowering.terms.clock_span,
            **clauses,
        )
        # Children come first, so that no depth is found by deep recursion.
        if any(node.depth > MAX_CORE_DEPTH for node in norm.nodes):
            raise error("this norm is nested too deeply", name.span, "split it into several norms")
        return norm

    def _generate(self, space: ast.GeneratedSpace) -> Iterator[Norm]:
        names = Names(self.scope, space.name.span)
        variables = [variable for variable, _ in space.ranges]
        for place, variable in enumerate(variables):
            if twin := next((other for other in variables[:place] if other.text == variable.text), None):
                raise redeclared("variable", variable, twin.span)
        domains = self._domains(space, names)
        size = math.prod(map(len, domains))
        parts_before = self._parts
        for count, choice in enumerate(itertools.product(*domains), start=1):
            words = [_word(member.expr) for member in choice]
            suffix = "_".join(re.sub(r"\W+", "_", re.sub("^-", "minus_", word)) for word in words)
            name = ast.Name(space.name.span, f"{space.name.text}_{suffix}")
            self._declare(name)
            title = ", ".join(
                f"{variable.text} = {word}" for variable, word in zip(variables, words, strict=True)
            )
            env = Env({variable.text: member for variable, member in zip(variables, choice, strict=True)})
            yield self._norm(name, space.rule, env, f"{space.name.text} with {title}", space.span.text)
            if parts_before + (self._parts - parts_before) / count * size > MAX_SPACE_PARTS:
                message = f"this space would have more than {MAX_SPACE_PARTS:,} parts once it is written out"
                raise error(message, space.name.span, "narrow its ranges")

    def _domains(self, space: ast.GeneratedSpace, names: Names) -> list[Sequence[Closure]]:
        """The members of each of a space's ranges. It stops as soon as their product is too large."""
        domains: list[Sequence[Closure]] = []
        size = 1
        for _, domain in space.ranges:
            domains.append(names.members(domain, Env()))
            size *= len(domains[-1])
            if len(self.norms) + size > MAX_SPACE:
                more = " or more" if len(domains) < len(space.ranges) else ""
                message = (
                    f"this space of {size:,} norms{more} goes past the limit of {MAX_SPACE:,} norms in all"
                )
                raise error(message, space.name.span, "narrow its ranges")
        return domains

    def _gather(self, spaces: dict[str, ast.ListedSpace]) -> None:
        for member in (member for space in spaces.values() for member in space.members):
            if enough(self.problems):
                break
            if member.text in self.claims:
                self.problems += not_a_norm(member).diagnostics
            elif member.text not in self._declared:
                advice = suggest(member.text, self._declared)
                self.problems.append(
                    Diagnostic(f"there is no norm or space `{member.text}`", member.span, advice)
                )
        graph = {name: [member.text for member in space.members] for name, space in spaces.items()}
        depths: dict[str, int] = {}
        try:
            for name in filter(spaces.__contains__, TopologicalSorter(graph).static_order()):
                check_depth(depths, name, graph[name], spaces[name].name.span)
                norms = {norm.name: norm for member in graph[name] for norm in self.named(member)}
                self.spaces[name] = tuple(norms.values())
        except CycleError as cycle:
            space = spaces[cycle.args[1][0]].name
            self.problems.append(Diagnostic(f"the space `{space.text}` contains itself", space.span))
        except InputError as problem:
            self.problems += problem.diagnostics


class _Forall(NamedTuple):
    written: ast.Variable
    sort: Sort
    body: Closure


def _opening_forall(formula: Closure, names: Names) -> _Forall | None:
    """The `forall` over an open sort that a formula is, if it is one."""
    match names.resolve(formula.expr, formula.env):
        case Closure(ast.Binder(keyword="forall", variable=name) as binder, env):
            match names.resolve(binder.domain, env):
                case Closure(ast.Name() | ast.Text() as domain) if sort := names.scope.open_sort(domain.text):
                    return _Forall(ast.Variable(name.span, name, domain), sort, Closure(binder.body, env))
    return None


def _head(rule: ast.Rule, lowering: Lowering, env: Env) -> tuple[Env, tuple[HeadVariable, ...]]:
    """The typed variables of a norm's head, and the environment with them."""
    variables = []
    names = {name.text: name for name in (rule.agent, rule.time) if name}
    for written in rule.variables:
        name, domain = written.name, written.domain
        if names.setdefault(name.text, name) is not name:
            raise redeclared("variable", name, names[name.text].span)
        sort = None if isinstance(domain, ast.SetOf) else lowering.scope.open_sort(domain.text)
        if sort is None:
            lowering.names.members(domain, env)
            advice = (
                f"quantify inside the formula, as in `forall {written.span.text} (...)`, "
                f"or make a norm for each member with `space NAME for {name.text} in {domain.span.text}`"
            )
            raise error("a variable in a norm's head ranges over an open sort", domain.span, advice)
        variable, env = lowering.data_variable(name, sort, env)
        variables.append(HeadVariable(variable, sort))
    return env, tuple(variables)


def _defeaters(clauses: Sequence[ast.Clause], lowering: Lowering, env: Env) -> Iterator[Defeater]:
    for clause in clauses:
        if clause.keyword == "unless":
            condition, *instead = (lowering.formula(part, env) for part in clause.arguments)
            yield Defeater(condition, instead[0] if instead else None)


def _says_more(chain: Chain) -> bool:
    """Whether a chain is more than a requirement with at most one plain exception."""
    return len(chain.defeaters) > 1 or any(defeater.requirement for defeater in chain.defeaters)


def _condition_and_requirement(
    formula: ast.Expr, lowering: Lowering, env: Env
) -> tuple[core.Node, core.Node]:
    """The two sides of a norm's outermost `->`. A norm without one applies at every step."""
    match lowering.names.resolve(formula, env):
        case Closure(ast.Operation(operator="->", operands=(left, right)), inner):
            return lowering.formula(left, inner), lowering.formula(right, inner)
    return core.TRUE, lowering.formula(formula, env)


def _word(member: ast.Expr) -> str:
    if isinstance(member, ast.Number):
        return str(member.value)
    return member.text.strip() if isinstance(member, ast.Text) else member.span.text


def _clauses(clauses: Sequence[ast.Clause], lowering: Lowering, env: Env) -> dict[str, Any]:
    """The fields of a Norm that its clauses give, but for `unless`."""
    fields: dict[str, object] = {}
    for clause in clauses:
        if clause.keyword in fields:
            advice = "join them with `or`" if clause.keyword == "otherwise" else "keep one"
            raise error(f"this norm has two `{clause.keyword}` clauses", clause.span, advice)
        if clause.keyword == "allow":
            items = [item for item in clause.arguments if isinstance(item, ast.Allowance)]
            fields["allow"] = frozenset(item.code.text for item in items if not item.other)
            fields["allow_with"] = frozenset(
                (item.code.text, item.other.text) for item in items if item.other
            )
        elif clause.keyword != "unless":
            fields[clause.keyword] = _clause(clause, lowering, env)
    return fields


def _clause(clause: ast.Clause, lowering: Lowering, env: Env) -> object:
    match clause.keyword, clause.arguments:
        case "otherwise", (formula,):
            return lowering.formula(formula, env)
        case "reward" | "penalty", (amount,):
            match lowering.value(amount, env).node:
                case core.Const(int(value) | float(value), core.Type.WHOLE | core.Type.NUMBER) if value >= 0:
                    return float(value)
            raise error(f"a {clause.keyword} is a number, 0 or more", amount.span)
        case "source" | "per", (ast.Text(text=text),):
            return text
        case "every", (period, start, stop):
            length = lowering.length(period, env)
            if length == 0:
                raise error("a period cannot be 0", period.span)
            return Every(length, lowering.formula(start, env), lowering.formula(stop, env))
        case "target", (ast.Number(value=percent), *unit):
            of = unit[0].span.text if unit else "occasions"
            if percent > 100 or of not in ("occasions", "agents"):
                raise error(
                    "this is not a target", clause.span, "write `target 90%` or `target 90% of agents`"
                )
            return Target(percent / 100, "agents" if of == "agents" else "occasions")
    raise AssertionError(clause.keyword)
