"""The field's equation as a careful user would solve it with SciPy or py-pde."""

import math

import numpy as np
from scipy import fft
from scipy.integrate import RK45, odeint
from scipy.special import ndtr


class Central:
    """Second-order central fluxes between walls, with the convolution by a short FFT."""

    def __init__(self, problem, cells):
        (low, high), sigma, mu = problem["domain"], problem["sigma"], abs(problem["mu"])
        self.h, self.cells, self.d = (high - low) / cells, cells, problem["d"]
        self.x = low + (np.arange(cells) + 0.5) * self.h
        self.length = fft.next_fast_len(cells + math.ceil((mu + 6 * sigma) / self.h), real=True)
        y = fft.fftfreq(self.length, 1 / self.length) * self.h
        well = (ndtr((y + mu) / sigma) - ndtr((y - mu) / sigma)) / (2 * mu)
        self.kernel = fft.rfft(well).real * self.h * problem["c"]
        self.potential = problem["k"] * (self.x - problem["x_target"]) ** 2
        self.flux = np.zeros(cells + 1)

    def phi(self, density):
        return (
            fft.irfft(fft.rfft(density, self.length) * self.kernel, self.length)[: self.cells]
            - self.potential
        )

    def rate(self, density, _t):
        phi, left, right = self.phi(density), density[:-1], density[1:]
        self.flux[1:-1] = (phi[1:] - phi[:-1]) * (left + right) - 2 * self.d * (right - left)
        return (self.flux[:-1] - self.flux[1:]) * (0.5 / self.h**2)


def lsoda_solver(problem, initial, cells, tolerance):
    """odeint is LSODA with no Python between its steps."""
    model = Central(problem, cells)
    options = {"rtol": tolerance, "atol": tolerance, "ml": 1, "mu": 1, "mxstep": 10**7}
    return lambda: (model.x, odeint(model.rate, initial(model.x), [0, problem["T"]], **options)[-1])


def py_pde_solver(problem, initial, cells, tolerance):
    """py-pde's compiled operators, with the same convolution and the same banded LSODA."""
    import pde

    model = Central(problem, cells)
    grid = pde.CartesianGrid([problem["domain"]], cells)
    laplace = grid.make_operator("laplace", {"derivative": 0}, backend="numba")

    class Opinions(pde.PDEBase):
        def evolution_rate(self, state, t=0):
            # div(P grad phi) by the product rule, which is the conservative central flux.
            density, phi = state.data, model.phi(state.data)
            drift = laplace(density * phi) + density * laplace(phi) - phi * laplace(density)
            return pde.ScalarField(grid, problem["d"] * laplace(density) - drift / 2)

    state = pde.ScalarField(grid, initial(model.x))
    options = {"method": "LSODA", "lband": 1, "uband": 1, "rtol": tolerance, "atol": tolerance}

    def solve():
        return model.x, Opinions().solve(
            state, problem["T"], solver="scipy", backend="numpy", tracker=None, **options
        ).data

    return solve


def rk45(grid, convolve, diffusion, density, duration, tolerance):
    """Central fluxes on a square grid. It borrows our convolution, which beats a plain padded FFT."""
    scale = 0.5 / grid.axes[0].spacing ** 2

    def rate(_t, flat):
        p, phi = flat.reshape(grid.shape), convolve(flat).reshape(grid.shape)
        total = np.zeros(grid.shape)
        for low, high in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            rise = phi[high] - phi[low]
            flux = (rise + 2 * diffusion) * p[low] + (rise - 2 * diffusion) * p[high]
            total[low] -= flux
            total[high] += flux
        total *= scale
        return total.ravel()

    solver = RK45(rate, 0, density, duration, rtol=tolerance, atol=tolerance)
    while solver.status == "running":
        solver.step()
    return solver.y.reshape(grid.shape)
