"""The `field` stage: the density of opinions under Eq. 1 to 3 of the auto-aggregation paper."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from normdsl.runner.config.base import Config, Formula, Invalid, Mixture, StageConfig

AXES = ("x", "y", "z")
MOST_UPDATES = 100_000
# Unless `refine` is set, a grid may grow to this many times its cells.
MOST_GROWTH = 16

Boundary = Literal["walls", "mirror", "periodic"]
Rule = Literal["fixed", "guidance", "published", "narrowing", "drift"]


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise Invalid(f"the low end comes first, and {ends[0]:g} is not below {ends[1]:g}")
    if ends[1] - ends[0] < 1e-9 * max(abs(ends[0]), abs(ends[1]), 1e-6):
        raise Invalid("the two ends are too close together to compute with")
    return ends


def _not_tiny(value: float) -> float:
    if value < 1e-15:
        raise Invalid(f"{value:g} is too small to compute with")
    return value


# These bounds are far outside real use, and keep products of the numbers from overflowing.
Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Size = Annotated[float, Field(gt=0, le=1e15), AfterValidator(_not_tiny)]
Interval = Annotated[tuple[Number, Number], AfterValidator(_ordered)]
PositiveInterval = Annotated[tuple[Size, Size], AfterValidator(_ordered)]


class Kernel(Config):
    """The perception kernel of Eq. 3."""

    sigma: Size = 1.0
    """How broadly agents gather opinions."""
    mu: Number = 0.5
    """How far away they look. From 0 up they move towards popular opinions; below 0, away from them."""


class Gain(Config):
    """What turns `effect` into the rates of the `drift` rule."""

    sigma: float = 0.003
    """delta_sigma is `effect` times this."""
    mu: float = 0.015
    """delta_mu is `effect` times this."""


class Paper(Config):
    """What a paper prints about this run, for the report to set beside the result."""

    source: str
    """Where it stands, such as `"Figure 5"`."""
    claim: str = ""
    """What the paper says that it shows."""
    peaks: NonNegativeInt | None = None
    """Its final number of clusters."""
    distance: PositiveFloat | None = None
    """Its final distance D."""
    caveat: str = ""
    """What a reader must know before taking agreement as support for the claim."""


class PhaseKeys(Config):
    """The keys that a phase can change."""

    diffusion: float = Field(0.2, ge=0, le=1e15)
    """d, the strength of random changes of opinion. It may be 0."""
    migration: Number = 1.0
    """c, the strength of movement along the perceived gradient."""
    kernel: Kernel = Kernel()
    """The perception kernel. In a phase, what is left out keeps the value that it has reached."""
    potential: Formula = Field("0", validate_default=True)
    """V, a formula in the coordinates and t. Opinions run down it."""
    switch_at_clusters: NonNegativeInt = 0
    """The potential is off until an update finds at least this many clusters, and then stays on."""
    target: Mixture | None = None
    """The norm that guidance steers to, and that distances are measured to. One dimension only."""
    observed: Mixture | None = None
    """A mixture, such as a survey's, that is only measured against and never moves the run. One dimension only."""
    rule: Rule | None = None
    """`guidance` steers to the target, and is the default when there is one; `fixed` is the default without.
    `published` (section 5.1), `narrowing` (the same, then narrower once there is one cluster) and `drift`
    (section 5.2) change the kernel at each update."""
    guidance_strength: Size = 20_000.0
    """How hard `guidance` moves mass between the target's modes."""
    update_every: PositiveFloat = 10.0
    """The time between updates of the kernel and of the potential's switch."""
    eta: PositiveFloat = 0.1
    """The learning rate of `published` and `narrowing`."""
    tau: NonNegativeFloat = 0.3
    """`published` and `narrowing` leave the kernel alone while the paper's distance is at most this."""
    narrowest: PositiveFloat = 0.7
    """The sigma at which `narrowing` stops."""
    sigma_range: PositiveInterval = (0.1, 5.0)
    """Updates do not take sigma out of this range."""
    mu_range: Interval = (-5.0, 5.0)
    """Updates do not take mu out of this range."""
    effect: Number = 1.0
    """The outside input that drives `drift`, such as a cohort's net effect."""
    gain: Gain = Gain()
    """What `drift` multiplies `effect` by."""

    @property
    def active_rule(self) -> Rule:
        return self.rule or ("fixed" if self.target is None else "guidance")

    @property
    def guided(self) -> bool:
        return self.active_rule == "guidance"

    @property
    def measured_against(self) -> Mixture | None:
        """What `distance` and `paper_distance` are measured to."""
        return self.target or self.observed

    @property
    def adapts(self) -> bool:
        return self.active_rule not in ("fixed", "guidance")


