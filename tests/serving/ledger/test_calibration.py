"""Position weights, delays and dispersion, against the values that the traffic was drawn with."""

import heapq
import json
import math
import time

import numpy as np
import pytest
from traffic import show, sync, table

from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bounded,
    Poisson,
    PooledKLUCB,
    Recommender,
    Store,
    Thompson,
)

HOUR, DAY = 3600, 86_400
FOLD = [1, 0.7, 0.2, 0.05]
RATES = np.linspace(0.05, 0.3, 12).tolist()


def serve(recommender, rng, weights, requests, value=1, scored=False, **request):
    """Slates among random candidates, so that each item meets each position."""
    for chances in rng.random((requests, len(weights))).tolist():
        candidates = rng.permutation(12)[:5].tolist()
        level = rng.uniform(0.5, 2) if scored else 1
        scores = {"scores": [0.1 * level] * 5} if scored else {}
        for shown in recommender.recommend(len(weights), candidates, **request, **scores):
            if chances[shown.position] < level * weights[shown.position] * RATES[shown.item]:
                recommender.reward(shown.token, value)


def wait(recommenders, clock, rng, delay_of, seconds, requests, items=("a",), **request):
    """Steady traffic at a rate of 20%, whose last rewards never get to arrive."""
    due = []
    for step, chance in enumerate(rng.random(requests).tolist()):
        clock.time += seconds / requests
        recommender = recommenders[step % len(recommenders)]
        while due and due[0][0] <= clock.time:
            recommender.reward(heapq.heappop(due)[1])
        token = show(recommender, items[step * len(items) // requests], **request)
        if chance < 0.2:
            heapq.heappush(due, (clock.time + delay_of(), token))
        if step % 500 == 0:
            sync(*recommenders)


def column(stats, name):
    return dict(zip(stats["item"], stats[name].tolist(), strict=True))


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (PooledKLUCB(rng=0), {}),
        (PooledKLUCB(rng=0), {"segment": "s"}),
        (PooledKLUCB(rng=0), {"scored": True}),
        (PooledKLUCB(0, Poisson(), rng=0), {"value": 250}),
        (NPTS(0, Bounded(0, 0.01), rng=0), {"value": 0.01}),
        (Thompson(rng=0), {}),
    ],
    ids=repr,
)
def test_position_weights_are_learnt(clock, policy, options):
    recommender = Recommender(range(12), policy, clock=clock)
    serve(recommender, np.random.default_rng(0), FOLD, 6000, **options)
    assert recommender.model()["position_weights"] == pytest.approx(FOLD, rel=0.15, abs=0.07)
    stats = recommender.stats()
    assert stats["impressions"].sum() == 4 * 6000
    if "scored" not in options:
        rates = stats["estimate"][6:] / options.get("value", 1)
        assert rates == pytest.approx(RATES[6:], rel=0.25)


def test_position_weights_follow_a_new_layout_and_never_rise(clock):
    recommender = Recommender(range(12), PooledKLUCB(rng=0), clock=clock)
    rng = np.random.default_rng(1)
    for weights, expected in [
        ([1] * 4, [1] * 4),
        (FOLD, FOLD),
        ([1, 0.2, 0.6, 0.1], [1, 0.4, 0.4, 0.1]),
    ]:
        serve(recommender, rng, weights, 8000)
        learnt = recommender.model()["position_weights"]
        assert learnt == sorted(learnt, reverse=True)
        assert learnt == pytest.approx(expected, abs=0.13)


def test_given_weights_and_single_slots_teach_none():
    rng = np.random.default_rng(2)
    given, single = Recommender(position_weights=[1] * 4), Recommender()
    serve(given, rng, FOLD, 500)
    serve(single, rng, [1], 500)
    assert given.model()["position_weights"] == [1] * 4
    assert single.model()["position_weights"] == [1]


