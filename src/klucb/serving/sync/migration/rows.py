"""Reads and removes the rows of layouts 1 and 2, in a SQLite file or in Redis."""

import base64
import binascii
import json
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from klucb.serving.stores.backend import MOST_PAGES, Backend, text

if TYPE_CHECKING:
    from klucb.serving.stores.redis import RedisBackend
    from klucb.serving.stores.sqlite import SQLite

PAGES_AT_ONCE = 32
PAGE = struct.Struct("<BdQQI?dQ")
RECORDS, KEY, STATE, SPENT = range(4)  # the kinds of layout 2's pages

# For each kind of row: its table, the column that tells a name's rows apart, and any others.
TABLES = {
    "cells": ("klucb_cells", "cell", "state"),
    "tokens": ("klucb_tokens", "token"),
    "lessons": ("klucb_lessons", "key"),
    "pages": ("klucb_log", "position", "page"),
}

Rows = Iterator[list[list[Any]]]  # a few at a time


class OldPage(NamedTuple):
    kind: int
    time: float
    window: float
    body: bytes


def read_key(store: Backend, name: str) -> str:
    """Layout 1's key for tokens, or ""."""
    if store.kind == "sqlite":
        statement = "SELECT key FROM klucb_recommenders WHERE name = :name"
        return cast("SQLite", store).value(statement, name=json.dumps(name)) or ""
    redis = cast("RedisBackend", store)
    with redis.talking() as client:
        return text(client.hget(redis.key(name, "meta"), "key"))


def read_rows(store: Backend, name: str, kind: str) -> Rows:
    """Layout 1 has "cells", "tokens" and "lessons". Layout 2 has "pages", which come in order."""
    if store.kind == "sqlite":
        return _table(cast("SQLite", store), name, kind)
    redis = cast("RedisBackend", store)
    return _log(redis, name) if kind == "pages" else _scan(redis, name, kind)


def drop_rows(store: Backend, name: str) -> None:
    """Remove all that `read_rows` gives."""
    if store.kind == "sqlite":
        sqlite = cast("SQLite", store)
        for table, key, *_ in TABLES.values():
            while _has(sqlite, table) and sqlite.remove(table, name, key):
                pass
    elif store.kind == "redis":
        redis, parts = cast("RedisBackend", store), ("log", "cells", "cursors", "tokens", "lessons")
        with redis.talking() as client:
            client.unlink(*(redis.key(name, part) for part in parts))
            if client.hexists(redis.key(name, "meta"), "key"):  # it began in layout 1
                for key in client.scan_iter(redis.key(name, "worker:*"), MOST_PAGES):
                    client.unlink(key)


def _has(store: "SQLite", table: str) -> bool:
    return bool(store.value("SELECT 1 FROM sqlite_master WHERE name = :table", table=table))


def _table(store: "SQLite", name: str, kind: str) -> Rows:
    table, *columns = TABLES[kind]
    if not _has(store, table):
        return
    statement = f"""SELECT json_group_array(json_array({", ".join(columns)})) FROM (
        SELECT * FROM {table} WHERE name = :name AND {columns[0]} > :last
        ORDER BY {columns[0]} LIMIT :most
    )"""
    last, most = (0, PAGES_AT_ONCE) if kind == "pages" else ("", MOST_PAGES)
    while rows := json.loads(store.value(statement, name=json.dumps(name), last=last, most=most)):
        rows.sort()
        last = rows[-1][0]
        yield rows


def _log(store: "RedisBackend", name: str) -> Rows:
    key, last = store.key(name, "log"), 0
    while True:
        with store.talking() as client:
            members = client.zrangebyscore(key, f"({last}", "+inf", 0, PAGES_AT_ONCE)
        if not members:
            return
        pairs = map(str.split, map(text, members))
        rows: list[list[Any]] = [[int(position), page] for position, page in pairs]
        last = rows[-1][0]
        yield rows


def _scan(store: "RedisBackend", name: str, kind: str) -> Rows:
    key, cursor = store.key(name, kind), None
    seen: set[str] = set()  # a scan can repeat itself
    while cursor != 0:
        with store.talking() as client:
            scan = {"cells": client.hscan, "tokens": client.zscan, "lessons": client.sscan}
            cursor, found = scan[kind](key, cursor or 0, count=MOST_PAGES)
        if kind == "cells":
            rows = [[text(cell), text(state)] for cell, state in found.items()]
            rows = [row for row in rows if row[0] not in seen]
            seen.update(cell for cell, _ in rows)
            yield rows
        else:
            yield [[text(row[0] if kind == "tokens" else row)] for row in found]


def read_batches(store: Backend, name: str, snapshot: int, resume: int) -> Iterator[list[OldPage]]:
    """Layout 2's snapshot, and then each whole batch that follows it, once."""
    parts: dict[tuple[int, int], list[OldPage]] = {}
    whole: list[tuple[int, int, int, list[OldPage]]] = []
    for rows in read_rows(store, name, "pages"):
        for position, encoded in rows:
            if position <= resume:
                continue
            data = base64.b64decode(encoded)
            if binascii.crc32(data) != 0x2144DF1C:  # the sum of anything and its sum
                raise ValueError("a page's checksum is wrong")
            kind, time, writer, number, place, is_last, window, _ = PAGE.unpack_from(data)
            if number or writer == snapshot:
                batch = parts.setdefault((writer, number), [])
                if place == len(batch):
                    batch.append(OldPage(kind, time, window, data[PAGE.size : -4]))
                    if is_last:
                        whole.append((position, writer, number, batch))
    applied, settled = dict[int, int](), 0
    if snapshot:
        first = next((batch for _, _, number, batch in whole if number == 0), None)
        if first is None:
            raise ValueError("its snapshot is incomplete")
        state = json.loads(first[0].body)
        applied, settled = {row[0]: row[1] for row in state["writers"]}, state["settled"]
        yield first
    for position, writer, number, batch in whole:
        if position > settled and number > applied.get(writer, 0):
            applied[writer] = number
            yield batch
