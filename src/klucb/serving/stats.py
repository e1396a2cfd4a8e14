"""A ledger's totals as columns, with intervals."""

import math
from typing import TYPE_CHECKING, Any, Generic, Literal, overload

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded, Parametric
from klucb.empirical.sample import Empirical
from klucb.families import Poisson
from klucb.serving.items import Item, ItemT, Segment
from klucb.serving.ledger.native import spread_rewards, standings
from klucb.serving.ranking.native import Recommending
from klucb.serving.worker.turns import pause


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
    items, parts, family = [], [], worker.family
    for some_items, rows in standings(worker.ledger, segment):
        items += some_items
        parts.append(rows)
        pause()
    rows = np.concatenate(parts)
    estimates, indices = worker.explain(segment)
    counts, arms = rows["impressions"].copy(), rows["arm"].astype(np.intp)
    with np.errstate(all="ignore"):
        means = np.nan_to_num(rows["rewards"] / counts)
    means = np.clip(means, 0, min(family.high - family.low, 1e100))
    lower, upper = family.low + _intervals(worker, items, rows, means, segment, weighted)
    return Stats(
        item=items,
        impressions=counts,
        rewards=rows["rewards"] + family.low * counts,
        mean=np.where(counts > 0, family.low + means, np.nan),
        lower=lower,
        upper=upper,
        estimate=estimates[arms],
        index=indices[arms],
        last_shown=rows["last_shown"].copy(),
    )


def _intervals(
    worker: Recommending,
    items: list[Item],
    rows: NDArray[np.void],
    means: NDArray[np.float64],
    segment: Segment,
    weighted: bool,
) -> NDArray[np.float64]:
    """The lower ends and the upper ends, for rewards that start at 0."""
    family, counts, ends = worker.family, rows["impressions"], np.empty((2, len(items)))
    width = family.high - family.low
    units = np.full(len(items), width if isinstance(family, Bounded) else 1.0)
    # Where impressions are unlike each other, only Poisson's bound holds.
    unlike = (rows["scored"] > 0) | weighted | ((worker.ledger.rate == 0) & (counts % 1 > 0))
    if isinstance(family, Poisson):
        # Amounts are taken for counts of a unit, which is their variance over their mean.
        units = np.maximum(rows["size"] - means, max(worker.model()["dispersion"], 1))
        unlike[:] = True
    in_units = Poisson().interval((means / units)[unlike], counts[unlike])
    ends[:, unlike] = np.minimum(units[unlike] * np.array(in_units), width)
    if isinstance(family, Parametric):
        ends[:, ~unlike] = family.interval(means[~unlike], counts[~unlike])
        return ends
    for row in np.flatnonzero(~unlike).tolist():
        values, weights = (
            spread_rewards(worker.ledger, items[row], segment) if counts[row] else ([], [])
        )
        weights = [*weights, max(counts[row] - sum(weights), 0)]
        ends[:, row] = Empirical([*values, 0], weights, family=Bounded(0, width)).interval()
    return ends
