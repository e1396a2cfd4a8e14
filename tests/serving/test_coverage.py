"""The intervals of `stats()`, watched while the recommender learns from them."""

import numpy as np
import pytest

from klucb import IMED, Bernoulli, Bounded, Poisson, PooledKLUCB, Recommender

RATES = np.array([0.9, 0.5, 0.1])


@pytest.mark.parametrize("family", [Bernoulli(), Bounded(0, 5)], ids=repr)
@pytest.mark.parametrize("traffic", ["plain", "weighted", "scored"])
def test_watched_intervals_hold(family, traffic):
    rng, missed, runs = np.random.default_rng(0), np.zeros(3), 60
    weights = [1, 0.2] if traffic == "weighted" else None
    for run in range(runs):
        recommender = Recommender(range(3), IMED(0, family, rng=run), position_weights=weights)
        expected, outside = np.zeros(3), np.zeros(3, bool)
        for request in range(200):
            scores = rng.uniform(0.1, 1, 3) if traffic == "scored" else None
            for shown in recommender.recommend(2, range(3), scores=scores):
                chance = RATES[shown.item] * (weights[shown.position] if weights else 1)
                chance *= 1 if scores is None else scores[shown.item]
                expected[shown.item] += family.high * chance
                if rng.random() < chance:
                    recommender.reward(shown.token, family.high)
            if request % 8 == 0:
                stats = recommender.stats()
                exposure = stats["impressions"]
                outside |= stats["lower"] * exposure > expected + 1e-9
                outside |= stats["upper"] * exposure < expected - 1e-9
        missed += outside
    assert missed.max() <= 0.05 * runs
    assert stats["upper"][0] - stats["lower"][0] < 0.45 * family.high


@pytest.mark.parametrize("sigma", [0, 1])
def test_intervals_for_amounts_hold(sigma):
    """Each item has its own size of reward, and the dearest is shown least."""
    rng, prices, rates, runs = np.random.default_rng(1), [5, 30, 400], [0.3, 0.05, 0.002], 60
    means, missed = np.multiply(prices, rates), np.zeros(3)
    for run in range(runs):
        recommender = Recommender(range(3), PooledKLUCB(0, Poisson(), rng=run))
        baskets = rng.lognormal(-(sigma**2) / 2, sigma, 3000).tolist()
        for chance, basket in zip(rng.random(3000).tolist(), baskets, strict=True):
            (shown,) = recommender.recommend()
            if chance < rates[shown.item]:
                recommender.reward(shown.token, basket * prices[shown.item])
        stats = recommender.stats()
        missed += (stats["lower"] > means) | (stats["upper"] < means)
    assert missed.sum() <= 0.05 * 3 * runs
    assert stats["upper"].min() < 5
