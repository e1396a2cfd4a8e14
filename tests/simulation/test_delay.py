import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from players import Diary, Wrapper
from scipy import stats

from klucb import IMED, KLUCB, Bandit, Gaussian, Prior, Thompson, Window, simulate, trace

DISTINCT = Bandit([0, 1], Gaussian(variance=1))  # each reward tells its round
THREE = Bandit([0.5, 0.6, 0.4])


def waits(delay, horizon, arms=(0, 1)):
    story = trace(DISTINCT, Diary(arms), horizon, rng=0, delay=delay)
    rounds = {reward: t for t, reward in enumerate(story.rewards, 1)}
    return {rounds[reward]: now - rounds[reward] for now, _, reward in story.policy.told}


@given(st.integers(0, 50), st.integers(1, 9), st.integers(1, 60))
def test_a_reward_arrives_with_the_first_batch_that_ends_after_its_delay(delay, batch, horizon):
    story = trace(DISTINCT, Diary([0, 1, 1]), horizon, delay=delay, batch=batch)
    assert story.policy.told == [
        (min(math.ceil((t + delay) / batch) * batch, horizon), arm, reward)
        for t, (arm, reward) in enumerate(zip(story.arms, story.rewards, strict=True), 1)
        if t + delay <= horizon
    ]


def test_random_delays_follow_their_law_and_not_the_policy():
    found = waits(stats.poisson(40), 20_000)
    assert set(found) >= set(range(1, 19_900))
    assert (np.mean([*found.values()]), np.var([*found.values()])) == pytest.approx([40, 40], 0.03)
    assert found == waits(stats.poisson(40), 20_000, arms=[1])
    assert set(waits(stats.uniform(1, 2), 200).values()) == {2, 3}  # rounded up
    assert len(waits(stats.pareto(0.03), 500)) < 150  # most never arrive


@pytest.mark.parametrize(
    ("policy", "delay"),
    [(KLUCB(3), 5), (KLUCB(3), stats.geom(0.1)), (Thompson(3), stats.geom(0.1))],
)
def test_compiled_and_python_policies_meet_the_same_delays(policy, delay):
    result = simulate(THREE, {"a": policy, "b": Wrapper(policy)}, 2000, 3, rng=0, delay=delay)
    assert np.array_equal(result.regret["a"], result.regret["b"])
    assert result.delay in (5, "geom(0.1)")


def test_fast_forwarding_a_randomised_policy_under_a_delay_keeps_its_law():
    # A delay that is drawn is played round by round.
    quick, plain = (
        simulate(THREE, Thompson(), 3000, 800, rng=seed, delay=delay, times=[1000])
        for seed, delay in enumerate([300, [300]])
    )
    late = [np.diff(each.regret["Thompson"]).ravel().round(6) for each in (quick, plain)]
    assert stats.ks_2samp(*late, method="asymp").pvalue > 1e-3


def test_a_sample_of_delays_is_drawn_from():
    found = np.array([*waits([2.5, 7, 7, math.inf], 8000).values()])
    assert set(found) == {3, 7}
    assert (len(found) / 8000, np.mean(found == 7)) == pytest.approx([3 / 4, 2 / 3], abs=0.02)
    assert set(waits(np.ma.array([4, 9], mask=[0, 1]), 50).values()) == {4}


def test_a_sample_of_one_value_is_that_delay():
    fixed, drawn = (simulate(THREE, KLUCB(), 3000, 5, rng=0, delay=d) for d in (40, [40]))
    np.testing.assert_equal(fixed.regret, drawn.regret)
    assert drawn.delay == "a sample of 1 delays, with a mean of 40"


@pytest.mark.parametrize(("delay", "batch"), [(1, 1), (100, 1), (0, 64), (30, 7), (50_000, 1)])
@pytest.mark.parametrize(
    "policy", [KLUCB(3), IMED(3), KLUCB(3, prior=Prior(0.5, 4)), KLUCB(3, forget=Window(900))]
)
def test_fast_forwarding_changes_nothing(policy, delay, batch):
    quick, plain = (
        trace(THREE, each, 20_000, rng=1, delay=delay, batch=batch)
        for each in (policy, Wrapper(policy))
    )
    for name in "arms", "rewards", "observations", "regret":
        np.testing.assert_equal(getattr(quick, name), getattr(plain, name))
    np.testing.assert_equal(quick.policy.counts, plain.policy.policy.counts)


def test_no_delay_is_a_delay_of_0_and_a_long_one_costs_regret():
    none, zero, long = (simulate(THREE, KLUCB(), 3000, rng=0, delay=d) for d in (None, 0, 1000))
    np.testing.assert_equal(vars(none), vars(zero))
    assert long.summary()["mean"] > 2 * none.summary()["mean"]


def test_a_lists_rewards_arrive_together():
    story = trace(Bandit.cascade([0, 0, 0], 2), Diary([[2, 0]]), 4, delay=2)
    assert story.policy.told == [(3, 2, 0), (3, 0, 0), (4, 2, 0), (4, 0, 0)]


@pytest.mark.parametrize(
    "delay", [-1, 1.5, "3", [], [1, -2], [1, math.nan], ["3"], stats.norm(), stats.poisson]
)
def test_a_bad_delay_is_named(delay):
    with pytest.raises((TypeError, ValueError), match="delay"):
        simulate(THREE, KLUCB(), 9, delay=delay)
