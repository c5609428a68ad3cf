"""A run folder's manifest, which says what its results were made from."""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib import metadata

from normdsl.runner.folder import Manifest
from normdsl.runner.inputs import Input, code_hash, sha256
from normdsl.runner.scenario import Scenario
from normdsl.runner.supplied import Factories, described

FORMAT = 1

_LIBRARIES = ("normdsl", "numpy", "scipy", "polars", "numba", "scikit-learn")


def manifest_of(
    scenario: Scenario, inputs: Sequence[Input], using: Factories, using_code: str | None = None
) -> Manifest:
    """The manifest of a sweep that is about to start.

    Its `fingerprint` is a hash of the sources, inputs, overrides, seed and code, with `using_code` for that of
    the factories. Runs may share a folder only if they share a fingerprint. Paths are left out of it, so that
    the files may move.
    """
    versions = dict(_versions())
    manifest: Manifest = {
        "format": FORMAT,
        "fingerprint": "",
        "title": scenario.title,
        "status": "running",
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": scenario.keys.seed,
        "set": [text for text in scenario.overrides if text.partition("=")[0].strip() != "seed"],
        "sources": [
            {"name": source.name, "sha256": sha256(source.text), "text": source.text}
            for source in scenario.norms.sources
        ],
        "inputs": [{"path": str(source.path), "sha256": source.sha256} for source in inputs],
        "versions": versions,
        "code": code_hash(),
        "written": [],
    }
    if using:
        manifest["using"] = {name: described(factory) for name, factory in using.items()}
    if using_code:
        manifest["using_code"] = using_code
    code = [versions["normdsl"], code_hash(), using_code]
    manifest["fingerprint"] = sha256(json.dumps([study_of(manifest), *code]))
    return manifest


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}


def study_of(manifest: Manifest) -> list[object]:
    """All that decides the results, apart from the code."""
    hashes = [entry.get("sha256") for entry in (*manifest["sources"], *manifest["inputs"])]
    return [manifest["format"], hashes, manifest["set"], manifest["seed"]]
