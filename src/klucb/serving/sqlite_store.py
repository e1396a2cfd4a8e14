"""The store for the workers of one host.

Rows travel a page at a time, as JSON. Python's driver gives up the GIL for every row, and in a
busy process would wait milliseconds to get it back, with the database locked.
"""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing

from klucb.serving.store import LEAST_GRACE, PAGE, WORKER_LIFE, Reply, Request

PATIENCE = 5.0  # seconds to wait for a locked file

SCHEMA = [
    """TABLE IF NOT EXISTS klucb_recommenders (
        name TEXT PRIMARY KEY, settings TEXT NOT NULL, key TEXT NOT NULL, cursor INTEGER NOT NULL
    )""",
    """TABLE IF NOT EXISTS klucb_cells (
        name TEXT, cell TEXT, state TEXT NOT NULL, cursor INTEGER NOT NULL, PRIMARY KEY (name, cell)
    ) WITHOUT ROWID""",
    "INDEX IF NOT EXISTS klucb_cells_by_cursor ON klucb_cells (name, cursor)",
    """TABLE IF NOT EXISTS klucb_tokens (
        name TEXT, token TEXT, expires REAL NOT NULL, PRIMARY KEY (name, token)
    ) WITHOUT ROWID""",
    "INDEX IF NOT EXISTS klucb_tokens_by_expiry ON klucb_tokens (expires)",
    """TABLE IF NOT EXISTS klucb_workers (
        worker TEXT PRIMARY KEY, number INTEGER NOT NULL, previous INTEGER NOT NULL, expires REAL
    )""",
    "TABLE IF NOT EXISTS klucb_lessons (name TEXT, key TEXT, PRIMARY KEY (name, key))",
]


class SQLiteStore:
    """Connects for each exchange, so that it notices a deleted file and has nothing to fork."""

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        self.path, self.name = os.path.abspath(path), json.dumps(name)
        self.connected = threading.Lock()

    def __repr__(self) -> str:
        return self.path

    def exchange(self, request: Request) -> Reply:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with (
                    self.connected,
                    closing(sqlite3.connect(self.path, timeout=0.5, isolation_level=None)) as db,
                ):
                    db.executescript(
                        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE;"
                        + "".join(f"CREATE {part};" for part in SCHEMA)
                    )
                    reply = Exchange(db, self.name, request).run()
                    db.execute("COMMIT")
                    return reply
            except sqlite3.Error as error:
                # Some locks, such as that of a change to WAL, are not waited for by SQLite.
                busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise ConnectionError(f"cannot use the store {self}: {error}") from error
                time.sleep(0.01)

    def release(self) -> None:
        pass

    def before_fork(self) -> None:
        self.connected.acquire()

    def after_fork(self) -> None:
        self.connected.release()


class Exchange:
    """One request, inside its transaction. exchange.lua does the same for Redis."""

    def __init__(self, db: sqlite3.Connection, name: str, request: Request) -> None:
        self.db, self.name, self.request = db, name, request
        self.now, self.cursor = time.time(), 0

    def run(self) -> Reply:
        db, request = self.db, self.request
        settings, key, self.cursor = db.execute(
            "SELECT settings, key, cursor FROM klucb_recommenders WHERE name = ?", [self.name]
        ).fetchone() or (request.settings, "", 0)
        if settings != request.settings:
            return Reply(settings)
        key = key or request.key

        number, previous = db.execute(
            "SELECT number, previous FROM klucb_workers WHERE worker = ?", [request.worker]
        ).fetchone() or (0, 0)
        if number < request.number:
            previous = number
            self.apply(request.batch)
        learned = (
            bool(request.lesson_key)
            and db.execute(
                "INSERT OR IGNORE INTO klucb_lessons VALUES (?, ?)", [self.name, request.lesson_key]
            ).rowcount
            == 1
        )
        if learned:
            self.apply(request.lesson)

        db.execute(
            "REPLACE INTO klucb_workers VALUES (?, ?, ?, ?)",
            [request.worker, request.number, previous, self.now + WORKER_LIFE],
        )
        db.execute(
            "REPLACE INTO klucb_recommenders VALUES (?, ?, ?, ?)",
            [self.name, settings, key, self.cursor],
        )
        db.execute("DELETE FROM klucb_workers WHERE expires < ?", [self.now])
        db.execute("DELETE FROM klucb_tokens WHERE expires < ?", [self.now])

        whole = previous == 0 or previous != request.number - 1
        cells = self.changed_since(0 if whole else request.cursor)
        return Reply(settings, key, self.now, self.cursor, cells, whole, learned)

    def apply(self, pages: list[str]) -> None:
        for page in pages:
            entries = json.loads(page)
            found, spent = self.db.execute(
                """WITH entry (wanted, offered) AS (
                    SELECT json_extract(value, '$[0]'), json_extract(value, '$[5]')
                    FROM json_each(:page)
                )
                SELECT (SELECT json_group_object(cell, state) FROM klucb_cells
                        WHERE name = :name AND cell IN (SELECT wanted FROM entry)),
                       (SELECT json_group_array(token) FROM klucb_tokens
                        WHERE name = :name AND token IN (SELECT offered FROM entry))""",
                {"name": self.name, "page": page},
            ).fetchone()
            states, spent, tokens = json.loads(found), set(json.loads(spent)), {}
            for cell, count, total, then, status, token, window in entries:
                if token in spent or token in tokens:
                    continue
                if token:
                    tokens[token] = max(then + window, self.now) + max(window, LEAST_GRACE)
                old = json.loads(states.get(cell, "[0, 0, 0, 0]"))
                kept, fresh = self.fading(old[2]), self.fading(then)
                count, total = kept * old[0] + fresh * count, kept * old[1] + fresh * total
                states[cell] = json.dumps([count, total, self.now, status or old[3]])
            self.db.execute(
                """REPLACE INTO klucb_cells SELECT ?, json_extract(value, '$[0]'),
                json_extract(value, '$[1]'), ? + key + 1 FROM json_each(?)""",
                [self.name, self.cursor, json.dumps(list(states.items()))],
            )
            self.cursor += len(states)
            if tokens:
                self.db.execute(
                    "INSERT INTO klucb_tokens SELECT ?, key, value FROM json_each(?)",
                    [self.name, json.dumps(tokens)],
                )

    def fading(self, then: float) -> float:
        half_life = self.request.half_life
        return float(0.5 ** (max(self.now - then, 0) / half_life)) if half_life else 1.0

    def changed_since(self, cursor: int) -> list[str]:
        pages = []
        while cursor < self.cursor:
            page, cursor = self.db.execute(
                """SELECT group_concat('[' || cell || ',' || state || ']'), max(cursor) FROM (
                    SELECT * FROM klucb_cells WHERE name = ? AND cursor > ? ORDER BY cursor LIMIT ?
                )""",
                [self.name, cursor, PAGE],
            ).fetchone()
            if page is None:
                break
            pages.append(f"[{page}]")
        return pages
