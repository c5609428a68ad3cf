import pytest

from normdsl.language.loader import parse
from normdsl.runner.execute import run_as_stage
from normdsl.runner.stage_kind import StageContext
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.stage import run


@pytest.fixture
def stage(tmp_path):
    """Run the stage, with `data` and `edges` given as the text of a file, and their agents named."""

    def run_stage(**keys):
        for key in {"data", "edges"} & keys.keys():
            path = tmp_path / f"{key}.csv"
            path.write_text(keys[key], encoding="utf-8")
            keys[key] = path
        return run_as_stage(
            run, SharingConfig(**{"steps": 100, "identify": True} | keys), StageContext(1, parse(""))
        )

    return run_stage
