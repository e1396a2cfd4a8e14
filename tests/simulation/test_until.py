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
