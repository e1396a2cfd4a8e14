"""The PostgreSQL store. Importing this module needs the `postgres` extra.

Each command is one message of whole transactions. So it takes one round trip, any pooler can carry
it, and a worker that stalls holds no lock. Such a message can have no parameters: names are known
by their digests, and all other text and data is written in Base64.
"""

import base64
import json
import os
import re
import selectors
import struct
import time
from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict, make_conninfo

from klucb.serving.stores.backend import MOST_PAGES, Backend, Query, Reply, digest
from klucb.serving.worker.native import generation
from klucb.serving.worker.waiting import SleepingLock

PATIENCE = 10.0  # seconds for which the server may be silent
CONNECTION_LIFE = 30.0  # seconds; after a failover, the address may lead elsewhere

# Pages are compressed already, and are read fastest if they stay in their rows.
TABLES = """
CREATE TABLE IF NOT EXISTS klucb_names (
    digest text PRIMARY KEY, name text NOT NULL, header text NOT NULL, revision bigint NOT NULL
);
CREATE TABLE IF NOT EXISTS klucb_pages (
    digest text COLLATE "C", position bigint, previous bigint NOT NULL, page bytea NOT NULL,
    PRIMARY KEY (digest, position)
) WITH (toast_tuple_target = 8160);
CREATE TABLE IF NOT EXISTS klucb_deleted (digest text PRIMARY KEY, time bigint NOT NULL);
"""
# Each statement must see all that was committed before it, whatever the role's default.
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '5s'; SET LOCAL jit = off"
NOW = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
LAST = "(SELECT coalesce(max(position), 0) FROM klucb_pages WHERE digest = wanted)"
HEAD = f"coalesce({LAST} || '/' || (SELECT revision FROM klucb_names WHERE digest = wanted), '')"
HEADER = "(SELECT header FROM klucb_names WHERE digest = wanted)"
APPEND = f"""INSERT INTO klucb_pages
    SELECT wanted, start + at, CASE at WHEN 1 THEN last ELSE start + at - 1 END, page
    FROM (
        SELECT wanted, last, greatest({NOW}, {{after:d}}, last) AS start
        FROM (VALUES ('{{digest}}')) AS asked (wanted), LATERAL {LAST} AS log (last)
        WHERE {HEADER} = {{header}} OFFSET 0
    ) AS name, unnest(ARRAY[{{pages}}]) WITH ORDINALITY AS new (page, at)"""
# Only a cursor can give binary rows in reply to a plain message. The queries are in a setting, as
# pg_stat_statements would keep an entry for each text of a DECLARE.
READ = f"""SELECT set_config('klucb.queries', '{{}}', true) IS NULL;
    DECLARE replies BINARY CURSOR FOR SELECT at, convert_to({HEADER}, 'UTF8'), {HEAD}, {NOW}, (
        SELECT string_agg(
            int8send(position) || int8send(previous) || int4send(length(page)) || page, ''
        ) FROM (
            SELECT *, sum(length(page)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS size
            FROM (
                SELECT position, previous, page FROM klucb_pages
                WHERE most > 0 AND digest = wanted AND position > seen
                ORDER BY position LIMIT {MOST_PAGES}
            ) AS next
        ) AS sized WHERE size - length(page) < most
    ) FROM json_to_recordset(current_setting('klucb.queries')::json)
        AS asked (at int, wanted text, seen bigint, most bigint);
    FETCH ALL replies"""
ENTRY = struct.Struct(">qqi")  # before each page that is read: position, previous and size

NO_TABLE, READ_ONLY = "42P01", "25006"
# The starts of the SQLSTATEs that may pass: of connections, rollbacks, resources, locks,
# an operator's acts and the system.
PASSING = "08", "40", "53", "55", "57", "58", READ_ONLY
# Words in a failure to connect. The first show that waiting can help, the others that it cannot.
LIMITS = "too many connections", "accepting connections"
REFUSALS = (
    *("authentication failed", "no password supplied", "pg_hba.conf", "not permitted to log in"),
    *("does not exist", "no such", "permission denied", "unrecognized configuration parameter"),
    *("certificate", "does not support SSL", "invalid", "unsupported startup parameter"),
)

