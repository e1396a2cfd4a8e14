import copy
import io
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from players import Wrapper, klucb_index
from scipy import stats

import klucb
from klucb import (
    KLUCB,
    Bandit,
    Bernoulli,
    Bounded,
    Discount,
    Gaussian,
    IndexPolicy,
    Prior,
    Restart,
    Window,
    simulate,
    trace,
)

FOUR = Bandit([0.5, 0.6, 0.4, 0.55])
PULLS = st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 0.3, 1])), max_size=20)


@given(
    PULLS, st.none() | st.lists(st.integers(0, 3), min_size=1), st.none() | st.just(Prior(0.5, 2))
)
def test_klucb_written_by_hand_is_klucb(pulls, candidates, prior):
    mine, builtin = IndexPolicy(klucb_index, 4, prior=prior), KLUCB(4, prior=prior)
    for pull in pulls:
        mine.update(*pull), builtin.update(*pull)
    assert mine.indices(candidates) == pytest.approx(builtin.indices(candidates))
    indices, ranking = builtin.indices(), mine.rank(3, candidates)
    best = np.sort(indices[np.unique(candidates or range(4))])[::-1][:3]
    assert indices[ranking] == pytest.approx(best)
    assert indices[mine.select(candidates)] == pytest.approx(best[0])


def test_the_function_sees_all_arms_in_their_places_and_none_unplayed():
    calls = []

    def index(means, counts, t):
        calls.append((means.tolist(), counts.tolist(), t))
        means += [0, 0, 9]  # its arrays are its own
        return means

    policy = IndexPolicy(index, 3)
    policy.update_many([1, 2, 2], [1, 0, 1])
    assert (policy.select(), calls) == (0, [])
    assert policy.select([2, 1]) == 2
    assert calls == [([0.5, 1, 0.5], [2, 1, 2], 4)]
    assert policy.means[1:].tolist() == [1, 0.5]


def test_ties_break_at_random_and_a_batch_spreads():
    policy = IndexPolicy(lambda means, counts, t: -counts, 3, rng=0)
    policy.update_many([0, 1, 2], [0, 0, 0])
    assert {policy.select() for _ in range(50)} == {0, 1, 2}
    assert np.bincount(policy.select_many(30)).tolist() == [10, 10, 10]


def test_it_is_copied_and_pickled_but_not_saved():
    policy = IndexPolicy(klucb_index, 9, rng=0)
    twins = copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))
    assert len({tuple(each.rank(9)) for each in (*twins, policy)}) == 1
    with pytest.raises(ValueError, match="pickle"):
        policy.save(io.BytesIO())


@pytest.mark.parametrize(
    ("bandit", "parts", "options"),
    [
        (FOUR, {}, {}),
        (FOUR, {}, {"batch": 7}),
        (FOUR, {}, {"delay": stats.geom(0.2)}),
        (Bandit([0.9, 0.1, 0.2, 0.1]), {}, {"until": 0.5}),
        (FOUR, {"prior": Prior(0.5, 2)}, {}),
        (FOUR, {"forget": klucb.Window(20)}, {}),
        (FOUR, {"forget": klucb.Discount(0.95)}, {}),
        (Bandit.piecewise([0, 99], [[0, 1, 0, 0], [1, 0, 0, 0]]), {"forget": klucb.Restart()}, {}),
        (lambda rng: Bandit(rng.random(4)), {}, {}),
    ],
)
def test_runs_played_together_are_those_played_alone(bandit, parts, options):
    policy = IndexPolicy(klucb_index, 4, **parts)
    result = simulate(bandit, [policy, Wrapper(policy)], 300, 6, rng=0, **options)
    assert np.array_equal(result.regret["IndexPolicy"], result.regret["Wrapper"])
    assert (
        trace(bandit, policy, 300, rng=0, run=5, **options).regret
        == result.regret["Wrapper"][5, -1]
    )


@pytest.mark.parametrize("bandit", [FOUR, Bandit.cascade([0.1, 0.3, 0.2, 0.1], 2)])
def test_a_round_takes_one_call_for_all_runs(bandit):
    shapes = []

    def index(means, counts, t):
        shapes.append(means.shape)
        return klucb.Bernoulli().upper(means, math.log(t) / counts)

    class Mine(IndexPolicy):
        def __init__(self):
            super().__init__(index)

    result = simulate(bandit, [Mine(), KLUCB()], 1000, 100, rng=0)
    assert 950 < shapes.count((100, 4)) <= 1000
    assert len(shapes) < 2000
    difference = result.differences()
    assert abs(difference["mean"]) <= 3 * difference["stderr"]


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (3, TypeError, "function"),
        (lambda means, counts, t: means.argmax(-1), ValueError, "shape"),
        (lambda means, counts, t: means * [1, np.nan, 1, 1], ValueError, "NaN for arm 1"),
        (lambda means, counts, t: None, (TypeError, ValueError), "index"),
        (lambda means, counts, t: 1 / 0, ZeroDivisionError, "'IndexPolicy' in runs 0 to 9"),
        (lambda means, counts, t: means + counts.sum() / counts, ValueError, "mixes the runs"),
    ],
)
def test_mistakes_are_named(index, error, message):
    with pytest.raises(error, match=message):
        simulate(FOUR, IndexPolicy(index), 50, 10, rng=0)


