"""What all runs of a simulation have in common, checked, and what they record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._input.native import as_count, checked_number
from klucb.simulation.bandit import MOST_ROUNDS, Bandit, whole_numbers
from klucb.simulation.delays import Delay, as_delay
from klucb.simulation.environments import Environment, UserKind, is_environment
from klucb.simulation.kinds import HUGE, Kind
from klucb.simulation.names import refused

MOST_RUNS, LARGEST_BATCH = 10**7, 10**7

Bandits = Bandit | Environment | Callable[[np.random.Generator], Bandit | Environment]


class Records(NamedTuple):
    """What some runs of one policy leave, a row each."""

    regret: NDArray[np.float64]
    best_share: NDArray[np.float64]
    pulls: NDArray[np.int64]
    simple_regret: NDArray[np.float64]
    stopped: NDArray[np.int64]
    answers: NDArray[np.intp]

    @classmethod
    def blank(cls, runs: int, times: int, arms: int) -> Self:
        return cls(
            np.empty((runs, times)),
            np.empty((runs, times)),
            np.zeros((runs, arms), np.int64),
            np.empty(runs),
            np.empty(runs, np.int64),
            np.empty(runs, np.intp),
        )


class Seeds:
    """Every random stream of a simulation, from its one seed."""

    def __init__(self, rng: Any) -> None:
        if not isinstance(rng, int | np.integer):
            rng = int.from_bytes(np.random.default_rng(rng).bytes(16))
        elif rng < 0:
            raise ValueError(f"a seed must not be negative, got {rng}")
        self.seed = int(rng)
        # The runs' rewards and delays branch from this.
        self.root = np.random.SeedSequence(self.seed).generate_state(2, np.uint64).tolist()

    def for_policy(self, run: int) -> np.random.Generator:
        return self._generator(run)

    def for_making_bandit(self, run: int) -> np.random.Generator:
        return self._generator(run, 1)

    def for_environment(self, run: int) -> np.random.Generator:
        return self._generator(run, 2)

    def _generator(self, *key: int) -> np.random.Generator:
        sequence = np.random.SeedSequence(self.seed, spawn_key=key)
        return np.random.Generator(np.random.PCG64(sequence))


@dataclass
class Plan:
    """The settings of a simulation, but for its bandit and its policies."""

    seeds: Seeds
    horizon: int
    times: NDArray[np.int64]
    batch: int
    delay: Delay
    until: float | None
    tolerance: float

    @classmethod
    def checked(
        cls,
        horizon: int,
        rng: Any,
        batch: int,
        delay: Any,
        until: Any,
        tolerance: float,
        times: ArrayLike | None,
    ) -> Self:
        """From the user's arguments."""
        horizon = as_count(horizon, "horizon", 1, MOST_ROUNDS)
        if times is None:
            rounds = _default_times(horizon).copy()
        else:
            rounds = np.union1d(whole_numbers(times, "times", 1, horizon), [horizon])
        batch = as_count(batch, "batch", 1, LARGEST_BATCH)
        if until is not None and not 0 < (until := checked_number(until, "until", 0, 1)) < 1:
            raise ValueError(f"until is a confidence, strictly between 0 and 1, got {until}")
        if (tolerance := checked_number(tolerance, "tolerance", 0, HUGE)) and until is None:
            raise ValueError("a tolerance is for finding a good arm, so it needs until")
        return cls(Seeds(rng), horizon, rounds, batch, as_delay(delay), until, tolerance)

    def bandit_for(self, bandits: Bandits, number: int) -> tuple[Any, Kind]:
        """The bandit or the environment of one run, and its kind."""
        bandit: Any = bandits
        if is_factory(bandits):
            try:
                bandit = bandit(self.seeds.for_making_bandit(number))
            except Exception as error:
                error.add_note(f"while making the bandit of run {number}")
                raise
        if isinstance(bandit, Bandit):
            kind = bandit._kind
        elif is_environment(bandit):
            kind = UserKind(bandit)
        elif bandit is not bandits:
            raise TypeError(
                f"the function must give a Bandit or an environment, but gave {bandit!r}"
            )
        else:
            raise TypeError(
                "bandit must be a Bandit, an environment with play(arms, t), or a function that "
                f"gives one, got {refused(bandits)}"
            )
        if self.until is not None and not kind.has_best_arm:
            raise ValueError(
                "until needs a best arm, which a piecewise bandit, a cascade and slates lack"
            )
        return bandit, kind


def is_factory(bandits: Bandits) -> bool:
    """Whether this makes a bandit for each run."""
    return callable(bandits) and not (isinstance(bandits, Bandit | type) or is_environment(bandits))


@lru_cache
def _default_times(horizon: int) -> NDArray[np.int64]:
    """Rounds that make a curve smooth on a linear and on a logarithmic axis."""
    rounds = np.outer(10 ** np.arange(16, dtype=np.int64), [1, 2, 5]).ravel()
    grids = np.geomspace(1, horizon, 100).round(), np.linspace(0, horizon, 101).round()
    times = np.unique(np.concatenate([rounds, *grids, [horizon]]).astype(np.int64))
    return times[(times >= 1) & (times <= horizon)]
