import math
import pickle

import numpy as np
import pytest
from players import Fixed, Wrapper
from scipy import special, stats

from klucb import KLUCB, NPTS, Bandit, Gaussian, Poisson, Thompson, Window, simulate, trace

FIVE = np.array([0.7, 0.6, 0.5, 0.4, 0.3])


def multiple_play_thompson(means, plays, horizon, runs):
    """Komiyama, Honda and Nakagawa (2015), Algorithm 1: the top arms of one posterior draw."""
    rng, rows = np.random.default_rng(0), np.arange(runs)[:, None]
    wins, losses = np.ones((2, runs, len(means)))
    regret = np.zeros(runs)
    for _ in range(horizon):
        arms = np.argsort(-rng.beta(wins, losses))[:, :plays]
        rewards = rng.random(arms.shape) < means[arms]
        wins[rows, arms] += rewards
        losses[rows, arms] += ~rewards
        regret += np.sort(means)[-plays:].sum() - means[arms].sum(axis=1)
    return regret


def test_multiple_plays_match_the_papers_rule():
    theirs = multiple_play_thompson(FIVE, 2, 2000, 1000)
    result = simulate(Bandit.slates(FIVE, [1, 1]), Thompson(), 2000, 2000, rng=0)
    ours = result.regret["Thompson"][:, -1]
    assert abs(ours.mean() - theirs.mean()) < 3 * math.hypot(stats.sem(ours), stats.sem(theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3
    assert set(result.pulls["Thompson"].sum(axis=1)) == {4000}


def test_the_lower_bound_of_multiple_plays():
    divergences = special.rel_entr(FIVE[2:], 0.6) + special.rel_entr(1 - FIVE[2:], 0.4)
    expected = np.sum((0.6 - FIVE[2:]) / divergences)
    assert Bandit.slates(FIVE, [1, 1]).lai_robbins() == pytest.approx(expected)
    assert math.isnan(Bandit.slates(FIVE, [1, 0.5]).lai_robbins())


def test_one_slot_that_is_always_seen_is_the_plain_bandit():
    slate, plain = (trace(b, KLUCB(), 900, rng=0) for b in (Bandit.slates(FIVE, [1]), Bandit(FIVE)))
    assert np.array_equal(slate.arms[:, 0], plain.arms)
    assert slate.regret == pytest.approx(plain.regret)


@pytest.mark.parametrize(
    ("weights", "shown", "regret"),
    [
        ([1, 1, 1], [2, 0, 1], 0),
        ([1, 0.5], [0, 1], 0),
        ([1, 0.5], [1, 0], 0.05),
        ([0.5, 1], [1, 0], 0),
        ([0.8, 0.2], [4, 2], 0.8 * 0.4 + 0.2 * 0.1),
    ],
)
def test_regret_is_against_the_best_list(weights, shown, regret):
    result = simulate(Bandit.slates(FIVE, weights), Fixed(shown), 100, 1)
    assert result.regret["Fixed"][0, -1] == pytest.approx(100 * regret, rel=1e-12, abs=0)


@pytest.mark.parametrize("family", [None, Poisson()])
def test_an_arms_count_is_its_exposure_and_no_reward_is_lost(family):
    bandit = Bandit.slates(FIVE, [1, 0.3, 0.05], *[family] * bool(family))
    story = trace(bandit, Fixed([4, 0, 2]), 40_000, rng=0)
    assert story.rewards.mean(axis=0) == pytest.approx([0.3, 0.21, 0.025], abs=0.01)
    told = story.observations
    assert np.bincount(told["arm"])[[4, 0, 2]] == pytest.approx([40_000, 12_000, 2000], abs=8)
    assert np.array_equal(np.bincount(told["arm"], told["reward"])[[4, 0, 2]], story.rewards.sum(0))


def test_without_zeros_a_policy_learns_of_the_positions_that_were_seen():
    story = trace(
        Bandit.slates([5, -3], [1, 0.25], Gaussian(variance=1)), Fixed([0, 1]), 8000, rng=0
    )
    second = story.observations["reward"][story.observations["arm"] == 1]
    assert np.array_equal(second, story.rewards[story.rewards[:, 1] != 0, 1])
    assert (len(second) / 8000, second.mean()) == pytest.approx([0.25, -3], rel=0.06)


@pytest.mark.parametrize(
    "policy", [KLUCB(), Thompson(), NPTS(), KLUCB(forget=Window(10**5)), Wrapper(KLUCB(5))]
)
def test_any_policy_finds_the_best_order(policy):
    story = trace(Bandit.slates(FIVE, [1, 0.4]), policy, 20_000, rng=0)
    assert (story.arms[-5000:] == [0, 1]).all(axis=1).mean() > 0.85
    assert getattr(story.policy, "policy", story.policy).means[:2] == pytest.approx(FIVE[:2], 0.05)


def test_it_is_pickled():
    bandit = Bandit.slates(FIVE, [1, 0.4])
    twin = pickle.loads(pickle.dumps(bandit))
    assert repr(twin) == "Bandit.slates([0.7, 0.6, 0.5, 0.4, 0.3], [1.0, 0.4], family=Bernoulli())"
    np.testing.assert_equal(*(vars(simulate(b, KLUCB(), 50, 2, rng=0)) for b in (bandit, twin)))


@pytest.mark.parametrize("weights", [[], [1] * 6, [1, 0], [1.5], [math.nan], 2])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="position_weights"):
        Bandit.slates(FIVE, weights)
