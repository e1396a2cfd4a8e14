"""The store for the workers of one host.

Each command is one statement, whose rows travel as one JSON text. Python's driver gives up the GIL
for every row, and a busy process would wait milliseconds to get it back, with the file locked.
"""

import json
import os
import random
import sqlite3
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from klucb.serving.stores.backend import MOST_PAGES, Backend, Query, Reply
from klucb.serving.worker.native import generation
from klucb.serving.worker.waiting import SleepingLock

PATIENCE = 5.0  # seconds to wait for a locked file
JITTER = random.SystemRandom()
# By generation. SQLite has locks of its own for the whole process, so all files take turns.
BUSY: dict[int, SleepingLock] = {}

TABLES = {
    "klucb_recommenders": """(
        name TEXT PRIMARY KEY, settings TEXT NOT NULL, key TEXT NOT NULL, cursor INTEGER NOT NULL
    )""",
    "klucb_pages": """(
        name TEXT NOT NULL, position INTEGER NOT NULL, previous INTEGER NOT NULL,
        page BLOB NOT NULL, UNIQUE (name, position)
    )""",
    "klucb_deleted": "(digest TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID",
}
# The primary codes of what waiting cannot help, and the exceptions among their extended codes.
PERMANENT = {
    sqlite3.SQLITE_AUTH,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_TOOBIG,
}
PASSING = {sqlite3.SQLITE_READONLY_DBMOVED, sqlite3.SQLITE_READONLY_RECOVERY}
DENIED = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY}

LAST = "coalesce((SELECT max(position) FROM klucb_pages WHERE name = wanted), 0)"
HEAD = f"coalesce((SELECT {LAST} || '/' || cursor FROM klucb_recommenders WHERE name = wanted), '')"
HEADER = "(SELECT settings FROM klucb_recommenders WHERE name = wanted)"


def rows_of(*columns: str) -> str:
    """The start of a statement whose first parameter, a JSON array of rows, is the table `row`."""
    fields = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(len(columns)))
    return f"WITH row (at, {', '.join(columns)}) AS (SELECT key, {fields} FROM json_each(:rows))"


HEADS = f"{rows_of('wanted')} SELECT json_group_array(json_array(at, {HEAD})) FROM row"
APPEND = f"""{rows_of("wanted", "header", "seen", "start", "size")}
    INSERT INTO klucb_pages
    SELECT wanted, position, lag(position, 1, last) OVER (PARTITION BY wanted ORDER BY position),
        substr(:pages, start + 1, size)
    FROM (
        SELECT *, {LAST} AS last, max(:now, seen + 1, {LAST} + 1) + at AS position
        FROM row WHERE header = {HEADER}
    )"""
READ = f"""{rows_of("wanted", "seen", "most")}
    SELECT json_group_array(json_array(at, {HEADER}, {HEAD}, (
        SELECT group_concat(position || ' ' || previous || ' ' || hex(page), ',') FROM klucb_pages
        WHERE name = wanted AND position > seen AND position <= (
            SELECT max(position) FROM (
                SELECT position, sum(size) OVER (ORDER BY position) - size AS earlier FROM (
                    SELECT position, length(page) AS size FROM klucb_pages
                    WHERE most > 0 AND name = wanted AND position > seen
                    ORDER BY position LIMIT {MOST_PAGES}
                )
            ) WHERE earlier < most
        )
    ))) FROM row"""


