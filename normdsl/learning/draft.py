"""From findings to a file: named, pruned, counted and written, so that what is reported is of the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, NamedTuple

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
from normdsl.learning.writing import FILE_NAME, Entry, Writer

_SOLVER_SECONDS = 3.0
_CLEARLY_LESS = 0.1
_TEXTS = dict.fromkeys(["name", "kind", "title", "formula"], pl.String)
_SUPPORT: dict[str, pl.DataType | type[pl.DataType]] = {
    **dict.fromkeys(["lift", "z", "posterior"], pl.Float64),
    **dict.fromkeys(["rivals", "clashes"], pl.List(pl.String)),
}
_RATES = ("occasions", "satisfied", "too_recent", "rate", "low", "high")


@dataclass(frozen=True)
class Tables:
    """The figures of the norms, of the habits, and of the norms in each period."""

    summary: pl.DataFrame
    habits: pl.DataFrame
    periods: pl.DataFrame


class _Support(NamedTuple):
    """The evidence for a norm: a row of the columns in `_SUPPORT`."""

    lift: float
    z: float
    posterior: float
    rivals: list[str]
    clashes: Sequence[str]


class Draft:
    """`norms` and `habits` have the formulas that the file will have.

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
        self._writer = Writer(reading)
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
            others = list(overlap.may_join(name, kept, self._clashes))
            self._entries[name] = replace(self._entries[name], may_clash=others)

    def _pruned(self, entries: Sequence[Entry]) -> list[Norm]:
        """Less those that others imply. The solver is asked only where their shapes leave that open."""
        norms = {entry.name: entry.norm(self.steps.histories.clock) for entry in entries}
        vocabulary, implied = self._writer.vocabulary(entries), set[str]()
        for group in overlap.may_imply({name: self._rules[name] for name in norms}):
            from normdsl.solver.implication import prune

            kept = [norms[name] for name in group if name not in implied]
            implied.update(prune(kept, vocabulary, seconds=_SOLVER_SECONDS))
        return [norm for name, norm in norms.items() if name not in implied]

    def tables(self, held_out: Bits, periods: Mapping[str, Bits], written: pl.DataFrame) -> Tables:
        """`written` is the table of the user's own norms, each with the learnt ones that match it."""
        rates = figures.rates([*self.norms, *self.habits], self.steps, [self.steps.within, held_out])
        whole, apart = (rates.filter(group=group).rename({"norm": "name"}) for group in (0, 1))
        apart = apart.select("name", held_out="rate", held_out_occasions="occasions", held_out_high="high")
        by_period = figures.by_period(
            self.norms if len(periods) > 1 else [], self.steps, periods, self._settings
        )
        changes = figures.changes(by_period)
        support = pl.DataFrame([self._support(norm.name) for norm in self.norms], _SUPPORT, orient="row")
        summary = self._table(self.norms, whole.select("name", *_RATES, "elsewhere"), written)
        summary = summary.join(apart, "name", maintain_order="left").hstack(support)
        self.notes += self._warnings(summary)
        change = pl.Series([changes.get(norm.name) for norm in self.norms], dtype=pl.String)
        return Tables(
            summary=summary.drop("held_out_high").with_columns(change=change),
            habits=self._table(self.habits, whole.select("name", *_RATES), written),
            periods=by_period,
        )

    def _table(self, norms: Sequence[Norm], rates: pl.DataFrame, written: pl.DataFrame) -> pl.DataFrame:
        """A row for each norm: its texts, its rates, whether it was given, and the written norms that it matches."""
        entries = [self._entries[norm.name] for norm in norms]
        texts = [
            (entry.name, self._rules[entry.name].kind, entry.title, self._writer.rule(entry).text)
            for entry in entries
        ]
        practices = written["name", "practice"].rows()
        sources = [[name for name, practice in practices if norm.name in practice] for norm in norms]
        given = pl.Series([self._rules[norm.name].norm is not None for norm in norms], dtype=pl.Boolean)
        table = pl.DataFrame(texts, _TEXTS, orient="row").join(rates, "name", maintain_order="left")
        return table.with_columns(given=given, written=pl.Series(sources, dtype=pl.List(pl.String)))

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

    def _support(self, name: str) -> _Support:
        effect, choice = self._findings[name].effect, self._findings[name].choice
        rivals = [f"{self._wording.title(rule)} ({share:.2f})" for rule, share in choice.rivals]
        return _Support(effect.lift, effect.z, choice.posterior, rivals, self._clashes.get(name, []))

    def finish(self, tables: Tables, log_name: str) -> tuple[str, NormSet]:
        """The file's text, with the figures as comments, and its norms."""
        histories = self.steps.histories
        preface = [
            f"Learnt from {PurePath(log_name).name}: {len(histories):,} steps of {len(histories.agents):,} agents.",
            "These look like norms. A log cannot prove that they are: a cause that it does not record looks the same.",
        ]
        entries, usual = (
            [replace(self._entries[row["name"]], comments=list(_comments(row))) for row in table.to_dicts()]
            for table in (tables.summary, tables.habits)
        )
        text = formatted(Source(FILE_NAME, self._writer.file(entries, preface, usual)))
        return text, parse(text, FILE_NAME)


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
