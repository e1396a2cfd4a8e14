"""The ledger's tables of items and of segments, against a dict."""

import numpy as np
import pytest
from traffic import show, table

from klucb import Recommender

# Python gives integers that differ by this the same hash, and -1 that of -2.
CLASHING = [-1, -2, *(n * (2**61 - 1) + rest for n in range(8) for rest in range(4))]


@pytest.mark.parametrize(
    "items", [CLASHING, [f"item {n}" for n in range(300)]], ids=["clashing", "many"]
)
def test_items_come_and_go(items):
    rng, recommender, shows = np.random.default_rng(0), Recommender(), {}
    for pick, segment, coin in rng.integers([len(items), 3, 3], size=(6000, 3)).tolist():
        item = items[pick]
        if coin:
            show(recommender, item, segment=segment)
            shows.setdefault(item, [0, 0, 0])[segment] += 1
        else:
            recommender.delete_items([item])
            shows.pop(item, None)
    for segment in range(3):
        assert table(recommender, segment) == {item: (n[segment], 0) for item, n in shows.items()}
