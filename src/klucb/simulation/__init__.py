"""Experiments: policies played on simulated bandits."""

from klucb.simulation.bandit import Bandit
from klucb.simulation.harness import simulate
from klucb.simulation.result import Result
from klucb.simulation.tracing import Trace, trace

__all__ = ["Bandit", "Result", "Trace", "simulate", "trace"]