class Phase(PhaseKeys):
    """Changes from a set time on. A key that is left out keeps its value; the defaults do not apply."""

    at: Size
    """When the phase starts."""


class FieldConfig(PhaseKeys, StageConfig):
    """Solves the opinion-density equation in one to three dimensions."""

    METRICS: ClassVar[dict[str, str]] = {
        "peaks": "Clusters at the end: peaks with a prominence of 5% of the highest density.",
        "most_peaks": "The largest number of clusters at any reading.",
        "predicted_peaks": "The clusters that linear stability expects to form first.",
        "highest": "The highest density at the end.",
        "mean": "The mean opinion at the end, along x.",
        "sd": "The standard deviation of opinions at the end, along x.",
        "distance": "The true Wasserstein distance from the final density to `target`, or else to `observed`.",
        "observed_distance": "The same distance to `observed`, with or without a target.",
        "paper_distance": "The paper's D: the mean distance of agents' perceptions to `target`, or else to `observed`.",
        "steered": "1 if guidance steered the run in any phase, and 0 if not.",
        "published_distance": "If the run ends under `narrowing`, the D that the rule as printed ends at.",
        "sigma": "The kernel's final sigma.",
        "mu": "The kernel's final mu.",
        "growth_rate": "The fastest growth rate of a ripple on the uniform density, at the start.",
        "growth_error": "The largest gap between predicted growth rates and those measured on this grid.",
        "mass_error": "The largest relative change of mass, before any clipping.",
        "clipped": "The largest share of the mass that was negative in a reading, and was clipped from it.",
        "cells": "The number of cells used, after any refinement.",
        "steps": "The number of time steps.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "density": "`t, x, density`, with `y` and `z` where they exist: the density at each frame.",
        "series": "`t, peaks, mean, sd, highest, energy, sigma, mu, potential_on, distance, paper_distance, "
        "observed_distance`.",
        "clusters": "`x, density`, with `y` and `z` where they exist: the final peaks.",
        "growth": "`omega, predicted, measured`: growth rates of small ripples.",
        "perception": "`x, weight, mean, sd`: what each location finally perceives (SINP), in 1-D.",
        "published": "If the run ends under `narrowing`, the `series` of the rule as printed.",
    }

    domain: tuple[Interval, ...] = Field(((-20.0, 20.0),), min_length=1, max_length=3)
    """`[low, high]`, or a list of two or three of them for x, y and z."""
    cells: tuple[Annotated[int, Field(ge=4, le=10**12)], ...] | None = None
    """Cells along every axis, or a list with a number for each. 1000 in 1-D, 128 in 2-D and 48 in 3-D."""
    boundary: tuple[Boundary, ...] = ("walls",)
    """For every axis, or a list with one for each. Nobody crosses `walls` or a `mirror`; agents see nobody
    beyond the first and a reflection beyond the second. `periodic` joins the two ends."""
    initial: Formula = Field("1 + 0.01 * sin(0.2 * x)", validate_default=True)
    """The density at time 0, as a formula in the coordinates. It is not normalised."""
    duration: Size = 150.0
    """The time to run for."""
    phases: tuple[Phase, ...] = ()
    """Changes at set times, in order: `[{at: 150, rule: narrowing}]`."""
    perception: Literal["expected", "sampled"] = "expected"
    """Whether agents perceive the expected density estimate, or one from seeded samples."""
    samples: int = Field(200, ge=2, le=10**9)
    """The opinions that an agent samples. The number sets the bandwidth of `expected` too."""
    tolerance: float = Field(1e-5, ge=1e-10, le=1e-3)
    """The relative L1 error allowed in a time step, and the share of the mass that may be clipped."""
    frames: int | None = Field(None, ge=2, le=10_000)
    """How many evenly spaced densities to keep. 101 in 1-D, 9 in 2-D and 5 in 3-D."""
    readings: int | None = Field(None, ge=2, le=100_000)
    """How many evenly spaced rows `series` has, besides those at frames and updates. 101 in 1-D, else 41."""
    refine: PositiveInt | None = None
    """How many times finer an axis may be made when it is too coarse. By default the whole grid may grow to
    16 times its cells. Past that the run is refused."""
    memory_gb: PositiveFloat = 4.0
    """A grid that needs more memory than this is refused."""
    paper: Paper | None = None
    """A paper's result, to show beside this one."""

    @field_validator("domain", mode="before")
    @classmethod
    def _one_interval(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            raise Invalid("a domain is `[low, high]`, or a list of two or three of them")
        return value if any(isinstance(item, list | tuple) for item in value) else [value]

    @field_validator("cells", "boundary", mode="before")
    @classmethod
    def _one_for_all(cls, value: object) -> object:
        return value if value is None or isinstance(value, list | tuple) else [value]

    @model_validator(mode="after")
    def _fits_the_domain(self) -> Self:
        count = len(self.domain)
        for key, given in (("cells", self.cells), ("boundary", self.boundary)):
            if given is not None and len(given) not in (1, count):
                raise Invalid(f"the domain is {count}-D, but `{key}` has {len(given)} entries", key)
        _check_variables(self.initial, "initial", AXES[:count])
        for index, settings in enumerate(self.timeline()):
            _check_variables(settings.potential, self.key(index, "potential"), (*AXES[:count], "t"))
            if settings.target is not None and count > 1:
                advice = "in more dimensions, steer with a `potential`"
                raise Invalid("a target needs a 1-D domain", self.key(index, "target"), advice)
            if settings.observed is not None and count > 1:
                raise Invalid("an observed mixture needs a 1-D domain", self.key(index, "observed"))
        return self

    @model_validator(mode="after")
    def _phases_can_run(self) -> Self:
        for index, (settings, (start, end)) in enumerate(zip(self.timeline(), self.spans(), strict=True)):
            if start >= end:
                later = "the next phase starts" if index < len(self.phases) else "the run ends"
                message = f"this phase starts at {start:g}, but {later} at {end:g}"
                raise Invalid(message, self.key(index, "at"))
            if settings.target is None and settings.rule in ("guidance", "published", "narrowing"):
                raise Invalid(f"the rule `{settings.rule}` needs a `target`", self.key(index, "rule"))
            updated = settings.adapts or settings.switch_at_clusters
            if updated and (end - start) / settings.update_every > MOST_UPDATES:
                message = f"this makes more than {MOST_UPDATES:,} updates"
                raise Invalid(message, self.key(index, "update_every"), "raise `update_every`")
        for key in ("effect", "gain"):
            given = key in self.model_fields_set.union(*(phase.model_fields_set for phase in self.phases))
            if given and all(settings.rule != "drift" for settings in self.timeline()):
                raise Invalid(f"`{key}` does nothing under this rule", key, "add `rule = drift`")
        return self

    @property
    def frame_count(self) -> int:
        return self.frames or (101, 9, 5)[len(self.domain) - 1]

    @property
    def reading_count(self) -> int:
        return self.readings or (101 if len(self.domain) == 1 else 41)

    def timeline(self) -> list[PhaseKeys]:
        """The settings in force from the start, and then in each phase."""
        settings: list[PhaseKeys] = [self]
        for phase in self.phases:
            changes = {key: getattr(phase, key) for key in phase.model_fields_set - {"at"}}
            if "gain" in changes:
                changes["gain"] = settings[-1].gain.model_copy(
                    update=phase.gain.model_dump(exclude_unset=True)
                )
            settings.append(settings[-1].model_copy(update=changes))
        return settings

    def spans(self) -> list[tuple[float, float]]:
        """The start and end of each entry of the timeline."""
        starts = [phase.at for phase in self.phases]
        return list(zip([0.0, *starts], [*starts, self.duration], strict=True))

    def key(self, index: int, name: str) -> str:
        """The key that gave an entry of the timeline its value."""
        setters = [i for i in range(index) if name in self.phases[i].model_fields_set]
        return f"phases.{setters[-1]}.{name}" if setters else name


def _check_variables(formula: Formula, key: str, allowed: tuple[str, ...]) -> None:
    for name in sorted(formula.variables - set(allowed)):
        advice = None if name == "t" else "give `domain` an interval for each axis: `[[-5, 5], [-5, 5]]`"
        raise Invalid(f"this formula cannot use `{name}`, only {', '.join(allowed)}", key, advice)
