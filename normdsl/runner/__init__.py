"""Scenarios, sweeps, workers and the run folder. It is handed the kinds of stage, and names none.

A scenario is a list of stages. A cell is one combination of its swept values, and a run is one repeat of one
cell, through all the stages. A study is a scenario with its overrides, seed and input files.

    stage_kind, stage_runs    what a feature implements, and what its report is given
    config/                   the keys of a stage: their types, values and validation
    compiler, scenario        from syntax to a checked scenario and its plan of runs
    study                     the entry point: opens, resumes or replaces a folder's results, or keeps them in memory
    sweep, workers, execute   all the runs; the processes that do them; one run
    folder, locking           the run folder's files, and who may write them
    memory, held              the same files, where there is no folder
    manifest, inputs          the hashes that say which runs belong together
    supplied, object_hash     the Python objects in `using`, and the hash of their code
    copies                    a fresh copy of those objects for each run
    records, frames           a stage's result as files, and back
    first_release             folders that version 0.1.0 wrote
    result, expect, report/   `RunResult`, the `expect` statements, and the page and terminal output
    bundled                   the scenarios that come with the package
"""
