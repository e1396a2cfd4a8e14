"""A plain model of a policy: it keeps every reward, and scans every arm."""

import copy
import math
from functools import partial

import numpy as np
import oracles
from scipy import stats

import klucb
from klucb import IMED, KLUCB, MED, NPTS, Bounded, Empirical, Exponential, Gamma, Thompson


def root_log(t, count):
    return math.log(t) / math.sqrt(count)


RULES = {
    "log": KLUCB,
    "loglog": partial(KLUCB, loglog=3),
    "plus": partial(KLUCB, exploration="plus"),
    "plus-loglog": partial(KLUCB, exploration="plus", loglog=1),
    "plusplus": partial(KLUCB, exploration="plusplus", horizon=5000),
    "moss": partial(KLUCB, exploration="moss", horizon=5000),
    "callable": partial(KLUCB, exploration=root_log),
    "imed": IMED,
    "med": MED,
    "thompson": Thompson,
    "npts": NPTS,
}
INDEX_RULES = list(RULES)[:8]
FAMILIES = [*oracles.FAMILIES, Bounded(0, 2)]
PAIRS = [
    (rule, family)
    for rule in RULES
    for family in FAMILIES
    if rule != ("thompson" if isinstance(family, Bounded) else "npts")
]

# Thompson's, from a count and a total.
POSTERIORS = {
    klucb.Bernoulli(): lambda n, s: stats.beta(1 + s, 1 + n - s),
    klucb.Binomial(trials=3): lambda n, s: stats.beta(1 + s, 1 + 3 * n - s),
    klucb.Poisson(): lambda n, s: stats.gamma(s + 0.5, scale=1 / n),
    klucb.Exponential(): lambda n, s: stats.invgamma(n, scale=s),
    klucb.Gamma(shape=0.6): lambda n, s: stats.invgamma(0.6 * n, scale=0.6 * s),
    klucb.NegativeBinomial(r=2): lambda n, s: stats.betaprime(s + 0.5, 2 * n),
    klucb.Gaussian(variance=0.5): lambda n, s: stats.norm(s / n, np.sqrt(0.5 / n)),
}


def prior_of(policy):
    """The fields of a fitted prior, as a file of the policy has them after its next choice."""
    policy.select()
    _, (_, header, _), _ = policy.__reduce__()
    return header["belief"]


def log_plus(x):
    return np.log(np.maximum(x, 1))


def delta(rule, t, counts, n_arms):
    y = max(5000, t) / (n_arms * counts)
    return {
        "log": lambda: math.log(t) + 0 * counts,
        "loglog": lambda: math.log(t) + 3 * log_plus(math.log(t)) + 0 * counts,
        "plus": lambda: log_plus(t / counts),
        "plus-loglog": lambda: log_plus(t / counts) + log_plus(log_plus(t / counts)),
        "plusplus": lambda: log_plus(y * (1 + log_plus(y) ** 2)),
        "moss": lambda: log_plus(y),
        "callable": lambda: math.log(t) / np.sqrt(counts),
    }[rule]()


