"""What a recommender chooses: the default rule, segments, scores, and the user's own policy."""

import runpy
import threading
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic import eventually, skip_ahead, table

from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bernoulli,
    Bounded,
    Poisson,
    PooledKLUCB,
    Prior,
    Recommender,
    Thompson,
)

situations = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "situations.py"))
)

POLICIES = [
    *(PooledKLUCB(family=family, rng=0) for family in (Bernoulli(), Poisson(), Bounded(0, 5))),
    KLUCB(exploration="plus", rng=0),
    KLUCB(family=Bounded(0, 5), prior="fit", rng=0),
    IMED(family=Poisson(), rng=0),
    MED(rng=0),
    Thompson(prior="fit", rng=0),
    Thompson(prior=Prior(0.5, 2), rng=0),
    NPTS(family=Bounded(0, 5), rng=0),
]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=repr)


def make(items=(), policy=None, **options):
    return Recommender(items, policy or PooledKLUCB(rng=0), sync_interval=None, **options)


def play(recommender, rates, requests, value=1, **request):
    """The items shown."""
    items = []
    for chance in np.random.default_rng(1).random(requests).tolist():
        (shown,) = recommender.recommend(**request)
        items.append(shown.item)
        if chance < rates[shown.item]:
            recommender.reward(shown.token, value)
    return items


def share(items, item):
    return items.count(item) / len(items)


def mean_over_seeds(situation, runs, **options):
    return np.mean([situation(PooledKLUCB(rng=run), run, **options) for run in range(runs)], 0)


@pytest.mark.parametrize(("n", "requests", "gain"), [(10_000, 200_000, 3.5), (1000, 100_000, 2.2)])
def test_the_default_earns_several_times_klucb_plus(n, requests, gain):
    clicks = np.zeros(2)
    for seed in range(2):
        rates = np.random.default_rng(seed).lognormal(np.log(0.0125), 0.75, 2 * n)
        rates = rates[rates < 0.14][:n]  # as among real headlines
        for at, policy in enumerate([PooledKLUCB(rng=seed), KLUCB(exploration="plus", rng=seed)]):
            clicks[at] += rates[play(make(range(n), policy), rates.tolist(), requests)].sum()
    assert clicks[0] > gain * clicks[1]


def test_the_default_is_pooled_klucb():
    assert "PooledKLUCB" in repr(Recommender())


@pytest.mark.parametrize("family", [Bernoulli(), Poisson()])
@pytest.mark.parametrize("n", [3, 100, 5000])
def test_the_default_ranks_as_the_policy_does(family, n):
    rng = np.random.default_rng(n)
    counts = rng.uniform(1, 1000, n)
    means, policy = rng.beta(2, 50, n), PooledKLUCB(n, family)
    recommender = make((), PooledKLUCB(family=family))
    recommender.learn(range(n), means * counts, counts)
    policy.update_many(range(n), means, counts)
    assert [shown.item for shown in recommender.recommend(n)] == list(np.argsort(-policy.indices()))


@pytest.mark.parametrize("family", [Bernoulli(), Poisson(), Bounded(0, 1)], ids=repr)
@pytest.mark.parametrize("offered", [2, 10, 40])
def test_among_candidates_the_default_ranks_as_the_policy_does(family, offered):
    for seed in range(30):
        rng, policy = np.random.default_rng(seed), PooledKLUCB(60, family)
        counts = rng.uniform(1, 1000, 60)
        clicks, candidates = counts * rng.beta(2, 50, 60), rng.permutation(60)[:offered]
        recommender = make((), PooledKLUCB(family=family))
        recommender.learn(range(60), clicks, counts)
        policy.update_many([*range(60)] * 2, [1] * 60 + [0] * 60, [*clicks, *(counts - clicks)])
        shown = [each.item for each in recommender.recommend(offered, candidates)]
        assert shown == policy.rank(offered, candidates).tolist()
        assert shown == candidates[np.argsort(-policy.indices(candidates))].tolist()