Rows = list[list[Any]]  # of bytes or None


class Postgres(Backend):
    """It waits for the server itself: psycopg's own waiting has no time limit, and would stop all
    greenlets in a process that gevent patched after the import.
    """

    kind = "postgres"

    def __init__(self, place: str) -> None:
        self.options = _options(place)
        self.identity = _identity(self.options)
        self.connection: pq.abc.PGconn | None = None
        self.connected = 0.0
        super().__init__(SleepingLock(), 0)  # a child makes its own connection

    def __repr__(self) -> str:
        return self.identity

    def heads(self, names: list[str]) -> list[str]:
        statement = f"""SELECT json_object_agg(wanted, {HEAD})
            FROM unnest('{{{",".join(map(digest, names))}}}'::text[]) AS wanted"""
        heads = json.loads(self._value(statement) or "{}")
        return [heads.get(digest(name), "") for name in names]

    def exchange(self, queries: list[Query]) -> list[Reply | Exception]:
        writers = [query for query in queries if query.pages and query.header]
        wanted = [
            {"at": at, "wanted": digest(query.name), "seen": query.after, "most": query.limit}
            for at, query in enumerate(queries)
        ]
        # The reading comes after the commit, so that a slow reader keeps no writer waiting.
        names = [query.name for query in writers]
        message = _transaction(*map(_append, writers), names=names) if writers else ""
        message += _transaction(READ.format(json.dumps(wanted)))
        rows = self._run(message)
        if not rows:  # there are no tables
            return [Reply(None, "", [], time.time()) for _ in queries]
        return [_reply(*row[1:]) for row in sorted(rows)]

    def swap(self, name: str, old: str | None, new: str) -> bool:
        statement = (
            f"""INSERT INTO klucb_names
            VALUES ('{digest(name)}', {_text(json.dumps(name))}, {_text(new)}, 1)
            ON CONFLICT DO NOTHING"""
            if old is None
            else f"""UPDATE klucb_names SET header = {_text(new)}, revision = revision + 1
            WHERE digest = '{digest(name)}' AND header = {_text(old)}"""
        )
        return bool(self._run(_transaction(f"{statement} RETURNING 1", names=[name])))

    def trim(self, name: str, position: int) -> bool:
        mine = f"FROM klucb_pages WHERE digest = '{digest(name)}'"
        statement = f"""WITH gone AS (
            DELETE {mine} AND position = ANY (ARRAY(
                SELECT position {mine} AND position <= {position:d}
                ORDER BY position LIMIT {MOST_PAGES}
            )) RETURNING 1
        ) SELECT count(*) FROM gone"""
        return int(self._value(statement) or 0) == MOST_PAGES

    def names(self) -> list[str]:
        names = self._value("SELECT json_agg(name) FROM klucb_names")
        return [json.loads(name) for name in json.loads(names or "[]")]

    def note_deletion(self, key: str, moment: int) -> None:
        self._value(
            f"""INSERT INTO klucb_deleted VALUES ('{key}', {moment:d})
            ON CONFLICT (digest) DO UPDATE SET time = excluded.time"""
        )

    def free(self, name: str) -> None:
        tables = "klucb_names", "klucb_pages"
        deletions = (f"DELETE FROM {table} WHERE digest = '{digest(name)}'" for table in tables)
        self._run(_transaction(*deletions, names=[name]))

    def deleted(self, key: str) -> int:
        return int(self._value(f"SELECT time FROM klucb_deleted WHERE digest = '{key}'") or 0)

    def rest(self) -> None:
        if time.monotonic() > self.connected + CONNECTION_LIFE:
            self.close()

    def close(self) -> None:
        with self.busy:
            connection, self.connection = self.connection, None
            if connection and self.generation == generation():  # else it is the parent's
                connection.finish()

    def _value(self, statement: str) -> Any:
        rows = self._run(_transaction(statement))
        return rows[0][0] if rows else None

    def _run(self, message: str) -> Rows:
        """Gives the rows of the last statement that can have any."""
        with self.busy:
            state, rows, words = self._send(message)
            if state == NO_TABLE:
                if not self.creates:
                    return []
                state, rows, words = self._send(_transaction(TABLES, names=[""]) + message)
                words = f"klucb's tables are missing, and creating them failed: {words}"
            elif state == READ_ONLY:  # after a failover, a new connection may be all that it takes
                state, rows, words = self._send(message)
        if state:
            raise self.down(words) if state.startswith(PASSING) else self.unusable(words)
        return rows

    def _send(self, message: str) -> tuple[str, Rows, str]:
        """Gives the SQLSTATE of any error, the last rows, and the error's words."""
        rows: Rows = []
        try:
            connection = self._connection()
            connection.send_query(message.encode())
            while connection.flush():
                self._wait(connection, selectors.EVENT_READ | selectors.EVENT_WRITE, PATIENCE)
                connection.consume_input()
            while result := self._result(connection):
                if result.status == pq.ExecStatus.FATAL_ERROR:
                    self.close()  # which ends the failed transaction
                    state = result.error_field(pq.DiagnosticField.SQLSTATE) or b"08"
                    words = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY)
                    return state.decode(), [], _line(words or result.error_message)
                if result.status == pq.ExecStatus.TUPLES_OK:
                    fields = range(result.nfields)
                    rows = [[result.get_value(r, f) for f in fields] for r in range(result.ntuples)]
        except (psycopg.Error, OSError) as error:
            self.close()
            raise self.down(_line(str(error).encode())) from None
        except BaseException:  # such as Ctrl-C, after which a reply may still be on its way
            self.close()
            raise
        return "", rows, ""

    def _result(self, connection: pq.abc.PGconn) -> pq.abc.PGresult | None:
        while connection.is_busy():
            self._wait(connection, selectors.EVENT_READ, PATIENCE)
            connection.consume_input()
        return connection.get_result()

    def _wait(self, connection: pq.abc.PGconn, events: int, seconds: float) -> None:
        if not _is_ready(connection, events, seconds):
            raise TimeoutError(f"it has not answered for {seconds:g} seconds")
        if self.generation != generation():  # a greenlet outlives a fork
            raise OSError("the connection belongs to the parent process")

    def _connection(self) -> pq.abc.PGconn:
        self.rest()
        # A server speaks unasked only to say that it is closing the connection.
        if self.connection and _is_ready(self.connection, selectors.EVENT_READ, 0):
            self.close()
        if self.connection is None:
            self.connection, self.connected = self._connect(), time.monotonic()
        return self.connection

    def _connect(self) -> pq.abc.PGconn:
        """Try each address of each host. A worker must not settle for a replica."""
        options = {"target_session_attrs": "read-write" if self.creates else "any"} | self.options
        causes, is_refused = [], False
        for attempt in conninfo_attempts(options):
            connection = pq.PGconn.connect_start(make_conninfo("", **attempt).encode())
            status: int = pq.PollingStatus.WRITING
            try:
                while connection.status != pq.ConnStatus.BAD and status != pq.PollingStatus.OK:
                    reads = status == pq.PollingStatus.READING
                    events = selectors.EVENT_READ if reads else selectors.EVENT_WRITE
                    self._wait(connection, events, float(options["connect_timeout"]))
                    status = connection.connect_poll()
            except TimeoutError as error:
                causes.append(str(error))
                continue
            if status == pq.PollingStatus.OK:
                connection.nonblocking = 1
                return connection
            causes.append(_line(connection.error_message))
            is_refused |= _is_refusal(connection)
        raise (self.unusable if is_refused else OSError)("; ".join(causes))