def test_a_slate_longer_than_the_positions_that_are_learnt(clock):
    recommender = Recommender(range(100), PooledKLUCB(rng=0), clock=clock)
    for _ in range(100):
        for shown in recommender.recommend(100)[:10]:
            recommender.reward(shown.token)
    weights = recommender.model()["position_weights"]
    assert len(weights) == 32
    assert weights[9] > 0.5 > 0.1 > weights[10]


@pytest.mark.parametrize("half_life", [None, 3 * DAY])
@pytest.mark.parametrize("kind", ["log-normal", "exponential", "fixed", "half at once"])
def test_open_impressions_do_not_lower_an_estimate(clock, kind, half_life):
    rng = np.random.default_rng(3)
    delay_of, mean = {
        "log-normal": (lambda: DAY * rng.lognormal(-0.5, 1), DAY),
        "exponential": (lambda: rng.exponential(DAY), DAY),
        "fixed": (lambda: DAY, DAY),
        "half at once": (lambda: rng.exponential(DAY) * rng.integers(2), DAY / 2),
    }[kind]
    recommender = Recommender(half_life=half_life, clock=clock)
    wait([recommender], clock, rng, delay_of, 12 * DAY, 24_000, ["old"] * 5 + ["new"])
    stats = recommender.stats()
    assert column(stats, "mean")["new"] < 0.165
    assert column(stats, "estimate") == pytest.approx({"old": 0.2, "new": 0.2}, rel=0.15)
    assert recommender.model()["delays"]["mean"] == pytest.approx(mean, rel=0.25)


@pytest.mark.parametrize("kind", [KLUCB, IMED, MED, Thompson, NPTS, PooledKLUCB])
@pytest.mark.parametrize("request_", [{}, {"segment": 1}, {"scores": [0.1]}], ids=repr)
def test_they_narrow_its_bound_under_any_policy(clock, kind, request_):
    rng, recommender = np.random.default_rng(4), Recommender((), kind(rng=0), clock=clock)
    wait([recommender], clock, rng, lambda: rng.exponential(DAY), 6 * DAY, 3000, **request_)
    for _ in range(20):
        show(recommender, "b", **request_)
    before = recommender.stats(request_.get("segment"))
    for _ in range(3000):
        show(recommender, "a", **request_)
    after = recommender.stats(request_.get("segment"))
    assert after["mean"][0] == pytest.approx(before["mean"][0] / 2)
    assert after["estimate"][0] == pytest.approx(before["estimate"][0], rel=0.03)
    if kind is KLUCB:
        assert after["index"][0] < before["index"][0]
    clock.time += 29 * DAY  # and no reward comes
    assert recommender.stats(request_.get("segment"))["estimate"][0] < 0.7 * after["estimate"][0]


def test_a_request_hears_that_time_has_passed(clock):
    rng = np.random.default_rng(5)
    recommender = Recommender((), KLUCB(rng=0), clock=clock)
    wait([recommender], clock, rng, lambda: rng.exponential(HOUR), DAY, 3000)
    recommender.learn(["b"], [100], [200])
    for _ in range(3000):
        show(recommender, "b")
    assert recommender.recommend()[0].item == "b"
    clock.time += DAY
    assert recommender.recommend()[0].item == "a"


def test_delays_follow_a_change(clock):
    rng, recommender = np.random.default_rng(6), Recommender(clock=clock)
    for delay in 60, 6 * HOUR, 60:
        wait([recommender], clock, rng, lambda: delay, 15 * DAY, 30_000)  # noqa: B023
        assert recommender.model()["delays"]["mean"] == pytest.approx(delay, rel=0.3, abs=200)


def test_a_delay_under_a_second_is_none(clock):
    recommender = Recommender(clock=clock)
    wait([recommender], clock, np.random.default_rng(7), lambda: 0.8, 100, 1000)
    assert recommender.model()["delays"] == {"mean": 0, "minute": 1, "hour": 1, "day": 1, "week": 1}