@pytest.mark.parametrize(
    ("rule", "offers"),
    [
        (PooledKLUCB, True),
        (partial(KLUCB, prior="fit"), False),  # a recommender's t counts only the candidates
        (partial(KLUCB, exploration="plus"), False),
        (partial(IMED, prior="fit"), True),
        (partial(MED, prior=Prior(0.1, 5)), True),
        (partial(Thompson, prior="fit"), True),
    ],
)
@pytest.mark.parametrize("k", [1, 3])
def test_a_recommender_serves_what_its_policy_plays(rule, offers, k):
    rng, policy = np.random.default_rng(0), rule(50, rng=1)
    recommender = make(range(50), rule(rng=1), position_weights=[1] * k)
    rates = rng.beta(2, 20, 50)
    for step, chance in enumerate(rng.random(5000)):
        candidates = rng.permutation(50)[: 1 + step % 31] if offers and step % 3 == 0 else None
        slate = recommender.recommend(k, candidates)
        assert [shown.item for shown in slate] == policy.rank(k, candidates).tolist()
        for shown in slate:
            policy.update(shown.item, chance < rates[shown.item])
            if chance < rates[shown.item]:
                recommender.reward(shown.token)


@pytest.mark.parametrize("exploration", ["log", "plus"])
def test_among_candidates_klucb_ranks_as_a_policy_with_only_those_arms(exploration):
    for seed in range(30):
        rng, policy = np.random.default_rng(seed), KLUCB(10, exploration=exploration)
        counts, means = rng.uniform(1, 1000, 60), rng.beta(2, 50, 60)
        candidates, recommender = rng.permutation(60)[:10], make((), KLUCB(exploration=exploration))
        recommender.learn(range(60), means * counts, counts)
        policy.update_many(range(10), means[candidates], counts[candidates])
        shown = [each.item for each in recommender.recommend(10, candidates)]
        assert shown == candidates[policy.rank(10)].tolist()


@every_policy
def test_a_long_slate_follows_scores_of_any_size(policy):
    scores = np.random.default_rng(0).permutation(300).astype(float)
    shown = [each.item for each in make((), policy).recommend(300, range(300), scores=scores)]
    assert sorted(shown) == list(range(300))
    assert scores[shown[-1]] == 0
    assert np.corrcoef(scores[shown], range(300))[0, 1] < -0.5
    if isinstance(policy, PooledKLUCB):
        assert shown == np.argsort(-scores).tolist()


def test_a_score_of_zero_comes_last_under_a_floor():
    recommender = make((), MED(floor=0.1, rng=0))
    for _ in range(500):
        slate = recommender.recommend(3, ["a", "b", "c"], scores=[0, 0.1, 0.2])
        assert (slate[2].item, slate[2].propensity) == ("a", 1)


def test_ties_break_evenly_and_by_the_templates_seed():
    def firsts(template, runs):
        return [make(range(20), template).recommend()[0].item for _ in range(runs)]

    for rule in PooledKLUCB, KLUCB:
        assert len(set(firsts(rule(), 400))) == 20
        assert len(set(firsts(rule(rng=0), 10))) == 1


@pytest.mark.parametrize("proof", [10**4, 10**6])
def test_a_proven_item_survives_an_import(proof):
    assert mean_over_seeds(situations.catalogue_import, 2, proof=proof) > 0.035


@pytest.mark.parametrize(("sigma", "least"), [(0.2, 0.92), (0.5, 0.85)])
def test_segments_borrow_from_each_other(sigma, least):
    assert mean_over_seeds(situations.segments, 2, sigma=sigma) > least


@pytest.mark.parametrize("factor", [1, 1e-6, 1000])
def test_scores_are_corrected_whatever_their_scale(factor):
    ours, model = mean_over_seeds(situations.scores, 2, error=0.4, factor=factor)
    assert model < 0.875
    assert ours > 0.92


def test_a_perfect_model_loses_under_one_percent():
    assert mean_over_seeds(situations.scores, 1, error=0)[0] > 0.99


@pytest.mark.parametrize(
    ("options", "least"), [({"half_life": 3600}, 0.6), ({"scored": True}, 0.85)]
)
def test_ageing_articles(options, least):
    assert mean_over_seeds(situations.news, 1, **options) > least


@pytest.mark.parametrize("n", [20, 2000])
def test_a_new_segment_starts_from_what_the_others_know(n):
    rates = np.random.default_rng(0).uniform(0, 0.03, n).tolist()
    rates[7] = 0.15
    recommender = make(range(n))
    recommender.learn([7], [30], [200], segment="old")
    play(recommender, rates, 30_000, segment="old")
    assert share(play(recommender, rates, max(n, 100), segment="new"), 7) > 0.8


@every_policy
def test_segments_with_opposite_tastes_each_get_their_own(policy):
    recommender, tastes = make(range(3), policy), {"a": [0.3, 0.1, 0.02], 7: [0.02, 0.1, 0.3]}
    for _ in range(2):
        shown = {
            name: play(recommender, rates, 2000, min(policy.family.high, 5), segment=name)
            for name, rates in tastes.items()
        }
    assert share(shown["a"], 0) > 0.9
    assert share(shown[7], 2) > 0.9


