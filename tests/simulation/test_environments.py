"""A user's environment gives what a hand-written loop gives."""

import copy
import io
import math

import numpy as np
import pytest
from environments import Coins, Conversions, Follower, Shelf
from players import Diary, Fixed

from klucb import IMED, KLUCB, MED, Bounded, IndexPolicy, Result, Thompson, TopTwo, simulate, trace

MEANS = [0.3, 0.6, 0.5, 0.1]


def by_hand(environment, policy, horizon, seed, run):
    environment, policy = copy.deepcopy(environment), copy.deepcopy(policy)
    environment.seed(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[run, 2])))
    policy.seed(np.random.SeedSequence(seed, spawn_key=[run]))
    regrets, pulls, told = [], np.zeros(environment.n_arms), []
    for t in range(horizon):
        offered = environment.candidates(t) if isinstance(environment, Shelf) else range(len(pulls))
        slots = getattr(environment, "slots", None)
        arms = []
        if len(offered):
            arms = list(policy.rank(slots, offered)) if slots else [policy.select(offered)]
        regrets.append(environment.regret(arms, t))
        pulls[arms] += 1
        for arm, reward in environment.play(arms, t):
            policy.update(arm, reward)
            told.append((t, arm, reward))
    return np.cumsum(regrets), pulls, told


def ucb1(means, counts, t):
    return means + np.sqrt(2 * np.log(t) / counts)


class Own(KLUCB):
    def update(self, arm, reward):
        super().update(arm, reward)


@pytest.mark.parametrize(
    "environment", [Coins(MEANS), Conversions(MEANS, 20), Shelf(MEANS), Shelf(MEANS, 2)]
)
@pytest.mark.parametrize("policy", [KLUCB(4), IMED(4), Own(4), IndexPolicy(ucb1, 4)])
def test_it_is_the_hand_written_loop(environment, policy):
    result = simulate(environment, {"x": policy}, 300, 3, rng=5)
    regret, pulls, told = by_hand(environment, policy, 300, 5, 2)
    assert result.regret["x"][2] == pytest.approx(regret[result.times - 1])
    assert np.array_equal(result.pulls["x"][2], pulls)
    story = trace(environment, policy, 300, rng=5, run=2)
    assert story.observations.tolist() == told
    assert story.regret == result.regret["x"][2, -1]
    assert hasattr(story.bandit, "rng") and not hasattr(environment, "rng")


def test_every_policy_meets_the_same_environment_and_every_run_another():
    def stock(policy, run):
        return trace(Shelf(np.zeros(40)), policy, 1, rng=0, run=run).bandit.stock.tolist()

    assert stock(MED(), 0) == stock(Follower(), 0) != stock(MED(), 1)


def test_a_result_knows_no_means_and_is_saved():
    result = simulate(Coins(MEANS), [Fixed(1), Fixed(2), Thompson()], 500, 4, rng=0)
    assert result.summary()["best_arm_share"][:2].tolist() == [1, 0]
    assert result.simple_regret["Fixed #2"] == pytest.approx(0.1)
    assert math.isnan(result.lai_robbins) and np.isnan(result.means).all()
    result.save(file := io.BytesIO())
    np.testing.assert_equal(vars(Result.load(io.BytesIO(file.getvalue()))), vars(result))
    more = simulate(Coins(MEANS), [Fixed(1), Fixed(2), Thompson()], 500, 3, rng=1)
    assert (result.bandit, result.combine(more).runs) == ("Coins", 7)


def test_until_judges_answers_by_the_environments_regret():
    result = simulate(Coins([0.2, 0.8]), TopTwo(), 10_000, 9, rng=0, until=0.9)
    assert set(result.answers["TopTwo"]) == {1}
    assert result.summary()["errors"] == result.summary()["undecided"] == 0


def test_a_batch_and_a_delay_hold_back_what_arrives():
    told = trace(Coins([1, 1]), Diary([0, 1]), 8, batch=3, delay=1).policy.told
    assert [now for now, _, _ in told] == [3, 3, 6, 6, 6, 8, 8]
    rounds = trace(Shelf(MEANS), KLUCB(), 40, rng=0, batch=10).observations["round"]
    assert set(rounds) == {9, 19, 29, 39}


