"""Keeps one worker in step with its name in a store.

A worker appends its batches to the name's log, and applies everyone's in the log's order. Every
worker thus holds a full copy, from which it can shorten the log, or put back what a store has lost.
"""

import logging
import math
import time
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from klucb.serving.stores.backend import Backend, Reply, Request, StoreFull
from klucb.serving.sync import migration
from klucb.serving.sync.follower import Follower, Standing, read_header
from klucb.serving.sync.header import OLD_DATA, Header
from klucb.serving.sync.keyring import Keyring
from klucb.serving.sync.sender import Sender
from klucb.serving.worker.native import Worker, generation

logger = logging.getLogger("klucb")

LEASE = 120  # seconds for which one worker has the next snapshot to itself
# A snapshot is due once the log is three times as long as it would be, and SLACK bytes more;
# within CALM seconds of the last one, HURRY bytes more.
SLACK, HURRY, CALM = 1 << 14, 1 << 18, 120
MOST_SETBACKS = 50  # in one sync

Talk = Generator[Request, Reply, None]


class Session:
    """`sync` is a generator, so that a link can put many names' requests into one exchange.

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
        self.reader = Follower(name, worker)
        self.sender = Sender(name, own.settings, self.reader, self._lose)
        self.own = own  # the settings, and the history that the replica holds
        self.header = own  # the store's, once `text` is set
        self.text: str | None = None
        self.head = ""  # of the log, when it was last read to its end
        self.seen = 0  # the store's time at its last reply, in microseconds
        self.snapshot_seen = 0.0
        self.lease: list[float] = []  # the last that this worker took
        self.deletions: int | None = None  # the store's number for this name, when it was met
        self.joined = self.deleted = self.abandoned = self.has_skipped = False
        self.generation = generation()
        self.synced: float | None = None
        self.lag = 0.0  # the seconds of the log that the last sync left unread
        self.error: str | None = None
        self.losses: dict[str, None] = {}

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
        return self.joined and not (sender.unsent or sender.batches or sender.orphans or self.error)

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

    def _lose(self, cause: str) -> None:
        logger.error("%r: %s", self.name, cause)
        self.losses[cause] = None

    def sync(self, store: Backend, is_last: bool, until: float = math.inf) -> Talk:
        """Send all that has happened so far, and take in what others have sent.

        It raises TimeoutError if it has sent all, but is still reading at the time `until`.
        """
        if self.deleted:
            self._check_alive(store)
        if self.deletions is None:
            self.deletions = store.deleted(self.name)
            self.sender.label = self.sender.label._replace(since=self.deletions)
        try:
            yield from self._converse(store, is_last, until)
        except StoreFull:
            yield from self._converse(store, is_last, until, sending=False)
            self._make_room(store)
            yield from self._converse(store, is_last, until)

    def _converse(self, store: Backend, is_last: bool, until: float, sending: bool = True) -> Talk:
        reader, sender, pages = self.reader, self.sender, list[bytes]()
        goal, sealed, setbacks = None, False, 0
        while setbacks < MOST_SETBACKS:
            request = Request(self.name, self.text, reader.position, pages)
            reply = yield request
            if request.pages and reply.header == request.header:
                sender.acknowledge(len(request.pages))
            # Others write all the time, so it aims at where the log ended when it last wrote.
            goal = reply.last if goal is None or pages else min(goal, reply.last)
            pages, was_loading = [], reader.loading
            if not self._keeps_step(store, reply):
                goal, setbacks = None, setbacks + 1
                continue
            is_level = reader.take_in(store, reply, goal)
            setbacks += not (is_level or reply.entries)
            self.lag = 0.0 if is_level else (reply.last - (reader.position or reply.last)) / 1e6
            if is_level:
                self._arrive(was_loading)
            if not reader.loading:
                setbacks += sender.review(is_level)
            if not sending:
                if is_level:
                    return
                continue

            if self.joined:
                if not (sealed or sender.flying):
                    sender.seal()
                    sealed = True
                if is_last and not sender.batches:
                    sender.retire_witness()
                signer = self.worker.signers[0].fingerprint if self.keyring else 0
                pages = sender.pages(self.seen, signer, is_last)
            if pages:
                continue
            if not is_level:
                if time.monotonic() > until and self.joined and not sender.flying:
                    raise TimeoutError(f"it is {self.lag:.1f} s behind the store {store}")
                continue
            self.head = reply.head if reader.position == reply.last else ""
            if not self._look_after(store):
                goal, setbacks = None, setbacks + 1
            elif self.tell_worker():
                sealed = False
            else:
                return
        raise store.down("it changes faster than it can be read")

    def tell_worker(self) -> bool:
        """The replica is the store's at one moment. Gives whether that has led to an event."""
        return self.keyring is not None and self.worker.synced(bytes.fromhex(self.own.salt))

    def _arrive(self, was_loading: bool) -> None:
        """The replica is level with the log."""
        if was_loading:
            self.sender.check_witness()
        if not self.joined and self.keyring:
            # The others hear of a longer window or another key, even with nothing else to send.
            if self.keyring.join(self.reader.signers) or self.worker.wants_longer_memory:
                self.sender.seal(even_empty=True)
            if self.deletions:  # with a secret, the deleted name's tokens would pass for its own
                self.worker.earliest = min(self.own.born / 1e6, self.worker.clock.now())
        self.joined = True
        self.sender.adopt(self.deletions or 0)
        if self.keyring:
            self.keyring.watch(self.reader.signers)

    def _check_alive(self, store: Backend) -> None:
        if self.deleted or (self.joined and store.deleted(self.name) > (self.deletions or 0)):
            self.deleted = True
            with self.worker.lock:
                self.sender.discard()
                self.worker.detach()
            raise store.unusable(f"{self.name!r} has been deleted; this worker no longer syncs")

    def _keeps_step(self, store: Backend, reply: Reply) -> bool:
        """Deal with anything but the log's going on from where it was. Gives whether it does."""
        if not self.seen:
            self.worker.set_clock(reply.time)
        self.worker.clock.follow(reply.time)
        self.seen = max(self.seen, reply.last, int(reply.time * 1e6))
        former = self.header
        if reply.header is None or reply.header != self.text:
            self._check_alive(store)
            if not self._meet(store, reply):
                return False
        header, reader = self.header, self.reader
        standing, is_whole = reader.standing(reply, header), reader.is_sound and not reader.loading
        begun_anew = is_whole and header.born > former.born and not header.restored
        if standing is Standing.IN_STEP and not begun_anew and self.own.restored >= header.restored:
            is_intact = is_whole and not self.has_skipped
            if is_intact and header.restored < header.missing <= reader.position:
                self._offer_copy()
            return reply.header == self.text

        self._check_alive(store)
        # A copy that was put back reaches further than the position from which it was read on.
        lost_again = is_whole and self.own.restored > max(header.restored, header.floor)
        if begun_anew or standing is Standing.AHEAD or (lost_again and standing is Standing.STALE):
            self._restore(store, begun_anew)
        elif standing is Standing.PAGE_MISSING and self.own.restored >= header.restored:
            self._skip(store, reply.entries[0][1])
        else:
            self._reload(store)
        return False

    def _offer_copy(self) -> None:
        """Claim to hold a lost history up to here. The longest claim writes the next snapshot."""
        self.own = replace(self.own, restored=max(self.own.restored, self.reader.position, 1))

    def _restore(self, store: Backend, begun_anew: bool) -> None:
        """The store was emptied or rolled back. What it has taken in since adds to this copy."""
        logger.warning("the store %s was emptied or rolled back: restoring %r", store, self.name)
        header, reader = self.header, self.reader
        self._offer_copy()
        if self.own.restored < header.restored:
            return self._reload(store)
        if header.born < self.own.born:  # the log of a name that was deleted before this one
            reader.forgotten = max(reader.forgotten, self.own.born)
        if begun_anew and header.floor:
            reader.load(store, header, replacing=False)
        else:
            reader.restart(header.floor, 0, replacing=False)

    def _skip(self, store: Backend, missing: int) -> None:
        """Ask any worker that has read a missing page to put it back, and go on without it."""
        if self.header.missing >= missing or self._swap(
            store, replace(self.header, missing=missing)
        ):
            self._lose("a page is missing from the store; only a worker that has read it has it")
            self.has_skipped, self.reader.position = True, missing

    def _reload(self, store: Backend) -> None:
        header = self.header
        self.reader.load(store, header)
        self.own = replace(self.own, born=header.born, restored=header.restored, salt=header.salt)
        self.has_skipped = False

    def _meet(self, store: Backend, reply: Reply) -> bool:
        """Take in a new header: create it, upgrade it or add to it. Gives whether that worked."""
        if reply.header is None:
            born = self.own.born if self.joined else int(reply.time * 1e6)
            found = replace(self.own, born=born, restored=0)
        else:
            found = read_header(store, self.name, reply.header)
            found = migration.completed(found, self.own.settings)
            try:
                found.check(self.name, self.own.settings)
            except ValueError as error:
                raise store.unusable(error) from None
        keys = self.keyring.merged(found.keys) if self.keyring else found.keys
        header = replace(found, keys=keys, weighted=found.weighted or self.own.weighted)
        if (text := header.text()) != reply.header and not store.swap(
            self.name, reply.header, text
        ):
            return False
        if self.keyring:
            self.keyring.use(keys)
        self._note(header, text)
        return True

    def _note(self, header: Header, text: str) -> None:
        if header.snapshot != self.header.snapshot:
            self.reader.volume, self.snapshot_seen = header.size, time.monotonic()
        self.header, self.text = header, text

    def _swap(self, store: Backend, header: Header) -> bool:
        if swapped := store.swap(self.name, self.text, text := header.text()):
            self._note(header, text)
        return swapped

    def _look_after(self, store: Backend) -> bool:
        """Write a snapshot if one is due. Gives False if the store needs another look first."""
        restoring = self.own.restored > self.header.restored
        size = self.reader.size
        # Every worker reads past each snapshot, so the more they are, the less the hurry.
        hurry = HURRY + size * min(len(self.reader.open) // 32, 24)
        slack = SLACK if time.monotonic() > self.snapshot_seen + CALM else hurry
        excess = self.reader.volume - 3 * size
        if restoring or self.header.snapshot == OLD_DATA or excess > slack:
            # The log since the last snapshot stays for workers that lag, unless reloading is less.
            keeps_log = excess <= size + 2 * hurry
            return self._write_snapshot(store, keeps_log, forced=False) or not restoring
        return True

    def _make_room(self, store: Backend) -> None:
        """The store is full: drop what was kept for laggards, and shorten the log if that pays."""
        header, reader = self.header, self.reader
        if header.floor < header.resume and self._swap(store, replace(header, floor=header.resume)):
            reader.tidy(store, header.resume, False)
        if reader.volume > 1.25 * reader.size + SLACK:
            self._write_snapshot(store, keeps_log=False, forced=True)

    def _write_snapshot(self, store: Backend, keeps_log: bool, forced: bool) -> bool:
        """Gives whether this worker has written one, or another has undertaken to."""
        header, own, reader, now = self.header, self.own, self.reader, self.seen / 1e6
        is_leased = header.lease not in ([], self.lease) and header.lease[0] > now
        if is_leased and header.lease[1] >= own.restored:
            self.head = ""  # to see that the other worker finishes
            return True
        self.lease = [now + LEASE, own.restored]
        leased = replace(header, lease=self.lease)
        new = self._swap(store, leased) and reader.write_snapshot(store, leased, True, forced)
        if not new:
            return False
        resume = max(reader.resume, header.floor)
        new = replace(new, resume=resume, floor=min(header.resume, resume) if keeps_log else resume)
        if own.restored > header.restored:
            new = replace(
                new, floor=header.floor, born=own.born, salt=own.salt, restored=own.restored
            )
        if swapped := self._swap(store, new):
            reader.tidy(store, new.floor, header.snapshot == OLD_DATA)
        return swapped
