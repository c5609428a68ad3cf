"""The `edges` of a sharing stage, as a network."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, listed, suggest
from normdsl.language.model import fold
from normdsl.logs.columns import Column
from normdsl.logs.tables import Table, read_table
from normdsl.runner.config.base import Invalid
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.network import Network
from normdsl.sharing.readers.data import column_name
from normdsl.sharing.readers.names import agent_names

_ENDS = (("source", "target"), ("from", "to"))
_PAIR = ("speaker", "listener")
# Gephi's words for a link's `type`, and whether each is one-way.
_TYPES = {"directed": True, "undirected": False}
# Weights are divided by the largest, which must leave the least above 0.
_WIDEST_RATIO = 1e300


@dataclass(frozen=True)
class Edges:
    """`arcs` has a `speaker`, a `listener` and a positive `weight`. `nodes` has those with no link too."""

    nodes: pl.Series
    arcs: pl.DataFrame

    def network(self, names: pl.Series) -> Network:
        """The network of the links whose ends are both among `names`."""
        places = pl.col(_PAIR).replace_strict(names, pl.int_range(len(names), eager=True), default=None)
        arcs = self.arcs.with_columns(places).drop_nulls()
        pairs = arcs.select(_PAIR).to_numpy().astype(np.int64).reshape(-1, 2)
        return Network.of_arcs(len(names), pairs, arcs["weight"].to_numpy())


def read_edges(config: SharingConfig, known: pl.Series | None, notes: list[Diagnostic]) -> Edges:
    """An edge list. If the agents are `known` from data, it may name no others."""
    assert config.edges is not None
    expected = [name for ends in _ENDS for name in ends]
    table = read_table(config.edges, encoding=config.encoding, decimal=config.decimal, expect=expected)
    ends = next((pair for pair in _ENDS if all(map(table.find, pair))), None)
    if ends is None:
        advice = f"start the file with the line `source,target`; its columns are {listed(table.columns)}"
        raise Invalid(f"{table.name} has no columns `source` and `target`", "edges", advice)
    columns = [table[end] for end in ends]
    names = dict(zip(_PAIR, agent_names(columns, config.spellings == "merge", notes), strict=True))
    if known is not None:
        for column, texts in zip(columns, names.values(), strict=True):
            if len(strangers := (~texts.is_in(known.unique().implode())).arg_true()):
                hint = suggest(texts[strangers[0]], known.unique())
                raise column.error(strangers[0], "is not an agent with a tendency in `data`", hint)

    # A row that lacks an end only names an agent, and so needs no weight or type.
    links = pl.DataFrame(names)
    is_link = links.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    link_table = table.filter(is_link)
    weights = _weight_column(link_table, config, notes)
    links = links.filter(is_link).with_columns(weight=1.0 if weights is None else _weights(weights))
    links = links.with_row_index("row")
    back = links.filter(~_one_way(link_table, config)).with_columns(speaker="listener", listener="speaker")
    arcs = pl.concat([links, back])
    if weights is not None:
        _check_repeats(arcs, weights)
    notes += table.notes
    nodes = pl.concat(names.values()).drop_nulls().unique().sort()
    return Edges(nodes, arcs.drop("row").filter(pl.col("weight") > 0))


def _weight_column(table: Table, config: SharingConfig, notes: list[Diagnostic]) -> Column | None:
    if config.weight is not None:
        return None if fold(config.weight) == "none" else table[column_name(table, "weight", config.weight)]
    if name := table.find("weight") or table.find("weights"):
        return table[name] if table[name].texts().count() else None
    read = {"type", "directed", *(end for ends in _ENDS for end in ends)}
    if unread := [name for name in table.columns if fold(name) not in read]:
        message = "took all links to be as strong, since no column is called `weight`"
        advice = f'to weigh them by one of {listed(unread)}, set `weight = "COLUMN"`'
        notes.append(Diagnostic(message, table.name, advice, "note", "unweighted"))
    return None


def _weights(column: Column) -> pl.Series:
    weights = column.numbers()
    for is_bad, problem in (
        (np.isnan(weights), "leaves its link with no weight"),
        (weights < 0, "is negative"),
        (
            (weights > 0) & (weights < weights.max(initial=0) / _WIDEST_RATIO),
            "is too small beside the largest",
        ),
    ):
        if is_bad.any():
            advice = "a weight says how often a link is heard, and 0 is never; `weight = none` ignores them"
            raise column.error(int(is_bad.argmax()), problem, advice)
    return pl.Series(weights)


def _one_way(table: Table, config: SharingConfig) -> pl.Series:
    """Whether each link is directed: by the key, or else by the file."""
    if config.directed is None and (name := table.find("directed")):
        column, one_way = table[name], pl.Series(table[name].bools(), nan_to_null=True) == 1
    elif config.directed is None and (name := table.find("type")):
        column = table[name]
        one_way = (
            column.texts().str.to_lowercase().replace_strict(_TYPES, default=None, return_dtype=pl.Boolean)
        )
    else:
        return pl.repeat(bool(config.directed), len(table), eager=True)
    # A `type` may just as well be `friend` or `colleague`.
    if one_way.any() and one_way.has_nulls():
        advice = "fill it in as the other rows are, or set `directed` for all links"
        raise column.error(
            one_way.is_null().arg_true()[0], "does not say whether its link is directed", advice
        )
    return one_way.fill_null(False)


def _check_repeats(arcs: pl.DataFrame, column: Column) -> None:
    """A link that is listed again counts once, so it must have one weight."""
    firsts = pl.col("row", "weight").first().over(_PAIR).name.prefix("first_")
    clashes = arcs.sort("row").with_columns(firsts).filter(pl.col("weight") != pl.col("first_weight"))
    if len(clashes):
        row, first = clashes.select("row", "first_row").row(0)
        problem = f"differs from {column.shown(first)} for the same link ({column.locate(first)})"
        advice = "give each link one row; if the two ways of a link differ, set `directed = true`"
        raise column.error(row, problem, advice)
