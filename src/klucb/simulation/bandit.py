"""The problem that policies are run on."""

from collections.abc import Iterable, Sized
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._core import Bounded, Family, Parametric
from klucb._input.containers import groups
from klucb._input.native import as_count, checked_array, checked_vector, line_up
from klucb.families import Bernoulli
from klucb.simulation import distributions as scipy_kinds
from klucb.simulation import kinds
from klucb.simulation.names import refused

BERNOULLI, UNIT = Bernoulli(), Bounded()
MOST_ROUNDS = 10**15

Collection = TypeVar("Collection", bound=Sized)


class Bandit:
    """Arms that are the members of a parametric family with these means.

    Attributes
    ----------
    means, family
        As given.
    n_arms
        The number of arms.
    reward_range
        The least and the greatest reward that an arm can give.

    Examples
    --------
    >>> round(Bandit([0.9, 0.8]).lai_robbins(), 3)
    2.252
    """

    def __init__(self, means: ArrayLike, family: Parametric = BERNOULLI) -> None:
        _check_parametric(family)
        self._become(kinds.Kind(_means(means, "means", family), family))

    def _become(self, kind: kinds.Kind) -> Self:
        kind.means.flags.writeable = False
        self._kind, self.n_arms = kind, kind.n_arms
        self.means, self.family, self.reward_range = kind.means, kind.family, kind.reward_range
        return self

    @classmethod
    def from_samples(cls, samples: Iterable[ArrayLike], family: Family = UNIT) -> Self:
        """Arms that draw, with replacement, from one array, column or group each.

        `samples` may also be a dict, a table with a column for each arm, or a pandas groupby.
        Masked entries are left out.
        """
        _check_family(family)
        arrays = []
        for arm, (label, sample) in enumerate(_some(groups(samples, "samples"), "samples")):
            name = f"the sample of arm {arm}" + ("" if repr(label) == str(arm) else f" ({label!r})")
            table = line_up((name,), (sample,), False)
            arrays.append(_some(table.numbers(0, name, *kinds.limits(family)), name))
        return cls.__new__(cls)._become(kinds.Samples(arrays, family))

    @classmethod
    def from_distributions(cls, distributions: Iterable[Any], family: Family = UNIT) -> Self:
        """Arms that draw from scipy.stats distributions: frozen ones, or the newer objects.

        Under `Bounded`, `lai_robbins` integrates each over 1,600 of its quantiles.
        """
        _check_family(family)
        if scipy_kinds.is_distribution(distributions):
            raise TypeError("distributions must be a list, with one for each arm")
        arms = _some([each for _, each in groups(distributions, "distributions")], "distributions")
        return cls.__new__(cls)._become(kinds.Distributions(arms, family))

    @classmethod
    def piecewise(cls, starts: ArrayLike, means: ArrayLike, family: Parametric = BERNOULLI) -> Self:
        """Arms whose means are `means[i]` from round `starts[i]` on, counting rounds from 0.

        Regret is against each round's best arm. `starts` begins with 0, and rises to at most 1e15.
        """
        _check_parametric(family)
        rounds = whole_numbers(starts, "starts", 0, MOST_ROUNDS)
        table = checked_array(means, "means", *kinds.limits(family)).copy()
        if table.ndim != 2 or len(table) != len(rounds) or not table.size:
            raise ValueError(
                f"means must be pieces x arms, with a row for each of the {len(rounds)} starts; "
                f"got the shape {table.shape}"
            )
        if hasattr(starts, "iloc") and hasattr(means, "iloc"):  # both have labels
            labelled: Any = means
            rows = type(labelled.iloc[:, 0])(range(len(table)), labelled.index)
            paired = line_up(("starts", "means"), (starts, rows), False)
            table = table[paired.numbers(1, "row", 0, len(table)).astype(int)]
        if rounds[0] != 0:
            raise ValueError(f"starts must begin with 0, got {rounds[0]}")
        if (stalls := np.flatnonzero(rounds[1:] <= rounds[:-1])).size:
            earlier, later = rounds[stalls[0] :][:2]
            raise ValueError(f"starts must increase, but {later} follows {earlier}")
        return cls.__new__(cls)._become(kinds.Piecewise(rounds, table, family))

    @classmethod
    def cascade(cls, attractions: ArrayLike, slots: int) -> Self:
        """Items in a list of `slots`, which a user reads down to the first that attracts a click.

        The policy is asked for ``rank(slots)``, and learns of each item that was read. Regret is
        the chance of a click that the best list would have added.
        """
        chances = _means(attractions, "attractions", BERNOULLI)
        slots = as_count(slots, "slots", 1, len(chances))
        return cls.__new__(cls)._become(kinds.Cascade(chances, slots, BERNOULLI))

    @classmethod
    def slates(
        cls, means: ArrayLike, position_weights: ArrayLike, family: Parametric = BERNOULLI
    ) -> Self:
        """Arms in a ranked list, of which position i is seen with the chance `position_weights[i]`.

        This is the position-based model; with all weights 1, it is the bandit with multiple plays.
        The policy is asked for ``rank(len(position_weights))``. An arm that is seen gives its
        reward, and any other gives 0. Regret is the expected reward that the best list would have
        added. Weights are from 1e-9 to 1.

        The policy is told of every reward that is not 0. Under a family of counts, such as
        Bernoulli, a 0 does not show whether the arm was seen. The policy is then told of so many
        zeros that an arm's count is the sum of its positions' weights, rounded to whole pulls, as
        a `Recommender` counts impressions. So its means estimate `means`.

        Examples
        --------
        >>> round(Bandit.slates([0.7, 0.6, 0.5, 0.4, 0.3], [1, 1]).lai_robbins(), 2)
        8.99
        """
        _check_parametric(family)
        values = _means(means, "means", family)
        weights = checked_vector(position_weights, "position_weights", 1e-9, 1).copy()
        as_count(len(weights), "the number of position_weights", 1, len(values))
        return cls.__new__(cls)._become(kinds.Slates(values, weights, family))

    def lai_robbins(self) -> float:
        """The constant in front of ln T in the least regret that a consistent policy can have.

        It is the sum, over the arms that are not best, of gap / K_inf(arm, best mean) in the
        bandit's family. With multiple plays, the best mean is the least in the best list. It is NaN
        for a piecewise bandit, a cascade, and slates with a weight below 1.
        """
        return self._kind.lai_robbins

    def __setstate__(self, state: dict[str, Any]) -> None:
        kind = state.get("_kind") or _kind_in_version_1(state)
        vars(self).update(state)
        self._become(kind)

    def __repr__(self) -> str:
        return self._kind.description


