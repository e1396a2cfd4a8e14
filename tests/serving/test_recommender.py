"""One recommender, with no store."""

import base64
import csv
import hashlib
import hmac
import io
import json
import math
import pickle
import re
import struct
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic import show, skip_ahead, table

import klucb
from klucb import IMED, KLUCB, MED, NPTS, Bounded, Poisson, Recommender, Thompson, cli

POLICIES = [kind(rng=0) for kind in (KLUCB, IMED, MED, Thompson, NPTS)] + [
    KLUCB(0, Bounded(), rng=0),
    KLUCB(0, Poisson(), rng=0),
    KLUCB(exploration=lambda t, count: math.log(t), rng=0),
    KLUCB(exploration="moss", horizon=3000, rng=0),
]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("half_life", [None, 1e6])
def test_it_learns_the_best_item(policy, half_life):
    rates, rng = {"a": 0.1, 1: 0.5, "1": 0.2}, np.random.default_rng(0)
    recommender = Recommender(rates, policy, half_life=half_life)
    for _ in range(2000):
        (shown,) = recommender.recommend()
        if rng.random() < rates[shown.item]:
            assert recommender.reward(shown.token)
    assert table(recommender)[1][0] > 1600
    assert policy.n_arms == 0


def test_a_slate_is_the_policys_ranking():
    rng, items = np.random.default_rng(1), [f"item {n}" for n in range(300)]
    counts = rng.uniform(10, 500, 300)
    rewards = counts * rng.random(300) / 5
    recommender, policy = (
        Recommender((), KLUCB(exploration="plus"), position_weights=[1, 0.5, 0.25]),
        KLUCB(300, exploration="plus"),
    )
    recommender.learn(items, rewards, counts)
    policy.update_many(range(300), rewards / counts, counts)
    for _ in range(200):
        shown, arms = recommender.recommend(3), policy.rank(3)
        assert [(s.item, s.position, s.propensity) for s in shown] == [
            (items[arm], position, None) for position, arm in enumerate(arms)
        ]
        policy.update_many(arms, [0, 0, 0], [1, 0.5, 0.25])


def test_a_reward_adds_its_whole_value_and_no_exposure():
    recommender = Recommender(["a", "b"], position_weights=[1, 0.25])
    first, second = recommender.recommend(2)
    recommender.reward(second.token)
    assert table(recommender) == {first.item: (1, 0), second.item: (0.25, 1)}
    assert sorted(recommender.stats()["mean"]) == [0, 1]
    for _ in range(3):
        show(recommender, second.item)
    assert sorted(recommender.stats()["mean"]) == [0, 1 / 3.25]


def test_propensities():
    recommender, policy = Recommender(policy=MED(rng=2)), MED(3)
    recommender.learn([0, 1, 2], [5, 6, 3], [20, 20, 20])
    policy.update_many([0, 1, 2], [0.25, 0.3, 0.15], 20)
    left = [0, 1, 2]
    for shown in recommender.recommend(3):
        assert shown.propensity == pytest.approx(policy.probabilities(left)[left.index(shown.item)])
        left.remove(shown.item)
    assert [s.propensity for s in recommender.recommend(2, ["x", "y", 0])] == [0.5, 1]


def test_candidates_and_removal():
    recommender = Recommender(np.array([1, 2]))
    assert {s.item for s in recommender.recommend(9, np.array(["1", "x", "x"]))} == {"1", "x"}
    token = show(recommender, np.int32(1))
    recommender.remove_items([1, "unknown"])
    assert recommender.recommend(3, [1, "unknown"]) == recommender.recommend(3, []) == []
    assert {s.item for s in recommender.recommend(9)} == set(table(recommender)) == {2, "1", "x"}
    assert not recommender.reward(token)
    recommender.add_items([1])
    assert recommender.reward(token)
    assert table(recommender)[1] == (1, 1)
    assert Recommender().recommend() == []
    assert all(len(column) == 0 for column in Recommender(policy=NPTS()).stats().values())


def test_stats_and_learn():
    recommender, family = Recommender(["new"]), klucb.Bernoulli()
    assert recommender.learn(["a", "b", "a", "none"], [1, 0, 2, 0], [10, 5, 20, 0])
    assert recommender.learn(["b"], [True], key="k")
    assert not recommender.learn(["b"], [True], key="k")
    means = np.array([0.1, 1 / 6])
    lower, upper = family.interval(means, [30, 6])
    stats = recommender.stats()
    assert (stats.pop("index") > stats.pop("estimate")).all()
    np.testing.assert_equal(
        stats,
        {
            "item": ["new", "a", "b"],
            "impressions": [0, 30, 6],
            "rewards": [0, 3, 1],
            "mean": [math.nan, *means],
            "lower": [0, *lower],
            "upper": [1, *upper],
            "last_shown": [math.nan] * 3,
        },
    )


