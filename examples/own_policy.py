"""A policy of your own, beside KL-UCB on the same rewards.

Usage: python examples/own_policy.py [HORIZON [RUNS]]
"""

import sys

from klucb import KLUCB, Bandit, simulate


class EpsilonGreedy:
    """Any object with select() and update() is a policy. Each run plays a deep copy."""

    def __init__(self, n_arms, epsilon):
        self.epsilon = epsilon
        self.counts, self.means = [0] * n_arms, [1.0] * n_arms

    def seed(self, rng):
        self.rng = rng

    def select(self):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(len(self.means))
        return self.means.index(max(self.means))

    def update(self, arm, reward):
        self.counts[arm] += 1
        self.means[arm] += (reward - self.means[arm]) / self.counts[arm]


def main(horizon=10_000, runs=100):
    policies = [EpsilonGreedy(3, epsilon=0.1), KLUCB()]
    print(simulate(Bandit([0.4, 0.5, 0.3]), policies, int(horizon), int(runs), rng=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
