"""Users' environments, in a module that worker processes can import."""

from collections import defaultdict

import numpy as np


class Coins:
    def __init__(self, means):
        self.means, self.n_arms = np.array(means), len(means)

    def seed(self, rng):
        self.rng = rng

    def play(self, arms, t):
        return [(arm, self.rng.random() < self.means[arm]) for arm in arms]

    def regret(self, arms, t):
        return self.means.max() - self.means[arms[0]]


class Conversions(Coins):
    """Rewards that arrive after geometric delays."""

    def __init__(self, means, delay):
        super().__init__(means)
        self.delay, self.due = delay, defaultdict(list)

    def play(self, arms, t):
        self.due[t + self.rng.geometric(1 / self.delay)] += super().play(arms, t)
        yield from self.due.pop(t, [])


class Shelf(Coins):
    """Arms that are each in stock half the time, so that a round may have too few, or none."""

    def __init__(self, means, slots=None):
        super().__init__(means)
        self.slots = slots

    def candidates(self, t):
        self.stock = np.flatnonzero(self.rng.random(self.n_arms) < 0.5)
        return self.stock

    def regret(self, arms, t):
        best = np.sort(self.means[self.stock])[::-1][: len(arms)]
        return best.sum() - np.sort(self.means[arms])[::-1].sum()


class Follower:
    """A policy that takes the first candidates."""

    def select(self, candidates):
        return candidates[0]

    def rank(self, k, candidates):
        return candidates[:k]

    def update(self, arm, reward):
        pass
