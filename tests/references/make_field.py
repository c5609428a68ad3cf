"""Make the opinion field's reference solutions, in tests/field/references/, without normdsl.

    python tests/references/make_field.py [NAME ...]          compare with the committed files
    python tests/references/make_field.py --write FOLDER      write the files there

Each file states its own problem, which is read from the committed copy. Every answer is worked out afresh: by a
spectral Galerkin method, as a Gibbs fixed point, or in closed form. The solver under test uses finite volumes
and the potential W, whereas the Galerkin method uses one global polynomial and the kernel g as printed.

The committed densities have eight digits and came from an adaptive integrator, so they are reproduced only to
`TOLERANCE`, which is a hundredth of the least that a test allows them. Closed forms are held to `EXACT`.
A written file leaves out `cross_check` and `checks`, which record a comparison with a second method.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from scipy import integrate, interpolate, optimize, signal, special, stats

REFERENCES = Path(__file__).parents[1] / "field" / "references"
TOLERANCE = 1e-5
EXACT = 1e-12
# The committed peaks' places have four decimals, and no test reads them.
PEAK_TOLERANCE = 1e-3

INITIAL = {"1 + 0.01*sin(0.2*x)": lambda x: 1 + 0.01 * np.sin(0.2 * x)}


def kernel(y, sigma, mu):
    """g(y) of Eq. 3, with the sign that makes a negative mu repel."""
    return (stats.norm.pdf(y, mu, sigma) - stats.norm.pdf(y, -mu, sigma)) / (2 * mu) * np.sign(mu)


def kernel_transform(omega, sigma, mu):
    """The paper's Q."""
    return np.sinc(mu * omega / np.pi) * np.exp(-((sigma * omega) ** 2) / 2)


def lobatto(degree, low, high):
    """The Legendre-Gauss-Lobatto nodes, their quadrature and barycentric weights, and the derivative matrix."""
    nodes = np.concatenate([[-1], special.roots_jacobi(degree - 1, 1, 1)[0], [1]])
    legendre, half = special.eval_legendre(degree, nodes), (high - low) / 2
    weights = 2 / (degree * (degree + 1) * legendre**2)
    derivative = np.outer(legendre, 1 / legendre) / (nodes[:, None] - nodes + np.eye(degree + 1))
    np.fill_diagonal(derivative, 0)
    np.fill_diagonal(derivative, -derivative.sum(axis=1))
    return low + half * (nodes + 1), half * weights, 1 / legendre, derivative / half


def galerkin(problem, degree):
    """The final density as a function. In the weak form, walls without flux need no equation of their own."""
    (low, high), sigma, mu = problem["domain"], problem["sigma"], problem["mu"]
    x, weights, barycentric, derivative = lobatto(degree, low, high)
    images = [x, 2 * low - x, 2 * high - x] if problem["boundary_key"] == "mirror" else [x]
    attraction = problem["c"] * sum(kernel(image - x[:, None], sigma, mu) for image in images) * weights
    downhill = -2 * problem["k"] * (x - problem["x_target"])
    inflow = derivative.T * weights / weights[:, None]
    diffusion = -problem["d"] * inflow @ derivative

    def rate(_, density):
        return inflow @ (density * (attraction @ density + downhill) - problem["d"] * (derivative @ density))

    def jacobian(_, density):
        return diffusion + inflow * (attraction @ density + downhill) + (inflow * density) @ attraction

    start, end = INITIAL[problem["initial"]](x), problem["T"]
    solved = integrate.solve_ivp(rate, (0, end), start, "BDF", [end], jac=jacobian, rtol=1e-10, atol=1e-11)
    assert solved.success, solved.message
    return interpolate.BarycentricInterpolator(x, solved.y[:, -1], wi=barycentric)


def gibbs_peak(problem, mass=40):
    """A single peak that starts at 0, long after it has taken its steady shape.

    In a quadratic potential the peak's mean relaxes exponentially, and its shape about the mean is the fixed
    point of P = exp((c W*P - k y^2) / d), scaled to the mass. W is the potential of the kernel: g = -W'.
    """
    sigma, mu, k = problem["sigma"], problem["mu"], problem["k"]
    y, spacing = np.linspace(-2, 2, 801, retstep=True)

    def shape(at, density):
        gaps = np.asarray(at)[..., None] - y
        well = (special.ndtr((gaps + mu) / sigma) - special.ndtr((gaps - mu) / sigma)) / (2 * mu)
        return np.exp((problem["c"] * spacing * (well @ density) - k * at**2) / problem["d"])

    density = mass * stats.norm.pdf(y, 0, 0.1)
    for _ in range(1000):
        following = shape(y, density)
        scale = mass / (following.sum() * spacing)
        if np.abs(scale * following - density).max() < 1e-10:
            mean = problem["x_target"] * (1 - np.exp(-2 * k * problem["T"]))
            return lambda x: scale * shape(x - mean, density)
        # The plain iteration overshoots.
        density += 0.2 * (scale * following - density)
    raise RuntimeError("the fixed point was not reached")


def summary(density, low, high):
    """The peaks with a prominence of 5% of the highest density, those at a wall included, and two moments."""
    x, spacing = np.linspace(low, high, 8001, retstep=True)
    values = density(x)
    found = signal.find_peaks(np.pad(values, 1), prominence=0.05 * values.max())[0] - 1
    peaks = [
        optimize.minimize_scalar(
            lambda at: -float(density(at)),
            bounds=(max(x[i] - spacing, low), min(x[i] + spacing, high)),
            options={"xatol": 1e-9},
        )
        for i in found
    ]
    mass = integrate.simpson(values, dx=spacing)
    return {
        "n_peaks": len(peaks),
        "peak_rule": "prominence >= 5% of max, wall maxima count",
        "peak_x": [round(peak.x, 4) for peak in peaks],
        "peak_P": [round(-peak.fun, 5) for peak in peaks],
        "max": max(-peak.fun for peak in peaks),
        "mass": mass,
        "mean": integrate.simpson(x * values, dx=spacing) / mass,
    }


