"""What each move is worth to an agent who follows some norms, planned with the world's states.

A plan is finite-horizon dynamic programming from the agent's present state (expectimax with a transposition table).
Past its depth, a *tail* charges what is still owed: the cheapest way to get through the steps in which the norms'
windows run out. Where a plan would take more than the allowed effort, it is sampled instead.

    planner    the Python side: which problems an agent has, and the arrays for the compiled code
    rows       a problem's value for each move, found in the cache or planned
    methods    the fallback from an exact plan to rougher ones, which bounds its work
    trials     real-time dynamic programming, for problems that are too large
    search     the exact plan, and the tail
    tables     what the compiled code shares: the layout of problems, transitions, and hash tables
    problems   which actions must be planned together, and the circuit for each such set
    tails      what counts in a tail, and for how long
    outcomes   the outcomes of a step's draws, listed or sampled
"""
