"""Workers in processes of their own."""

import heapq
import multiprocessing
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from traffic import PATIENT, recovered, show, stored, table

from klucb import KLUCB, Recommender

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="these tests fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),
]


def in_children(function, n):
    """Start n forked processes. Gives a function that waits for their results."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    children = [
        context.Process(target=lambda i=i: results.put(function(i)), daemon=True) for i in range(n)
    ]
    for child in children:
        child.start()

    def wait():
        values = [results.get(timeout=280) for _ in children]
        for child in children:
            child.join()
        return values

    return wait


def test_four_processes_lose_and_double_nothing(worker, server):
    recommender = worker(range(10), sync_interval=0.01)
    context = multiprocessing.get_context("fork")
    inboxes, done, ready = [context.Queue() for _ in range(4)], context.Event(), context.Barrier(5)

    def work(number):
        shown, clicked, tokens = Counter(), Counter(), []
        store, exchanges = recommender._link.line.store, iter(range(10**9))
        exchange = store.exchange

        def unreliable(request):
            reply = exchange(request)
            if next(exchanges) % 4 == 1 and not done.is_set():
                raise ConnectionError("the reply was lost")
            return reply

        store.exchange = unreliable
        ready.wait()
        while not done.is_set() or len(tokens) < 100:
            first, second = recommender.recommend(2)
            shown.update([first.item, second.item])
            clicked[second.item] += 1
            tokens.append(second.token)
            assert len(tokens) % 2 or recommender.reward(second.token)
            time.sleep(0.001)
        inboxes[(number + 1) % 4].put(tokens)
        accepted = [recommender.reward(token) for token in inboxes[number].get(timeout=60)]
        assert all(accepted[::2])  # the others are repeats, which may be known here already
        return shown, clicked  # what is left stays in the journal

    wait = in_children(work, 4)
    ready.wait()
    time.sleep(0.2)
    if server.kind != "sqlite":
        server.stop()
        time.sleep(0.2)
        server.start()
    else:
        with closing(sqlite3.connect(server.url, timeout=60)) as db:
            db.execute("BEGIN EXCLUSIVE")
            time.sleep(0.7)
    time.sleep(0.2)
    done.set()
    shown, clicked = (sum(counters, Counter()) for counters in zip(*wait(), strict=True))
    assert table(worker()) == {item: (shown[item], clicked[item]) for item in range(10)}


def test_a_fork_leaves_unsent_changes_with_the_parent(worker):
    recommender = worker(range(1000), KLUCB(rng=0))
    recommender.reward(show(recommender, "parent's"))

    def work(_):
        shown = recommender.recommend(5, range(1000))
        recommender.sync()
        return tuple(s.item for s in shown), table(recommender)["parent's"]

    (first, inherited), (second, _) = in_children(work, 2)()
    assert first != second
    assert inherited == (0, 0)
    recommender.sync()
    assert table(recommender)["parent's"] == (1, 1)
    assert recommender.stats()["impressions"].sum() == 11


def test_forking_while_another_thread_reads_the_store(worker, server):
    recommender, stop = worker(["x"]), threading.Event()

    def read():
        while not stop.is_set():
            stored(server.url)

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            for _ in range(20):
                in_children(lambda _: len(recommender.recommend()), 1)()
        finally:
            stop.set()
    reading.result()
    assert recovered(server.url) == {"x": (20, 0)}


def test_forking_while_a_store_is_being_opened(monkeypatch):
    redis, ignored = pytest.importorskip("klucb.serving.stores.redis"), []
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    monkeypatch.setattr(redis, "_identity", lambda _: in_children(lambda _: "forked", 1)())
    assert redis.RedisBackend("redis://127.0.0.1").identity
    assert not ignored


def test_forking_while_syncing(worker):
    recommender = worker(["x"], sync_interval=0.001, half_life=1e9)
    for _ in range(15):
        recommender.recommend()
        in_children(lambda _: len(recommender.recommend()), 1)()
    recommender.sync()
    assert table(recommender)["x"][0] == pytest.approx(30)


def test_a_keyed_lesson_on_every_worker(worker, server):
    def work(_):
        return Recommender(store=server.url).learn(["x"], [3], [10], key="log")

    assert sorted(in_children(work, 4)()) == [False, False, False, True]
    assert table(worker()) == {"x": (10, 3)}


SCRIPT = """
import sys, klucb
recommender = klucb.Recommender(range(2500), store=sys.argv[1], sync_interval=None)
recommender.recommend(2500)
"""


def test_a_normal_exit_flushes(worker, server):
    subprocess.run([sys.executable, "-c", PATIENT + SCRIPT, server.url], check=True)
    assert set(table(worker()).values()) == {(1, 0)}


def regret(workers, rng, requests, delay, sync_every=1000):
    rates, clicks, total = np.linspace(0.005, 0.05, 10).tolist(), [], 0
    for now, draw in enumerate(rng.random(requests).tolist()):
        recommender = workers[now % len(workers)]
        (shown,) = recommender.recommend()
        total += 0.05 - rates[shown.item]
        if draw < rates[shown.item]:
            heapq.heappush(clicks, (now + rng.exponential(delay), shown.token))
        while clicks and clicks[0][0] <= now:
            workers[rng.integers(len(workers))].reward(heapq.heappop(clicks)[1])
        if now // len(workers) % sync_every == sync_every - 1:
            recommender.sync()
    return total


def test_delay_and_workers_cost_little_regret(tmp_path):
    def work(half):
        totals = np.zeros(2)
        for seed in range(half, 40, 2):
            policies = [KLUCB(exploration="plus", rng=[seed, number]) for number in range(5)]
            store, options = tmp_path / f"{seed}.db", {"sync_interval": None, "clock": lambda: 1e9}
            teams = (
                [Recommender(range(10), policies.pop(), **options)],
                [Recommender(range(10), policy, store=store, **options) for policy in policies],
            )
            for at, delay in enumerate([0, 1000]):
                totals[at] += regret(teams[at], np.random.default_rng(seed), 200_000, delay)
        return totals

    instant, delayed = sum(in_children(work, 2)())
    print(f"regret ratio: {delayed / instant:.3f}")
    assert delayed < 1.35 * instant
