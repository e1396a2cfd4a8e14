"""Traffic with segments, scores, an import or ageing items. The tests play these too.

Each gives the share of an oracle's expected clicks that a recommender earns, unless it says so.
With a path, this module draws the figure of docs/priors.md.
"""

import sys
from functools import partial

import numpy as np

from klucb import KLUCB, PooledKLUCB, Recommender


class Clock:
    time = 1.8e9

    def __call__(self):
        return self.time


def serve(recommender, rate_of, chances, weights=(1,), **request):
    """Make a request, and click each position whose chance is low. Gives the expected clicks."""
    clicks = 0
    for shown in recommender.recommend(len(weights), **request):
        rate = weights[shown.position] * rate_of[shown.item]
        clicks += rate
        if chances[shown.position] < rate:
            recommender.reward(shown.token)
    return clicks


def catalogue_import(policy, seed, proof=100_000):
    """The click rate in 200,000 requests after 10,000 poor items join one proven at 5%."""
    rng = np.random.default_rng(seed)
    rates = [0.05, *rng.uniform(0, 0.02, 10_000).tolist()]
    recommender = Recommender([0], policy, sync_interval=None)
    recommender.learn([0], [0.05 * proof], [proof])
    recommender.add_items(range(len(rates)))
    return np.mean([serve(recommender, rates, each) for each in rng.random((200_000, 1)).tolist()])


def segments(policy, seed, sigma, items=20, n_segments=150, requests=300_000):
    """Segments with Zipf traffic, in which an item's rate has a log-normal factor."""
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(np.log(0.0125), 0.75, items) * rng.lognormal(
        0, sigma, (n_segments, items)
    )
    traffic = 1 / np.arange(1, n_segments + 1)
    visits = rng.choice(n_segments, requests, p=traffic / traffic.sum())
    recommender, rows = Recommender(range(items), policy, sync_interval=None), rates.tolist()
    clicks = sum(
        serve(recommender, rows[segment], chances, segment=segment)
        for segment, chances in zip(
            visits.tolist(), rng.random((requests, 1)).tolist(), strict=True
        )
    )
    return clicks / np.minimum(rates.max(1), 1)[visits].sum()


def scores(policy, seed, error, factor=1, requests=100_000):
    """Re-ranking 50 of 2,000 items by a model whose error for each item is log-normal.

    Gives the recommender's share, and that of the model alone.
    """
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(np.log(0.0125), 0.75, 2000)
    beliefs = factor * rates * rng.lognormal(0, error, 2000)
    offers = np.array([rng.choice(2000, 50, replace=False) for _ in range(5000)])
    requests_of = [{"candidates": offer.tolist(), "scores": beliefs[offer]} for offer in offers] * (
        requests // len(offers)
    )
    recommender, rate_of = Recommender(range(2000), policy, sync_interval=None), rates.tolist()
    clicks = sum(
        serve(recommender, rate_of, chances, **request)
        for request, chances in zip(requests_of, rng.random((requests, 1)).tolist(), strict=True)
    )
    best = rates[offers].max(1).mean()
    model = rates[offers[np.arange(len(offers)), beliefs[offers].argmax(1)]].mean()
    return clicks / requests / best, model / best


def news(policy, seed, half_life=None, scored=False, hours=48):
    """Five slots, a page a second, and an article every five minutes that stays for 12 hours.

    Rates halve every three hours. With `scored`, that curve is passed as the scores.
    """
    rng, weights = np.random.default_rng(seed), np.array([1, 0.6, 0.4, 0.3, 0.2])
    appeal = rng.lognormal(np.log(0.0125), 0.75, 12 * hours)
    clock, clicks, best = Clock(), 0, 0
    recommender = Recommender(
        (), policy, half_life=half_life, position_weights=weights, sync_interval=None, clock=clock
    )
    for minute in range(60 * hours):
        newest = minute // 5
        live = np.arange(max(newest - 143, 0), newest + 1)
        recommender.add_items([newest])
        if live[0]:
            recommender.remove_items([live[0] - 1])
        curve = 0.5 ** ((minute - 5 * live) / 180)
        rates = np.minimum(appeal[live] * curve, 1)
        request = {"candidates": live.tolist(), "scores": curve} if scored else {}
        rate_of, top = dict(zip(live.tolist(), rates.tolist(), strict=True)), np.sort(rates)[:-6:-1]
        for chances in rng.random((60, 5)).tolist():
            clock.time += 1
            clicks += serve(recommender, rate_of, chances, weights.tolist(), **request)
        best += 60 * top @ weights[: len(top)]
    return clicks / best


def plot(path):
    """Five of 10,000 items as two rules see them, and the click rates that follow."""
    import matplotlib.pyplot as plt

    rng = np.random.default_rng(3)
    rates = rng.lognormal(np.log(0.0125), 0.75, 10_000)
    counts = np.append([0, 20, 20, 200, 5000], rng.integers(5, 35, len(rates) - 5))
    clicks = np.append([0, 0, 1, 6, 500], rng.binomial(counts[5:], rates[5:]))
    means = clicks / np.maximum(counts, 1)
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    rules = {"PooledKLUCB": PooledKLUCB, "KL-UCB+": partial(KLUCB, exploration="plus")}
    for offset, (name, rule) in zip([-0.2, 0.2], rules.items(), strict=True):
        policy = rule(len(rates))
        policy.update_many(np.arange(len(rates)), means, counts)
        indices = 100 * policy.indices()[:5]
        bars = left.barh(np.arange(5) + offset, np.minimum(indices, 60), 0.38)
        left.bar_label(bars, [f"{x:.0f}%" if x < np.inf else "∞" for x in indices], padding=3)
        earned = 0
        for run in range(20):
            recommender = Recommender(range(len(rates)), rule(rng=run), sync_interval=None)
            chances = np.random.default_rng(run).random((200_000, 1)).tolist()
            earned += np.array([serve(recommender, rates, each) for each in chances]) / 20
        right.plot(np.arange(2.5, 200, 5), 100 * earned.reshape(40, -1).mean(1), label=name)
    labels = [
        f"{s} in {n:,}" if n else "never shown" for s, n in zip(clicks, counts[:5], strict=False)
    ]
    left.set_yticks(range(5), labels)
    left.set(title="The index of five items", xlabel="index, %", xlim=(0, 66), ylim=(4.6, -0.6))
    left.set_ylabel("clicks so far")
    right.axhline(100 * rates.max(), color="gray", linestyle=":", label="the best item")
    right.set(title="10,000 items, from a cold start (20 runs)", xlabel="thousands of requests")
    right.set(ylabel="click rate, %", ylim=0, xlim=(0, 200))
    right.legend(loc="center right", frameon=False)
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    plot(sys.argv[1])
