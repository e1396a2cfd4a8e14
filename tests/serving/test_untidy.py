"""What the default earns on untidy traffic, in a few of the benchmark's runs."""

import importlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from klucb import Poisson, PooledKLUCB, Prior, Recommender, Thompson


@pytest.fixture
def untidy(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.untidy")


def mean(situation, runs, rule=PooledKLUCB, **options):
    return np.mean([situation(rule(rng=seed), seed, **options) for seed in range(runs)])


def test_a_newcomer_is_not_locked_out(untidy):
    assert mean(untidy.newcomer_after_a_log, 2, requests=20_000) > 0.9


@pytest.mark.parametrize("level", [0.001, 1])
def test_nor_with_scores_whatever_their_scale(level):
    rates = [0.06] + [0.02] * 49 + [0.2]
    recommender, rng = Recommender(policy=PooledKLUCB(rng=0)), np.random.default_rng(0)
    for n_items in 50, 51:
        items, scores, shown = list(range(n_items)), np.full(n_items, level), []
        for chance in rng.random(40_000).tolist():
            shown += recommender.recommend(1, items, scores=scores)
            if chance < rates[shown[-1].item]:
                recommender.reward(shown[-1].token)
    assert np.mean([each.item == 50 for each in shown]) > 0.5


def test_learnt_weights_earn_about_as_much_as_the_true_ones(untidy):
    learnt, given = (mean(untidy.carousel, 3, requests=20_000, given=g) for g in (False, True))
    assert learnt > given - 0.035


def test_late_purchases_with_newcomers(untidy):
    assert mean(untidy.purchases, 4, newcomers=40) > 0.8


def test_revenue(untidy):
    assert mean(untidy.revenue, 16, partial(PooledKLUCB, family=Poisson())) > 0.85


@pytest.mark.parametrize("segment", [None, "s"])
@pytest.mark.parametrize("policy", [PooledKLUCB, partial(Thompson, prior="fit")])
def test_a_dear_item_that_never_sells_does_not_hide_the_cheap_ones(policy, segment):
    rates, prices = np.array([0.0001] + [0.02] * 28 + [0.1]), np.array([500] + [10] * 28 + [12])
    recommender, items, shown = Recommender(policy=policy(rng=0)), list(range(30)), []
    for chance in np.random.default_rng(0).random(30_000).tolist():
        shown += recommender.recommend(1, items, values=prices, segment=segment)
        if chance < rates[shown[-1].item]:
            recommender.reward(shown[-1].token)
    assert np.mean([each.item == 29 for each in shown[15_000:]]) > 0.7


def test_routing_with_64_requests_in_flight(untidy):
    thompson = partial(Thompson, 5, prior=Prior(0.5, 2))
    assert mean(untidy.routing, 10) < 1.2 * mean(untidy.routing, 10, thompson)
