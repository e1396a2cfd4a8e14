"""The most clicks that any rule can expect on 1,000 log-normal items and 100,000 requests.

Gittins' rule is told how the rates are distributed, and has the least regret when the t-th request
is weighted by g^t. Let R be any rule's regret over the first T requests. It could go on with the
item of a random one of those, and lose R / T a request, so its weighted regret would be at most
R (1 + g^T / (T (1 - g))). That bounds R from below. The indices are worked out on a grid.
"""

import heapq

import numba
import numpy as np
from scipy import special, stats

from benchmarks.clicks import RATES
from benchmarks.timing import digits, row, table
from klucb import KLUCB, Bandit, PooledKLUCB, simulate

ITEMS, REQUESTS, RUNS = 1000, 100_000, 1000
DISCOUNT = 1 - 2 / REQUESTS
MOST_PULLS, MOST_CLICKS = 1500, 600  # of an item, in the table of indices


def posterior_means():
    """Of an item's rate, by its pulls and clicks."""
    deviations = np.linspace(-5, 5.8, 1200)
    rates, clicks = 0.0125 * np.exp(0.75 * deviations), np.arange(MOST_CLICKS + 2)[:, None]
    first = stats.norm.logpdf(deviations) + clicks * special.logit(rates)
    return np.array(
        [special.softmax(first + n * np.log1p(-rates), 1) @ rates for n in range(MOST_PULLS + 1)]
    )


@numba.njit
def gittins_indices(means):
    """The highest price, on a grid, at which an item is worth pulling until one gives it up."""
    indices = np.zeros(means.shape)
    for price in np.geomspace(0.01, 0.6, 1200):
        # At the edge of the table, the rate is taken to be revealed; this smooths max(gain, 0).
        spread = 0.5 * np.sqrt(means[-1] * (1 - means[-1]) / MOST_PULLS)
        values = spread * np.logaddexp(0, (means[-1] - price) / spread) / (1 - DISCOUNT)
        for pulls in range(MOST_PULLS - 1, -1, -1):
            for clicks in range(min(pulls, MOST_CLICKS) + 1):
                mean = means[pulls, clicks]
                later = mean * values[clicks + 1] + (1 - mean) * values[clicks]
                values[clicks] = max(mean - price + DISCOUNT * later, 0)
                if values[clicks] > 0:
                    indices[pulls, clicks] = price
    return indices


@numba.njit
def play_gittins(indices, rates, chances):
    """The expected clicks, and the weighted regret over these requests alone."""
    queue = [(-indices[0, 0], item, 0, 0) for item in range(len(rates))]
    best, earned, regret, weight = rates.max(), 0.0, 0.0, 1.0
    for chance in chances:
        _, item, pulls, clicks = queue[0]
        pulls, clicks = pulls + 1, clicks + int(chance < rates[item])
        index = (clicks + 0.8 * np.sqrt(clicks)) / pulls
        if pulls < MOST_PULLS and clicks < MOST_CLICKS:
            index = indices[pulls, clicks]
        heapq.heapreplace(queue, (-index, item, pulls, clicks))
        earned += rates[item]
        regret += weight * (best - rates[item])
        weight *= DISCOUNT
    return earned, regret


def main():
    indices, runs = gittins_indices(posterior_means()), []
    policies = {"KL-UCB+": KLUCB(exploration="plus"), "the default": PooledKLUCB()}
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        rates = RATES["log-normal 0.75"](rng, ITEMS)
        best = REQUESTS * rates.max()
        regrets = simulate(Bandit(rates), policies, REQUESTS, 1, rng=seed).regret
        earned, weighted = play_gittins(indices, rates, rng.random(REQUESTS))
        least_regret = weighted / (1 + DISCOUNT**REQUESTS / (REQUESTS * (1 - DISCOUNT)))
        ours = [best - regret[0, -1] for regret in regrets.values()]
        runs.append([*ours, earned, best - least_regret, best])

    table(f"All the clicks of {RUNS:,} runs", "rule", "click rate", "to KL-UCB+'s")
    names = [*policies, "Gittins' rule", "no rule can expect more than", "the best item"]
    rates = np.mean(runs, axis=0) / REQUESTS
    for name, rate in zip(names, rates, strict=True):
        row(name, f"{rate:.1%}", digits(rate / rates[0]))


if __name__ == "__main__":
    main()
