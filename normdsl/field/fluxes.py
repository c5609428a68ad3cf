"""The compiled inner loops: fourth-order finite-volume fluxes along one axis, and their Jacobian.

z is the rise of phi / d across a face, so |z| is the cell Peclet number. The Scharfetter-Gummel (exponentially
fitted) flux there is B(-z) P[left] - B(z) P[right], where B(z) = z / expm1(z). A correction made from the
neighbouring fluxes raises it to fourth order, and vanishes wherever they all do. So these fluxes keep steady
states exactly and are robust at any front, but are of first order where |z| is large. Central fluxes are of
fourth order at any z, if the density is smooth.

Fields are flat arrays. Each function walks the grid's lines along one axis, whose cells lie `stride` apart, so
the same code serves one, two and three dimensions. A line of n cells has the n + 1 faces 0 to n, and fluxes are
in units of d / h. What leaves one cell enters the next, and the two end faces carry nothing, or on a periodic
axis the same flux, so mass is conserved.
"""

import numpy as np

from normdsl.field.grid import Array
from normdsl.jit import njit

# Division by zero gives inf, as in NumPy; that and fused multiply-adds let the loops vectorise.
compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


@compiled
def line_start(line: int, cells: int, stride: int) -> int:
    """The flat index of a line's first cell."""
    return line // stride * stride * cells + line % stride


@compiled
def gather(field: Array, line: int, stride: int, periodic: bool, padded: Array) -> None:
    """Copy a line, with two ghost cells at each end. At a wall they are reflections."""
    n = len(padded) - 4
    source, inner = field[line_start(line, n, stride) :: stride], padded[2:]
    for i in range(n):
        inner[i] = source[i]
    for i in range(2):
        padded[1 - i] = inner[n - 1 - i] if periodic else inner[i]
        inner[n + i] = inner[i] if periodic else inner[n - 1 - i]


@compiled
def _add_divergence(flux: Array, scale: float, line: int, stride: int, periodic: bool, total: Array) -> None:
    n = len(flux) - 1
    # The ends must agree to the last bit, or long steps would leak mass.
    flux[0] = flux[n] = flux[0] if periodic else 0.0
    target = total[line_start(line, n, stride) :: stride]
    for i in range(n):
        target[i] += scale * (flux[i + 1] - flux[i])


@compiled
def rises(phi: Array, stride: int, periodic: bool, z: Array, falls: Array) -> None:
    """Fill in z and -|z| at the faces of each line, and at one ghost face beyond each end."""
    padded = np.empty(z.shape[1] + 1)
    for line in range(len(z)):
        gather(phi, line, stride, periodic, padded)
        for k in range(z.shape[1]):
            z[line, k] = padded[k + 1] - padded[k]
            falls[line, k] = -abs(z[line, k])


@compiled
def linearise(
    density: Array,
    z: Array,
    expm1: Array,
    stride: int,
    periodic: bool,
    central: bool,
    scale: float,
    rate: Array,
    slopes: Array,
) -> None:
    """Add `scale` times the inflow to `rate`, given expm1(-|z|), and keep the flux's derivatives.

    `slopes[line]` has seven rows: by the four cells round each face, then by z at it and its neighbours.
    """
    faces = z.shape[1]
    p, flux = np.empty(faces + 1), np.empty(faces - 2)
    plain, left, right, drift = np.empty(faces), np.empty(faces), np.empty(faces), np.empty(faces)
    for line in range(len(z)):
        gather(density, line, stride, periodic, p)
        rise, fall, slope = z[line], expm1[line], slopes[line]
        for k in range(faces):
            # B(z) = z / expm1(z) and its derivative, from -|z| so that nothing overflows.
            size = abs(rise[k])
            downwind = 1 + size / 2 + size * size / 12 if size < 1e-4 else -size / fall[k]
            upwind = downwind * (1 + fall[k])
            gain = 0.5 + size / 6 if size < 1e-4 else downwind * (1 - upwind) / size
            left[k] = downwind if rise[k] > 0 else upwind
            right[k] = upwind if rise[k] > 0 else downwind
            share = gain if rise[k] > 0 else 1 - gain
            plain[k] = left[k] * p[k] - right[k] * p[k + 1]
            drift[k] = share * p[k] + (1 - share) * p[k + 1]
        for k in range(faces - 2):
            # The fourth-order correction, which fades out where the drift is too steep for it.
            here, third = rise[k + 1], rise[k + 1] / 3
            fade = 1 / (1 + third**4)
            weight = fade / 12
            bend = (rise[k + 2] - rise[k]) / 2
            held = min(max(bend, -2.0), 2.0)
            spread = (plain[k + 2] - plain[k]) / 2
            correction = plain[k + 2] + plain[k] + (held - 2) * plain[k + 1] - here * spread
            flux[k] = plain[k + 1] - weight * correction
            before, own, after = -weight * (1 + here / 2), 1 + weight * (2 - held), -weight * (1 - here / 2)
            by_bend = weight * plain[k + 1] / 2 if held == bend else 0.0
            slope[0, k] = before * left[k]
            slope[1, k] = own * left[k + 1] - before * right[k]
            slope[2, k] = after * left[k + 2] - own * right[k + 1]
            slope[3, k] = -after * right[k + 2]
            slope[4, k] = before * drift[k] + by_bend
            slope[5, k] = own * drift[k + 1] + weight * (spread + correction * fade * third**3 * 4 / 3)
            slope[6, k] = after * drift[k + 2] - by_bend
        if central:
            _use_central(p, rise, periodic, flux, slope)
        _add_divergence(flux, -scale, line, stride, periodic, rate)


