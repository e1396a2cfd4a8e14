import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from players import Diary, Wrapper
from scipy import stats

from klucb import KLUCB, Bandit, Gaussian, Thompson, simulate, trace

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


@pytest.mark.parametrize("delay", [5, stats.geom(0.1)])
@pytest.mark.parametrize("policy", [KLUCB(3), Thompson(3)])
def test_compiled_and_python_policies_meet_the_same_delays(policy, delay):
    result = simulate(THREE, {"a": policy, "b": Wrapper(policy)}, 2000, 3, rng=0, delay=delay)
    assert np.array_equal(result.regret["a"], result.regret["b"])
    assert result.delay in (5, "geom(0.1)")


def test_no_delay_is_a_delay_of_0_and_a_long_one_costs_regret():
    none, zero, long = (simulate(THREE, KLUCB(), 3000, rng=0, delay=d) for d in (None, 0, 1000))
    np.testing.assert_equal(vars(none), vars(zero))
    assert long.summary()["mean"] > 2 * none.summary()["mean"]


def test_a_lists_rewards_arrive_together():
    story = trace(Bandit.cascade([0, 0, 0], 2), Diary([[2, 0]]), 4, delay=2)
    assert story.policy.told == [(3, 2, 0), (3, 0, 0), (4, 2, 0), (4, 0, 0)]


@pytest.mark.parametrize("delay", [-1, 1.5, "3", [1, 2], stats.norm(), stats.poisson])
def test_a_bad_delay_is_named(delay):
    with pytest.raises((TypeError, ValueError), match="delay"):
        simulate(THREE, KLUCB(), 9, delay=delay)