def test_dispersion_is_variance_over_mean_and_follows_a_change():
    rng, recommender = np.random.default_rng(8), Recommender((), PooledKLUCB(0, Poisson()))
    for draw, dispersion in [
        (lambda n: rng.poisson(4, n), 1),
        (lambda n: rng.exponential(50, n) * (rng.random(n) < 0.5), 75),
        (lambda n: 20.0 * (rng.random(n) < 0.5), 10),
    ]:
        recommender.reset_items(["a"])
        for value in draw(12_000).tolist():
            recommender.reward(show(recommender, "a"), value)
        assert recommender.model()["dispersion"] == pytest.approx(dispersion, rel=0.2)


def test_under_poisson_the_unit_of_the_rewards_does_not_matter(clock):
    counts = []
    for unit in 0.01, 1000:
        rng = np.random.default_rng(9)
        recommender = Recommender(range(12), PooledKLUCB(0, Poisson(), rng=0), clock=clock)
        for chance in rng.random(20_000).tolist():
            (shown,) = recommender.recommend()
            if chance < RATES[shown.item] / 5:
                recommender.reward(shown.token, unit * rng.exponential())
        counts.append(recommender.stats()["impressions"])
    assert all(each[8:].sum() > 14_000 and each.min() > 10 for each in counts)


@pytest.mark.parametrize("key", [None, "log"])
def test_single_rows_of_a_log_teach_the_dispersion(tmp_path, key):
    rewards = 100.0 * (np.arange(2000) % 20 == 0)
    with Recommender((), PooledKLUCB(0, Poisson()), store=tmp_path / "db") as recommender:
        recommender.learn(["a"] * 2000, rewards, key=key)
        recommender.learn(["b"], [1e6], [1e4])
        assert recommender.model()["dispersion"] == pytest.approx(95, rel=0.05)


@pytest.mark.parametrize("half_life", [None, 10 * DAY])
def test_what_is_learnt_is_shared_and_survives_restarts_and_copies(clock, tmp_path, half_life):
    def start(file):
        policy = PooledKLUCB(0, Poisson(), rng=0)
        options = {"half_life": half_life, "clock": clock, "sync_interval": None}
        return Recommender((), policy, store=tmp_path / file, **options)

    clock.time = math.floor(time.time())  # a copy is made at the store's time
    rng, workers = np.random.default_rng(10), [start("db"), start("db")]
    for worker in workers * 2:
        serve(worker, rng, FOLD, 800, value=30)
        sync(*workers)
    wait(workers, clock, rng, lambda: rng.exponential(DAY), 6 * DAY, 6000, ["old", "new"])
    sync(*workers)
    model, stats = workers[0].model(), workers[0].stats()
    assert json.loads(json.dumps(model)) == model
    assert model["position_weights"] == pytest.approx(FOLD, abs=0.15)
    assert model["delays"]["mean"] > 5 * HOUR
    assert model["dispersion"] > 10
    Store(tmp_path / "db").copy(tmp_path / "copy")
    for other in workers[1], start("db"), start("copy"):
        theirs = other.model()
        for name in "position_weights", "delays", "dispersion":
            assert theirs[name] == pytest.approx(model[name], rel=1e-5)
        assert column(other.stats(), "estimate")["new"] == pytest.approx(
            column(stats, "estimate")["new"], rel=0.03
        )
        assert table(other)["new"] == pytest.approx(table(workers[0])["new"])
        other.close()
    workers[0].close()


def test_a_store_follows_a_change_that_came_between_two_syncs(clock, tmp_path):
    rng, options = np.random.default_rng(11), {"store": tmp_path / "db", "clock": clock}
    with Recommender((), PooledKLUCB(rng=0), sync_interval=None, **options) as recommender:
        serve(recommender, rng, [1] * 4, 5000)
        serve(recommender, rng, FOLD, 6000)
    with Recommender(**options) as restarted:
        assert restarted.model()["position_weights"] == pytest.approx(FOLD, abs=0.15)
