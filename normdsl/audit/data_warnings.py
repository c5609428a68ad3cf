"""Warnings about counts that look right: a name that the log lacks, a norm that never applied, and the like."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from normdsl.audit.compliance import Compliance
from normdsl.audit.parts import Part
from normdsl.audit.seen import Seen, Source, TextTest, text_tests
from normdsl.diagnostics import Advice, Diagnostic, Mention, counted, listed
from normdsl.evaluate.batch import bits
from normdsl.language import core
from normdsl.language.lowering.terms import branches
from normdsl.language.model import Norm, NormSet, Verdict, fold, matcher
from normdsl.language.spelling import MOST_COMPARED, letters, slip_for
from normdsl.logs import ids
from normdsl.logs.texts import Texts

_NAMING = core.Action | core.Event | core.Role | core.Agents | core.Compare | core.Like


class DataWarnings:
    """`misspelt` maps each norm that names something absent, where the log has nearly that name, to the name."""

    def __init__(
        self,
        norms: NormSet,
        compliance: Mapping[str, Compliance],
        seen: Seen,
        overruns: Mapping[str, int],
        coverage: str,
    ) -> None:
        self.norms = norms
        self.compliance = compliance
        self.seen = seen
        self.misspelt: dict[str, str] = {}
        self._texts: dict[frozenset[Source], Texts] = {}
        self.notes = (
            *self._absent_names(),
            *self._absent_texts(),
            *self._unmatched_patterns(),
            *self._near_misses(),
            *self._never_applied(coverage),
            *self._unclosed(overruns),
        )

    @cached_property
    def _users_of(self) -> dict[core.Node, list[str]]:
        """The names of the norms that have each node."""
        users: dict[core.Node, list[str]] = {}
        for norm in self.norms:
            for node in norm.nodes:
                if isinstance(node, _NAMING):
                    users.setdefault(node, []).append(norm.name)
                if isinstance(node, core.Event):
                    users.setdefault(core.Action(node.name), []).append(norm.name)
        return users

    @cached_property
    def _tests(self) -> list[TextTest]:
        return list(
            dict.fromkeys(test for norm in self.norms for test in text_tests(norm, self.norms.vocabulary))
        )

    def _texts_of(self, test: TextTest) -> Texts:
        """The texts that a test may meet."""
        if test.sources not in self._texts:
            self._texts[test.sources] = self.seen.texts_in(test.sources)
        # An `if` may give a text that the log does not have.
        chosen = (one for node in core.walk(test.node) if isinstance(node, core.If) for one in branches(node))
        own = [node.value for node in chosen if isinstance(node, core.Const) and isinstance(node.value, str)]
        found = self._texts[test.sources]
        return Texts(pl.concat([pl.Series(own), found.spelt])) if own else found

    def _absent_names(self) -> Iterator[Diagnostic]:
        vocabulary, seen = self.norms.vocabulary, self.seen
        nodes = self._users_of
        undeclared = _others(seen.activities, list(vocabulary.actions))
        absent = [node for node in nodes if isinstance(node, core.Action) and node.name not in seen.actions]
        for action in absent:
            yield self._absent("action", action.name, undeclared, action)
        roles = {
            node: node.names if isinstance(node, core.Role) else node.roles
            for node in nodes
            if isinstance(node, core.Role | core.Agents)
        }
        if roles:
            strangers, present = _others(seen.roles, list(vocabulary.roles)), set(map(fold, seen.roles))
            for name in dict.fromkeys(chain(*roles.values())):
                if fold(name) not in present and slip_for(name, strangers):
                    yield self._absent(
                        "role", name, strangers, *(node for node in roles if name in roles[node])
                    )
            if strangers:
                message = (
                    f"the log has roles that are not declared, and so match no `Role`: {listed(strangers)}"
                )
                yield Diagnostic(message, severity="note", code="undeclared-role")

    def _absent_texts(self) -> Iterator[Diagnostic]:
        def as_matched(test: TextTest) -> pl.Series:
            texts = self._texts_of(test)
            return texts.spelt if test.is_id else texts.folded

        sought = [(str(test.text.value), test) for test in self._tests if test.text]
        named = pl.Series([text for text, _ in sought], dtype=pl.String)
        lacking: dict[str, list[TextTest]] = {}
        for (text, test), as_id in zip(sought, ids.canonical(named), strict=True):
            if as_matched(test).index_of(as_id if test.is_id else text) is None:
                lacking.setdefault(text, []).append(test)
        for text, tests in lacking.items():
            others = self._texts_of(tests[0]).spelt.filter(~as_matched(tests[0]).is_in(named.implode()))
            yield self._absent("text", text, Texts(others.sort()), *(test.node for test in tests))

    def _absent(self, kind: str, name: str, others: Sequence[str], *nodes: core.Node) -> Diagnostic:
        users = list(dict.fromkeys(user for node in nodes for user in self._users_of[node]))
        slip = slip_for(name, others)
        advice = f"the log also has {listed(others, 8)}" if others else None
        if slip:
            advice = f"the log has `{slip}`: is that what is meant?"
            self.misspelt.update(dict.fromkeys(users, name))
        message = f"the {kind} `{name}` never occurs in the log; it is used by {listed(users, 4)}"
        declared = self.norms.vocabulary.actions.get(name) if kind == "action" else None
        if kind == "text":
            # A state's other values may be people's names.
            return Diagnostic(message, severity="warning", code="absent-name", detail=advice)
        return Diagnostic(
            message, declared.span if declared and slip else None, advice, "warning", "absent-name"
        )

    def _unmatched_patterns(self) -> Iterator[Diagnostic]:
        """A class of drugs may well list some that the log lacks, so one pattern of several must look like a slip."""
        for like in (test for test in self._tests if test.patterns):
            users, folded = self._users_of[like.node], self._texts_of(like).folded
            idle = [pattern for pattern in like.patterns if not any(map(matcher([pattern]).match, folded))]
            texts = " ".join(folded.bottom_k(MOST_COMPARED if idle else 0))
            words = sorted(set(re.findall(r"\w+", texts)))
            all_idle = len(idle) == len(like.patterns)
            for pattern in idle:
                stem = pattern.strip("*")
                slip = slip_for(stem, [word for word in words if word != stem])
                if slip and all_idle:
                    self.misspelt.update(dict.fromkeys(users, pattern))
                if slip or all_idle:
                    message = f"the pattern `{pattern}` matches no text in the log; it is used by {listed(users, 4)}"
                    advice = (
                        None if slip else "a pattern matches a whole text, and `*` is any run of characters"
                    )
                    near = f"the log has `{slip}`: is that what is meant?" if slip else None
                    yield Diagnostic(message, None, advice, "warning", "absent-name", detail=near)

    def _near_misses(self) -> Iterator[Diagnostic]:
        """The log's actions that differ only in punctuation from one that it has too, such as `Order.`."""
        meant = {letters(name): name for name in self.seen.actions if letters(name)}
        for name in _others(self.seen.activities, list(self.norms.vocabulary.actions))[:MOST_COMPARED]:
            if action := meant.get(letters(name)):
                message = f"the log's {name!r} is not read as the action `{action}`"
                advice = "if it is meant, correct the log; if not, declare it too"
                yield Diagnostic(message, None, advice, "warning", "near-miss")

    def _never_applied(self, coverage: str) -> Iterator[Diagnostic]:
        if idle := [name for name, one in self.compliance.items() if one.counts.total == 0]:
            message = f"never applied, so nothing is known of compliance: {listed(idle)}"
            yield Diagnostic(message, None, coverage, "warning", "never-applied")

    @staticmethod
    def _unclosed(overruns: Mapping[str, int]) -> Iterator[Diagnostic]:
        for name, count in overruns.items():
            if count:
                periods = counted(count, "violated period")
                message = f"`{name}` has {periods} after an agent's last step, because its `until` never came"
                advice = (
                    "name every way that the duty ends, or end it with the history: `until (... or last)`"
                )
                yield Diagnostic(message, None, advice, "warning", "unclosed-duty")


