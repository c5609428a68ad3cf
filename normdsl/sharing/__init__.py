"""Agents share their tendencies, and each learns the norm of the community as a Gaussian mixture.

The model is that of "Multi-Agent Norm Perception and Induction in Distributed Healthcare". Equation numbers in
this folder are that paper's. A tendency (its MedT) is one number for an agent's practice. The objective norm
(OBJ) is the mixture that the tendencies follow, and a perception (SINP) is one agent's estimate of it. Start
reading at `simulation` and `learners`.

    config, kind, stage, report/     the keys, and the stage with its tables and report
    simulation, population, gossip   one community: its run, its agents, and their messages
    learners, adaptation             how messages become a perception, and how that moves a tendency
    mixtures, histograms, grouping   EM and KL divergence; binned data; exact k-means
    readers/, tendencies, rounding   from a user's files to tendencies and their norm
    fits                             distributions of the time to converge
"""
