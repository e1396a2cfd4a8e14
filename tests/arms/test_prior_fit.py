"""`Prior`, and the prior that is fitted."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model import prior_of
from scipy import optimize, special, stats

from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bandit,
    Bernoulli,
    Binomial,
    Bounded,
    Gaussian,
    Poisson,
    Prior,
    Thompson,
    simulate,
)


def fitted(family, counts, totals):
    """The fitted prior's mean and weight."""
    policy = KLUCB(len(counts), family, prior="fit")
    policy.update_many(np.arange(len(counts)), np.divide(totals, counts), counts)
    prior = prior_of(policy)
    return prior["mean"], prior["weight"]


def tail_cut(mean, weight, counts, totals):
    r = np.sort((totals + mean * weight) / (counts + weight))[-2] / mean
    return np.sqrt(np.log(r) ** 2 / 2 / (r - 1 - np.log(r)))


def test_a_prior_is_a_value():
    prior = Prior(0.5, 2)
    assert prior == Prior(mean=np.float32(0.5), weight=2.0) == pickle.loads(pickle.dumps(prior))
    assert len({prior, Prior(0.5, 2), Prior(0.5, 3)}) == 2
    with pytest.raises(AttributeError):
        prior.mean = 0.1


@pytest.mark.parametrize(
    ("mean", "weight", "name"),
    [(np.nan, 1, "mean"), ("0.5", 1, "mean"), (0.5, 0, "weight"), (0.5, np.inf, "weight")],
)
def test_a_bad_prior_is_refused(mean, weight, name):
    with pytest.raises((ValueError, TypeError), match=name):
        Prior(mean, weight)


def test_thompson_with_a_flat_prior_is_the_textbook_rule():
    policies = {"flat": Thompson(prior=Prior(0.5, 2)), "forced": Thompson()}
    regret = simulate(lambda rng: Bandit(rng.random(500)), policies, 500, runs=100, rng=0).regret
    assert regret["flat"][:, -1].mean() == pytest.approx(209, abs=4)
    assert regret["forced"][:, -1].mean() == pytest.approx(249, abs=3)


@pytest.mark.parametrize(("shape", "mean"), [(0.5, 0.01), (2, 0.016), (5, 0.3), (2, 40)])
def test_the_fit_is_close_to_scipys_maximum_likelihood(shape, mean):
    rng, binary = np.random.default_rng(0), mean < 1
    counts = np.ceil(rng.uniform(1, 20, 5000) / mean)
    if binary:
        totals = rng.binomial(counts.astype(int), rng.beta(shape, shape / mean - shape, 5000))
    else:
        totals = rng.poisson(counts * rng.gamma(shape, mean / shape, 5000))

    def loss(logs):
        a, b = np.exp(logs)
        law = stats.betabinom(counts, a, b) if binary else stats.nbinom(a, b / (b + counts))
        return -law.logpmf(totals).sum()

    a, b = np.exp(optimize.minimize(loss, np.log([shape, shape / mean]), method="Nelder-Mead").x)
    weight = a + b if binary else b
    got = fitted(Bernoulli() if binary else Poisson(), counts, totals)
    assert got[0] == pytest.approx(a / weight, rel=0.02)
    assert got[1] == pytest.approx(weight * tail_cut(a / weight, weight, counts, totals), rel=0.25)


def test_adaptive_play_does_not_bias_the_fitted_mean():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rates, policy = rng.gamma(2, 0.025, 500), KLUCB(500, prior="fit", exploration="plus", rng=0)
        for chance in rng.random(60_000):
            arm = policy.select()
            policy.update(arm, chance < rates[arm])
        counts, totals = policy.counts, policy.counts * policy.means
        assert totals.sum() / counts.sum() > 1.5 * rates.mean()
        ratios.append(fitted(Bernoulli(), counts, totals)[0] / rates.mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.06)


def test_binomial_pulls_are_so_many_trials():
    rng = np.random.default_rng(0)
    totals, counts = rng.binomial(200, rng.beta(2, 20, 100)), np.full(100, 20.0)
    mean, weight = fitted(Bernoulli(), 10 * counts, totals)
    assert fitted(Binomial(trials=10), counts, totals) == pytest.approx((10 * mean, weight / 10))


def test_the_fit_follows_a_bounded_familys_ends():
    shares, counts = special.expit(np.linspace(-4, 0, 50)), np.full(50, 100.0)
    mean, weight = fitted(Bounded(0, 1), counts, shares * counts)
    moved = fitted(Bounded(-3, 7), counts, (10 * shares - 3) * counts)
    assert moved == pytest.approx((10 * mean - 3, weight))


@given(
    st.lists(st.tuples(st.floats(1e-90, 1e90), st.floats(0, 1)), min_size=1, max_size=50),
    st.sampled_from([(Bernoulli(), 1), (Poisson(), 1e-90), (Poisson(), 1e90)]),
)
def test_any_data_gives_a_proper_prior(arms, scaled):
    (counts, means), (family, scale) = np.transpose(arms), scaled
    mean, weight = fitted(family, counts, counts * means * scale)
    assert 0 < mean < family.high
    assert 0 < weight < np.inf


@pytest.mark.parametrize("family", [Gaussian(variance=1), Bounded(-np.inf, 1)])
def test_other_families_are_refused(family):
    with pytest.raises(ValueError, match="can be fitted for"):
        KLUCB(3, family, prior="fit")


@pytest.mark.parametrize(
    ("rule", "family"),
    [
        *((rule, Bernoulli()) for rule in (KLUCB, IMED, MED, Thompson)),
        (Thompson, Poisson()),
        (KLUCB, Bounded(0, 1)),
        (NPTS, Bounded(0, 1)),
    ],
)
def test_every_rule_gains_from_a_fitted_prior(rule, family):
    def bandit(rng):
        return Bandit(rng.gamma(2, 0.025, 200), Poisson() if family == Poisson() else Bernoulli())

    policies = {"fit": rule(family=family, prior="fit"), "plain": rule(family=family)}
    regret = simulate(bandit, policies, 10_000, runs=4, rng=0).regret
    assert regret["fit"][:, -1].mean() < 0.95 * regret["plain"][:, -1].mean()
