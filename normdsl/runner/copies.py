"""A fresh copy of a user's factories for each run, in this process or any other.

A worker can only be sent a copy. A run in this process gets one too, or else it would see what earlier runs had
left in a bound list, a class attribute or a global, and results would depend on `jobs`.

The classes and functions of the user's own modules are copied as well, so a worker runs the code that this process
has, whatever is on its disk. That cannot be done if the code reaches a module as a whole, as in `helpers.score()`,
since the copies would then meet their originals. Such modules are imported, and a worker checks its own.
"""

from __future__ import annotations

import io
import marshal
import pickle
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import _lru_cache_wrapper, cached_property, lru_cache
from inspect import ismodule
from pkgutil import resolve_name
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any

import cloudpickle

from normdsl.diagnostics import error, listed
from normdsl.runner.object_hash import hash_of, library_name
from normdsl.runner.supplied import Factories

_verified: set[tuple[str, ...]] = set()
"""The imported code that this process was found to have, before any run could fill a cache in it."""


@dataclass(frozen=True)
class Copier:
    """Call it for a copy. It is made and used within one sweep, and is never saved."""

    pickled: bytes
    imported: dict[str, str]
    """By name, the hash of each thing that is imported and not copied."""

    @staticmethod
    def of(using: Factories) -> Copier:
        """Raises `InputError` if the factories cannot be copied."""
        reached = hash_of(using)
        own = reached.imported
        copyable = (type, FunctionType, _lru_cache_wrapper)
        whole = not reached.doubts and all(isinstance(item, copyable) for item in own.values())
        modules = {item.__module__ for item in own.values()} if whole else set()
        imported = {} if whole else own
        try:
            pickled = _dumps((using, imported), modules)
            pickle.loads(pickled)
        except Exception as fault:  # An object may refuse in any way.
            advice = "make that part inside the class, or run in one process with `jobs=1`"
            raise error(f"the objects in `using` cannot be sent to a worker: {fault}", help=advice) from None
        hashes = {name: hash_of(item).sha256 for name, item in imported.items()}
        _verified.add(tuple(hashes.values()))
        return Copier(pickled, hashes)

    def __call__(self) -> Factories:
        try:
            using, imported = pickle.loads(self.pickled)
        except (ImportError, AttributeError) as fault:
            advice = "install that module on every worker, or define the class in the script or notebook"
            raise error(f"a worker cannot import what `using` needs: {fault}", help=advice) from None
        if (hashes := tuple(self.imported.values())) not in _verified:
            if other := [
                name for name, item in imported.items() if hash_of(item).sha256 != self.imported[name]
            ]:
                advice = (
                    "its file or its globals have changed since it was imported; "
                    "start Python again, or run in one process with `jobs=1`"
                )
                raise error(f"a worker's copy of {listed(other)} differs from this process's", help=advice)
            _verified.add(hashes)
        return dict(using)


def _dumps(item: object, by_value: Collection[str]) -> bytes:
    file = io.BytesIO()
    with ExitStack() as registered:
        for name in set(by_value) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        _Pickler(file).dump(item)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: object) -> Any:
        if isinstance(item, CodeType):  # Cloudpickle drops the file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(item),)
        # A copy of `random.random` would have a generator of its own, which `random.seed` does not reach.
        is_method = isinstance(item, MethodType | BuiltinMethodType) and not ismodule(item.__self__)
        if (is_method or isinstance(item, _lru_cache_wrapper)) and (name := library_name(item)):
            return resolve_name, (":".join(name),)
        # A worker cannot find a script's cached function by its name, and before Python 3.12 a property has a lock.
        if isinstance(item, _lru_cache_wrapper):
            return _cached, (item.__wrapped__, item.cache_parameters())
        if isinstance(item, cached_property):
            return type(item), (item.func,), {"attrname": item.attrname}
        recipe = super().reducer_override(item)
        if isinstance(item, type) and isinstance(recipe, tuple) and len(recipe) > 2:
            # With the id that cloudpickle gives it, loading a class would overwrite the user's own.
            make, (*arguments, _class_id, extra), *rest = recipe
            return make, (*arguments, None, extra), *rest
        return recipe


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)
