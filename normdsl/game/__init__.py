"""A Markov game: a world and its norms, compiled to one circuit that agents are stepped through and plan over.

A norm becomes a few more registers of the world and a count of its breaches, so the engine has one kind of state.
Start reading at `model`, and then `population`. Each module imports only those below it.

    planner/       what each move is worth to an agent who follows some norms
    population     all the agents' registers, moved on a step at a time, and the record of what happened
    model          a world and its norms, compiled
    compiler/      from core formulas to gates
    program        gates, laid out for the interpreter
    interpreter    works out a program for many agents, or many moves, at once
    gates          the circuit
    checks         what a game asks of its keys or keywords
    setting        who plays, and the times of the steps
    kernels        how this package calls Numba
"""
