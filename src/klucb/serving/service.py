"""What a recommender and an experiment share: a name in a store, tokens, and a life cycle."""

import time
import weakref
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any, Self, TypedDict

import numpy as np

from klucb._input.native import checked_number
from klucb.serving.stores import Place, locate
from klucb.serving.sync import background, lifecycle  # noqa: F401 (its hooks serve every link)
from klucb.serving.sync.folder import JournalPlace, checked_place
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Keyring, Secret, as_secrets
from klucb.serving.sync.line import Occasion
from klucb.serving.sync.link import Link
from klucb.serving.sync.session import Session
from klucb.serving.worker.native import Worker
from klucb.serving.worker.waiting import pause

Duration = float | timedelta

SLICE = 512  # items changed under one hold of the lock


class Rejections(TypedDict):
    """Rewards that a worker has rejected, by reason."""

    forged: int
    expired: int
    repeated: int
    removed: int


class Health(TypedDict):
    """How a worker is doing. The counts are of this process."""

    error: str | None
    warnings: list[str]
    seconds_since_sync: float | None
    lag: float
    unsent: int
    impressions: int
    accepted: int
    rejected: Rejections


def as_seconds(value: Duration, name: str) -> float:
    """A length of time."""
    if isinstance(value, timedelta | np.timedelta64):
        value = float(np.timedelta64(value) / np.timedelta64(1, "s"))
    return checked_number(value, name, 1e-6, 1e10)


def slices(size: int, start: int = 0) -> Iterator[slice]:
    """Cut a long job, and let requests in between its parts."""
    for first in range(start, size, SLICE):
        if size > SLICE:
            pause()
        yield slice(first, first + SLICE)


class Service:
    """The base of `Recommender` and `Experiment`."""

    _link: Link | None = None

    def _open(
        self,
        worker: Worker,
        header: Header,
        *,
        store: "Place | None",
        name: str,
        secret: Secret,
        sync_interval: Duration | None,
        journal: JournalPlace,
    ) -> None:
        """`header` has the settings, which all workers must share, and the salt to propose."""
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, got {name!r}")
        interval = None if sync_interval is None else as_seconds(sync_interval, "sync_interval")
        self._worker, name = worker, str.__str__(name)
        self._keyring = Keyring(worker, name, as_secrets(secret))
        session = Session(worker, name, header, self._keyring, interval, checked_place(journal))
        self._session = session
        if store is not None:
            self._link = Link.join(*locate(store), session)
        worker.on_start = partial(self._link.run, session) if self._link else lambda: True
        try:
            self._read_store()
        except BaseException:
            worker.close()
            if self._link:
                self._link.leave(session)
            raise
        if self._link:
            weakref.finalize(self, _abandon, self._link, session).atexit = False

    def _read_store(self) -> None:
        self._try_sync()

    def _try_sync(self) -> bool:
        """Only a worker that has a secret can make tokens while the store is down."""
        try:
            if self._link:
                self._link.sync(self._session, Occasion.OPENING)
        except ConnectionError:
            if not self._keyring.given:
                raise
            return False
        return True

    def _changed(self) -> None:
        """After a change of many items, spare the next request its cost."""
        background.maintain(self._worker)
        if self._link and background.is_forking_server():
            self._link.line.wait(self._link.flush([self._session], Occasion.FORK))

    def sync(self) -> None:
        """Exchange changes with the store now, and send those that dead workers have left here.

        Raises ConnectionError if the store is down, and ValueError if waiting cannot help.
        """
        if self._link is None:
            self._worker.clock.follow(time.time())
            background.maintain(self._worker)
        else:
            self._link.sync(self._session, Occasion.ASKED)

    def health(self) -> Health:
        """How this worker is doing, as plain values that `json.dumps` takes. It never waits.

        `error` says why it is out of step with the store or the other workers, or is None.
        `warnings` are sentences on what else needs attention. `seconds_since_sync` is the age of
        the last sync that worked, and `lag` the seconds of the others' changes that the last one
        left unread. `unsent` counts the changes that the store has not acknowledged.
        `impressions`, `accepted` and `rejected` count this process's requests and rewards.
        """
        session, worker = self._session, self._worker
        worker.start()
        session.adopt()
        impressions, accepted, forged, expired, repeated, removed = worker.counters
        synced = session.synced
        return {
            "error": session.error or self._keyring.error,
            "warnings": self._warnings(),
            "seconds_since_sync": None if synced is None else time.monotonic() - synced,
            "lag": session.reader.lag,
            "unsent": session.sender.unsent,
            "impressions": impressions,
            "accepted": accepted,
            "rejected": Rejections(
                forged=forged, expired=expired, repeated=repeated, removed=removed
            ),
        }

    def _warnings(self) -> list[str]:
        folder = self._session.sender.folder()
        problem = folder.problem if folder else None
        return [*self._session.reader.losses, *([problem] if problem else [])]

    def close(self) -> None:
        """Flush to the store and stop.

        It gives up on a store that is silent for 1.5 seconds, and logs that. The changes then wait
        in the journal, for a later `close`, the exit, or another worker.
        """
        link, session = self._link, self._session
        self._worker.close()
        if link and session in link.sessions:
            errand = link.flush([session], Occasion.LAST)
            # From inside a request, the flush can only begin once that is over.
            if not (self._worker.lock.is_mine or link.line.wait(errand)) and session.sender.unsent:
                link.complain(session)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied; make one in each process, on one store"
        )

    def _where(self) -> str:
        return f"store {self._link.line.store if self._link else None}"


def _abandon(link: Link, session: Session) -> None:
    """The service is garbage. This can run anywhere, so it waits for nothing."""
    session.abandoned = True
    if not session.sender.unsent:
        link.leave(session)
