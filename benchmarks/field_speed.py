"""The field solver against tuned peers, at matched error. Needs `pip install py-pde`.

Each side's cells and tolerance are the cheapest found, on a coarse search, that keep within the error budget.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from benchmarks.field_peers import lsoda_solver, py_pde_solver, rk45
from benchmarks.measure import NORMDSL, best_time, run_command, show_ratio
from normdsl.field.config import FieldConfig
from normdsl.field.kernel import Convolution
from normdsl.field.simulation import simulate

REFERENCES = Path(__file__).parent.parent / "tests" / "field" / "references"
DEFAULTS = (1000, 1e-5)

# The reference, the error budget, our cells and tolerance, and each peer's.
CASES = [
    ("baseline_k0", 1e-3, (250, 1e-3), {"LSODA": (1250, 3e-4), "py-pde": (1250, 3e-4)}),
    ("baseline_k0", 3e-5, DEFAULTS, {"LSODA": (7200, 1e-5), "py-pde": (7200, 1e-5)}),
    ("root_k001_T150", 1e-3, DEFAULTS, {"LSODA": (4000, 1e-5), "py-pde": (4000, 1e-5)}),
    ("stiff_spike", 1e-2, DEFAULTS, {"LSODA": (4000, 1e-4)}),
]
PEERS = {"LSODA": lsoda_solver, "py-pde": py_pde_solver}


def ripple(x):
    return 1 + 0.01 * np.sin(0.2 * x)


def spike(x):
    return 40 * np.exp(-(x**2) / 0.02) / (0.1 * np.sqrt(2 * np.pi))


def our_solver(problem, cells, tolerance):
    config = FieldConfig(
        initial=problem["initial"],
        boundary="mirror" if problem["boundary_key"] == "mirror" else "walls",
        kernel={"sigma": problem["sigma"], "mu": problem["mu"]},
        potential=f"{problem['k']} * (x - {problem['x_target']})^2" if problem["k"] else 0,
        duration=problem["T"],
        cells=cells,
        tolerance=tolerance,
        frames=2,
        readings=2,
    )

    def solve():
        solution = simulate(config)
        return solution.grid.axes[0].centres, solution.final

    return solve


def timed(solve):
    """The result, and the best time. A solve that takes seconds is not repeated."""
    start = time.perf_counter()
    result = solve()
    seconds = time.perf_counter() - start
    return result, seconds if seconds > 1 else best_time(solve, 15 if seconds < 0.1 else 3)


def relative_error(values, truth):
    return np.abs(values - truth).sum() / np.sum(truth)


def one_dimension():
    for name, budget, settings, peers in CASES:
        reference = json.loads((REFERENCES / f"{name}.json").read_text())
        problem, initial = reference["problem"], spike if name == "stiff_spike" else ripple
        solve = our_solver(problem, *settings)
        solve()
        result, ours = timed(solve)
        for peer, peer_settings in peers.items():
            solve = PEERS[peer](problem, initial, *peer_settings)
            if peer == "py-pde":
                # It compiles its operators on first use.
                PEERS[peer]({**problem, "T": 0.1}, initial, *peer_settings)()
            peer_result, seconds = timed(solve)
            errors = [
                relative_error(CubicSpline(*each)(reference["x"]), reference["P"])
                for each in (result, peer_result)
            ]
            label = f"{name} within {budget:g} (ours {errors[0]:.1e}, {peer} {errors[1]:.1e})"
            show_ratio(label, ours, seconds)


def two_dimensions():
    def solve(cells, tolerance):
        keys = {
            "domain": [[-10, 10]] * 2,
            "initial": "1 + 0.01 * sin(0.2 * x) * cos(0.3 * y)",
            "duration": 12,
        }
        return simulate(FieldConfig(**keys, cells=cells, tolerance=tolerance, frames=2, readings=2))

    fine = solve(384, 1e-4)
    solution, ours = timed(lambda: solve(256, 1e-3))
    grid, truth = solution.grid, fine.final
    for index in range(2):
        truth = CubicSpline(fine.grid.axes[index].centres, truth, axis=index)(grid.axes[index].centres)
    start = solution.frames[0].ravel()
    theirs, seconds = timed(lambda: rk45(grid, Convolution(grid, 1, 0.5, 1), 0.2, start, 12, 1e-3))
    errors = [relative_error(each, truth) for each in (solution.final, theirs)]
    show_ratio(f"256 x 256 (ours {errors[0]:.1e}, RK45 {errors[1]:.1e})", ours, seconds)


def command_line():
    for name in ("field_figure11", "field_experiment1", "field_2d"):
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = run_command([*NORMDSL, "run", name, "--out", Path(folder) / "out"], (0,))
        print(f"normdsl run {name}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    # First, because a child's peak memory starts from its parent's.
    command_line()
    one_dimension()
    two_dimensions()
