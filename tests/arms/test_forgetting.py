"""The three ways to forget, against brute force and against their papers."""

import copy
import io
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr

import klucb
from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bandit,
    Bernoulli,
    Bounded,
    Discount,
    Empirical,
    Exponential,
    Gaussian,
    Poisson,
    Policy,
    Prior,
    Restart,
    Thompson,
    Window,
    simulate,
)
from klucb._input import files

WAYS = [Window(40), Discount(0.97), Restart(delta=0.3, explore=0.5)]
ARMS = st.integers(0, 2)
WEIGHTS = st.sampled_from([1, 1, 1, 1, 0, 0.25, 3, 50])
STEPS = st.lists(
    st.one_of(
        *[st.tuples(st.just("update"), ARMS, st.floats(0, 1), WEIGHTS)] * 12,
        st.tuples(st.just("reset"), ARMS),
        st.tuples(st.just("decay"), st.sampled_from([0, 0.5, 0.9])),
        st.tuples(st.just("copy"), st.booleans()),
    ),
    min_size=30,
    max_size=120,
)


def reloaded(policy):
    policy.save(file := io.BytesIO())
    return Policy.load(io.BytesIO(file.getvalue()))


def check_indices(policy, rows):
    """Against textbook KL-UCB on these rows of arm, reward and weight."""
    arms, rewards, weights = np.reshape(rows, (-1, 3)).T
    counts = np.bincount(arms.astype(int), weights, policy.n_arms)
    np.testing.assert_allclose(policy.counts, counts, rtol=1e-9, atol=1e-90)
    indices, level = policy.indices(), math.log1p(counts.sum())
    for arm in np.flatnonzero(counts > 1e-4):
        sample = Empirical(rewards[arms == arm], weights[arms == arm])
        d = level / sample.count
        upper = sample.upper(d) if policy.family == Bounded() else Bernoulli().upper(sample.mean, d)
        assert policy.means[arm] == pytest.approx(sample.mean, rel=1e-9, abs=1e-300)
        assert indices[arm] == pytest.approx(upper, abs=1e-8)
    assert indices[policy.select()] >= indices.max() - 1e-9


def follow(policy, steps, forget):
    """`forget(rows, arm, reward, weight)` adds to a list of [arm, reward, weight, span]."""
    rows = []
    for step, *arguments in steps:
        if step == "update":
            policy.update(*arguments)
            forget(rows, *arguments)
        elif step == "copy":
            policy = reloaded(policy) if arguments[0] else copy.deepcopy(policy)
        else:
            getattr(policy, step)(arguments if step == "reset" else arguments[0])
            for row in rows:
                row[2] *= row[0] != arguments[0] if step == "reset" else arguments[0]
        check_indices(policy, [row[:3] for row in rows])


@pytest.mark.parametrize("family", [Bernoulli(), Bounded()])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(rounds=st.sampled_from([1, 2, 7, 70]), steps=STEPS)
def test_a_window_holds_the_last_rounds(family, rounds, steps):
    def slide(rows, arm, reward, weight):
        rows += [[arm, reward, 0.25, 0.25] for _ in range(int(4 * weight))]
        del rows[: -4 * rounds]

    follow(KLUCB(3, family, forget=Window(rounds)), steps, slide)


@pytest.mark.parametrize("family", [Bernoulli(), Bounded()])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(factor=st.sampled_from([0.3, 0.9, 0.999, 1]), steps=STEPS)
def test_a_discount_scales_all_counts_before_each_pull(family, factor, steps):
    def discount(rows, arm, reward, weight):
        for _ in range(int(weight)):
            for row in rows:
                row[2] *= factor
            rows.append([arm, reward, 1])

    steps = [step for step in steps if step[-1] != 0.25]
    follow(KLUCB(3, family, forget=Discount(factor)), steps, discount)


