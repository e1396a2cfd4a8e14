"""The keys that a worker signs and verifies tokens with, and its watch for others."""

import logging
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

from klucb.serving.sync.migration import records
from klucb.serving.worker.native import Worker

logger = logging.getLogger("klucb")

Secret = str | bytes | Sequence[str | bytes] | None

STRANGER_LIFE = 300  # seconds for which a worker with another secret is reported


def as_secrets(secret: Secret) -> list[bytes]:
    """The user's secrets; none for None. An error never shows one."""
    if secret is None:
        return []
    given: list[Any] = list(secret) if isinstance(secret, list | tuple) else [secret]
    for each in given:
        if not isinstance(each, str | bytes):
            raise TypeError(f"a secret must be a str or bytes, got a {type(each).__name__}")
    if not (given and all(given)):
        raise ValueError("secret is empty")
    return [s.encode(errors="surrogatepass") if isinstance(s, str) else s for s in given]


class Keyring:
    """The user's secrets; or without any, the keys that the store keeps."""

    def __init__(self, worker: Worker, name: str, given: list[bytes]) -> None:
        self.worker, self.name, self.given = worker, name, given
        self.keys: list[str] = []  # the store's that this worker has used
        self.joined = 0.0
        self.error: str | None = None
        self._sign_with(given or [secrets.token_bytes(32)])
        worker.on_forgery = self._warn_of_forgery

    def _sign_with(self, keys: list[bytes]) -> None:
        self.worker.sign_with(keys, self.name)
        old_keys = [records.token_key(key, self.name) for key in keys]
        self.worker.read_old_token = partial(records.read_token, old_keys)

    def merged(self, keys: list[str]) -> list[str]:
        """What the store should keep. One that was emptied gets back the keys of live tokens."""
        keys = list(dict.fromkeys(keys + self.keys))
        return keys if keys or self.given else [secrets.token_hex(32)]

    def use(self, keys: list[str]) -> None:
        if not self.given and keys != self.keys:
            self._sign_with([key.encode() for key in keys])
            self.keys = keys

    def join(self, signers: dict[int, float]) -> bool:
        """Compare with the worker that wrote last. Gives whether this one signs otherwise."""
        self.joined, latest = self.worker.clock.now(), next(reversed(signers), None)
        if latest is not None and not self._knows(latest):
            logger.warning(
                "%r was last written with another secret, whose tokens this worker rejects",
                self.name,
            )
        return latest != self.worker.signers[0].fingerprint

    def watch(self, signers: dict[int, float]) -> None:
        """Report any other secret that is in use, given when each signer last wrote."""
        since = max(self.joined, self.worker.clock.now() - STRANGER_LIFE)
        if all(time <= since or self._knows(signer) for signer, time in signers.items()):
            self.error = None
        elif self.error is None:
            self.error = (
                f"another worker of {self.name!r} signs with a secret that this one lacks, "
                "so its tokens are rejected here"
            )
            logger.error("%s", self.error)

    def _knows(self, fingerprint: int) -> bool:
        return any(signer.fingerprint == fingerprint for signer in self.worker.signers)

    def _warn_of_forgery(self) -> None:
        logger.warning(
            "%r has rejected a token that is forged, or was made with another secret or name; "
            "health() counts any more",
            self.name,
        )
