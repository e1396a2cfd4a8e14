import copy
import io

import numpy as np
import pytest
from model import prior_of
from scipy import stats

from klucb import (
    KLUCB,
    Bandit,
    Bernoulli,
    Bounded,
    Discount,
    Poisson,
    Policy,
    PooledKLUCB,
    Prior,
    Window,
    simulate,
)

FAMILIES = [Bernoulli(), Poisson(), Bounded(0, 1)]


def log_normal(n_arms, sigma=0.75):
    return lambda rng: Bandit(np.minimum(rng.lognormal(np.log(0.0125), sigma, n_arms), 1))


def one_better(n_arms):
    return lambda rng: Bandit(rng.permutation([0.04] + [0.02] * (n_arms - 1)))


def regrets(bandit, horizon, runs):
    policies = {"pooled": PooledKLUCB(), "plus": KLUCB(exploration="plus")}
    result = simulate(bandit, policies, horizon, runs, rng=0)
    return result.regret["pooled"], result.regret["plus"]


def play(policy, steps, seed=1):
    arms = []
    for chance in np.random.default_rng(seed).random(steps):
        arms.append(policy.select())
        policy.update(arms[-1], chance < 0.3 * 0.95 ** arms[-1])
    return arms


def test_the_index_is_the_documented_one():
    rng, policy = np.random.default_rng(0), PooledKLUCB(30)
    means, counts = rng.beta(2, 30, 30), rng.integers(0, 1000, 30) * (np.arange(30) > 0)
    means[1], counts[1] = 0.4, 1000  # a hit, which calls for the guard
    policy.update_many(np.arange(30), means, counts)

    prior, totals = prior_of(policy), counts * means
    expected = (counts + 0.5) * prior["top"]
    deficits = np.maximum(expected - totals, 0) ** 2 / (expected + totals) / prior["top"]
    spared = deficits < prior["patience"]
    assert 0 < spared.sum() < 10
    mean = np.where(spared, prior["top"], prior["mean"])
    weight = np.where(spared, 1 / prior["top"], prior["weight"])
    n = counts + weight
    leading = np.log((1 + counts.sum()) / n)
    delta = leading**2 / (leading + 1 + 1.5 * np.log(30))
    indices = Bernoulli().upper((totals + mean * weight) / n, delta / n)
    assert policy.indices() == pytest.approx(indices, rel=1e-12)
    assert prior["mean"] == pytest.approx(means.mean(), rel=0.2)
    posteriors = (totals + prior["mean"] * prior["weight"]) / (counts + prior["weight"])
    assert prior["top"] == pytest.approx(posteriors.max(), rel=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_selects_a_largest_index(family):
    policy = PooledKLUCB(40, family, rng=0)
    for chance in np.random.default_rng(0).random(2000):
        arm, indices = policy.select(), policy.indices()
        assert indices[arm] >= indices.max() * (1 - 1e-9)
        policy.update(arm, chance < 0.3 * 0.95**arm)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_tends_to_klucb_plus(family):
    gaps = []
    for size in 1e3, 1e10, 1e60:
        bonuses = []
        for policy in PooledKLUCB(3, family), KLUCB(3, family, exploration="plus"):
            weights = np.multiply([0.3, 0.7, 0.2, 0.8], [size, size, size**0.2, size**0.2])
            policy.update_many([0, 0, 1, 1], [1, 0, 1, 0], weights * 100)
            bonuses.append(policy.indices()[1] - 0.2)
        gaps.append(abs(bonuses[0] / bonuses[1] - 1))
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 0.02


@pytest.mark.parametrize("forget", [None, Window(300)])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_or_copied_policy_goes_on_alike(family, forget):
    policy, file = PooledKLUCB(20, family, forget=forget, rng=0), io.BytesIO()
    play(policy, 500)
    policy.save(file)
    loaded, copied = Policy.load(io.BytesIO(file.getvalue())), copy.deepcopy(policy)
    assert play(loaded, 500) == play(copied, 500) == play(policy, 500)


def test_it_takes_no_other_prior():
    with pytest.raises(ValueError, match="fits its own prior"):
        PooledKLUCB(prior=Prior(0.5, 2))


@pytest.mark.parametrize(
    ("bandit", "horizon", "runs", "most"),
    [
        (log_normal(5), 15_000, 200, 1),
        (log_normal(1000), 100_000, 8, 0.5),
        (log_normal(10_000, sigma=1), 200_000, 2, 0.5),
        (log_normal(100, sigma=0.1), 50_000, 10, 1),
        (one_better(100), 100_000, 10, 0.8),
        (lambda rng: Bandit(rng.normal(0.3, 0.05, 100)), 50_000, 10, 0.7),
    ],
)
def test_it_has_less_regret_than_klucb_plus(bandit, horizon, runs, most):
    pooled, plus = regrets(bandit, horizon, runs)
    assert pooled[:, -1].mean() < most * plus[:, -1].mean()


@pytest.mark.parametrize(("misses", "horizon"), [(100, 10**6), (200, 10**8)])
def test_an_unlucky_start_is_not_final(misses, horizon):
    """The best arm starts with no click, and all else says that such arms do not exist."""
    rng, rates = np.random.default_rng(0), np.array([0.04, 0.02] + [0.01] * 18)
    policy = PooledKLUCB(20, rng=0)
    policy.update_many(range(20), [0, *rates[1:]], [misses] + [2000] * 19)
    while (counts := policy.counts).sum() < horizon:
        arm = policy.select()
        pulls = int(counts[arm] / 200) + 1
        policy.update_many([arm], [rng.binomial(pulls, rates[arm]) / pulls], [pulls])
    assert counts.argmax() == 0


@pytest.mark.parametrize("n_arms", [3, 64, 65, 700])
def test_ties_break_evenly_wherever_the_arms_lie(n_arms):
    policy, tied = PooledKLUCB(rng=0), sorted({0, n_arms // 3, n_arms - 2, n_arms - 1})
    for arm in range(n_arms):  # one at a time, so that the search grows with them
        policy.update(policy.add_arm(), 0.5 if arm in tied else 0.1, 1000)
        policy.select()
    policy.decay(0.5)  # the next fit then sees them all
    picks = np.bincount([policy.select() for _ in range(2000)])
    assert np.flatnonzero(picks).tolist() == tied
    assert stats.chisquare(picks[tied]).pvalue > 1e-3


def test_a_long_ranking_is_in_the_order_of_the_indices():
    rng, policy = np.random.default_rng(0), PooledKLUCB(1000, rng=0)
    policy.update_many(range(1000), rng.beta(2, 30, 1000), rng.uniform(1, 500, 1000))
    for candidates in range(1000), range(0, 1000, 2):
        order = np.take(candidates, np.argsort(-policy.indices(candidates)))
        assert policy.rank(300, candidates).tolist() == order[:300].tolist()
    assert policy.rank(1000).tolist() == np.argsort(-policy.indices()).tolist()


def test_a_discount_shows_in_small_steps():
    policy = PooledKLUCB(5, forget=Discount(0.999), rng=0)
    for _ in range(30):
        play(policy, 37)
        fit, file = prior_of(policy), io.BytesIO()
        assert 0.96 <= policy.__reduce__()[1][1]["scale"] / fit["smoothed_at"] <= 1
        policy.save(file)
        assert play(Policy.load(io.BytesIO(file.getvalue())), 50) == play(policy, 50)
