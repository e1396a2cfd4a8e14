"""What a fleet of workers costs its store, and each of its workers.

One worker is real. The others' pages are made by a real worker too, and appended on time by a
process that also reads the log once a second for each of them, without applying it.
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import row, table
from klucb import Recommender
from klucb.serving.stores import locate
from klucb.serving.stores.backend import Query
from klucb.serving.sync import pages
from klucb.serving.sync.sender import new_id

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import PostgresServer, RedisServer

ITEMS = [f"item-{number}" for number in range(10_000)]
SEGMENTS = [f"segment-{number}" for number in range(20)]
RATES = dict(zip(ITEMS, np.random.default_rng(0).lognormal(-4.4, 0.76, len(ITEMS)), strict=True))
WARM_UP = 600_000  # requests: half a minute of 200 workers
CASES = {  # the store, the workers, the half-life, and the real worker's busy threads
    "Redis, 200": ("Redis", 200, None, 0),
    "Redis, 200, a half-life": ("Redis", 200, 86_400, 0),
    "Redis, 200, four busy threads": ("Redis", 200, None, 4),
    "Redis, 400": ("Redis", 400, None, 0),
    "PostgreSQL, 200": ("PostgreSQL", 200, None, 0),
}
SPAWN = multiprocessing.get_context("spawn")


def request(recommender, rng):
    for shown in recommender.recommend(5, segment=SEGMENTS[rng.integers(20)]):
        if rng.random() < RATES[shown.item]:
            recommender.reward(shown.token)


def record(url, half_life, seconds=200):
    """The bodies that a worker writes in as many seconds, at 100 requests of 5 slots a second."""
    rng, store, recorded = np.random.default_rng(0), locate(url)[1](), []
    with Recommender(ITEMS, store=url, half_life=half_life, sync_interval=None) as recommender:
        for _ in range(WARM_UP):
            request(recommender, rng)
        recommender.sync()
        for _ in range(seconds):
            position = recommender._session.reader.position
            for _ in range(100):
                request(recommender, rng)
            recommender.sync()
            entries = store.exchange_one(Query("default", None, position)).entries
            read = [pages.unpack(data) for _, _, data in entries]
            read = [(page, body) for page, body in read if page.kind == 0 and page.size]
            bodies = b"".join(pages.inflate(read))
            recorded.append((read[0][0]._replace(place=0, is_last=True, follows=0), bodies))
    return recorded


def others(url, n, recorded, reads, stop, totals):
    """Play n workers: each reads, and then writes and reads, once a second."""
    store = locate(url)[1]()
    reply = store.exchange_one(Query("default", None, 0, limit=0))
    positions, last, started, turn = [reply.last] * n, [[0, 0] for _ in range(n)], time.time(), 0
    while not stop.is_set():
        time.sleep(max(started + turn / n - time.time(), 0))
        at, (page, body) = turn % n, recorded[turn % len(recorded)]
        batch, now = new_id(), time.time()
        page = page._replace(batch=batch, seen=int(now * 1e6), time=now, retired=last[at][:1])
        last[at], turn = [last[at][1], batch], turn + 1
        for written in [], [pages.pack(page, body)]:
            asked = Query("default", reply.header, positions[at], written)
            asked.limit *= reads
            reply = store.exchange_one(asked)
            positions[at] = reply.entries[-1][0] if reply.entries else reply.last
            totals[0] += sum(len(data) for _, _, data in reply.entries)
        totals[1] += 1


def cpu(process):
    """The seconds that a server and its children have used."""
    server = psutil.Process(process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in [server, *server.children()])


def measure(server, n, recorded, half_life, busy_threads=0, seconds=130):
    """So long a time takes in a snapshot."""
    stop, totals = SPAWN.Event(), SPAWN.RawArray("d", 2)
    crowd = SPAWN.Process(
        target=others, args=(server.url, n, recorded, not busy_threads, stop, totals)
    )
    with Recommender(store=server.url, half_life=half_life) as recommender:
        done, ages, rng = threading.Event(), [], np.random.default_rng(1)

        def spin():
            while not done.is_set():
                sum(range(20_000))
                recommender.recommend(5, segment=SEGMENTS[0]) if rng.random() < 0.03 else None

        threads = [threading.Thread(target=spin) for _ in range(busy_threads)]
        crowd.start()
        while not totals[1]:
            time.sleep(0.1)
        for thread in threads:
            thread.start()
        recommender.health()
        time.sleep(10)
        before = np.array([time.time(), time.process_time(), cpu(server.process), *totals])
        while time.time() < before[0] + seconds:
            for _ in range(0 if busy_threads else 10):
                request(recommender, rng)
            time.sleep(0.1)
            ages.append(recommender.health()["seconds_since_sync"])
        after = np.array([time.time(), time.process_time(), cpu(server.process), *totals])
        done.set(), stop.set(), crowd.join()
        for thread in threads:
            thread.join()
    _, worker, store, read, written = (after - before) / (after - before)[0]
    if busy_threads:
        return f"{written:.0f}", "", "", "", f"{max(ages):.1f} s"
    return (
        f"{written:.0f}",
        f"{read / 1e6:.0f}",
        f"{store:.0%}",
        f"{worker:.1%}",
        f"{max(ages):.1f} s",
    )


def main(chosen=""):
    columns = "writers reached", "MB/s read", "store's CPU", "worker's CPU", "oldest sync"
    table("A fleet on 10,000 items and 20 segments", "workers", *columns)
    for label, (kind, n, half_life, busy_threads) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            if chosen not in ("", label):
                continue
            server = (
                RedisServer(Path(folder, "redis"))
                if kind == "Redis"
                else PostgresServer("fsync=on")
            )
            try:
                recorded = record(server.url, half_life)
                row(label, *measure(server, n, recorded, half_life, busy_threads))
            finally:
                server.kill() if kind == "Redis" else server.remove()


if __name__ == "__main__":
    main(*sys.argv[1:])
