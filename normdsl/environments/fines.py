"""What each breach costs.

A breach is certain once the requirement has failed with no excuse, but a norm with `otherwise` gives its verdict only
when the repair is made or missed. So such a norm is watched twice. A copy without the clause is violated at the breach,
and costs the share of the stake that no repair wins back. The norm itself, if it is violated, costs the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real

from normdsl.diagnostics import error, listed, suggest
from normdsl.language import core
from normdsl.language.model import Norm, NormSet


class Fines:
    """The norms to be `watched`, and the price of a violation of each. `names` are those of the user's own norms."""

    def __init__(
        self, norms: NormSet, stakes: Mapping[str, float] | float | None, repair_share: float
    ) -> None:
        self.names = [norm.name for norm in norms]
        if not isinstance(repair_share, Real) or not 0 <= repair_share <= 1:
            raise error(f"`repair_share` is a number from 0 to 1, but it is `{repair_share!r}`")
        given = self._given(stakes)
        self.stakes: dict[str, float] = {norm.name: given.get(norm.name, norm.stake()) for norm in norms}
        self.watched: list[Norm] = []
        self._prices: dict[str, float] = {}
        for norm in norms:
            stake = self.stakes[norm.name]
            if norm.otherwise is core.FALSE:
                self._watch(norm, stake)
            else:
                unrepaired = replace(norm, name=f"{norm.name} (before repair)", otherwise=core.FALSE)
                self._watch(norm, stake * (1 - repair_share))
                self._watch(unrepaired, stake * repair_share)

    def total(self, violated: Iterable[str]) -> float:
        """The fine for one violation of each of these watched norms."""
        return math.fsum(self._prices[name] for name in violated)

    def _watch(self, norm: Norm, price: float) -> None:
        self.watched.append(norm)
        self._prices[norm.name] = price

    def _given(self, stakes: Mapping[str, float] | float | None) -> Mapping[str, float]:
        if stakes is None:
            return {}
        given = stakes if isinstance(stakes, Mapping) else dict.fromkeys(self.names, stakes)
        for name, stake in given.items():
            if name not in self.names:
                advice = suggest(str(name), self.names, f"the norms are {listed(self.names)}")
                raise error(f"`stakes` names `{name}`, which is not among the norms", help=advice)
            if not isinstance(stake, Real) or not 0 <= stake < math.inf:
                raise error(f"a stake is a number that is 0 or more, but that of `{name}` is `{stake!r}`")
        return given
