"""Python objects in a scenario: their checks, their copies on workers, and their part in resuming."""

import importlib
import json
import subprocess
import sys
import threading
from functools import partial
from textwrap import dedent

import pytest

import normdsl
from normdsl import stages
from normdsl.runner.compiler import scenario_problems
from normdsl.runner.supplied import stamp_of
from support.command import normdsl_command
from support.probe import Probe

ONE = 'scenario "Probe" { probe { object = mine } }'
SWEPT = 'scenario "Probe" { repeat = 2  probe { object = mine }  sweep probe.object in [mine, other] }'


@pytest.fixture(autouse=True)
def probe(monkeypatch, tmp_path):
    monkeypatch.setitem(stages.KINDS, "probe", Probe())
    monkeypatch.chdir(tmp_path)


def values(result):
    assert result.failures == {}
    return result.metrics["probe.value"].to_list()


def defined(code):
    """As a notebook's cell would define it, with no file."""
    namespace = {"__name__": "__main__"}
    exec(dedent(code), namespace)
    return namespace["Mine"]


class Constant:
    def __init__(self, number=1, label=None):
        self.number = number

    def value(self):
        return self.number


def test_names_are_checked_by_run_and_not_by_lint(tmp_path):
    assert values(normdsl.run(ONE, using={"mine": Constant})) == [1]
    with pytest.raises(normdsl.InputError, match="`mine` is not among `other`"):
        normdsl.run(ONE, using={"other": Constant})
    (tmp_path / "one.scenario").write_text(ONE)
    assert "`mine` is not among" in normdsl_command("run", "one.scenario").err
    assert scenario_problems(normdsl.parse(ONE, scenario=True), stages.KINDS) == []


@pytest.mark.parametrize(
    "using, message",
    [
        ({"mine": Constant()}, "instance of `Constant`, and not a class"),
        ({"mine": lambda rate: rate}, "cannot be called with no arguments.*rate"),
        ({"mine": partial(Constant, nmber=2)}, "cannot be called with no arguments.*nmber"),
        ({"my own": Constant}, "cannot use 'my own' as a name"),
        ({"true": Constant}, "cannot use 'true' as a name"),
        ({3: Constant}, "cannot use 3 as a name"),
        ([Constant], "must be a dict"),
    ],
)
def test_bad_using(using, message):
    with pytest.raises(normdsl.InputError, match=message):
        normdsl.run(ONE, using=using)


def test_an_exception_is_a_failed_run_with_its_traceback():
    class Broken:
        def value(self):
            return 1 / 0

    result = normdsl.run(SWEPT, using={"mine": Constant, "other": Broken}, jobs=1)
    assert (result.status, list(result.failures)) == (3, [3, 4])
    assert "return 1 / 0" in result.as_json()["runs"][2]["traceback"]
    assert "return 1 / 0" in result._repr_html_()
    with pytest.raises(normdsl.InputError, match=r"every run failed.*ZeroDivisionError"):
        normdsl.run(ONE, using={"mine": Broken}).table("probe.values")


def test_the_results_name_the_objects_and_not_their_data():
    result = normdsl.run(ONE, "out", using={"mine": partial(Constant, 0.5, label="private")})
    assert json.loads((result.folder / "results.json").read_text())["using"] == {
        "mine": "Constant(0.5, label=...)"
    }
    assert "Constant(0.5, label=...)" in result.report.read_text()


STATEFUL = """
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
CALLS = []
class Kind(Enum):
    ONE = 1
@cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
@dataclass
class Base:
    seen: list = None
    @cached_property
    def base(self):
        return fibonacci(10) * Kind.ONE.value
class Mine(Base):
    made = 0
    def value(self):
        Mine.made += 1
        CALLS.append(1)
        self.seen.append(1)
        return super().base + Mine.made + len(CALLS) + len(self.seen)
"""


def test_no_run_sees_what_another_left_behind_wherever_it_runs():
    distributed = pytest.importorskip("distributed")
    mine = defined(STATEFUL)
    method = mine.value

    class Local(Constant):
        pass

    run = partial(normdsl.run, SWEPT, using={"mine": partial(mine, []), "other": partial(Local, 7)})
    assert values(run(jobs=1)) == values(run(jobs=2)) == [58, 58, 7, 7]
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        assert values(run(cluster=cluster.scheduler_address)) == [58, 58, 7, 7]
    assert (mine.made, mine.value) == (0, method)


def test_a_copy_draws_from_the_generator_that_it_seeds():
    mine = defined("""
        from random import random
        import random as module
        class Mine:
            def value(self):
                module.seed(1)
                return random()
    """)
    assert values(normdsl.run(SWEPT, using={"mine": mine, "other": mine}, jobs=1)) == [mine().value()] * 4


def test_a_lone_run_gets_the_users_own_object():
    seen = []
    normdsl.run(ONE, using={"mine": partial(defined(STATEFUL), seen)})
    assert seen == [1]


def test_what_cannot_be_pickled_runs_only_in_one_process():
    using = {"mine": partial(Constant, label=threading.Lock()), "other": Constant}
    assert values(normdsl.run(SWEPT, using=using, jobs=1)) == [1] * 4
    with pytest.raises(normdsl.InputError, match=r"(?s)cannot be sent to a worker.*lock.*jobs=1"):
        normdsl.run(SWEPT, using=using, jobs=2)


