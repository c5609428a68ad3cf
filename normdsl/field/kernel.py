"""The perception kernel of Eq. 3, and the convolution with it.

Eq. 3 is g = -W', where W is a box of half-width |mu| blurred by a Gaussian of width sigma. W's Fourier
transform is the paper's Q. In two and three dimensions W is the radial function with the same Q(|w|).

The convolution is spectral: transform the density, multiply by the closed form of Q, and transform back. The
boundary decides the transform. A periodic axis takes a plain FFT, a mirror a cosine transform, and walls an FFT
padded with zeros as far as the kernel reaches. On a short line between walls, the same weights are summed
directly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy import fft

from normdsl.field.fluxes import compiled
from normdsl.field.grid import Array, Grid

OMEGA, SIGMA = sympy.symbols("omega sigma", positive=True)
MU = sympy.Symbol("mu", real=True)

# A Gaussian is below 1e-12 of its height this many widths out, in space and in frequency alike.
_TAIL = 7.5
# Up to this many products of a cell and a neighbour's weight, summing them is quicker than two FFTs.
_MOST_PRODUCTS = 50_000


def transform() -> sympy.Expr:
    """Q(omega), the integral of sin(omega y) / omega * g(y)."""
    return sympy.sinc(MU * OMEGA) * sympy.exp(-((SIGMA * OMEGA) ** 2) / 2)


@cache
def _compiled_transform() -> Callable[[Array, float, float], Array]:
    return sympy.lambdify((OMEGA, SIGMA, MU), transform(), [np])  # type: ignore[no-any-return]


def polarity(mu: float) -> int:
    """Eq. 3 as printed is even in mu, but the paper's text and experiments have mu < 0 repel."""
    return -1 if mu < 0 else 1


def reach(sigma: float, mu: float) -> float:
    """How far away the kernel sees anything."""
    return abs(mu) + _TAIL * sigma


def padded_shape(grid: Grid, sigma: float, mu: float) -> tuple[int, ...]:
    """The grid with enough empty cells beyond each pair of walls that nothing is seen round the back."""
    return tuple(
        axis.cells + (math.ceil(reach(sigma, mu) / axis.spacing) if axis.boundary == "walls" else 0)
        for axis in grid.axes
    )


class Convolution:
    """`strength` times the signed W * P: a cosine transform along mirror axes, an FFT along the others."""

    def __init__(self, grid: Grid, sigma: float, mu: float, strength: float) -> None:
        self._shape = grid.shape
        self._mirrors = [i for i, axis in enumerate(grid.axes) if axis.boundary == "mirror"]
        lengths: dict[int, int] = {}
        frequencies = []
        for i, (axis, cells) in enumerate(zip(grid.axes, padded_shape(grid, sigma, mu), strict=True)):
            if axis.boundary == "mirror":
                frequencies.append(np.pi * np.arange(cells) / axis.length)
                continue
            length = fft.next_fast_len(cells, real=True) if axis.boundary == "walls" else cells
            omega = 2 * np.pi * (np.fft.fftfreq if lengths else np.fft.rfftfreq)(length, axis.spacing)
            # The first axis is cut where Q has died away, which spares most of the other axes' transforms.
            frequencies.append(omega if lengths else omega[omega * sigma < _TAIL])
            lengths[i] = length
        squares = np.meshgrid(*(omega**2 for omega in frequencies), indexing="ij", sparse=True)
        self._factors = strength * polarity(mu) * _compiled_transform()(np.sqrt(sum(squares)), sigma, mu)
        self._ffts = [
            (i, length, (slice(None),) * i + (slice(self._shape[i]),)) for i, length in lengths.items()
        ]
        self._kept = tuple(map(slice, self._factors.shape[: next(iter(lengths), 0) + 1]))
        self._line: tuple[int, NDArray[np.complex128], NDArray[np.complex128]] | None = None
        if len(self._shape) == 1 and lengths:
            self._line = lengths[0], np.empty(lengths[0] // 2 + 1, complex), self._factors.astype(complex)
        self._weights = self._short_weights(grid, sigma, mu)

    def _short_weights(self, grid: Grid, sigma: float, mu: float) -> Array | None:
        """The weights by distance in cells, on a line between walls where there are few of them."""
        axis, *others = grid.axes
        count = min(math.ceil(reach(sigma, mu) / axis.spacing) + 1, axis.cells)
        # If Q has not died away at the grid's highest frequency, the weights ring on beyond the reach.
        smooth = np.pi / axis.spacing * sigma >= _TAIL
        if others or axis.boundary != "walls" or not smooth or count * axis.cells > _MOST_PRODUCTS:
            return None
        return self._filter(np.eye(1, axis.cells)[0])[:count]

    def __call__(self, density: Array) -> Array:
        """Takes and gives a flat array."""
        if self._weights is not None:
            return _weighted_sums(density, self._weights)
        if self._line is not None:
            # On a line, calls cost as much as sums do. NumPy's are the quicker, and take a work array.
            length, work, factors = self._line
            spectrum = np.fft.rfft(density, length, out=work)[: len(factors)]
            spectrum *= factors
            return np.fft.irfft(spectrum, length)[: len(density)]
        values = density.reshape(self._shape)
        if self._mirrors:
            values = fft.dctn(values, axes=self._mirrors)
        values = self._filter(values) if self._ffts else values * self._factors
        if self._mirrors:
            values = fft.idctn(values, axes=self._mirrors)
        return values.ravel()

    def _filter(self, values: Array) -> Array:
        (first, first_length, first_inside), *others = self._ffts
        spectrum = fft.rfft(values, first_length, first)[self._kept]
        for axis, length, _ in others:
            spectrum = fft.fft(spectrum, length, axis)
        spectrum *= self._factors
        for axis, _, inside in others:
            spectrum = fft.ifft(spectrum, axis=axis, overwrite_x=True)[inside]
        filtered: Array = fft.irfft(spectrum, first_length, first)
        return filtered[first_inside]


@compiled
def _weighted_sums(values: Array, weights: Array) -> Array:
    cells, margin = len(values), len(weights)
    padded, sums = np.zeros(cells + 2 * margin), np.empty(cells)
    for i in range(cells):
        padded[margin + i], sums[i] = values[i], weights[0] * values[i]
    # Two distances at a time, which halves the passes over the sums.
    for distance in range(1, margin, 2):
        near, far = weights[distance], weights[distance + 1] if distance + 1 < margin else 0.0
        left, right = padded[margin - distance - 1 :], padded[margin + distance :]
        for i in range(cells):
            sums[i] += near * (left[i + 1] + right[i]) + far * (left[i] + right[i + 1])
    return sums
