"""A simulated run, which skips choices, against one that makes them all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model import FAMILIES, INDEX_RULES, POSTERIORS, RULES
from players import Wrapper
from scipy import stats

from klucb import (
    IMED,
    KLUCB,
    MED,
    Bandit,
    Bernoulli,
    Gamma,
    Gaussian,
    NegativeBinomial,
    PooledKLUCB,
    Prior,
    Thompson,
    simulate,
    trace,
)


def pulls(bandit, policy, horizon, runs, **options):
    return simulate(bandit, {"": policy}, horizon, runs, workers=1, **options).pulls[""]


def stepwise(kind):
    """A subclass that the simulator has to ask for every choice."""
    return type("Stepwise", (kind,), {"select": lambda self: kind.select(self)})


@pytest.mark.parametrize("rule", [rule for rule in INDEX_RULES if rule != "callable"])
@settings(max_examples=8)
@given(
    family=st.sampled_from([Bernoulli(), Bernoulli(), *FAMILIES[:-1]]),
    means=st.lists(
        st.sampled_from([0.01, 0.5, 0.5, 1]) | st.floats(0.01, 1), min_size=1, max_size=30
    ),
    seed=st.integers(0, 2**32),
)
def test_an_index_policy_makes_the_very_same_choices(rule, family, means, seed):
    quick = RULES[rule](0, family)
    slow = stepwise(type(quick))(0, family, **getattr(RULES[rule], "keywords", {}))
    runs = [trace(Bandit(means, family), policy, 15_000, rng=seed) for policy in (quick, slow)]
    assert np.array_equal(runs[0].arms, runs[1].arms)


@pytest.mark.parametrize(
    ("kind", "prior"),
    [
        (PooledKLUCB, "fit"),
        *((kind, p) for kind in (KLUCB, IMED) for p in ("fit", Prior(0.3, 7.7))),
    ],
)
@pytest.mark.parametrize("late", [{}, {"delay": 30}, {"batch": 50}], ids=str)
@pytest.mark.parametrize("means", [[0.5, 0.45, 0.1], [0.06, 0.04] + [0.02] * 20], ids=["3", "22"])
def test_the_choices_are_the_same_with_a_prior_a_delay_or_a_batch(kind, prior, late, means):
    policies = {"quick": kind(len(means), prior=prior)}
    policies["slow"] = Wrapper(policies["quick"])
    result = simulate(Bandit(means), policies, 60_000, 2, rng=0, workers=1, **late)
    np.testing.assert_equal(*result.pulls.values())
    np.testing.assert_allclose(*result.regret.values(), rtol=1e-9)


@pytest.mark.parametrize("family", [Gamma(shape=0.02), NegativeBinomial(r=0.02)], ids=repr)
@pytest.mark.parametrize("kind", [KLUCB, IMED])
def test_the_choices_are_the_same_where_the_divergence_is_not_convex(kind, family):
    policies = {"quick": kind(0, family), "slow": stepwise(kind)(0, family)}
    result = simulate(Bandit([1, 30], family), policies, 4000, 500, rng=0, times=range(500, 4000))
    np.testing.assert_equal(*result.regret.values())


@pytest.mark.parametrize("kind", [KLUCB, IMED])
def test_a_run_follows_a_fall_of_its_leader(kind):
    bandit = Bandit.piecewise([0, 20_000], [[3, 2.5, 2.4], [-1, 2.5, 2.4]], Gaussian(variance=1))
    quick, slow = (
        pulls(bandit, k(0, bandit.family), 50_000, 2, rng=1) for k in (kind, stepwise(kind))
    )
    assert np.array_equal(quick, slow)


def settled(kind, family, **keywords):
    """A policy whose arms a short run hardly changes, and their counts and means."""
    counts, error = np.array([2e8, 1e9, 1e8, 3e9]), np.sqrt(1e-8 / family.kl(0.5, 0.501) / 2e6)
    means = 0.5 - error * np.array([0, 1.9, 3.2, 1.8])
    policy = kind(4, family, **keywords)
    policy.update_many(range(4), means, counts)
    return policy, counts, means


@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
def test_thompson_keeps_its_law(family):
    policy, counts, means = settled(Thompson, family)
    laws = [
        POSTERIORS[family](count, count * mean) for count, mean in zip(counts, means, strict=True)
    ]
    grid = np.linspace(*laws[2].ppf([1e-9, 1 - 1e-15]), 4000)
    cdfs = np.array([law.cdf(grid) for law in laws])
    middles = (cdfs[:, 1:] + cdfs[:, :-1]) / 2
    chances = [np.diff(cdfs[a]) @ np.delete(middles, a, 0).prod(0) for a in range(4)]
    observed = pulls(Bandit(means, family), policy, 20_000, 30, rng=2).sum(axis=0)
    assert (
        stats.chisquare(observed, observed.sum() * np.divide(chances, sum(chances))).pvalue > 1e-3
    )


@pytest.mark.parametrize("floor", [0, 0.1])
def test_med_keeps_its_law(floor):
    policy, _, means = settled(MED, Bernoulli(), floor=floor)
    observed = pulls(Bandit(means), policy, 20_000, 30, rng=3).sum(axis=0)
    assert stats.chisquare(observed, observed.sum() * policy.probabilities()).pvalue > 1e-3


@pytest.mark.parametrize("kind", [Thompson, MED])
@pytest.mark.parametrize("prior", [None, Prior(0.3, 200), "fit"], ids=str)
def test_a_randomised_policy_keeps_its_regret(kind, prior):
    bandit = Bandit([0.5, 0.42, 0.3])
    quick = pulls(bandit, kind(prior=prior), 5000, 600, rng=4)
    slow = pulls(bandit, stepwise(kind)(prior=prior), 5000, 600, rng=4)
    assert stats.wilcoxon(quick[:, 0], slow[:, 0]).pvalue > 1e-3
