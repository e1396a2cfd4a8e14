"""Keeps a reader in step with a name's log, and changes nothing in the store."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from klucb.serving.stores.backend import MOST_BYTES, Backend, Query, Reply
from klucb.serving.sync.header import LAYOUT, OLD_DATA, Header, fields_of
from klucb.serving.sync.migration import upgrade
from klucb.serving.sync.reader import Reader
from klucb.serving.worker.native import Worker

MOST_SETBACKS = 50  # in one sync


class Standing(Enum):
    """How a reader stands to the log, as a reply shows it."""

    IN_STEP = "the reply's pages are those that come next"
    STALE = "it has no copy, the log is trimmed past it, or a fuller copy has been put back"
    PAGE_MISSING = "the next page has vanished from the middle of the log"
    AHEAD = "the store has lost pages that it has read"
    BEGUN_ANEW = "the store has lost the name, and another worker has begun it again"


class Progress(Enum):
    """What has come of a reply."""

    SETBACK = "its pages could not be used, so the reader must ask again"
    BEHIND = "there is more to read"
    LEVEL = "the reader has reached its goal"


def read_header(store: Backend, name: str, text: str | None) -> Header:
    """The header that a text stands for, in today's layout."""
    if text is None:
        raise store.lacks(name)
    try:
        fields = fields_of(text)
        is_old = fields["layout"] < LAYOUT
        return upgrade.upgraded(store, name, fields) if is_old else Header.of(fields)
    except ValueError as error:
        raise store.unusable(error) from None


class Follower(Reader):
    """Its user sends each `query` to the store, and has it `follow` the reply."""

    def __init__(self, name: str, worker: Worker, own: Header) -> None:
        super().__init__(worker)
        self.name = name
        self.own = own  # the settings, and the history that the replica holds
        self.header = own  # the store's, once `text` is set
        self.text: str | None = None
        self.seen = 0  # the store's time at its last reply, in microseconds
        self.lag = 0.0  # the seconds of the log that are known to be unread
        self._from_old_data = False  # the load under way
        self.begin_sync()

    def begin_sync(self) -> None:
        self._goal = math.inf  # a position
        self._setbacks = 0

    def query(self, pages: Sequence[bytes] = ()) -> Query:
        """One that appends these pages, and reads on if there is a place to read on from."""
        return Query(self.name, self.text, self.position, pages, MOST_BYTES * self.is_sound)

    def follow(self, store: Backend, reply: Reply, has_written: bool = False) -> Progress:
        """Others write all the time, so its goal is where the log ended when it last wrote."""
        if not self.seen:
            self.worker.set_clock(reply.time)
        self.worker.clock.follow(reply.time)
        self.seen = max(self.seen, reply.last, int(reply.time * 1e6))
        if not self._keeps_step(store, reply):
            self.set_back(store)
            return Progress.SETBACK
        self._goal = reply.last if has_written else min(self._goal, reply.last)
        with store.reading(self.name):
            self.take(reply.entries)
            if self.position >= self._goal:
                self.finish()
                self.lag, self._from_old_data = 0.0, False
                return Progress.LEVEL
        self.lag = (reply.last - (self.position or reply.last)) / 1e6
        if not reply.entries:
            self.set_back(store)
        return Progress.BEHIND

    def set_back(self, store: Backend) -> None:
        """Note that a step has to be taken again. A sync gives up after many."""
        self._goal, self._setbacks = math.inf, self._setbacks + 1
        if self._setbacks >= MOST_SETBACKS:
            raise store.down("it changes faster than it can be read")

    def standing(self, reply: Reply) -> Standing:
        header = self.header
        # Old data is dropped once there is a snapshot, perhaps while it was read.
        if not self.is_sound or (self._from_old_data and header.snapshot != OLD_DATA):
            return Standing.STALE
        if self.loading and header.born != self.own.born:
            return Standing.STALE
        is_outdone = self.own.restored < header.restored
        previous = reply.entries[0][1] if reply.entries else min(reply.last, self.position)
        if previous == self.position or previous < self.position == header.floor:
            return Standing.STALE if is_outdone else Standing.IN_STEP
        if self.position < header.floor:
            return Standing.STALE
        if previous > self.position:
            return Standing.STALE if is_outdone else Standing.PAGE_MISSING
        return Standing.STALE if self.loading else Standing.AHEAD

    def _keeps_step(self, store: Backend, reply: Reply) -> bool:
        """Deal with anything but the log's going on from where it was. Gives whether it does."""
        if reply.header is None or reply.header != self.text:
            self.header, self.text = read_header(store, self.name, reply.header), reply.header
        standing = self.standing(reply)
        if standing is Standing.PAGE_MISSING and store.look(self.name).header == self.text:
            raise store.unusable(f"the data of {self.name!r} is damaged: a page is missing")
        if standing is not Standing.IN_STEP:
            self._reload(store)
        return standing is Standing.IN_STEP

    def _reload(self, store: Backend) -> None:
        """Give up the replica for the store's history."""
        header = self.header
        self._load(store, replacing=True)
        self.own = replace(self.own, born=header.born, restored=header.restored, salt=header.salt)

    def _load(self, store: Backend, replacing: bool) -> None:
        """Start again from the store's snapshot."""
        header = self.header
        self._from_old_data = header.snapshot == OLD_DATA
        self.restart(header.resume, max(header.snapshot, 0), replacing)
        if self._from_old_data:
            self.is_sound = False
            try:
                with store.reading(self.name):
                    upgrade.load(store, self.name, header, self)
            except ValueError:
                text = store.look(self.name).header
                if text is None or read_header(store, self.name, text).snapshot == OLD_DATA:
                    raise
                return  # another worker has dropped it meanwhile
            self.is_sound = True
