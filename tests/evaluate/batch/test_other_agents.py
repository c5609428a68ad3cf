"""An agent is read only near its own steps, where the formula allows. That must change no verdict."""

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.evaluate.batch import quantifiers
from support.checking import VOCABULARY

BODIES = [
    "Does(b, B)",
    "eventually[0, 3s] Does(b, B)",
    "earlier[2s, 5s] (Does(b, B) and b.x > 1)",
    "b.x = a.x and later[1s, 4s] Does(b, B or C)",
    "once[0, 2s] Does(b, A) or eventually[0, 6s] Does(b, C)",
    "once[0, 4s] (Does(b, A) and later[0, 5s] Does(b, C))",
    "not Does(b, A) until[0, 7s] Does(b, C)",
    "b != a and let v = b.x (later[0, 5s] (Does(b, B) and b.x > v))",
]


@pytest.mark.parametrize("options", [{}, {"start": "1970-01-01 00:00:10", "open": True}])
def test_skipping_far_times_changes_nothing(monkeypatch, options):
    generator = np.random.default_rng(0)
    agents = generator.integers(6, size=120)
    log = pl.DataFrame(
        {
            "agent": agents,
            "time": (1000 * generator.integers(80, size=120)).astype("datetime64[ms]"),
            "action": generator.choice(list("ABC"), 120),
            "role": np.where(agents < 3, "Chief", "Assistant"),
            "x": generator.choice([1, 2, 3, np.nan], 120),
        }
    )
    forms = ("exists b: Chief ({})", "count b: Doctor ({}) = 1", "forall b: Chief (not ({}))")
    formulas = [form.format(body) for form in forms for body in BODIES]
    norms = normdsl.parse(
        VOCABULARY + "".join(f"norm n{k} {{ forall a ({f}) }}" for k, f in enumerate(formulas))
    )
    quick = normdsl.check(norms, log, **options).verdicts
    monkeypatch.setattr(quantifiers, "_needed_within", lambda node: None)
    assert quick.equals(normdsl.check(norms, log, **options).verdicts)
    assert quick["verdict"].n_unique() == 3
