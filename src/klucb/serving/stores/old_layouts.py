"""Raw access to what layouts 1 and 2 left in a SQLite file or in Redis, for the migration."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from klucb.serving.stores.backend import MOST_PAGES, Backend, text

OLD_PAGES_AT_ONCE = 32

# For each kind of row: its table, the column that tells a name's rows apart, and any others.
TABLES = {
    "cells": ("klucb_cells", "cell", "state"),
    "tokens": ("klucb_tokens", "token"),
    "lessons": ("klucb_lessons", "key"),
    "pages": ("klucb_log", "position", "page"),
}


class OldTables(Backend):
    """The part of the SQLite backend that knows the earlier tables."""

    @abstractmethod
    def _value(self, query: str, **parameters: object) -> Any: ...

    @abstractmethod
    def _remove(self, table: str, name: str, key: str) -> bool: ...

    def old_key(self, name: str) -> str:
        query = "SELECT key FROM klucb_recommenders WHERE name = :name"
        return self._value(query, name=json.dumps(name)) or ""

    def old_rows(self, name: str, kind: str) -> Iterator[list[list[Any]]]:
        table, *columns = TABLES[kind]
        if not self._has(table):
            return
        query = f"""SELECT json_group_array(json_array({", ".join(columns)})) FROM (
            SELECT * FROM {table} WHERE name = :name AND {columns[0]} > :last
            ORDER BY {columns[0]} LIMIT :most
        )"""
        last, most = (0, OLD_PAGES_AT_ONCE) if kind == "pages" else ("", MOST_PAGES)
        while rows := json.loads(self._value(query, name=json.dumps(name), last=last, most=most)):
            rows.sort()
            last = rows[-1][0]
            yield rows

    def drop_old_rows(self, name: str) -> None:
        for table, key, *_ in TABLES.values():
            while self._has(table) and self._remove(table, name, key):
                pass

    def _has(self, table: str) -> bool:
        return bool(self._value("SELECT 1 FROM sqlite_master WHERE name = :table", table=table))


class OldKeys(Backend):
    """The part of the Redis backend that knows the earlier keys."""

    @abstractmethod
    def _talking(self) -> AbstractContextManager[Any]: ...

    @staticmethod
    @abstractmethod
    def _key(name: str, part: str) -> str: ...

    def old_key(self, name: str) -> str:
        with self._talking() as client:
            return text(client.hget(self._key(name, "meta"), "key"))

    def old_rows(self, name: str, kind: str) -> Iterator[list[list[Any]]]:
        return self._old_pages(name) if kind == "pages" else self._scan(name, kind)

    def drop_old_rows(self, name: str) -> None:
        parts = "log", "cells", "cursors", "tokens", "lessons"
        with self._talking() as client:
            client.unlink(*(self._key(name, part) for part in parts))
            if client.hexists(self._key(name, "meta"), "key"):  # it began in layout 1
                for key in client.scan_iter(self._key(name, "worker:*"), MOST_PAGES):
                    client.unlink(key)

    def _old_pages(self, name: str) -> Iterator[list[list[Any]]]:
        key, last = self._key(name, "log"), 0
        while True:
            with self._talking() as client:
                members = client.zrangebyscore(key, f"({last}", "+inf", 0, OLD_PAGES_AT_ONCE)
            if not members:
                return
            with self.reading(name):
                pairs = map(str.split, map(text, members))
                rows: list[list[Any]] = [[int(position), page] for position, page in pairs]
            last = rows[-1][0]
            yield rows

    def _scan(self, name: str, kind: str) -> Iterator[list[list[Any]]]:
        key, cursor = self._key(name, kind), None
        seen: set[str] = set()  # a scan can repeat itself
        while cursor != 0:
            with self._talking() as client:
                scan = {"cells": client.hscan, "tokens": client.zscan, "lessons": client.sscan}
                cursor, found = scan[kind](key, cursor or 0, count=MOST_PAGES)
            if kind == "cells":
                rows = [[text(cell), text(state)] for cell, state in found.items()]
                rows = [row for row in rows if row[0] not in seen]
                seen.update(cell for cell, _ in rows)
                yield rows
            else:
                yield [[text(row[0] if kind == "tokens" else row)] for row in found]
