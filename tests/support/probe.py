"""A kind of stage that makes one of the objects in `using`, and records its `value()`."""

from typing import ClassVar

import polars as pl
from pydantic import field_validator

from normdsl.diagnostics import listed
from normdsl.runner.config.base import Invalid, StageConfig, supplied_names
from normdsl.runner.stage_kind import StageKind, StageResult


class ProbeConfig(StageConfig):
    object: str
    METRICS: ClassVar = {"value": ""}

    @field_validator("object")
    @classmethod
    def _is_supplied(cls, name, info):
        names = supplied_names(info)
        if names is not None and name not in names:
            raise Invalid(f"`{name}` is not among {listed(names)}")
        return name


class Probe(StageKind):
    name = "probe"
    uses_matplotlib = False

    def config_class(self):
        return ProbeConfig

    def run(self, config, context):
        value = context.using[config.object]().value()
        return StageResult({"value": value}, {"values": pl.DataFrame({"value": [value]})})

    def report(self, runs):
        return []
