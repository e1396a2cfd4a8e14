"""A ledger's totals as columns, with intervals."""

from typing import Generic, TypedDict

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded, Family, Parametric
from klucb.empirical.sample import Empirical
from klucb.families import Poisson
from klucb.serving.items import Item, ItemT, Segment
from klucb.serving.ledger.cells import Ledger
from klucb.serving.ledger.native import spread_rewards, standings
from klucb.serving.worker.turns import pause


class Stats(TypedDict, Generic[ItemT]):
    """A row for each item, as columns that `pandas.DataFrame` takes."""

    item: list[ItemT]
    impressions: NDArray[np.float64]
    rewards: NDArray[np.float64]
    mean: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    last_shown: NDArray[np.float64]


def stats(ledger: Ledger, family: Family, segment: Segment, weighted: bool) -> Stats[Item]:
    """The items that are not removed. `weighted` tells whether there were position weights."""
    items, parts = [], []
    for some_items, rows in standings(ledger, segment):
        items += some_items
        parts.append(rows)
        pause()
    rows = np.concatenate(parts)
    counts, totals = rows["impressions"].copy(), rows["rewards"].copy()
    with np.errstate(all="ignore"):
        means = np.clip(np.nan_to_num(totals / counts), 0, min(family.high, 1e100))

    # Where impressions are unlike each other, only Poisson's bound holds.
    unlike = (rows["scored"] > 0) | weighted | (ledger.is_steady & (counts % 1 > 0))
    unit = family.high if isinstance(family, Bounded) else 1
    lower, upper = np.empty((2, len(items)))
    ends = np.array(Poisson().interval(means[unlike] / unit, counts[unlike]))
    lower[unlike], upper[unlike] = np.minimum(unit * ends, family.high)
    if isinstance(family, Parametric):
        lower[~unlike], upper[~unlike] = family.interval(means[~unlike], counts[~unlike])
    else:
        assert isinstance(family, Bounded)
        for row in np.flatnonzero(~unlike).tolist():
            values, weights = (
                spread_rewards(ledger, items[row], segment) if counts[row] else ([], [])
            )
            weights = [*weights, max(counts[row] - sum(weights), 0)]
            lower[row], upper[row] = Empirical([*values, 0], weights, family=family).interval()
    return {
        "item": items,
        "impressions": counts,
        "rewards": totals,
        "mean": np.where(counts > 0, means, np.nan),
        "lower": lower,
        "upper": upper,
        "last_shown": rows["last_shown"].copy(),
    }
