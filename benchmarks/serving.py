"""A request: recommend, read the token, and reward one in twenty."""

import logging
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import gittins
import numpy as np
import psutil

from benchmarks.timing import duration, faster, row, seconds, table
from klucb import Recommender


def warmed(n_items, **options):
    rng, items = np.random.default_rng(0), [f"item-{number}" for number in range(n_items)]
    impressions = rng.integers(10, 100, n_items)
    recommender = Recommender(items, **options)
    recommender.learn(items, rng.binomial(impressions, 0.05), impressions, key="log")
    return recommender, items


def twenty_requests(recommender):
    for _ in range(20):
        token = recommender.recommend()[0].token
    recommender.reward(token)


def gittins_request(items):
    state = gittins.create(bits=len(items).bit_length() + 1, horizon=3600.0)
    candidates = [(item, {}) for item in items]

    def request():
        decision = gittins.decide(state, {}, candidates, 1.0, "worker")
        gittins.learn(state, decision.decision_id, 0.0, 1.0)

    return seconds(request)


def latencies(recommender, pools, span=4.0):
    """Each request's time, with requests back to back for this many seconds."""
    clock, times = time.perf_counter, np.empty(5_000_000)
    count, end = 0, clock() + span
    while (started := clock()) < end and count < len(times):
        token = recommender.recommend(1, pools[count % len(pools)])[0].token
        if count % 20 == 0:
            recommender.reward(token)
        times[count] = clock() - started
        count += 1
    return times[:count]


def memory(store, requests=10_000_000):
    """The process's growth in resident memory after each quarter of the requests."""
    logging.disable()
    process, sizes = psutil.Process(), []
    with Recommender(range(1000), store=store, secret="benchmark", reward_window=1) as recommender:
        before = process.memory_info().rss
        for _ in range(4):
            for _ in range(requests // 80):
                twenty_requests(recommender)
            sizes.append(f"{(process.memory_info().rss - before) / 1e6:.1f} MB")
    return sizes


def main():
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        table(
            "Memory, with a reward window of one second",
            "store",
            "2.5 million requests",
            "5",
            "7.5",
            "10",
        )
        for state, path in ("up", store), ("down", Path(folder, "absent", "store.db")):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                row(state, *fresh.submit(memory, path).result())

        table("A request, with a SQLite store syncing every second")
        for n, target in (10, 2), (1000, 100), (100_000, 5000):
            recommender, items = warmed(n, store=store, name=f"plain {n}")
            with recommender:
                ours = seconds(partial(twenty_requests, recommender), budget=6) / 20
            faster(
                f"{n:,} items", ours, "gittins' decide and learn", gittins_request(items), target
            )

        table(
            "Latency, with a half-life of one minute as well",
            *("items", "candidates", "median", "99.9th percentile", "longest"),
        )
        rng = np.random.default_rng(1)
        for n, size in (10, 0), (1000, 0), (1000, 500), (100_000, 0), (100_000, 500):
            recommender, items = warmed(n, store=store, name=f"{n} {size}", half_life=60)
            pools = [
                [items[i] for i in rng.choice(n, size, replace=False)] or None for _ in range(50)
            ]
            with recommender:
                times = np.quantile(latencies(recommender, pools), [0.5, 0.999, 1])
            row(f"{n:,}", str(size or "all"), *map(duration, times))