@pytest.mark.parametrize(
    "values", [np.arange(600) % 6, 5 * np.random.default_rng(3).beta(0.5, 0.5, 600)]
)
def test_bounded_rewards_keep_their_distribution(values):
    family = Bounded(0, 5)
    recommender, sample = (
        Recommender(policy=NPTS(0, family)),
        klucb.Empirical(values, family=family),
    )
    recommender.learn(["a"] * 300, values[:300])
    for value in values[300:]:
        recommender.reward(show(recommender, "a"), value)
    stats, (lower, upper) = recommender.stats(), sample.interval()
    assert stats["rewards"][0] == pytest.approx(values.sum())
    assert stats["mean"][0] == pytest.approx(sample.mean)
    assert lower - 2e-4 < stats["lower"][0] <= lower + 1e-12
    assert upper - 1e-12 <= stats["upper"][0] < upper + 2e-4


def test_a_reward_fades_from_the_time_of_its_impression():
    recommender = Recommender(half_life=1000, sync_interval=None)
    token = show(recommender, "a")
    skip_ahead(recommender, 2000)
    recommender.reward(token)
    assert table(recommender)["a"] == pytest.approx((0.25, 0.25), rel=1e-2)
    skip_ahead(recommender, 1e9)
    assert table(recommender)["a"] == (0, 0)
    assert recommender.recommend()[0].item == "a"


@pytest.mark.parametrize("policy", [KLUCB(exploration="plus", rng=0), NPTS(rng=0)], ids=repr)
def test_with_a_half_life_traffic_follows_the_best_item(policy):
    recommender = Recommender(range(5), policy, half_life=2000, sync_interval=None)
    rng = np.random.default_rng(4)
    for best in 0, 3:
        wins = []
        for draw in rng.random(20_000):
            skip_ahead(recommender, 1)
            (shown,) = recommender.recommend()
            wins.append(shown.item == best)
            if draw < (0.3 if shown.item == best else 0.2 if shown.item == 0 else 0.1):
                recommender.reward(shown.token)
        assert np.mean(wins[-5000:]) > 0.7


def test_tokens():
    recommender = Recommender(policy=KLUCB(rng=0), secret="s", reward_window=100)
    twin = Recommender(policy=KLUCB(rng=0), secret="s")
    token = show(recommender, "a")
    assert re.fullmatch(r"[\w-]{30,50}", token, re.ASCII)
    assert token != show(twin, "a")
    assert not Recommender(secret="t").reward(token)
    assert not Recommender(secret="s", name="other").reward(token)
    assert twin.reward(token)

    early = show(recommender, "a")
    skip_ahead(recommender, 30)
    assert twin.reward(show(recommender, "a"))  # from a clock that is a little ahead
    skip_ahead(recommender, 71)
    assert not recommender.reward(early)
    (shown,) = recommender.recommend()
    assert recommender.reward(pickle.loads(pickle.dumps(shown)).token)


def test_a_token_of_version_1_is_accepted():
    payload = struct.pack("<dQ", time.time(), 7) + b'"a"'
    key = hmac.digest(b"s", b'klucb token 1 "default"', "sha256")
    token = base64.urlsafe_b64encode(payload + hashlib.blake2b(key + payload).digest()[:12])
    assert Recommender(secret="s").reward(token.decode().rstrip("="))


@given(st.text() | st.integers(-(2**200), 2**200))
def test_any_item_travels_in_a_token(item):
    other = Recommender(secret=b"\0")
    assert other.reward(show(Recommender(secret=b"\0"), item))
    assert table(other) == {item: (0, 1)}


@settings(max_examples=1500)
@given(st.data())
def test_no_string_is_a_forgery_or_an_error(data):
    recommender = Recommender(secret="s")
    token = show(recommender, data.draw(st.sampled_from(["a", "ab", "abc"])))
    start = data.draw(st.integers(0, len(token)))
    stop = data.draw(st.integers(start, len(token)))
    letters = st.text("AQgw09-_+/= \n\0") | st.text(st.characters(codec=None))
    forged = token[:start] + data.draw(letters) + token[stop:]
    assert recommender.reward(forged) == (forged == token)


