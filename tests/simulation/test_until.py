import io

import numpy as np
import pytest
from players import Fixed, Wrapper

import klucb
from klucb import MED, Bandit, Bounded, Result, TopTwo, simulate, trace

THREE = Bandit([0.7, 0.3, 0.4])


@pytest.mark.parametrize("family", [klucb.Bernoulli(), Bounded()], ids=repr)
def test_a_run_ends_at_the_first_round_with_one_contender(family):
    result = simulate(THREE, TopTwo(0, family), 10**6, 4, rng=0, until=0.9)
    for run in range(4):
        story, observer = (
            trace(THREE, TopTwo(0, family), 10**6, rng=0, run=run, until=0.9),
            MED(3, family),
        )
        for arm, reward in zip(story.arms, story.rewards, strict=True):
            assert len(observer.contenders(0.9)) > 1
            observer.update(arm, reward)
        assert (
            observer.contenders(0.9).tolist() == [story.answer] == [result.answers["TopTwo"][run]]
        )
        assert len(story.arms) == result.stopped["TopTwo"][run] == result.pulls["TopTwo"][run].sum()
        later = result.regret["TopTwo"][run, result.times >= len(story.arms)]
        assert later == pytest.approx(np.sum(0.7 - THREE.means[story.arms]))


@pytest.mark.parametrize("options", [{}, {"batch": 10, "delay": 4}])
def test_a_python_policy_is_asked_for_its_contenders(options):
    policies = {"a": TopTwo(3), "b": Wrapper(TopTwo(3))}
    result = simulate(THREE, policies, 400, 20, rng=0, until=0.9, **options)
    np.testing.assert_equal(*((result.stopped[name], result.answers[name]) for name in "ab"))
    assert set(result.answers["a"]) == {-1, 0}
    assert set(result.stopped["a"][result.answers["a"] < 0]) == {400}


class Hasty(Fixed):
    """Names its arm at its first reward of 1."""

    done = False

    def update(self, arm, reward):
        self.done = reward == 1

    def contenders(self, confidence):
        return [self.arm] if self.done else [0, 1]


@pytest.fixture(scope="module")
def result():
    return simulate(THREE, {"right": Hasty(0), "wrong": Hasty(1)}, 3, 2000, rng=0, until=0.9)


def test_the_summary_counts_samples_and_errors(result):
    summary = result.summary()
    assert summary["samples"] == pytest.approx([1 + 0.3 + 0.09, 1 + 0.7 + 0.49], abs=0.05)
    assert summary["undecided"] == pytest.approx([0.3**3, 0.7**3], abs=0.03)
    assert summary["errors"] == pytest.approx([0, 1 - summary["undecided"][1]])
    assert result.summary(at=1)["errors"] == pytest.approx([0, 0.3], abs=0.03)
    assert f"{summary['samples'][1]:.1f}" in str(result)
    assert f"{summary['errors'][1]:.2%}" in str(result)
    assert np.array_equal(result.curves()["answer"][:6000:3], result.answers["right"])


def test_errors_are_judged_on_each_runs_own_bandit():
    result = simulate(lambda rng: Bandit(rng.permutation([1, 0.9])), Hasty(0), 50, rng=0, until=0.5)
    assert result.summary()["errors"] == np.mean(result.means[:, 0] < 1)


def test_with_a_tolerance_a_run_ends_although_the_best_arms_tie():
    ties = Bandit([0.5, 0.5, 0.47, 0.1])
    story, observer = trace(ties, TopTwo(), 10**6, rng=0, until=0.9, tolerance=0.1), MED(4)
    for arm, reward in zip(story.arms, story.rewards, strict=True):
        assert len(observer.contenders(0.9, 0.1)) > 1
        observer.update(arm, reward)
    assert observer.contenders(0.9, 0.1).tolist() == [story.answer]

    result = simulate(ties, TopTwo(), 10**6, 60, rng=0, until=0.9, tolerance=0.1)
    answers = result.answers["TopTwo"]
    assert set(answers) == {0, 1, 2}
    assert result.summary()["errors"] == 0
    assert np.array_equal(result.simple_regret["TopTwo"], 0.5 - ties.means[answers])
    assert "within 0.1 of the best" in str(result)
    with pytest.raises(ValueError, match="differ in tolerance"):
        result.combine(simulate(ties, TopTwo(), 10**6, 1, rng=1, until=0.9, tolerance=0.2))
    with pytest.raises(ValueError, match="needs until"):
        simulate(ties, TopTwo(), 10, tolerance=0.1)


@pytest.mark.parametrize(("tolerance", "errors"), [(0.39, 1), (0.4, 0)])
def test_an_answer_is_wrong_only_beyond_the_tolerance(tolerance, errors):
    class Sure(Fixed):
        def contenders(self, confidence, tolerance):
            return [self.arm]

    result = simulate(Bandit([0.8, 0.4]), Sure(1), 9, 2, until=0.9, tolerance=tolerance)
    assert result.summary()["errors"] == errors


@pytest.mark.parametrize("bandit", [THREE, Bandit.piecewise([0, 9], [[1, 0, 0], THREE.means])])
def test_simple_regret_is_the_gap_of_the_best_looking_arm(bandit):
    result = simulate(bandit, {"own": Wrapper(MED(3)), "built in": MED()}, 12, 40, rng=0)
    for run, found in enumerate(result.simple_regret["built in"]):
        policy = trace(bandit, MED(), 12, rng=0, run=run).policy
        best = max(range(3), key=lambda arm: (policy.means[arm], policy.counts[arm]))
        assert found == 0.7 - THREE.means[best]
    np.testing.assert_equal(*result.simple_regret.values())
    assert np.isnan(simulate(bandit, MED(), 12, 1, delay=99).simple_regret["MED"])


def test_it_is_saved(result):
    file = io.BytesIO()
    result.save(file)
    np.testing.assert_equal(vars(Result.load(io.BytesIO(file.getvalue()))), vars(result))


def test_the_plot_shows_answers_and_errors(result):
    first, second = pytest.importorskip("matplotlib.figure").Figure().subplots(2)
    result.plot(first), result.plot(second, show="regret")
    assert [line.get_ydata()[-1] for line in first.lines] == pytest.approx(
        1 - result.summary()["undecided"]
    )
    crosses = [len(each.get_offsets()) for each in first.collections]
    assert crosses == [0, np.sum(result.answers["wrong"] == 1)]
    assert second.get_ylabel() == "Regret"


@pytest.mark.parametrize(
    ("bandit", "policy", "until", "message"),
    [
        (THREE, MED, 1, "confidence"),
        (THREE, lambda: Fixed(0), 0.9, "contenders"),
        (THREE, lambda: MED(forget=klucb.Window(9)), 0.9, "forget"),
        (Bandit.cascade([0.1, 0.2], 1), MED, 0.9, "cascade"),
    ],
)
def test_mistakes_are_named(bandit, policy, until, message):
    with pytest.raises((TypeError, ValueError), match=message):
        simulate(bandit, policy(), 9, until=until)
