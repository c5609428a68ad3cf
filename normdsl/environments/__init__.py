"""Norms in PettingZoo environments, for reinforcement learning. Only `wrapper` needs the `rl` extra.

The modules, each of which imports only those below it:

    wrapper      `with_norms`: someone else's `ParallelEnv`, with fines in its rewards and verdicts in its infos
    translation  from that environment's agents, actions and observations to the words of the norms
    referee      one episode under norms: the verdicts, fines and duties of each step, and what each move would cost
    rescue       the search for moves of the others that would spare an agent a breach
    judge        a monitor of a game in which all move at once, a step apart
    fines        what each breach costs
"""
