"""A whole run of the opinion field, on a grid that is fine enough for it.

The run is cut into phases, in each of which the settings are fixed. Within a phase, the stepper stops for
readings, which record the state, and for updates, which may change the kernel or switch the potential on. Any
change starts a new stepper, since a multistep method cannot step across a jump in the forces.

The stepper controls only the error in time. The error in space is watched by `resolution`, `lag` and `smear`.
When one of them objects, the whole run starts again: first with central fluxes, if those may help, and then on
a finer grid. So a solution always comes from one grid and has passed every check. Negative densities are
clipped from readings only, never from the state that the solver goes on from.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from normdsl.field import resolution, rules
from normdsl.field.clusters import find_clusters
from normdsl.field.config import FieldConfig, PhaseKeys
from normdsl.field.equation import Equation, Guidance, Parameters
from normdsl.field.formulas import evaluate
from normdsl.field.grid import Array, Grid
from normdsl.field.lag import LagWatch
from normdsl.field.perception import Observer
from normdsl.field.ripples import Ripples
from normdsl.field.smear import CENTRAL_TOLERANCE, STRIDE, SmearedError, SmearWatch, compare_frames
from normdsl.field.solution import Snapshot, Solution
from normdsl.field.stepper import StalledError, Stepper
from normdsl.field.targets import reachable_shares, true_distance
from normdsl.runner.config.base import Invalid

# Where no rule needs the paper's distance, which is slow to find, it is read this many times.
_PERCEIVED_READINGS = 20


def simulate(config: FieldConfig, seed: int = 0) -> Solution:
    """Solve the equation, refining the grid as needed. The seed matters only under `perception = sampled`.

    Raises `Invalid` if the problem needs a finer grid, or more memory, than the config allows.
    """
    grid = resolution.first_grid(config)
    refinements: list[str] = []
    while True:
        try:
            return replace(_solve_on(config, grid, seed), refinements=refinements)
        except resolution.UnresolvedError as problem:
            refinements.append(f"{problem} on {grid}")
            grid = resolution.finer_grid(config, grid, problem)


def _solve_on(config: FieldConfig, grid: Grid, seed: int) -> Solution:
    """Solve on one grid: with Scharfetter-Gummel fluxes, and with central ones if those smear the density.

    Central fluxes are first used from the phase that failed onwards. One phase's error may show only in the
    next, so if that is not enough they are used in the earlier phases too. Only phases of the same sort as the
    one that failed, guided or not, are changed.
    """
    guided = [settings.guided for settings in config.timeline()]
    central: set[int] = set()
    while True:
        try:
            run = _Run(config, grid, seed, central)
            solution = run.solve()
            if run.in_doubt:
                compare_frames(run.in_doubt, _Run(config, grid.refined([2]), seed, central).solve().frames)
            return solution
        except SmearedError as problem:
            failed = sum(phase.at < problem.t for phase in config.phases)
            alike = {other for other, kind in enumerate(guided) if kind == guided[failed]}
            if alike <= central:
                raise
            central |= {other for other in alike if other >= failed or failed in central}


def observer_for(config: FieldConfig, grid: Grid, seed: int) -> Observer:
    generator = np.random.default_rng(seed) if config.perception == "sampled" else None
    return Observer(grid.axes[0], config.samples, generator)


@dataclass(frozen=True)
class _PhasePlan:
    """A phase, ready to run. `remaining` has its own settings and then those of the later phases."""

    settings: PhaseKeys
    forces: Parameters
    start: float
    end: float
    remaining: Sequence[PhaseKeys]


class _Run:
    """One attempt, on one grid."""

    def __init__(self, config: FieldConfig, grid: Grid, seed: int, central: Set[int]) -> None:
        resolution.check_memory(config, grid, config.kernel.sigma, config.kernel.mu)
        self.config, self.grid, self.solution = config, grid, Solution(grid, central=bool(central))
        self.central = central
        self.observer = observer_for(config, grid, seed)
        self.density = resolution.initial_density(config.initial, grid)
        self.level = float(self.density.mean())
        self.kernel = rules.KernelState(config.kernel.sigma, config.kernel.mu)
        self.switched_on = False
        self.watches = [LagWatch(grid, index, self.level * grid.size) for index in range(len(grid.axes))]
        self.watching: list[LagWatch] = []
        self.smear = SmearWatch(len(grid.axes), self.level * grid.size)
        self.in_doubt: dict[float, Array] = {}
        self.frame_times = self._evenly(config.frame_count - 1)
        self.perceived_times = self._evenly(_PERCEIVED_READINGS)
        self.reading_times = self.frame_times | self._evenly(config.reading_count - 1)

    def _evenly(self, parts: int) -> set[float]:
        duration = self.config.duration
        return {_rounded(duration * part / parts) for part in range(parts)} | {duration}

    def solve(self) -> Solution:
        timeline = self.config.timeline()
        # All are planned first, so that a fault in a late phase does not wait for the earlier ones to run.
        phases = [
            _PhasePlan(settings, self._forces(index, settings, (start, end)), start, end, timeline[index:])
            for index, (settings, (start, end)) in enumerate(zip(timeline, self.config.spans(), strict=True))
        ]
        for index, phase in enumerate(phases):
            given = self.config.phases[index - 1].model_fields_set if index else ()
            if "kernel" in given:
                changes = phase.settings.kernel.model_dump(exclude_unset=True)
                self.kernel = replace(self.kernel, **changes, narrowing=False)
            if "switch_at_clusters" in given:
                self.switched_on = False
            self._run_phase(phase)
        return self.solution

    def _forces(self, index: int, settings: PhaseKeys, span: tuple[float, float]) -> Parameters:
        """A phase's parameters. Sigma and mu are NaN until `_stepper` fills in the kernel of the moment."""
        guidance = None
        if settings.target is not None and settings.guided:
            shares = reachable_shares(settings.target, self.config.key(index, "target"), self.grid.axes[0])
            guidance = Guidance(shares * self.density.sum(), settings.guidance_strength)
        potential = self._potential(settings, self.config.key(index, "potential"), span)
        central = index in self.central
        return Parameters(
            settings.diffusion, settings.migration, math.nan, math.nan, potential, guidance, central
        )

    def _potential(
        self, settings: PhaseKeys, key: str, span: tuple[float, float]
    ) -> Callable[[float], Array] | None:
        formula, points = settings.potential, self.grid.points
        if not formula.variables:
            return None
        resolution.check_potential(formula, key, self.grid, span, settings.diffusion)
        if "t" in formula.variables:
            return lambda t: evaluate(formula, key, points, t).ravel()
        values = evaluate(formula, key, points).ravel()
        return lambda _: values

    def _run_phase(self, phase: _PhasePlan) -> None:
        settings, start, end, updates = phase.settings, phase.start, phase.end, _update_times(phase)
        self.switched_on |= len(find_clusters(self.grid, self.density)) >= settings.switch_at_clusters
        stepper = self._stepper(phase, start)
        if start == 0:
            self._read(settings, stepper.equation, 0.0, perceive=True)
        settled = self._settling_time(phase)
        for t in sorted({t for t in self.reading_times if start < t < end} | updates | {end}):
            self._advance(stepper, t, settled)
            needs_distance = t in updates and settings.rule in ("published", "narrowing")
            perceive = needs_distance or t == end or t in self.perceived_times
            reading, density = self._read(settings, stepper.equation, t, perceive)
            if t in updates and self._update(settings, reading, density):
                stepper = self._stepper(phase, t)

    def _settling_time(self, phase: _PhasePlan) -> float:
        """The time from which a sharp peak means that the grid is too coarse."""
        if phase.forces.guidance:
            # Guidance drives steep fronts on its way, which are no peaks.
            return phase.end
        # A kink at the start, such as at a periodic seam, gets a moment to diffuse.
        widest = max(axis.spacing for axis in self.grid.axes)
        return phase.start + min(4 * widest**2 / phase.forces.unit, (phase.end - phase.start) / 100)

    def _stepper(self, phase: _PhasePlan, start: float) -> Stepper:
        """A new stepper, for the kernel and the potential's switch as they now stand."""
        settings, forces = phase.settings, phase.forces
        sigma, mu = self.kernel.sigma, self.kernel.mu
        resolution.check_memory(self.config, self.grid, sigma, mu)
        potential = forces.potential if self.switched_on else None
        equation = Equation(self.grid, replace(forces, sigma=sigma, mu=mu, potential=potential))
        resolution.check_kernel(equation, self.density)
        self.watching = self.watches if potential else []
        for watch in self.watching:
            watch.restart(equation.parameters)
        # A field at rest would otherwise step right over a pulse of the potential.
        longest = self.config.duration / 1000 if "t" in settings.potential.variables else math.inf
        self.ripples = Ripples(self.grid, self.level, sigma, phase.remaining)
        return Stepper(
            equation, self.density, start, phase.end, self._tolerance(equation, self.density), longest
        )

    def _tolerance(self, equation: Equation, density: Array) -> float:
        given = self.config.tolerance
        usual = min(given / 100, CENTRAL_TOLERANCE) if equation.parameters.central else given
        return min(usual, given * self.ripples.tolerance_share(density))

    def _advance(self, stepper: Stepper, t: float, judge_from: float) -> None:
        try:
            for _ in stepper.run_to(t):
                self.solution.steps += 1
                settled = stepper.t >= judge_from
                if settled:
                    resolution.check_peaks(stepper.equation, stepper.density, self.level, stepper.t)
                    for watch in self.watching:
                        watch.check(stepper.equation, stepper.density, stepper.t)
                if stepper.steps % STRIDE == 0 or stepper.finished:
                    self.smear.add(stepper, settled)
                    stepper.tolerance = self._tolerance(stepper.equation, stepper.density)
        except StalledError:
            message = f"at t = {stepper.t:.6g} the density changes too fast to follow"
            raise Invalid(message, help="weaken or slow the forces, or raise `diffusion`") from None
        self.density = stepper.at(t)
        self.smear.judge(t)
        self.smear.judge_ripples(t, self.ripples, self.density)
        resolution.check_kernel(stepper.equation, self.density)

    def _read(
        self, settings: PhaseKeys, equation: Equation, t: float, perceive: bool
    ) -> tuple[Snapshot, Array]:
        density = self._clipped(t)
        if t in self.frame_times:
            self.solution.frames[t] = density.reshape(self.grid.shape)
            if self.smear.doubts(equation, density):
                self.in_doubt[t] = density
        axis, sigma, mu = self.grid.axes[0], self.kernel.sigma, self.kernel.mu
        measured_against, paper_distance = settings.measured_against, None
        if measured_against and perceive:
            paper_distance = self.observer.distance(density, measured_against, sigma, mu, initial=t == 0)
        # Far from a narrow peak, the solver's noise cancels in the moments unless it is clipped.
        x, shares = axis.centres, self.density.reshape(axis.cells, -1).sum(axis=1) / density.sum()
        mean = float(shares @ x)
        reading = Snapshot(
            t=t,
            peaks=len(find_clusters(self.grid, density)),
            mean=mean,
            sd=math.sqrt(max(shares @ (x - mean) ** 2, 0)),
            highest=float(density.max()),
            energy=equation.free_energy(t, density),
            sigma=sigma,
            mu=mu,
            potential_on=equation.parameters.potential is not None,
            distance=true_distance(density, axis, measured_against) if measured_against else None,
            paper_distance=paper_distance,
            observed_distance=true_distance(density, axis, settings.observed) if settings.observed else None,
        )
        self.solution.readings.append(reading)
        return reading, density

    def _clipped(self, t: float) -> Array:
        """The density without its negative part. The solver goes on from the density as it was."""
        solution, positive = self.solution, np.maximum(self.density, 0)
        mass, kept = float(self.density.sum()), float(positive.sum())
        solution.mass_error = max(solution.mass_error, abs(mass / (self.level * self.grid.size) - 1))
        solution.clipped = max(solution.clipped, kept / mass - 1)
        if solution.clipped > self.config.tolerance:
            cause = f"at t = {t:.3g} a share of {solution.clipped:.2g} of the mass is negative"
            raise SmearedError(t, cause, [2] * len(self.grid.axes))
        return positive * (mass / kept)

    def _update(self, settings: PhaseKeys, reading: Snapshot, density: Array) -> bool:
        """Apply the rule and the switch, and say whether anything changed."""
        before, distance = (self.kernel, self.switched_on), reading.paper_distance
        self.switched_on |= reading.peaks >= settings.switch_at_clusters
        if settings.rule == "drift":
            self.kernel = rules.drift(self.kernel, settings, self.grid, density)
        elif settings.rule == "published" and distance is not None:
            self.kernel = rules.follow_distance(self.kernel, settings, distance)
        elif settings.rule == "narrowing" and distance is not None:
            x = self.grid.axes[0].centres
            self.kernel = rules.narrow(self.kernel, settings, distance, reading.peaks, x, density)
        return (self.kernel, self.switched_on) != before


def _update_times(phase: _PhasePlan) -> set[float]:
    """When the kernel's rule and the potential's switch are applied, strictly within the phase."""
    settings = phase.settings
    if not (settings.adapts or settings.switch_at_clusters):
        return set()
    count = math.ceil((phase.end - phase.start) / settings.update_every - 1e-9)
    return {_rounded(phase.start + k * settings.update_every) for k in range(1, count)}


def _rounded(t: float) -> float:
    """Times that differ only by rounding are one time."""
    return float(f"{t:.12g}")
