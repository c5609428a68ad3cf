"""From a policy's answer to its agents' moves."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.induction.briefing import Flags
from normdsl.induction.policy import Policy, View, advice_on
from normdsl.jit import njit


def ask(name: str, policy: Policy, view: View, moves: NDArray[np.uint16]) -> None:
    """Set the bits of the policy's actions in its agents' moves, which begin empty."""
    chosen, actions = policy.act(view), policy.game.actions
    if not isinstance(chosen, dict | Mapping):
        advice = f'return the actions by name, as in `{{"{actions[0]}": True}}`'
        raise error(f"the policy `{name}` answered with {type(chosen).__name__}", help=advice)
    for action, answer in chosen.items():
        if action not in actions:
            raise error(
                f"the policy `{name}` chose `{action}`, which is no action", help=advice_on(action, actions)
            )
        flags = np.asarray(answer)
        if flags.shape not in ((), moves.shape) or (
            flags.dtype != np.bool_ and not np.isin(flags, (0, 1)).all()
        ):
            raise error(
                f"the policy `{name}` answered for `{action}` with {flags.dtype} of shape {flags.shape}",
                help=f"give True or False, or an array of {len(moves)} of those, one for each of its agents",
            )
        flags = flags.astype(np.bool_, copy=False)
        _set_bit(moves, flags if flags.ndim else np.full(len(moves), flags), actions.index(action))


@njit(cache=True)
def _set_bit(moves: NDArray[np.uint16], flags: Flags, place: int) -> None:
    """NumPy would convert the flags first, which costs a tenth of a whole step."""
    for agent in range(len(moves)):
        moves[agent] |= np.uint16(flags[agent]) << place