def overrun(norm: Norm, part: Part) -> int:
    """How many of a periodic duty's violated periods start after the last step of their history."""
    judgement, histories = part.judge(norm), part.histories
    lasts = np.repeat(histories.time[histories.starts[1:] - 1], np.diff(judgement.starts))
    return bits.count(judgement.verdicts[Verdict.VIOLATED] & bits.pack(judgement.time > lasts))


def ungrouped(column: str, groups: pl.DataFrame) -> Iterator[Diagnostic]:
    """A breakdown says little if its column is mostly empty at the steps that were judged."""
    verdicts = pl.sum_horizontal(map(str, Verdict))
    mostly = 2 * verdicts.filter(pl.col("group").is_null()).sum() > verdicts.sum()
    if names := groups.filter(mostly.over("norm"))["norm"].unique(maintain_order=True).to_list():
        message = f"`{column}` is missing at most of the steps judged by {listed(names, 4)}"
        advice = f'if a value holds until the next, declare `state NAME: text from "{column}" carried`'
        if column == "role":
            advice = Advice("name the column of roles with ", Mention("role"))
        yield Diagnostic(message, None, advice, "warning", "missing-group")


def _others(written: frozenset[str], declared: Sequence[str]) -> list[str]:
    known = set(map(fold, declared))
    return sorted(name for name in written if fold(name) not in known)
