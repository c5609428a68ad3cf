"""Finding and reading files and all that they import."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from normdsl.diagnostics import Diagnostic, InputError, Source, Span, enough, error, listed, suggest
from normdsl.language.lowering.norms import compile_files
from normdsl.language.model import NormSet
from normdsl.language.syntax import ast
from normdsl.language.syntax.parser import parse_norms, parse_scenario

if TYPE_CHECKING:
    from normdsl.language.declare.convert import Conversion

MAX_FILE_BYTES = 5_000_000
MAX_IMPORT_DEPTH = 50


def load(*sources: str | Path) -> NormSet:
    """Read and check the norms of some files, with all that they import.

    A source is the path of a `.norm`, `.scenario` or Declare (`.decl`) file, or a bundled name such as
    `"std.vertigo"`. Several sources share one scope, so one may use what another declares. The result holds the norms
    that the sources define or list in a space; `select` reaches the imported ones.

    Raises `InputError`, with the place of each mistake, if a file cannot be read or is not valid.
    """
    loader = _Loader()
    return loader.compile([loader.read(*_locate(source)) for source in sources])


def parse(text: str, name: str = "<text>", *, scenario: bool = False) -> NormSet:
    """Read and check the norms of a text, as `load` does those of a file.

    `name` stands for the text in messages. Imports are found relative to it, if it is a path, and else to the working
    folder. With `scenario`, the text is read as a `.scenario` file. Raises `InputError` if the text is not valid.
    """
    loader = _Loader()
    return loader.compile([loader.add(Source(name, text), Path(name), scenario)])


def bundled_norms() -> dict[str, Path]:
    """The files of norms that come with the package, by their names, such as `std.vertigo`."""
    folder = Path(str(files("normdsl.stdlib_norms")))
    return {f"std.{path.stem}": path for path in sorted(folder.glob("*.norm"))}


def read_source(path: Path, name: str | None = None, place: Span | None = None) -> Source:
    """A file's text. `place` is the import that asks for it."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise error(
                f"`{path}` is larger than the limit of {MAX_FILE_BYTES // 10**6} MB for a file of norms",
                place,
            )
        if place and not path.is_file():
            raise error(f"cannot import `{path}`: it is not an ordinary file", place)
        return Source(name or str(path), path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        nearby = [str(other) for other in path.parent.glob(f"*{path.suffix or '.norm'}")]
        raise error(
            f"there is no file `{path}`", place, suggest(str(path), [*nearby, *bundled_norms()])
        ) from None
    except UnicodeDecodeError:
        raise error(f"`{path}` is not UTF-8 text", place, "save it with the encoding UTF-8") from None
    except (OSError, ValueError) as fault:
        raise error(f"cannot read `{path}`: {getattr(fault, 'strerror', fault)}", place) from None


def _locate(source: str | Path) -> tuple[Path, str]:
    """A source's path, and its name in messages."""
    if isinstance(source, str) and source.startswith("std.") and not Path(source).exists():
        return _bundled(source, None), source
    return Path(source), str(source)


def locate_import(target: ast.Dotted | ast.Text, folder: Path) -> tuple[Path, str]:
    """The path of what a file in `folder` imports, and its name in messages."""
    if isinstance(target, ast.Text):
        path = folder / target.text.replace("\\", "/")
        return path, str(path)
    name = ".".join(part.text for part in target.parts)
    return _bundled(name, target.span), name


def _bundled(name: str, place: Span | None) -> Path:
    bundled = bundled_norms()
    if name not in bundled:
        advice = f"the bundled ones are {listed(bundled)}; a file's path goes in quotes"
        raise error(f"there are no bundled norms `{name}`", place, suggest(name, bundled, advice))
    return bundled[name]


class _Loader:
    def __init__(self) -> None:
        self.files: dict[Path, ast.File] = {}
        self.problems: list[Diagnostic] = []
        self._open: dict[Path, str] = {}
        self._conversions: list[Conversion] = []

    def compile(self, named: list[ast.File]) -> NormSet:
        if self.problems:
            raise InputError(*self.problems)
        norms = compile_files(list(self.files.values()), named)
        for conversion in self._conversions:
            norms = conversion.placed(norms)
        return norms

    def read(self, path: Path, name: str, place: Span | None = None) -> ast.File:
        source = read_source(path, name, place)
        key = path.resolve()
        if key in self._open:
            chain = [*list(self._open.values())[list(self._open).index(key) :], name]
            raise error("these imports form a cycle", place, " imports ".join(chain))
        if len(self._open) >= MAX_IMPORT_DEPTH:
            raise error(f"imports are nested more than {MAX_IMPORT_DEPTH} deep", place)
        if key not in self.files and path.suffix.lower() == ".decl":
            from normdsl.language.declare.convert import Conversion

            self._conversions.append(Conversion(source))
            source = self._conversions[-1].source
        return self.files.get(key) or self.add(source, path, path.suffix.lower() == ".scenario")

    def add(self, source: Source, path: Path, scenario: bool) -> ast.File:
        file = parse_scenario(source) if scenario else parse_norms(source)
        key = path.resolve()
        self._open[key] = source.name
        for declaration in file.declarations:
            if isinstance(declaration, ast.Import) and not enough(self.problems):
                try:
                    self.read(*locate_import(declaration.target, path.parent), declaration.target.span)
                except InputError as problem:
                    self.problems += problem.diagnostics
        del self._open[key]
        self.files[key] = file
        return file
