"""What makes the published learner learn: `python -m benchmarks.induction_controls`.

Each variant turns a supposed cause on or off, on the first 30 seeds of `induction_quality`.
"""

import numpy as np

from benchmarks.induction_clinic import play
from benchmarks.induction_quality import SEEDS, column
from normdsl.induction import scores

FEW_EXPERTS = {"experts": {"Chief": 1, "Assistant": 3}, "agents": {"Chief": 3, "Assistant": 13}}
MANY_EXPERTS = {"experts": FEW_EXPERTS["agents"], "agents": FEW_EXPERTS["experts"]}
VARIANTS: dict[str, dict[str, object]] = {
    "as published": {},
    "no observation": {"observation": False},
    "no practice": {"practice": False},
    "nothing enforced": {"enforced": []},
    "no probing": {"probing": False},
    "no smoothing": {"smoothing": False},
    "no smoothing or observation": {"smoothing": False, "observation": False},
    "temperature 1": {"temperature": 1},
    "temperature 1, no observation": {"temperature": 1, "observation": False},
    "4 experts, no practice": {**FEW_EXPERTS, "practice": False},
    "16 experts": {**MANY_EXPERTS},
    "16 experts, no observation": {**MANY_EXPERTS, "observation": False},
    "16 experts, no practice": {**MANY_EXPERTS, "practice": False},
    "16 experts, no practice or observation": {**MANY_EXPERTS, "practice": False, "observation": False},
    "16 experts, no practice, nothing enforced": {**MANY_EXPERTS, "practice": False, "enforced": []},
    "16 experts, temperature 1": {**MANY_EXPERTS, "temperature": 1},
}

if __name__ == "__main__":
    for label, keys in VARIANTS.items():
        runs = [scores.metrics(play(seed, 6, learner="published", **keys)) for seed in SEEDS[:30]]
        means = [
            f"{metric} {column(runs, metric).mean():.3f}"
            for metric in ("belief.N1", "belief.N2", "best_other", "compliance.N1")
        ]
        both = np.median(np.maximum(column(runs, "reached.N1"), column(runs, "reached.N2")))
        jump = column(runs, "largest_jump").max()
        print(
            f"{label}: {', '.join(means)}; both at 0.8 by step {both:.0f}; largest jump {jump:.4f}",
            flush=True,
        )