def test_a_trace_marks_slots_without_a_candidate():
    story = trace(Shelf([1, 1, 1], 2), Follower(), 200, rng=0)
    assert set((story.arms < 0).sum(axis=1)) == {0, 1, 2}
    assert np.array_equal(story.arms < 0, np.isnan(story.rewards))


def changed(**members):
    environment = Coins(MEANS)
    vars(environment).update(members)
    return environment


@pytest.mark.parametrize(
    ("environment", "policy", "error", "message"),
    [
        (Coins, KLUCB(), TypeError, "must be a Bandit, an environment"),
        (
            type("Half", (), {"play": len})(),
            KLUCB(),
            TypeError,
            "lacks n_arms and seed and regret",
        ),
        (changed(n_arms=0), KLUCB(), ValueError, "n_arms"),
        (changed(slots=5), KLUCB(), ValueError, "slots must be from 1 to 4"),
        (changed(slots=2), Diary([[1, 1]]), ValueError, "twice"),
        (changed(seed=0), KLUCB(), TypeError, "seed must be a method"),
        (changed(candidates=np.arange(2)), KLUCB(), TypeError, "must be a method"),
        (changed(candidates=lambda t: [4]), KLUCB(), IndexError, "candidates gave arm 4 at t=0"),
        (changed(candidates=lambda t: [True]), KLUCB(), TypeError, "not a mask"),
        (changed(play=lambda arms, t: None), KLUCB(), TypeError, "pairs, but gave None"),
        (changed(play=lambda arms, t: (0, 1.0)), KLUCB(), TypeError, "pairs, but one at t=0 is 0"),
        (changed(play=lambda arms, t: [(-1, 1)]), KLUCB(), IndexError, "play gave arm -1"),
        (changed(play=lambda arms, t: [(0, 2)]), KLUCB(), ValueError, r"in \[0, 1\], got 2"),
        (changed(play=lambda arms, t: [(0, 0)]), MED(0, Bounded(1, 5)), ValueError, "got 0"),
        (changed(play=lambda arms, t: [(0, math.nan)]), Fixed(0), ValueError, "got nan"),
        (changed(regret=lambda arms, t: None), KLUCB(), TypeError, "regret"),
        (changed(play=lambda arms, t: 1 / 0), KLUCB(), ZeroDivisionError, "'KLUCB' in run 0"),
        (Coins(MEANS), KLUCB(3), ValueError, "3 arms and the bandit 4"),
    ],
)
def test_mistakes_are_named(environment, policy, error, message):
    with pytest.raises(error, match=message):
        simulate(environment, policy, 9, 1)


def test_a_policy_must_choose_a_candidate():
    class Deaf(Follower):
        def select(self, candidates):
            return 0

    with pytest.raises(ValueError, match="arm 0, which is not a candidate"):
        simulate(changed(candidates=lambda t: {1, 2}), Deaf(), 9, 1)
    for stray in -1, 4:
        with pytest.raises(IndexError, match=f"candidates gave arm {stray} at t=8"):
            simulate(changed(candidates=lambda t: [0, stray]), Deaf(), 9, 1)  # noqa: B023


@pytest.mark.parametrize("holder", [list, tuple, iter, np.array, np.float32, dict.fromkeys])
@pytest.mark.parametrize("policy", [KLUCB(), Own()])
def test_candidates_in_any_holder_may_repeat(holder, policy):
    story = trace(changed(candidates=lambda t: holder([3, 1, 3]), slots=3), policy, 9, rng=0)
    assert np.sort(story.arms).tolist() == [[-1, 1, 3]] * 9


def test_a_policy_may_use_up_its_candidates():
    class Popping(Follower):
        def rank(self, k, candidates):
            return [candidates.pop() for _ in range(k)]

    stock = [0, 2, 3]
    story = trace(changed(candidates=lambda t: stock, slots=2), Popping(), 5)
    assert story.arms.tolist() == [[3, 2]] * 5
