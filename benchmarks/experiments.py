"""Experiments: how often they are right, how soon they end, and what they cost."""

import heapq
import itertools
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import klucb
from benchmarks.timing import cost, cost_table, digits, row, seconds, table

MINUTE, HOUR, DAY = 60, 3600, 86400
# Click rates and a tolerance; the most visitors that they may take; runs.
SHORT = [
    ((0.05, 0.04), 0, 17_000, 1000),
    ((0.02, *[0.015] * 4), 0, 90_000, 200),
    ((0.05, 0.05), 0.1, 50_000, 500),
]
MEDIANS = [(600, 600), (600, 2 * HOUR), (6 * HOUR, 12 * HOUR), (12 * HOUR, DAY)]
MEMORY = """
import sys, time, klucb, psutil
test, before = klucb.Experiment(["a", "b"]), psutil.Process().memory_info().rss
for user in range(int(sys.argv[1])):
    test.assign(user)
    if user % int(sys.argv[2]) == 0:
        test.reward_user(user)
print((psutil.Process().memory_info().rss - before) / 1e6)
"""


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def visitors_to_a_verdict(rates, tolerance, rng):
    """And whether it is wrong. Once the best is dropped, equal variants may contend for ever."""
    clock, best = Clock(), {each for each, rate in enumerate(rates) if rate == max(rates)}
    options = {"tolerance": tolerance, "reward_window": 10, "clock": clock, "rng": rng}
    test = klucb.Experiment(range(len(rates)), **options)
    while len(left := test.contenders()) > 1 and best.intersection(left):
        for coin in rng.random(100).tolist():
            shown, clock.now = test.assign(), clock.now + 1
            if coin < rates[shown.item]:
                test.reward(shown.token)
    return clock.now, best.isdisjoint(left)


def speed_of_verdicts(rng):
    columns = "click rates", "tolerance", "runs", "mean visitors", "at most", "errors"
    table("`Experiment` at 95%, with a short window", *columns)
    for rates, tolerance, most, runs in SHORT:
        ends = [visitors_to_a_verdict(rates, tolerance, rng) for _ in range(runs)]
        visitors, wrong = np.array(ends).T
        cells = digits(visitors.mean()), digits(most), str(np.count_nonzero(wrong))
        row(str(rates), str(tolerance), f"{runs:,}", *cells)


