"""The formulas of a world: those of norms, with draws, and with limits on what each kind of line may read."""

from __future__ import annotations

import enum
from collections.abc import Set

from normdsl.diagnostics import InputError, Span, error
from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.language.lowering.formulas import Lowering
from normdsl.language.lowering.names import Env, wrong_arguments
from normdsl.language.lowering.scope import Scope
from normdsl.language.lowering.terms import Typed, fixed_values
from normdsl.language.model import Sort, fold
from normdsl.language.operators import AGGREGATES
from normdsl.language.syntax import ast


class Part(enum.Flag):
    """What is being lowered, as far as that limits what it may read."""

    FREE = 0
    INITIAL = enum.auto()
    SHARED = enum.auto()
    PERMISSION = enum.auto()


class WorldLowering(Lowering):
    """Lowers all the lines of one world, so that they share a clock, a size limit and the numbering of draws."""

    def __init__(self, scope: Scope, span: Span, shared: Set[str]) -> None:
        super().__init__(scope, span)
        self.names.when_large = "use smaller sorts, or fewer nested definitions"
        self.names.timed_opening = "world for a, t {"
        self.part = Part.FREE
        self.spellings: dict[str, str] = {}
        self._shared = shared
        self._sites: dict[object, int] = {}
        # Which operands of the expression under way are read only at earlier steps, and whether it is inside one.
        self._earlier: tuple[ast.Expr, ...] = ()
        self._in_past = False

    def value(self, expr: ast.Expr, env: Env) -> Typed:
        was_in_past, siblings = self._in_past, self._earlier
        self._in_past |= expr in self._earlier
        try:
            term = super().value(expr, env)
        finally:
            self._in_past, self._earlier = was_in_past, siblings
        if isinstance(term.node, core.Now):
            self._not_initially("the time", expr.span)
        return term

    def _lower(self, expr: ast.Expr, env: Env) -> Typed:
        self._earlier = self._earlier_operands(expr, env)
        term = super()._lower(expr, env)
        if isinstance(expr, ast.Name | ast.Text) and term.type is Type.TEXT:
            self.spellings.setdefault(fold(expr.text), expr.text.strip())
        return term

    def _earlier_operands(self, expr: ast.Expr, env: Env) -> tuple[ast.Expr, ...]:
        """The operands that are never read at this step. It refuses a look that the line may not take."""
        match expr:
            case (
                ast.Name(text="last")
                | ast.Operation(operator="next" | "eventually" | "later" | "always" | "until" | "matched")
            ):
                advice = "a step follows from the steps so far: use `previous`, `once`, `since` or a state"
                raise self._refusal("a world cannot look forward", expr.span, advice)
            case ast.Name(text="first"):
                self._not_initially("other steps", expr.span)
            case ast.Call(name=ast.Name(text="prior")):
                self._not_initially("other steps", expr.span)
                return expr.arguments
            case ast.Operation(operator="previous" | "earlier"):
                self._not_initially("other steps", expr.span)
                return expr.operands
            case ast.Operation(operator=word) if word in ("once", "historically", "since", *AGGREGATES):
                self._not_initially("other steps", expr.span)
                if self._window(expr.window, env, forward=False).low:
                    return expr.operands[1:] if word == "since" else expr.operands
        return ()

    def _read(self, level: int, node: Node, span: Span) -> Node:
        if node.contains([core.Event]):
            raise self._no_data(span)
        if isinstance(node, core.State):
            self._not_initially("a state", span)
        if node.contains([core.Action]):
            self._not_initially("an action", span)
            if Part.PERMISSION in self.part and not self._in_past:
                advice = "all agents move at once: look back with `previous` or `earlier`"
                raise self._refusal("`can` cannot read an action of this step", span, advice)
        is_common = isinstance(node, core.State) and node.name in self._shared
        if Part.SHARED in self.part and level == 0 and not is_common:
            advice = (
                "make the state `own`"
                if Part.INITIAL in self.part
                else "read all agents, as in `count b: ROLE (...)`, or make the state `own`"
            )
            raise self._refusal("a shared state cannot depend on one agent", span, advice)
        return super()._read(level, node, span)

    def _over_agents(self, expr: ast.Binder, roles: tuple[str, ...], env: Env) -> Typed:
        self._not_initially("other agents", expr.span)
        return super()._over_agents(expr, roles, env)

    def _over_data(self, expr: ast.Binder, sort: Sort, env: Env) -> Typed:
        raise self._no_data(expr.span)

    def _no_data(self, span: Span) -> InputError:
        advice = "its moves have no arguments: list the objects, as in `action Opens({A, B})`"
        return self._refusal("a world cannot read an action's data", span, advice)

    def _draw(self, call: ast.Call, env: Env) -> Typed:
        if Part.PERMISSION in self.part:
            advice = "draw a state with `next`, and read that state here"
            raise self._refusal("`can` cannot draw", call.span, advice)
        # Lowering may come to one use twice, as it does for `pick(1, 2, 3) in {1, 2}`. That is still one draw.
        site = self._sites.setdefault((call, env.origin), len(self._sites))
        return self._chance(site, call, env) if call.name.text == "chance" else self._pick(site, call, env)

    def _chance(self, site: int, call: ast.Call, env: Env) -> Typed:
        if len(call.arguments) != 1:
            raise wrong_arguments("chance", ["p"], len(call.arguments), call.span)
        (written,) = call.arguments
        probability = self.terms.plain(self.value(written, env), written.span).node
        if not all(0 <= value <= 1 for value in fixed_values(probability)):
            raise self._refusal("a chance lies between 0 and 1", written.span, "30% is written `0.3`")
        return Typed(core.Chance(site, probability), Type.BOOL)

    def _pick(self, site: int, call: ast.Call, env: Env) -> Typed:
        if not call.arguments:
            raise error("`pick` needs values to pick from", call.span, "write `pick(1, 2, 3)`")
        options = [self.value(argument, env) for argument in call.arguments]
        if all(option.type is Type.BOOL for option in options):
            picked = core.Pick(site, tuple(core.Tally((option.node,)) for option in options))
            return Typed(core.Compare("=", picked, build.whole(1), True), Type.BOOL)
        return self.terms.one_of(
            options, lambda *nodes: core.Pick(site, nodes), "the values of `pick`", call.span
        )

    def _not_initially(self, what: str, span: Span) -> None:
        if Part.INITIAL in self.part:
            advice = "it may use constants, `chance`, `pick` and, for an `own` state, the agent's role"
            raise self._refusal(f"an initial value cannot read {what}", span, advice)

    def _refusal(self, message: str, span: Span, advice: str) -> InputError:
        """A fault inside a definition is no fault of it elsewhere, so this names the line that uses it too."""
        line = self.names.span
        if span.source != line.source or not line.start <= span.start < line.end:
            message += f" (this is used at {line})"
        return error(message, span, advice)
