"""The keys that say who hears or sees whom."""

from __future__ import annotations

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from normdsl.runner.config.base import Config, InputPath, Invalid

MOST_LINKS = 5_000_000


class NetworkKeys(Config):
    """A mixin for the config of a stage whose agents are on a network."""

    network: Literal["complete", "small_world", "scale_free", "pairs"] = "complete"
    """Who can hear or see whom: everyone, a Watts-Strogatz network, a Barabási-Albert network, or `pairs` that
    are drawn afresh at each step."""
    degree: int = Field(10, ge=2, multiple_of=2)
    """The mean number of neighbours in a small-world or scale-free network. It is even."""
    rewiring: float = Field(0.1, ge=0, le=1)
    """The chance that a small-world link is moved to a random agent."""
    edges: InputPath | None = None
    """Your own network: a table of links, in columns `source` and `target`, or `from` and `to`."""
    weight: str | None = None
    """The column of `edges` that says how often a link is used, or `none`. By default, `weight` if it exists."""
    directed: bool | None = None
    """Whether only the `target` hears or sees the `source`. By default links go both ways, unless a column
    `type` or `directed` of `edges` says otherwise."""
    spellings: Literal["merge", "keep"] = "merge"
    """Whether the ids in `edges` are read as in a log, where `7.0` is `7` and `NULL` is nobody. `keep` takes
    every text as it is."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of `edges`, where that is ambiguous."""
    encoding: str | None = None
    """The text encoding of `edges`, such as `"cp1252"`, if it is not UTF-8."""

    FILE_KEYS: ClassVar[tuple[str, ...]] = ("edges",)
    """The keys of the files that `spellings`, `decimal` and `encoding` apply to."""

    @property
    def is_generated(self) -> bool:
        """Whether the links are drawn once, from `degree`."""
        return self.network in ("small_world", "scale_free")

    def check_network(self, agents: int) -> None:
        """Raise `Invalid` if the network cannot be made for this many agents."""
        if self.network == "pairs" and agents < 2:
            raise Invalid(f"pairs take at least 2 agents, not {agents}", "network")
        if self.is_generated and self.degree >= agents:
            raise Invalid(f"{agents} agents cannot each have {self.degree} neighbours", "degree")
        if self.is_generated and agents * self.degree // 2 > MOST_LINKS:
            raise Invalid(f"the network would have over {MOST_LINKS:,} links", "degree")

    @model_validator(mode="after")
    def _network_keys_agree(self) -> Self:
        for key in ("weight", "directed"):
            if self._is_set(key) and self.edges is None:
                raise Invalid(f"`{key}` needs `edges`", key)
        for key in ("decimal", "spellings"):
            if self._is_set(key) and not any(map(self._is_set, self.FILE_KEYS)):
                raise Invalid(f"`{key}` needs `{self.FILE_KEYS[0]}`", key)
        if self._is_set("network") and self.edges is not None:
            raise Invalid("give `network` or `edges`, not both", "network")
        return self

    def _is_set(self, key: str) -> bool:
        return bool(getattr(self, key) != type(self).model_fields[key].default)
