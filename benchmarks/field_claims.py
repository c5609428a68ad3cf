"""Each cause that docs/papers/field.md names, switched off; and other readings of the paper's section 5.2."""

import itertools

from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate
from normdsl.language.loader import load
from normdsl.runner.bundled import find_scenario
from normdsl.runner.compiler import compile_scenario
from normdsl.runner.config.base import Invalid
from normdsl.stages import KINDS

AT_FIVE = {"weights": [1], "means": [5], "sds": 0.01}
TWO_MODES = {"weights": [0.3, 0.7], "means": [-6, 4], "sds": [1, 0.5]}
# Without a potential, diffusion is just too strong for clusters.
JUST_STABLE = {"domain": [-100, 100], "boundary": "mirror", "diffusion": 1.2, "duration": 400}


def given(config):
    return {key: getattr(config, key) for key in config.model_fields_set}


def bundled(name, **changes):
    """A bundled scenario's field stage, with some keys changed."""
    scenario = compile_scenario(load(find_scenario(f"field_{name}")), KINDS, [])
    return FieldConfig(**given(scenario.config(scenario.stages[0], scenario.plan()[0], {})) | changes)


def from_700(name, effect=-0.0086, **changes):
    """Experiment 2 or 3 without the reversal at t = 720, and with changes to the phase before it."""
    first, second, _ = bundled(name).phases
    return bundled(name, effect=effect, phases=[first, given(second) | changes])


def show(label, config):
    try:
        readings = simulate(config).readings
    except Invalid as refusal:
        print(f"{label}: refused, {refusal}")
        return
    last, late = readings[-1], [reading.peaks for reading in readings if reading.t > 700]
    most = f" (at most {max(late)} after t = 700)" if late else ""
    distances = f", D {last.paper_distance:.4g}, W1 {last.distance:.4g}" if last.distance else ""
    print(
        f"{label}: {last.peaks} peaks{most}, mean {last.mean:.2f}, sd {last.sd:.2f}, mu {last.mu:.2f}{distances}",
        flush=True,
    )


def controls():
    for name, changes in [
        ("experiment1", {"target": AT_FIVE}),
        ("experiment1", {"domain": [-15, 25]}),
        ("experiment1", {"boundary": "mirror"}),
        ("experiment1", {"boundary": "periodic"}),
        ("experiment1", {"phases": []}),
        ("experiment1", {"phases": [{"at": 150, "rule": "drift", "gain": {"sigma": 0.03, "mu": 0.1}}]}),
        *itertools.product(["experiment2", "experiment3"], [{"effect": e} for e in (0, -0.004, -0.012)]),
        ("experiment3", {"duration": 2200}),
        ("experiment3", {"duration": 3000}),
        ("figure9", {"diffusion": 0.2}),
        ("figure9", {"boundary": "walls"}),
        ("figure11", {"potential": 0}),
        ("figure11", {"migration": 0}),
        ("steering", {"phases": [{"at": 30, "rule": "guidance", "guidance_strength": 1e-9}]}),
        ("2d", {"initial": 1}),
        ("2d", {"migration": 0}),
    ]:
        show(f"{name} with {changes}", bundled(name, **changes))
    first, second, third = bundled("experiment2").phases
    moved = [first, given(second) | {"potential": "0.01 * (x - 6)^2"}, third]
    show("experiment2 with its potential centred on 6", bundled("experiment2", phases=moved))
    for changes in ({}, {"potential": "0.001 * x^2"}, {"potential": "0.001 * x^2", "migration": 0}):
        show(f"just stable, with {changes}", FieldConfig(**JUST_STABLE, **changes))
    for sigma in (1, 5):
        show(f"guided to two modes, sigma {sigma}", FieldConfig(target=TWO_MODES, kernel={"sigma": sigma}))


def constant_effects():
    for mu, sigma in itertools.product((-1, -0.03, -0.0086, -0.004, 0.0086, 0.03), (-0.0086, 0, 0.0086)):
        for name in ("experiment2", "experiment3"):
            config = from_700(name, effect=1, gain={"sigma": sigma, "mu": mu})
            show(f"{name}, delta_mu {mu}, delta_sigma {sigma}", config)


def restarted_kernel():
    restart = {"kernel": {"sigma": 0.1, "mu": -5}, "gain": {"sigma": -0.35, "mu": -1.75}}
    for name, effect in itertools.product(("experiment2", "experiment3"), (-0.0086, 0)):
        show(f"{name}, kernel restarted, effect {effect}", from_700(name, effect, **restart))


if __name__ == "__main__":
    controls()
    restarted_kernel()
    constant_effects()
