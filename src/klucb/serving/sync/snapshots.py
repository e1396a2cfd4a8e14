"""When a worker writes a snapshot, and how that comes to replace the start of the log."""

import time
from dataclasses import replace

from klucb.serving.stores.backend import MOST_BYTES, Backend, Query
from klucb.serving.sync import pages
from klucb.serving.sync.custodian import Custodian
from klucb.serving.sync.follower import Follower, Standing
from klucb.serving.sync.header import OLD_DATA, Header
from klucb.serving.sync.migration import rows
from klucb.serving.sync.reader import OVERHEAD
from klucb.serving.sync.sender import new_id

LEASE = 120  # seconds for which one worker has the next snapshot to itself
# A snapshot is due once the log is three times as long as it would be, and SLACK bytes more;
# within CALM seconds of the last one, HURRY bytes more.
SLACK, HURRY, CALM = 1 << 14, 1 << 18, 120


class Compactor:
    """Keeps a name's log short. Its reader must be level with the log."""

    def __init__(self, reader: Custodian) -> None:
        self.reader = reader
        self.is_waiting = False  # for another worker to finish a snapshot that is due
        self._lease: list[float] = []  # the last that this worker took

    def compact(self, store: Backend) -> bool:
        """Write a snapshot if one is due. Gives False if the store needs another look first."""
        reader, self.is_waiting = self.reader, False
        size, is_offering = reader.size, reader.is_offering
        # Every worker reads past each snapshot, so the more they are, the less the hurry.
        hurry = HURRY + size * min(len(reader.open) // 32, 24)
        slack = SLACK if time.monotonic() > reader.snapshot_seen + CALM else hurry
        excess = reader.volume - 3 * size
        if is_offering or reader.header.snapshot == OLD_DATA or excess > slack:
            # The log since the last snapshot stays for workers that lag, unless reloading is less.
            keeps_log = excess <= size + 2 * hurry
            return self._write(store, keeps_log, forced=False) or not is_offering
        return True

    def make_room(self, store: Backend) -> None:
        """The store is full: drop what was kept for laggards, and shorten the log if that pays."""
        reader, header = self.reader, self.reader.header
        if header.floor < header.resume:
            self._put_in_force(store, replace(header, floor=header.resume))
        if reader.volume > 1.25 * reader.size + SLACK:
            self._write(store, keeps_log=False, forced=True)

    def _write(self, store: Backend, keeps_log: bool, forced: bool) -> bool:
        """Gives whether this worker has written one, or another has undertaken to."""
        reader = self.reader
        header, own, now = reader.header, reader.own, reader.seen / 1e6
        is_leased = header.lease not in ([], self._lease) and header.lease[0] > now
        if is_leased and header.lease[1] >= own.restored:
            self.is_waiting = True
            return True
        self._lease = [now + LEASE, own.restored]
        if not reader.swap(store, leased := replace(header, lease=self._lease)):
            return False
        if not (new := append_snapshot(store, reader, leased, forced)):
            return False
        resume = max(reader.resume, header.floor)
        new = replace(new, resume=resume, floor=min(header.resume, resume) if keeps_log else resume)
        if reader.is_offering:
            new = replace(
                new, floor=header.floor, born=own.born, salt=own.salt, restored=own.restored
            )
        return self._put_in_force(store, new)

    def _put_in_force(self, store: Backend, header: Header) -> bool:
        """Swap the header, and remove what it no longer needs. Gives whether it was swapped."""
        reader, had_old_data = self.reader, self.reader.header.snapshot == OLD_DATA
        if not reader.swap(store, header):
            return False
        store.trim_all(reader.name, header.floor)
        if had_old_data:
            rows.drop_rows(store, reader.name)
        return True


def append_snapshot(
    store: Backend, reader: Follower, header: Header, forced: bool = False
) -> Header | None:
    """Append one to the log under this header, and give the header that would put it in force.

    Gives None if the header changes meanwhile; or, where it is the reader's own, if the log that
    was read is rolled back.
    """
    batch, packed, size, text = new_id(), list[bytes](), 0, header.text()
    for page, body in reader.snapshot(batch):
        packed.append(pages.pack(page, body))
        size += len(body) + OVERHEAD
        if page.is_last or sum(map(len, packed)) >= MOST_BYTES:
            reply = store.exchange_one(Query(reader.name, text, reader.position, packed, 1, forced))
            is_rolled_back = text == reader.text and reader.standing(reply) is not Standing.IN_STEP
            if reply.header != text or is_rolled_back:
                return None
            packed = []
    return replace(header, snapshot=batch, size=size, lease=[], old=[])
