"""Norms judged step by step, as a history unfolds."""

from normdsl.evaluate.monitor.monitor import Monitor
from normdsl.evaluate.monitor.verdicts import Settled

__all__ = ["Monitor", "Settled"]