def test_a_bad_value_leaves_the_token_unspent():
    recommender = Recommender()
    token = show(recommender, "a")
    for value, error in (2, ValueError), (-1, ValueError), (math.nan, ValueError), ("1", TypeError):
        with pytest.raises(error, match="value"):
            recommender.reward(token, value)
    assert not any(recommender.reward(junk) for junk in (None, 7, "A" * 10**7))
    for mistake in token.encode(), [token], *recommender.recommend():
        with pytest.raises(TypeError, match="token must be a str"):
            recommender.reward(mistake)
    assert recommender.reward(token, 0.5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.recommend(1, ["new", 1.0]), TypeError, "1.0"),
        (lambda r: r.recommend(1, [True]), TypeError, "True"),
        (lambda r: r.recommend(1, "abc"), TypeError, "abc"),
        (lambda r: r.recommend(3), ValueError, "position_weights has 2"),
        (lambda r: r.recommend(-1), ValueError, "-1"),
        (lambda r: r.add_items(["new", "x" * 5000]), ValueError, "4096"),
        (lambda r: r.learn([1, "new"], [1, math.nan]), ValueError, "nan"),
        (lambda r: r.learn([1, "new"], [1, 3], [1, 2]), ValueError, "'new'"),
        (lambda r: r.learn([1, "new"], [1]), ValueError, "2 items and 1 rewards"),
        (lambda r: Recommender(policy=KLUCB(2)), ValueError, "no arms"),
        (lambda r: Recommender(policy=KLUCB(0, klucb.Exponential())), ValueError, "silence"),
        (lambda r: Recommender(policy=NPTS(0, Bounded(1, 5))), ValueError, "low=0"),
        (lambda r: Recommender(policy=KLUCB), TypeError, "policy"),
        (lambda r: Recommender(half_life=0), ValueError, "half_life"),
        (lambda r: Recommender(secret=""), ValueError, "secret"),
        (lambda r: Recommender(position_weights=[1, 2]), ValueError, "position_weights"),
        (lambda r: Recommender(store="mysql://db"), ValueError, "redis://"),
        (lambda r: pickle.dumps(r), TypeError, "each process"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, error, message):
    recommender = Recommender([1], position_weights=[1, 1])
    with pytest.raises(error, match=message):
        call(recommender)
    assert table(recommender) == {1: (0, 0)}


def test_a_closed_recommender_refuses_what_it_could_not_keep():
    with Recommender(["a"]) as recommender:
        token = show(recommender, "a")
    for call in recommender.recommend, lambda: recommender.reward(token):
        with pytest.raises(ValueError, match="closed"):
            call()
    assert table(recommender) == {"a": (1, 0)}


def test_threads_count_each_token_once():
    recommender, barrier = Recommender(range(20)), threading.Barrier(8)
    tokens = [recommender.recommend()[0].token for _ in range(500)]

    def work(_):
        barrier.wait()
        return sum(len(recommender.recommend(2)) * recommender.reward(token) for token in tokens)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == 2 * 500
    assert np.sum(list(table(recommender).values()), axis=0).tolist() == [8500, 500]


@pytest.mark.parametrize("kind", [KLUCB, Thompson, klucb.PooledKLUCB])
@pytest.mark.parametrize("rng", [None, 0])
def test_recommenders_of_one_template_choose_alike_only_if_it_is_seeded(kind, rng):
    template = kind(rng=rng)
    first, second = (
        [shown.item for shown in Recommender(range(1000), template).recommend(20)] for _ in "12"
    )
    assert (first == second) == (rng is not None)


def test_too_many_items_are_refused_at_once():
    with pytest.raises(ValueError, match="100,000,000"):
        Recommender(range(10**8 + 1))


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 40), st.integers(0, 2)), max_size=150))
def test_items_whose_hashes_clash_stay_apart(steps):
    recommender, counts = Recommender(), Counter()
    for is_shown, number, turns in steps:
        item = number + turns * sys.hash_info.modulus
        if is_shown:
            show(recommender, item)
            counts[item] += 1
        else:
            recommender.delete_items([item])
            del counts[item]
    assert table(recommender) == {item: (count, 0) for item, count in counts.items()}


