"""The store for many hosts. Importing this module needs the `redis` extra."""

import json
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from itertools import chain, islice
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.client import NEVER_DECODE
from redis.retry import Retry

from klucb.serving.stores.backend import (
    MOST_BYTES,
    MOST_PAGES,
    Backend,
    Query,
    Reply,
    StoreFull,
    text,
)
from klucb.serving.worker.waiting import SleepingLock

SCRIPT = resources.files(__package__).joinpath("commands.lua").read_text("utf-8")
DELETED = "klucb:deleted"
KEYS = "meta", "head", "pages"
# As in commands.lua, the first write is there so that a full server allows the second.
NOTE_DELETION = """redis.call('UNLINK', KEYS[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"""
POSITIONS = struct.Struct(">QQ")  # before each page: its own, and that of the page before
CONNECTION_LIFE = 5.0  # seconds; after a failover, the address may lead elsewhere

# What a server says when waiting cannot help, and what klucb says in its place. The server's own
# words can quote the command, and so the password.
REFUSALS = {
    ("wrongpass", "invalid username-password", "noauth", "auth <", "authentication"): (
        "the login was refused"
    ),
    ("noperm", "no permissions", "acl failure", "can't run", "can't access"): (
        "its user lacks a permission"
    ),
    ("protected mode",): "it is in protected mode, and takes no connections from other hosts",
    ("crossslot", "same slot", "cluster mode"): (
        "it is part of a Redis Cluster; give a redis.RedisCluster client"
    ),
    ("wrongtype", "not an integer"): "one of its keys holds the wrong kind of value",
    ("db index",): "it has no database of that number",
    ("unknown command", "unknown redis command"): "it lacks a command that klucb needs",
    ("protocol error",): "it is not a Redis server",
    ("certificate_verify_failed",): "its certificate is not trusted, or is for another host",
    ("alert_certificate", "alert_bad_certificate", "alert_unknown_ca"): (
        "it wants a client's certificate that it trusts"
    ),
    ("wrong_version_number", "record_layer_failure"): "it does not speak TLS",
}


