"""DoubleML on some pairs of a saved grid. It imports nothing of normdsl, so it can have its own venv."""

import json
import sys
import time

import doubleml
import numpy as np
from sklearn.ensemble import RandomForestRegressor


def main() -> None:
    grid = np.load(sys.argv[1])
    np.random.seed(0)  # DoubleML deals its folds from the global generator
    results = []
    for control, fact in grid["pairs"]:
        start = time.process_time()
        others, own = np.delete(grid["covariates"], fact, axis=1), grid["covariates"][:, fact]
        data = doubleml.DoubleMLData.from_arrays(
            others, grid["controls"][:, control], own, cluster_vars=grid["case"]
        )
        forest = RandomForestRegressor(100, max_depth=5)
        model = doubleml.DoubleMLPLR(data, forest, forest, n_folds=5).fit()
        results.append((model.coef[0], model.se[0], time.process_time() - start))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
