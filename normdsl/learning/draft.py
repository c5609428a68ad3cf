"""From findings to a file: written, compiled, pruned and counted, so that what is reported is of the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import polars as pl

from normdsl.diagnostics import Advice, Diagnostic, Mention, Source, counted, listed
from normdsl.evaluate.batch.bits import Bits
from normdsl.language.loader import parse
from normdsl.language.model import Norm, NormSet
from normdsl.language.printer import percent
from normdsl.language.syntax.formatter.text import formatted
from normdsl.learning import figures, overlap
from normdsl.learning.discover import VettedRule
from normdsl.learning.reading import LogSchema
from normdsl.learning.rules import Rule
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps
from normdsl.learning.wording import Wording
from normdsl.learning.writing import Entry, Writer

_SOLVER_SECONDS = 3.0
_CLEARLY_LESS = 0.1
_NAME = "found.norm"
_TEXTS = dict.fromkeys(["name", "kind", "title", "formula"], pl.String)
_SUPPORT: dict[str, Any] = {
    **dict.fromkeys(["lift", "z", "posterior"], pl.Float64),
    **dict.fromkeys(["rivals", "clashes"], pl.List(pl.String)),
}
_RATES = ("occasions", "satisfied", "too_recent", "rate", "low", "high")


class Draft:
    """`norms` and `habits` are compiled from the text that is written for them.

    They are worded by the steps that were `searched`, and counted on the `steps` as `check` reads them.
    """

    def __init__(
        self,
        findings: Sequence[VettedRule],
        habits: Sequence[Rule],
        steps: Steps,
        searched: Steps,
        reading: LogSchema,
        settings: LearnOptions,
    ) -> None:
        self.steps, self._searched, self._settings = steps, searched, settings
        self.notes: list[Diagnostic] = []
        self._wording = Wording(reading.scope.vocabulary, searched)
        self._writer = Writer(reading.scope.vocabulary, steps.histories.clock, reading.blocks)
        rules = [*(finding.rule for finding in findings), *habits]
        entries = [
            Entry.of(rule, self._wording.name(rule), self._wording.title(rule), searched) for rule in rules
        ]
        self._entries = {entry.name: entry for entry in entries}
        self._rules = dict(zip(self._entries, rules, strict=True))
        self._findings = dict(zip(self._entries, findings, strict=False))
        self.norms = self._pruned(entries[: len(findings)])
        self.habits = self._pruned(entries[len(findings) :])
        if (spare := len(self.norms) - settings.most) > 0:
            message = f"left out {counted(spare, 'more norm')} with less evidence"
            self.notes.append(
                Diagnostic(message, help=Advice(Mention("most"), " sets how many are kept"), severity="note")
            )
        self.norms, self.habits = self.norms[: settings.most], self.habits[: settings.most]
        # People follow norms that can clash. The file says so, and allows it among its own norms.
        kept = {norm.name: self._rules[norm.name] for norm in self.norms}
        self._clashes = overlap.may_clash(kept)
        for name in self._clashes:
            allow = [f"conflict with {other}" for other in overlap.may_join(name, kept, self._clashes)]
            self._entries[name] = replace(self._entries[name], allow=allow)

    def _compiled(self, entries: Sequence[Entry]) -> NormSet:
        return parse(self._writer.file(entries), _NAME)

    def _pruned(self, entries: Sequence[Entry]) -> list[Norm]:
        """Less those that others imply. The solver is asked only where their shapes leave that open."""
        norms, implied = self._compiled(entries), set[str]()
        for group in overlap.may_imply({norm.name: self._rules[norm.name] for norm in norms}):
            from normdsl.solver.implication import prune

            kept = [norms[name] for name in group if name not in implied]
            implied.update(prune(kept, norms.vocabulary, seconds=_SOLVER_SECONDS))
        return [norm for norm in norms if norm.name not in implied]

    def tables(
        self, held_out: Bits, periods: Mapping[str, Bits], written: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Of the norms, of the habits, and of the norms in each period."""
        rates = figures.rates([*self.norms, *self.habits], self.steps, [self.steps.within, held_out])
        whole, apart = (rates.filter(group=group).rename({"norm": "name"}) for group in (0, 1))
        apart = apart.select("name", held_out="rate", held_out_occasions="occasions", held_out_high="high")
        by_period = figures.by_period(
            self.norms if len(periods) > 1 else [], self.steps, periods, self._settings
        )
        changes = figures.changes(by_period)

        def table(norms: Sequence[Norm], *columns: str) -> pl.DataFrame:
            names = [norm.name for norm in norms]
            rows = [
                (n, self._rules[n].kind, (e := self._entries[n]).title, self._writer.formula(e))
                for n in names
            ]
            sources = [
                [one for one, practice in written["name", "practice"].rows() if n in practice] for n in names
            ]
            described = pl.DataFrame(rows, _TEXTS, orient="row")
            counted = described.join(whole.select("name", *columns), "name", maintain_order="left")
            given = pl.Series([self._rules[name].norm is not None for name in names], dtype=pl.Boolean)
            return counted.with_columns(given=given, written=pl.Series(sources, dtype=pl.List(pl.String)))

        support = pl.DataFrame([self._support(norm.name) for norm in self.norms], _SUPPORT, orient="row")
        summary = (
            table(self.norms, *_RATES, "elsewhere").join(apart, "name", maintain_order="left").hstack(support)
        )
        self.notes += self._warnings(summary)
        change = pl.Series([changes.get(norm.name) for norm in self.norms], dtype=pl.String)
        return (
            summary.drop("held_out_high").with_columns(change=change),
            table(self.habits, *_RATES),
            by_period,
        )

    def _warnings(self, summary: pl.DataFrame) -> Iterator[Diagnostic]:
        weaker = summary.filter(
            pl.col("held_out_occasions") >= FEWEST_OCCASIONS,
            pl.col("held_out_high") < pl.col("rate") - _CLEARLY_LESS,
        )
        if len(weaker):
            message = f"the agents that were held out keep these clearly less: {listed(weaker['name'])}"
            yield Diagnostic(message, severity="warning")
        if (self._searched.gaps() == 0).any():
            usual = figures.rates(self.norms, self._searched, [self._searched.within])
            both = summary.join(usual.select(name="norm", usual="rate"), "name", maintain_order="left")
            if names := listed(both.filter(pl.col("high") < pl.col("usual") - _CLEARLY_LESS)["name"]):
                message = f"rows of one time are not in their usual order, which lowers the rates of {names}"
                advice = "the rates are counted in the file's order, so sort such rows as they happened"
                yield Diagnostic(message, help=advice, severity="warning")

    def _support(self, name: str) -> tuple[Any, ...]:
        effect, choice = self._findings[name].effect, self._findings[name].choice
        rivals = [f"{self._wording.title(rule)} ({share:.2f})" for rule, share in choice.rivals]
        return (
            effect.lift,
            effect.z,
            choice.posterior,
            rivals,
            self._clashes.get(name, []),
        )

    def finish(self, summary: pl.DataFrame, habits: pl.DataFrame, log_name: str) -> tuple[str, NormSet]:
        """The file's text, with the figures as comments, and its norms."""
        histories = self.steps.histories
        preface = [
            f"Learnt from {PurePath(log_name).name}: {len(histories):,} steps of {len(histories.agents):,} agents.",
            "These look like norms. A log cannot prove that they are: a cause that it does not record looks the same.",
        ]
        entries, usual = (
            [replace(self._entries[row["name"]], comments=list(_comments(row))) for row in table.to_dicts()]
            for table in (summary, habits)
        )
        text = formatted(Source(_NAME, self._writer.file(entries, preface, usual)))
        return text, parse(text, _NAME)


def _comments(row: Mapping[str, Any]) -> Iterator[str]:
    kept = f"on {row['satisfied']:,} of {row['occasions']:,} occasions"
    if "posterior" not in row:
        yield f"kept {kept}"
        return
    yield f"Kept {kept}: {percent(row['rate'])} ({percent(row['low'])} to {percent(row['high'])})."
    if row["too_recent"]:
        yield f"{row['too_recent']:,} more are too recent to count."
    held_out = "" if row["held_out"] is None else f"Held-out agents {percent(row['held_out'])}. "
    yield f"{held_out}Where it does not apply {percent(row['elsewhere'])}. Score {row['posterior']:.2f}."
    yield from (f"Nearly as likely: {rival}." for rival in row["rivals"])
    if row["change"]:
        yield f"It {row['change']}."
    if row["clashes"]:
        yield f"It forbids what {' and '.join(row['clashes'])} may ask for at the same time."
