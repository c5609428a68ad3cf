"""The numbers and times of a row filter.

A term is lowered to the core with the typing rules of norms, each column becoming a state. Bare dates are rewritten
by `dates.by_day`, and the result is worked out by `arrays`, so that a `where` means what the same formula does in a
norm. It differs in two ways. No declaration gives a column's type, so that is inferred. And it may use a timestamp as
a length of time since 1970, as in `time mod 1d`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, combinations

import numpy as np
import polars as pl

from normdsl.diagnostics import InputError, Span, error
from normdsl.language import arrays, build, core, dates
from normdsl.language.arrays import Values
from normdsl.language.core import DAY, Const, Node, Type
from normdsl.language.lowering.terms import PLAIN, Terms, Typed
from normdsl.language.model import Clock
from normdsl.language.operators import CLOCK_FUNCTIONS, OPERATORS, Function
from normdsl.language.syntax import ast
from normdsl.logs.cells import times
from normdsl.logs.columns import Column
from normdsl.logs.tables import Table

HELP = 'a row filter compares columns, as in `where (itemid = 50912 and column("org:group") like "A*")`'
_NUMBERS_HELP = "write a duration with a unit, as in `2h`; to read numbers as dates, give a `date_format`"
_BLOCK = 1 << 15


def out_of_place(node: ast.Expr) -> InputError:
    return error("this cannot stand in a row filter", node.span, HELP)


def column_name(node: ast.Node) -> str | None:
    match node:
        case ast.Name(text=name) if name not in ("true", "false"):
            return name
        case ast.Call(name=ast.Name(text="column"), arguments=(ast.Text(text=name),)):
            return name
    return None


def column_of(table: Table, node: ast.Expr) -> Column | None:
    """The column that an expression names, or None if it is no name."""
    name = column_name(node)
    return None if name is None else table.attribute(name) or table.column(name, node.span)


class RowTerms:
    """One test of numbers or times, at each row of a table."""

    def __init__(
        self,
        table: Table,
        length: int,
        time: Column | None,
        holidays: tuple[int, ...],
        truth: Callable[[ast.Expr], pl.Series],
    ) -> None:
        """`time` is the table's own column of times, which may be written as numbers. `truth` reads a condition."""
        self._truth = truth
        self._table, self._length, self._time, self._holidays = table, length, time, holidays
        self._rules = Terms()
        self._rules.clock = Clock.TIMESTAMPS
        self._timestamps: dict[str, times.Times] = {}
        self._columns: dict[Node, Values] = {}

    def compare(self, symbol: str, left: ast.Expr, right: ast.Expr) -> pl.Series:
        timed = self._timed([left, right])
        a, b = self._lower(left, timed), self._lower(right, timed)
        if _mixes(a, b):
            raise error("this compares a time or a duration with a number", left.span, _NUMBERS_HELP)
        if Type.TIME in (a.type, b.type):
            a, b = replace(a, type=Type.TIME), replace(b, type=Type.TIME)
        return self._evaluate(self._rules.compare(symbol, a, b, left.span))

    def prime(self, node: ast.Expr) -> pl.Series:
        term = self._lower(node, self._timed([node]))
        if term.type not in PLAIN:
            raise error("`prime` takes a number, not a time or a duration", node.span)
        return self._evaluate(core.Prime(term.node))

    def known(self, node: ast.Expr) -> pl.Series:
        return self._evaluate(core.Known(self._lower(node, self._timed([node])).node))

    def _timed(self, sides: Sequence[ast.Expr], wanted: Type | None = None) -> Collection[str]:
        """The columns to read as times: those of dates, and one or two more if the sides need them to have one type.

        Those may be empty, have a slip in them, or be written as numbers.
        """
        nodes = {column_name(node): node for side in sides for node in _leaves(side)}
        columns = {
            name: column for name, node in nodes.items() if name and (column := column_of(self._table, node))
        }
        dated = {name for name, column in columns.items() if column.kind() is Type.TIME}
        others = [name for name in columns if name not in dated]
        own = {name for name in others if self._is_own_time(columns[name])}
        choices = [dated.union(more) for count in range(3) for more in combinations(others, count)]
        for timed in sorted(choices, key=lambda choice: not own <= choice):
            kinds = {_type(side, timed) for side in sides}
            if len(kinds) == 1 and None not in kinds and wanted in (None, *kinds):
                return timed
        # 0 serves as a duration too.
        rest = [side for side in sides if not _is_zero(side)]
        return self._timed(rest, Type.DURATION) if len(rest) < len(sides) else dated

    def _is_own_time(self, column: Column) -> bool:
        time = self._time
        if time is None or not time.sheet.form.date_format:
            return False
        return column.sheet is time.sheet and column.place == time.place

    def _lower(self, node: ast.Expr, timed: Collection[str]) -> Typed:
        if (name := column_name(node)) is not None and (column := column_of(self._table, node)):
            return (
                self._times(name, column.times()) if name in timed else self._numbers(name, column.numbers())
            )
        match node:
            case ast.Number(value=value):
                kind = Type.WHOLE if isinstance(value, int) else Type.NUMBER
                return Typed(Const(value, kind), kind)
            case ast.Duration(microseconds=length):
                return Typed(Const(length, Type.DURATION), Type.DURATION)
            case ast.Text():
                return self._quoted(node)
            case ast.Operation(operator="-", operands=(operand,)):
                term = self._lower(operand, timed)
                zero = Type.WHOLE if term.type in PLAIN else Type.DURATION
                return self._arithmetic("-", Typed(Const(0, zero), zero), term, node.span)
            case ast.Operation(operator=symbol, operands=(left, right)) if symbol in OPERATORS:
                return self._arithmetic(
                    symbol, self._lower(left, timed), self._lower(right, timed), node.span
                )
            case ast.Operation(operator="if", operands=(condition, then, otherwise)):
                holds = core.State(f"condition {len(self._columns)}", Type.BOOL, False, False)
                self._columns[holds] = self._truth(condition).cast(pl.Float32).to_numpy()
                branches = self._lower(then, timed), self._lower(otherwise, timed)
                if _mixes(*branches):
                    raise error(
                        "this `if` mixes a time or a duration with a number", node.span, _NUMBERS_HELP
                    )
                return self._rules.conditional(holds, *branches, node.span)
            case ast.Call(name=ast.Name(text=name), arguments=(operand,)) if name in CLOCK_FUNCTIONS:
                time = self._lower(operand, self._timed([operand], Type.TIME))
                return self._rules.calendar(name, time, self._holidays, node.span)
            case ast.Call(arguments=arguments) if function := node.function:
                return self._apply(
                    function, [self._lower(argument, timed) for argument in arguments], node.span
                )
        raise out_of_place(node)

    def _numbers(self, name: str, values: Values) -> Typed:
        state = core.State(name, Type.NUMBER, False, False)
        self._columns[state] = values
        return Typed(state, Type.NUMBER)

    def _times(self, name: str, read: times.Times) -> Typed:
        if read.clock is Clock.WHOLE and not read.missing().all():
            return self._numbers(name, read.floats())
        self._timestamps[name] = read
        if read.bare is not None:
            self._columns[dates.bare_flag(name)] = read.bare
        return Typed(
            core.State(name, Type.TIME, False, False), Type.TIME, core.State(name, Type.TIME, False, True)
        )

    def _quoted(self, node: ast.Text) -> Typed:
        """A quoted time, which may be written as the table writes its own. With no offset, it is on the local clock."""
        form = next(iter(self._table)).sheet.form
        time = times.literal(node.text, form.date_format, form.timezone, node.span)
        instant, local = int(time.values[0]), int(time.local()[0])
        if time.clock is Clock.WHOLE:
            return Typed(build.whole(instant), Type.WHOLE)
        is_bare = local % DAY == 0 and ":" not in node.text
        written = Const(local, Type.DATE if is_bare else Type.TIME)
        as_written = is_bare or times.literal(node.text, form.date_format, None, node.span).offset is None
        return Typed(written if as_written else Const(instant, Type.INSTANT), Type.TIME, written, as_written)

    def _arithmetic(self, symbol: str, a: Typed, b: Typed, span: Span) -> Typed:
        plain = [side.type in PLAIN for side in (a, b)]
        if (symbol in "+-" and _mixes(a, b)) or (symbol == "^" and not all(plain)):
            raise error("this mixes a time or a duration with a number", span, _NUMBERS_HELP)
        if all(plain) or (a.type, b.type) in OPERATORS[symbol].timed or (symbol in "+-" and any(plain)):
            return self._rules.arithmetic(symbol, a, b, span)
        # A norm would refuse the rest, such as `time mod 1d` or `(start + stop) / 2`.
        node = core.Arithmetic(symbol, a.node, b.node)
        if symbol == "/" and not any(plain):
            return Typed(node, Type.NUMBER)
        if Type.TIME not in (a.type, b.type):
            return Typed(node, Type.DURATION)
        local = core.Arithmetic(symbol, a.local or a.node, b.local or b.node)
        return Typed(node, Type.TIME, local, a.as_written or b.as_written)

    def _apply(self, function: Function, arguments: Sequence[Typed], span: Span) -> Typed:
        plain = [argument.type in PLAIN for argument in arguments]
        if function.keeps_type and not any(plain):
            arguments = [replace(argument, type=Type.DURATION) for argument in arguments]
        elif not all(plain):
            advice = "divide a duration by a unit, as in `(stop - start) / 1h`"
            raise error(f"`{function.name}` takes a number, not a time or a duration", span, advice)
        return self._rules.apply(function, arguments, span)

    def _evaluate(self, formula: Node) -> pl.Series:
        """A formula's truth at each row. It is worked out a block at a time, so that its arrays stay in the cache."""
        bare = frozenset(name for name, read in self._timestamps.items() if read.bare is not None)
        formula = dates.by_day(formula, bare)
        for state in core.walk(formula):
            if isinstance(state, core.State) and state not in self._columns:
                read = self._timestamps[state.name]
                self._columns[state] = (replace(read, values=read.local()) if state.local else read).floats()
        truths = np.empty(self._length, np.float32)
        for start in range(0, self._length, _BLOCK):
            rows = slice(start, start + _BLOCK)
            truths[rows] = _values(formula, {state: cells[rows] for state, cells in self._columns.items()})
        return pl.Series(truths, nan_to_null=True) == 1


