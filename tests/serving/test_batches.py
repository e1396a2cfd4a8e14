"""`recommend_many`: slates with no feedback between them."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from heapq import heappop, heappush
from unittest import mock

import numpy as np
import pytest
from traffic import stored, table

from klucb import IMED, KLUCB, MED, NPTS, PooledKLUCB, Prior, Recommender, Thompson
from klucb.serving.ranking import native

KINDS = [KLUCB, IMED, MED, Thompson, NPTS, PooledKLUCB]


def shares(slates, items):
    counts = Counter(slate[0].item for slate in slates)
    return np.array([counts[item] for item in items]) / len(slates)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", ["served", "seen", "rewarded"])
@pytest.mark.parametrize("options", [{}, {"segment": "s"}, {"half_life": 1e6}], ids=repr)
def test_a_mailing_goes_to_the_winner_of_its_pilot(kind, count, options):
    segment = options.get("segment")
    recommender = Recommender((), kind(rng=0), count=count, half_life=options.get("half_life"))
    recommender.learn(range(3), [30, 12, 6], [300] * 3, segment=segment)
    assert shares(recommender.recommend_many(3000, segment=segment), range(3))[0] > 0.9
    expected = 900 + 3000 * (count == "served")
    assert recommender.stats(segment)["impressions"].sum() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", ["served", "seen", "rewarded"])
@pytest.mark.parametrize("scores", [None, [0.1] * 4])
def test_from_cold_it_is_spread(kind, count, scores):
    recommender = Recommender((), kind(rng=0), count=count)
    slates = recommender.recommend_many(2000, 1, range(4), scores=scores)
    assert shares(slates, range(4)) == pytest.approx([0.25] * 4, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"segment": "s"}, {"half_life": 1e6}], ids=repr)
def test_a_mailing_in_several_calls_does_too_while_its_first_clicks_come(kind, options, tmp_path):
    segment, time, rng = options.get("segment"), [1.8e9], np.random.default_rng(0)
    recommender = Recommender(
        (),
        kind(rng=0),
        store=tmp_path / "db",
        half_life=options.get("half_life"),
        clock=lambda: time[0],
        sync_interval=None,
    )
    recommender.learn(range(3), [30, 12, 6], [300] * 3, segment=segment)
    sent, clicks = [], []
    for _ in range(20):
        for (shown,) in (slates := recommender.recommend_many(250, segment=segment)):
            if rng.random() < [0.1, 0.04, 0.02][shown.item]:
                heappush(clicks, (time[0] + rng.lognormal(np.log(3600), 1.5), shown.token))
        sent += slates
        time[0] += 30
        recommender.sync()
        while clicks and clicks[0][0] < time[0]:
            assert recommender.reward(heappop(clicks)[1])
    assert recommender.stats(segment)["rewards"].sum() > 48 + 10
    assert shares(sent, range(3))[0] > 0.9
    recommender.close()


@pytest.mark.parametrize(
    ("seconds", "clicks", "estimate"),
    [(3600, 0, 0.1), (86400, 0, 0.05), (0, 5, 0.1), (0, 12, 0.056), (0, 80, 0.09)],
)
def test_mails_stay_open_until_their_clicks_or_a_day_show_otherwise(seconds, clicks, estimate):
    time = [1.8e9]
    recommender = Recommender((), KLUCB(), clock=lambda: time[0])
    recommender.learn(["a"], [100], [1000])
    slates = recommender.recommend_many(1000)
    time[0] += seconds
    assert all(recommender.reward(shown.token) for (shown,) in slates[:clicks])
    assert recommender.stats()["estimate"] == pytest.approx([estimate], rel=0.01)


def test_the_next_wave_learns_from_one_whose_clicks_never_came():
    time = [1.8e9]
    recommender = Recommender((), KLUCB(rng=0), clock=lambda: time[0])
    recommender.learn(range(2), [100, 50], [1000] * 2)
    assert shares(recommender.recommend_many(5000), range(2))[0] > 0.9
    time[0] += 86400
    assert shares(recommender.recommend_many(1000), range(2))[1] > 0.9


@pytest.mark.parametrize("method", ["reset_items", "delete_items"])
def test_an_item_takes_its_open_mails_with_it(method):
    recommender = Recommender(["a"], KLUCB())
    recommender.recommend_many(1000)
    getattr(recommender, method)(["a"])
    recommender.learn(["a"], [10], [2000])
    assert recommender.stats()["estimate"] == pytest.approx([0.005])


def test_thompson_sampling_draws_every_slate_from_one_posterior():
    rng, recommender = (
        np.random.default_rng(0),
        Recommender((), Thompson(prior=Prior(0.5, 2), rng=0)),
    )
    recommender.learn(range(3), [3, 2, 0], [20, 20, 5])
    draws = rng.beta([4, 3, 1], [18, 19, 6], (200_000, 3))
    expected = np.bincount(draws.argmax(axis=1)) / len(draws)
    assert shares(recommender.recommend_many(20_000), range(3)) == pytest.approx(
        expected, abs=0.012
    )


def test_its_slates_are_those_of_recommend_and_afterwards_count_like_them(tmp_path):
    with Recommender(range(9), KLUCB(rng=0), store=tmp_path / "db") as recommender:
        slates = recommender.recommend_many(500, 3, range(5), values=[1, 1, 1, 0, 0], segment=1)
        assert {frozenset(shown.item for shown in slate) for slate in slates} == {
            frozenset({0, 1, 2})
        }
        assert [shown.position for shown in slates[-1]] == [0, 1, 2]
        assert all(recommender.reward(shown.token) for slate in slates[:100] for shown in slate)
        assert recommender.stats()["estimate"][:3] == pytest.approx([0.2] * 3, rel=0.01)
        assert recommender.recommend_many(0) == []
        assert recommender.recommend_many(2, 1, []) == [[], []]
        with pytest.raises(ValueError, match="n must"):
            recommender.recommend_many(-1)
    assert stored(tmp_path / "db", segment=1) == {
        n: (500, 100) if n < 3 else (0, 0) for n in range(9)
    }


def test_batches_beside_requests_and_deletions():
    recommender = Recommender(range(20))

    def work(job):
        if job % 2:
            return len(recommender.recommend_many(10_000, 2, range(10, 30), segment=job))
        for _ in range(200):
            recommender.recommend(1, range(10))
            recommender.delete_items([29])
        return 0

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == 20_000
    assert sum(table(recommender)[item][0] for item in range(10)) == 400
    assert np.isfinite(recommender.stats()["index"]).all()


def test_a_batch_keeps_its_own_impressions_open_when_another_ends():
    recommender, turns = Recommender((), KLUCB(rng=0)), []
    recommender.learn(range(3), [29, 20, 10], [999, 1000, 1000])
    recommender.reward(recommender.recommend(1, [0])[0].token)  # so the delays are known

    def meanwhile():
        if not turns:
            turns.append(recommender.stats()["estimate"].copy())
            recommender.recommend_many(1000, 1, [2])
            turns.append(recommender.stats()["estimate"])

    with mock.patch.object(native, "pause", meanwhile):
        recommender.recommend_many(5000, 1, [0, 1])
    assert np.array(turns) == pytest.approx(np.array([[0.03, 0.02, 0.01], [0.03, 0.02, 0.005]]))
    stats = recommender.stats()
    assert stats["estimate"] == pytest.approx(stats["mean"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_batch_as_the_first_call_in_a_child():
    recommender = Recommender((), KLUCB())
    recommender.learn(["a"], [9], [99])
    recommender.reward(recommender.recommend()[0].token)
    if (child := os.fork()) == 0:
        try:
            recommender.recommend_many(100)
            os._exit(round(100 * recommender.stats()["estimate"][0]))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
