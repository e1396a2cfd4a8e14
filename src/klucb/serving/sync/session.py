"""Keeps one worker in step with its name in a store.

A worker appends its batches to the name's log, and applies everyone's in the log's order. Every
worker thus holds a full copy, from which it can shorten the log, or put back what a store has lost.
"""

import logging
import time
from collections.abc import Generator
from pathlib import Path

from klucb.serving.stores.backend import Backend, Query, Reply, StoreFull
from klucb.serving.sync.custodian import Custodian
from klucb.serving.sync.follower import Progress
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Keyring
from klucb.serving.sync.sender import Sender
from klucb.serving.sync.snapshots import Compactor
from klucb.serving.worker.native import Worker, generation

logger = logging.getLogger("klucb")

Talk = Generator[Query, Reply, None]


class Session:
    """`sync` is a generator, so that a link can put many names' queries into one exchange.

    One without a keyring serves nobody, and only passes on journals.
    """

    def __init__(
        self,
        worker: Worker,
        name: str,
        own: Header,
        keyring: Keyring | None,
        interval: float | None,
        journal: bool | Path,
    ) -> None:
        self.worker, self.name, self.keyring = worker, name, keyring
        self.interval, self.journal = interval, journal
        self.reader = Custodian(name, worker, own, keyring)
        self.sender, self.compactor = Sender(self.reader), Compactor(self.reader)
        self.head = ""  # of the log, when it was last read to its end
        self.abandoned = False  # it leaves its link once all is sent
        self.generation = generation()
        self.synced: float | None = None
        self.error: str | None = None

    def adopt(self) -> None:
        """A child leaves its parent the unsent events."""
        self.worker.adopt()
        if self.generation != generation():
            with self.worker.lock:
                if self.generation != generation():
                    self.sender.begin()
                    self.generation = generation()

    @property
    def is_idle(self) -> bool:
        """Whether only a change in the store could call for a sync."""
        sender = self.sender
        has_work = sender.unsent or sender.batches or sender.orphans or self.compactor.is_waiting
        return self.reader.joined and not (has_work or self.error)

    def report(self, store: Backend, error: Exception | None) -> None:
        """Note how a sync has ended, and log it if that is news."""
        was, self.error = self.error, None if error is None else str(error) or repr(error)
        if error is None:
            self.synced = time.monotonic()
            if was:
                logger.warning("%r is syncing with %s again", self.name, store)
        elif isinstance(error, ConnectionError | TimeoutError):
            if not was:
                logger.warning("%r is out of step with its store: %s", self.name, error)
        elif was != self.error:
            trace = None if isinstance(error, ValueError) else error
            logger.error("%r cannot sync: %s", self.name, self.error, exc_info=trace)

    def sync(self, store: Backend, is_last: bool, until: float) -> Talk:
        """Send all that has happened so far, and take in what others have sent.

        It raises TimeoutError if it has sent all, but is still reading at the time `until`.
        """
        try:
            if self.reader.is_deleted:
                self.reader.check_alive(store)
            yield from self._converse(store, is_last, until)
        except StoreFull:
            self.reader.begin_sync()
            while (yield from self._step(store, [])) is not Progress.LEVEL:
                pass
            self.compactor.make_room(store)
            yield from self._converse(store, is_last, until)
        finally:
            if self.reader.is_deleted:
                self.sender.discard()

    def _converse(self, store: Backend, is_last: bool, until: float) -> Talk:
        reader, sender, pages, sealed = self.reader, self.sender, list[bytes](), False
        reader.begin_sync()
        while True:
            progress = yield from self._step(store, pages)
            if progress is Progress.SETBACK or not reader.joined:
                pages = []
                continue
            if not (sealed or sender.flying):
                sender.seal()
                sealed = True
            signer = self.worker.signers[0].fingerprint if self.keyring else 0
            if pages := sender.pages(signer, is_last):
                continue
            if progress is Progress.BEHIND:
                if time.monotonic() > until and not sender.flying:
                    raise TimeoutError(f"it is {reader.lag:.1f} s behind the store {store}")
            elif not self.compactor.compact(store):
                reader.set_back(store)
            elif self.tell_worker():
                sealed = False
            else:
                return

    def _step(self, store: Backend, pages: list[bytes]) -> Generator[Query, Reply, Progress]:
        """One exchange: append these pages, and read on."""
        reader, query = self.reader, self.reader.query(pages)
        reply = yield query
        if query.pages and reply.header == query.header:
            self.sender.acknowledge(len(query.pages))
        was_loading, self.head = reader.loading, ""
        progress = reader.follow(store, reply, has_written=bool(pages))
        if progress is Progress.LEVEL:
            self._arrive(was_loading)
            self.head = reply.head if reader.position == reply.last else ""
        can_tell = progress is not Progress.SETBACK and not reader.loading
        if can_tell and self.sender.review(progress is Progress.LEVEL):
            reader.set_back(store)
        return progress

    def tell_worker(self) -> bool:
        """The replica is the store's at one moment. Gives whether that has led to an event."""
        return self.keyring is not None and self.worker.synced(bytes.fromhex(self.reader.own.salt))

    def _arrive(self, was_loading: bool) -> None:
        """The replica is level with the log."""
        reader = self.reader
        if was_loading:
            self.sender.check_witness()
        if not reader.joined and self.keyring:
            # The others hear of a longer window or another key, even with nothing else to send.
            if self.keyring.join(reader.signers) or self.worker.wants_longer_memory:
                self.sender.seal(even_empty=True)
            if reader.deletions:  # with a secret, the deleted name's tokens would pass for its own
                self.worker.earliest = min(reader.own.born / 1e6, self.worker.clock.now())
        reader.joined = True
        self.sender.adopt()
        if self.keyring:
            self.keyring.watch(reader.signers)
