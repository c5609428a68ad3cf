"""The opinion field: a density of opinions under diffusion, attraction and guidance.

It solves the nonlocal aggregation-diffusion equation of "Modeling Descriptive Norms in Multi-Agent Systems: An
Auto-Aggregation PDE Framework with Adaptive Perception Kernels". Equation and section numbers in this folder
are that paper's. Start reading at `simulation` and `equation`.

    config, kind, stage, report/       the keys, and the stage with its tables and report
    simulation, solution               a whole run, and what it gives back
    grid, formulas                     the cells, and the user's formulas on them
    equation, kernel, fluxes           finite volumes in space
    stepper                            implicit steps in time
    resolution, lag, smear, truncation checks that the grid is fine enough
    ripples                            a check that the time steps are short enough
    rules, perception, targets         how the kernel adapts, what agents see, and distances to a target
    stability, clusters                the clusters that theory predicts, and those that formed
"""