def test_a_long_window_of_samples():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.choice(3, 9000, p=[0.9, 0.09, 0.01]), rng.beta(0.5, 2, 9000), np.ones(9000)]
    policy = KLUCB(3, Bounded(), forget=Window(2500))
    for end in range(300, 9001, 300):
        policy.update_many(*rows[end - 300 : end].T)
        check_indices(policy, rows[:end][-2500:])
    policy.update_many(*rows[:7000].T)
    check_indices(policy, rows[4500:7000])


def test_a_huge_reward_leaves_no_trace():
    policy = KLUCB(1, Gaussian(variance=1), forget=Window(3))
    for reward in 0.5, 1e30, 0.25, 0.5, 0.75:
        policy.update(0, reward)
    assert policy.means[0] == 0.5


def test_fractions_of_a_round_add_up():
    for forget in Window(3), Discount(0.9):
        parts, whole = KLUCB(2, forget=forget), KLUCB(2, forget=forget)
        for arm in 0, 1, 1, 1:
            whole.update(arm, 1)
            for _ in range(10):
                parts.update(arm, 1, 0.1)
        np.testing.assert_allclose(parts.counts, whole.counts, rtol=1e-12)


def binary(x, y):
    return rel_entr(x, y) + rel_entr(1 - x, 1 - y)


# A family, its divergence, and its rewards around a mean in (0, 1).
TESTS = [
    (Bernoulli(), binary, lambda rng, m: 1.0 * (rng.random(len(m)) < m)),
    (Poisson(), lambda x, y: rel_entr(x, y) - x + y, lambda rng, m: rng.poisson(3 * m)),
    (Exponential(), lambda x, y: x / y - 1 - np.log(x / y), lambda rng, m: rng.exponential(m)),
    (Gaussian(variance=0.1), lambda x, y: (x - y) ** 2 / 0.2, lambda rng, m: rng.normal(m, 0.3)),
    (
        Bounded(1, 5),
        lambda x, y: binary((x - 1) / 4, (y - 1) / 4),
        lambda rng, m: 1 + rng.binomial(4, m),
    ),
]


def has_changed(rewards, kl, delta):
    n, splits = len(rewards), np.arange(1, len(rewards))
    before = np.cumsum(rewards)[:-1] / splits
    after = np.cumsum(rewards[::-1])[-2::-1] / (n - splits)
    mean = np.mean(rewards)
    statistics = splits * kl(before, mean) + (n - splits) * kl(after, mean)
    return statistics.max(initial=0) >= math.log(n**1.5 / delta)


@pytest.mark.parametrize(("family", "kl", "draw"), TESTS, ids=[repr(test[0]) for test in TESTS])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), delta=st.sampled_from([0.01, 0.9]))
def test_a_restart_comes_when_any_split_reaches_the_threshold(family, kl, draw, seed, delta):
    rng = np.random.default_rng(seed)
    arms = rng.integers(0, 2, 1500)
    means = np.repeat(rng.permutation([0.02, 0.2, 0.5, 0.6, 0.95]), 300)
    policy, history, restarts = KLUCB(2, family, forget=Restart(delta=delta)), [[], []], 0
    for at, (arm, reward) in enumerate(zip(arms, draw(rng, means), strict=True)):
        policy.update(arm, reward)
        history[arm].append(reward)
        if has_changed(history[arm], kl, delta):
            history, restarts = [[], []], restarts + 1
        if at == 700:
            policy.reset([0])
            history[0] = []
        policy = reloaded(policy) if at % 200 == 0 else policy
        assert policy.counts.tolist() == list(map(len, history))
    assert restarts >= 2


@pytest.mark.timeout(30)
def test_rewards_that_are_all_on_the_hull_take_linear_time():
    policy, n = KLUCB(1, Bounded(), forget=Restart()), 10**6
    policy.update_many(np.zeros(n, int), np.linspace(0.5, 0.503, n))
    assert policy.counts[0] == n


