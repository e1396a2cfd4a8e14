"""What is believed of every arm before it is played."""

from dataclasses import dataclass

from klucb._input.native import checked_number


@dataclass(frozen=True, slots=True)
class Prior:
    """Judge each arm as if it also had `weight` pulls with this `mean`.

    No first pull is then forced. For `Thompson` it is the prior itself: under `Bernoulli`,
    Beta(mean * weight, (1 - mean) * weight). `mean` must lie in the family's range, for `Thompson`
    strictly, and `weight` is from 1e-100 to 1e100.

    Examples
    --------
    >>> Prior(0.5, 2)
    Prior(mean=0.5, weight=2.0)
    """

    mean: float
    weight: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", checked_number(self.mean, "mean", -1e100, 1e100))
        object.__setattr__(self, "weight", checked_number(self.weight, "weight", 1e-100, 1e100))
