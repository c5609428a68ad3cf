"""The report of a `sharing` stage."""

from collections.abc import Iterator

import polars as pl

from normdsl.report.blocks import Block, Claims, Folded, Heading, Stats, Table, Text
from normdsl.runner.stage_runs import StageRuns
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.report import adaptation, claims, figures, periods, repeats
from normdsl.sharing.report.repeats import SharingCell, values_of

_MOST_OPEN_CELLS = 4
_MOST_SHOWN_CELLS = 8


def report(stage: StageRuns[SharingConfig]) -> Iterator[Block]:
    cells = stage.cells
    config = cells[0].config
    single = [cell for cell in cells if not cell.config.across_periods]
    fits = [repeats.fits_of(cell) for cell in single]

    if len(cells) == 1:
        yield _headline(cells[0])
    if adapting := [cell for cell in cells if cell.config.adaptation is not None]:
        yield from adaptation.blocks(adapting)
    yield from _high_floors(stage)
    if config.compare is not None:
        yield Heading("Beside the paper")
        yield Claims(claims.claims(config.compare, cells, fits), claims.CAPTION)
    if config.data is not None:
        yield from periods.data_blocks(cells[0])
    if len(single) > 1 or any(len(cell.runs) > 1 for cell in single):
        yield from repeats.blocks(single, fits)

    across = len(single) < len(cells)
    shown = cells if len(cells) <= _MOST_SHOWN_CELLS else [cells[0], cells[-1]]
    for number, cell in enumerate(shown, 1):
        suffix = f"_{number}" if len(cells) > 1 else ""
        blocks = periods.change_blocks if cell.config.across_periods else _run_blocks
        title = "From period to period" if across else "One run" if len(cell.runs) == 1 else "The first run"
        title += f": {cell.label}" if cell.label else ""
        if len(cells) > _MOST_OPEN_CELLS:
            yield Folded(title, list(blocks(cell, suffix)))
        else:
            yield Heading(title)
            yield from blocks(cell, suffix)


def _headline(cell: SharingCell) -> Stats:
    first, share = cell.runs[0].metrics, values_of(cell, "converged_share").mean()
    items = {
        "agents": f"{first['agents']:,.0f}",
        "groups": f"{first['groups']:.0f}",
        "converged": f"{share:.1%}",
        "all by step": repeats.median_step(cell),
        "mean KL": f"{values_of(cell, 'kl').mean():.3g}",
        "floor": f"{values_of(cell, 'floor').max():.3g}",
    }
    if cell.config.across_periods:
        del items["all by step"], items["mean KL"]
        items = {"agents in the last period": items.pop("agents"), **items}
    return Stats(items)


def _high_floors(stage: StageRuns[SharingConfig]) -> Iterator[Block]:
    judged = [run for run in stage.runs if run.config.divergence == "density"]
    above = [floor for run in judged if (floor := run.metrics["floor"] or 0) >= run.config.threshold]
    if above:
        where = f" in {len(above)} of {len(stage.runs)} runs" if len(stage.runs) > 1 else ""
        yield Text(
            f"The floor is above the threshold{where}: it reaches {max(above):.3g}. The people whom an agent "
            "hears differ that much from the objective norm. Its usual causes are few agents placed at random, "
            "few neighbours, unequal weights, and an `individual_sd` above the norm's sd."
        )


def _run_blocks(cell: SharingCell, suffix: str) -> Iterator[Block]:
    run = cell.runs[0]
    if len(cell.runs) == 1 and cell.label:
        yield _headline(cell)
    yield figures.divergence(run, f"divergence{suffix}")
    yield figures.perceptions(run, f"perceptions{suffix}")
    objective, perception = run.values["objective"], run.values["perception"]
    norm = {"norm: weight": objective.weights, "norm: mean": objective.means, "norm: sd": objective.sds}
    frame = pl.DataFrame(norm).sort("norm: mean").with_row_index("group", 1)
    frame = frame.with_columns(
        pl.Series("perceived: weight", perception.weights),
        pl.Series("perceived: mean", perception.means),
        pl.Series("perceived: sd", perception.sds),
    )
    widened = Text(
        "A perceived sd includes the spread of each agent's messages, so it can exceed the norm's."
    )
    moved = Text("The norm is that of the last step. Where groups have merged, their weights are arbitrary.")
    remark = moved if run.config.adaptation else widened
    yield Folded("The norm beside the median agent's perception", [Table(frame), remark])
