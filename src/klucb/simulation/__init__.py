"""Simulations: policies played on simulated bandits."""

from klucb.simulation.bandit import Bandit
from klucb.simulation.result import Result
from klucb.simulation.simulating import simulate
from klucb.simulation.tracing import Trace, trace

__all__ = ["Bandit", "Result", "Trace", "simulate", "trace"]