def test_a_worker_never_runs_a_module_that_was_edited_after_its_import(tmp_path, monkeypatch, request):
    code = "class Mine:\n    def value(self):\n        return {}\n"
    (file := tmp_path / "edited_module.py").write_text(code.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_module")
    request.addfinalizer(partial(sys.modules.pop, "edited_module"))
    file.write_text(code.format(200))
    assert values(normdsl.run(SWEPT, using={"mine": module.Mine, "other": Constant}, jobs=2)) == [1] * 4
    with pytest.raises(normdsl.InputError, match="a worker's copy of `edited_module`"):
        normdsl.run(SWEPT, using={"mine": lambda: module.Mine(), "other": Constant}, jobs=2)


RICH = """
import abc, collections, dataclasses, enum, functools, logging, math, re, typing
from pathlib import Path
from random import random, choice
import numpy as np
RATE = 0.1
WORDS = {"a", "b", "c", "d"}
TABLE = np.array([1.0, 2.0])
UNUSED = 1
Pair = collections.namedtuple("Pair", "x y")
T = typing.TypeVar("T")
class Mode(enum.Enum):
    FAST = 11
@dataclasses.dataclass(frozen=True)
class Settings:
    depth: int = 12
    names: list[str] = dataclasses.field(default_factory=list)
@functools.cache
def cached(x):
    return x + 13
def scaled(by):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            return by * function(*arguments)
        return wrapper
    return decorate
@scaled(14)
def helper(x, shift=15, *, scale=16):
    return math.sqrt(x) + sum(RATE for _ in range(2)) + cached(17)
class Base(abc.ABC, typing.Generic[T]):
    LIMIT = 18
    log, pattern, weights = logging.getLogger("mine"), re.compile("x19"), Path("weights.txt")
    @property
    def size(self):
        return 20
    @staticmethod
    def unused():
        import json
        return 21, random, choice, np.exp
class Mine(Base):
    def __init__(self, number=0):
        self.parts = Pair(Mode.FAST, Settings()), WORDS, TABLE
    def value(self):
        return helper(1) if "e" not in {"f", "g", "h"} else 0
"""


@pytest.mark.parametrize(
    "old, new",
    [
        *((str(number), "99") for number in range(11, 22)),
        *[("0.1", "0.2"), ('"d"', '"e"'), ('"h"', '"i"'), ("2.0", "3.0"), ("sqrt", "exp"), ("x y", "y x")],
    ],
)
def test_any_change_that_the_class_can_reach_changes_its_stamp(old, new):
    before, after = (stamp_of({"mine": defined(code)}) for code in (RICH, RICH.replace(old, new)))
    assert before.notes == after.notes == []
    assert before.sha256 != after.sha256


def test_comments_use_and_unrelated_globals_leave_the_stamp_but_arguments_and_files_do_not(tmp_path):
    mine = defined("# A comment.\n\n" + RICH.replace("UNUSED = 1", "UNUSED = 2"))
    mine().value()
    assert stamp_of({"mine": mine}) == stamp_of({"mine": defined(RICH)})
    stamps = {stamp_of({"mine": factory}).sha256 for factory in (mine, partial(mine, 1), partial(mine, 1.0))}
    for text in "12":
        (tmp_path / "weights.txt").write_text(text)
        stamps.add(stamp_of({"mine": mine}).sha256)
    assert len(stamps) == 5


@pytest.mark.parametrize(
    "line, cause",
    [
        ("eval('1')", "uses `eval`"),
        ("os.environ.get('RATE')", "uses `environ`"),
        ("LOCK", "holds a `lock`"),
        ("import support.probe", "imports `support.probe` inside a function"),
    ],
)
def test_code_that_cannot_be_known_is_never_reused(line, cause):
    mine = defined(f"""
        import os, threading
        LOCK = threading.Lock()
        class Mine:
            def value(self):
                {line}
                return 1
    """)
    first, second = (normdsl.run(ONE, using={"mine": mine}, save=True) for _ in range(2))
    assert (second.reused, second.folder.name) == (0, "scenario-2")
    assert cause in first.notes[0].message


def test_an_unchanged_script_resumes_and_a_changed_one_is_refused(tmp_path, monkeypatch):
    script = f"""{RICH}
import normdsl, normdsl.stages, support.probe
normdsl.stages.KINDS["probe"] = support.probe.Probe()
using = {{"mine": Mine, "other": functools.partial(Mine, 2)}}
print(normdsl.run({SWEPT!r}, "out", using=using, jobs=1).reused)
RATE = 0.3
try:
    normdsl.run({SWEPT!r}, "out", using=using)
except normdsl.InputError as problem:
    print(problem)
"""
    (tmp_path / "script.py").write_text(f"import sys\nsys.path += {sys.path!r}\n{script}")
    for reused in "04":
        monkeypatch.setenv("PYTHONHASHSEED", reused)
        printed = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        assert printed.stdout.startswith(f"{reused}\n"), printed.stderr
        assert "Python objects in `using` differ" in printed.stdout
