"""A witness over grounded actions, as the rows of a log with the arguments in their columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from normdsl.language.model import Norm, fold
from normdsl.linter.finding import Witness
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.history import Reading, Row

NO_LOG = "the history that was found needs two values in one cell, or in a `per` column"


def with_tuples(grounding: Grounding, witness: Witness | None, norms: Sequence[Norm]) -> Witness | None:
    """A witness about some norms, in which each grounded action is the action that a log has.

    None if no log has it, because an argument differs from a state in its column, or would split a history.
    """
    declared = grounding.vocabulary.actions.values()
    columns = [parameter.column for action in declared for parameter in action.parameters]
    if not (witness and columns):
        return witness
    groupings = [norm.per for norm in norms if norm.per]
    states = [state.column for state in grounding.vocabulary.states.values()]
    spelt = {fold(column): column for column in [*columns, *groupings, *states]}
    done = [grounding.actions.get(str(row["action"])) for row in witness]
    cells = [{spelt[fold(key)]: cell for key, cell in one.cells.items()} if one else {} for one in done]
    blank = dict.fromkeys(spelt[fold(column)] for column in columns)
    shared: Row = {}
    for column in ("agent", *(spelt[fold(column)] for column in groupings)):
        if values := [own[column] for own in cells if column in own]:
            shared[column] = values[0]
    rows = Witness()
    for row, action, own in zip(witness, done, cells, strict=True):
        read = {column: row[column] for column in (*witness.columns, "t", "action", "step") if column in row}
        if not (_agree(own, read) and _agree(own, shared) and _agree(read, shared)):
            return None
        rows.append(
            {**row, **blank, **row, **shared, **own, "action": action.name if action else row["action"]}
        )
    rows.columns, rows.labels = witness.columns, [row["action"] for row in witness]
    return rows


def is_split(witness: Witness, norms: Sequence[Norm]) -> bool:
    """Whether a norm with `per` reads a witness as several histories."""
    groupings = {fold(norm.per) for norm in norms if norm.per}
    columns = (column for column in witness[0] if fold(column) in groupings)
    return any(len({row[column] for row in witness}) > 1 for column in columns)


def _agree(one: Mapping[str, Reading | None], other: Row) -> bool:
    return all(_folded(one[column]) == _folded(other[column]) for column in one.keys() & other.keys())


def _folded(cell: Reading | None) -> Reading | None:
    return fold(cell) if isinstance(cell, str) else cell
