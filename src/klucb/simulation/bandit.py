"""The problem that policies are run on."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._core import Bounded, Family, Parametric
from klucb.empirical.sample import Empirical
from klucb.families import Bernoulli
from klucb.simulation import rewards

BERNOULLI, UNIT = Bernoulli(), Bounded()


class Bandit:
    """Arms that are the members of a parametric family with these means.

    Attributes
    ----------
    means, family
        As given.
    reward_range
        The least and the greatest reward that an arm can give.

    Examples
    --------
    >>> round(Bandit([0.9, 0.8]).lai_robbins(), 3)
    2.252
    """

    _samples: list[NDArray[np.float64]] | None = None
    _distributions: list[Any] | None = None

    def __init__(self, means: ArrayLike, family: Parametric = BERNOULLI) -> None:
        if not isinstance(family, Parametric):
            raise TypeError(
                f"family must be parametric, such as Bernoulli(), got {family!r}; "
                "for other rewards use Bandit.from_samples or Bandit.from_distributions"
            )
        self._describe(means, family, family.low, family.high)

    def _describe(self, means: ArrayLike, family: Family, low: float, high: float) -> None:
        self.family = family
        self.means = rewards.checked(means, "means", family)
        self.reward_range = float(low), float(high)

    @classmethod
    def from_samples(cls, samples: Iterable[ArrayLike], family: Family = UNIT) -> Self:
        """Arms that draw, with replacement, from one array each (or each column of a frame)."""
        if hasattr(samples, "items"):
            samples = [sample for _, sample in samples.items()]
        bandit = cls.__new__(cls)
        bandit._samples = arrays = [
            rewards.checked(sample, f"the sample of arm {arm}", family)
            for arm, sample in enumerate(samples)
        ]
        bandit._describe(
            [np.clip(np.sort(array).mean(), array.min(), array.max()) for array in arrays],
            family,
            min((array.min() for array in arrays), default=0),
            max((array.max() for array in arrays), default=0),
        )
        return bandit

    @classmethod
    def from_distributions(cls, distributions: Iterable[Any], family: Family = UNIT) -> Self:
        """Arms that draw from frozen scipy.stats distributions."""
        bandit = cls.__new__(cls)
        bandit._distributions = arms = list(distributions)
        least, greatest = np.inf, -np.inf
        for arm, distribution in enumerate(arms):
            if not hasattr(distribution, "rvs"):
                raise TypeError(
                    f"arm {arm} must be a frozen scipy.stats distribution, got {distribution!r}"
                )
            low, high = distribution.support()
            if not family.low <= low <= high <= family.high:
                raise ValueError(f"arm {arm} has rewards in [{low}, {high}], outside {family}")
            least, greatest = min(least, low), max(greatest, high)
        bandit._describe([distribution.mean() for distribution in arms], family, least, greatest)
        return bandit

    def lai_robbins(self) -> float:
        """The constant in front of ln T in the least regret that a consistent policy can have.

        It is the sum, over the arms that are not best, of gap / K_inf(arm, best mean).
        """
        best = self.means.max()
        worse = np.flatnonzero(self._gaps)
        if isinstance(self.family, Parametric):
            divergences = self.family.kl(self.means[worse], best)
        else:
            divergences = np.array([self._empirical(arm).kinf(best) for arm in worse.tolist()])
        with np.errstate(divide="ignore", over="ignore"):
            return float(np.sum(self._gaps[worse] / divergences))

    @cached_property
    def _gaps(self) -> NDArray[np.float64]:
        gaps: NDArray[np.float64] = self.means.max() - self.means
        if self._samples or self._distributions:
            # These means were computed, so a tie may be off by rounding.
            gaps[gaps < 1e-15 * abs(self.means)] = 0
        return gaps

    @cached_property
    def _source(self) -> rewards.Source:
        if self._samples:
            return rewards.Samples(self._samples)
        if self._distributions:
            return rewards.Distributions(self._distributions, self.family)
        assert isinstance(self.family, Parametric)
        return rewards.from_means(self.family, self.means)

    def _empirical(self, arm: int) -> Empirical:
        assert isinstance(self.family, Bounded)
        if self._samples:
            return Empirical(self._samples[arm], family=self.family)
        assert self._distributions
        values, weights = _quadrature(self._distributions[arm])
        return Empirical(np.clip(values, *self.reward_range), weights, family=self.family)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_source"}

    def __repr__(self) -> str:
        means = np.array2string(self.means, separator=", ", threshold=20, max_line_width=10**6)
        return f"Bandit(means={means}, family={self.family})"


def _quadrature(distribution: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Weighted values that stand for a distribution: the tanh-sinh rule over its quantiles."""
    steps = (np.arange(800) + 0.5) / 256
    tails = 1 / (1 + np.exp(np.pi * np.sinh(steps)))
    values = np.concatenate([distribution.ppf(tails), distribution.ppf(1 - tails)])
    if hasattr(distribution, "pmf"):
        values = np.unique(values)
        return values, np.diff(distribution.cdf(values), prepend=0)
    return values, np.tile(np.cosh(steps) * tails * (1 - tails), 2)