def _is_refusal(connection: pq.abc.PGconn) -> bool:
    """Whether waiting cannot help a failure to connect, of which libpq gives only the words.

    The server's may be in any language. Where they quote the role or the database, the fault lies
    with that, and not with the server's state.
    """
    words = connection.error_message.decode(errors="replace")
    login = "|".join(re.escape(_line(name)) for name in (connection.user, connection.db))
    is_quoted = re.search(rf":  .*[^\w\s]\s?({login})\s?[^\w\s]", words)  # after the severity
    if is_quoted and not any(sign in words for sign in LIMITS):
        return True
    return any(sign in words for sign in REFUSALS)


def _transaction(*statements: str, names: Iterable[str] = ()) -> str:
    """A name's writers take turns until they commit, so its positions commit in order."""
    locks = sorted({int(digest(name)[:15], 16) for name in names})
    turns = (f"SELECT pg_advisory_xact_lock({lock})" for lock in locks)
    return "; ".join([BEGIN, *turns, *statements, "COMMIT; "])


def _append(query: Query) -> str:
    return APPEND.format(
        digest=digest(query.name),
        header=_text(query.header or ""),
        after=query.after,
        pages=", ".join(map(_bytes, query.pages)),
    )


def _bytes(data: bytes) -> str:
    return f"decode('{base64.b64encode(data).decode()}', 'base64')"