def _values(node: Node, known: dict[Node, Values]) -> Values:
    """A term's values, or a formula's as 1, 0 and NaN. `known` has the states', and gathers all the others."""
    if node not in known:
        known[node] = _work_out(node, [_values(child, known) for child in node.children])
    return known[node]


def _work_out(node: Node, parts: Sequence[Values]) -> Values:
    match node:
        case Const(value):
            return np.asarray(value, dtype=np.float64)
        case core.Compare(symbol, _, _, exact):
            return _where_known(arrays.compare(symbol, parts[0], parts[1], exact), parts)
        case core.Prime():
            return _where_known(arrays.prime(parts[0]), parts)
        case core.Known():
            return _where_known(~np.isnan(parts[0]), ())
        case core.Not():
            return np.asarray(1 - parts[0])
        case core.And() | core.Or():
            decisive = float(isinstance(node, core.Or))
            decided = reduce(np.logical_or, (part == decisive for part in parts))
            return np.where(decided, np.float32(decisive), reduce(np.maximum, parts))
        case core.If():
            return arrays.choose(parts[0] == 1, np.isnan(parts[0]), parts[1], parts[2])
        case core.Tally((_,)):
            return parts[0]
    assert isinstance(node, core.Calculation), node
    return arrays.calculate(node, parts)


