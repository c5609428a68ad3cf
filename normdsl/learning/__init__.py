"""Finds the norms that a log follows: rule learning by a Bayesian decision list, checked by logistic regression.

`pipeline.learn` runs these steps in order.

1. Prepare. `reading` reads the log, `canonical` fixes the order of its steps, `dates` finds the actions that have no
   time of day, and `ticks` adds empty steps between events. `steps` holds sets of steps as packed bits.
2. Generate candidates for each action, the *target*. `grammar` joins the conditions of `atoms` by beam search, and
   `counting` screens them by their raw rates. With the user's own candidates, `space` does this instead.
3. Select. `search` finds the decision list of candidates with the best posterior odds, as scored by `evidence`.
4. Vet. `vetting` adjusts each rule's effect for the `covariates` in a logistic `regression`, and drops weak rules by
   backward elimination. `discover` repeats steps 3 and 4, and then adds the disjunctive deadlines of `alternatives`.
5. Repeat. `study` runs steps 2 to 4 on the whole log and on each period, and `habits` adds what is always done.
6. Write. `draft` drops implied rules (`overlap` says which to ask the solver about), words the rest with `wording`
   and `writing`, and counts their rates with `figures`. `against` compares them with written norms.

Every candidate is a `rules.Rule`. Scores and costs are in nats. A *proxy* is a rule that fits only because it is
correlated with a true one: most of steps 3 and 4 is there to drop proxies.
"""
