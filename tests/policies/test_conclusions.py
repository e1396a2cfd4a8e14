"""A policy's intervals and contenders: against brute force, and on watched runs."""

import math

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaln, xlogy

import klucb
from klucb import (
    IMED,
    KLUCB,
    Bernoulli,
    Bounded,
    Empirical,
    Poisson,
    Prior,
    Thompson,
    TopTwo,
)


def told(means, counts, family=None, **keywords):
    policy = KLUCB(len(means), family or Bernoulli(), **keywords)
    policy.update_many(range(len(means)), means, counts)
    return policy


def sampled(samples, family=None):
    policy = IMED(len(samples), family or Bounded())
    for arm, values in enumerate(samples):
        for part in np.array_split(values, 3):
            policy.update_many([arm] * len(part), part)
    return policy


def log_martingale(family, mean, count, mu):
    """The lower bound that docs/mathematics.md tabulates, on the side where mu lies."""
    p, name = next(iter(family.parameters.values()), 1), type(family).__name__
    if name == "Gaussian":
        return count * count / (count + 1) * family.kl(mean, mu) - math.log1p(count) / 2
    if name in ("Poisson", "Exponential", "Gamma"):
        events = count * (mean if name == "Poisson" else p)
        expected = count * mu if name == "Poisson" else events * mean / mu
        regret = 1 + math.log((1 + events) / (2 * math.pi)) / 2
        return Poisson().kl(events + 1, expected + 1) - regret
    tosses = count * (p + mean if name == "NegativeBinomial" else p)
    heads, tails = count * mean, tosses - count * mean  # their marginal likelihood, exactly
    best = xlogy(heads, heads / tosses) + xlogy(tails, tails / tosses)
    return count * family.kl(mean, mu) - best + betaln(heads + 0.5, tails + 0.5) - math.log(math.pi)


@pytest.mark.parametrize("family", oracles.FAMILIES, ids=repr)
def test_intervals_are_the_familys_and_ignore_the_prior(family):
    means, counts = [0.2, 0.7, math.nan], [30, 2.5, 0]
    policy = told(means, counts, family, prior=Prior(0.5, 100))
    np.testing.assert_allclose(policy.intervals(0.9), family.interval(means, counts, 0.9))


@pytest.mark.parametrize("family", oracles.FAMILIES, ids=repr)
@pytest.mark.parametrize("tolerance", [0, 0.05])
@settings(max_examples=25)
@given(st.floats(0.3, 0.9), st.floats(0.2, 0.9999), st.floats(10, 3000), st.floats(10, 3000))
def test_a_rival_leaves_at_the_confidence_that_brute_force_gives(
    family, tolerance, best, share, first, second
):
    policy, rival = told([best, best * share, 0.5], [first, second, 0], family), best * share
    u = np.linspace(rival - tolerance, best, 4001)
    least = np.min(
        log_martingale(family, best, first, u)
        + log_martingale(family, rival, second, u + tolerance)
    )
    for margin, kept in [(-0.02, 2), (0.02, 3)]:
        surprise = least - math.log(2) + margin
        if not 0 < surprise < 25:
            surprise, kept = 3, 2 if surprise > 0 else 3
        assert len(policy.contenders(-math.expm1(-surprise), tolerance)) == kept


@pytest.mark.parametrize("seed", range(4))
def test_samples_part_at_the_confidence_that_brute_force_gives(seed):
    rng = np.random.default_rng(seed)
    first, second = 2 + 5 * rng.beta(9, 6, 120), 2 + 5 * rng.beta(1, 1.5, 250)
    down = Empirical(-first, family=Bounded(-7, -2))
    up = Empirical(second, family=Bounded(2, 7))
    u = np.linspace(up.mean, -down.mean, 2001)
    least = np.min(120 * down.kinf(-u) + 250 * up.kinf(u))
    surprise = least - oracles.regret(120) - oracles.regret(250)
    policy = sampled([first, second], Bounded(2, 7))
    assert policy.contenders(-math.expm1(0.02 - surprise)).tolist() == [0]
    assert policy.contenders(-math.expm1(-0.02 - surprise)).tolist() == [0, 1]


@pytest.mark.parametrize("size", [3, 12, 100, 20_000])
@pytest.mark.parametrize("high", [1, 1.01, 1.49, 1.51, 1000])
@pytest.mark.parametrize("shape", [(10, 30), (0.1, 3), (0.5, 0.5), (1, 2000)])
def test_compression_never_narrows_an_interval(size, high, shape):
    values = high * np.random.default_rng(size).beta(*shape, size)
    (lower,), (upper,) = sampled([values], Bounded(0, high)).intervals()
    exact = Empirical(values, family=Bounded(0, high)).interval()
    assert upper == pytest.approx(exact[1], rel=1e-9)
    assert -1e-12 * high <= exact[0] - lower <= 0.02 * (exact[1] - exact[0])


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: Thompson(3, rng=seed),
        lambda seed: TopTwo(3, rng=seed),
        lambda seed: KLUCB(3, Bounded(), rng=seed),
    ],
)
def test_a_watched_run_keeps_its_promises(make):
    rates, missed, lost = np.array([0.5, 0.5, 0.4]), np.zeros(3), 0
    for seed in range(100):
        policy, outside, gone = make(seed), np.zeros(3, bool), False
        for coin in np.random.default_rng(seed).random(200).tolist():
            arm = policy.select()
            policy.update(arm, coin < rates[arm])
            lower, upper = policy.intervals(0.6)
            outside |= (lower > rates) | (upper < rates)
            gone |= 0 not in policy.contenders(0.6)
        missed, lost = missed + outside, lost + gone
    assert missed.any() and missed.max() <= 40 and lost <= 40


def test_a_lucky_newcomer_brings_no_beaten_arm_back():
    assert told([0.5, 0.1, 1, 0.3], [1000, 1000, 1, 0]).contenders().tolist() == [0, 2, 3]


@pytest.mark.parametrize("family", [Bernoulli(), Bounded()], ids=repr)
@pytest.mark.parametrize("mean", [0, 0.3, 1])
def test_equal_arms_part_only_with_a_tolerance(family, mean):
    policy = told([mean] * 3, [1e6] * 3, family)
    assert policy.contenders().tolist() == [0, 1, 2]
    assert policy.contenders(tolerance=0.01).tolist() == [0]
    assert policy.contenders(tolerance=5).tolist() == [0]


def test_nothing_known_means_nothing_dropped():
    assert KLUCB(0).contenders().tolist() == []
    assert KLUCB(2).contenders().tolist() == [0, 1]
    assert told([0.5], [9]).contenders().tolist() == [0]
    assert np.array_equal(KLUCB(1, Bounded(1, 5)).intervals(), [[1], [5]])
    unbounded = told([1, -5], [1e6, 1e6], Bounded(-math.inf, 1))
    assert unbounded.contenders().tolist() == [0, 1]
    assert unbounded.intervals()[0].tolist() == [-math.inf] * 2


def test_refusals():
    for question in ("intervals", "contenders"):
        with pytest.raises(ValueError, match="forget"):
            getattr(KLUCB(2, forget=klucb.Window(10)), question)()
        with pytest.raises(ValueError, match=r"confidence .* 95"):
            getattr(KLUCB(2), question)(95)
    with pytest.raises(ValueError, match=r"tolerance .* -1"):
        KLUCB(2).contenders(tolerance=-1)
