"""When an impression counts: once it is served, seen or rewarded."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic import show, stored, sync, table

from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bounded,
    Empirical,
    PooledKLUCB,
    Prior,
    Recommender,
    Store,
    Thompson,
)

KINDS = [KLUCB, IMED, MED, Thompson, NPTS, PooledKLUCB]
EVENTS = st.lists(
    st.tuples(
        st.sampled_from(["seen", "reward", "reward", "sync"]), st.integers(0, 1), st.integers(0, 5)
    ),
    max_size=30,
)


@pytest.mark.parametrize("count", ["seen", "rewarded"])
@settings(max_examples=25)
@given(EVENTS)
def test_each_kind_counts_once_whatever_the_order_and_the_worker(tmp_path_factory, count, events):
    path = tmp_path_factory.mktemp("store") / "db"
    workers = [Recommender(store=path, count=count, sync_interval=None) for _ in range(2)]
    tokens = [show(workers[0], n % 2, segment="s", scores=[0.5]) for n in range(6)]
    seen, rewarded = set(), set()
    for event, worker, n in events:
        if event == "reward":
            assert workers[worker].reward(tokens[n], 0.5) or n in rewarded
            rewarded.add(n)
        elif event == "seen" and count == "seen":
            assert workers[worker].seen(tokens[n]) or n in seen | rewarded
            seen.add(n)
        else:
            workers[worker].sync()
    sync(*workers)
    shown, earned = (Counter(n % 2 for n in each) for each in (seen | rewarded, rewarded))
    expected = {item: (shown[item], earned[item] / 2) for item in range(2)}
    for worker in workers:
        assert table(worker) == table(worker, "s") == expected
        assert not any(worker.reward(tokens[n]) for n in rewarded)
        assert not any(worker.seen(tokens[n]) for n in (seen | rewarded) if count == "seen")
        worker.close()
    Store(path).copy(path.with_name("copy"))
    assert stored(path.with_name("copy")) == expected


def test_what_is_not_seen_counts_for_nothing(clock):
    recommender = Recommender(range(3), count="seen", position_weights=[1, 0.5, 0.25], clock=clock)
    for _ in range(100):
        first, second, third = recommender.recommend(3)
    assert table(recommender) == dict.fromkeys(range(3), (0, 0))
    assert np.isnan(recommender.stats()["last_shown"]).all()
    assert (recommender.seen(second.token), recommender.seen(second.token)) == (True, False)
    assert recommender.reward(second.token)
    assert recommender.reward(third.token)
    assert table(recommender) == {first.item: (0, 0), second.item: (0.5, 1), third.item: (0.25, 1)}
    assert recommender.stats()["last_shown"][second.item] == clock.time
    assert not any(map(recommender.seen, ["forged", None]))
    clock.time += 31 * 86_400
    assert not recommender.seen(first.token)
    assert recommender.health()["accepted"] == 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_bot_changes_no_count_and_positions_are_still_learnt(clock, kind):
    rng, rates = np.random.default_rng(0), [0.4, 0.2, 0.1, 0.1]
    recommender = Recommender(range(4), kind(rng=0), count="seen", clock=clock)
    for chances in rng.random((2000, 2)).tolist():
        recommender.recommend(2, [0, 1])
        for shown in recommender.recommend(2, rng.permutation(4)[:3]):
            recommender.seen(shown.token)
            if chances[shown.position] < rates[shown.item] * (1, 0.5)[shown.position]:
                recommender.reward(shown.token)
    stats = recommender.stats()
    assert stats["impressions"].sum() == 4000
    assert stats["estimate"][0] == pytest.approx(0.4, rel=0.1)
    assert recommender.model()["position_weights"] == pytest.approx([1, 0.5], abs=0.17)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind is not Thompson])
@pytest.mark.parametrize("request_", [{}, {"segment": "s"}, {"scores": [1.0] * 3}], ids=repr)
@pytest.mark.parametrize("half_life", [None, 1e6])
def test_silence_says_nothing_of_ratings(clock, kind, request_, half_life):
    rng, means, answered = np.random.default_rng(1), [-1, 0, 1], [0.9, 0.9, 0.3]
    policy = kind(0, Bounded(-2, 3), rng=0)
    recommender = Recommender(range(3), policy, count="rewarded", half_life=half_life, clock=clock)
    shows = []
    for chance, noise in rng.random((1500, 2)).tolist():
        clock.time += 1
        (shown,) = recommender.recommend(1, range(3), **request_)
        shows.append(shown.item)
        if chance < answered[shown.item]:
            recommender.reward(shown.token, means[shown.item] + 2 * noise - 1)
    stats = recommender.stats(request_.get("segment"))
    assert shows[-500:].count(2) > 400
    assert stats["estimate"][2] == pytest.approx(1, abs=0.15)
    assert (stats["lower"] < means).all()
    assert (stats["upper"] > means).all()


def test_ratings_keep_their_own_scale():
    family, values = Bounded(1, 5), np.arange(200) % 5 + 1.0
    policy = KLUCB(0, family, prior=Prior(4, 10))
    recommender = Recommender((), policy, count="rewarded")
    recommender.learn(["a"] * 100, values[:100])
    for value in values[100:]:
        recommender.reward(show(recommender, "a"), value)
    stats = recommender.stats()
    assert table(recommender) == {"a": (200, 600)}
    assert (stats["mean"][0], stats["estimate"][0]) == pytest.approx((3, 640 / 210))
    ends = stats["lower"][0], stats["upper"][0]
    assert ends == pytest.approx(Empirical(values, family=family).interval(), abs=1e-3)
    assert recommender.model()["prior"] == {"mean": 4, "weight": 10}
    for call, message in [
        (lambda: recommender.reward(show(recommender, "a"), 0), "value"),
        (lambda: recommender.learn(["a"], [5], [10]), "less than"),
        (lambda: recommender.recommend(1, ["a"], values=[2]), "start at 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("kind", [KLUCB, IMED, PooledKLUCB])
def test_requests_in_flight_spread_and_lost_ones_are_given_up(clock, kind):
    recommender = Recommender((), kind(rng=0), count="rewarded", clock=clock)
    recommender.learn(range(4), [5] * 4, [10] * 4)
    before = recommender.stats()
    shows = Counter(recommender.recommend()[0].item for _ in range(64))
    assert min(shows[item] for item in range(4)) >= 12
    assert recommender.stats()["estimate"] == pytest.approx(before["estimate"])
    clock.time += 86_400
    for _ in range(1000):
        show(recommender, 0)
    clock.time += 86_400
    assert np.ptp(recommender.stats()["index"]) < 1e-6


def test_a_store_keeps_the_choice(tmp_path):
    for name in "served", "seen":
        Recommender(store=tmp_path / "db", name=name, count=name).close()
    for name, count in ("served", "seen"), ("seen", "served"), ("seen", "rewarded"):
        with pytest.raises(ValueError, match=f"with count {name}, not {count}"):
            Recommender(store=tmp_path / "db", name=name, count=count)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recommender(count="clicked"), "'clicked'"),
        (lambda: Recommender().seen("token"), 'count="seen"'),
        (lambda: Recommender(count="rewarded", position_weights=[1]), "position_weights"),
        (lambda: Recommender((), NPTS(0, Bounded(1, 5)), count="seen"), 'count="rewarded"'),
        (lambda: Recommender((), NPTS(0, Bounded(-np.inf, 5)), count="rewarded"), "finite"),
    ],
)
def test_settings_that_cannot_work_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
