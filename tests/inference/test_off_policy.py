"""Off-policy estimates: against their martingales, on learning logs, and beside a peer."""

import math
import pickle

import numpy as np
import oracles
import pytest
from scipy.special import logsumexp

from klucb import MED, Bounded, Empirical, Recommender, evaluate

RATES = np.array([0.3, 0.2, 0.1])
TARGETS = np.array([[1, 0, 0], [0, 0, 1], [1 / 3, 1 / 3, 1 / 3]])


def med_log(rows, seed):
    """Arms, rewards and propensities of a policy that learns after every 25 rows."""
    rng, policy, parts = np.random.default_rng(seed), MED(3), []
    policy.update_many([0, 1, 2], [0.5] * 3)
    for _ in range(rows // 25):
        chances = 0.99 * policy.probabilities() + 0.01 / 3
        arms = chances.cumsum().searchsorted(rng.random(25))
        rewards = rng.random(25) < RATES[arms]
        policy.update_many(arms, rewards)
        parts.append((arms, rewards, chances[arms]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def log_martingale(values, mu):
    places = np.arange(-12, 16, 0.5)
    shifts, shares = np.exp(places)[:, None], 1 / (4 + (places - 1.5) ** 2)
    return logsumexp(np.log((shifts + values) / (shifts + mu)).sum(1), b=shares / shares.sum())


@pytest.mark.parametrize("rows", [60, 3000, 70_000])
def test_each_end_is_where_its_martingale_reaches_the_threshold(rows):
    rng = np.random.default_rng(rows)
    chance = rng.uniform(0.02, 0.98, rows)
    shown = rng.random(rows) < chance
    propensities, rewards = np.where(shown, chance, 1 - chance), rng.beta(1, 2, rows) ** 2
    found = evaluate(7 * rewards, propensities, shown, high=7, confidence=0.9)
    w = shown / propensities
    assert log_martingale(w * rewards, found.lower / 7) == pytest.approx(math.log(20), abs=1e-6)
    assert log_martingale(w - w * rewards, 1 - found.upper / 7) == pytest.approx(math.log(20))
    assert found.value == pytest.approx(7 * np.average(rewards, weights=w))
    assert found.effective_size == pytest.approx(w.sum() ** 2 / (w @ w))


@pytest.mark.filterwarnings("ignore:target / propensities")
def test_a_growing_log_of_a_learning_policy_is_covered():
    misses = np.zeros(len(TARGETS))
    for seed in range(100):
        arms, rewards, propensities = med_log(2000, seed)
        for i, target in enumerate(TARGETS):
            looks = [
                evaluate(rewards[:n], propensities[:n], target[arms[:n]], confidence=0.8)
                for n in np.geomspace(5, 2000, 40).astype(int)
            ]
            misses[i] += any(not look.lower <= target @ RATES <= look.upper for look in looks)
    assert misses.any() and misses.max() <= 20


@pytest.mark.parametrize("rows", [200, 2000, 20_000])
def test_it_is_narrower_than_vw_estimators(rows):
    cs = pytest.importorskip("estimators.bandits.cs")
    arms, rewards, propensities = med_log(rows, 0)
    for target in TARGETS[:, arms]:
        peer = cs.Interval()
        for row in zip(propensities.tolist(), rewards.tolist(), target.tolist(), strict=True):
            peer.add_example(*row)
        found, (lower, upper) = evaluate(rewards, propensities, target), peer.get()
        assert found.upper - found.lower < upper - lower


@pytest.mark.parametrize("rows", [113, 1275, 100_000])
def test_it_is_narrower_than_the_worst_case_regret_allows(rows):
    rng = np.random.default_rng(1)
    w = rng.choice([0, 2, 1000], rows, p=[0.549, 0.4509018, 9.82e-5])
    rewards = rng.random(rows) < 0.4
    found, d = evaluate(rewards, 1e-3, w * 1e-3), (math.log(40) + oracles.regret(rows)) / rows
    below = Bounded(-math.inf, 0)
    assert -Empirical(-w * rewards, family=below).upper(d) < found.lower < 0.4
    assert 1 + Empirical(-w * ~rewards, family=below).upper(d) > found.upper > 0.4


@pytest.mark.parametrize("log", [([], [], []), ([1, 0], [0.5, 0.5], [0, 0])])
def test_a_log_that_says_nothing(log):
    value, *rest = evaluate(*log, high=3)
    assert math.isnan(value) and rest == [0, 3, 0]


def test_a_log_cut_down_to_the_matching_rows_is_noticed():
    with pytest.warns(UserWarning, match="averages 4, and should average 1"):
        assert evaluate([0, 1] * 500, 0.25, 1)[:3] == (0.5, 0, 1)


@pytest.mark.parametrize(
    ("column", "name", "bad"),
    [(1, "propensity", bad) for bad in (0, -0.5, 1.5, math.nan)]
    + [(0, "reward", 2), (0, "reward", -1), (2, "target", 1.5)],
)
def test_a_bad_value_is_refused_with_its_row(column, name, bad):
    log = np.full((3, 100), 0.5)
    log[column, 41] = bad
    with pytest.raises(ValueError, match=f"^{name} must be .* in row 41$"):
        evaluate(*log)


def test_columns_are_paired_by_label_and_masked_rows_are_left_out():
    pd = pytest.importorskip("pandas")
    log = np.random.default_rng(2).uniform(0.4, 0.6, (3, 200))
    rewards, propensities, target = map(pd.Series, log)
    assert evaluate(rewards, propensities[::-1], target) == evaluate(*log)
    masked = np.ma.array(log[0], mask=np.arange(200) >= 150)
    assert evaluate(masked, log[1], log[2]) == evaluate(*log[:, :150])
    with pytest.raises(ValueError, match="200"):
        evaluate(log[0], log[1, :3], log[2])


def test_an_estimate_that_an_earlier_release_pickled_opens():
    old = (
        b"ccopy_reg\n_reconstructor\np0\n(cklucb.inference.off_policy\nEstimate\np1\n"
        b"c__builtin__\ntuple\np2\n(F1.0\nF0.00046133496100369913\nF1.0\nF1.0\ntp3\ntp4\nRp5\n."
    )
    assert pickle.loads(old) == pytest.approx(evaluate([1, 0], [0.5, 0.4], [1, 0]))


def spending(rows, rng):
    """A uniform log of three actions, in which few buy, and for far less than the most."""
    shown = rng.integers(3, size=rows) == 0
    return (rng.random(rows) < 0.02) * rng.uniform(20, 60, rows), shown


@pytest.mark.parametrize("propensities", [1 / 3, np.full(30_000, 1 / 3, np.float32)])
def test_one_known_propensity_bounds_the_weights(propensities):
    spent, shown = spending(30_000, np.random.default_rng(3))
    found = evaluate(spent, propensities, shown, high=500)
    assert 0.8 < found.upper < Empirical(3 * shown * spent, family=Bounded(0, 1500)).interval()[1]
    assert log_martingale(1 - shown * spent / 500, 1 - found.upper / 1500) == pytest.approx(
        math.log(80), abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:target / propensities")
def test_the_known_bound_covers_a_growing_log():
    rng, misses = np.random.default_rng(4), 0
    for _ in range(200):
        spent, shown = spending(8000, rng)
        looks = [
            evaluate(spent[:n], 1 / 3, shown[:n], high=60, confidence=0.2)
            for n in 8000 >> np.arange(6)
        ]
        misses += any(look.upper < 0.8 for look in looks)
    assert 0 < misses <= 0.4 * 200


def test_a_propensity_that_only_happens_to_be_steady_bounds_nothing():
    # An action with the chance 0.0001 has yet to be seen, and the target gives it 5%.
    assert evaluate([0] * 2000, [0.9999] * 2000, 0.95).upper > 0.05


def test_slates_count_whole_and_their_slots_are_noticed():
    rates = {"a": 0.2, "b": 0.12, "c": 0.1}
    rng, recommender = np.random.default_rng(5), Recommender(rates, MED(floor=0.9, rng=0))
    slots = [shown for _ in range(20_000) for shown in recommender.recommend(2)]
    clicks = rng.random(len(slots)) < [rates[shown.item] for shown in slots]
    chances = np.array([shown.propensity for shown in slots])
    matches = np.array([shown.item == "ab"[shown.position] for shown in slots])
    with pytest.warns(UserWarning, match=r"averages 0\.8.* slots of slates"):
        evaluate(clicks, chances, matches)
    clicks, chances, matches = (column.reshape(-1, 2) for column in (clicks, chances, matches))
    found = evaluate(clicks.sum(1), chances.prod(1), matches.all(1), high=2)
    assert found.lower < 0.32 < found.upper and found.value == pytest.approx(0.32, abs=0.02)


def test_a_target_that_leaves_the_log_keeps_a_wide_interval():
    with pytest.warns(UserWarning, match="averages 0.5, and should average 1"):
        assert evaluate([0] * 1000, 0.5, [0.5, 0] * 500).upper > 0.5