def whole_numbers(values: ArrayLike, name: str, low: int, high: int) -> NDArray[np.int64]:
    """A new vector of rounds."""
    numbers = checked_vector(values, name, low, high)
    rounds = numbers.astype(np.int64)
    if (rounds != numbers).any():
        raise ValueError(f"{name} must be whole numbers, got {numbers[rounds != numbers][0]}")
    return rounds


def _means(values: ArrayLike, name: str, family: Family) -> NDArray[np.float64]:
    return _some(checked_vector(values, name, *kinds.limits(family)), name).copy()


def _some(values: Collection, name: str) -> Collection:
    if len(values) == 0:
        raise ValueError(f"{name} is empty")
    return values


def _check_family(family: object) -> None:
    if not isinstance(family, Parametric | Bounded):
        raise TypeError(f"family must be a family such as Bounded(), got {refused(family)}")


def _check_parametric(family: object) -> None:
    if not isinstance(family, Parametric):
        raise TypeError(
            f"family must be parametric, such as Bernoulli(), got {refused(family)}; "
            "for other rewards use Bandit.from_samples or Bandit.from_distributions"
        )


def _kind_in_version_1(state: dict[str, Any]) -> kinds.Kind:
    """The kind of a bandit that klucb 0.1 pickled, taken out of its state."""
    state.pop("_gaps", None)
    if samples := state.pop("_samples", None):
        return kinds.Samples(samples, state["family"])
    if arms := state.pop("_distributions", None):
        return kinds.Distributions(arms, state["family"])
    return kinds.Kind(state["means"], state["family"])
