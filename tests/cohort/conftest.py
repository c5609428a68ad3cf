import polars as pl
import pytest

from normdsl.cohort.config import CohortConfig
from normdsl.cohort.paper_table import CONTROLS, FACTS, PERIOD_STARTS
from normdsl.cohort.stage import run
from normdsl.cohort.synthetic import synthetic_cohort
from normdsl.runner.execute import run_as_stage
from normdsl.runner.stage_kind import StageContext


@pytest.fixture(scope="session")
def paper_like():
    """A synthetic table with the paper's Russian columns, and its mix of digits and text."""
    table = synthetic_cohort(3, 400)
    russian = {name: shape[0] for name, shape in (CONTROLS | FACTS).items()}
    stages = pl.when(pl.col("t_point") == 0).then(pl.lit("new")).otherwise(pl.col("process_stages").cast(str))
    return table.rename(lambda name: russian.get(name.split("_")[0], name)).with_columns(
        process_stages=stages
    )


@pytest.fixture(scope="session")
def small():
    columns = ["Omeprazole_stat_control", "Amlodipine_stat_control", "Prednisolone_dinam_control"]
    columns += ["AST_dinam_fact", "RR_dinam_fact", "Age_stat_fact", "outcome_tar"]
    return synthetic_cohort(5, 300).select(
        "case", "t_point", *columns, "current_process_duration", "admission_date"
    )


@pytest.fixture(scope="session")
def analysed(tmp_path_factory):
    """Run the stage, quickly, on a frame saved as CSV or on a file."""

    def analysed(table, **keys):
        if isinstance(table, pl.DataFrame):
            frame, table = table, tmp_path_factory.mktemp("cohort") / "table.csv"
            frame.write_csv(table)
        quick = {"starts": 1, "max_components": 1, "forest": {"trees": 8, "deals": 1}}
        keys = {"table": table, "period_starts": PERIOD_STARTS, "effects": [3, 4], **quick, **keys}
        return run_as_stage(run, CohortConfig(**keys), StageContext(1, None))

    return analysed
