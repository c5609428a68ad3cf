"""The scenarios that come with the package, and which scenario a user means."""

from __future__ import annotations

import os
import re
from importlib.resources import files
from pathlib import Path

from normdsl.diagnostics import Source, error, suggest
from normdsl.language.syntax import ast
from normdsl.language.syntax.parser import parse_scenario

_OPENS_A_BLOCK = re.compile(r"[\s\"]\{|\{\s|^scenario\{")


def bundled_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("normdsl.scenarios"))).glob("*.scenario"))}


def is_text(scenario: str | Path) -> bool:
    """Whether this is a scenario's own text. The name of a file never is, nor one that looks like it."""
    if not isinstance(scenario, str) or os.path.lexists(scenario):
        return False
    line = scenario.strip()
    return "\n" in line or (bool(_OPENS_A_BLOCK.search(line)) and not line.lower().endswith(".scenario"))


def find_scenario(name: str | Path) -> Path:
    """The file of that name, or else the bundled scenario."""
    path, bundled = Path(name), bundled_scenarios()
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 - `Path.exists` raises on a long name.
        return path
    if str(name) in bundled:
        return bundled[str(name)]
    nearby = [str(other) for other in path.parent.glob("*.scenario")]
    advice = suggest(str(name), [*nearby, *bundled], "`normdsl run` alone lists the bundled ones")
    raise error(f"there is no scenario `{name}`", help=advice)


def describe(path: Path) -> dict[str, str]:
    """A scenario's title and its `about`, without compiling it."""
    file = parse_scenario(Source(str(path), path.read_text(encoding="utf-8")))
    scenario = next(node for node in file.declarations if isinstance(node, ast.Scenario))
    about = [
        entry.value.text
        for entry in scenario.entries
        if isinstance(entry, ast.Setting) and entry.key.text == "about" and isinstance(entry.value, ast.Text)
    ]
    title = scenario.title.text if scenario.title else path.stem
    return {"title": title, "about": "".join(about), "path": str(path)}
