"""A hash of Python objects, with all the code and data that they can reach.

The objects are read as they are in memory, since a notebook has no file, and a module's file may have changed
since it was imported. A function counts by its bytecode, constants, defaults, closure and the globals that it
names, and not by its place in a file. A class counts by its bases and attributes, and any other object by what
`pickle` would save of it. The walk stops at an installed library, which counts by its name.

A pickle's own bytes would not do: they name an importable function without its code, and they vary with the order
of sets and with which strings happen to be shared.
"""

from __future__ import annotations

import copyreg
import dis
import hashlib
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NewType, ParamSpec, TypeVar

_ATOMS = (type(None), bool, int, float, complex, bytes, type(...), type(NotImplemented))
_CODE_PARTS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
)
# Python fills these in, some only on first use, and some with line numbers or addresses.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__firstlineno__", "__module__", "__doc__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
}
# Through these, code reaches what no walk can find.
_OPAQUE_BUILTINS = {"__import__", "eval", "exec", "globals", "input", "open"}
_OPAQUE_MEMBERS = {"argv", "environ", "getenv", "import_module", "modules", "__globals__", "__subclasses__"}
_HEAP_TYPE = 1 << 9
"""The flag of every class that Python code makes."""


@dataclass
class ObjectHash:
    """What `hash_of` found."""

    sha256: str = ""
    libraries: set[str] = field(default_factory=set)
    """The top-level modules at which the walk stopped."""
    imported: dict[str, object] = field(default_factory=dict)
    """By full name, the user's modules, classes and functions that another process would import for itself."""
    files: set[str] = field(default_factory=set)
    """Each text or path that names a file, and so may well be read as one."""
    doubts: set[str] = field(default_factory=set)
    """Why equal hashes may not mean equal behaviour, each as a phrase such as "uses `eval`"."""


def hash_of(root: object) -> ObjectHash:
    """The same in any process that defines the same objects, on one version of Python."""
    found = ObjectHash()
    found.sha256 = _Walk(found).digest(root).hex()
    return found


def library_stamps(libraries: Iterable[str]) -> dict[str, list[str]]:
    """For each library, texts that change whenever other code is installed in its place. It may have none."""
    outside = sorted(set(libraries) - sys.stdlib_module_names - {"normdsl"})
    return {name: list(_stamps(name)) for name in outside}


@cache
def _stamps(library: str) -> tuple[str, ...]:
    """A process keeps its first answer, as it keeps the code that it imported."""
    installed = map(metadata.distribution, _distributions().get(library, ()))
    # RECORD has a hash of each file, so it tells apart two builds that have one version number.
    return tuple(sorted(one.read_text("RECORD") or one.version for one in installed))


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


@cache
def _library_folders() -> list[Path]:
    # On Windows, `site` also lists the environment's root, which may be a user's project.
    packages = [path for path in (*site.getsitepackages(), site.getusersitepackages()) if path != sys.prefix]
    folders = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/DLLs", *packages]
    return [Path(folder).resolve() for folder in folders]


@cache
def _is_installed(origin: str) -> bool:
    return origin in ("built-in", "frozen") or any(
        map(Path(origin).resolve().is_relative_to, _library_folders())
    )


def _is_library(module: object) -> bool:
    """Whether a module's name is that of normdsl, the standard library or a package that is not editable."""
    if not isinstance(module, str) or module in ("", "__main__"):
        return False
    top = module.partition(".")[0]
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    places = [spec.origin] if spec and spec.origin else list((spec and spec.submodule_search_locations) or ())
    return top == "normdsl" or (bool(places) and all(map(_is_installed, places)))


def _import_name(item: object) -> tuple[str, str] | None:
    """The module and the name there by which an object can be imported, if it has them."""
    if isinstance(item, ModuleType):
        return (item.__name__, "") if sys.modules.get(item.__name__) is item else None
    if not callable(item):
        return None
    # `random.random` is a method of a hidden generator, whose state is no part of the code.
    module = getattr(item, "__module__", None) or type(getattr(item, "__self__", None)).__module__
    for name in (getattr(item, "__qualname__", None), getattr(item, "__name__", None)):
        found: object = sys.modules.get(module)
        for part in str(name).split("."):
            found = getattr(found, part, None)
        if found is item:
            return module, str(name)
    return None


def library_name(item: object) -> tuple[str, str] | None:
    """The module and name of something that a library offers."""
    name = _import_name(item)
    return name if name and _is_library(name[0]) else None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _own_attributes(owner: object) -> list[tuple[str, object]]:
    return sorted((name, value) for name, value in vars(owner).items() if name not in _BOOKKEEPING)


