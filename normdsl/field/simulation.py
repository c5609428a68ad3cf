"""A whole run: its phases, kernel updates and readings, on a grid that is fine enough."""

from __future__ import annotations

import math
from collections.abc import Callable, Set
from dataclasses import replace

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
    grid = resolution.first_grid(config)
    refinements: list[str] = []
    while True:
        try:
            return replace(_solve_on(config, grid, seed), refinements=refinements)
        except resolution.UnresolvedError as problem:
            refinements.append(f"{problem} on {grid}")
            grid = resolution.finer_grid(config, grid, problem)


def _solve_on(config: FieldConfig, grid: Grid, seed: int) -> Solution:
    """With Scharfetter-Gummel fluxes, and with central ones if those fail.

    They change over from the phase that failed on. One phase's error may show only in the next, so the earlier
    ones follow if that is not enough. Guided phases and the others change over apart.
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
            phase = sum(phase.at < problem.t for phase in config.phases)
            alike = {other for other, kind in enumerate(guided) if kind == guided[phase]}
            if alike <= central:
                raise
            central |= {other for other in alike if other >= phase or phase in central}


def observer_for(config: FieldConfig, grid: Grid, seed: int) -> Observer:
    generator = np.random.default_rng(seed) if config.perception == "sampled" else None
    return Observer(grid.axes[0], config.samples, generator)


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
        self.phases_left = config.timeline()
        self.in_doubt: dict[float, Array] = {}
        self.frame_times = self._evenly(config.frame_count - 1)
        self.perceived_times = self._evenly(_PERCEIVED_READINGS)
        self.reading_times = self.frame_times | self._evenly(config.reading_count - 1)

    def _evenly(self, parts: int) -> set[float]:
        duration = self.config.duration
        return {_rounded(duration * part / parts) for part in range(parts)} | {duration}

    def solve(self) -> Solution:
        phases = list(zip(self.phases_left, self.config.spans(), strict=True))
        # A fault in a late phase should not wait for the earlier ones to run.
        forces = [self._forces(index, settings, span) for index, (settings, span) in enumerate(phases)]
        for index, (settings, (start, end)) in enumerate(phases):
            given = self.config.phases[index - 1].model_fields_set if index else ()
            if "kernel" in given:
                changes = settings.kernel.model_dump(exclude_unset=True)
                self.kernel = replace(self.kernel, **changes, narrowing=False)
            if "switch_at_clusters" in given:
                self.switched_on = False
            self._run_phase(settings, forces[index], start, end)
            self.phases_left.pop(0)
        return self.solution

    def _forces(self, index: int, settings: PhaseKeys, span: tuple[float, float]) -> Parameters:
        """A phase's parameters, before its kernel and its switch have their say."""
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

    def _run_phase(self, settings: PhaseKeys, forces: Parameters, start: float, end: float) -> None:
        updates: set[float] = set()
        if settings.adapts or settings.switch_at_clusters:
            count = math.ceil((end - start) / settings.update_every - 1e-9)
            updates = {_rounded(start + k * settings.update_every) for k in range(1, count)}
        self.switched_on |= len(find_clusters(self.grid, self.density)) >= settings.switch_at_clusters
        stepper = self._stepper(settings, forces, start, end)
        if start == 0:
            self._read(settings, stepper.equation, 0.0, perceive=True)
        # A kink at the start, such as at a periodic seam, gets a moment to diffuse before peaks are judged.
        widest = max(axis.spacing for axis in self.grid.axes)
        settled = start + min(4 * widest**2 / forces.unit, (end - start) / 100)
        if forces.guidance:
            # It drives steep fronts on its way, which are no peaks.
            settled = end
        for t in sorted({t for t in self.reading_times if start < t < end} | updates | {end}):
            self._advance(stepper, t, settled)
            needs_distance = t in updates and settings.rule in ("published", "narrowing")
            perceive = needs_distance or t == end or t in self.perceived_times
            reading, density = self._read(settings, stepper.equation, t, perceive)
            if t in updates and self._update(settings, reading, density):
                stepper = self._stepper(settings, forces, t, end)

    def _stepper(self, settings: PhaseKeys, forces: Parameters, start: float, end: float) -> Stepper:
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
        self.ripples = Ripples(self.grid, self.level, sigma, self.phases_left)
        return Stepper(equation, self.density, start, end, self._tolerance(equation, self.density), longest)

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
        yardstick, paper_distance = settings.yardstick, None
        if yardstick and perceive:
            paper_distance = self.observer.distance(density, yardstick, sigma, mu, initial=t == 0)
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
            distance=true_distance(density, axis, yardstick) if yardstick else None,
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


def _rounded(t: float) -> float:
    """Times that differ only by rounding are one time."""
    return float(f"{t:.12g}")