def profile(problem, density, method):
    low, high = problem["domain"]
    x = low + (high - low) * (np.arange(1000) + 0.5) / 1000
    return {
        "values_are": "point values at x (cell centres of the N=1000 grid)",
        "method": method,
        "summary": summary(density, low, high),
        "x": x.round(10).tolist(),
        "P": [float(f"{value:.8g}") for value in np.maximum(density(x), 0)],
    }


def spectral(degree):
    method = f"Legendre-Gauss-Lobatto Galerkin (degree {degree}), quadrature of g, BDF at rtol 1e-10"
    return lambda file: profile(file["problem"], galerkin(file["problem"], degree), method)


def stiff_spike(file):
    method = "Gibbs fixed point P ~ exp((c W*P - k y^2)/d), translated to the exact mean"
    return profile(file["problem"], gibbs_peak(file["problem"]), method)


def ornstein_uhlenbeck(file, mass=40, first_mean=-3, first_variance=1):
    """Without migration, a Gaussian stays a Gaussian."""
    d, k, target = (file["problem"][key] for key in ("d", "k", "x_target"))
    rows = []
    for row in file["rows"]:
        decay = np.exp(-2 * k * row["T"])
        mean = target + (first_mean - target) * decay
        variance = d / (2 * k) + (first_variance - d / (2 * k)) * decay**2
        density = mass * stats.norm.pdf(row["x"], mean, np.sqrt(variance))
        rows.append({"T": row["T"], "mean": mean, "variance": variance, "x": row["x"], "P": density.tolist()})
    return {"rows": rows}


def linear_growth(file):
    """The dispersion relation of a faint ripple on the uniform density."""
    d, c, level = (file["problem"][key] for key in ("d", "c", "P_h"))
    rows = []
    for row in file["rows"]:
        sigma, mu, omega = row["sigma"], row["mu"], row["mode"] * np.pi / 20
        q = kernel_transform(omega, sigma, mu)
        rate = omega**2 * (c * (-1 if mu < 0 else 1) * level * q - d)
        rows.append(
            {"sigma": sigma, "mu": mu, "mode": row["mode"], "omega": omega, "Q": q, "growth_rate": rate}
        )
    return {"rows": rows}


def compression(file, first_amplitude=1e-5):
    """A potential multiplies the background and a ripple's wavenumber, both 1 at the start, by exp(2 k t)."""
    d, c, k, sigma, mu, end = (file["problem"][key] for key in ("d", "c", "k", "sigma", "mu", "T"))

    def growth_rate(t):
        level = omega = np.exp(2 * k * t)
        return 2 * k + omega**2 * (c * level * kernel_transform(omega, sigma, mu) - d)

    found = {
        "background": np.exp(2 * k * end),
        "omega": np.exp(2 * k * end),
        "amplitude": first_amplitude * np.exp(integrate.quad(growth_rate, 0, end)[0]),
        "amplitude_by_Eq7_frozen": first_amplitude * np.exp(growth_rate(0) * end),
    }
    return {"summary": found}


MAKERS = {
    "baseline_k0": spectral(500),
    "baseline_k0_mirror": spectral(500),
    "root_k001_T150": spectral(1100),
    "avoidance_exp1_phase1": spectral(900),
    "stiff_spike": stiff_spike,
    "ornstein_uhlenbeck": ornstein_uhlenbeck,
    "linear_growth": linear_growth,
    "compression_2k": compression,
}


def numbers(value):
    """All the numbers of a JSON value, in the order of its sorted keys."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        return [number for item in value for number in numbers(item)]
    return [] if isinstance(value, str) else [value]


def differences(made, committed):
    """What was compared, how far apart the two are, and how far apart they may be."""
    if "P" not in made:
        ours, theirs = (np.array(numbers([file[key] for key in made])) for file in (made, committed))
        gaps = np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)
        return [("greatest difference (relative, above 1)", gaps.max(), EXACT)]
    ours, theirs = numbers(made["summary"]), numbers(committed["summary"])
    in_summary = np.abs(np.subtract(ours, theirs)).max() if len(ours) == len(theirs) else np.inf
    gaps = np.abs(np.subtract(made["P"], committed["P"]))
    return [
        ("relative L1 difference", gaps.sum() / sum(committed["P"]), TOLERANCE),
        ("greatest, over the highest density", gaps.max() / max(committed["P"]), TOLERANCE),
        ("greatest in the summary", in_summary, PEAK_TOLERANCE),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MAKERS))
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MAKERS):
        parser.error(f"there is no reference {min(unknown)}")
    agree = True
    for name in arguments.names or MAKERS:
        committed = json.loads((REFERENCES / f"{name}.json").read_text())
        made = MAKERS[name](committed)
        if arguments.write:
            arguments.write.mkdir(parents=True, exist_ok=True)
            (arguments.write / f"{name}.json").write_text(
                json.dumps({"problem": committed["problem"]} | made)
            )
            continue
        for what, gap, allowed in differences(made, committed):
            print(f"{name}: {what} {gap:.1e} ({'within' if gap <= allowed else 'NOT within'} {allowed:.0e})")
            agree = agree and gap <= allowed
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
