"""Reasons to doubt a count that looks right: a name that the log lacks, a norm that never applied, and the like."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from normdsl.diagnostics import Diagnostic, listed
from normdsl.evaluate.counts import Counts
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Norm, NormSet, fold

_MOST_COMPARED = 20_000


@dataclass(frozen=True)
class Seen:
    """What a log holds, as far as doubts about it go. Those of its parts add up."""

    actions: frozenset[str] = frozenset()
    activities: frozenset[str] = frozenset()
    roles: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    with_gaps: frozenset[str] = frozenset()
    offsets: bool = False

    @staticmethod
    def of(histories: Histories) -> Seen:
        present = np.bitwise_or.reduce(histories.action_bits, axis=1)
        flags = np.unpackbits(present, bitorder="little").tolist()
        gaps = {name for name, values in histories.states.items() if np.isnan(values.min())}
        if histories.roles is None or histories.roles.codes.min() < 0:
            gaps.add("Role")
        return Seen(
            frozenset(action for action, flag in zip(histories.actions, flags, strict=False) if flag),
            frozenset(histories.activity.names if histories.activity else ()),
            frozenset(histories.roles.names if histories.roles else ()),
            frozenset(histories.words),
            frozenset(gaps),
            histories.offset is not None,
        )

    def __add__(self, other: Seen) -> Seen:
        return Seen(*(names | getattr(other, field) for field, names in vars(self).items()))


class Doubts:
    """`misspelt` maps each norm that names something absent, where the log has nearly that name, to the name."""

    def __init__(self, norms: NormSet, counts: dict[str, Counts], seen: Seen) -> None:
        self.norms = norms
        self.counts = counts
        self.seen = seen
        self.misspelt: dict[str, str] = {}
        self.notes = (*self._absent_names(), *self._never_applied(), *self._lacking_values(), *self._ties())

    def _users(self, *nodes: core.Node) -> list[Norm]:
        return [norm for norm in self.norms if not set(nodes).isdisjoint(core.walk(*norm.formulas))]

    def _absent_names(self) -> Iterator[Diagnostic]:
        vocabulary, seen = self.norms.vocabulary, self.seen
        nodes = list(core.walk(*(formula for norm in self.norms for formula in norm.formulas)))
        undeclared = _others(seen.activities, list(vocabulary.actions))
        absent = [node for node in nodes if isinstance(node, core.Action) and node.name not in seen.actions]
        for action in absent:
            yield self._absent("action", action.name, undeclared, action)
        if roles := [node for node in nodes if isinstance(node, core.Role)]:
            strangers, present = _others(seen.roles, list(vocabulary.roles)), set(map(fold, seen.roles))
            for name in dict.fromkeys(name for role in roles for name in role.names):
                if fold(name) not in present and _slip_for(name, strangers):
                    yield self._absent(
                        "role", name, strangers, *(role for role in roles if name in role.names)
                    )
            if strangers:
                message = (
                    f"the log has roles that are not declared, and so match no `Role`: {listed(strangers)}"
                )
                yield Diagnostic(message, severity="note", code="undeclared-role")
        texts = [node for node in nodes if isinstance(node, core.Const) and isinstance(node.value, str)]
        words = set(map(fold, seen.words)) if texts else set()
        for text in (text for text in texts if text.value not in words):
            yield self._absent(
                "text", str(text.value), _others(seen.words, [str(t.value) for t in texts]), text
            )

    def _absent(self, kind: str, name: str, others: Sequence[str], *nodes: core.Node) -> Diagnostic:
        users, slip = self._users(*nodes), _slip_for(name, others)
        advice = f"the log also has {listed(others, 8)}" if others else None
        if slip:
            advice = f"the log has `{slip}`: is that what is meant?"
            self.misspelt.update({norm.name: name for norm in users})
        message = (
            f"the {kind} `{name}` never occurs in the log; it is used by {listed((n.name for n in users), 4)}"
        )
        declared = self.norms.vocabulary.actions.get(name) if kind == "action" else None
        return Diagnostic(
            message, declared.span if declared and slip else None, advice, "warning", "absent-name"
        )

    def _never_applied(self) -> Iterator[Diagnostic]:
        if idle := [name for name, counts in self.counts.items() if counts.total == 0]:
            message = f"never applied, so nothing is known of compliance: {listed(idle)}"
            yield Diagnostic(message, severity="warning", code="never-applied")

    def _lacking_values(self) -> Iterator[Diagnostic]:
        states = self.norms.vocabulary.states
        for norm in self.norms:
            if not (lacking := self.counts[norm.name].lacking_values):
                continue
            nodes = list(core.walk(*norm.formulas))
            gaps = [
                states[n.name] for n in nodes if isinstance(n, core.State) and n.name in self.seen.with_gaps
            ]
            columns = list(dict.fromkeys(state.column for state in gaps))
            causes = [f"values are missing in {listed(columns)}"] if gaps else []
            if "Role" in self.seen.with_gaps and any(isinstance(node, core.Role) for node in nodes):
                causes.append("the role is missing")
            cause = " or ".join(causes) or "a term has no value, such as `prior` at a first step"
            advice = f"ask for `known({f'{norm.agent}.{gaps[0].name}' if gaps else '...'})` in the condition"
            if gaps and not all(state.carried for state in gaps):
                advice += ", or declare the state `carried` if a value holds until the next"
            message = f"`{norm.name}` has {lacking:,} undecided verdict{'s' * (lacking > 1)} because {cause}"
            mostly = self.counts[norm.name].mostly_lacking_values
            yield Diagnostic(message, None, advice, "warning" if mostly else "note", "missing-values")

    def _ties(self) -> Iterator[Diagnostic]:
        if tied := {
            name: counts.tie_dependent for name, counts in self.counts.items() if counts.tie_dependent
        }:
            total = sum(tied.values())
            verdicts = f"{total:,} verdict{'s' * (total > 1)} of {listed(tied, 4)}"
            message = f"the order of tied rows, which have the same time, decides {verdicts}"
            advice = (
                'file order was used; to make such rows one step, pass `--step time` or set `step = "time"`'
            )
            yield Diagnostic(message, None, advice, "warning", "tied-rows")


def _others(written: frozenset[str], declared: Sequence[str]) -> list[str]:
    known = set(map(fold, declared))
    return sorted(name for name in written if fold(name) not in known)


def _slip_for(name: str, others: Sequence[str]) -> str | None:
    """One of the others that differs as a slip of the pen does, and not as `Release A` does from `Release B`."""

    def marks(text: str) -> list[str]:
        return re.findall(r"\d+|\b\w{1,2}\b", text)

    target = fold(name)
    spellings = {fold(other): other for other in others[:_MOST_COMPARED]}
    squeezed = {re.sub(r"[\W_]", "", spelling): other for spelling, other in spellings.items()}
    close = difflib.get_close_matches(target, spellings, n=3, cutoff=0.8)
    slips = (spellings[match] for match in close if marks(match) == marks(target))
    return squeezed.get(re.sub(r"[\W_]", "", target)) or next(slips, None)
