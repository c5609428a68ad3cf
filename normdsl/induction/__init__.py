"""Bayesian norm induction: newcomers infer the enforced norms of a Markov game.

The game and the `published` learner are those of "Multi-Agent Norm Perception and Induction in Distributed
Healthcare". Equation numbers in this folder are that paper's. Start reading at `simulation` and `game`.

    keys, society_keys, config     the keys, and their checks
    kind, stage, report/           the stage, with its tables and report
    game                           who plays and what is at stake, over the engine in `normdsl.game`
    simulation, planners, play     one run, the agents who plan, and the compiled inner loop
    payoffs, sanctions, links      costs, tips and rare fines; peer punishment; who sees whom
    learners, built_in             the learners as a group, and what the built-in ones share
    learner, policy, briefing      the classes that users extend, and what those are told of the game
    answers                        from what a policy answers to moves
    published                      the paper's learner, with one belief for each norm
    joint, rates                   the default learner, and what it makes of its own fines
    behaviour, posterior           its model of the experts, and its search over sets of norms
    beliefs, scores, history       what a run leaves: beliefs over time, metrics, and a log
"""
