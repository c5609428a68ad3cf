"""One order for a log's steps, whatever the order of its rows, so that samples and draws fall on the same steps.

Agents are sorted by id. Steps of one time are put in the order that their actions usually have at different times,
by the directly-follows counts of process mining, and otherwise in a random order that depends on their contents alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.core import Node, Type
from normdsl.language.model import Vocabulary, fold
from normdsl.learning.atoms import holds_ids
from normdsl.learning.steps import overlaps
from normdsl.logs.histories import Histories

# One action usually comes before another if it directly precedes it so many times as often as the reverse.
_CLEAR_ORDER = 3


def canonical(
    histories: Histories, vocabulary: Vocabulary, actions: Sequence[Node], keep_ties: bool
) -> Histories:
    """The log in that order, less its steps at stray times. Only the `actions` are asked for their usual order."""
    histories = _by_agent(_with_sorted_words(histories, vocabulary))
    opens = np.diff(histories.time, prepend=0) != 0
    opens[histories.starts[:-1]] = True
    if keep_ties or opens.all():
        return histories
    evaluator, moment = Evaluator(histories), opens.cumsum() - 1
    tied = np.flatnonzero(np.bincount(moment)[moment] > 1)
    by_content = _by_content(evaluator, tied, moment)
    draws = np.random.default_rng(0).random(len(tied))
    ranks = _predecessors(evaluator, actions, by_content, moment)
    order = np.arange(len(histories))
    order[tied] = by_content[np.lexsort((ranks + draws, moment[tied]))]
    return histories.take(order, histories.starts, histories.agents)


def _ranks(words: Sequence[str]) -> Indices:
    """Each word's place in alphabetical order, and then -1, which is the code of a missing one."""
    order = sorted(range(len(words)), key=lambda code: fold(words[code]))
    return np.append(np.argsort(order), -1)


def _with_sorted_words(histories: Histories, vocabulary: Vocabulary) -> Histories:
    ranks = _ranks(histories.words)
    recoded = np.where(ranks < 0, np.nan, ranks)
    texts = {
        name: recoded[np.nan_to_num(codes, nan=-1).astype(np.int64)]
        for name, codes in histories.states.items()
        if vocabulary.states[name].type is Type.TEXT and not holds_ids(vocabulary.states[name])
    }
    return replace(histories, states={**histories.states, **texts}, words=sorted(histories.words, key=fold))


def _by_agent(histories: Histories) -> Histories:
    agents = histories.agents.cast(pl.String).arg_sort().to_numpy()
    sizes = np.diff(histories.starts)[agents]
    steps = ranges.joined(histories.starts[agents], sizes)
    if (strays := histories.strays()) is not None:
        sizes = np.add.reduceat(~strays, histories.starts[:-1], dtype=np.int64)[agents]
        agents, sizes, steps = agents[sizes > 0], sizes[sizes > 0], steps[~strays[steps]]
    starts = np.append(0, sizes.cumsum())
    return replace(histories, usual=None).take(steps, starts, histories.agents.gather(agents))


def _by_content(evaluator: Evaluator, tied: Indices, moment: Indices) -> Indices:
    """The tied steps, with those of each moment sorted by all that a norm can read of them."""
    histories = evaluator.histories
    columns = [pl.Series(moment[tied])]
    for name in sorted(histories.actions, key=fold):
        columns.append(pl.Series(_done(evaluator, core.Action(name))[tied]))
    columns += [pl.Series(histories.states[name][tied]) for name in sorted(histories.states)]
    if histories.roles is not None:
        columns.append(pl.Series(_ranks(histories.roles.names)[histories.roles.codes[tied]]))
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return tied.take(frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy())


def _predecessors(evaluator: Evaluator, actions: Sequence[Node], tied: Indices, moment: Indices) -> Indices:
    """For each tied step, how many of the actions at its moment usually come before its own."""
    counts = np.zeros(len(tied), dtype=np.int64)
    if not actions:
        return counts
    present = np.zeros((len(actions), moment[-1] + 1), dtype=np.bool_)
    for row, action in zip(present, actions, strict=True):
        row[moment[_done(evaluator, action)]] = True
    goes_on = np.ones(present.shape[1], dtype=np.bool_)
    goes_on[moment[evaluator.histories.starts[1:] - 1]] = False
    now = np.array([bits.pack(row) for row in present])
    then = np.array([bits.from_later(row, 1) for row in now]) & bits.pack(goes_on)
    follows, together = overlaps(now, then), overlaps(now, now)
    # Actions that are mostly recorded together have too few other times to tell their order by.
    before = (follows > together) & (follows >= _CLEAR_ORDER * follows.T)
    for action, earlier in zip(actions, before.T, strict=True):
        own = np.flatnonzero(_done(evaluator, action)[tied])
        counts[own] += present[np.ix_(earlier, moment[tied[own]])].sum(axis=0)
    return counts


def _done(evaluator: Evaluator, action: Node) -> Flags:
    return bits.unpack(evaluator.truth(action).true, evaluator.size)
