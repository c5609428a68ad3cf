"""Cohort analysis: how a clinic's treatment changed from period to period.

The steps are those of "Modeling Descriptive Norms in Multi-Agent Systems: An Auto-Aggregation PDE Framework
with Adaptive Perception Kernels", and so are the words. A case is a patient, a control is a treatment (not a
comparison group), and a fact is a covariate. `published` follows the paper, and `corrected` mends its faults.
Start reading at `analysis`.

    config, kind, stage, report/   the keys, and the stage with its tables and report
    reader, data, names            a user's table, as arrays by role
    analysis, periods              all the steps in order, and each case's period
    propensity, mixtures           how strongly each case was treated, and the patterns in that
    comparisons                    which facts shifted between periods
    effects, residuals, inference  which facts drove treatment, by double machine learning
    forest                         the random forests that it uses
    synthetic, paper_table         made-up cohorts with planted effects
"""
