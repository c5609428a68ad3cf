"""Each declared option is a flag, a keyword and a key, and advice names it as its reader would write it."""

import inspect
import pickle
import re
from pathlib import Path

import pytest
import typer

import normdsl
from normdsl.audit.config import CheckConfig
from normdsl.audit.options import CheckKeywords
from normdsl.cli.main import COMMANDS, application
from normdsl.diagnostics import Advice, Diagnostic, Mention
from normdsl.learning.config import LearnConfig
from normdsl.learning.options import LearnKeywords
from normdsl.logs.options import LOG_OPTIONS, LogKeywords
from normdsl.options import declared
from support.command import normdsl_command
from support.scenarios import write_scenario

DOCS = Path(__file__).parents[1] / "docs"
NORM = "action Go\nnorm n { forall a (Go(a)) }"


def table_rows(page, heading):
    section = (DOCS / page).read_text("utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("|").split("|") for line in section.splitlines() if line.startswith("| `")]


@pytest.mark.parametrize(
    ("keywords", "call", "command", "config"),
    [
        (LogKeywords, normdsl.read_log, "check", CheckConfig),
        (LogKeywords, normdsl.read_log, "learn", LearnConfig),
        (CheckKeywords, normdsl.check, "check", CheckConfig),
        (LearnKeywords, normdsl.learn, "learn", LearnConfig),
    ],
)
def test_an_option_is_a_flag_a_keyword_and_a_key(keywords, call, command, config):
    flags = {
        flag.opts[0]: flag for flag in typer.main.get_command(application(COMMANDS)).commands[command].params
    }
    for name, option in declared(keywords).items():
        assert flags[option.flag].help.startswith(option.meaning)
        assert inspect.signature(call).parameters[name].default == option.default
        assert option.meaning in call.__doc__
        assert name == "seed" or config.model_fields[name].default == option.default


def test_the_manual_lists_the_options_of_a_log_with_their_choices():
    rows = table_rows("logs.md", "Columns")
    assert sorted(name for row in rows for name in re.findall(r"`(\w+)`", row[0])) == sorted(LOG_OPTIONS)
    manual = "".join((DOCS / page).read_text("utf-8") for page in ("logs.md", "check.md"))
    for name, option in LOG_OPTIONS.items():
        lines = "".join(line for line in manual.splitlines() if re.search(rf"`{name}\b", line))
        assert [choice for choice in option.choices if choice not in lines] == [], name


def test_the_manual_gives_the_defaults_of_learn():
    given = {}
    for flags, defaults, _ in table_rows("learn.md", "Flags"):
        given |= dict.fromkeys(re.findall(r"--[a-z-]+", flags), "")
        given |= zip(re.findall(r"--[a-z-]+", flags), defaults.strip().split(", "), strict=False)
    for option in declared(LearnKeywords).values():
        assert given[option.flag] == ("" if option.is_repeated else str(option.default))


def test_a_wrong_keyword_is_named_with_the_nearest(tmp_path):
    (log := tmp_path / "log.csv").write_text("agent,t,action\na,1,Go\n")
    with pytest.raises(TypeError, match="`read_log` has no option `time_zone`; did you mean `timezone`"):
        normdsl.read_log(log, time_zone=None)
    with pytest.raises(TypeError, match="`learn` has no option `minlift`; did you mean `min_lift`"):
        normdsl.learn(log, minlift=0.2)
    with pytest.raises(TypeError, match="`check` has no option `agent`; `read_log` takes the columns"):
        normdsl.check(normdsl.parse(NORM), log, agent="who")


def test_a_learn_stage_takes_whole_numbers_for_options_of_the_log(tmp_path):
    (tmp_path / "log.csv").write_text("agent,t,action\n" + "".join(f"a,{t},Go\n" for t in range(1, 10)))
    scenario = write_scenario(tmp_path, 'learn { log = "log.csv"  as_of = 4  missing = [999] }')
    finished = normdsl_command("run", scenario, "--out", tmp_path / "out", "--jobs", 1)
    assert "left out 5 rows after 4" in finished.err


@pytest.mark.parametrize("stage", ["check", "learn"])
def test_advice_names_a_flag_in_a_command_and_a_key_in_a_stage(tmp_path, stage):
    (log := tmp_path / "log.csv").write_text("agent,time,action\na,01/02/2024,Go\n")
    (tmp_path / "steps.csv").write_text("agent,action\na,Go\n")
    assert "`--date-format day-first`" in normdsl_command("learn", log).err
    for file, advice in (("log", '`date_format = "day-first"`'), ("steps", "name one with `time`")):
        scenario = write_scenario(tmp_path, f'{stage} {{ log = "{file}.csv" }}')
        assert advice in normdsl_command("run", scenario, "--out", tmp_path / file, "--jobs", 1).err


def test_advice_keeps_its_options_when_it_is_nested_or_sent_to_a_worker():
    inner = Advice("use ", Mention("time", 'it`s "late"', quoted=True))
    problem = pickle.loads(pickle.dumps(Diagnostic("no", help=Advice("a cell holds `--sheet`; ", inner))))
    assert problem.help == "a cell holds `--sheet`; use `--time 'it`s \"late\"'`"
    assert problem.with_keys().help == 'a cell holds `--sheet`; use `time = "it`s \\"late\\""`'
