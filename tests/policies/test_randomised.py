"""The randomised rules' choices against their laws."""

import numpy as np
import pytest
from scipy import stats

import klucb
from klucb import MED, NPTS, Bounded, Thompson


def assert_same_law(arms, reference):
    table = np.array([np.bincount(draws, minlength=3) for draws in (arms, reference)])
    assert table.min() > 100
    assert stats.chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize("family", [klucb.Bernoulli(), klucb.Poisson(), Bounded()], ids=repr)
def test_med_draws_by_its_probabilities(family):
    policy = MED(40, family, rng=0)
    policy.update_many(range(40), np.linspace(0.3, 0.45, 40), 12)
    for candidates in (None, [7, 39, 20]):
        draws = np.bincount(policy.select_many(40_000, candidates))[candidates or slice(None)]
        assert stats.chisquare(draws, 40_000 * policy.probabilities(candidates)).pvalue > 1e-3


def test_med_does_not_overflow():
    policy = MED(3, rng=0)
    policy.update_many(range(3), [0.1, 0.5, 0.5 - 2**-21], 1e12)
    weight = np.exp(-1e12 * 2 * 2.0**-42)
    np.testing.assert_allclose(
        policy.probabilities(), np.array([0, 1, weight]) / (1 + weight), 1e-9
    )
    assert set(policy.select_many(200)) == {1, 2}


POSTERIORS = {
    klucb.Bernoulli(): lambda n, s: stats.beta(1 + s, 1 + n - s),
    klucb.Binomial(trials=3): lambda n, s: stats.beta(1 + s, 1 + 3 * n - s),
    klucb.Poisson(): lambda n, s: stats.gamma(s + 0.5, scale=1 / n),
    klucb.Exponential(): lambda n, s: stats.invgamma(n, scale=s),
    klucb.Gamma(shape=0.6): lambda n, s: stats.invgamma(0.6 * n, scale=0.6 * s),
    klucb.NegativeBinomial(r=2): lambda n, s: stats.betaprime(s + 0.5, 2 * n),
    klucb.Gaussian(variance=0.5): lambda n, s: stats.norm(s / n, np.sqrt(0.5 / n)),
}


@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
@pytest.mark.parametrize(
    ("counts", "means"),
    [([0.5, 3, 40], [0.1, 0.3, 0.5]), ([1e12, 4e12, 2e12], 0.5 + np.array([0, 3e-7, 5e-7]))],
)
def test_thompson_draws_from_the_posterior(family, counts, means):
    policy, counts = Thompson(3, family, rng=1), np.array(counts)
    policy.update_many(range(3), means, counts)
    reference = POSTERIORS[family](counts, counts * means).rvs((100_000, 3), random_state=2)
    assert_same_law(policy.select_many(100_000), reference.argmax(axis=1))


def test_npts_draws_as_on_the_whole_history():
    rng, policy, reference = np.random.default_rng(3), NPTS(3, Bounded(1, 3), rng=4), []
    histories = [rng.beta(0.4, 0.4, 700), rng.beta(5, 5, 300), np.array([0.25, 0.5, 0.25])]
    for arm, history in enumerate(histories):
        for reward in 1 + 2 * history:
            policy.update(arm, reward)
        weights = rng.dirichlet(np.ones(len(history) + 1), 30_000)
        reference.append(weights @ np.append(history, 1))
    assert_same_law(policy.select_many(30_000), np.argmax(reference, axis=0))


def test_npts_ties_at_the_top_break_evenly():
    policy = NPTS(2, rng=5)
    policy.update_many([0, 1], [1, 1], [1, 500])
    assert 400 < policy.select_many(1000).sum() < 600


def test_a_rule_refuses_a_family_it_cannot_use():
    with pytest.raises(ValueError, match="use NPTS"):
        Thompson(2, Bounded())
    with pytest.raises(ValueError, match="use Thompson"):
        NPTS(2, klucb.Bernoulli())
    with pytest.raises(TypeError, match="family"):
        MED(2, klucb.Bernoulli)
