"""Untidy traffic: the default with no settings, beside Thompson sampling with a hand-set prior.

Each situation takes a template policy and a seed, and gives the share of an oracle's expected
reward that a recommender earns. The tests play these too. `python -m benchmarks.untidy` has more
runs than `python -m benchmarks untidy`, and takes about ten minutes.
"""

import heapq
import logging
from collections import deque
from functools import partial

import numpy as np

from benchmarks.situations import Clock, serve
from benchmarks.timing import digits, table, verdict
from klucb import Bernoulli, Poisson, PooledKLUCB, Prior, Recommender, Thompson

HOUR, DAY = 3600, 86_400
FOLD = [1, 0.8, 0.7, 0.6, 0.15, 0.12, 0.1, 0.09, 0.01, 0.01, 0.01, 0.01]


def click_rates(rng, n, sigma=0.76):
    """Log-normal, with a mean of 1.6%."""
    return np.minimum(0.016 * rng.lognormal(-(sigma**2) / 2, sigma, n), 1)


def run(recommender, rates, rng, requests):
    """The mean rate of the items that so many plain requests show."""
    rates = list(rates)
    return np.mean([serve(recommender, rates, each) for each in rng.random((requests, 1)).tolist()])


def newcomer_after_a_log(policy, seed, requests=50_000):
    """An item at 20% joins one at 6% and 299 at 2%. This counts the last fifth of the requests."""
    rng, rates = np.random.default_rng(seed), [0.06, *[0.02] * 299, 0.2]
    recommender = Recommender((), policy, sync_interval=None)
    recommender.learn(range(300), [60] + [20] * 299, [1000] * 300)
    recommender.add_items([300])
    run(recommender, rates, rng, requests * 4 // 5)
    return run(recommender, rates, rng, requests // 5) / 0.2


def newcomer_after_a_hit(policy, seed, requests=300_000):
    """An item at 20% joins 1,000 similar ones and a hit at 10%, which have been served as long."""
    rng = np.random.default_rng(seed)
    rates = [0.1, *click_rates(rng, 1000, 0.3), 0.2]
    recommender = Recommender(range(1001), policy, sync_interval=None)
    run(recommender, rates, rng, requests)
    recommender.add_items([1001])
    return run(recommender, rates, rng, requests) / 0.2


def carousel(policy, seed, weights=FOLD, given=False, items=200, requests=60_000, then=None):
    """Slates whose positions are looked at with these chances; from half way, those of `then`."""
    rng = np.random.default_rng(seed)
    rates, clicks, best = click_rates(rng, items), 0, 0
    recommender = Recommender(
        range(items), policy, position_weights=weights if given else None, sync_interval=None
    )
    rate_of = rates.tolist()
    for layout in weights, then or weights:
        for chances in rng.random((requests // 2, len(layout))).tolist():
            clicks += serve(recommender, rate_of, chances, layout)
        best += requests // 2 * np.sort(rates)[::-1][: len(layout)] @ layout
    return clicks / best


def purchases(policy, seed, median=DAY, sigma=1, at_once=0, newcomers=0, requests=100_000):
    """20 items for 14 days, with log-normal delays. Each newcomer replaces the oldest item."""
    rng, clock = np.random.default_rng(seed), Clock()
    rates, due, earned, best = click_rates(rng, 20 + newcomers).tolist(), [], 0, 0
    recommender = Recommender(range(20), policy, clock=clock, sync_interval=None)
    period = requests // (newcomers + 1)
    for first in range(newcomers + 1):
        if first:
            recommender.remove_items([first - 1])
            recommender.add_items([first + 19])
        best += period * max(rates[first : first + 20])
        delays = median * rng.lognormal(0, sigma, period) * (rng.random(period) >= at_once)
        for chance, delay in zip(rng.random(period).tolist(), delays.tolist(), strict=True):
            clock.time += 14 * DAY / requests
            while due and due[0][0] <= clock.time:
                recommender.reward(heapq.heappop(due)[1])
            (shown,) = recommender.recommend()
            earned += rates[shown.item]
            if chance < rates[shown.item]:
                heapq.heappush(due, (clock.time + delay, shown.token))
    return earned / best


def revenue(policy, seed, priced=False, sigma=1, requests=150_000):
    """30 items with log-normal prices and baskets. If `priced`, the prices are the `values`."""
    rng, items = np.random.default_rng(seed), list(range(30))
    rates, prices = click_rates(rng, 30), 30 * rng.lognormal(0, 0.8, 30)
    baskets = rng.lognormal(-(sigma**2) / 2, sigma, requests)
    recommender = Recommender(items, policy, sync_interval=None)
    request = {"candidates": items, "values": prices} if priced else {}
    shows = []
    for chance, basket in zip(rng.random(requests).tolist(), baskets.tolist(), strict=True):
        (shown,) = recommender.recommend(**request)
        shows.append(shown.item)
        if chance < rates[shown.item]:
            recommender.reward(shown.token, 1 if priced else basket * prices[shown.item])
    return (rates * prices)[shows].mean() / (rates * prices).max()


def mailing_after_a_pilot(policy, seed):
    """The share of 200,000 mails that go to the best, after 3%, 2% and 1% on 5,000 each."""
    recommender = Recommender((), policy, sync_interval=None)
    recommender.learn(range(3), [150, 100, 50], [5000] * 3)
    return np.mean([slate[0].item == 0 for slate in recommender.recommend_many(200_000)])


def mailings(policy, seed, items=10, sends=6, size=20_000):
    """A send a day from cold, whose clicks come within hours."""
    rng, clock = np.random.default_rng(seed), Clock()
    rates, earned = click_rates(rng, items), 0
    recommender = Recommender(range(items), policy, clock=clock, sync_interval=None)
    for _ in range(sends):
        mails = [slate[0] for slate in recommender.recommend_many(size)]
        chances, sent = rates[[mail.item for mail in mails]], clock.time
        clicked = np.flatnonzero(rng.random(size) < chances)
        for mail, delay in zip(
            clicked, np.sort(rng.uniform(0, 6 * HOUR, len(clicked))), strict=True
        ):
            clock.time = sent + delay
            recommender.reward(mails[mail].token)
        clock.time, earned = sent + DAY, earned + chances.mean()
    return earned / sends / rates.max()


def day_and_night(policy, seed, scored=False, items=20, days=14, hourly=300):
    """All rates swing threefold each day, and are three times as high on the third."""
    rng, earned, best = np.random.default_rng(seed), 0, 0
    rates, recommender = (
        click_rates(rng, items),
        Recommender(range(items), policy, sync_interval=None),
    )
    for hour in range(24 * days):
        level = (1 + 0.5 * np.sin(2 * np.pi * hour / 24)) * (3 if hour // 24 == 2 else 1)
        request = {"candidates": range(items), "scores": np.full(items, level)} if scored else {}
        rate_of = np.minimum(level * rates, 1).tolist()
        for chances in rng.random((hourly, 1)).tolist():
            earned += serve(recommender, rate_of, chances, **request)
        best += hourly * max(rate_of)
    return earned / best


def steady(policy, seed, half_life=None, items=20, days=7):
    """21,600 requests a day, on rates that never change."""
    rng, clock, earned = np.random.default_rng(seed), Clock(), 0
    rates = click_rates(rng, items).tolist()
    recommender = Recommender(
        range(items), policy, half_life=half_life, clock=clock, sync_interval=None
    )
    for chances in rng.random((21_600 * days, 1)).tolist():
        clock.time += 4
        earned += serve(recommender, rates, chances)
    return earned / (21_600 * days) / max(rates)


def routing(
    policy, seed, rates=(0.8, 0.75, 0.7, 0.6, 0.5), in_flight=64, answered=1, requests=10_000
):
    """The regret of choosing among models, with each outcome known so many requests later.

    A policy with arms plays by itself, without a recommender.
    """
    rng, flying, regret = np.random.default_rng(seed), deque(), 0
    if not policy.n_arms:
        router = Recommender(range(len(rates)), policy, count="rewarded", sync_interval=None)
    for chance, answer in rng.random((requests, 2)).tolist():
        shown = None if policy.n_arms else router.recommend()[0]
        arm = shown.item if shown else policy.select()
        regret += max(rates) - rates[arm]
        flying.append((shown, arm, float(chance < rates[arm]), answer < answered))
        if len(flying) >= in_flight:
            shown, arm, value, is_answered = flying.popleft()
            if is_answered:
                router.reward(shown.token, value) if shown else policy.update(arm, value)
    return regret


# Each with its options, its runs in the full form, and the least share that it should earn.
SITUATIONS = {
    "a newcomer at 20%, after a log of 300 items": (newcomer_after_a_log, {}, 10, 0.65),
    "a newcomer at 20%, after a hit among 1,000": (newcomer_after_a_hit, {}, 8, 0.93),
    "a carousel of 12 with a fold": (carousel, {}, 10, None),
    "the same, with the weights given": (carousel, {"given": True}, 10, None),
    "eight slots at 1/position": (carousel, {"weights": [1 / n for n in range(1, 9)]}, 10, None),
    "six equal slots": (carousel, {"weights": [1] * 6}, 40, None),
    "the same, with weights of 1 given": (carousel, {"weights": [1] * 6, "given": True}, 40, None),
    "12 equal slots that gain a fold": (carousel, {"weights": [1] * 12, "then": FOLD}, 10, None),
    "purchases a day late": (purchases, {}, 20, 0.93),
    "the same, with 40 newcomers": (purchases, {"newcomers": 40}, 100, 0.83),
    "the same, exactly a day late": (purchases, {"newcomers": 40, "sigma": 0}, 20, None),
    "the same, half at once": (purchases, {"newcomers": 40, "at_once": 0.5}, 20, None),
    "revenue under Poisson()": (revenue, {}, 100, 0.87),
    "the same, with prices as values": (revenue, {"priced": True}, 20, 0.92),
    "a mailing after a pilot (to the best)": (mailing_after_a_pilot, {}, 2, 0.9),
    "six mailings from cold": (mailings, {}, 20, None),
    "day and night, and a sale": (day_and_night, {}, 100, None),
    "the same, with the level as scores": (day_and_night, {"scored": True}, 20, None),
    "steady rates, with no half-life": (steady, {}, 10, None),
    "the same, with one of a day": (steady, {"half_life": DAY}, 10, None),
    "the same, with one of an hour": (steady, {"half_life": HOUR}, 10, None),
}


def shares(name, runs):
    """The default's in each run, and Thompson's under the rates' true mean and variance."""
    situation, options = SITUATIONS[name][:2]
    family, prior = Bernoulli(), Prior(0.016, 80)
    if situation is revenue and not options:
        family, prior = Poisson(), Prior(0.66, 0.6)
    rules = partial(PooledKLUCB, family=family), partial(Thompson, family=family, prior=prior)
    return [
        np.array([situation(rule(rng=seed), seed, **options) for seed in range(runs)])
        for rule in rules
    ]


def main(full=False):
    logging.getLogger("klucb").setLevel(logging.ERROR)  # the short half-life is on purpose
    table(
        "Shares of an oracle's reward: the mean, and the worst run",
        *("traffic", "runs", "default", "Thompson", "at least"),
    )
    for name, (_, _, runs, least) in SITUATIONS.items():
        results = shares(name, runs if full else 1)
        verdict(
            *(name, str(len(results[0]))),
            *(f"{each.mean():.3f} ({each.min():.3f})" for each in results),
            target=str(least) if least and full else "",
            met=results[0].mean() >= (least or 0),
        )

    table("Regret of routing among five models", "traffic", "default", "Thompson", "target")
    for name, options in [
        ("64 requests in flight", {}),
        ("the same, a fifth of them rated", {"answered": 0.2}),
    ]:
        ours, theirs = (
            np.mean(
                [routing(rule(rng=seed), seed, **options) for seed in range(100 if full else 5)]
            )
            for rule in (PooledKLUCB, partial(Thompson, 5, prior=Prior(0.5, 2)))
        )
        target = "1.2 times" * full
        verdict(name, digits(ours), digits(theirs), target=target, met=ours <= 1.2 * theirs)


if __name__ == "__main__":
    main(full=True)
