"""The manual's two ways to record rewards keep the guarantee, where the obvious ways lose it."""

import numpy as np

from klucb import KLUCB


def drops_an_equal_arm(rng, records_both):
    policy = KLUCB(2)
    for _ in range(40):
        picked, arms = rng.integers(2, size=(2, 50))
        for shown in [arms, 1 - arms][: 1 + records_both]:
            policy.update_many(shown, picked == shown)
        if len(policy.contenders(confidence=0.9)) < 2:
            return True
    return False


def test_one_arm_is_recorded_where_a_visitor_picks_one():
    rng = np.random.default_rng(0)
    errors = [sum(drops_an_equal_arm(rng, both) for _ in range(400)) for both in (False, True)]
    assert errors[0] <= 0.1 * 400 and errors[1] > 5 * errors[0]


def misses(rng, holds_clicks_back):
    policy, clicks = KLUCB(1), rng.random((20, 100)) < 0.1
    for recent, timed_out in zip(clicks[1:], clicks, strict=False):
        rewards = timed_out if holds_clicks_back else recent[recent]
        policy.update_many(np.zeros(len(rewards), int), rewards)
        lower, upper = policy.intervals()
        if not lower[0] <= 0.1 <= upper[0]:
            return True
        if not holds_clicks_back:
            policy.update_many(np.zeros(100, int)[~recent], 0)
    return False


def test_clicks_wait_for_the_time_out_too():
    rng = np.random.default_rng(1)
    errors = [sum(misses(rng, holds) for _ in range(100)) for holds in (True, False)]
    assert errors[0] <= 5 and errors[1] >= 95