def test_a_segment_finds_its_own_favourite_in_a_large_catalogue():
    recommender, rates = make(range(5000)), np.full(5000, 0.01)
    rates[0] = 0.05
    recommender.learn(range(5000), 1000 * rates, 1000)
    recommender.learn([0, 4000], [100, 400], 2000, segment="taught")
    assert recommender.recommend(segment="taught")[0].item == 4000
    assert recommender.recommend(segment="other")[0].item == 0
    recommender.remove_items([4000])
    assert 4000 not in play(recommender, rates, 100, segment="taught")


def test_a_segment_explores_beyond_its_shortlist():
    recommender, rates = make(range(300)), [0.03] + [0.02] * 299
    recommender.learn(range(300), np.multiply(rates, 300), 300)
    rates[200:] = [0.2] * 100
    rates[0] = 0.01
    assert min(play(recommender, rates, 20_000, segment="odd")[-100:]) >= 200


def test_memory_grows_with_the_pairs_shown():
    psutil = pytest.importorskip("psutil")
    recommender = make(range(20_000))
    before = psutil.Process().memory_info().rss
    for segment in range(20_000):
        recommender.recommend(segment=segment)
    assert psutil.Process().memory_info().rss - before < 40e6  # a byte a pair would be 400 MB


@every_policy
def test_scores_lead_until_the_rewards_contradict_them(policy):
    recommender, value = make((), policy), min(policy.family.high, 5)
    request = {"candidates": range(4), "scores": np.multiply([0.2, 0.1, 0.01, 0], value)}
    shown = play(recommender, [0.05, 0.25, 0.01, 0.9], 4000, value, **request)
    assert share(shown[-1000:], 1) > 0.9
    assert 3 not in shown
    request["scores"] = np.multiply([0.5, 0.001, 0.01, 0], value)
    assert share(play(recommender, [0.12, 0, 0, 0], 100, value, **request), 0) > 0.7


def test_each_segment_has_its_own_corrections():
    recommender, request = make(), {"candidates": [0, 1], "scores": [0.1, 0.1]}
    for _ in range(2):
        a = play(recommender, [0.2, 0.03], 2000, segment="a", **request)
        b = play(recommender, [0.03, 0.2], 2000, segment="b", **request)
    assert share(a, 0) > 0.9
    assert share(b, 1) > 0.9


@pytest.mark.parametrize(
    ("candidates", "scores", "cause"),
    [
        (["a", "new"], [0.1, -0.1], "score"),
        (["a", "new"], [0.1, np.nan], "score"),
        (["a", "new"], [0.1, np.inf], "score"),
        (["a", "new"], [0.1], "scores"),
        (["a", "new"], [[0.1, 0.2]], "scores"),
        (["a", "new"], 0.1, "scores"),
        (None, [0.1], "candidates"),
    ],
)
def test_bad_scores_are_refused_and_change_nothing(candidates, scores, cause):
    recommender = make(["a"])
    with pytest.raises((ValueError, TypeError), match=cause):
        recommender.recommend(candidates=candidates, scores=scores, segment="s")
    assert table(recommender) == {"a": (0, 0)}


@pytest.mark.parametrize("policy", [PooledKLUCB(rng=0), KLUCB(rng=0), Thompson(rng=0)], ids=repr)
@pytest.mark.parametrize("how", ["removed", "not offered"])
def test_traffic_on_other_items_changes_nothing(policy, how):
    def choices(traffic):
        recommender = make(range(105), policy)
        # Unequal counts leave no ties, which would break differently.
        recommender.learn(range(5), np.zeros(5), np.linspace(1, 1.9, 5))
        recommender.learn(range(5, 105), np.full(100, 0.3 * traffic), traffic)
        if how == "removed":
            recommender.remove_items(range(5, 105))
        request = {} if how == "removed" else {"candidates": range(5)}
        return play(recommender, [0.05, 0.04, 0.03, 0.02, 0.01], 3000, **request)

    assert choices(10**6) == choices(1)