class Model:
    def __init__(self, rule, family, n_arms, prior=None):
        self.rule, self.family, self.prior = rule, family, prior
        self.t = None  # in place of 1 plus the total count
        self.history = [[] for _ in range(n_arms)]
        self.counts, self.totals = np.zeros((2, n_arms))

    def add_arm(self):
        self.history.append([])
        self.counts, self.totals = np.append(self.counts, 0), np.append(self.totals, 0)

    def update(self, arm, reward, weight=1.0):
        if self.bounded:
            self.history[arm].append((reward, weight))
        self.counts[arm] += weight
        self.totals[arm] += weight * reward

    def reset(self, arm):
        self.history[arm], self.counts[arm], self.totals[arm] = [], 0, 0

    def decay(self, factor):
        self.history = [[(r, w * factor) for r, w in arm] for arm in self.history]
        self.counts, self.totals = self.counts * factor, self.totals * factor

    @property
    def means(self):
        with np.errstate(invalid="ignore"):
            return np.clip(self.totals / self.counts, self.family.low, self.family.high)

    def judged(self):
        """The arms as the rule sees them: with the prior, and unplayed if due a retry."""
        sticks = isinstance(self.family, Exponential | Gamma)
        if self.t or not (self.prior or sticks):
            return self
        twin = self.copy()
        for arm, count in enumerate(self.counts):
            if self.prior:
                twin.update(arm, self.prior.mean, self.prior.weight)
            if sticks and twin.totals[arm] == 0 and count < math.floor(math.log(twin.t)):
                twin.reset(arm)
        return twin

    def copy(self):
        """A copy whose t stands still."""
        twin = copy.copy(self)
        twin.history = [list(arm) for arm in self.history]
        twin.counts, twin.totals = self.counts.copy(), self.totals.copy()
        twin.t = self.t or 1 + self.counts.sum()
        return twin

    @property
    def bounded(self):
        return isinstance(self.family, Bounded)

    def lower(self, arm, delta):
        d = delta / self.counts[arm]
        return self.sample(arm).lower(d) if self.bounded else self.family.lower(self.means[arm], d)

    def check_batch(self, pulls, arms):
        real, n = self.judged().copy(), len(pulls)
        unplayed = [arm for arm in arms if real.counts[arm] == 0]
        dealt = min(n, len(unplayed) * math.ceil(n / len(arms)))
        shares = [pulls[:dealt].count(arm) for arm in unplayed]
        assert sum(shares) == dealt
        assert max(shares, default=0) - min(shares, default=0) <= 1
        virtual, played = real.copy(), set(arms) - set(unplayed)
        for i, arm in enumerate(pulls[dealt:], dealt):
            virtual.t = real.t + i
            virtual.check_choice(arm, played)
            virtual.update(arm, virtual.means[arm])
            if pulls[: i + 1].count(arm) >= real.counts[arm] + 1.5 * (n - dealt) / len(played):
                count = virtual.counts[arm]
                virtual.reset(arm)
                virtual.update(arm, real.lower(arm, math.log(real.t + n)), count)

    def sample(self, arm):
        return Empirical(*zip(*self.history[arm], strict=True), family=self.family)

    def evidence(self, arms):
        means, counts = self.means[arms], self.counts[arms]
        if self.bounded:
            kinf = np.array([self.sample(arm).kinf(means.max()) for arm in arms])
            return counts * np.where(means < means.max(), kinf, 0)
        return counts * self.family.kl(means, means.max())

    def scores(self, arms):
        """The textbook index of each arm, turned so that the largest wins."""
        arms = np.asarray(arms)
        scores, seen = np.full(len(arms), math.inf), self.counts[arms] > 0
        played, counts = arms[seen], self.counts[arms[seen]]
        if not seen.any():
            return scores
        if self.rule == "imed":
            scores[seen] = -self.evidence(played) - np.log(counts)
            return scores
        t = self.t or 1 + self.counts.sum()
        d = delta(self.rule, t, counts, len(self.counts)) / counts
        if self.bounded:
            scores[seen] = [self.sample(a).upper(x) for a, x in zip(played, d, strict=True)]
        else:
            scores[seen] = self.family.upper(self.means[played], d)
        return scores

    def probabilities(self, arms):
        unplayed = self.counts[arms] == 0
        weights = unplayed if unplayed.any() else np.exp(-self.evidence(arms))
        return weights / weights.sum()

    def check_choice(self, arm, arms):
        arms, judged = list(arms), self.judged()
        assert arm in arms
        if (judged.counts[arms] == 0).any():
            assert judged.counts[arm] == 0
        elif self.rule in INDEX_RULES:
            scores = judged.scores(arms)
            chosen, best = scores[arms.index(arm)], scores.max()
            slack = 1e-9 if self.rule == "imed" else 1e-12 * abs(best) + 1e-300
            assert chosen == best or chosen >= best - slack
