"""What agents take the norm to be: the paper's SINP (appendix B), and its distance D to a target.

An agent sees the density within 5 max(sigma, |mu|) of its own opinion, and makes a kernel density estimate of
it at Silverman's bandwidth. Each peak of that estimate becomes one Gaussian, with a weight in proportion to the
peak's height and a standard deviation of half its full width at half height. Many agents are handled at once,
as the rows of one array that is smoothed by one FFT. Every perception has at least one component, and its
weights sum to 1. One dimension only.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from normdsl.field.clusters import Indices
from normdsl.field.fluxes import compiled
from normdsl.field.grid import Array, Axis
from normdsl.field.targets import distances_from_areas, knots_for, normal_areas
from normdsl.runner.config.base import Mixture

# A finer grid is perceived from this many evenly spaced cells, so that the work grows only in step with it.
MOST_LOCATIONS = 1000
_BATCH_CELLS = 2**17
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Perceptions:
    """A Gaussian mixture for each of some cells. Component k belongs to `cells[owners[k]]`."""

    cells: Indices
    owners: Indices
    weights: Array
    means: Array
    sds: Array


@dataclass(frozen=True)
class Observer:
    """Agents who estimate the density round them from `samples` opinions.

    With no generator they get the expected estimate: their window, smoothed at Silverman's bandwidth.
    """

    axis: Axis
    samples: int
    generator: np.random.Generator | None = None

    def perceive(self, density: Array, cells: Indices, sigma: float, mu: float, initial: bool) -> Perceptions:
        """Initial perceptions are read from the density itself (B.1), later ones from an estimate (B.2)."""
        cells = cells[:: math.ceil(len(cells) / MOST_LOCATIONS)]
        count, spacing = self.axis.cells, self.axis.spacing
        reach = int(min(5 * max(sigma, abs(mu)) / spacing + 1e-9, count))
        # Below this floor there is only the solver's noise, which would be read as peaks.
        density = np.maximum(density, 1e-9 * density.max())
        width = min(2 * reach + 1, count)
        batches = np.array_split(np.arange(len(cells)), math.ceil(len(cells) * width / _BATCH_CELLS))
        parts = []
        for batch in (batch for batch in batches if len(batch)):
            windows, first, start, stop = self._windows(density, cells[batch], reach, width)
            if not initial:
                windows, margin = self._estimate(windows)
                first, start, stop = (
                    first - margin,
                    np.zeros_like(start),
                    np.full_like(stop, windows.shape[1]),
                )
            rows, positions, weights, widths = _fit_peaks(windows, start, stop).T
            owners = rows.astype(np.intp)
            means = self.axis.low + (first[owners] + positions + 0.5) * spacing
            sds = np.maximum(widths * spacing / 2, math.sqrt(_LEAST_VARIANCE))
            parts.append((batch[owners], weights / np.bincount(owners, weights)[owners], means, sds))
        owners, weights, means, sds = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Perceptions(cells, owners, weights, means, sds)

    def distance(self, density: Array, target: Mixture, sigma: float, mu: float, initial: bool) -> float:
        """The paper's D: the density-weighted mean of each perception's distance to the target."""
        seen = self.perceive(density, np.flatnonzero(density > 1e-6 * density.max()), sigma, mu, initial)
        knots = knots_for(target, np.linspace(self.axis.low, self.axis.high, 41), 17)
        areas = seen.weights[:, None] * normal_areas(knots, seen.means, seen.sds)
        areas = np.add.reduceat(areas, np.searchsorted(seen.owners, np.arange(len(seen.cells))))
        return float(np.average(distances_from_areas(areas, target, knots), weights=density[seen.cells]))

    def _windows(
        self, density: Array, cells: Indices, reach: int, width: int
    ) -> tuple[Array, Indices, Indices, Indices]:
        """A row for each cell; the cell that each row begins at; and the part of the row that is in sight."""
        columns = np.arange(width)
        if self.axis.boundary == "periodic":
            first = cells - width // 2
            return (
                density.take(first[:, None] + columns, mode="wrap"),
                first,
                np.zeros_like(first),
                np.full_like(first, width),
            )
        first = np.clip(cells - reach, 0, len(density) - width)
        start, stop = np.maximum(cells - reach - first, 0), np.minimum(cells + reach + 1 - first, width)
        windows = np.lib.stride_tricks.sliding_window_view(density, width)[first]
        return windows * ((columns >= start[:, None]) & (columns < stop[:, None])), first, start, stop

    def _estimate(self, windows: Array) -> tuple[Array, int]:
        """Each row's kernel density estimate, and the number of cells that it gained on the left."""
        shares = windows / windows.sum(axis=1, keepdims=True)
        if self.generator is not None:
            shares = self.generator.multinomial(self.samples, shares) / self.samples
        columns = np.arange(shares.shape[1], dtype=float)
        variances = np.maximum(shares @ columns**2 - (shares @ columns) ** 2, 0)
        squared_bandwidths = 1.06**2 * self.samples**-0.4 * variances
        margin = math.ceil(3 * math.sqrt(squared_bandwidths.max())) + 2
        length = fft.next_fast_len(len(columns) + 2 * margin, real=True)
        angles = 2 * np.pi * np.fft.rfftfreq(length)
        # The discrete Gaussian: unlike a sampled one, it makes no false peaks when narrower than a cell.
        exponents = np.outer(squared_bandwidths, np.cos(angles) - 1)
        spectra = fft.rfft(shares, length) * np.exp(np.maximum(exponents, -50))
        return fft.irfft(spectra * np.exp(-1j * angles * margin), length), margin


@compiled
def _fit_peaks(rows: Array, starts: Indices, stops: Indices) -> Array:
    """The row, position, height and full width at half height of each peak. A row with none gives its top."""
    found = np.empty((len(rows) * (rows.shape[1] // 2 + 1), 4))
    count = 0
    for index in range(len(rows)):
        row, before, top = rows[index, starts[index] : stops[index]], count, 0
        for i in range(len(row)):
            if row[i] > row[top]:
                top = i
        floor = 1e-6 * row[top]
        for i in range(1, len(row) - 1):
            if row[i] > floor and row[i - 1] < row[i] >= row[i + 1]:
                last = i
                while last + 1 < len(row) and row[last + 1] == row[i]:
                    last += 1
                if last + 1 == len(row) or row[last + 1] > row[i]:
                    continue
                # The middle of a plateau, or the vertex of a parabola through the three cells.
                rise, fall = row[i] - row[i - 1], row[i] - row[i + 1]
                shift = (last - i) / 2 if last > i else rise / max(rise + fall, rise) - 0.5
                found[count, 1], found[count, 2], found[count, 3] = i + shift, row[i], _width(row, i)
                count += 1
        if count == before:
            found[count, 1], found[count, 2], found[count, 3] = top, row[top], _width(row, top)
            count += 1
        for k in range(before, count):
            found[k, 0] = index
            found[k, 1] += starts[index]
    return found[:count]


@compiled
def _width(row: Array, peak: int) -> float:
    half, width = row[peak] / 2, 0.0
    for step in (-1, 1):
        i = peak
        while 0 <= i + step < len(row) and row[i + step] >= half:
            i += step
        beyond = (row[i] - half) / (row[i] - row[i + step]) if 0 <= i + step < len(row) else 0.5
        width += abs(i - peak) + beyond
    return width
