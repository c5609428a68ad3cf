"""`normdsl fmt`."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Annotated

import typer

from normdsl.diagnostics import Diagnostic, InputError, error

_SUFFIXES = (".norm", ".scenario")


def fmt(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILES...", help=".norm and .scenario files, or folders of them.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Lay files out in the one standard way, keeping their comments and their meaning."""
    from normdsl.files import write_whole
    from normdsl.report.terminal import print_line

    problems: list[Diagnostic] = []
    changed = unchanged = 0
    for path in _files(paths):
        try:
            content = _new_content(path)
            if content is not None and not check:
                write_whole(path, content)
        except InputError as problem:
            problems += problem.diagnostics
            continue
        if content is None:
            unchanged += 1
        else:
            changed += 1
            print_line(f"{'would reformat' if check else 'reformatted'} {path}")
    if changed or unchanged:
        print_line(
            f"{changed:,} {'to reformat' if check else 'reformatted'}, {unchanged:,} already formatted"
        )
    if problems:
        raise InputError(*problems)
    raise typer.Exit(1 if check and changed else 0)


def _files(paths: list[Path]) -> list[Path]:
    """Hidden folders are left out, since they hold such things as installed packages."""
    files = []
    for path in paths:
        found = [] if path.is_dir() else [path]
        for folder, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            visible = (Path(folder, name) for name in names if not name.startswith("."))
            found += [file for file in visible if file.suffix.lower() in _SUFFIXES]
        if not found:
            raise error(f"there is no .norm or .scenario file in `{path}`")
        files += sorted(found)
    return list(dict.fromkeys(files))


def _new_content(path: Path) -> bytes | None:
    """With the file's own line ends and byte order mark. None if it is formatted already."""
    from normdsl.language.loader import read_source
    from normdsl.language.syntax.formatter.text import formatted

    source = read_source(path)
    if path.suffix.lower() not in _SUFFIXES:
        raise error(f"cannot format `{path}`", help="its name must end in `.norm` or `.scenario`")
    old = path.read_bytes()
    new = formatted(source, scenario=path.suffix.lower() == ".scenario").encode()
    if line_end := re.search(rb"\r\n?|\n", old):
        new = new.replace(b"\n", line_end[0])
    if old.startswith(BOM_UTF8):
        new = BOM_UTF8 + new
    return None if new == old else new
