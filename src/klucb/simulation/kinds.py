"""The kinds of bandit. Each holds checked, read-only data, and makes a run's world from it."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded, Family, Parametric
from klucb._input.native import checked_vector
from klucb.empirical.sample import Empirical
from klucb.simulation import distributions, native

Doubles = NDArray[np.float64]
HUGE = 1e100  # the largest reward
ANY_REWARD = Bounded(-math.inf, HUGE)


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

    @property
    def n_arms(self) -> int:
        return int(self.means.shape[-1])

    def for_run(self, rng: Callable[[], np.random.Generator]) -> "Kind":
        """The one that a run plays. If playing changes it, that is a copy seeded by `rng()`."""
        return self

    def world(self, family: Family) -> native.World:
        """A new one, for one run of a policy with this family."""
        return native.Arms(self)

    @cached_property
    def source(self) -> native.Source:
        assert isinstance(self.family, Parametric)
        return native.from_means(self.family, self.means.ravel())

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
    def source(self) -> native.Source:
        return native.Resampled(self.values, self.starts)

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
    def source(self) -> native.Source:
        return native.Blocks(self._sample)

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

    @cached_property
    def description(self) -> str:
        starts = _listing(np.append(0, self.changes))
        return f"Bandit.piecewise({starts}, {_listing(self.means)}, family={self.family})"


class RankedList(Kind):
    """Arms of which each round shows several, in order."""

    has_best_arm = False

    def __init__(self, means: Doubles, slots: int, family: Parametric) -> None:
        super().__init__(means, family)
        self.slots, self.best_list = slots, np.sort(means)[-slots:]

    @cached_property
    def best_arms(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.means >= self.best_list[0])


class Cascade(RankedList):
    """A ranked list of items, which a user reads down to the first click."""

    def __init__(self, attractions: Doubles, slots: int, family: Parametric) -> None:
        super().__init__(attractions, slots, family)
        self.least_miss = float((1 - self.best_list).prod())

    def world(self, family: Family) -> native.World:
        return native.CascadeWorld(self)

    @cached_property
    def description(self) -> str:
        return f"Bandit.cascade({_listing(self.means)}, slots={self.slots})"


class Slates(RankedList):
    """A ranked list of arms, of which each position is seen with its own chance."""

    def __init__(self, means: Doubles, position_weights: Doubles, family: Parametric) -> None:
        super().__init__(means, len(position_weights), family)
        self.position_weights, self.best_means = position_weights, np.empty(self.slots)
        self.best_means[np.argsort(position_weights)] = self.best_list

    def world(self, family: Family) -> native.World:
        return native.SlatesWorld(self)

    @cached_property
    def lai_robbins(self) -> float:
        if (self.position_weights < 1).any():
            return math.nan
        # Anantharam, Varaiya and Walrand (1987): each other arm is told from the last of the best.
        return Kind(np.minimum(self.means, self.best_list[0]), self.family).lai_robbins

    @cached_property
    def description(self) -> str:
        means, weights = _listing(self.means), _listing(self.position_weights)
        return f"Bandit.slates({means}, {weights}, family={self.family})"


def _listing(values: NDArray[Any]) -> str:
    """A list of numbers or of lists, with only the ends of a long one."""

    def texts(part: NDArray[Any]) -> list[str]:
        if part.ndim > 1:
            return [_listing(row) for row in part]
        return [repr(round(x, 8) if abs(x) > 1e-4 else x) for x in part.tolist()]

    if len(values) > (20 if values.ndim == 1 else 6):
        return f"[{', '.join([*texts(values[:3]), '...', *texts(values[-3:])])}]"
    return f"[{', '.join(texts(values))}]"
