"""Norms in PettingZoo environments, for reinforcement learning. Only `world` and `wrapper` need the `rl` extra.

The modules, each of which imports only those below it. For `environment`, which runs on the engine in `normdsl.game`:

    world         a world and its norms as a `ParallelEnv`
    mask          the moves that are closed, or make a breach certain
    totals        the search over the counts of agents that the others' moves can bring about
    reach         which totals the moves can add up to
    intervals     bounds on gates, where those counts are known only to lie in ranges
    observations  a game's registers, as well-scaled numbers
    verdicts      the verdicts that each step settles
    duties        the open duties, worked out when they are read
    probe         works out gates that a step of the engine does not keep
    game          the keywords, checked, and the compiled model

For `with_norms`, which runs on the monitor:

    wrapper       someone else's `ParallelEnv`, with fines in its rewards and verdicts in its infos
    translation   from that environment's agents, actions and observations to the words of the norms
    referee       one episode under norms: the verdicts, fines and duties of each step, and which moves to mask
    rescue        the search for moves of the others that would spare an agent a breach

For both:

    judge         a monitor of a game in which all move at once, a step apart
    fines         what each breach costs
"""
