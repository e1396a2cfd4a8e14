"""How late rewards arrive: by a number of rounds, or by a draw from a distribution or a sample."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._input.native import as_count, checked_vector, line_up
from klucb._input.pairing import is_single
from klucb.simulation import distributions, native
from klucb.simulation.bandit import MOST_ROUNDS
from klucb.simulation.names import describe


class DelayDistribution:
    """Delays from a scipy.stats distribution."""

    def __init__(self, distribution: Any) -> None:
        if (least := distributions.support(distribution, "delay")[0]) < 0:
            raise ValueError(f"delay must not be negative, but its distribution starts at {least}")
        self.distribution = distribution

    def source(self) -> native.Source:
        return native.Blocks(self._sample)

    def _sample(self, _: int, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        draws = distributions.sample(self.distribution, size, rng)
        return checked_vector(draws, "a delay", 0, math.inf)

    def __str__(self) -> str:
        given = self.distribution
        if not hasattr(given, "dist"):
            return describe(given)
        arguments = [*map(str, given.args), *(f"{key}={x}" for key, x in given.kwds.items())]
        return f"{given.dist.name}({', '.join(arguments)})"


class DelaySample:
    """Delays drawn, with replacement, from observed ones. An infinite one never ends."""

    def __init__(self, delays: Any) -> None:
        self.values = np.ceil(line_up(("delay",), (delays,)).numbers(0, "a delay", 0, math.inf))
        if len(self.values) == 0:
            raise ValueError("delay is an empty sample")

    def source(self) -> native.Source:
        ends = np.array([0, len(self.values)], np.intp)
        return native.Resampled(np.require(self.values, requirements="A"), ends)

    def __str__(self) -> str:
        finite = self.values[self.values < math.inf]
        mean = f", with a mean of {finite.mean():.6g}" if len(finite) else ""
        others = len(self.values) - len(finite)
        endless = f", and {others:,} endless" if others else ""
        return f"a sample of {len(finite):,} delays{mean}{endless}"


Delay = int | DelayDistribution | DelaySample


def as_delay(delay: Any) -> Delay:
    """From the user's argument."""
    if distributions.is_distribution(delay):
        return DelayDistribution(delay)
    if is_single(delay):
        return as_count(0 if delay is None else delay, "delay", 0, MOST_ROUNDS)
    return DelaySample(delay)
