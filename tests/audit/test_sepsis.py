"""The public Sepsis Cases log (F. Mannhardt, 4TU.ResearchData), against results that were worked out separately."""

import json
from pathlib import Path

import pytest

import normdsl
from support.command import normdsl_command

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("copy", ["sepsis.csv", "sepsis.xes.gz"])
@pytest.mark.parametrize("norms", ["sepsis.norm", "sepsis_declare.decl"])
def test_check_gives_the_expected_counts(test_data, norms, copy):
    finished = normdsl_command("check", EXAMPLES / norms, test_data / "logs" / copy, "--format", "json")
    expected = json.loads((EXAMPLES / norms).with_suffix(".expected.json").read_text())
    keys = [key for key in expected[0] if key != "constraint"]
    assert (finished.status, finished.json["agents"], finished.json["steps"]) == (1, 1050, 15214)
    assert [[row[key] for key in keys] for row in finished.json["norms"]] == [
        [row[key] for key in keys] for row in expected
    ]


def test_explanations_agree_with_the_verdicts(test_data):
    norms = normdsl.load(EXAMPLES / "sepsis.norm")
    result = normdsl.check(norms, normdsl.read_log(test_data / "logs/sepsis.csv"))
    for norm, agent in (
        result.verdicts.unique(["norm", "verdict"], keep="first").select("norm", "agent").rows()
    ):
        steps = [step for step in result.explain(norm, agent).steps if step.verdict]
        assert [step.verdict for step in steps] == result.verdicts.filter(norm=norm, agent=agent)[
            "verdict"
        ].to_list()
        assert all(step.reason for step in steps)
