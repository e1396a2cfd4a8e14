"""How a rule comes to see an arm: through a prior, a discount, and retries after zeros."""

import copy
import io
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from model import INDEX_RULES, PAIRS, RULES, Model

import klucb
from klucb import (
    KLUCB,
    MED,
    Bandit,
    Bernoulli,
    Bounded,
    Discount,
    Exponential,
    Gamma,
    Policy,
    Prior,
    Restart,
    Thompson,
    Window,
    simulate,
)


def play(policy, steps, seed=0):
    arms = []
    for reward in np.random.default_rng(seed).random(steps):
        arms.append(policy.select())
        policy.update(arms[-1], round(reward * 0.9 ** arms[-1], 1))
    return arms


def test_a_prior_forces_no_pull_never_fades_and_never_shows():
    policy = KLUCB(3, prior=Prior(0.1, 1000), rng=0)
    policy.update(1, 1, 50)
    assert policy.select() == 1
    assert policy.counts.tolist() == [0, 50, 0]
    np.testing.assert_equal(policy.means, [np.nan, 1, np.nan])
    plain = KLUCB(3)
    plain.merge(policy)
    np.testing.assert_equal(policy.intervals(), plain.intervals())
    policy.decay(0.5)
    counts = np.array([1000, 1025, 1000])
    expected = Bernoulli().upper(np.array([100, 125, 100]) / counts, math.log(26) / counts)
    np.testing.assert_allclose(policy.indices(), expected, 1e-14)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: KLUCB(prior=Prior(1.5, 1)), ValueError, "prior's mean .* 1.5"),
        (lambda: KLUCB(prior="fitted"), ValueError, "'fitted'"),
        (lambda: KLUCB(prior=(0.5, 2)), TypeError, r"\(0.5, 2\)"),
        (lambda: Thompson(prior=Prior(1, 2)), ValueError, "strictly between 0 and 1"),
        (lambda: KLUCB(forget=0.99), TypeError, "forget .* 0.99"),
        (lambda: KLUCB(forget=Window), TypeError, "forget"),
        (lambda: MED(floor=1.5), ValueError, "floor"),
    ],
)
def test_bad_parts(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("forget", [None, Window(40), Discount(0.9), Restart(explore=1)], ids=repr)
@pytest.mark.parametrize("prior", [None, Prior(0.3, 2), "fit"], ids=repr)
@pytest.mark.parametrize(
    ("rule", "family"),
    [
        *(("plus", Bernoulli()), ("log", Bounded()), ("imed", Exponential())),
        *(("med", Bernoulli()), ("thompson", Bernoulli()), ("npts", Bounded())),
    ],
)
def test_copies_keep_every_part(rule, family, prior, forget):
    if prior == "fit" and family == Exponential():
        family = klucb.Poisson()
    policy, file = RULES[rule](12, family, prior=prior, forget=forget, rng=0), io.BytesIO()
    play(policy, 150)
    policy.save(file)
    twins = [copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))]
    twins.append(Policy.load(io.BytesIO(file.getvalue())))
    expected = play(policy, 200, 1)
    for twin in twins:
        assert (twin.prior, twin.forget, repr(twin)) == (prior, forget, repr(policy))
        assert play(twin, 200, 1) == expected


def test_a_file_of_version_2_still_opens():
    policy = Policy.load(Path(__file__).parents[1] / "data" / "policy-2.npz")
    assert repr(policy) == repr(MED(2, floor=0.25, prior=Prior(0.5, 2), forget=Discount(0.5)))
    assert (policy.counts.tolist(), policy.means.tolist()) == ([0.75, 1], [1 / 3, 1])


@pytest.mark.parametrize("n_arms", [1, 3, 8, 70])
@pytest.mark.parametrize("factor", [0.9, 0.999])
@pytest.mark.parametrize(
    ("rule", "family"),
    [pair for pair in PAIRS if pair[0] in INDEX_RULES and pair[1] == Bernoulli()]
    + [("log", Exponential()), ("plus", klucb.Gaussian(variance=0.1)), ("log", Bounded())],
)
def test_a_discounted_policy_picks_a_largest_index(rule, family, factor, n_arms):
    rng = np.random.default_rng(n_arms)
    policy = RULES[rule](n_arms, family, forget=Discount(factor), rng=0)
    model = Model(rule, family, n_arms)
    for step in range(100 if model.bounded else 400):
        arms = list(range(policy.n_arms))
        for arm in policy.rank(2) if step % 20 == 0 else [policy.select()]:
            model.check_choice(arm, arms)
            arms.remove(arm)
        reward = rng.random() ** (1 + arm % 5) if step % 3 else 1
        policy.update(arm, reward)
        model.decay(factor)
        model.update(arm, reward)
        if step == 80:
            policy.add_arm(), model.add_arm()


@pytest.mark.parametrize("family", [Exponential(), Gamma(shape=3)], ids=repr)
@pytest.mark.parametrize("rule", ["log", "plus", "imed", "med", "thompson"])
def test_an_arm_of_zeros_is_retried_a_logarithmic_number_of_times(rule, family):
    policy = RULES[rule](2, family, rng=0)
    for _ in range(4000):
        arm = policy.select()
        policy.update(arm, float(arm))
    assert policy.counts[0] == math.floor(math.log(4000))


@pytest.mark.parametrize("rule", ["log", "imed", "thompson"])
def test_rounded_durations_do_not_lose_the_best_arm(rule):
    rng = np.random.default_rng(0)
    samples = [rng.exponential(mean, 10_000).round(1) for mean in (1, 0.5)]
    bandit = Bandit.from_samples(samples, Exponential())
    result = simulate(bandit, {"": RULES[rule](0, Exponential())}, 5000, 200, rng=0, workers=1)
    assert result.pulls[""][:, 0].min() > 2500


def test_a_reset_leaves_t_exact():
    policy, fresh = KLUCB(2), KLUCB(2)
    policy.update_many([0, 1], [0.5, 0.2], [1e30, 5])
    policy.reset({0})
    fresh.update(1, 0.2, 5)
    assert policy.indices().tolist() == fresh.indices().tolist()


def test_every_policy_that_version_0_2_pickled_opens():
    stored = pickle.loads((Path(__file__).parents[1] / "data" / "policies-2.pickle").read_bytes())
    assert len({type(policy) for policy, *_ in stored}) == 8
    for policy, description, counts, means in stored:
        assert repr(policy) == description
        assert (policy.counts.tolist(), policy.means.tolist()) == (counts, means)
