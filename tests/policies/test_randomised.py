"""The randomised rules' choices against their laws."""

import pickle

import numpy as np
import pytest
from model import POSTERIORS
from scipy import stats

import klucb
from klucb import MED, NPTS, Bounded, Prior, Thompson


def assert_same_law(arms, reference, rare_ok=False):
    table = np.array([np.bincount(draws, minlength=4) for draws in (arms, reference)])
    assert rare_ok or table[:, :3].min() > 100
    assert stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > 1e-3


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


@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
@pytest.mark.parametrize("counts", [[0.7, 3, 40], [300, 900, 500], [2, 1e5, 1e12]])
def test_a_large_batch_of_thompson_keeps_its_law(family, counts):
    counts = np.tile(counts, 20)
    means = np.tile([0.3, 0.5, 0.52], 20) if counts[0] < 100 else np.tile([0.5, 0.52, 0.51], 20)
    means[1] += 0.03  # a favourite
    policy = Thompson(60, family, rng=1)
    policy.update_many(range(60), means, counts)
    reference = POSTERIORS[family](counts, counts * means).rvs((8000, 60), random_state=2)
    pulls = np.concatenate([policy.select_many(2000) for _ in range(50)])
    groups = np.where(np.arange(60) == 1, 3, np.arange(60) % 3)
    assert_same_law(groups[pulls], groups[reference.argmax(axis=1)], rare_ok=True)


CONJUGATES = {
    klucb.Bernoulli(): lambda n, s: stats.beta(s, n - s),
    klucb.Binomial(trials=3): lambda n, s: stats.beta(s, 3 * n - s),
    klucb.Poisson(): lambda n, s: stats.gamma(s, scale=1 / n),
    klucb.NegativeBinomial(r=2): lambda n, s: stats.betaprime(s, 2 * n),
}


@pytest.mark.parametrize("family", POSTERIORS, ids=repr)
@pytest.mark.parametrize("prior", [Prior(0.5, 2), Prior(0.2, 0.6)], ids=repr)
@pytest.mark.parametrize("copies", [1, 20])
def test_thompsons_prior_is_the_prior_itself(family, prior, copies):
    counts, totals = np.tile([[0, 1, 6], [0, 1, 4]], copies)
    policy = Thompson(len(counts), family, prior=prior, rng=1)
    policy.update_many(range(len(counts)), totals / np.maximum(counts, 1), counts)
    law = (POSTERIORS | CONJUGATES)[family](
        counts + prior.weight, totals + prior.weight * prior.mean
    )
    reference = law.rvs((20_000 if copies == 1 else 4000, len(counts)), random_state=2).argmax(
        axis=1
    )
    assert_same_law(policy.select_many(50_000) % 3, reference % 3, rare_ok=True)


@pytest.mark.parametrize("counts", [[9, 9, 9], [9, 0, 9]])
def test_meds_floor_is_spread_evenly(counts):
    plain, policy = MED(3), MED(3, floor=0.3, rng=0)
    for each in plain, policy:
        each.update_many(range(3), [0, 0.5, 1], counts)
    expected = 0.1 + 0.7 * plain.probabilities()
    np.testing.assert_allclose(policy.probabilities(), expected, 1e-14)
    np.testing.assert_allclose(policy.probabilities([2, 0]), [0.85, 0.15], 1e-14)
    draws = np.bincount([policy.select() for _ in range(10_000)])
    assert stats.chisquare(draws, 10_000 * expected).pvalue > 1e-3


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


@pytest.mark.parametrize("prior", [None, Prior(0.05, 10)], ids=repr)
def test_thompson_keeps_its_law_from_step_to_step_among_many_arms(prior):
    """Arms change, and are added, between steps. Each step is held against NumPy's draws."""
    rng, policy = np.random.default_rng(0), Thompson(400, prior=prior, rng=0)
    rates = rng.beta(2, 30, 500)
    policy.update_many(range(400), rng.binomial(100, rates[:400]) / 100, [100] * 400)
    (a, b), places = (1, 1) if prior is None else (0.5, 9.5), []
    for step in range(8000):
        counts, totals = policy.counts, policy.counts * policy.means
        estimates = (totals + a) / (counts + a + b)
        chosen = policy.select(), rng.beta(totals + a, counts - totals + b).argmax()
        places.append([(estimates > estimates[arm]).sum() for arm in chosen])
        arm = policy.add_arm() if step % 100 == 0 else rng.integers(policy.n_arms)
        if step % 100 and step % 3 == 1:
            policy.reset([arm := chosen[0]])
        policy.update(arm, rng.binomial(50, rates[arm]) / 50, 50)
    table = [np.histogram(each, [0, 1, 2, 4, 8, 16, 32, 500])[0] for each in np.transpose(places)]
    assert stats.chi2_contingency(table).pvalue > 1e-3


def test_a_copy_of_thompson_goes_on_alike_among_many_arms():
    def play(policy):
        for _ in range(200):
            policy.update(arm := policy.select(), arm % 7 == 0)
            yield arm

    policy = Thompson(1000, prior=Prior(0.1, 10), rng=0)
    list(play(policy))
    assert list(play(pickle.loads(pickle.dumps(policy)))) == list(play(policy))


def test_thompson_ranks_by_one_draw_for_each_arm():
    policy, counts = Thompson(3, rng=0), np.array([2, 400, 400])
    policy.update_many(range(3), [0.5, 0.52, 0.48], counts)
    totals = counts * policy.means
    draws = np.random.default_rng(0).beta(1 + totals, 1 + counts - totals, (200_000, 3))
    expected = np.bincount(np.argsort(-draws)[:, 1]) / 200_000
    seconds = np.bincount([policy.rank(2)[1] for _ in range(5000)])
    assert stats.chisquare(seconds, 5000 * expected).pvalue > 1e-3
    assert seconds[0] < 0.15 * 5000  # a fresh draw for each slot would give a quarter
