"""A ledger's totals as columns, with intervals."""

import math
from typing import TYPE_CHECKING, Any, Generic, Literal, overload

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded, Parametric
from klucb.empirical.sample import Empirical
from klucb.families import Poisson
from klucb.serving.items import Item, ItemT, Segment
from klucb.serving.ledger.native import export_items, spread_rewards
from klucb.serving.ranking.native import Recommending


class Stats(dict[str, Any], Generic[ItemT]):
    """A row for each item, as a dict of columns that `pandas.DataFrame` takes.

    `item` is a list, and the others are arrays.
    """

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl]
        def __getitem__(self, name: Literal["item"]) -> list[ItemT]: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, name: str) -> NDArray[Any]: ...

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns as lists of plain values for JSON, with None for NaN and infinity."""
        return {
            name: [each if math.isfinite(each) else None for each in column.tolist()]
            if isinstance(column, np.ndarray)
            else list(column)
            for name, column in self.items()
        }


def stats(worker: Recommending, segment: Segment, weighted: bool) -> Stats[Item]:
    """The items that are not removed. `weighted` tells whether position weights were given."""
    family, width = worker.family, worker.family.high - worker.family.low
    items, (arms, counts, totals, last_shown, scored, sizes) = export_items(worker.ledger, segment)
    estimates, indices = (each[arms.astype(np.intp)] for each in worker.explain(segment))
    with np.errstate(all="ignore"):
        means = np.fmin(np.fmax(totals / counts, 0), min(width, 1e100))  # NaN becomes 0

    # Where impressions are unlike each other, only Poisson's bound holds.
    unlike = (scored > 0) | weighted | ((worker.ledger.rate == 0) & (counts != np.floor(counts)))
    if isinstance(family, Poisson):
        # Amounts are taken for counts of a unit, which is their variance over their mean.
        units = np.maximum(sizes - means, max(worker.model()["dispersion"], 1))
        lower, upper = (units * end for end in family.interval(means / units, counts))
    else:
        if isinstance(family, Parametric):
            lower, upper = family.interval(means, counts)
        else:
            lower, upper = _sample_intervals(worker, items, np.where(unlike, 0, counts), segment)
        in_units = Poisson().interval(means[unlike] / width, counts[unlike])
        lower[unlike], upper[unlike] = np.minimum(width * np.array(in_units), width)
    return Stats(
        item=items,
        impressions=counts,
        rewards=totals + family.low * counts,
        mean=np.where(counts > 0, family.low + means, np.nan),
        lower=family.low + lower,
        upper=family.low + upper,
        estimate=estimates,
        index=indices,
        last_shown=last_shown,
    )


def _sample_intervals(
    worker: Recommending, items: list[Item], counts: NDArray[np.float64], segment: Segment
) -> NDArray[np.float64]:
    """Under Bounded, the lower ends and the upper ends, for rewards that start at 0."""
    family = Bounded(0, worker.family.high - worker.family.low)
    ends = np.repeat([[0], [family.high]], len(items), axis=1)
    for row in np.flatnonzero(counts).tolist():
        values, weights = spread_rewards(worker.ledger, items[row], segment)
        weights.append(max(counts[row] - sum(weights), 0))
        ends[:, row] = Empirical([*values, 0], weights, family=family).interval()
    return ends