def _text(text: str) -> str:
    return f"convert_from({_bytes(text.encode())}, 'UTF8')"


def _reply(header: bytes | None, head: bytes, now: bytes, log: bytes | None) -> Reply:
    entries, end = [], 0
    while log and end < len(log):
        position, previous, size = ENTRY.unpack_from(log, end)
        end += ENTRY.size + size
        entries.append((position, previous, log[end - size : end]))
    text = None if header is None else header.decode()
    return Reply(text, head.decode(), sorted(entries), int.from_bytes(now) / 1e6)


def _line(words: bytes) -> str:
    return " ".join(words.decode(errors="replace").split())


def _is_ready(connection: pq.abc.PGconn, events: int, seconds: float) -> bool:
    # Unlike epoll, poll needs no descriptor of its own. Windows has only select.
    with (selectors.SelectSelector if os.name == "nt" else selectors.PollSelector)() as selector:
        selector.register(connection.socket, events)
        return bool(selector.select(seconds))


def _options(place: str) -> dict[str, Any]:
    scheme, mark, rest = place.partition("://")
    is_url = mark and "=" not in scheme  # its scheme may name a driver, as SQLAlchemy's do
    try:
        options: dict[str, Any] = conninfo_to_dict(f"postgresql://{rest}" if is_url else place)
        # An unescaped "@" or "/" in a password would make part of it look like the address.
        if is_url and "@" in options.get("host", "").lstrip("@") + options.get("dbname", ""):
            raise ValueError
        for port in options.get("port", "").split(","):
            int(port or 0)
        patience = int(options.get("connect_timeout", 0))
    except (psycopg.Error, ValueError):
        raise ValueError(
            "the store's PostgreSQL address is malformed, or has an option that libpq does not "
            "know; in a URL, percent-encode any special characters in a password"
        ) from None
    patience = patience if patience > 0 else 5
    return {"fallback_application_name": "klucb"} | options | {"connect_timeout": patience}


def _identity(options: dict[str, Any]) -> str:
    """The role and the options are part of it, since either can choose the schema."""
    defaults = {o.keyword.decode(): o.val.decode() for o in pq.Conninfo.get_defaults() if o.val}
    known = defaults | options
    host, user = known.get("host") or known.get("hostaddr", ""), known.get("user", "")
    url = f"postgresql://{user}@{host}:{known.get('port', 5432)}/{known.get('dbname', user)}"
    more = "&".join(f"{key}={known[key]}" for key in ("service", "options") if key in known)
    return f"{url}?{more}" if more else url
