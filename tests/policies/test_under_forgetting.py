"""The short cuts of policies that forget, against the textbook rules."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model import FAMILIES, INDEX_RULES, POSTERIORS, RULES, Model
from players import Wrapper
from scipy import signal, stats

from klucb import (
    MED,
    Bandit,
    Bernoulli,
    Discount,
    Restart,
    Thompson,
    Window,
    simulate,
    trace,
)

NAMED_RULES = [rule for rule in INDEX_RULES if rule != "callable"]
WAYS = st.sampled_from(
    [Window(9), Window(64), Window(300), Discount(0.7), Discount(0.99), Discount(0.9999), Restart()]
)
ANY_FAMILY = st.sampled_from([Bernoulli(), Bernoulli(), *FAMILIES[:-1]])
MEANS = st.lists(st.sampled_from([0.01, 0.5, 0.9, 1]) | st.floats(0.01, 1), min_size=1, max_size=10)
SEEDS = st.integers(0, 2**32)


def check_choice(policy, rule, arm, among=None):
    model = Model(rule, policy.family, policy.n_arms)
    model.counts, model.totals = policy.counts, np.nan_to_num(policy.counts * policy.means)
    model.check_choice(arm, range(policy.n_arms) if among is None else among)


@pytest.mark.parametrize("rule", NAMED_RULES)
@settings(max_examples=12)
@given(forget=WAYS.filter(lambda way: way != Restart()), family=ANY_FAMILY, means=MEANS, seed=SEEDS)
def test_every_choice_has_a_best_index_as_arms_are_added(rule, forget, family, means, seed):
    rng, policy = np.random.default_rng(seed), RULES[rule](1, family, forget=forget, rng=seed)
    for step, chance in enumerate(rng.random(700)):
        arm = policy.select()
        check_choice(policy, rule, arm)
        if chance < 0.02 and policy.n_arms > 1:
            arm, other = policy.rank(2)
            check_choice(policy, rule, other, set(range(policy.n_arms)) - {arm})
        elif chance < 0.025:
            policy.select_many(5)
        elif chance < 0.028:
            policy.decay(0.6)
        reward = rng.random() < means[arm] if family == Bernoulli() else means[arm] * rng.random()
        policy.update(arm, reward, 2.5 if chance > 0.99 else 1)
        if step % 40 == 0 and policy.n_arms < len(means):
            policy.add_arm()


@pytest.mark.parametrize("rule", ["log", "imed"])
@pytest.mark.parametrize("forget", [Window(50), Discount(0.99)], ids=repr)
def test_an_arm_with_hardly_any_weight_comes_first(rule, forget):
    policy = RULES[rule](3, forget=forget)
    for step in range(20):
        policy.update(step % 2, 0.9 - 0.8 * (step % 2))
    for _ in range(5):
        policy.update(2, 0.1, 1e-310)
        assert policy.select() == 2


@pytest.mark.parametrize("rule", NAMED_RULES)
@settings(max_examples=12)
@given(forget=WAYS, family=ANY_FAMILY, means=MEANS, changes=st.booleans(), seed=SEEDS)
def test_a_simulated_index_policy_makes_the_choices_of_a_scan(
    rule, forget, family, means, changes, seed
):
    class Scanning(Wrapper):
        def select(self):
            return self.policy.select(list(range(len(means))))

    bandit = Bandit(means, family)
    if changes:
        bandit = Bandit.piecewise([0, 2500], [means, means[::-1]], family)
    policy = RULES[rule](len(means), family, forget=forget)
    scanned = trace(bandit, Scanning(policy), 5000, rng=seed)
    np.testing.assert_equal(trace(bandit, policy, 5000, rng=seed).arms, scanned.arms)
    (pulls,) = simulate(bandit, {"": policy}, 5000, 1, rng=seed).pulls[""]
    np.testing.assert_equal(pulls, np.bincount(scanned.arms, minlength=len(means)))


def remembered(forget, story):
    """Each arm's count and total before each round."""
    pulls = np.eye(3)[story.arms].T
    rows = np.stack([pulls, pulls * story.rewards])
    if isinstance(forget, Discount):
        return signal.lfilter([0, 1], [1, -forget.factor], rows)
    return signal.lfilter([0] + [1] * forget.rounds, [1], rows)


def check_law(chosen, others):
    """Two series of choices, whose terms should have the same law given the past."""
    gaps = np.eye(3)[chosen] - np.eye(3)[others]
    assert (abs(gaps.sum(axis=0)) < 3.5 * np.sqrt((gaps**2).sum(axis=0))).all()
    assert (gaps != 0).sum(axis=0).min() > 1000


@pytest.mark.parametrize("forget", [Window(150), Discount(0.99)], ids=repr)
@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
@pytest.mark.parametrize("kind", [Thompson, MED])
def test_a_randomised_policy_keeps_its_law(kind, family, forget):
    story = trace(Bandit([0.9, 0.3, 0.15], family), kind(0, family, forget=forget), 200_000, rng=0)
    counts, totals = remembered(forget, story)
    rng, played = np.random.default_rng(0), (counts > 0).all(axis=0)
    counts, totals = counts[:, played], totals[:, played]
    if kind is Thompson:
        scores = POSTERIORS[family](counts, totals).rvs(random_state=rng)
    else:
        means = np.clip(totals / counts, family.low, family.high)
        scores = rng.gumbel(size=means.shape) - counts * family.kl(means, means.max(axis=0))
    check_law(story.arms[played], scores.argmax(axis=0))


@pytest.mark.parametrize("kind", [Thompson, MED])
def test_a_randomised_policy_keeps_its_regret_over_restarts(kind):
    bandit = Bandit.piecewise([0, 1500], [[0.8, 0.5, 0.3], [0.2, 0.5, 0.7]])
    policy = kind(3, forget=Restart(explore=0.3))
    result = simulate(bandit, {"quick": policy, "slow": Wrapper(policy)}, 3000, 400, rng=0)
    assert stats.wilcoxon(*(regret[:, -1] for regret in result.regret.values())).pvalue > 1e-3


@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
def test_a_discount_lowers_a_posterior_density_by_at_most_its_factor(family):
    """Thompson's leads rest on this."""
    counts, means = np.meshgrid(np.geomspace(0.03, 1e4, 29), [1e-3, 0.3, 0.999])
    law = POSTERIORS[family]
    places = law(counts, counts * means).ppf(np.linspace(0.001, 0.999, 99)[:, None, None])
    for factor in 0.8, 0.98:
        now, later = (law(n, n * means).logpdf(places) for n in (counts, factor * counts))
        assert (now <= later - np.log(factor)).all()
