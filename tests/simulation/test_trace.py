import io

import numpy as np
import pytest
from environments import Conversions, Follower, Shelf
from players import Diary, Wrapper
from scipy import stats

import klucb
from klucb import IMED, KLUCB, MED, NPTS, Bandit, Bernoulli, Bounded, Thompson, simulate, trace

THREE = Bandit([0.5, 0.6, 0.4])
PIECES = Bandit.piecewise([0, 900], [[0.5, 0.6, 0.4], [0.9, 0.1, 0.2]])
LIST = Bandit.cascade([0.5, 0.2, 0.4], 2)
SHARES = Bandit.from_distributions([stats.beta(2, 3), stats.uniform(), stats.bernoulli(0.3)])


@pytest.mark.parametrize(
    "bandit",
    [
        THREE,
        PIECES,
        LIST,
        SHARES,
        Bandit.slates(THREE.means, [1, 0.5]),
        lambda rng: Bandit(rng.random(3)),
    ],
)
@pytest.mark.parametrize("options", [{}, {"batch": 5, "delay": stats.geom(0.3)}])
@pytest.mark.parametrize("policy", [KLUCB(), IMED(), MED(), Thompson(), Wrapper(MED(3))])
def test_it_is_the_very_run_that_simulate_plays(bandit, policy, options):
    result = simulate(bandit, {"x": policy}, 5000, 3, rng=5, **options)
    story = trace(bandit, policy, 5000, rng=5, run=2, **options)
    pulls = np.bincount(story.arms[~np.isnan(story.rewards)], minlength=3)
    assert np.array_equal(pulls, result.pulls["x"][2])
    assert story.regret == result.regret["x"][2, -1]


@pytest.mark.parametrize("policy", [KLUCB(3), Thompson(3)])
def test_the_policy_is_a_copy_that_has_learnt_every_reward(policy):
    story = trace(THREE, policy, 20_000, rng=np.random.default_rng(0))
    assert np.array_equal(story.policy.counts, np.bincount(story.arms))
    assert story.policy.means == pytest.approx(
        np.bincount(story.arms, story.rewards) / story.policy.counts
    )
    assert not policy.counts.any()
    assert np.array_equal(story.arms, trace(THREE, policy, 20_000, rng=story.seed).arms)


def test_too_long_a_trace_is_refused():
    with pytest.raises(ValueError, match="100,000,000"):
        trace(THREE, KLUCB(), 10**9)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def test_the_plot_ends_at_the_policys_indices(ax):
    story = trace(THREE, KLUCB(), 3000, rng=0)
    assert story.plot(ax, arms=[2, 0]) is ax
    upper, lower, truth, mean = (line.get_ydata()[-1] for line in ax.lines[:4])
    assert (upper, truth) == pytest.approx((story.policy.indices()[2], 0.4))
    assert mean == pytest.approx(story.rewards[story.arms == 2].mean())
    assert Bernoulli().kl(mean, lower) == pytest.approx(Bernoulli().kl(mean, upper))
    assert [label.get_text() for label in ax.figure.axes[1].get_yticklabels()] == ["arm 2", "arm 0"]


@pytest.mark.parametrize("bandit", [THREE, LIST])
@pytest.mark.parametrize("delay", [0, 200])
@pytest.mark.parametrize("policy", [KLUCB(prior=klucb.Prior(0.2, 50)), KLUCB(exploration="plus")])
def test_the_upper_bounds_are_what_the_rule_ranks_by(bandit, policy, delay, ax):
    story = trace(bandit, policy, 1000, rng=0, delay=delay)
    story.plot(ax)
    assert [line.get_ydata()[-1] for line in ax.lines[::4]] == pytest.approx(story.policy.indices())


def test_the_bounds_of_the_pooled_rule_explain_its_choices(ax):
    story = trace(Bandit(np.linspace(0.2, 0.5, 6)), klucb.PooledKLUCB(), 600, rng=0)
    story.plot(ax)
    highest = np.array([line.get_ydata() for line in ax.lines[::4]])[:, 50:-1]
    chosen = highest[story.arms[51:], np.arange(549)]
    assert np.mean(chosen == highest.max(axis=0)) > 0.95


@pytest.mark.parametrize(
    ("bandit", "policy", "horizon"),
    [
        (THREE, KLUCB(), 1),
        (PIECES, Diary([0, 1]), 1000),
        (LIST, IMED(), 50),
        (Bandit.slates([0.5, 0.2, 0.4], [1, 0.3]), Thompson(prior="fit"), 50),
        (Conversions([0.5, 0.2], 99), KLUCB(), 50),
        (Shelf([0.5, 0.2, 0.4], 2), Follower(), 50),
        (SHARES, NPTS(0, Bounded(-np.inf, 1)), 50),
        (Bandit(np.linspace(0, 1, 500)), MED(), 300),
    ],
)
def test_any_run_can_be_drawn(bandit, policy, horizon, ax):
    trace(bandit, policy, horizon, rng=0).plot(ax).figure.savefig(io.BytesIO(), dpi=30)
    assert len(ax.figure.axes[1].images) == min(bandit.n_arms, 6)
