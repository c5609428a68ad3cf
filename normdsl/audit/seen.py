"""What a log holds, as far as warnings about it go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np
import polars as pl

from normdsl.evaluate.batch.bits import Floats
from normdsl.language import core
from normdsl.language.model import Norm, NormSet, Vocabulary
from normdsl.logs.histories import Histories
from normdsl.logs.texts import Texts

# Where values stand in a log: a state's name, or an action's name and the position of an argument.
Source = str | tuple[str, int]


@dataclass(frozen=True)
class TextTest:
    """A norm looks for a quoted `text`, or for the `patterns` of a `like`, in some `sources`. `node` is what does."""

    node: core.Node
    sources: frozenset[Source]
    text: core.Const | None = None
    patterns: tuple[str, ...] = ()

    @property
    def is_id(self) -> bool:
        return self.text is not None and self.text.type is core.Type.ID


def text_tests(norm: Norm, vocabulary: Vocabulary) -> Iterator[TextTest]:
    """Those of a closed sort are left out, since its members are checked as the norm and the log are read."""
    origins = _origins(norm)
    for node in norm.nodes:
        if isinstance(node, core.Event):
            for position, text in enumerate(node.arguments):
                if _is_text(text) and not vocabulary.actions[node.name].parameters[position].sort.members:
                    yield TextTest(node, frozenset({(node.name, position)}), text)
        elif isinstance(node, core.Like):
            yield TextTest(node, _sources(node, origins), patterns=node.patterns)
        elif isinstance(node, core.Compare):
            for text in filter(_is_text, node.children):
                sources = _sources(node, origins)
                states = (vocabulary.states[name] for name in sources if isinstance(name, str))
                if not any(state.sort and state.sort.members for state in states):
                    yield TextTest(node, sources, text)


def _is_text(node: core.Node | None) -> TypeGuard[core.Const]:
    return isinstance(node, core.Const) and isinstance(node.value, str)


def _origins(norm: Norm) -> dict[core.Node, list[core.Node | Source]]:
    """What gives each variable its values: the term of a `let`, or the arguments of actions."""
    origins: defaultdict[core.Node, list[core.Node | Source]] = defaultdict(list)
    for node in norm.nodes:
        if isinstance(node, core.Let):
            origins[node.variable].append(node.value)
    held = set(origins)
    for node in norm.nodes:
        if isinstance(node, core.Event):
            for position, one in enumerate(node.arguments):
                if isinstance(one, core.Var) and one.type is core.Type.TEXT and one not in held:
                    origins[one].append((node.name, position))
        elif isinstance(node, core.DataQuantifier) and node.variable.type is core.Type.TEXT:
            origins[node.variable] += node.places
    return dict(origins)


def _sources(test: core.Node, origins: Mapping[core.Node, list[core.Node | Source]]) -> frozenset[Source]:
    """Where the texts that a test meets may come from, through any variables."""
    found, nodes, unread = set[Source](), set[core.Node](), list[core.Node | Source]([test])
    while unread:
        if isinstance(origin := unread.pop(), str | tuple):
            found.add(origin)
        else:
            fresh = set(core.walk(origin)) - nodes
            nodes |= fresh
            unread += [one for node in fresh for one in origins.get(node, ())]
    return frozenset(found).union(
        one.name for one in nodes if isinstance(one, core.State) and one.type is core.Type.TEXT
    )


@dataclass(frozen=True)
class Seen:
    """Those of a log's parts add up. `words` has the texts of each source in which a norm looks for one."""

    actions: frozenset[str] = frozenset()
    activities: frozenset[str] = frozenset()
    roles: frozenset[str] = frozenset()
    with_gaps: frozenset[Source] = frozenset()
    offsets: bool = False
    words: Mapping[Source, pl.Series] = field(default_factory=dict)

    @staticmethod
    def of(histories: Histories, norms: NormSet) -> Seen:
        present = np.bitwise_or.reduce(histories.action_bits, axis=1)
        flags = np.unpackbits(present, bitorder="little").tolist()
        columns: dict[Source, Floats] = dict(histories.states.items())
        for name, tuples in histories.tuples.items():
            columns |= {(name, position): values for position, values in enumerate(tuples.values)}
        gaps = {source for source, values in columns.items() if np.isnan(values.min(initial=0))}
        if histories.roles is None or histories.roles.codes.min() < 0:
            gaps.add("Role")
        tested = {
            one for norm in norms for test in text_tests(norm, norms.vocabulary) for one in test.sources
        }
        return Seen(
            frozenset(action for action, flag in zip(histories.actions, flags, strict=False) if flag),
            frozenset(histories.activity.names if histories.activity else ()),
            frozenset(histories.roles.names if histories.roles else ()),
            frozenset(gaps),
            histories.offset is not None,
            {source: _texts(histories, columns[source]) for source in tested & columns.keys()},
        )

    def __add__(self, other: Seen) -> Seen:
        words = {**self.words, **other.words}
        for source in self.words.keys() & other.words.keys():
            words[source] = pl.concat([self.words[source], other.words[source]]).unique()
        rest = {name: own | getattr(other, name) for name, own in vars(self).items() if name != "words"}
        return Seen(**rest, words=words)

    def texts_in(self, sources: frozenset[Source]) -> Texts:
        found = [self.words[source] for source in sources if source in self.words]
        return Texts(pl.concat(found).unique() if found else pl.Series(dtype=pl.String))


def _texts(histories: Histories, codes: Floats) -> pl.Series:
    return histories.spellings(pl.Series(codes[codes >= 0]).cast(pl.UInt32).unique())
