"""The keys that make a game a society: sanctions, and the phases in which enforcement changes."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from normdsl.runner.config.base import Config, Norms

Amount = Annotated[float, Field(ge=-1e6, le=1e6)]
Stake = Annotated[float, Field(ge=0, le=1e6)]
Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0.001)]
Shares = Share | dict[str, Share]
"""One share for all, or one for each name."""

SURE_TO_SANCTION = 0.9


class Sanctions(Config):
    """Agents punish their neighbours' breaches of the norms that they hold."""

    fine: Stake = 3
    """What one sanction takes from the agent who broke the norm."""
    cost: Stake = 0.2
    """What it costs the agent who gives it."""
    seen: Share = 0.3
    """The chance that one agent sees a neighbour's breach. At 0, there are no sanctions."""
    when: Literal["sure", "drawn"] = "sure"
    """An agent sanctions the norms of which it is `sure`, or all those that it has `drawn` to follow."""


class Phase(Config):
    """Changes from a step on. A key that is left out keeps its value, and so does an entry of a map."""

    at: PositiveInt
    """The first step at which the changes hold, from 2."""
    enforced: Norms | None = None
    """The norms that are enforced from then on, in place of the earlier ones."""
    detection: Shares | None = None
    """As the stage's key. So are those below."""
    sanctions: Sanctions | None = None
    expert_error: Share | None = None
    stakes: dict[str, Stake] | None = None
    cost: Amount | None = None
    costs: dict[str, Amount] | None = None
    tip: Amount | None = None
    temperature: Temperature | None = None
