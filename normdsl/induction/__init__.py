"""Bayesian norm induction: newcomers infer the enforced norms of a Markov game.

The game and the `published` learner are those of "Multi-Agent Norm Perception and Induction in Distributed
Healthcare". Equation numbers in this folder are that paper's. Start reading at `simulation` and `game`.

    config, kind, stage, report/   the keys, and the stage with its tables and report
    tables, planning, game         each norm as an automaton, its values for a planner, and all of them as arrays
    simulation, play               one run, and its compiled inner loop
    learner                        what every learner is shown and must answer
    published                      the paper's learner, with one belief for each norm
    joint, posterior, behaviour    the default learner, its search over sets of norms, and its model of the experts
    scores                         how well the learners did
"""
