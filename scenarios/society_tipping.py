"""A committed minority overturns a convention. Run it with `python -m normdsl.scenarios.society_tipping`.

A `.scenario` file executes nothing, so a study with policies of its own is a Python program like this one.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import numpy as np

import normdsl

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike


MEMORY = 12

SCENARIO = """
action Says({NewName})
norm new_name "Use the new name" { forall a (Says(a, NewName)) }

scenario "A quarter of a population can change its convention" {
  about = "A synthetic naming game. Agents meet in random pairs, and each uses the name that is commonest \
among the last 12 that it heard. All begin with the old name, but for a committed minority who always use the new \
one. The length of memory decides where the tipping point lies, and 12 was chosen to put it near a quarter."
  seed = 1
  repeat = 3
  induction {
    judged = [new_name]
    network = pairs
    steps = 1000
    history = none
  }
  sweep induction.policies in [
    {committed: 150, conformist: 850},
    {committed: 200, conformist: 800},
    {committed: 220, conformist: 780},
    {committed: 230, conformist: 770},
    {committed: 260, conformist: 740},
    {committed: 270, conformist: 730},
    {committed: 280, conformist: 720},
    {committed: 350, conformist: 650}
  ]

  # There is no middle way: the new name stays with a minority, or everyone takes it up.
  expect abs(mean(induction.compliance.new_name) - 0.65) > 0.33
}
"""


class Committed(normdsl.Policy):
    def act(self, view: normdsl.View) -> Mapping[str, ArrayLike]:
        return {"NewName": True}


class Conformist(normdsl.Policy):
    """Uses the name that it has lately heard most, and tosses a coin on a tie."""

    def __init__(self, memory: int = MEMORY) -> None:
        self.memory = memory

    def start(self) -> None:
        self.heard_new = np.zeros((self.memory, self.size), np.bool_)

    def act(self, view: normdsl.View) -> Mapping[str, ArrayLike]:
        self.heard_new[view.step % self.memory] = view.seen["NewName"] > 0
        lead = 2 * self.heard_new.sum(axis=0) - self.memory
        return {"NewName": lead + self.random.random(self.size) > 0.5}


POLICIES = {"committed": Committed, "conformist": Conformist}

if __name__ == "__main__":
    result = normdsl.run(SCENARIO, using=POLICIES, jobs=1, progress=True)
    for cell in result.stages["induction"].cells:
        shares = ", ".join(f"{share:.0%}" for share in cell.metric("compliance.new_name"))
        print(f"{cell.label}: {shares} use the new name")
    print(f"The report is {result.save_report('society_tipping.html')}")
    sys.exit(result.status)
