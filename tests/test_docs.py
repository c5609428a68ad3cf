"""The manual's examples work as written.

Each page's blocks run in order, in one empty folder. A block tagged `norm` or `scenario` must compile, and one
tagged `python` must run. A name after the tag, as in `csv visits.csv`, saves the block as that file. In a block
tagged `console tested`, each `$ normdsl` line is run, and must print the lines under it; `...` skips any text.
"""

import re
import shlex
from pathlib import Path

import pytest
import typer

import normdsl
from normdsl.cli.main import COMMANDS, application
from normdsl.runner.compiler import scenario_problems
from normdsl.stages import KINDS
from support.command import normdsl_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNABLE = [
    page
    for page in PAGES
    if any(
        kind in ("norm", "scenario", "python") or name
        for kind, name, _ in BLOCK.findall(page.read_text("utf-8"))
    )
]


def name_of(page):
    return str(page.relative_to(ROOT))


def run_session(text):
    for command, shown in re.findall(r"^\$ normdsl (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        arguments, _, target = command.partition(" > ")
        finished = normdsl_command(*shlex.split(arguments))
        if target:
            Path(target).write_text(finished.out, "utf-8")
        printed = finished.out + finished.err
        assert finished.status < 2 or shown.startswith("error"), printed
        pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.search(pattern, printed, re.DOTALL), f"normdsl {command} printed:\n{printed}"


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_a_pages_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for kind, name, text in BLOCK.findall(page.read_text("utf-8")):
        if kind == "console" and name:
            run_session(text)
        elif name:
            Path(name).write_text(text, "utf-8")
        if kind in ("norm", "scenario"):
            norms = normdsl.parse(text, scenario=kind == "scenario")
            # A page need not supply the data files that its scenarios name.
            assert [str(p) for p in scenario_problems(norms, KINDS) if "no file" not in p.message] == []
        elif kind == "python":
            exec(compile(text, name_of(page), "exec"), variables)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        headings = (
            re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            if anchor and path.is_file()
            else []
        )
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not path.exists() or (anchor and anchor not in anchors):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def test_every_command_flag_and_call_is_in_the_manual():
    commands, calls = ((ROOT / "docs" / page).read_text("utf-8") for page in ("commands.md", "python.md"))
    shared = commands.partition("share [these flags]")[2]
    missing = [name for name in normdsl.__all__ if not re.search(rf"`(normdsl\.)?{name}\b", calls)]
    for name, command in typer.main.get_command(application(COMMANDS)).commands.items():
        [row] = [line for line in commands.splitlines() if re.match(rf"\| \[`{name}\b", line)]
        flags = [
            option.opts[0] for option in command.params if option.opts[0][0] == "-" and not option.hidden
        ]
        missing += [f"{name} {flag}" for flag in flags if f"`{flag}`" not in row + shared]
    assert missing == []
