"""Looks after a name: makes its header, notices its deletion, and puts back what its store loses.

A worker that holds more than the store does *offers* its copy, by raising `own.restored` above the
header's. Its next snapshot puts that copy in force, unless a longer one comes first.
"""

import logging
import math
import time
from dataclasses import replace

from klucb.serving.stores.backend import Backend, Reply, digest
from klucb.serving.sync.follower import Follower, Standing, read_header
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Keyring
from klucb.serving.sync.migration import upgrade
from klucb.serving.worker.native import Worker

logger = logging.getLogger("klucb")


class Custodian(Follower):
    """The follower of a worker, which may change the header."""

    def __init__(self, name: str, worker: Worker, own: Header, keyring: Keyring | None) -> None:
        super().__init__(name, worker, own)
        self.keyring = keyring
        self.deletions: int | None = None  # the store's number for this name, when it was met
        self.joined = False  # it has been level with the log
        self.is_deleted = False
        self.snapshot_seen = -math.inf  # when the header's snapshot last changed
        self.losses: dict[str, None] = {}
        self._has_skipped = False  # a missing page

    @property
    def is_offering(self) -> bool:
        return self.own.restored > self.header.restored

    def lose(self, cause: str) -> None:
        """Report that events have had to be given up."""
        logger.error("%r: %s", self.name, cause)
        self.losses[cause] = None

    def swap(self, store: Backend, header: Header) -> bool:
        """Replace the store's header, unless another worker just has. Gives whether it did."""
        if swapped := store.swap(self.name, self.text, text := header.text()):
            self._note(header, text)
        return swapped

    def _note(self, header: Header, text: str) -> None:
        if header.snapshot != self.header.snapshot:
            self.volume, self.snapshot_seen = header.size, time.monotonic()
        self.header, self.text = header, text

    def check_alive(self, store: Backend) -> None:
        """Raise ValueError if the name has been deleted since this worker joined it."""
        if not self.is_deleted:
            deletions = store.deleted(digest(self.name))
            if not self.joined or self.deletions is None:
                self.deletions = deletions
            self.is_deleted = deletions > self.deletions
        if self.is_deleted:
            raise store.unusable(f"{self.name!r} has been deleted; this worker no longer syncs")

    def _keeps_step(self, store: Backend, reply: Reply) -> bool:
        born, has_changed = self.header.born, reply.header is None or reply.header != self.text
        if has_changed or self.standing(reply) is not Standing.IN_STEP:
            self.check_alive(store)
        if has_changed and not self._meet(store, reply):
            return False
        match self._diagnose(reply, born):
            case Standing.IN_STEP:
                is_intact = self.is_whole and not self._has_skipped
                if is_intact and self.header.restored < self.header.missing <= self.position:
                    self._offer_copy()
                return reply.header == self.text
            case Standing.STALE:
                self._reload(store)
            case Standing.PAGE_MISSING:
                self._skip(store, reply.entries[0][1])
            case standing:
                self._restore(store, standing)
        return False

    def _meet(self, store: Backend, reply: Reply) -> bool:
        """Take in a new header: create it, upgrade it or add to it. Gives whether that worked."""
        if reply.header is None:
            born = self.own.born if self.joined else int(reply.time * 1e6)
            found = replace(self.own, born=born, restored=0)
        else:
            found = read_header(store, self.name, reply.header)
            found = upgrade.completed(found, self.own.settings)
            if conflict := found.conflict(self.own.settings):
                raise store.unusable(f"it holds {self.name!r} with {conflict}")
        keys = self.keyring.merged(found.keys) if self.keyring else found.keys
        header = replace(found, keys=keys, weighted=found.weighted or self.own.weighted)
        text = header.text()
        if text != reply.header and not store.swap(self.name, reply.header, text):
            return False
        if self.keyring:
            self.keyring.use(keys)
        self._note(header, text)
        return True

    def _diagnose(self, reply: Reply, born: int) -> Standing:
        """The standing, with the losses that only a whole copy shows. `born` was the header's."""
        header, standing = self.header, self.standing(reply)
        if self.is_whole and header.born > born and not header.restored:
            return Standing.BEGUN_ANEW
        # A copy that was put back reaches further than the position from which it was read on.
        is_lost_again = self.is_whole and self.own.restored > max(header.restored, header.floor)
        return Standing.AHEAD if standing is Standing.STALE and is_lost_again else standing

    def _offer_copy(self) -> None:
        self.own = replace(self.own, restored=max(self.own.restored, self.position, 1))

    def _restore(self, store: Backend, standing: Standing) -> None:
        """The store was emptied or rolled back. What it has taken in since adds to this copy."""
        logger.warning("the store %s was emptied or rolled back: restoring %r", store, self.name)
        header = self.header
        self._offer_copy()
        if self.own.restored < header.restored:
            return self._reload(store)
        if header.born < self.own.born:  # the log of a name that was deleted before this one
            self.forgotten = max(self.forgotten, self.own.born)
        if standing is Standing.BEGUN_ANEW and header.floor:
            self._load(store, replacing=False)
        else:
            self.restart(header.floor, 0, replacing=False)

    def _skip(self, store: Backend, missing: int) -> None:
        """Ask any worker that has read a missing page to put it back, and go on without it."""
        header = self.header
        if header.missing >= missing or self.swap(store, replace(header, missing=missing)):
            self.lose("a page is missing from the store; only a worker that has read it has it")
            self._has_skipped, self.position = True, missing

    def _reload(self, store: Backend) -> None:
        super()._reload(store)
        self._has_skipped = False