class SQLite(Backend):
    """Connects for each sync, so that it notices a deleted file and leaves a fork nothing."""

    kind = "sqlite"

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.db: sqlite3.Connection | None = None
        self.identity = os.path.realpath(path)
        self.journal_folder = Path(f"{self.identity}.journals")
        super().__init__(BUSY.setdefault(generation(), SleepingLock()))

    def __repr__(self) -> str:
        return str(self.path)

    def heads(self, names: list[str]) -> list[str]:
        return [head for (head,) in self._each(HEADS, [[json.dumps(name)] for name in names])]

    def exchange(self, queries: list[Query]) -> list[Reply | Exception]:
        # Two queries may be of one name, and their pages must not get one position.
        seen = {q.name: q.after for q in sorted(queries, key=lambda q: q.after)}
        rows: list[list[Any]] = []
        pages = bytearray()
        for query in queries:
            for page in query.pages:
                name = query.name
                rows.append([json.dumps(name), query.header, seen[name], len(pages), len(page)])
                pages += page
        if rows:
            self._run(APPEND, rows=json.dumps(rows), pages=pages, now=int(time.time() * 1e6))
        rows = self._each(READ, [[json.dumps(q.name), q.after, q.limit] for q in queries])
        return [Reply(header, head, _entries(log), time.time()) for header, head, log in rows]

    def swap(self, name: str, old: str | None, new: str) -> bool:
        statement = (
            "INSERT OR IGNORE INTO klucb_recommenders VALUES (:name, :new, '', 1)"
            if old is None
            else """UPDATE klucb_recommenders SET settings = :new, cursor = cursor + 1
            WHERE name = :name AND settings = :old"""
        )
        return self._run(statement, name=json.dumps(name), old=old, new=new)[0] == 1

    def trim(self, name: str, position: int) -> bool:
        return self.remove("klucb_pages", name, "position", f"AND position <= {position:d}")

    def names(self) -> list[str]:
        names = self.value("SELECT json_group_array(name) FROM klucb_recommenders")
        return [json.loads(name) for name in json.loads(names)]

    def note_deletion(self, key: str, moment: int) -> None:
        self._run("REPLACE INTO klucb_deleted VALUES (:key, :time)", key=key, time=moment)

    def free(self, name: str) -> None:
        # One transaction, or a new recommender could meet the old log.
        self._run(
            """CREATE TEMP TRIGGER IF NOT EXISTS klucb_cascade AFTER DELETE ON klucb_recommenders
            BEGIN DELETE FROM klucb_pages WHERE name = old.name; END""",
            "DELETE FROM klucb_recommenders WHERE name = :name",
            name=json.dumps(name),
        )

    def deleted(self, key: str) -> int:
        return self.value("SELECT time FROM klucb_deleted WHERE digest = :key", key=key) or 0

    def rest(self) -> None:
        self.close()

    def close(self) -> None:
        with self.busy:
            db, self.db = self.db, None
            if db:
                db.close()

    def remove(self, table: str, name: str, key: str, condition: str = "") -> bool:
        """Delete the first few of a name's rows. Gives whether there may be more."""
        statement = f"""DELETE FROM {table} WHERE name = :name AND {key} IN (
            SELECT {key} FROM {table} WHERE name = :name {condition}
            ORDER BY {key} LIMIT {MOST_PAGES}
        )"""
        return self._run(statement, name=json.dumps(name))[0] == MOST_PAGES

    def _each(self, statement: str, rows: list[list[Any]]) -> list[list[Any]]:
        return [row[1:] for row in sorted(json.loads(self.value(statement, rows=json.dumps(rows))))]

    def value(self, statement: str, **parameters: object) -> Any:
        return self._run(statement, **parameters)[1]

    def _run(self, *statements: str, **parameters: object) -> tuple[int, Any]:
        """Gives the number of rows that the last statement changed, and its one value."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with self.busy:
                    db = self.db or self._connect()
                    for statement in statements:
                        cursor = db.execute(statement, parameters)
                        rows = cursor.fetchall()
                    return cursor.rowcount, rows[0][0] if rows else None
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
                waits = code & 0xFF == sqlite3.SQLITE_BUSY
                if not waits:
                    self.close()
                    # Another user's -wal and -shm files get their modes just after they are made.
                    waits = code & 0xFF in DENIED and self._is_shared()
                if not waits or time.monotonic() > deadline:
                    self.close()
                    raise self._failure(code, error) from error
                # The waiting is done here, since SQLite's own would stop all greenlets.
                time.sleep(JITTER.uniform(0.001, 0.01))

    def _is_shared(self) -> bool:
        """Whether this user may write the file and its folder, and so may other users."""
        with suppress(OSError):
            mode = self.path.stat().st_mode
            writable = all(map(_is_writable, (self.path, self.path.parent)))
            return writable and stat.S_ISREG(mode) and bool(mode & (stat.S_IWGRP | stat.S_IWOTH))
        return False

    def _failure(self, code: int, error: Exception) -> Exception:
        if code & 0xFF in DENIED and (obstacle := self._obstacle()):
            return self.unusable(obstacle)
        if not os.path.exists(self.path.parent):  # a volume may yet be mounted
            return self.down("its folder does not exist")
        permanent = code & 0xFF in PERMANENT and code not in PASSING
        return self.unusable(error) if permanent else self.down(error)

    def _obstacle(self) -> str | None:
        """Why the file cannot be opened or written, unless that is for want of its folder."""
        if os.path.isdir(self.path):
            return "it is a folder"
        if any(map(os.path.isfile, self.path.parents)):
            return "its path leads through a file"
        try:
            self.path.stat()
        except FileNotFoundError:
            pass
        except OSError as error:
            return error.strerror
        for path in self.path, self.path.parent, f"{self.path}-wal", f"{self.path}-shm":
            if os.path.exists(path) and not _is_writable(path):
                return f"this user may not write {path}"
        return None

    def _connect(self) -> sqlite3.Connection:
        if self.creates:
            with suppress(OSError):  # SQLite says what is wrong
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        elif not self.path.exists():
            raise FileNotFoundError(f"there is no store {self}")
        uri = f"{self.path.as_uri()}?mode=rw"
        # Without the GIL, a cached statement could be freed later by its thread, during a fork.
        db = sqlite3.connect(
            uri,
            uri=True,
            timeout=0,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=0,
        )
        try:
            db.execute("PRAGMA synchronous = NORMAL")
            [(tables,)] = db.execute("SELECT json_group_array(name) FROM sqlite_master")
            if missing := TABLES.keys() - set(json.loads(tables)):
                self._create_tables(db, missing)
        except BaseException:
            db.close()
            raise
        self.db = db
        return db

    def _create_tables(self, db: sqlite3.Connection, missing: set[str]) -> None:
        """Add the missing tables: to the file, or for a reader just to the connection."""
        if self.creates:
            db.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
            for suffix in "", "-wal", "-shm":
                _hide(Path(f"{self.path}{suffix}"))
        kind = "TABLE" if self.creates else "TEMP TABLE"
        for table in missing:
            db.execute(f"CREATE {kind} IF NOT EXISTS {table} {TABLES[table]}")


def _entries(log: str | None) -> list[tuple[int, int, bytes]]:
    rows = (row.split(" ") for row in log.split(",")) if log else ()
    return sorted((int(at), int(previous), bytes.fromhex(page)) for at, previous, page in rows)


def _is_writable(path: str | Path) -> bool:
    return os.access(path, os.R_OK | os.W_OK)


def _hide(path: Path) -> None:
    """Keep the key for tokens from other users, unless they can be workers."""
    with suppress(OSError):  # only its owner can
        mode = stat.S_IMODE(path.stat().st_mode)
        for reads, writes in (stat.S_IRGRP, stat.S_IWGRP), (stat.S_IROTH, stat.S_IWOTH):
            mode &= ~0 if mode & writes else ~reads
        path.chmod(mode)
