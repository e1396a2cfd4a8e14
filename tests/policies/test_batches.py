"""Many pulls before any feedback, and calls that take long."""

import _thread
import pickle
import threading
import time

import numpy as np
import pytest
from model import INDEX_RULES, RULES

from klucb import (
    KLUCB,
    MED,
    NPTS,
    Bernoulli,
    Binomial,
    Bounded,
    Gaussian,
    Poisson,
    Thompson,
)

FAMILIES = [Bernoulli(), Binomial(trials=2), Poisson(), Gaussian(variance=1), Bounded()]


@pytest.mark.parametrize("family", [*FAMILIES, Bounded(-np.inf, 1)], ids=repr)
@pytest.mark.parametrize("rule", INDEX_RULES)
def test_one_lucky_reward_does_not_take_a_batch(rule, family):
    policy = RULES[rule](3, family, rng=0)
    policy.update_many(range(3), [1, 0, 0])
    shares = np.bincount(policy.select_many(1000), minlength=3)
    assert shares.argmax() == 0
    assert shares.min() > 150


@pytest.mark.parametrize("rule", ["log", "plus", "imed"])
def test_nor_does_it_take_one_from_a_known_arm(rule):
    policy = RULES[rule](3, rng=0)
    policy.update_many(range(3), [1, 0.5, 0.1], [1, 5000, 5000])
    assert np.bincount(policy.select_many(1000), minlength=3).tolist() == [501, 499, 0]


@pytest.mark.parametrize("family", [Bernoulli(), Bounded(), Bounded(-np.inf, 1)], ids=repr)
@pytest.mark.parametrize("rule", ["log", "plus", "imed"])
def test_a_proven_arm_takes_nearly_all(rule, family):
    policy = RULES[rule](3, family, rng=0)
    policy.update_many([0, 0, 1, 1, 2, 2], [0, 1] * 3, [20, 80, 80, 20, 90, 10])
    assert np.mean(policy.select_many(10_000) == 0) > 0.99


def played(kind, n_arms):
    policy = kind(n_arms, rng=0)
    policy.update_many(range(n_arms), np.full(n_arms, 0.5), 10)
    return policy


@pytest.mark.parametrize(
    ("kind", "n_arms", "call"),
    [
        (Thompson, 1000, lambda policy: policy.select_many(10**8)),
        (Thompson, 20, lambda policy: policy.select_many(10**8)),
        (MED, 10**5, lambda policy: policy.rank(10**5)),
        (MED, 10**5, lambda policy: policy.rank(10**5, range(10**5))),
        (MED, 10**5, lambda policy: policy.select_many(10**8)),
        (NPTS, 1000, lambda policy: policy.select_many(10**7)),
        (KLUCB, 1000, lambda policy: policy.select_many(10**8)),
    ],
)
def test_a_long_call_obeys_ctrl_c_and_changes_nothing(kind, n_arms, call):
    policy = played(kind, n_arms)
    before, started = pickle.dumps(policy), time.thread_time()
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call(policy)
    assert time.thread_time() - started < 1
    assert pickle.dumps(policy) == before


def test_a_long_call_draws_as_short_ones_would():
    long, short = played(MED, 5000), played(MED, 5000)
    pulls = np.concatenate([short.select_many(40) for _ in range(250)])
    assert np.array_equal(long.select_many(10_000), pulls)
    assert long.select() == short.select()
