"""Window, Discount and Restart, on the problems of Besson et al. 2022."""

import contextlib
import io
import math
import time
import timeit
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.policies import POLICIES
from benchmarks.timing import digits, duration, faster, row, table
from klucb import KLUCB, Bandit, Discount, Restart, Window, simulate

T = 5000
STARTS = range(0, T, T // 5)
PROBLEMS = [
    [(0.9, 0.5, 0.3), (0.9, 0.2, 0.3), (0.1, 0.2, 0.3), (0.1, 0.7, 0.3), (0.1, 0.7, 0.5)],
    [(0.9, 0.5, 0.4), (0.7, 0.4, 0.5), (0.5, 0.3, 0.6), (0.3, 0.2, 0.7), (0.1, 0.1, 0.8)],
]
WINDOW = Window(round(2 * math.sqrt(T * math.log(T) / 4)))
DISCOUNT = Discount(1 - math.sqrt(4 / T) / 4)
RESTART = Restart(delta=T**-0.5, explore=1, horizon=T)
STEADY = [PROBLEMS[0][0], (0.1, 0.05, 0.02), (0.5, 0.45, 0.4)]
RULES = {name: kind for name, kind in POLICIES.items() if name != "NPTS"}
WAYS = {"Window": WINDOW, "Discount": DISCOUNT, "Restart": Restart()}


def simulated_steps(bandit, policies, runs):
    """The policies take turns, so that a slow moment of the machine falls on all of them."""
    jobs = [partial(simulate, bandit, each, T, runs, rng=0, workers=1) for each in policies]
    times = [[timeit.timeit(job, number=1) for job in jobs] for _ in range(20)]
    return np.min(times, axis=0) / (T * runs)


def played_step(choose, learn, means, after=None):
    """One pass, as each policy's history matters. `means` has a row for each round."""
    coins = np.random.default_rng(0).random(len(means)).tolist()
    start = time.process_time()
    for chances, coin in zip(means, coins, strict=True):
        arm = choose()
        if after:
            after()
        learn(arm, 1.0 if coin < chances[arm] else 0.0)
    return (time.process_time() - start) / len(means)


def smpybandits():
    peers.smpybandits()
    from SMPyBandits import Policies

    return {
        "Window": Policies.SWklUCB(3, tau=WINDOW.rounds),
        "Discount": Policies.DiscountedklUCB(3, gamma=DISCOUNT.factor),
        "Restart": Policies.BernoulliGLR_IndexPolicy_WithDeterministicExploration(
            3, horizon=T, policy=Policies.klUCB_forGLR
        ),
    }


def step_costs(changing):
    """Steady arms are the hardest test, as there a plain rule skips nearly all its choices."""
    table(
        "A simulated step on three arms, and how many times that with forgetting",
        "policy and arms",
        "plain",
        *WAYS,
    )
    bandits = dict(zip(["P1", "P2"], changing, strict=True))
    bandits |= {str(means): Bandit(means) for means in STEADY}
    rewards = np.random.default_rng(0).beta([[4], [3], [2]], 3, (3, 10_000))
    cases = [(rule, name, bandit, 40) for rule in RULES for name, bandit in bandits.items()]
    for rule, name, bandit, runs in [*cases, ("KLUCB", "Bounded", Bandit.from_samples(rewards), 4)]:
        policies = [RULES[rule](0, bandit.family, forget=way) for way in (None, *WAYS.values())]
        plain, *steps = simulated_steps(bandit, policies, runs)
        cells = [digits(step / plain) for step in steps]
        row(f"`{rule}`, {name}", duration(plain), *cells)


def main():
    bandits = [Bandit.piecewise(STARTS, means) for means in PROBLEMS]
    table("KL-UCB's mean regret over 2,000 runs", "forget", "P1", "P2")
    for forget in None, WINDOW, DISCOUNT, RESTART, Restart():
        results = [simulate(bandit, KLUCB(forget=forget), T, 2000, rng=0) for bandit in bandits]
        row(f"`{forget}`", *(f"{each.regret['KLUCB'][:, -1].mean():.0f}" for each in results))

    step_costs(bandits)

    table("`select` and `update` from Python")
    means = np.repeat(PROBLEMS[0], T // 5, axis=0).tolist()
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = {}
        for name, peer in smpybandits().items():
            peer.startGame()
            theirs[name] = played_step(peer.choice, peer.getReward, means)
    for name, forget in WAYS.items():
        policies = [KLUCB(3, forget=forget) for _ in range(5)]
        ours = min(played_step(policy.select, policy.update, means) for policy in policies)
        faster(f"`{name}`, 3 arms", ours, "SMPyBandits", theirs[name], 100)

    factor, chances = 1 - 1e-5, np.random.default_rng(0).uniform(0.1, 0.9, 1000).tolist()
    ours, by_hand = KLUCB(1000, forget=Discount(factor)), KLUCB(1000)
    faster(
        "`Discount(1 - 1e-5)`, 1,000 arms",
        played_step(ours.select, ours.update, [chances] * 200_000),
        "`decay` at each step",
        played_step(
            by_hand.select, by_hand.update, [chances] * 200_000, lambda: by_hand.decay(factor)
        ),
        10,
    )