def days_of(tests, clock, orders_of, visitors_a_day, looks_a_day=8):
    """Plays for ever, and yields the day at each look. `orders_of` gives delays and amounts."""
    due = []
    for user in itertools.count(1):
        arrival, test = user * DAY / visitors_a_day, tests[user % len(tests)]
        while due and due[0][0] <= arrival:
            clock.now, buyer, amount = heapq.heappop(due)
            test.reward_user(buyer, amount)
        clock.now = arrival
        for delay, amount in orders_of(test.assign(user).item):
            heapq.heappush(due, (arrival + delay, user, amount))
        if user % (visitors_a_day // looks_a_day) == 0:
            for each in tests * 2:
                each.sync()
            yield arrival / DAY


def conversions(rates, medians, rng, variant):
    return [(medians[variant] * rng.lognormal(), 1)] if rng.random() < rates[variant] else []


def verdict(variants, orders_of, visitors_a_day, days, rng, **options):
    clock = Clock()
    test = klucb.Experiment(variants, clock=clock, rng=rng, **options)
    for day in days_of([test], clock, orders_of, visitors_a_day):
        if test.winner is not None or day >= days:
            return test.winner, day


def slow_orders(rng, runs=40):
    title = "5% with slower orders against 4%, at 43,000 visitors a day, with no settings"
    table(title, "median delays, in hours", "share of the better", "runs", "right", "mean days")
    for medians, share in [*((each, 0.5) for each in MEDIANS), ((600, 12 * HOUR), 0.1)]:
        orders_of = partial(conversions, (0.04, 0.05), medians, rng)
        shares = {0: 1 - share, 1: share}
        winners, days = zip(
            *(verdict(shares, orders_of, 43_000, 40, rng) for _ in range(runs)), strict=True
        )
        hours = " and ".join(f"{median / HOUR:.2g}" for median in medians)
        row(hours, str(share), str(runs), str(winners.count(1)), digits(np.mean(days)))


def equal_variants(rng, runs=300):
    table(
        "Equal variants for 30 days, with no settings", "median delay, in hours", "runs", "winners"
    )
    for median in 10 * MINUTE, 3.6 * HOUR, DAY:  # the second is on the edge between two windows
        orders_of = partial(conversions, (0.5, 0.5), (median, median), rng)
        winners = [verdict([0, 1], orders_of, 400, 30, rng)[0] for _ in range(runs)]
        row(f"{median / HOUR:.2g}", str(runs), str(runs - winners.count(None)))


def misses_its_lift(rng, store, name):
    """Variant 1 has 20% more buyers, who are slower. Rates swing, and baskets have heavy tails."""
    clock = Clock()

    def orders_of(variant):
        rate = (0.3 + 0.2 * np.sin(clock.now / DAY)) * (1, 1.2)[variant]
        count = rng.geometric(0.6) if rng.random() < rate else 0
        baskets = np.minimum(10 * (1 + rng.pareto(1.5, count)), 100)
        return zip(
            (10 * MINUTE, 4 * HOUR)[variant] * rng.uniform(0, 2, count), baskets, strict=True
        )

    options = {"store": store, "name": name, "sync_interval": None, "journal": False, "rng": rng}
    options |= {"high": 100, "drop": False, "clock": clock}
    tests = [klucb.Experiment({0: 0.9, 1: 0.1}, **options) for _ in range(4 if store else 1)]
    missed = False
    for day in itertools.islice(days_of(tests, clock, orders_of, 1000, 2), 20):
        if day == 3:
            tests[-1].set_shares({0: 0.5, 1: 0.5})
        found = tests[0].report().table
        missed |= not found["lift_lower"][1] <= 0.2 <= found["lift_upper"][1]
    for test in tests:
        test.close()
    return missed


def coverage(rng, folder):
    title = "A watched lift, under drift, unequal delays, repeat orders, heavy tails and a ramp"
    table(title, "workers", "runs", "ever missed")
    for store, runs in (None, 300), (folder / "coverage.db", 50):
        misses = sum(misses_its_lift(rng, store, str(run)) for run in range(runs))
        row("4" if store else "1", str(runs), str(misses))


def requests():
    cost_table("A request of an experiment, on five variants")
    with klucb.Experiment(range(5)) as test, klucb.Recommender(range(5)) as recommender:
        theirs = seconds("r.recommend()[0].token", r=recommender)
        for call in "assign()", "assign('user-120743')", "assign(new())":
            ours = seconds(f"t.{call}.token", t=test, new=itertools.count().__next__)
            cost(f"`{call}` and its token", ours, "`recommend()`", theirs, at_most=1.5)


def cpu(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def sizes(folder):
    table("A worker's memory", "users", "who convert", "MB")
    for users, every in (10**6, 20), (10**6, 1), (10**7, 20):
        found = subprocess.check_output([sys.executable, "-c", MEMORY, str(users), str(every)])
        row(f"{users:,}", f"{1 / every:.0%}", digits(float(found)))

    columns = "users so far", "a sync of 1,000, in ms", "a report, in ms", "a worker's start, in s"
    table("CPU time on SQLite", *columns)
    clock, users = Clock(), itertools.count()
    options = {"store": folder / "sizes.db", "sync_interval": None, "clock": clock, "drop": False}
    with klucb.Experiment(["a", "b"], **options) as test:

        def serve(count):
            for user in itertools.islice(users, count):
                shown, clock.now = test.assign(user), clock.now + 20
                if user % 20 == 0:
                    test.reward(shown.token)
            return cpu(test.sync)

        for total in 10**4, 10**5, 10**6:
            while clock.now < 20 * total:
                serve(10_000)
            sync = np.median([serve(1000) for _ in range(9)])
            start = cpu(lambda: klucb.Experiment(["a", "b"], **options).close())
            row(f"{total:,}", digits(1e3 * sync), digits(1e3 * cpu(test.report)), digits(start))


def logs(rng):
    import pandas as pd
    import polars as pl

    names = pl.Series(["control", "treatment"]).gather(rng.integers(2, size=10**7))
    spent = (rng.random(10**7) < 0.05) * rng.lognormal(3, 1, 10**7)
    table("`compare` on ten million rows", "variants", "seconds", "at most")
    for label, column in {
        "polars strings": names,
        "pandas strings": pd.Series(names.to_arrow(), dtype="string"),
        "a list": names.to_list(),
    }.items():
        row(label, digits(cpu(partial(klucb.compare, column, spent, high=200))), "1")


def beside_savvi():
    from savvi.multinomial import InhomogeneousPoissonProcess

    table("The ratio of two rates, at 95%", "conversions", "shares", "klucb", "savvi")
    for counts, share in ((400, 500), 0.5), ((11_000, 11_000), 0.5), ((900, 125), 0.1):
        shares = np.array([1 - share, share])
        peer = InhomogeneousPoissonProcess(0.05, shares, np.array([[-1, 1]]))
        peer.counts += counts
        found = klucb.compare([0, 1], counts, 1e6 * shares, shares=dict(enumerate(shares))).table
        ours = 1 + found["lift_lower"][1], 1 + found["lift_upper"][1]
        ends = [
            "{:.3f} to {:.3f}".format(*each)
            for each in (ours, np.exp(peer.calculate_conf_int()[0]))
        ]
        row(str(counts), str(shares.tolist()), *ends)


def main():
    with tempfile.TemporaryDirectory() as folder:
        speed_of_verdicts(np.random.default_rng(0))
        slow_orders(np.random.default_rng(0))
        equal_variants(np.random.default_rng(0))
        coverage(np.random.default_rng(0), Path(folder))
        requests()
        sizes(Path(folder))
    logs(np.random.default_rng(0))
    beside_savvi()
