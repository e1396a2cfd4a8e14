"""A request: recommend, read the token, and reward one in twenty."""

import multiprocessing
import tempfile
import threading
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import gittins
import numpy as np

from benchmarks.timing import cost, cost_table, duration, faster, row, seconds, table
from klucb import Recommender


def warmed(n_items, **options):
    rng, items = np.random.default_rng(0), [f"item-{number}" for number in range(n_items)]
    impressions = rng.integers(10, 100, n_items)
    recommender = Recommender(items, **options)
    recommender.learn(items, rng.binomial(impressions, 0.05), impressions, key="log")
    return recommender, items


def twenty_requests(recommender, *arguments, **options):
    for _ in range(20):
        token = recommender.recommend(*arguments, **options)[0].token
    recommender.reward(token)


def request_among(recommender, pools):
    return recommender.recommend(1, next(pools))[0].token


MAILINGS = (
    lambda recommender: [slate[0].token for slate in recommender.recommend_many(20_000)],
    lambda recommender: [recommender.recommend()[0].token for _ in range(20_000)],
)


def gittins_request(items):
    state = gittins.create(bits=len(items).bit_length() + 1, horizon=3600.0)
    candidates = [(item, {}) for item in items]

    def request():
        decision = gittins.decide(state, {}, candidates, 1.0, "worker")
        gittins.learn(state, decision.decision_id, 0.0, 1.0)

    return seconds(request)


def latencies(recommender, meanwhile=None, span=3.0):
    """Each request's time, with requests back to back while another thread does its job."""
    clock, times = time.perf_counter, np.empty(10_000_000)
    thread = threading.Timer(0.1, meanwhile or (lambda: None))
    thread.start()
    count, end = 0, clock() + span
    while ((started := clock()) < end or thread.is_alive()) and count < len(times):
        token = recommender.recommend()[0].token
        if count % 20 == 0:
            recommender.reward(token)
        times[count] = clock() - started
        count += 1
    thread.join()
    return map(duration, np.quantile(times[:count], [0.5, 0.999, 1]))


def import_elsewhere(store, name):
    Recommender([f"new-{number}" for number in range(100_000)], store=store, name=name).close()


def in_a_process(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    time.sleep(3)  # for the sync


def main():
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        requests(store)
        table(
            "Latency",
            *("items", "meanwhile", "median", "99.9th percentile", "longest"),
        )
        for n in 10, 100_000:
            recommender, _ = warmed(n, store=store, name=f"{n}", half_life=60)
            with recommender:
                row(f"{n:,}", "a half-life of a minute", *latencies(recommender))
        new = [f"new-{number}" for number in range(100_000)]
        for name in "they are added here", "they come from another worker":
            with warmed(1000, store=store, name=name)[0] as recommender:
                job = partial(in_a_process, import_elsewhere, store, name)
                job = partial(recommender.add_items, new) if "here" in name else job
                row("100,000", name, *latencies(recommender, job))


def requests(store):
    table("A request, with a SQLite store syncing every second")
    for n, target in (10, 2), (1000, 100), (100_000, 5000):
        recommender, items = warmed(n, store=store, name=f"plain {n}")
        with recommender:
            ours = seconds(partial(twenty_requests, recommender), budget=4) / 20
        faster(f"{n:,} items", ours, "gittins' decide and learn", gittins_request(items), target)

    cost_table("A slate of a mailing, with its token")
    for n in 10, 100_000:
        with warmed(n, store=store, name=f"mailing {n}")[0] as recommender:
            many, loop = (seconds(partial(mail, recommender), 2) / 20_000 for mail in MAILINGS)
        cost(f"{n:,} items", many, "a loop of `recommend`", loop, 1)

    cost_table("A request with candidates, among 10,000 items")
    rng = np.random.default_rng(1)
    for size in 10, 50, 500:
        recommender, items = warmed(10_000, store=store, name=f"{size} candidates")
        pool = [items[at] for at in rng.choice(len(items), size, replace=False)]
        with recommender:
            plain, scored, segmented = (
                seconds(partial(twenty_requests, recommender, 1, pool, **options), budget=1) / 20
                for options in ({}, {"scores": rng.uniform(0.02, 0.08, size)}, {"segment": "a"})
            )
        cost(f"{size} with scores", scored, "without", plain, 2)
        cost(f"{size} in a segment", segmented, "without", plain, 2)

    table("A request with 500 candidates that it has not just seen", "items", "time")
    for n in 10_000, 300_000:
        recommender, items = warmed(n)
        pools = cycle([[items[at] for at in rng.choice(n, 500, replace=False)] for _ in range(400)])
        row(f"{n:,}", duration(seconds(partial(request_among, recommender, pools), budget=2)))