def _where_known(holds: Values, terms: Sequence[Values]) -> Values:
    """A test of some terms, which is unknown where one of them is."""
    truths = np.asarray(holds, dtype=np.float32)
    for unknown in map(np.isnan, terms):
        if unknown.any():
            truths = np.where(unknown, np.float32(np.nan), truths)
    return truths


def _mixes(a: Typed, b: Typed) -> bool:
    """Whether one is a number and the other a time or a duration. 0 serves as a duration too."""
    if Type.DURATION in (a.type, b.type) and (a.is_zero or b.is_zero):
        return False
    return (a.type in PLAIN) != (b.type in PLAIN)


def _is_zero(node: ast.Expr) -> bool:
    return isinstance(node, ast.Number) and node.value == 0


def _leaves(node: ast.Expr) -> Iterator[ast.Expr]:
    """What a term's arithmetic works on. A clock function counts as one leaf, since it always gives a number."""
    if isinstance(node, ast.Operation):
        terms = node.operands[1:] if node.operator == "if" else node.operands
        yield from chain.from_iterable(map(_leaves, terms))
    elif isinstance(node, ast.Call) and node.function:
        yield from chain.from_iterable(map(_leaves, node.arguments))
    else:
        yield node


def _type(node: ast.Expr, timed: Collection[str]) -> Type | None:
    """A term's type if these columns are times and the others numbers, or None if it then makes no sense."""
    if name := column_name(node):
        return Type.TIME if name in timed else Type.NUMBER
    match node:
        case ast.Text():
            return Type.TIME
        case ast.Duration():
            return Type.DURATION
        case ast.Operation(operator="if", operands=(_, then, otherwise)):
            # 0 serves as a duration too.
            kinds = {_type(branch, timed) for branch in (then, otherwise) if not _is_zero(branch)}
            return None if len(kinds) > 1 else next(iter(kinds), Type.NUMBER)
        case ast.Operation(operands=(operand,)):
            return _type(operand, timed)
        case ast.Operation(operator=symbol, operands=(left, right)) if symbol in OPERATORS:
            a, b = _type(left, timed), _type(right, timed)
            return a if a is b is Type.NUMBER else a and b and OPERATORS[symbol].timed.get((a, b))
        case ast.Call(arguments=arguments) if function := node.function:
            kind, *others = {_type(argument, timed) for argument in arguments}
            return kind if not others and (function.keeps_type or kind is Type.NUMBER) else None
    return Type.NUMBER
