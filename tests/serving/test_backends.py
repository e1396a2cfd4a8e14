"""One contract for all backends, tested directly."""

import json
import random
import threading
import time
from pathlib import Path

import pytest

from klucb.serving.stores import locate
from klucb.serving.stores.backend import MOST_BYTES, MOST_PAGES, Query, digest
from klucb.serving.sync.migration.rows import drop_rows, read_rows

NAMES = ["shop", "", "é {x} '\"%\\ \0 \ud800*"]


@pytest.fixture
def connect(server):
    made = []

    def make(place=server.url):
        made.append(locate(place)[1]())
        return made[-1]

    yield make
    for store in made:
        store.close()


@pytest.fixture
def store(connect):
    store = connect()
    assert store.swap("shop", None, "header")
    return store


def append(store, pages, after=0, name="shop", **options):
    return store.exchange_one(Query(name, "header", after, pages, **{"limit": 0} | options))


def read(store, after=0, name="shop", **options):
    return store.exchange_one(Query(name, None, after, **options))


def read_all(store, name="shop", **options):
    entries = []
    while more := read(store, entries[-1][0] if entries else 0, name, **options).entries:
        entries += more
    return entries


def pages_of(entries):
    return [page for _, _, page in entries]


def is_a_chain(entries, start=0):
    positions = [position for position, _, _ in entries]
    previous = [previous for _, previous, _ in entries]
    return previous == [start, *positions[:-1]] and positions == sorted(set(positions))


def test_a_name_that_is_not_there(connect):
    store = connect()
    for header in None, "header":
        reply = store.exchange_one(Query("shop", header, 0, [b"page"]))
        assert (reply.header, reply.head, reply.entries, reply.last) == (None, "", [], 0)
    assert reply.time == pytest.approx(time.time(), abs=60)
    assert (store.heads(["shop"]), store.names(), store.deleted(digest("shop"))) == ([""], [], 0)
    assert not store.trim("shop", 1 << 52)


def test_a_swap_compares_the_header(store):
    assert not store.swap("shop", None, "other")
    assert not store.swap("shop", "wrong", "other")
    assert not store.swap("absent", "header", "other")
    assert store.swap("shop", "header", "néw")
    assert append(store, [b"page"]).header == "néw"
    assert read(store).entries == []


@pytest.mark.parametrize("name", NAMES)
def test_any_bytes_come_back_in_a_chain(connect, name):
    store, rng = connect(), random.Random(0)
    pages = [b"\0", b"~ ,", bytes(range(256)), *map(rng.randbytes, [4095, 4096, 4097, 50_000])]
    store.swap(name, None, "header")
    append(store, pages[:2], name=name)
    reply = append(store, pages[2:], name=name, limit=MOST_BYTES)
    assert pages_of(reply.entries) == pages
    assert is_a_chain(reply.entries)
    assert reply.last == reply.entries[-1][0] == pytest.approx(reply.time * 1e6, abs=60e6)
    assert read(store, reply.entries[2][0], name).entries == reply.entries[3:]
    assert read_all(store, name, limit=1) == reply.entries
    assert store.names() == [name]


def test_positions_exceed_what_the_writer_has_seen(store):
    future = int((time.time() + 1e6) * 1e6)
    append(store, [b"a"], after=future)
    append(store, [b"b"])
    entries = read(store, future).entries
    assert pages_of(entries) == [b"a", b"b"]
    assert is_a_chain(entries)


def test_the_head_changes_with_every_write(store):
    heads = [read(store).head]
    for write in lambda: append(store, [b"page"]), lambda: store.swap("shop", "header", "new"):
        assert store.heads(["absent", "shop"]) == ["", heads[-1]]
        write()
        heads.append(read(store).head)
    assert store.heads(["shop"]) == heads[-1:]
    assert len(set(heads)) == 3


def test_one_exchange_carries_a_thousand_pages(store):
    pages = [number.to_bytes(2) * 500 for number in range(MOST_PAGES)]
    assert pages_of(append(store, pages, limit=MOST_BYTES).entries) == pages
    assert read(store, limit=0).entries == []