def test_rounded_durations_do_not_restart():
    policy = KLUCB(1, Exponential(), forget=Restart())
    policy.update_many([0] * 5000, np.random.default_rng(0).exponential(1, 5000).round(1))
    assert policy.counts[0] == 5000


def test_a_change_is_seen_without_a_least_reward():
    rewards = -100 * np.random.default_rng(0).random(2000)
    policy = KLUCB(1, Bounded(-math.inf, 0), forget=Restart())
    policy.update_many([0] * 2000, rewards)
    assert policy.counts[0] == 2000
    policy.update_many([0] * 200, rewards[:200] / 10)
    assert policy.counts[0] < 200


@pytest.mark.parametrize("horizon", [None, 20_000])
def test_the_share_of_forced_rounds_goes_to_the_arms_in_turn(horizon):
    policy = KLUCB(4, Gaussian(variance=1e-6), forget=Restart(explore=0.5, horizon=horizon))
    for _ in range(20_000):
        arm = policy.select()
        policy.update(arm, arm == 0)
    rounds = np.maximum(np.arange(1, 20_001), horizon or 0)
    expected = np.minimum(0.5 * np.sqrt(4 * np.log(rounds) / rounds), 1).sum() / 4
    np.testing.assert_allclose(policy.counts[1:], expected, atol=2)


FAMILIES = [
    Bernoulli(),
    klucb.Binomial(trials=2),
    Poisson(),
    Exponential(),
    klucb.Gamma(shape=2),
    klucb.NegativeBinomial(r=2),
    Gaussian(variance=0.05),
    Bounded(),
    Bounded(-math.inf, 1),
]


def play(policy, rng, means, rounds):
    arms = []
    for _ in range(rounds):
        arms.append(policy.select())
        policy.update(arms[-1], means[arms[-1]] * rng.uniform(0.9, 1))
    return arms


@pytest.mark.parametrize("forget", WAYS, ids=repr)
@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_every_policy_follows_a_change_and_is_saved_whole(forget, family):
    for kind in KLUCB, IMED, MED, NPTS if isinstance(family, Bounded) else Thompson:
        for prior in None, Prior(0.5, 1):
            rng = np.random.default_rng(0)
            policy = kind(2, family, prior=prior, forget=forget, rng=1)
            play(policy, rng, [0.95, 0.1], 500)
            play(policy, rng, [0.1, 0.95], 333)
            twins = reloaded(policy), pickle.loads(pickle.dumps(policy)), copy.deepcopy(policy)
            arms = play(policy, copy.deepcopy(rng), [0.1, 0.95], 150)
            assert np.mean(arms) > 0.65
            for twin in twins:
                assert twin.forget == forget
                assert play(twin, copy.deepcopy(rng), [0.1, 0.95], 150) == arms


@pytest.mark.parametrize("forget", WAYS, ids=repr)
def test_arms_can_be_added_but_histories_cannot_be_merged(forget):
    policy = KLUCB(0, Bounded(), forget=forget)
    for arm in range(30):
        assert policy.add_arm() == arm
        policy.update(arm, 0.5)
    assert policy.means.tolist() == pytest.approx([0.5] * 30)
    with pytest.raises(ValueError, match="forgets"):
        policy.merge(KLUCB(30, Bounded()))


@pytest.mark.parametrize("forget", [WAYS[0], WAYS[2]], ids=repr)
def test_nonsense_in_a_file_is_refused_or_harmless(forget):
    policy, refused = KLUCB(2, Bounded(), forget=forget), 0
    play(policy, np.random.default_rng(0), [0.5, 0.4], 50)
    policy.save(file := io.BytesIO())
    with files.reading(io.BytesIO(file.getvalue()), "klucb policy") as (header, arrays):
        pass
    for name in [name for name in arrays if name.startswith("memory_")]:
        array = arrays[name]
        for bad in array[:-1], array.T, -array, array * 1e9, array * np.nan, array + 0.5:
            files.write(file := io.BytesIO(), "klucb policy", header, arrays | {name: bad})
            try:
                play(Policy.load(io.BytesIO(file.getvalue())), np.random.default_rng(0), [1, 1], 99)
            except ValueError:
                refused += 1
    assert refused >= 8