class RedisBackend(Backend):
    """It makes one connection of its own. Only a cluster is reached through the user's client."""

    kind = "redis"

    def __init__(self, place: Any) -> None:
        given = _client(place) if isinstance(place, str) else place
        self.is_cluster = hasattr(given, "mget_nonatomic")
        self.client = given if self.is_cluster else _private_copy(given)
        self.identity = _identity(given)
        self.connected: float | None = None
        self.head_keys: dict[str, str] = {}
        # A child makes a new client, unless it must share the user's.
        super().__init__(SleepingLock(), 2 if self.is_cluster else 0)

    def __repr__(self) -> str:
        return self.identity

    def heads(self, names: list[str]) -> list[str]:
        keys = self.head_keys
        keys.update({name: self.key(name, "head") for name in names if name not in keys})
        with self.talking() as client:
            mget = client.mget_nonatomic if self.is_cluster else client.mget
            heads = map(text, mget([keys[name] for name in names]))
        return [head if "/" in head else "" for head in heads]  # else it is an earlier layout's

    def exchange(self, queries: list[Query]) -> list[Reply | Exception]:
        commands = list(map(self._commands, queries))
        # After a failover, a new connection may be all that it takes.
        for last in False, True:
            with self.talking() as client:
                pipeline = client.pipeline(transaction=False)
                for command in chain.from_iterable(commands):
                    pipeline.execute_command(*command, **{NEVER_DECODE: True})
                answers = pipeline.execute(raise_on_error=False)
            if last or not any(map(_is_demoted, answers)):
                break
            self.close()
        rest = iter(answers)
        return [
            self._reply(query, list(islice(rest, len(own))))
            for query, own in zip(queries, commands, strict=True)
        ]

    def _commands(self, query: Query) -> list[list[object]]:
        """Append, read, and then look, so that any change meanwhile shows in the header."""
        name, commands = query.name, []
        if query.pages and query.header:
            # As one argument, since redis-py gives up the GIL for every few kilobytes of several.
            pages = b"".join(len(page).to_bytes(4) + page for page in query.pages)
            arguments = query.header, query.after, int(query.forced), pages
            commands.append(self._script(name, "append", *arguments))
        if query.limit:
            count = min(query.limit // 1000 + 1, MOST_PAGES)  # of members, usually pages
            span = f"({query.after}", "+inf", "LIMIT", 0, count
            commands.append(["ZRANGEBYSCORE", self.key(name, "pages"), *span])
        return [*commands, self._script(name, "look")]

    def _reply(self, query: Query, answers: list[Any]) -> Reply | Exception:
        for answer in answers:
            if isinstance(answer, Exception):
                return self._failure(answer)
        header, head, seconds, microseconds = answers[-1]
        entries = []
        for member in answers[-2] if query.limit else ():
            if len(member) > POSITIONS.size and not member.startswith(b"~"):  # not a filler
                position, previous = POSITIONS.unpack_from(member)
                entries.append((position, previous, member[POSITIONS.size :]))
        now = int(seconds) + int(microseconds) / 1e6
        return Reply(text(header) or None, text(head), entries, now)

    def swap(self, name: str, old: str | None, new: str) -> bool:
        with self.talking() as client:
            return bool(client.execute_command(*self._script(name, "swap", old or "", new)))

    def trim(self, name: str, position: int) -> bool:
        with self.talking() as client:
            return bool(client.execute_command(*self._script(name, "trim", position, MOST_PAGES)))

    def names(self) -> list[str]:
        with self.talking() as client:
            keys = set(map(text, client.scan_iter("klucb:{*:}meta", MOST_PAGES)))
        return [json.loads(f'"{unquote(key[len("klucb:{") : -len(":}meta")])}"') for key in keys]

    def note_deletion(self, key: str, moment: int) -> None:
        with self.talking() as client:
            client.eval(NOTE_DELETION, 2, DELETED, f"klucb:none:{{{DELETED}}}", key, moment)

    def free(self, name: str) -> None:
        with self.talking() as client:
            client.unlink(*(self.key(name, part) for part in KEYS))

    def deleted(self, key: str) -> int:
        with self.talking() as client:
            return int(client.hget(DELETED, key) or 0)

    def rest(self) -> None:
        if self.connected is not None and time.monotonic() > self.connected + CONNECTION_LIFE:
            self.close()

    def close(self) -> None:
        if not self.is_cluster:  # whose client finds a new primary itself
            with self.busy:
                self.connected = None
                self.client.connection_pool.disconnect()

    @staticmethod
    def key(name: str, part: str) -> str:
        """The braces keep all of a name's keys in one slot of a cluster."""
        return "klucb:{" + quote(json.dumps(name)[1:-1], safe="") + ":}" + part

    def _script(self, name: str, *arguments: object) -> list[object]:
        return ["EVAL", SCRIPT, len(KEYS), *(self.key(name, part) for part in KEYS), *arguments]

    @contextmanager
    def talking(self) -> Iterator[Any]:
        try:
            with self.busy:
                self.rest()
                if self.connected is None and not self.is_cluster:
                    self.client.mget("klucb:{a}", "klucb:{b}")  # which a cluster refuses
                    self.connected = time.monotonic()
                yield self.client
        except (redis.RedisError, redis.exceptions.RedisClusterException, OSError) as error:
            self.close()
            raise self._failure(error) from None
        except BaseException:  # such as Ctrl-C, after which a reply may still be on its way
            self.close()
            raise

    def _failure(self, error: Exception) -> Exception:
        cause = str(error).rpartition("caused error: ")[2]  # after a pipeline's quoted command
        words = f"{type(error).__name__}: {cause}".lower()
        for signs, refusal in REFUSALS.items():
            if any(sign in words for sign in signs):
                return self.unusable(refusal)
        if "maxmemory" in words:
            return StoreFull(f"the store {self} is full: it has reached its maxmemory")
        # Some versions of redis-py go on to describe the Sentinels, with their passwords.
        return self.down(cause.partition(" : <")[0])


def _is_demoted(reply: object) -> bool:
    words = f"{type(reply).__name__} {reply}" if isinstance(reply, Exception) else ""
    return "READONLY" in words.upper()


def _client(url: str) -> Any:
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower().replace("valkey", "redis")
    try:
        parts = urlsplit(f"{scheme}://{rest}")
        # An unescaped "/", "?" or "#" in a password would make its start look like the host.
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        options: dict[str, Any] = {"protocol": 2}  # unless the URL says otherwise
        if scheme == "rediss":
            options["ssl_check_hostname"] = parse_qs(parts.query).get("ssl_cert_reqs") != ["none"]
        client = redis.Redis.from_url(f"{scheme}://{rest}", **options)
        client.connection_pool.make_connection()  # which checks the options, and connects nowhere
        return client
    except (TypeError, AttributeError, redis.RedisError):
        raise ValueError("the store's URL has an option that redis-py does not accept") from None
    except ValueError:
        raise ValueError(
            "the store's URL is malformed; percent-encode any special characters in a password"
        ) from None


def _private_copy(client: Any) -> Any:
    """A client with the same settings, whose connections klucb may close."""
    pool = getattr(client, "connection_pool", None)
    if not isinstance(pool, redis.ConnectionPool):
        raise TypeError(f"a client from {type(client).__module__} is no store; give its URL")
    bound = "maint_", "orig_"  # the starts of the options that redis-py adds for one pool
    options = {k: v for k, v in pool.connection_kwargs.items() if not k.startswith(bound)}
    for option in "ssl_ca_certs", "ssl_certfile", "ssl_keyfile":
        if options.get(option) and not os.access(options[option], os.R_OK):
            raise ValueError(f"cannot read the store's {option}, {options[option]}")
    options["socket_connect_timeout"] = options.get("socket_connect_timeout") or 2
    options["socket_timeout"] = options.get("socket_timeout") or 10
    options["retry"] = Retry(NoBackoff(), 0)  # the link does the retrying
    options["socket_read_size"] = MOST_BYTES  # each read gives up the GIL
    return redis.Redis(connection_pool=redis.ConnectionPool(pool.connection_class, **options))


def _identity(client: Any) -> str:
    """Where the client was told to find the store, which a failover does not change."""
    options = client.get_connection_kwargs()
    pool: Any = getattr(client, "connection_pool", None)
    database = options.get("db") or 0
    if sentinel := getattr(pool, "sentinel_manager", None):
        watchers = sorted(_address(each.get_connection_kwargs()) for each in sentinel.sentinels)
        return f"redis+sentinel://{','.join(watchers)}/{pool.service_name}/{database}"
    if "path" in options:
        return f"unix://{options['path']}?db={database}"
    if pool:
        return f"redis://{_address(options)}/{database}"
    # Before version 7, a cluster's client forgets its first addresses.
    nodes = getattr(client, "startup_nodes", None) or client.get_nodes()
    return f"redis+cluster://{min(node.name for node in nodes)}"


def _address(options: dict[str, Any]) -> str:
    return f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
