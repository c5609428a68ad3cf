"""Online monitoring: norms judged step by step, as a log unfolds.

The formulas are those of metric first-order temporal logic over timed steps, past and future, with aggregates, `let`
(freeze) variables and quantifiers over agents and data. Truth has Kleene's three values. A value that depends on later
steps is not "unknown" but *pending*: a promise that those steps, or the clock, will settle. So no verdict is ever taken
back, and once the log is closed the verdicts are those of `evaluate.batch`.

Each formula is compiled once to a *reader*, a closure from a step to a value. When a step arrives,

1. `Monitor` checks the input and moves the clock, which settles the deadlines that have passed;
2. a `Watch` adds the step to its agent's `History`, and runs each time operator's update, operands first;
3. the watch reads each norm's parts for each binding, and reports a verdict now, or when the pending parts allow one;
4. the `Agenda` calls whatever was waiting for a value that has just settled.

The modules, each of which imports only those below it:

    monitor      the public class: the clock, and the checks on a step
    duties       the open duties and their deadlines, found by a trial in which only the clock moves
    snapshot     copying and pickling
    watch        the norms that share a `per`: judging a step, and freeing memory
    periods      periodic duties
    heads        the bindings of a norm's typed variables
    arguments    the caller's actions and their data
    inputs       the caller's times, agents, names and states, made canonical
    verdicts     from a norm's four parts to its verdict
    lookback     how many steps a history has to keep
    population   all the histories, and the readers that cross between them
    quantifiers  `exists` and `count` over agents
    program      the compiler from formulas to readers
    domains      `exists` and `count` over the values of a sort
    matching     `matched`
    scans        time operators that have to walk their window
    indexes      the steps that a scan must read, and the scans that a step must wake
    slices       time operators with a memory for each value
    recurrences  a backward operator as a function of one slice's state
    finders      which values can matter to a formula
    trees        decision trees over values
    waits        what waits until a deadline
    future       `until`, `eventually` and `next`, incrementally
    past         `since`, `once`, `previous` and aggregates, incrementally
    readers      the nodes that read one step
    events       matching an action's tuples
    variables    which variables may be pending, and which operators can be sliced
    history      steps, histories and scopes
    queues       sliding-window aggregation
    pending      values, promises, Kleene's connectives and the agenda
    operators    arithmetic and comparisons on known values

Three rules hold throughout:

- What a time operator remembers is immutable, so a step shares it with the step before. Only the tables of slices and
  indexes change in place.
- Any other change that outlives a step is logged with the agenda, or skipped during a trial, so that
  `Monitor.would_violate` and `Monitor.duties` can undo it.
- What changes holds no closure, so that it can be pickled. A listener is a bound method, a `partial` or a small class.
"""

from normdsl.evaluate.monitor.duties import Duty
from normdsl.evaluate.monitor.monitor import Monitor
from normdsl.evaluate.monitor.verdicts import Settled

__all__ = ["Duty", "Monitor", "Settled"]
