"""Keeps a reader in step with a name's log, and writes snapshots of it."""

from dataclasses import replace
from enum import Enum

from klucb.serving.stores.backend import MOST_BYTES, Backend, Reply, Request
from klucb.serving.sync import migration, pages
from klucb.serving.sync.header import LAYOUT, OLD_DATA, Header, fields_of
from klucb.serving.sync.reader import OVERHEAD, Reader
from klucb.serving.sync.sender import new_id
from klucb.serving.worker.native import Worker


class Standing(Enum):
    """How a reader stands to the log, as a reply shows it."""

    IN_STEP = "the reply's pages are those that come next"
    STALE = "it has no copy, or the log is trimmed past it: it must load the snapshot"
    PAGE_MISSING = "the next page has vanished from the middle of the log"
    AHEAD = "the store has lost pages that it has read"


def read_header(store: Backend, name: str, text: str) -> Header:
    """The header that a text stands for, in today's layout."""
    try:
        fields = fields_of(text)
        is_old = fields["layout"] < LAYOUT
        return migration.upgraded(store, name, fields) if is_old else Header.of(fields)
    except ValueError as error:
        raise store.unusable(error) from None


class Follower(Reader):
    """The reading half of a name's link to a store."""

    def __init__(self, name: str, worker: Worker) -> None:
        super().__init__(worker)
        self.name = name
        self._from_old_data = False  # the load under way

    def standing(self, reply: Reply, header: Header) -> Standing:
        # Old data is dropped once there is a snapshot, perhaps while it was read.
        if not self.is_sound or (self._from_old_data and header.snapshot != OLD_DATA):
            return Standing.STALE
        previous = reply.entries[0][1] if reply.entries else min(reply.last, self.position)
        if previous == self.position or previous < self.position == header.floor:
            return Standing.IN_STEP
        if self.position < header.floor:
            return Standing.STALE
        if previous > self.position:
            return Standing.PAGE_MISSING
        return Standing.STALE if self.loading else Standing.AHEAD

    def load(self, store: Backend, header: Header, replacing: bool = True) -> None:
        """Start again from the store's snapshot."""
        self._from_old_data = header.snapshot == OLD_DATA
        self.restart(header.resume, max(header.snapshot, 0), replacing)
        if self._from_old_data:
            self.is_sound = False
            try:
                with store.reading(self.name):
                    migration.load(store, self.name, header, self)
            except ValueError:
                text = store.exchange_one(Request(self.name, None, 0, limit=0)).header
                if text is None or read_header(store, self.name, text).snapshot == OLD_DATA:
                    raise
                return  # another worker has dropped it meanwhile
            self.is_sound = True

    def take_in(self, store: Backend, reply: Reply, goal: int) -> bool:
        """Apply the reply's pages. Gives whether they reach the goal, which was the log's end."""
        with store.reading(self.name):
            self.take(reply.entries)
            if self.position < goal:
                return False
            self.finish()
        self._from_old_data = False
        return True

    def write_snapshot(
        self, store: Backend, header: Header, in_place: bool, forced: bool = False
    ) -> Header | None:
        """Append a snapshot, and give the header that would put it in force.

        Gives None if the header changes meanwhile, or the log that was read is rolled back.
        """
        batch, packed, size = new_id(), list[bytes](), 0
        request = Request(self.name, header.text(), self.position, limit=1, forced=forced)
        for page, body in self.snapshot(batch):
            packed.append(pages.pack(page, body))
            size += len(body) + OVERHEAD
            if page.is_last or sum(map(len, packed)) >= MOST_BYTES:
                reply = store.exchange_one(replace(request, pages=packed))
                if reply.header != request.header or (
                    in_place and self.standing(reply, header) is not Standing.IN_STEP
                ):
                    return None
                packed = []
        return replace(header, snapshot=batch, size=size, lease=[], old=[])

    def tidy(self, store: Backend, floor: int, had_old_data: bool) -> None:
        """Remove what a snapshot has replaced."""
        while store.trim(self.name, floor):
            pass
        if had_old_data:
            store.drop_old_rows(self.name)
