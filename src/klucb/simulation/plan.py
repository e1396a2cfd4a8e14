"""What all runs of an experiment have in common, checked, and what they record."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._input.native import as_count, checked_number, checked_vector
from klucb.simulation import distributions, rewards
from klucb.simulation.bandit import MOST_ROUNDS, Bandit, whole_numbers
from klucb.simulation.named import describe
from klucb.simulation.seeds import Seeds

MOST_RUNS, LARGEST_BATCH = 10**7, 10**7

Bandits = Bandit | Callable[[np.random.Generator], Bandit]


class Records(NamedTuple):
    """What some runs of one policy leave, a row each."""

    regret: NDArray[np.float64]
    best_share: NDArray[np.float64]
    pulls: NDArray[np.int64]
    stopped: NDArray[np.int64]
    answers: NDArray[np.intp]

    @classmethod
    def blank(cls, runs: int, times: int, arms: int) -> Self:
        return cls(
            np.empty((runs, times)),
            np.empty((runs, times)),
            np.zeros((runs, arms), np.int64),
            np.empty(runs, np.int64),
            np.empty(runs, np.intp),
        )


class RandomDelay:
    """Delays from a scipy.stats distribution."""

    def __init__(self, distribution: Any) -> None:
        if (least := distributions.support(distribution, "delay")[0]) < 0:
            raise ValueError(f"delay must not be negative, but its distribution starts at {least}")
        self.distribution = distribution

    def source(self) -> rewards.Source:
        return rewards.Blocks(self._sample)

    def _sample(self, _: int, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        draws = distributions.sample(self.distribution, size, rng)
        return checked_vector(draws, "a delay", 0, math.inf)

    def __str__(self) -> str:
        given = self.distribution
        if not hasattr(given, "dist"):
            return describe(given)
        arguments = [*map(str, given.args), *(f"{key}={x}" for key, x in given.kwds.items())]
        return f"{given.dist.name}({', '.join(arguments)})"


@dataclass
class Plan:
    """The settings of an experiment, but for its bandit and its policies."""

    seeds: Seeds
    horizon: int
    times: NDArray[np.int64]
    batch: int
    delay: int | RandomDelay
    until: float | None

    @classmethod
    def checked(
        cls, horizon: int, rng: Any, batch: int, delay: Any, until: Any, times: ArrayLike | None
    ) -> Self:
        """From the user's arguments."""
        horizon = as_count(horizon, "horizon", 1, MOST_ROUNDS)
        if times is None:
            rounds = _default_times(horizon).copy()
        else:
            rounds = np.union1d(whole_numbers(times, "times", 1, horizon), [horizon])
        batch = as_count(batch, "batch", 1, LARGEST_BATCH)
        if distributions.is_distribution(delay):
            delay = RandomDelay(delay)
        else:
            delay = as_count(0 if delay is None else delay, "delay", 0, MOST_ROUNDS)
        if until is not None and not 0 < (until := checked_number(until, "until", 0, 1)) < 1:
            raise ValueError(f"until is a confidence, strictly between 0 and 1, got {until}")
        if not isinstance(rng, int | np.integer):
            rng = int.from_bytes(np.random.default_rng(rng).bytes(16))
        elif rng < 0:
            raise ValueError(f"a seed must not be negative, got {rng}")
        return cls(Seeds(int(rng)), horizon, rounds, batch, delay, until)

    def bandit_for(self, bandits: Bandits, number: int) -> Bandit:
        """The bandit of one run."""
        if isinstance(bandits, Bandit):
            bandit = bandits
        elif callable(bandits) and not isinstance(bandits, type):
            try:
                bandit = bandits(self.seeds.bandit_generator(number))
            except Exception as error:
                error.add_note(f"while making the bandit of run {number}")
                raise
            if not isinstance(bandit, Bandit):
                raise TypeError(f"the function must give a Bandit, but gave {bandit!r}")
        else:
            raise TypeError(
                f"bandit must be a Bandit, or a function that gives one, got {bandits!r}"
            )
        if self.until is not None and not bandit._kind.has_best_arm:
            raise ValueError("until needs a best arm, which a piecewise bandit or a cascade lacks")
        return bandit


@lru_cache
def _default_times(horizon: int) -> NDArray[np.int64]:
    """Rounds that make a curve smooth on a linear and on a logarithmic axis."""
    rounds = np.outer(10 ** np.arange(16, dtype=np.int64), [1, 2, 5]).ravel()
    grids = np.geomspace(1, horizon, 100).round(), np.linspace(0, horizon, 101).round()
    times = np.unique(np.concatenate([rounds, *grids, [horizon]]).astype(np.int64))
    return times[(times >= 1) & (times <= horizon)]
