"""The report of a `cohort` stage. It is made of aggregates alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from normdsl.cohort.config import CohortConfig
from normdsl.cohort.names import labels
from normdsl.cohort.report import figures
from normdsl.cohort.synthetic import PLANTED
from normdsl.report.blocks import Block, Callout, Figure, Folded, Heading, Stats, Table, Text
from normdsl.runner.stage_runs import Run, StageRuns

_P = {"p": ".2g", "adjusted p": ".2g"}


def report(stage: StageRuns[CohortConfig]) -> Iterator[Block]:
    for index, cell in enumerate(stage.cells, 1):
        blocks = list(_Page(cell.runs[0], f"_{index}" if index > 1 else "").blocks())
        if len(cell.runs) > 1:
            blocks.insert(
                0, Text(f"This is the first of {len(cell.runs)} repeats. The tables hold them all.")
            )
        yield from blocks if len(stage.cells) == 1 else [Folded(cell.label, blocks)]


class _Page:
    def __init__(self, run: Run[CohortConfig], suffix: str) -> None:
        self.run, self.config, self.suffix = run, run.config, suffix
        self.names = labels(run.table("propensity")["control"].unique())
        self.control = self.names[run.values["control"]]
        facts = [run.table(name)["fact"] for name in ("comparisons", "effects") if name in run.tables]
        self.names |= labels(pl.concat(facts).unique())

    def table(self, name: str) -> pl.DataFrame:
        """A saved table, with short names for controls and facts."""
        table = self.run.table(name).drop("run")
        return table.with_columns(pl.col(c).replace(self.names) for c in ("control", "fact") if c in table)

    def blocks(self) -> Iterator[Block]:
        for part in (self.summary, self.practice, self.patterns, self.shifts, self.drivers):
            for block in part():
                yield replace(block, name=block.name + self.suffix) if isinstance(block, Figure) else block

    def summary(self) -> Iterator[Block]:
        if self.config.published:
            yield Callout(
                "`method = published` follows the paper, faults included: propensities divide rows by days, "
                "effects are adjusted for the period alone and count each row as another patient, and the "
                "net effect depends on the facts' units. Draw conclusions from the default, `corrected`."
            )
        periods = self.table("periods")
        sizes = {"cases": f"{periods['cases'].sum():,}", "rows": f"{periods['rows'].sum():,}"}
        yield Stats({**sizes, "periods": len(periods), "method": self.config.method})
        timeline = figures.timeline(self.table("admissions"), periods, self.config.events)
        yield Figure("timeline", timeline, "Admissions a week, with the periods and their numbers of cases.")

    def practice(self) -> Iterator[Block]:
        ranked = self.table("propensity")
        yield Heading("How practice shifted")
        caption = "Each control's mean propensity in each period, and its rank in brackets."
        yield Figure("propensity", figures.propensity(ranked, self.control), caption)
        pairs = [sorted(pair) for _, pair in self.config.named_pairs]
        present = ranked["period"].unique().sort().to_list()
        for before, after in dict.fromkeys(map(tuple, pairs or pairwise(present))):
            moved = self.table("rank_changes").filter(before=before, after=after).head(10)
            shown = moved.select(
                "control",
                pl.col("rank_before").alias(f"rank in {before}"),
                pl.col("rank_after").alias(f"rank in {after}"),
                pl.col("rise").alias("places gained"),
                pl.col("mean_change").alias("change in propensity"),
            )
            table = Table(shown, formats={"places gained": "+d", "change in propensity": "+.6f"})
            yield Folded(f"The largest changes of rank from period {before} to period {after}", [table])

    def patterns(self) -> Iterator[Block]:
        yield Heading("Patterns of treatment")
        along = figures.projections(self.table("projections").filter(control=self.control), self.control)
        caption = f"Each period's mixture along {self.control}. The titles give its components' weights."
        yield Figure("projections", along, caption)
        key = pl.col("key_controls").list.eval(pl.element().replace(self.names)).list.join(", ")
        shown = self.table("mixtures").select(
            "period",
            "component",
            "weight",
            "cases",
            "sharpness",
            "coherence",
            "mean",
            key.alias("key controls"),
        )
        formats = {"weight": ".2%", "sharpness": ".3f", "coherence": ".3f", "mean": ".3f"}
        caption = "Sharpness is 1 where every mean is 0 or 1; coherence is 1 less the mean sd."
        components = Folded("The components", [Table(shown, caption, formats)])
        if not self.config.published:
            counts = self.table("mixtures").group_by("period").agg(components=pl.len())
            chosen = self.table("selection").filter("chosen").group_by("period").agg(each="components")
            each = pl.col("each").list.sort().cast(pl.List(pl.String)).list.join(", ")
            shown = counts.join(chosen, on="period").sort("period")
            yield Table(
                shown.select("period", "components", each.alias("chosen from each random start")),
                "The number of components by BIC. Where the starts disagree, the data does not settle it.",
            )
        yield components

    def shifts(self) -> Iterator[Block]:
        tests = self.table("comparisons")
        if tests.is_empty():
            return
        yield Heading("How the facts shifted")
        caption = "Cliff's delta, after against before. Coloured bars are significant after adjustment."
        yield Figure("comparisons", figures.deltas(tests, self.config.alpha), caption)
        for (before, after), part in tests.group_by("before", "after", maintain_order=True):
            shown = part.select(
                "fact",
                pl.format("{}, {}", "n_before", "n_after").alias("cases"),
                pl.col("median_before").alias("median before"),
                pl.col("median_after").alias("median after"),
                pl.col("u").alias("U"),
                "delta",
                "direction",
                "p",
                pl.col("p_adjusted").alias("adjusted p"),
            )
            caption = (
                "Mann-Whitney tests of the cases' medians. As in the paper, delta is positive for a fall."
            )
            table = Table(shown, caption, {**_P, "U": ",.1f", "delta": "+.3f"})
            yield Folded(f"The tests of period {before} against period {after}", [table])

    def drivers(self) -> Iterator[Block]:
        if self.config.effects is None:
            return
        effects, alpha = self.table("effects"), self.config.alpha
        found = effects.filter(pl.col("p_adjusted") < alpha).sort("p", maintain_order=True)
        yield Heading("What drove practice in periods {} and {}".format(*self.config.effects))
        held = "the period" if self.config.published else "the period and the other facts"
        yield Text(
            f"An effect is the change in a control's chance per unit of a fact, with {held} held still. "
            f"It is a cause only if nothing else moves both. {len(found)} of the {len(effects)} effects are "
            f"significant at a false discovery rate of {alpha:.3g} within each control."
        )
        caption = "Each effect in standard errors. Dots mark the significant ones."
        yield Figure("effects", figures.effect_grid(effects, alpha), caption)
        yield Folded(f"The {len(found)} significant effects", [self.effect_table(found, "control", "fact")])
        if self.config.table is None:
            yield from self.planted(effects)
        yield from self.net_effect(effects.filter(control=self.control))

    def effect_table(self, effects: pl.DataFrame, *names: str) -> Table:
        shown = effects.select(
            *names,
            *("effect", "se", "low", "high"),
            pl.col("p_adjusted").alias("adjusted p"),
            pl.col("importance").alias("share"),
            pl.col("jarque_bera_p").alias("JB p"),
        )
        caption = (
            f"Low and high bound the {100 * (1 - self.config.alpha):g}% interval. Share is the fact's importance "
            "in a forest that predicts the control. JB is Jarque-Bera's test of normal residuals, which a 0/1 "
            "control is expected to fail; the intervals do not rest on it."
        )
        formats = dict.fromkeys(("effect", "se", "low", "high"), ".3g")
        return Table(shown, caption, {**_P, **formats, "share": ".0%", "JB p": ".3f"})

    def planted(self, effects: pl.DataFrame) -> Iterator[Block]:
        rows = [(control, fact, effect) for (control, fact), effect in PLANTED.items()]
        truth = pl.DataFrame(rows, ["control", "fact", "planted"], orient="row")
        shown = truth.join(effects, on=["control", "fact"], maintain_order="left").select(
            *("control", "fact", "planted", pl.col("effect").alias("estimate"), "low", "high"),
            covered=pl.col("planted").is_between("low", "high"),
            found=pl.col("p_adjusted") < self.config.alpha,
        )
        caption = "The effects planted in the synthetic cohort. Any other finding is a false one."
        yield Heading("The planted effects")
        yield Table(shown, caption, dict.fromkeys(("planted", "estimate", "low", "high"), ".3g"))

    def net_effect(self, effects: pl.DataFrame) -> Iterator[Block]:
        nets = self.table("net_effects").rename(
            {"net_effect": "net effect", "mean_change": "change in propensity"}
        )
        if len(effects):
            own = nets.filter(control=self.control).row(0, named=True)
            yield Heading(f"The net effect on {self.control}")
            signed = {name: f"{own[name]:+.3g}" for name in ("net effect", "change in propensity")}
            yield Stats({"drivers": own["drivers"], **signed})
            terms = self.table("contributions").filter(control=self.control).drop("control")
            rule = "effect × delta" if self.config.published else "effect × sd × −delta"
            if len(terms):
                caption = f"Each driver that has a delta adds {rule}. Delta is positive for a fall."
                yield Table(terms, caption, {"effect": ".3g", "delta": "+.3f", "sd": ".3g", "term": "+.3g"})
            yield Folded(
                f"Every fact's effect on {self.control}", [self.effect_table(effects.sort("p"), "fact")]
            )
        formats = {"net effect": "+.3g", "change in propensity": "+.3g"}
        yield Folded("The net effect on every control", [Table(nets, formats=formats)])
