"""The kinds of bandit. Each holds checked, read-only data, and makes a run's world from it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded, Family, Parametric
from klucb._input.native import checked_vector
from klucb.empirical.sample import Empirical
from klucb.simulation import distributions, rewards, worlds

Doubles = NDArray[np.float64]
HUGE = 1e100  # the largest reward


def limits(family: Family) -> tuple[float, float]:
    """The least and the greatest reward that may be given under this family."""
    return max(family.low, -HUGE), min(family.high, HUGE)


class Kind:
    """What every kind has. As it stands: members of a parametric family, which never change."""

    changes: NDArray[np.int64] = np.empty(0, np.int64)  # the rounds after which the arms change
    slots = 0  # the length of a ranked list; 0 if a round is one pull
    has_best_arm = True  # one that a policy could settle on for good
    rounding = 0.0  # how far apart, relatively, the means of tied arms may have come out

    def __init__(self, means: Doubles, family: Family) -> None:
        self.means, self.family = means, family
        self.reward_range = family.low, family.high

    def world(self) -> worlds.World:
        """A new one, for one run."""
        return worlds.World(self.source, self.gaps)

    @cached_property
    def source(self) -> rewards.Source:
        assert isinstance(self.family, Parametric)
        return rewards.from_means(self.family, self.means.ravel())

    @cached_property
    def gaps(self) -> Doubles:
        """Each mean's distance to the best."""
        gaps: Doubles = self.means.max(axis=-1, keepdims=True) - self.means
        if self.rounding:
            gaps[gaps < self.rounding * abs(self.means)] = 0
        return gaps

    @cached_property
    def best_arms(self) -> NDArray[np.intp]:
        """The arms that are best in every round."""
        return np.flatnonzero(~np.atleast_2d(self.gaps).any(axis=0))

    @cached_property
    def lai_robbins(self) -> float:
        if not self.has_best_arm:
            return math.nan
        best, worse = self.means.max(), self.gaps.nonzero()[0]
        if isinstance(self.family, Parametric):
            divergences = self.family.kl(self.means[worse], best)
        else:
            divergences = np.array([self.empirical(arm).kinf(best) for arm in worse.tolist()])
        with np.errstate(divide="ignore", over="ignore"):
            return float((self.gaps[worse] / divergences).sum())

    def empirical(self, arm: int) -> Empirical:
        """An arm's distribution, for a kind that allows `Bounded`."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes to send."""
        return self.means.nbytes

    @cached_property
    def description(self) -> str:
        return f"Bandit(means={_listing(self.means)}, family={self.family})"

    def __getstate__(self) -> dict[str, Any]:
        derived = "source", "gaps", "best_arms", "description"
        return {name: value for name, value in vars(self).items() if name not in derived}


class Samples(Kind):
    """Arms that draw from given values."""

    rounding = 1e-15

    def __init__(self, samples: list[Doubles], family: Family) -> None:
        ends = np.array([(sample.min(), sample.max()) for sample in samples])
        # Sorting makes a mean the same for any order of the values.
        super().__init__(np.clip([np.sort(sample).mean() for sample in samples], *ends.T), family)
        self.reward_range = float(ends.min()), float(ends.max())
        self.values = np.concatenate(samples)
        self.starts = np.cumsum([0, *map(len, samples)], dtype=np.intp)

    @cached_property
    def source(self) -> rewards.Source:
        return rewards.Samples(self.values, self.starts)

    def empirical(self, arm: int) -> Empirical:
        assert isinstance(self.family, Bounded)
        return Empirical(self.values[self.starts[arm] : self.starts[arm + 1]], family=self.family)

    @property
    def size(self) -> int:
        return self.values.nbytes


class Distributions(Kind):
    """Arms that draw from scipy.stats distributions."""

    rounding = 1e-15

    def __init__(self, arms: list[Any], family: Family) -> None:
        ends = [distributions.support(each, f"arm {arm}") for arm, each in enumerate(arms)]
        for arm, (low, high) in enumerate(ends):
            if low < family.low or high > family.high:
                raise ValueError(f"arm {arm} has rewards in [{low}, {high}], outside {family}")
        means = checked_vector([each.mean() for each in arms], "the arms' means", *limits(family))
        super().__init__(means, family)
        self.reward_range = min(low for low, _ in ends), max(high for _, high in ends)
        self.arms = arms

    @cached_property
    def source(self) -> rewards.Source:
        return rewards.Blocks(self._sample)

    def _sample(self, arm: int, size: int, rng: np.random.Generator) -> Doubles:
        draws = distributions.sample(self.arms[arm], size, rng)
        return checked_vector(draws, f"a reward of arm {arm}", *limits(self.family))

    def empirical(self, arm: int) -> Empirical:
        assert isinstance(self.family, Bounded)
        values, weights = distributions.quadrature(self.arms[arm])
        return Empirical(np.clip(values, *self.reward_range), weights, family=self.family)

    @property
    def size(self) -> int:
        return 10_000 * len(self.arms)


class Piecewise(Kind):
    """Members of a parametric family, whose means are pieces x arms."""

    has_best_arm = False

    def __init__(self, starts: NDArray[np.int64], means: Doubles, family: Parametric) -> None:
        super().__init__(means, family)
        self.changes = starts[1:]

    def world(self) -> worlds.World:
        return worlds.Pieces(self.source, self.gaps, self.changes)

    @cached_property
    def description(self) -> str:
        starts = _listing(np.append(0, self.changes))
        return f"Bandit.piecewise({starts}, {_listing(self.means)}, family={self.family})"


class Cascade(Kind):
    """A ranked list of items, which a user reads down to the first click."""

    has_best_arm = False

    def __init__(self, attractions: Doubles, slots: int, family: Parametric) -> None:
        super().__init__(attractions, family)
        self.slots, self.misses = slots, 1 - attractions
        self.best_list = np.sort(attractions)[-slots:]
        self.least_miss = float((1 - self.best_list).prod())

    def world(self) -> worlds.World:
        return worlds.Cascade(self.source, self.gaps, self.misses, self.slots, self.least_miss)

    @cached_property
    def gaps(self) -> Doubles:
        gaps: Doubles = np.maximum(self.best_list[0] - self.means, 0)
        return gaps

    @cached_property
    def description(self) -> str:
        return f"Bandit.cascade({_listing(self.means)}, slots={self.slots})"


def _listing(values: NDArray[Any]) -> str:
    """A list of numbers or of lists, with only the ends of a long one."""

    def texts(part: NDArray[Any]) -> list[str]:
        if part.ndim > 1:
            return [_listing(row) for row in part]
        return [repr(round(x, 8) if abs(x) > 1e-4 else x) for x in part.tolist()]

    if len(values) > (20 if values.ndim == 1 else 6):
        return f"[{', '.join([*texts(values[:3]), '...', *texts(values[-3:])])}]"
    return f"[{', '.join(texts(values))}]"