@compiled
def _use_central(p: Array, rise: Array, periodic: bool, flux: Array, slope: Array) -> None:
    """Replace a line's fluxes and their derivatives, except beside a wall or a cliff of the potential.

    The flux is z (P - P''/6) - (z'' P + z' P') / 12 - (P' - P'''/12), in means and differences at the face.
    """
    margin = 0 if periodic else 3
    for k in range(margin, len(flux) - margin):
        before, here, after = rise[k], rise[k + 1], rise[k + 2]
        curve, tilt = before - 2 * here + after, (after - before) / 2
        if abs(curve) > 1 + max(abs(before), abs(here), abs(after)) / 2:
            continue
        slope[0, k] = (-here - 1) / 12
        slope[1, k] = (7 * here - curve / 2 + tilt + 15) / 12
        slope[2, k] = (7 * here - curve / 2 - tilt - 15) / 12
        slope[3, k] = (-here + 1) / 12
        a, b, c, d = p[k], p[k + 1], p[k + 2], p[k + 3]
        flux[k] = slope[0, k] * a + slope[1, k] * b + slope[2, k] * c + slope[3, k] * d
        slope[4, k] = -b / 12
        slope[5, k] = (8 * (b + c) - a - d) / 12
        slope[6, k] = -c / 12


@compiled
def add_outflow(
    change: Array, phi: Array, slopes: Array, stride: int, periodic: bool, scale: float, total: Array
) -> None:
    """Add `scale` times the outflow that a small change of the density, and with it of phi / d, causes."""
    faces = slopes.shape[2]
    p, f, flux = np.empty(faces + 3), np.empty(faces + 3), np.empty(faces)
    for line in range(len(slopes)):
        gather(change, line, stride, periodic, p)
        gather(phi, line, stride, periodic, f)
        slope = slopes[line]
        for k in range(faces):
            flux[k] = (
                slope[0, k] * p[k]
                + slope[1, k] * p[k + 1]
                + slope[2, k] * p[k + 2]
                + slope[3, k] * p[k + 3]
                + slope[4, k] * (f[k + 1] - f[k])
                + slope[5, k] * (f[k + 2] - f[k + 1])
                + slope[6, k] * (f[k + 3] - f[k + 2])
            )
        _add_divergence(flux, scale, line, stride, periodic, total)


@compiled
def factorise(slopes: Array, scale: float, pull: float, factors: Array) -> None:
    """LU-factorise the implicit step's local part along each line, with its ends taken as walls.

    The unknown is the change's running sum. In it the system has five bands, mass is kept exactly, and
    guidance, which adds `pull` times that sum to z, is local.
    """
    n = slopes.shape[2] - 1
    for line in range(len(slopes)):
        slope, lu = slopes[line], factors[line]
        up1 = up2 = far1 = far2 = 0.0
        inverse = far_inverse = 1.0
        for k in range(1, n):
            a, b, c, d = slope[0, k], slope[1, k], slope[2, k], slope[3, k]
            if k == 1:
                a, b = 0.0, a + b
            if k == n - 1:
                c, d = c + d, 0.0
            low2 = -scale * a * far_inverse
            below = scale * (a - b + pull * slope[4, k]) - low2 * far1
            pivot = 1 + scale * (b - c + pull * slope[5, k]) - low2 * far2 - below * up1 * inverse
            low1 = below * inverse
            far1, far2, far_inverse = up1, up2, inverse
            up1, up2, inverse = scale * (c - d + pull * slope[6, k]) - low1 * far2, scale * d, 1 / pivot
            lu[k, 0], lu[k, 1], lu[k, 2], lu[k, 3], lu[k, 4] = (
                low2,
                low1,
                inverse,
                up1 * inverse,
                up2 * inverse,
            )


@compiled
def solve_lines(factors: Array, stride: int, values: Array) -> None:
    """Solve each line's factorised system in place."""
    n = factors.shape[1]
    forward = np.empty(n)
    for line in range(len(factors)):
        lu, cells = factors[line], values[line_start(line, n, stride) :: stride]
        total = near = far = 0.0
        for k in range(1, n):
            total += cells[k - 1]
            near, far = total - lu[k, 0] * far - lu[k, 1] * near, near
            forward[k] = near * lu[k, 2]
        near, far = total + cells[n - 1], 0.0
        for k in range(n - 1, 0, -1):
            near, far = forward[k] - lu[k, 4] * far - lu[k, 3] * near, near
            cells[k] = far - near
        cells[0] = near


@compiled
def sharpness(density: Array, cells: int, stride: int, periodic: bool, floor: float) -> float:
    """(h / sd)^2 of the narrowest peak along the axis. Peaks lower than `floor` count for little."""
    p = np.empty(cells + 4)
    worst = 0.0
    for line in range(len(density) // cells):
        gather(density, line, stride, periodic, p)
        for i in range(cells):
            bend, height = 2 * p[i + 2] - p[i + 1] - p[i + 3], abs(p[i + 2]) + floor
            if bend > worst * height:
                worst = bend / height
    return worst
