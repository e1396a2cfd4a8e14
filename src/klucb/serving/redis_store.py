"""The store for many hosts. Importing this module needs the `redis` extra."""

import json
from importlib import resources
from urllib.parse import quote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from klucb.serving.store import LEAST_GRACE, PAGE, WORKER_LIFE, Reply, Request

SCRIPT = resources.files("klucb.serving").joinpath("exchange.lua").read_text("utf-8")


class RedisStore:
    """Each exchange is one script, which Redis runs atomically."""

    def __init__(self, url: str, name: str) -> None:
        try:
            parts = urlsplit(url)
            # An unescaped "/", "?" or "#" in a password would make its start look like the host.
            if "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            self.label = f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}{parts.path}"
            # The syncer does the retrying, and redis-py gives a forked child new connections.
            self.client = redis.Redis.from_url(
                url,
                decode_responses=True,
                socket_connect_timeout=2,
                socket_timeout=10,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise ValueError(
                "the store's URL is malformed; percent-encode any special characters in a password"
            ) from None
        self.script = self.client.register_script(SCRIPT)
        # The braces keep all of a recommender's keys in one slot.
        self.prefix = "klucb:{" + quote(json.dumps(name)[1:-1], safe="") + ":}"

    def __repr__(self) -> str:
        return self.label

    def exchange(self, request: Request) -> Reply:
        keys = ["meta", "cells", "cursors", "tokens", "lessons", f"worker:{request.worker}"]
        head = vars(request) | {
            "batch": None,
            "lesson": None,
            "pages": len(request.batch),
            "page": PAGE,
            "least_grace": LEAST_GRACE,
            "worker_life": WORKER_LIFE,
        }
        try:
            settings, *rest = self.script(
                [self.prefix + key for key in keys],
                [json.dumps(head), *request.batch, *request.lesson],
            )
        except (redis.RedisError, OSError) as error:
            # A server's own words can quote the command, and so the password.
            own = isinstance(error, redis.ResponseError) and "AUTH" in str(error).upper()
            cause = "the login was refused" if own else error
            raise ConnectionError(f"cannot use the store {self}: {cause}") from None
        if not rest:
            return Reply(settings)
        key, time, cursor, whole, learned, *cells = rest
        return Reply(settings, key, float(time), cursor, cells, bool(whole), bool(learned))

    def release(self) -> None:
        self.client.connection_pool.disconnect()

    def before_fork(self) -> None:
        pass

    def after_fork(self) -> None:
        pass