@pytest.mark.parametrize("kind", [KLUCB, IMED, MED, Thompson, NPTS, klucb.PooledKLUCB])
@pytest.mark.parametrize("request_", [{}, {"segment": "s"}, {"scores": [0.2] * 4}], ids=repr)
def test_values_scale_the_ranking_only(kind, request_):
    rng, rates, values = np.random.default_rng(0), [0.4, 0.2, 0.1, 0.9], [1, 5, 4, 0]
    recommender = Recommender(range(4), kind(rng=0))
    for chance in rng.random(2000):
        (shown,) = recommender.recommend(1, range(4), values=values, **request_)
        if chance < rates[shown.item]:
            recommender.reward(shown.token)
    stats = recommender.stats()
    assert stats["impressions"][1] > 1400
    assert stats["impressions"][3] == 0
    assert stats["estimate"][1] == pytest.approx(0.2, abs=0.03)


def test_values_line_up_with_candidates():
    recommender = Recommender()
    slate = recommender.recommend(3, list("abc"), values={"c": 3, "a": 0, "b": 1e-9})
    assert slate[2].item == "a"
    for options, error, message in [
        ({"values": [1]}, ValueError, "values need candidates"),
        ({"candidates": ["x"], "values": 2}, TypeError, "each candidate"),
        ({"candidates": ["x"], "values": [1, 2]}, ValueError, "2 values"),
        ({"candidates": ["x"], "values": [-1]}, ValueError, "a value"),
        ({"candidates": ["x"], "values": [math.nan]}, ValueError, "a value"),
    ]:
        with pytest.raises(error, match=message):
            recommender.recommend(**options)
    assert set(table(recommender)) == set("abc")


@pytest.mark.parametrize("kind", [klucb.PooledKLUCB, partial(KLUCB, prior=klucb.Prior(0.1, 20))])
def test_estimate_and_index_are_the_policys(kind):
    rng = np.random.default_rng(0)
    counts = rng.integers(50, 500, 40)
    rewards = rng.binomial(counts, rng.beta(2, 20, 40))
    recommender, policy = Recommender((), kind()), kind(40)
    recommender.learn(range(40), rewards, counts)
    policy.update_many(range(40), rewards / counts, counts)
    stats, prior = recommender.stats(), recommender.model()["prior"]
    assert stats["index"] == pytest.approx(policy.indices())
    shrunk = (rewards + prior["mean"] * prior["weight"]) / (counts + prior["weight"])
    spared = rewards / counts > 0.4 * max(shrunk)  # from a fitted prior, against lock-in
    assert stats["estimate"][~spared] == pytest.approx(shrunk[~spared])
    assert recommender.recommend()[0].item == stats["index"].argmax()


def test_the_index_of_a_segment_is_what_it_ranks_by():
    recommender = Recommender(["gone", "removed"])
    recommender.learn(list("abab"), [90, 10, 10, 60], [1000] * 4, segment=list("xxyy"))
    recommender.delete_items(["gone"])
    recommender.remove_items(["removed"])
    for segment, best in ("x", "a"), ("y", "b"), ("unknown", "a"):
        stats = recommender.stats(segment)
        assert stats["item"][stats["index"].argmax()] == best
        assert recommender.recommend(segment=segment)[0].item == best


def test_everything_has_a_way_to_json():
    recommender = Recommender(["a", 2], KLUCB())
    (shown,) = recommender.recommend(1, ["a"])
    plain = [
        shown.to_dict(),
        recommender.stats().to_dict(),
        recommender.health(),
        recommender.model(),
    ]
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert plain[0] == {"item": "a", "position": 0, "propensity": None, "token": shown.token}
    assert (plain[1]["item"], plain[1]["mean"], plain[1]["index"][1]) == (["a", 2], [0, None], None)
    assert plain[3]["prior"] is None


@pytest.mark.parametrize("n", [0, 3, 50])
def test_the_plot_has_the_most_shown_items(n):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    recommender, items = Recommender(), [f"${number}^$" for number in range(n)]
    recommender.learn(items, np.arange(n) ** 2 / 10, 100 * np.arange(1, n + 1))
    ax = recommender.plot(figure.subplots())
    figure.savefig(io.BytesIO())
    assert [label.get_text() for label in ax.get_yticklabels()] == items[::-1][:20]
    assert ax.lines[0].get_xdata().tolist() == recommender.stats()["mean"][::-1][:20].tolist()