def test_a_reply_is_bounded_whatever_the_pages(store):
    append(store, [b"small"] * 10 + [bytes(40_000)] * 100)
    assert 10 < len(read(store, limit=100_000).entries) < 25
    assert len(read_all(store, limit=100_000)) == 110


def test_many_requests_in_one_exchange(store):
    store.swap("other", None, "header")
    replies = store.exchange(
        [
            Query("shop", "header", 0, [b"a", b"b"], limit=0),
            Query("other", "header", 0, [b"c"]),
            Query("shop", "stale", 0, [b"refused"], limit=0),
            Query("absent", None, 0),
            Query("shop", "header", 0, [b"d"]),
        ]
    )
    assert [pages_of(r.entries) for r in replies] == [[], [b"c"], [], [], [b"a", b"b", b"d"]]
    assert [r.header for r in replies] == ["header"] * 3 + [None, "header"]
    assert is_a_chain(replies[1].entries)
    assert is_a_chain(replies[4].entries)


def test_trimming(store):
    append(store, [bytes(9000)] * 400 + [b"small"] * 1200)
    entries = read_all(store)
    assert store.trim("shop", entries[-3][0])
    while store.trim("shop", entries[-3][0]):
        pass
    assert read(store, limit=5000).entries == entries[-2:]
    store.trim("shop", entries[-1][0])
    assert (read(store).last, read(store).head) == (0, *store.heads(["shop"]))


def test_deleting(store):
    store.swap("other", None, "header")
    for name in "shop", "other":
        append(store, [b"page"], name=name)
    store.dismiss_workers("shop")
    first = store.deleted(digest("shop"))
    store.free("shop")
    store.dismiss_workers("shop")
    assert store.deleted(digest("shop")) > first > store.deleted(digest("other")) == 0
    assert (store.names(), store.heads(["shop"])) == (["other"], [""])
    assert store.swap("shop", None, "header")
    assert (read(store).entries, pages_of(read_all(store, "other"))) == ([], [b"page"])


def test_positions_commit_in_order(store, connect):
    """Each writer follows the log as it grows, and must miss nothing that commits later."""

    def follow(own, number, entries):
        for turn in range(40):
            after = entries[-1][0] if entries else 0
            entries += append(own, [bytes([number, turn])] * 2, after, limit=MOST_BYTES).entries

    seen = [[] for _ in range(6)]
    threads = [threading.Thread(target=follow, args=[connect(), *each]) for each in enumerate(seen)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    log = read_all(store)
    assert len(log) == 6 * 40 * 2
    assert is_a_chain(log)
    assert all(len(entries) >= 80 and entries == log[: len(entries)] for entries in seen)


def test_an_outage(store, server):
    append(store, [b"page"])
    store.rest()
    server.stop()
    with pytest.raises(ConnectionError, match="is down") as error:
        read(store)
    server.start()
    assert "hunter2" not in str(error.value) + repr(store) + store.identity
    assert pages_of(read(store).entries) == [b"page"]


@pytest.mark.parametrize("layout", [1, 2])
def test_an_earlier_layout_is_kept_apart(connect, server, layout):
    if server.kind == "postgres":
        pytest.skip("it never held one")
    data = json.loads((Path(__file__).parents[1] / "data" / f"stores-{layout}.json").read_text())
    server.run(data[server.kind]["script"])
    store, kind = connect(), "cells" if layout == 1 else "pages"
    for name in store.names():
        reply = read(store, name=name)
        assert json.loads(reply.header)["layout"] == layout
        assert (reply.entries, reply.last) == ([], 0)
        assert store.heads([name]) in ([""], [reply.head])
        rows = [row for part in read_rows(store, name, kind) for row in part]
        assert rows
        assert kind == "cells" or rows == sorted(rows)
        drop_rows(store, name)
        assert not any(read_rows(store, name, kind))
        assert read(store, name=name).header == reply.header
