"""The `edges` of a stage, as a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, listed, suggest
from normdsl.language.model import fold
from normdsl.logs.columns import Column
from normdsl.logs.tables import Table, read_table
from normdsl.networks.columns import agent_names, named_column
from normdsl.networks.config import NetworkKeys
from normdsl.networks.network import Network
from normdsl.runner.config.base import Invalid

_ENDS = (("source", "target"), ("from", "to"))
_PAIR = ("speaker", "listener")
# Gephi's words for a link's `type`, and whether each is one-way.
_TYPES = {"directed": True, "undirected": False}
# Weights are divided by the largest, which must leave the least above 0.
_WIDEST_RATIO = 1e300


@dataclass(frozen=True)
class Edges:
    """`arcs` has a `speaker`, a `listener` and a positive `weight`. `nodes` has those with no link too.

    `ends` has the file's two columns of agents, each with the ids that were read from it.
    """

    nodes: pl.Series
    arcs: pl.DataFrame
    ends: list[tuple[Column, pl.Series]]

    def check_among(self, known: pl.Series, problem: str, advice: str | None = None) -> None:
        """Raise an error at the first cell whose id is not `known`."""
        known = known.unique(maintain_order=True)
        for column, ids in self.ends:
            if len(strangers := (~ids.is_in(known.implode())).arg_true()):
                stranger = ids[strangers[0]]
                # A number is no misspelling of the one beside it.
                hint = advice if stranger.isdigit() else suggest(stranger, known, advice)
                raise column.error(strangers[0], problem, hint)

    def ids_of(self, names: Sequence[str], notes: list[Diagnostic]) -> pl.Series:
        """What the file calls each of these agents: its name, or else its number."""
        ids, count = pl.Series(names, dtype=pl.String), len(names)
        is_named = self.nodes.is_in(ids.implode())
        is_number = self.nodes.str.contains(r"^-?\d+$")
        if is_named.all() or is_named.sum() >= is_number.sum():
            advice = f"call all agents by name, such as `{names[0]}`, or all by a number from 1 to {count:,}"
            self.check_among(ids, "is not the name of an agent", advice)
            return ids
        first = 0 if "0" in self.nodes else 1
        ids = pl.int_range(first, first + count, eager=True).cast(pl.String)
        since = ", since the file has a 0" if first == 0 else ""
        advice = f"the {count:,} agents are numbered from {first} to {ids[-1]}{since}"
        self.check_among(ids, "is not the number of an agent", advice)
        if first == 1 and ids[-1] not in self.nodes:
            message = f"took the agents to be numbered from 1, as the file has neither 0 nor {count}"
            advice = "if they are numbered from 0, add a row with 0 as its `source` and no `target`"
            notes.append(Diagnostic(message, self.ends[0][0].sheet.name, advice, "warning", "numbering"))
        return ids

    def network(self, names: pl.Series) -> Network:
        """The network of the links whose ends are both among `names`."""
        places = pl.col(_PAIR).replace_strict(names, pl.int_range(len(names), eager=True), default=None)
        arcs = self.arcs.with_columns(places).drop_nulls()
        pairs = arcs.select(_PAIR).to_numpy().astype(np.int64).reshape(-1, 2)
        return Network.of_arcs(len(names), pairs, arcs["weight"].to_numpy())


def read_edges(keys: NetworkKeys, notes: list[Diagnostic]) -> Edges:
    """The links in the file of `edges`. What there is to say of the file goes into `notes`."""
    assert keys.edges is not None
    expected = [name for ends in _ENDS for name in ends]
    table = read_table(keys.edges, encoding=keys.encoding, decimal=keys.decimal, expect=expected)
    ends = next((pair for pair in _ENDS if all(map(table.find, pair))), None)
    if ends is None:
        advice = f"start the file with the line `source,target`; its columns are {listed(table.columns)}"
        raise Invalid(f"{table.name} has no columns `source` and `target`", "edges", advice)
    columns = [table[end] for end in ends]
    names = dict(zip(_PAIR, agent_names(columns, keys.spellings == "merge", notes), strict=True))

    # A row that lacks an end only names an agent, and so needs no weight or type.
    links = pl.DataFrame(names)
    is_link = links.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    link_table = table.filter(is_link)
    weights = _weight_column(link_table, keys, notes)
    links = links.filter(is_link).with_columns(weight=1.0 if weights is None else _weights(weights))
    links = links.with_row_index("row")
    back = links.filter(~_one_way(link_table, keys)).with_columns(speaker="listener", listener="speaker")
    arcs = pl.concat([links, back])
    if weights is not None:
        _check_repeats(arcs, weights)
    notes += table.notes
    nodes = pl.concat(names.values()).drop_nulls().unique().sort()
    return Edges(
        nodes, arcs.drop("row").filter(pl.col("weight") > 0), list(zip(columns, names.values(), strict=True))
    )


def _weight_column(table: Table, keys: NetworkKeys, notes: list[Diagnostic]) -> Column | None:
    if keys.weight is not None:
        return None if fold(keys.weight) == "none" else table[named_column(table, "weight", keys.weight)]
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
            advice = "a weight says how often a link is used, and 0 is never; `weight = none` ignores them"
            raise column.error(int(is_bad.argmax()), problem, advice)
    return pl.Series(weights)


def _one_way(table: Table, keys: NetworkKeys) -> pl.Series:
    """Whether each link is directed: by the key, or else by the file."""
    if keys.directed is None and (name := table.find("directed")):
        column, one_way = table[name], pl.Series(table[name].bools(), nan_to_null=True) == 1
    elif keys.directed is None and (name := table.find("type")):
        column = table[name]
        one_way = (
            column.texts().str.to_lowercase().replace_strict(_TYPES, default=None, return_dtype=pl.Boolean)
        )
    else:
        return pl.repeat(bool(keys.directed), len(table), eager=True)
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