def variances_of(means, counts, t, variances):
    return variances


def ucb_v(means, counts, t, *, variances):
    return means + np.sqrt(2 * variances * np.log(t) / counts) + 3 * np.log(t) / counts


def epsilon_greedy(means, counts, t, rng):
    return rng.random(means.shape) if rng.random() < 0.1 else means


@pytest.mark.parametrize("family", [Bernoulli(), Gaussian(variance=9), Bounded()], ids=repr)
@pytest.mark.parametrize("forget", [None, Window(40), Discount(0.9)], ids=repr)
@pytest.mark.parametrize("prior", [None, Prior(0.5, 3)], ids=repr)
def test_variances_are_those_of_the_remembered_rewards(family, forget, prior):
    rng = np.random.default_rng(0)
    arms, rewards, weights = rng.integers(0, 3, 100), rng.random(100), np.ones(100)
    policy = IndexPolicy(variances_of, 3, family, forget=forget, prior=prior)
    policy.update_many(arms[:70], rewards[:70])
    policy.decay(0.5)
    policy = pickle.loads(pickle.dumps(copy.deepcopy(policy)))
    for arm, reward in zip(arms[70:], rewards[70:], strict=True):
        policy.update(arm, reward)
    weights[:70] = 0.5
    if forget:
        age = np.arange(100)[::-1]
        weights *= age < 40 if isinstance(forget, Window) else 0.9**age
    expected = [np.cov(rewards, aweights=weights * (arms == arm), ddof=0) for arm in range(3)]
    assert policy.indices() == pytest.approx(np.array(expected))


def test_variances_follow_a_restart_a_reset_and_a_merge():
    policy = IndexPolicy(variances_of, 2, forget=Restart())
    policy.update_many([0] * 110, [1] * 100 + [0] * 10)
    assert policy.indices([0]) == 0 < policy.counts[0] < 10
    policy, other = IndexPolicy(variances_of, 2), IndexPolicy(variances_of, 2)
    policy.update_many([0, 1, 1], [1, 0, 1])
    other.update_many([0, 1], [0, 0.5])
    policy.reset([1])
    policy.merge(other)
    with pytest.raises(ValueError, match="keeps no variances"):
        policy.merge(KLUCB(2))
    assert policy.indices().tolist() == [0.25, 0]


@pytest.mark.parametrize("index", [ucb_v, epsilon_greedy])
def test_a_run_does_not_depend_on_the_runs_beside_it(index):
    bandit, policy = Bandit([0.6, 0.5, 0.1]), IndexPolicy(index, 3)
    result = simulate(bandit, {"quick": policy, "slow": Wrapper(policy)}, 300, 6, rng=0, workers=1)
    np.testing.assert_equal(*result.pulls.values())
    assert len(np.unique(result.pulls["quick"], axis=0)) > 3


def test_rng_follows_the_policys_seed():
    policy = IndexPolicy(epsilon_greedy, 4, rng=0)
    policy.update_many(range(4), [1, 0, 0, 0])
    twin = pickle.loads(pickle.dumps(policy))
    arms = [policy.select() for _ in range(4000)]
    assert arms[:500] == [twin.select() for _ in range(500)]
    assert np.bincount(arms) / 4000 == pytest.approx([0.925, 0.025, 0.025, 0.025], abs=0.012)


def test_a_refused_call_changes_nothing():
    policy = IndexPolicy(ucb_v, 2, prior="fit", rng=0)
    policy.update(0, 1)
    before = pickle.dumps(policy)
    with pytest.raises(ValueError, match="candidates is empty"):
        policy.indices([])
    assert pickle.dumps(policy) == before


def test_runs_share_the_answers_of_a_callable_exploration():
    asked = []

    def plus(t, count):
        asked.append((t, count))
        return math.log(t / count)

    policies = {"called": KLUCB(exploration=plus), "named": KLUCB(exploration="plus")}
    result = simulate(Bandit([0.6, 0.5, 0.1]), policies, 100, 500, rng=0, workers=1)
    assert len(asked) < 3 * 100 * 500 / 8
    assert (result.pulls["called"] == result.pulls["named"]).mean() > 0.9  # but for rounding
