"""Floor 4: experiments."""

from klucb.simulation.bandit import Bandit
from klucb.simulation.harness import simulate
from klucb.simulation.result import Result

__all__ = ["Bandit", "Result", "simulate"]