@every_policy
@pytest.mark.parametrize("segment", [None, "s"])
@pytest.mark.parametrize("lull", [10, 10_000])
def test_a_half_life_follows_a_change(policy, segment, lull):
    recommender, value = make(range(3), policy, half_life=60), min(policy.family.high, 5)
    for rates, best in ([0.5, 0.1, 0], 0), ([0, 0.1, 0.5], 2), ([0.1, 0.5, 0], 1):
        for _ in range(3):
            shown = play(recommender, rates, 400, value, segment=segment)
            skip_ahead(recommender, 30)
        assert share(shown, best) > 0.85
        skip_ahead(recommender, 60 * lull)


@pytest.mark.parametrize("segment", [None, "s"])
def test_moving_the_ledgers_origin_changes_no_choice(segment):
    def choices(wait):
        recommender = make(range(300), half_life=1e6)
        skip_ahead(recommender, wait)
        rng = np.random.default_rng(0)
        for name in "s", "t":
            recommender.learn(
                range(300), rng.gamma(2, 5, 300), rng.uniform(500, 900, 300), segment=name
            )
        skip_ahead(recommender, 1e6)
        recommender.learn([0], [1], [1], segment="t")
        return [shown.item for shown in recommender.recommend(40, segment=segment)]

    assert choices(127.5e6) == choices(0)


@every_policy
def test_a_half_life_of_a_microsecond_hangs_nothing(policy):
    recommender = make(range(3000), policy, half_life=1e-6)
    for segment in None, "s":
        assert len(play(recommender, [0.5] * 3000, 20, segment=segment)) == 20
    recommender.sync()


def test_the_thread_finishes_what_a_request_starts():
    """The last tenth of the items lead, until a long lull has made all alike."""
    recommender = Recommender(range(50_000), PooledKLUCB(rng=0), half_life=60)
    recommender.learn(range(50_000), [10] * 45_000 + [500] * 5000, 1000)
    skip_ahead(recommender, 6000)
    assert min(shown.item for shown in recommender.recommend(100)) >= 45_000
    eventually(lambda: all(thread.name != "klucb-maintenance" for thread in threading.enumerate()))
    assert np.median([shown.item for shown in recommender.recommend(100)]) < 40_000


def test_workers_learn_from_each_others_segments(worker):
    a, b = worker(range(50)), worker(range(50))
    for segment, best in ("x", 3), ("y", 4):
        a.learn(range(50), 20 + 180 * (np.arange(50) == best), 2000, segment=segment)
    a.sync(), b.sync()
    assert [b.recommend(segment=segment)[0].item for segment in "xy"] == [3, 4]


def test_med_logs_the_propensities_that_it_plays_by():
    def first(seed):
        recommender = make(range(3), MED(rng=seed))
        recommender.learn(range(3), [3, 2, 1], 20, segment="s")
        (shown,) = recommender.recommend(segment="s")
        return shown.item, round(shown.propensity, 9)

    seen = Counter(first(seed) for seed in range(1000))
    assert len(seen) == 3
    for (_, propensity), count in seen.items():
        assert count / 1000 == pytest.approx(propensity, abs=0.05)


items = st.lists(st.integers(0, 11), max_size=8)
steps = st.one_of(
    st.tuples(st.sampled_from(["add_items", "remove_items", "reset_items", "delete_items"]), items),
    st.tuples(st.just("learn"), items, st.sampled_from([None, 0, "s"])),
    st.tuples(st.just("wait"), st.sampled_from([1, 100, 1e5])),
    st.tuples(
        st.just("recommend"),
        st.integers(1, 12),
        st.none() | items,
        st.sampled_from([None, 0, 1e-40, 0.5, 1e40]),
        st.sampled_from([None, 0, "s"]),
    ),
)


@every_policy
@settings(max_examples=25)
@given(st.lists(steps, max_size=25), st.sampled_from([0, 300]))
def test_a_slate_is_always_as_many_eligible_items_as_fit(policy, steps, others):
    recommender = make(range(100, 100 + others), policy, half_life=10)
    for name, *arguments in steps:
        if name == "recommend":
            k, candidates, score, segment = arguments
            scores = None if None in (score, candidates) else score * np.arange(len(candidates))
            slate = recommender.recommend(k, candidates, scores=scores, segment=segment)
            eligible = {
                item for item in table(recommender) if candidates is None or item in candidates
            }
            assert (
                len(slate)
                == len({shown.item for shown in slate} & eligible)
                == min(k, len(eligible))
            )
            for shown in slate[::2]:
                recommender.reward(shown.token)
        elif name == "learn":
            recommender.learn(arguments[0], np.ones(len(arguments[0])), segment=arguments[1])
        elif name == "wait":
            skip_ahead(recommender, *arguments)
        else:
            getattr(recommender, name)(*arguments)
