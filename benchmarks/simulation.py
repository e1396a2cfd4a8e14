"""Whole experiments on the ten-arm problem, to T = 20,000."""

import numpy as np
import pymab
from scipy import stats

from benchmarks import peers
from benchmarks.functions import FAMILIES
from benchmarks.policies import POLICIES
from benchmarks.timing import cost, cost_table, faster, seconds, table
from klucb import KLUCB, Bandit, simulate

MEANS, HORIZON = np.repeat([0.1, 0.05, 0.02, 0.01], [1, 3, 3, 3]), 20_000


class FirstArm:
    def select(self):
        return 0

    def update(self, arm, reward):
        pass


def step(bandit, policy, runs=40, workers=1):
    def experiment():
        simulate(bandit, policy, HORIZON, runs, rng=0, workers=workers, progress=False)

    return seconds(experiment) / (runs * HORIZON)


def pymab_step():
    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(means=MEANS, reward_model=pymab.BernoulliReward()),
        policies={"klucb": peers.pymab_policy("KLUCB", 10)},
        config=pymab.ExperimentConfig(horizon=HORIZON, n_replicates=1, seed=0, backend="rust"),
    )
    return seconds(experiment.run) / HORIZON


def main():
    bandit, theirs = Bandit(MEANS), pymab_step()
    table("A simulated step")
    steps = {name: step(bandit, make()) for name, make in POLICIES.items()}
    for name, ours in steps.items():
        target = 200 if name in ("KLUCB", "plus", "IMED") else 20
        faster(f"`{name}`", ours, "pymab's KL-UCB, in Rust", theirs, target)
    one, two = (step(bandit, KLUCB(), 400, workers) for workers in (1, 2))
    faster("`KLUCB`, two threads", two, "one thread", one, 1.7)

    cost_table("Other bandits and policies")
    for family in FAMILIES[1:]:
        ours = step(Bandit(10 * MEANS, family), KLUCB(0, family))
        cost(f"`KLUCB`, {type(family).__name__} arms", ours, "Bernoulli arms", steps["KLUCB"], 2)
    scipy_arms = Bandit.from_distributions([stats.bernoulli(mean) for mean in MEANS])
    cost("`KLUCB`, scipy.stats arms", step(scipy_arms, KLUCB()), "Bernoulli arms", steps["KLUCB"])
    policy = FirstArm()
    own = seconds("policy.update(policy.select(), 0.0)", policy=policy)
    added = max(step(bandit, policy) - own, 1e-10)
    cost("what the harness adds to a Python policy", added, "a Python call", own / 2, 3)
