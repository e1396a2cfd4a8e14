"""Clicks earned: the default of `Recommender` beside other rules, on many kinds of catalogue.

`python -m benchmarks clicks` is the quick form, which leaves Thompson sampling out of the largest
catalogues. `python -m benchmarks.clicks` has every case and more runs, and takes about 20 minutes.
"""

from collections import deque
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from benchmarks import situations
from benchmarks.timing import digits, row, table, verdict
from klucb import KLUCB, PooledKLUCB, Prior, Recommender, Thompson


def log_normal(sigma, median=0.0125):
    return lambda rng, n: np.minimum(rng.lognormal(np.log(median), sigma, n), 1)


RATES = {
    "gamma": lambda rng, n: rng.gamma(2, 0.008, n),
    **{f"log-normal {sigma}": log_normal(sigma) for sigma in (0.5, 0.75, 1)},
    "nearly equal": log_normal(0.1, 0.02),
    "equal but for one": lambda rng, n: rng.permutation([0.04] + [0.02] * (n - 1)),
    "near 30%": lambda rng, n: rng.normal(0.3, 0.05, n),
}


@dataclass(frozen=True)
class Case:
    rates: str
    items: int
    requests: int
    delay: int = 0  # requests until a click arrives
    churn: int = 0  # requests until the oldest item gives way to a new one

    def __str__(self):
        late = f", clicks {self.delay:,} late" if self.delay else ""
        churn = f", a new one every {self.churn}" if self.churn else ""
        return f"{self.items:,} items, {self.rates}{late}{churn}"


# Each case, with its runs in the quick form and in the full one.
CASES = {
    **{Case(rates, 5, 15_000): (8, 50) for rates in RATES},
    **{Case(rates, 100, 50_000): (3, 20) for rates in RATES},
    **{Case(rates, 1000, 100_000): (1, 8) for rates in RATES},
    **{Case(rates, 10_000, 200_000): (1, 2) for rates in RATES},
    **{Case("log-normal 0.75", 100, 50_000, delay): (3, 20) for delay in (200, 5000)},
    Case("log-normal 0.75", 200, 100_000, churn=250): (2, 8),
}

SITUATIONS = [
    ("an import of 10,000 items (the click rate)", situations.catalogue_import, {}, 0.035),
    ("150 segments that differ by sigma 0.2", situations.segments, {"sigma": 0.2}, 0.92),
    ("150 segments that differ by sigma 0.5", situations.segments, {"sigma": 0.5}, 0.85),
    ("scores with an error of sigma 0.4", situations.scores, {"error": 0.4}, 0.92),
    ("perfect scores", situations.scores, {"error": 0}, 0.99),
    ("news, with a half-life of an hour", situations.news, {"half_life": 3600}, 0.6),
    ("news, with the age curve as scores", situations.news, {"scored": True}, 0.85),
]


class EpsilonGreedy:
    """A tenth of the requests at random, and the rest to the best mean, behind the same methods."""

    def __init__(self, items, seed):
        self.rng, self.first, self.end = np.random.default_rng(seed), 0, len(items)
        self.counts, self.totals, self.means = np.zeros((3, self.end + 1000))
        self.shown = SimpleNamespace()

    def recommend(self):
        chance = self.rng.random()
        if chance < 0.1:
            item = self.first + int(10 * chance * (self.end - self.first))
        else:
            item = self.first + int(self.means[self.first : self.end].argmax())
        self.counts[item] += 1
        self.means[item] = self.totals[item] / self.counts[item]
        self.shown.item = self.shown.token = item
        return [self.shown]

    def reward(self, item):
        self.totals[item] += 1
        self.means[item] = self.totals[item] / self.counts[item]

    def add_items(self, items):
        self.end += len(items)

    def remove_items(self, items):
        self.first += len(items)


