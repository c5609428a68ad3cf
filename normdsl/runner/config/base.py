"""What every stage's configuration is made of.

A setting reaches pydantic as a plain value: names and strings as `str`, `true` and `false` as `bool`,
durations as `timedelta`, lists as lists, maps and inner blocks as dicts (a list of dicts where the field is a
tuple or list; a block's name is its key `name`), and `mixture(...)` as a `Mixture`. Arithmetic is done first,
and so are references to an earlier stage's results, so any key may be given as `0.1 * STAGE.METRIC`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    ValidationInfo,
    model_validator,
)

from normdsl.diagnostics import closest
from normdsl.language.model import Norm, NormSet
from normdsl.runner.config.formula import Formula as Formula
from normdsl.runner.config.invalid import Invalid as Invalid
from normdsl.runner.config.selection import select_norms
from normdsl.runner.held import HeldFile


class Config(BaseModel):
    """A group of keys. The docstring under each field is its entry in docs/scenario-keys.md."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )


class StageConfig(Config):
    """A stage's keys, and the names of its results with a line on each.

    Names are checked before anything runs. In one, the part `NORM` stands for any of `metric_norms`, and `*`
    for any text: `rate.NORM`, `cases.period*`. Parts must be identifiers for a scenario to name them.
    """

    METRICS: ClassVar[dict[str, str]] = {}
    """Numbers, for `expect` and for later stages."""
    BELIEFS: ClassVar[tuple[str, ...]] = ()
    """The metrics, by their first parts, that are shown to four decimals: a belief of 1e-190 says no more than 0."""
    VALUES: ClassVar[dict[str, str]] = {}
    """Anything else that later stages may use: values, and files by their names without the suffix."""
    TABLES: ClassVar[dict[str, str]] = {}

    def metric_norms(self, scope: NormSet) -> tuple[Norm, ...]:
        """The norms that this stage can have metrics of."""
        return tuple(scope.known.values())


@dataclass(frozen=True)
class ConfigContext:
    """The context of validation: `Config.model_validate(values, context=ConfigContext(norms, seed))`."""

    norms: NormSet
    seed: int = 0
    inputs: set[Path] = field(default_factory=set)
    """Gathers the paths that are read."""
    supplied: Collection[str] | None = None
    """What `supplied_names` gives."""


def norms_in_scope(info: ValidationInfo) -> NormSet | None:
    """The scenario's norms and vocabulary, for a validator. None for a config made directly in Python."""
    return info.context.norms if isinstance(info.context, ConfigContext) else None


def supplied_names(info: ValidationInfo) -> Collection[str] | None:
    """The names in `normdsl.run(using=...)`, for a validator. From the command line there are none.

    None where they cannot be known, as in `lint` and the editor, and then any name must pass.
    """
    return info.context.supplied if isinstance(info.context, ConfigContext) else None


class Mixture(Config):
    """A Gaussian mixture on a line: `mixture(weights = [...], means = [...], sds = ...)`."""

    weights: tuple[NonNegativeFloat, ...]
    """Each component's share. They sum to 1."""
    means: tuple[float, ...]
    """Each component's mean."""
    sds: tuple[PositiveFloat, ...]
    """One standard deviation for all components, or one for each."""

    @model_validator(mode="before")
    @classmethod
    def _spread_one_sd(cls, values: object) -> object:
        if isinstance(values, dict) and isinstance(values.get("sds"), int | float):
            means = values.get("means")
            return {**values, "sds": [values["sds"]] * (len(means) if isinstance(means, Sized) else 1)}
        return values

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        for key, given in (("means", self.means), ("sds", self.sds)):
            if len(given) != len(self.weights):
                raise Invalid(f"the mixture has {len(self.weights)} weights but {len(given)} {key}", key)
        total = math.fsum(self.weights)
        if abs(total - 1) > 1e-6:
            advice = "a weight may be a fraction, such as `1/3`"
            raise Invalid(f"the weights sum to {total:.7g}, not to 1", "weights", advice)
        return self


class Quoted(str):
    """A string from a scenario, which knows the folder that it is relative to if it is a path."""

    folder: Path


def _existing_path(value: object, info: ValidationInfo) -> Path:
    if isinstance(value, HeldFile):  # The run is over, and its config is wanted only to be shown.
        return value.path
    if not isinstance(value, str | Path) or not str(value):
        raise Invalid("this must be a path, in quotes")
    path = ((value.folder if isinstance(value, Quoted) else Path()) / Path(value).expanduser()).resolve()
    if not path.exists():
        nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        match = closest(path.name, nearby)
        advice = f"did you mean `{match}`?" if match else f"looked for {path}"
        raise Invalid(f"there is no file `{value}`", help=advice)
    if isinstance(info.context, ConfigContext):
        info.context.inputs.add(path)
    return path


def _norms(value: object, info: ValidationInfo) -> tuple[Norm, ...]:
    if isinstance(value, NormSet | tuple | list) and all(isinstance(item, Norm) for item in value):
        return tuple(value)
    if not isinstance(info.context, ConfigContext):
        raise Invalid("norms can be given by name only with a Scope as the context")
    return select_norms(value, info.context.norms, f"{info.context.seed} {info.field_name}")


InputPath = Annotated[Path, PlainValidator(_existing_path), PlainSerializer(str)]
"""A file or folder that exists, made absolute. Its hash is among the inputs that a run folder belongs to."""

Norms = Annotated[
    tuple[Norm, ...], PlainValidator(_norms), PlainSerializer(lambda norms: [norm.name for norm in norms])
]
"""Norms without duplicates: `[N1, N2] + core + sample(controls, 6)`, with samples already drawn."""
