"""Bayesian norm induction: newcomers infer the enforced norms of a Markov game.

The game and the `published` learner are those of "Multi-Agent Norm Perception and Induction in Distributed
Healthcare". Equation numbers in this folder are that paper's. Start reading at `simulation` and `game`.

    config, kind, stage, report/   the keys, and the stage with its tables and report
    game                           who plays and what is at stake, over the engine in `normdsl.game`
    simulation, planners, play     one run, the agents who plan, and the compiled inner loop
    learner, policy, briefing      the classes that users extend, and what those are told of the game
    published                      the paper's learner, with one belief for each norm
    joint, posterior, behaviour    the default learner, its search over sets of norms, and its model of the experts
    beliefs, scores, history       what a run leaves: beliefs over time, metrics, and a log
"""
