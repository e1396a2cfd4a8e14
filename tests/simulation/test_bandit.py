"""Each kind of bandit, and what it is made from."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from players import Diary, Fixed, Stubborn
from scipy import stats

import klucb
from klucb import IMED, KLUCB, Bandit, Bounded, Thompson, simulate, trace

P1 = [(0.9, 0.5, 0.3), (0.9, 0.2, 0.3), (0.1, 0.2, 0.3), (0.1, 0.7, 0.3), (0.1, 0.7, 0.5)]


@given(st.sets(st.integers(1, 1500), max_size=30), st.integers(0, 99), st.sampled_from([1, 7]))
def test_piecewise_regret_is_against_each_rounds_best(changes, seed, batch):
    starts = [0, *sorted(changes)]
    means = np.random.default_rng(seed).random((len(starts), 3)).round(1)
    bandit, options = Bandit.piecewise(starts, means), {"rng": seed, "batch": batch}
    arms = trace(bandit, KLUCB(), 1200, **options).arms
    by_round = np.repeat(means, np.diff([*starts, 2000]), axis=0)[:1200]
    gaps = by_round.max(axis=1) - by_round[np.arange(1200), arms]
    result = simulate(bandit, KLUCB(), 1200, 1, **options)
    assert result.regret["KLUCB"][0] == pytest.approx(gaps.cumsum()[result.times - 1])
    assert result.summary()["best_arm_share"] == pytest.approx(np.mean(gaps == 0))


@pytest.mark.parametrize("family", [klucb.Poisson(), klucb.Gaussian(variance=1)], ids=repr)
def test_a_piece_has_its_own_means_from_its_start(family):
    sharp = trace(Bandit.piecewise([0, 3, 4], [[0], [1], [0]]), Fixed(0), 6)
    assert sharp.rewards.tolist() == [0, 0, 0, 1, 0, 0]
    bandit = Bandit.piecewise([0, 5000], [[9, 1], [2, 5]], family)
    rewards = trace(bandit, Fixed(1), 10**4, rng=0).rewards
    assert rewards.reshape(2, -1).mean(axis=1) == pytest.approx([1, 5], abs=0.2)


def test_pieces_that_change_nothing_give_the_plain_bandits_numbers():
    bandits = Bandit.piecewise([0, 9, 777], [[0.3, 0.5]] * 3), Bandit([0.3, 0.5])
    pieces, plain = (simulate(b, [KLUCB(), IMED(), Thompson()], 30_000, 3, rng=0) for b in bandits)
    np.testing.assert_equal(pieces.regret, plain.regret)


@pytest.mark.parametrize(
    ("bandit", "policy", "horizon", "runs", "published"),
    [
        (Bandit.piecewise(range(0, 5000, 1000), P1), KLUCB(), 5000, 500, 270),
        (Bandit.cascade([0.2] * 2 + [0.05] * 14, 2), KLUCB(loglog=3), 100_000, 40, 357.9),
    ],
    ids=["Besson et al. 2022", "Kveton et al. 2015"],
)
def test_published_regrets(bandit, policy, horizon, runs, published):
    result = simulate(bandit, policy, horizon, runs, rng=0)
    assert result.summary()["mean"][0] == pytest.approx(published, rel=0.05)
    assert math.isnan(result.lai_robbins)
    assert "Robbins" not in str(result)


def test_a_list_is_read_down_to_the_first_click():
    bandit = Bandit.cascade([0.5, 0.1, 0.3, 0.4], 3)
    story = trace(bandit, Diary([[1, 2, 0]]), 20_000, rng=0)
    read = ~np.isnan(story.rewards)
    assert read.mean(axis=0) == pytest.approx([1, 0.9, 0.9 * 0.7], abs=0.01)
    assert np.array_equal(read[:, 1:], story.rewards[:, :-1] == 0)
    assert [told[1:] for told in story.policy.told] == list(
        zip(story.arms[read], story.rewards[read], strict=True)
    )
    assert story.regret == pytest.approx(20_000 * (0.9 - 0.6) * 0.7 * 0.5)
    for best in [0, 2, 3], [3, 0, 2], [2, 3, 0]:
        assert trace(bandit, Fixed(best), 100).regret == 0


class ByHand(KLUCB):
    def update(self, arm, reward):
        super().update(arm, reward)


@pytest.mark.parametrize("policy", [KLUCB(), ByHand()])
def test_on_a_cascade_t_counts_lists(policy):
    story = trace(Bandit.cascade([0.3, 0.1, 0.2, 0.05, 0.15], 3), policy, 400, rng=0)
    counts, totals = np.zeros((2, 5))
    for t, (arms, rewards) in enumerate(zip(story.arms, story.rewards, strict=True), 1):
        if counts.all():
            indices = klucb.Bernoulli().upper(totals / counts, math.log(t) / counts)
            assert indices[arms] == pytest.approx(np.sort(indices)[:-4:-1])
        counts[arms] += ~np.isnan(rewards)
        totals[arms] += rewards == 1


def test_each_run_gets_its_own_bandit_and_each_policy_the_same():
    def make(rng):
        return Bandit([rng.random(), 1])

    result = simulate(make, {"a": Fixed(0), "b": IMED(), "c": Fixed(0)}, 10, 300, rng=0)
    assert stats.kstest(result.means[:, 0], "uniform").pvalue > 0.01
    assert result.regret["a"][:, -1] == pytest.approx(10 * (1 - result.means[:, 0]))
    assert np.array_equal(result.regret["a"], result.regret["c"])
    assert np.array_equal(simulate(make, IMED(), 10, 7, rng=0).means, result.means[:7])
    assert (result.bandit, math.isnan(result.lai_robbins)) == ("make", True)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_newer_scipy_distributions():
    family = Bounded(0, 3)
    new = [stats.Uniform(a=0, b=1), stats.Binomial(n=3, p=0.2), stats.Uniform(a=0, b=1) * 2 + 1]
    bandit = Bandit.from_distributions(new, family)
    old = Bandit.from_distributions(
        [stats.uniform(), stats.binom(3, 0.2), stats.uniform(1, 2)], family
    )
    assert bandit.lai_robbins() == pytest.approx(old.lai_robbins())
    assert bandit.reward_range == (0, 3)
    rewards = [trace(bandit, Fixed(2), 5000, rng=0).rewards for _ in range(2)]
    assert np.array_equal(*rewards)
    assert stats.kstest(rewards[0], stats.uniform(1, 2).cdf).pvalue > 0.01


def test_samples_as_users_hold_them():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    log = pandas.DataFrame({"arm": [1, 0, 1, 0, 1], "stars": [5, 1, 4, 2, 3]})
    masked = np.ma.masked_equal([[1, 2, 0], [5, 4, 3]], 0)
    expected = trace(
        Bandit.from_samples([[1, 2], [5, 4, 3]], Bounded(1, 5)), Diary([0, 1]), 50, rng=0
    )
    for samples in [
        log.groupby("arm")["stars"],
        log.groupby("arm"),
        log.groupby("arm")["stars"].apply(list),
        masked,
        list(masked),
        {"a": arrow.array([1, 2]), "b": arrow.chunked_array([[5], [4, 3]])},
        (np.array(sample, np.uint8) for sample in ([1, 2], [5, 4, 3])),
    ]:
        story = trace(Bandit.from_samples(samples, Bounded(1, 5)), Diary([0, 1]), 50, rng=0)
        assert np.array_equal(story.rewards, expected.rewards)
    frame = pandas.DataFrame({"a": [0.1, 0.3], "b": [0.5, 0.7]})
    assert Bandit.from_samples(frame).means == pytest.approx([0.2, 0.6])
    assert Bandit(frame[["b"]]).means.tolist() == [0.5, 0.7]
    assert Bandit.piecewise(pandas.Series([0, 5]), frame).means.tolist() == frame.values.tolist()


def test_a_bandit_keeps_its_own_copy_and_pickles():
    means = np.array([[0.1, 0.2], [0.4, 0.3]])
    bandits = Bandit(means[0]), Bandit.piecewise([0, 5], means.T), Bandit.cascade(means[1], 1)
    before = [simulate(bandit, IMED(), 50, 2, rng=0).regret for bandit in bandits]
    means[:] = 0
    for copies in bandits, pickle.loads(pickle.dumps(bandits)):
        np.testing.assert_equal([simulate(b, IMED(), 50, 2, rng=0).regret for b in copies], before)


LIST = Bandit.cascade([0.1, 0.2, 0.3], 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Bandit(np.ma.masked_equal([0.1, 0], 0)), ValueError, "mask"),
        (lambda: Bandit({0.1, 0.2}), TypeError, "means"),
        (lambda: Bandit.from_samples({"a": [0.5], "b": [1, None]}), ValueError, "'b'.* row 1"),
        (lambda: Bandit.from_samples([]), ValueError, "empty"),
        (lambda: Bandit.from_samples([0.1, 0.2]), TypeError, "arm 0"),
        (lambda: Bandit.from_distributions([stats.beta]), TypeError, "parameters"),
        (lambda: Bandit.from_distributions([stats.beta([1, 2], 1)]), ValueError, "arrays"),
        (lambda: Bandit.from_distributions([stats.beta(-1, 1)]), ValueError, "not valid"),
        (lambda: Bandit.piecewise([1], [[0.5]]), ValueError, "begin with 0"),
        (lambda: Bandit.piecewise([0, 4, 4], [[0.5]] * 3), ValueError, "4 follows 4"),
        (lambda: Bandit.piecewise([0, 0.5], [[0.5]] * 2), ValueError, "whole"),
        (lambda: Bandit.piecewise([0, 4], [0.5, 0.2]), ValueError, "pieces x arms"),
        (lambda: Bandit.piecewise([0, 4], [[0.5], [2]]), ValueError, "got 2"),
        (lambda: Bandit.cascade([0.5], 2), ValueError, "slots"),
        (lambda: simulate(LIST, Fixed([0]), 9), ValueError, r"1 arms for rank\(2\)"),
        (lambda: simulate(LIST, Fixed([1, 1]), 9), ValueError, "twice"),
        (lambda: simulate(LIST, Fixed([1, 3]), 9), IndexError, "arm 3"),
        (lambda: simulate(LIST, Stubborn(), 9), TypeError, "rank"),
        (lambda: simulate(lambda rng: [0.5], IMED(), 9), TypeError, "must give a Bandit"),
        (lambda: simulate(lambda rng: 1 / 0, IMED(), 9), ZeroDivisionError, "bandit of run 0"),
        (
            lambda: simulate(lambda rng: Bandit([0.5] * rng.integers(1, 9)), IMED(), 9),
            ValueError,
            "same number of arms",
        ),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_policy_carries_its_t_on_to_the_next_cascade():
    policy = klucb.IndexPolicy(lambda means, counts, t: means + t)
    for _ in range(2):
        policy = trace(LIST, policy, 50, rng=0).policy
    assert policy.indices() - policy.means == pytest.approx(101)


@pytest.mark.parametrize(
    ("forget", "delay", "t"), [(None, 30, 1 + 70), (klucb.Window(20), 0, 1 + 10)]
)
def test_t_counts_the_lists_that_a_policy_knows_of(forget, delay, t):
    policy = klucb.IndexPolicy(lambda means, counts, t: 0 * means + t, forget=forget)
    story = trace(Bandit.cascade([0, 0], 2), policy, 100, rng=0, delay=delay)
    assert story.policy.indices() == pytest.approx(t)


def test_labelled_pieces_are_paired_by_label():
    pd = pytest.importorskip("pandas")
    means = pd.DataFrame([[0.1, 0.2], [0.3, 0.4]], index=["late", "early"])
    bandit = Bandit.piecewise(pd.Series({"early": 0, "late": 5}), means)
    assert bandit.means.tolist() == [[0.3, 0.4], [0.1, 0.2]]