@pytest.mark.parametrize("half_life", [60, timedelta(minutes=1), np.timedelta64(1, "m")])
def test_with_a_clock_a_seeded_recommender_repeats(half_life):
    def run(pause):
        rng, time, late, shows = np.random.default_rng(0), [0.0], [], []
        policy = klucb.PooledKLUCB(rng=0)
        recommender = Recommender(range(30), policy, half_life=half_life, clock=lambda: time[0])
        for step, chance in enumerate(rng.random(3000).tolist()):
            time[0] += 0.3
            pause(step)
            for shown in recommender.recommend(2):
                shows.append(shown.item)
                late += [shown.token] * (chance < shown.item / 100)
            while len(late) > 10:
                recommender.reward(late.pop(0))
        time[0] += 60
        return shows, recommender.stats()["impressions"].sum()

    first = run(lambda step: None)
    assert first == run(lambda step: step % 500 or time.sleep(0.01))
    assert first[1] == pytest.approx(2 / (1 - 2**-0.005) / 2, rel=1e-3)


def test_a_half_life_that_keeps_too_little_is_reported(caplog):
    rng, rates = np.random.default_rng(0), np.linspace(0.005, 0.04, 20)
    for half_life, is_short in (86_400, False), (3600, True):
        time = [0.0]
        recommender = Recommender(range(20), half_life=half_life, clock=lambda: time[0])  # noqa: B023
        for chance in rng.random(4 * 21_600).tolist():
            time[0] += 4
            (shown,) = recommender.recommend()
            if chance < rates[shown.item]:
                recommender.reward(shown.token)
        assert ["half_life of 3,600" in message for message in caplog.messages] == [True] * is_short
        assert len(recommender.health()["warnings"]) == is_short


@pytest.mark.parametrize(
    "same",
    [
        (1, 1.0, True, np.float32(1), np.True_),
        (("a", 1, None), ("a", 1.0, None)),
        (((), (0,)),) * 2,
    ],
)
def test_what_stands_for_one_segment(same):
    recommender, other = Recommender(secret="s"), Recommender(secret="s")
    for segment in same:
        assert other.reward(show(recommender, "a", segment=segment))
    assert table(recommender, same[0]) == {"a": (len(same), 0)}
    assert table(other, same[-1]) == {"a": (0, len(same))}
    assert table(other, str(same[0])) == table(other, (same[0],)) == {"a": (0, 0)}
    for segment, error in (0.5, ValueError), (math.nan, ValueError), ([1], TypeError):
        with pytest.raises(error, match="segment"):
            recommender.recommend(segment=segment)


@pytest.mark.parametrize("library", ["list", "numpy", "pandas", "nullable", "polars"])
@pytest.mark.parametrize("key", [None, "log"])
def test_a_log_with_a_column_of_segments(tmp_path, library, key):
    column = [1, 2, None, 1]
    if library == "numpy":
        column = np.array(column, float)
    elif library != "list":
        module = pytest.importorskip("polars" if library == "polars" else "pandas")
        column = module.Series(column, dtype="Int64" if library == "nullable" else None)
    with Recommender(store=tmp_path / "db") as recommender:
        recommender.learn(list("aaab"), [1, 2, 3, 4], [10] * 4, segment=column, key=key)
        assert table(recommender) == {"a": (30, 6), "b": (10, 4)}
        assert table(recommender, 1) == {"a": (10, 1), "b": (10, 4)}
        assert table(recommender, 2) == {"a": (10, 2), "b": (0, 0)}
        for segments, message in ([1], "1 segment"), ([1, 0.5], "whole"):
            with pytest.raises(ValueError, match=message):
                recommender.learn(["c", "d"], [0, 0], segment=segments)
        assert len(table(recommender)) == 2


def test_a_store_shows_the_estimate_and_the_index(tmp_path, capsys):
    with Recommender(store=tmp_path / "db") as recommender:
        recommender.learn(list("abc"), [30, 10, 1], [500, 400, 20])
        expected = recommender.stats()
    assert cli.main(["store", "show", str(tmp_path / "db"), "--format", "csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    for name in "estimate", "index":
        assert [float(row[name]) for row in rows] == pytest.approx(expected[name])


def test_a_logged_reward_may_be_a_rounding_step_past_an_end():
    policy = klucb.PooledKLUCB(family=Bounded(0.1, 49.99))
    recommender = Recommender((), policy, count="rewarded")
    recommender.learn(["high", "low"], [np.float32(49.99), np.nextafter(0.1, 0)])
    assert recommender.stats()["mean"] == pytest.approx([49.99, 0.1], rel=1e-12)
    with pytest.raises(ValueError, match="more than"):
        recommender.learn(["high"], [49.9901])
