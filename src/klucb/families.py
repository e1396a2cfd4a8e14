"""The parametric families. Each names its file in ``formulas/`` and its parameter."""

from typing import Any, Self

from klucb._core import Bounded, Family, Parametric, built_in
from klucb._input.native import checked_number


class Bernoulli(Parametric):
    """Rewards of 0 or 1. Its bounds also hold for any rewards in [0, 1].

    Examples
    --------
    >>> Bernoulli().kl(0, 1)
    inf
    >>> Bernoulli().upper([0.1, 0.5, 0.9], 0.2).round(4)
    array([0.3784, 0.7871, 0.9945])
    """

    __slots__ = ()

    def __new__(cls) -> Self:
        return super().__new__(cls, "bernoulli")


class Binomial(Parametric):
    """The number of successes in `trials` trials. Its mean is in [0, trials]."""

    __slots__ = ()

    def __new__(cls, *, trials: int) -> Self:
        if checked_number(trials, "trials", 1, 2**53) % 1:
            raise ValueError(f"trials must be a whole number, got {trials!r}")
        return super().__new__(cls, "binomial", trials=int(trials))

    @property
    def trials(self) -> int:
        """The number of trials in one reward."""
        return int(self.parameters["trials"])


class Poisson(Parametric):
    """Counts whose variance equals their mean."""

    __slots__ = ()

    def __new__(cls) -> Self:
        return super().__new__(cls, "poisson")


class Exponential(Parametric):
    """Durations whose standard deviation equals their mean."""

    __slots__ = ()

    def __new__(cls) -> Self:
        return super().__new__(cls, "gamma")


class Gamma(Parametric):
    """Positive amounts with a known `shape`: the variance is mean**2 / shape."""

    __slots__ = ()

    def __new__(cls, *, shape: float) -> Self:
        return super().__new__(cls, "gamma", shape=shape)

    @property
    def shape(self) -> float:
        """The shape that all members share."""
        return float(self.parameters["shape"])


class NegativeBinomial(Parametric):
    """The failures before the `r`-th success: counts with variance mean + mean**2 / r."""

    __slots__ = ()

    def __new__(cls, *, r: float) -> Self:
        return super().__new__(cls, "negative_binomial", r=r)

    @property
    def r(self) -> float:
        """The number of successes; it need not be whole."""
        return float(self.parameters["r"])


class Gaussian(Parametric):
    """Normal rewards with a known `variance`. Its bounds hold for sub-Gaussian rewards too."""

    __slots__ = ()

    def __new__(cls, *, variance: float) -> Self:
        return super().__new__(cls, "gaussian", variance=variance)

    @property
    def variance(self) -> float:
        """The variance that all members share."""
        return float(self.parameters["variance"])


FAMILIES: dict[str, type[Family]] = {
    family.__name__: family for family in (*map(built_in, Parametric.__subclasses__()), Bounded)
}


def describe(family: Family) -> dict[str, Any]:
    """The family as JSON data, the way files and stores record it."""
    if type(family) not in FAMILIES.values():
        raise TypeError(
            f"{type(family).__qualname__} is a family of your own, which a file or a store could "
            "not give back; use the built-in family, or pickle"
        )
    return {"name": type(family).__name__, **family.parameters}


def recognise(description: dict[str, Any]) -> Family:
    """The inverse of `describe`."""
    parameters = dict(description)
    return FAMILIES[parameters.pop("name")](**parameters)