@dataclass
class _Walk:
    found: ObjectHash
    seen: dict[int, tuple[int, object]] = field(default_factory=dict)
    """By id, each object's place in the walk. The object is kept too, so that its id is not used again."""

    def digest(self, root: object) -> bytes:
        """A depth-first walk with its own stack, since a chain of objects may be of any length."""
        hashed, waiting = hashlib.sha256(), [root]
        while waiting:
            item = waiting.pop()
            if type(item) in _ATOMS:
                hashed.update(pickle.dumps(item, 4) if item is not ... else b"...")
            elif type(item) is str:
                hashed.update(pickle.dumps(item, 4))
                if os.path.isfile(item):  # noqa: PTH113 - `Path.is_file` raises on a long text.
                    self.found.files.add(item)
            else:
                parts = self._parts(item)
                hashed.update(b"(%d" % len(parts))
                waiting += parts
        return hashed.digest()

    def _parts(self, item: Any) -> list[object]:
        """A word for the kind of object, and all that it is made of."""
        kind = type(item)
        # Whether two equal values of these kinds are one object is an accident, and changes nothing.
        if kind is tuple:
            return ["tuple", *item]
        if kind is CodeType:
            return ["code", *(getattr(item, part) for part in _CODE_PARTS)]
        if kind is frozenset:
            return self._unordered(item)
        if id(item) in self.seen:
            return ["seen", self.seen[id(item)][0]]
        self.seen[id(item)] = len(self.seen), item
        if kind is list:
            return ["list", *item]
        if kind in (dict, MappingProxyType):
            return ["dict", *item.items()]
        if kind is set:
            return self._unordered(item)
        if name := _import_name(item):
            if _is_library(name[0]):
                self.found.libraries.add(name[0].partition(".")[0])
                return ["library", *name]
            if name[0] != "__main__":
                self.found.imported[".".join(filter(None, name))] = item
        return self._definition(item)

    def _unordered(self, items: Iterable[object]) -> list[object]:
        """Each member is walked apart, so that none depends on which came before it."""
        digests = (
            (self if type(item) in (str, *_ATOMS) else replace(self, seen=dict(self.seen))).digest(item)
            for item in items
        )
        return ["set", *sorted(digests)]

    def _definition(self, item: Any) -> list[object]:
        match item:
            case ModuleType():
                if not str(getattr(item, "__file__", None) or ".py").endswith(".py"):
                    self.found.doubts.add(f"uses the compiled module `{item.__name__}`")
                return ["module", *_own_attributes(item)]
            case FunctionType():
                return self._function(item)
            case type() if item.__module__ == "builtins" and not item.__flags__ & _HEAP_TYPE:
                return ["built-in type", item.__name__]  # One that has no name to import, as `NoneType`.
            case type():
                return ["class", type(item), item.__name__, item.__bases__, *_own_attributes(item)]
            case MethodType():
                return ["method", item.__func__, item.__self__]
            case staticmethod() | classmethod():
                return [type(item), item.__func__]
            case property():
                return [type(item), item.fget, item.fset, item.fdel, getattr(item, "__dict__", None)]
            case TypeVar() | ParamSpec() | NewType():
                return [type(item), item.__name__]
            case cached_property():
                return [type(item), item.func]
            case Path() if os.path.isdir(item):  # noqa: PTH112
                self.found.doubts.add("holds the path of a folder")
                return ["folder", str(item)]
            case Path():
                return ["path", str(item)]
        if type(item).__module__ == "numba.core.registry":  # Its pickle has a random id.
            self.found.libraries.add("numba")
            return ["numba", item.py_func, item.targetoptions]
        return self._reduced(item)

    def _function(self, function: FunctionType) -> list[object]:
        cells: list[object] = []
        for cell in function.__closure__ or ():
            try:
                cells.append((cell.cell_contents,))
            except ValueError:  # A variable that has no value yet.
                cells.append(())
        defaults = function.__defaults__, function.__kwdefaults__
        own = ["function", function.__code__, *defaults, cells, *_own_attributes(function)]
        # Not its `__module__`, which a library's wrapper takes from the function that it wraps.
        home = function.__globals__.get("__name__")
        if _is_library(home):
            self.found.libraries.add(str(home).partition(".")[0])
            return [*own, home]
        return [*own, *self._globals(function).items()]

    def _globals(self, function: FunctionType) -> dict[str, object]:
        used = {}
        steps = list(_instructions(function.__code__))
        for place, step in enumerate(steps):
            name = step.argval
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                if name in function.__globals__:
                    used[name] = function.__globals__[name]
                elif name in _OPAQUE_BUILTINS:
                    self.found.doubts.add(f"uses `{name}`")
            elif step.opname == "IMPORT_NAME":
                operands = [earlier for earlier in steps[:place] if earlier.opname != "EXTENDED_ARG"]
                is_relative = operands[-2].argval != 0
                if not is_relative and _is_library(name):
                    self.found.libraries.add(name.partition(".")[0])
                else:
                    self.found.doubts.add(f"imports `{name or '.'}` inside a function")
        names = {step.argval for step in steps if step.opcode in dis.hasname}
        self.found.doubts.update(f"uses `{name}`" for name in names & _OPAQUE_MEMBERS)
        return used

    def _reduced(self, item: Any) -> list[object]:
        kind = type(item)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            recipe = reducer(item) if reducer else item.__reduce_ex__(4)
        except Exception:  # An object may refuse in any way.
            recipe = None
        if isinstance(recipe, tuple):
            # The fourth and fifth are iterators over a container's items.
            items = [list(more or ()) for more in recipe[3:5]]
            return ["object", kind, *recipe[:3], *items, *recipe[5:]]
        if recipe and "__wrapped__" in getattr(item, "__dict__", ()):  # As `functools.cache` makes.
            return ["wrapper", kind, *_own_attributes(item)]
        home = getattr(item, "__module__", kind.__module__)
        if recipe and _is_library(home):
            self.found.libraries.add(home.partition(".")[0])
            return ["library", home, recipe]
        self.found.doubts.add(f"holds a `{kind.__name__}`, whose state cannot be read")
        return ["opaque", kind]
