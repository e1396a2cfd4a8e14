"""What earlier releases simulated and stored."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import klucb
from klucb import IMED, KLUCB, Bandit, simulate

DATA = Path(__file__).parents[1] / "data"
MEANS = [0.3, 0.5, 0.45, 0.1]
BANDITS = {
    "bernoulli": Bandit(MEANS),
    "binomial": Bandit(MEANS, klucb.Binomial(trials=3)),
    "poisson": Bandit(MEANS, klucb.Poisson()),
    "gamma": Bandit(MEANS, klucb.Gamma(shape=2)),
    "gaussian": Bandit(MEANS, klucb.Gaussian(variance=0.5)),
    "samples": Bandit.from_samples([[0, 0.3, 1], [0.1, 0.9], [0.2]], klucb.Bernoulli()),
    "scipy": Bandit.from_distributions([stats.uniform(0, m) for m in MEANS], klucb.Bernoulli()),
}


def numbers(bandit):
    family = bandit.family
    policies = {"log": KLUCB(0, family), "plus": KLUCB(0, family, exploration="plus")}
    found = []
    for horizon, seed in (60, 0), (200_000, 2**130 + 5):
        result = simulate(bandit, policies | {"imed": IMED(0, family)}, horizon, 3, rng=seed)
        found += [pulls.tolist() for pulls in result.pulls.values()]
        found += [regret[:, [30, -2, -1]].tolist() for regret in result.regret.values()]
    return found


@pytest.mark.parametrize("name", BANDITS)
def test_a_seed_gives_the_very_same_numbers(name):
    assert numbers(BANDITS[name]) == json.loads((DATA / "simulations-1.json").read_text())[name]


def test_pickles_of_version_1_open():
    result, *bandits = pickle.loads((DATA / "simulation-1.pickle").read_bytes())
    fresh = [Bandit([0.25, 0.5]), Bandit.from_samples([[0, 0, 0, 1], [0, 1]])]
    for old, new in zip(bandits, fresh, strict=True):
        assert (old.lai_robbins(), old.reward_range) == (new.lai_robbins(), new.reward_range)
        ran = [simulate(each, KLUCB(), 20, 2, rng=11) for each in (old, new)]
        np.testing.assert_equal(*map(vars, ran))
    expected = simulate(fresh[0], KLUCB(), 20, 2, rng=11)
    np.testing.assert_equal(result.summary(), expected.summary())
    assert (result.stopped, result.version, str(result)) == ({}, "0.1.0", str(expected))
    assert result.combine(simulate(fresh[0], IMED(), 20, 2, rng=11)).seed == 11


def test_version_2_opens():
    result, *bandits = pickle.loads((DATA / "simulation-2.pickle").read_bytes())
    np.testing.assert_equal(vars(klucb.Result.load(DATA / "result-2.npz")), vars(result))
    assert (result.until, result.delay, result.times.tolist()) == (0.9, 1, [10, 40])
    assert result.stopped["TopTwo"].tolist() == [21, 13]
    gaps = result.means.max() - result.means[result.answers["TopTwo"]]
    assert (result.simple_regret["TopTwo"].tolist(), result.tolerance) == (gaps.tolist(), 0)
    fresh = [
        Bandit([0.25, 0.5]),
        Bandit.from_samples([[0, 0, 0, 1], [0, 1]]),
        Bandit.piecewise([0, 9], [[0.1, 0.2], [0.4, 0.3]]),
        Bandit.cascade([0.1, 0.2, 0.3], 2),
    ]
    for pair in zip(bandits, fresh, strict=True):
        np.testing.assert_equal(*(vars(simulate(each, KLUCB(), 20, 2, rng=11)) for each in pair))


def test_a_trace_of_version_2_opens():
    old = pickle.loads((DATA / "trace-2.pickle").read_bytes())
    new = klucb.trace(Bandit.cascade([0.1, 0.2, 0.3], 2), KLUCB(), 20, rng=11)
    for name in "arms", "rewards", "observations", "regret":
        np.testing.assert_equal(getattr(old, name), getattr(new, name))
    assert old.plot(pytest.importorskip("matplotlib.figure").Figure().subplots()).lines


def test_version_3_opens():
    result = klucb.Result.load(DATA / "result-3.npz")
    assert (result.until, result.tolerance, result.times.tolist()) == (0.9, 0.25, [10, 400])
    gaps = 0.7 - np.array([0.7, 0.65, 0.1])[result.answers["TopTwo"]]
    assert result.simple_regret["TopTwo"].tolist() == gaps.tolist()
