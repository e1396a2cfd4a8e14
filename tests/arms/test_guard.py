"""The guard against lock-in: a fitted prior must not keep a better arm from its trial."""

from functools import partial

import numpy as np
import pytest

from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bandit,
    Binomial,
    Bounded,
    Poisson,
    PooledKLUCB,
    Recommender,
    Thompson,
    Window,
    simulate,
)

RULES = {
    "pooled": PooledKLUCB,
    **{kind.__name__: partial(kind, prior="fit") for kind in (KLUCB, IMED, MED, Thompson)},
}
RATES = [0.06] + [0.02] * 299 + [0.2]  # one hit, the bulk, and a newcomer


def locked_in(policy, rates=RATES):
    policy.update_many(range(300), rates[:300], [1000] * 300)
    policy.select()
    policy.add_arm()
    return policy


def newcomers_share(policy, bandit, horizon, runs):
    return simulate(bandit, {"": policy}, horizon, runs, rng=0).pulls[""][:, -1] / horizon


@pytest.mark.parametrize("rule", RULES)
def test_a_newcomer_overtakes_a_hit(rule):
    assert newcomers_share(locked_in(RULES[rule](300)), Bandit(RATES), 3000, 20).min() > 0.8


@pytest.mark.parametrize(
    ("rule", "family", "rates"),
    [
        (PooledKLUCB, Poisson(), np.multiply(RATES, 7)),
        (PooledKLUCB, Binomial(trials=5), np.multiply(RATES, 5)),
        (PooledKLUCB, Bounded(-3, 7), np.multiply(RATES, 10) - 3),
        (partial(NPTS, prior="fit"), Bounded(), RATES),
    ],
)
def test_it_does_so_in_any_family(rule, family, rates):
    policy, rng = locked_in(rule(300, family, rng=0), rates), np.random.default_rng(0)
    low, high = family.low, min(family.high, 7)
    for chance in rng.random(1500):
        arm = policy.select()
        policy.update(arm, high if chance < RATES[arm] else low)
    assert policy.counts[-1] > 1000


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "asked", [{}, {"candidates": [0, *range(200, 301)]}, {"segment": "s"}], ids=["all", "some", "s"]
)
def test_it_does_so_in_a_recommender(rule, asked):
    recommender = Recommender((), RULES[rule](rng=0), sync_interval=None)
    recommender.learn(range(300), [60] + [20] * 299, [1000] * 300, segment=asked.get("segment"))
    recommender.recommend(**asked | {"candidates": [0, 1]})
    recommender.add_items([300])
    shown = []
    for chance in np.random.default_rng(0).random(3000):
        (impression,) = recommender.recommend(**asked)
        shown.append(impression.item)
        if chance < RATES[impression.item]:
            recommender.reward(impression.token)
    assert shown[2000:].count(300) > 900


def test_no_run_stays_with_the_second_best():
    bandit = Bandit([0.06, 0.04] + [0.02] * 198)
    regret = simulate(bandit, {"": PooledKLUCB()}, 10**7, 40, rng=0).regret[""][:, -1]
    assert regret.max() < 0.05 * 0.06 * 10**7  # staying would lose a third


@pytest.mark.parametrize("rule", ["pooled", "KLUCB", "IMED"])
def test_an_arm_that_its_rewards_do_not_rule_out_is_not_left_behind(rule):
    """Each of 200 arms that never pay gets at least its part of the guard's least budget."""
    policy = RULES[rule](201)
    policy.update_many(range(201), [0.01] + [0] * 200, [10**4] + [1] * 200)
    pulls = simulate(Bandit([0.01] + [0] * 200), {"": policy}, 10**6, 3, rng=0).pulls[""]
    assert pulls[:, 1:].min() >= 0.005 * 10**6 / 201


def test_a_window_does_not_let_the_guard_take_ever_more():
    bandit, policy = Bandit([0.1] + [0.01] * 499), PooledKLUCB(forget=Window(20_000))
    regret = simulate(bandit, {"": policy}, 400_000, 2, rng=0, times=[200_000, 400_000]).regret[""]
    assert np.diff(regret).max() < 0.4 * 0.09 * 200_000


def test_no_trial_starts_while_every_arm_does_well():
    """A sale triples all rates, and an arm that is tried then would keep its flattering mean."""
    losses, hours = [], np.arange(120)
    level = (1 + 0.5 * np.sin(2 * np.pi * hours / 24)) * np.where(hours // 24 == 1, 3, 1)
    for seed in range(20):
        rates = np.outer(level, np.random.default_rng(seed).lognormal(np.log(0.0125), 0.75, 50))
        result = simulate(Bandit.piecewise(1800 * hours, rates), PooledKLUCB(), 216_000, 4, rng=0)
        losses.append(result.regret["PooledKLUCB"][:, -1] / (1800 * rates.max(1).sum()))
    assert np.median(losses) < 0.04
