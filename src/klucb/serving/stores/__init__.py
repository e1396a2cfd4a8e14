"""The places where workers meet. A store keeps, for each name, a header and a log of pages."""

import os
import re
from collections.abc import Callable, Hashable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias

from klucb.serving.stores.backend import Backend

if TYPE_CHECKING:
    from redis import Redis, RedisCluster

Place: TypeAlias = "str | os.PathLike[str] | Redis | RedisCluster"

# A libpq string is a list of settings, one of which says where to connect or as whom.
LIBPQ = r"\s*(\w+\s*=.*[\s;])?(host|hostaddr|dbname|user|password|service)\s*="
# For each server's module, which is named as its extra is: the backend, and how addresses begin.
SERVERS = {
    "redis": ("RedisBackend", r"(rediss?|valkeys?|unix)://"),
    "postgres": ("Postgres", rf"postgres(ql)?(\+\w+)?://|{LIBPQ}"),
}
KINDS = "a store is the path of a file, or a redis://, rediss://, unix:// or postgresql:// URL"


def locate(place: Place) -> tuple[Hashable, Callable[[], Backend]]:
    """What tells this store from others, and a function that makes a backend for it."""
    if not isinstance(place, str | os.PathLike):
        if not hasattr(place, "execute_command") or hasattr(place, "__aenter__"):
            raise TypeError(
                "a store is a path, a URL or a synchronous redis-py client, "
                f"not a {type(place).__module__}.{type(place).__name__}"
            )
        return id(place), partial(_backend("redis"), place)
    place = os.fspath(place)
    for server, (_, start) in SERVERS.items():
        if re.match(start, place, re.IGNORECASE | re.DOTALL):
            return place, partial(_backend(server), place)
    # Only the scheme of a mistaken URL is shown, as the rest may hold a password.
    if scheme := re.match(r"[a-z][\w+.-]+:(?=/)|(rediss?|postgres(ql)?):", place, re.IGNORECASE):
        raise ValueError(f"{KINDS}; this begins with {scheme[0]!r}, and is none of them")
    if "://" in place or place in ("", ":memory:"):
        raise ValueError(KINDS)
    from klucb.serving.stores.sqlite import SQLite

    return os.path.realpath(place), partial(SQLite, os.path.abspath(place))


def _backend(server: str) -> Callable[..., Backend]:
    try:
        module = import_module(f"{__name__}.{server}")
    except ImportError as error:
        raise ImportError(f"this store needs klucb's extra {server!r}: {error}") from error
    backend: Callable[..., Backend] = getattr(module, SERVERS[server][0])
    return backend