@pytest.mark.parametrize("forget", WAYS, ids=repr)
def test_files_of_version_2_still_open(forget):
    """Each was saved after the first 60 of these rows."""
    arms, rewards = np.arange(120) % 2, np.arange(120) % 7 / 20 + 0.65 * (np.arange(120) < 70)
    name = f"{type(forget).__name__.lower()}-2.npz"
    stored, fresh = Policy.load(Path(__file__).parents[1] / "data" / name), KLUCB(2, forget=forget)
    stored.update_many(arms[60:], rewards[60:])
    fresh.update_many(arms, rewards)
    assert stored.forget == forget
    assert stored.counts.sum() < 60
    np.testing.assert_allclose([stored.counts, stored.means], [fresh.counts, fresh.means])


def test_they_are_values():
    names = {"Window": Window, "Discount": Discount, "Restart": Restart}
    for forget in WAYS:
        assert {eval(repr(forget), names), pickle.loads(pickle.dumps(forget))} == {forget}
    assert Window(1e3) == Window(1000) != Window(1001)
    for kind, name, values in [
        (Window, "rounds", [0, -1, 2.5, "3", None]),
        (Discount, "factor", [0, 1.5, math.nan, "0.9"]),
        (Restart, "delta", [0, 2, math.nan]),
        (Restart, "explore", [-1, math.inf]),
        (Restart, "horizon", [0, 2.5]),
    ]:
        for value in values:
            with pytest.raises((ValueError, TypeError), match=name):
                kind(**{name: value})


T = 5000
PROBLEMS = [
    [(0.9, 0.5, 0.3), (0.9, 0.2, 0.3), (0.1, 0.2, 0.3), (0.1, 0.7, 0.3), (0.1, 0.7, 0.5)],
    [(0.9, 0.5, 0.4), (0.7, 0.4, 0.5), (0.5, 0.3, 0.6), (0.3, 0.2, 0.7), (0.1, 0.1, 0.8)],
]


def regrets(forget):
    bandits = [Bandit.piecewise(range(0, T, T // 5), means) for means in PROBLEMS]
    results = [simulate(bandit, KLUCB(forget=forget), T, 500, rng=0) for bandit in bandits]
    return np.array([result.regret["KLUCB"][:, -1].mean() for result in results])


@pytest.mark.parametrize(
    ("forget", "published"),
    [
        (None, (270, 162)),
        (Window(round(2 * math.sqrt(T * math.log(T) / 4))), (186, 182)),
        (Discount(1 - math.sqrt(4 / T) / 4), (216, 218)),
        (Restart(delta=T**-0.5, explore=1, horizon=T), (199, 209)),
    ],
    ids=repr,
)
def test_the_regrets_of_besson_et_al(forget, published):
    np.testing.assert_allclose(regrets(forget), published, rtol=0.05)


def test_the_defaults_beat_the_papers_setting():
    assert math.sqrt(np.prod(regrets(Restart()) / (199, 209))) <= 0.6


def test_the_defaults_notice_when_a_poor_arm_becomes_the_best():
    bandit = Bandit.piecewise([0, 20_000], [(0.6, 0.5, 0.05), (0.6, 0.5, 0.95)])
    policies = {"plain": KLUCB(), "restart": KLUCB(forget=Restart())}
    pulls = simulate(bandit, policies, 60_000, 20, rng=0).pulls
    missed = {name: 40_000 - pulls[name][:, 2] for name in policies}
    assert missed["restart"].max() < missed["plain"].mean()
    assert missed["restart"].mean() < missed["plain"].mean() / 2