def rules(case, seed):
    """Each rule's server. The true prior is the Beta with the mean and variance of the rates."""
    rng = np.random.default_rng(0)
    rates = np.concatenate(
        [RATES[case.rates](rng, case.items) for _ in range(10_000 // case.items)]
    )
    true = Prior(rates.mean(), rates.mean() * (1 - rates.mean()) / rates.var() - 1)
    policies = {
        "default": PooledKLUCB(rng=seed),
        "KL-UCB+": KLUCB(exploration="plus", rng=seed),
        "flat Thompson": Thompson(prior=Prior(0.5, 2), rng=seed),
        "true Thompson": Thompson(prior=true, rng=seed),
    }
    items = range(case.items)
    servers = {
        name: Recommender(items, each, sync_interval=None) for name, each in policies.items()
    }
    return servers | {"epsilon-greedy": EpsilonGreedy(items, seed)}


def play(server, case, seed):
    """The expected clicks of a run, and those of always showing the best item."""
    rng, period = np.random.default_rng(seed), case.churn or case.requests
    rates = RATES[case.rates](rng, case.items + case.requests // period - 1).tolist()
    chances, late, clicks, best = rng.random(case.requests).tolist(), deque(), 0, 0
    for first, start in enumerate(range(0, case.requests, period)):
        if first:
            server.remove_items([first - 1])
            server.add_items([first - 1 + case.items])
        best += period * max(rates[first : first + case.items])
        for request in range(start, start + period):
            (shown,) = server.recommend()
            clicks += rates[shown.item]
            if chances[request] < rates[shown.item]:
                late.append((request + case.delay, shown.token))
            if late and late[0][0] <= request:
                server.reward(late.popleft()[1])
    return clicks, best


def catalogues(full):
    names = list(rules(next(iter(CASES)), 0))
    table("Regret, in clicks: the mean, and the worst run", "catalogue", "runs", *names)
    regrets = {}
    for case, runs in CASES.items():
        results = {}
        for seed in range(runs[full]):
            for name, server in rules(case, seed).items():
                if full or case.items < 10_000 or "Thompson" not in name:
                    results.setdefault(name, []).append(play(server, case, seed))
        lost = {name: np.diff(result)[:, 0] for name, result in results.items()}
        regrets[case] = {name: each.mean() for name, each in lost.items()}
        cells = {name: f"{each.mean():,.0f} ({each.max():,.0f})" for name, each in lost.items()}
        row(str(case), str(runs[full]), *(cells.get(name, "") for name in names))

    # The quick form has too few runs to be held to the targets.
    table("The default beside the others", "ratio", "measured", "target")
    for name in names[1:]:
        ratios = [each["default"] / each[name] for each in regrets.values() if name in each]
        mean, target = np.exp(np.log(ratios).mean()), "0.5 or less" * (full and "flat" in name)
        verdict(f"regret to {name}'s, geometric mean", digits(mean), target=target, met=mean <= 0.5)
    worst = max(each["default"] / each["KL-UCB+"] for each in regrets.values())
    target = "1.2 or less" * full
    verdict("regret to KL-UCB+'s, worst case", digits(worst), target=target, met=worst <= 1.2)


def other_traffic(runs):
    table(
        "Shares of an oracle's clicks: the mean, and the worst run",
        *("traffic", "default", "KL-UCB+", "at least"),
    )
    for name, situation, options, least in SITUATIONS:
        ours, plus = (
            np.array([np.ravel(situation(rule(rng=run), run, **options))[0] for run in range(runs)])
            for rule in (PooledKLUCB, partial(KLUCB, exploration="plus"))
        )
        cells = [f"{each.mean():.3f} ({each.min():.3f})" for each in (ours, plus)]
        verdict(name, *cells, target=str(least), met=ours.mean() >= least)


def gains(full):
    """Now and then one item is so good that any rule finds it, and such runs swell the totals."""
    table(
        "Click rates, on log-normal rates with a median of 1.25% and sigma 0.75",
        *("items", "requests", "runs", "KL-UCB+", "default", "the best item"),
        *("default to KL-UCB+, in all", "in the mean run", "the median", "at least"),
    )
    for items, requests, runs, least in (10_000, 200_000, 100, 3.5), (1000, 100_000, 1000, 2.2):
        case, seeds = Case("log-normal 0.75", items, requests), range(runs if full else runs // 50)
        (plus, _), (ours, best) = (
            np.transpose([play(rules(case, seed)[name], case, seed) for seed in seeds])
            for name in ("KL-UCB+", "default")
        )
        verdict(
            *(f"{number:,}" for number in (items, requests, len(seeds))),
            *(f"{clicks.mean() / requests:.1%}" for clicks in (plus, ours, best)),
            *map(digits, [ours.sum() / plus.sum(), np.mean(ours / plus), np.median(ours / plus)]),
            target=str(least) * full,
            met=np.mean(ours / plus) >= least,
        )


def main(full=False):
    gains(full)
    catalogues(full)
    other_traffic(8 if full else 1)


if __name__ == "__main__":
    main(full=True)
