"""Follows a name's log: puts pages together into batches, and applies each batch once.

A batch is remembered until its writer retires it, and for a while after that, for copies that were
on their way. A page that was written before the last forgotten one was retired is void.
"""

import json
import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from klucb.serving.sync import pages
from klucb.serving.sync.pages import Page, PageKind
from klucb.serving.worker.native import Worker
from klucb.serving.worker.waiting import pause

MOST_OPEN, MOST_RETIRED, MOST_SIGNERS = 16384, 4096, 8
GRACE = 30_000_000  # microseconds for which a retired batch is remembered
PATIENCE = 600_000_000  # and for which part of a batch waits for the rest
OVERHEAD = 128  # bytes that a page takes in a store, beside its body
# A snapshot's page holds many bodies, as compressing it gives up the GIL several times.
SNAPSHOT_PAGE, PART = 1 << 22, struct.Struct("<dI")  # bytes; before each body, its time and size

Read = tuple[Page, bytes]


class Reader:
    """One caller uses it at a time."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.position = 0  # of the last page read
        self.volume = 0  # the bytes read since the last snapshot began
        self.is_sound = False  # a load has begun, and no fork or error has cut a change short
        self.loading = False  # the replica is incomplete until `finish`
        self.awaited = 0  # the snapshot that is being read
        self.pending: set[int] = set()  # this worker's batches that it counts already
        self.signers: dict[int, float] = {}  # when each last wrote, oldest first
        self._forget_all()
        self._parts: dict[int, tuple[int, list[Read]]] = {}  # each after the position before it
        self._deferred: list[tuple[int, Read]] = []  # what was read before the snapshot's end
        self._awaited_place, self._awaited_counts = 0, True

    def _forget_all(self) -> None:
        # Applied batches: when each was written, and how many of its writer's came in a row.
        self.open: OrderedDict[int, Sequence[int]] = OrderedDict()
        self.retired: OrderedDict[int, int] = OrderedDict()  # when each was retired
        self.forgotten = 0  # pages that were written earlier are void
        self.abandoned = 0  # the latest open batch that had to be forgotten was written then
        self.keys: dict[str, int] = {}  # of warm starts: the batch that brought each

    @property
    def is_whole(self) -> bool:
        """Whether the replica holds all that the log had up to `position`."""
        return self.is_sound and not self.loading

    def has(self, batch: int) -> bool:
        return batch in self.open or batch in self.retired

    def run_up_to(self, batch: int) -> int:
        """How many of its writer's batches the replica holds in a row, up to an open one."""
        return self.open.get(batch, (0, 0))[1]

    def restart(self, position: int, snapshot: int, replacing: bool) -> None:
        """Read on from a position, with this snapshot (0 for none) before all else.

        What is read then replaces the replica, or adds to it.
        """
        self.is_sound = False
        self.position, self.volume, self.loading = position, 0, replacing
        self.awaited, self._awaited_place, self._awaited_counts = snapshot, 0, True
        self._parts, self._deferred = {}, []
        if replacing:
            self._forget_all()
            with self.worker.lock:
                self.worker.begin_load()
        self.is_sound = True

    def take(self, entries: Iterable[tuple[int, int, bytes]]) -> None:
        """Apply a reply's pages, as far as each follows the last. If one is damaged, none is."""
        positions, wanted, last = [], [], self.position
        for number, (position, previous, data) in enumerate(entries):
            if number and previous != last:
                break
            page, packed = pages.unpack(data)
            if page.kind < PageKind.STATE or page.batch == self.awaited:
                positions.append(last)
                wanted.append((page, packed))
            last = position
        self.is_sound = False
        for before, (page, _), body in zip(positions, wanted, pages.inflate(wanted), strict=True):
            self.volume += page.size + OVERHEAD
            if page.kind >= PageKind.STATE:
                self._take_snapshot(page, body)
            elif self.awaited:
                self._deferred.append((before, (page, body)))
            else:
                self._collect(before, page, body)
        self.position, self.is_sound = last, True

    def apply(self, bodies: Iterable[tuple[bytes, float]], counts: bool, own: bool) -> None:
        worker = self.worker
        for body, stamp in bodies:
            with worker.lock:
                worker.apply(body, stamp, counts, own)
            pause()

    def finish(self) -> None:
        """The log has been read to its end."""
        if self.awaited:
            self.is_sound = False
            raise ValueError("its snapshot is incomplete")
        if self.loading:
            self.is_sound = False
            for _ in self.worker.finish_load():
                pause()
            self.loading, self.is_sound = False, True

    def _take_snapshot(self, page: Page, body: bytes) -> None:
        if page.batch != self.awaited or page.place != self._awaited_place:
            return
        self._awaited_place += 1
        self.worker.clock.follow(page.time)
        if page.kind == PageKind.STATE:
            self._take_state(json.loads(body))
        elif self._awaited_counts:
            self.apply(_parts_of(body), True, False)
        if page.is_last:
            deferred, self.awaited, self._deferred = self._deferred, 0, []
            for before, read in deferred:
                self._collect(before, *read)

    def _take_state(self, state: dict[str, Any]) -> None:
        # Better to lose the little that a new history has than to count a warm start twice.
        self._awaited_counts = self.keys.keys().isdisjoint(state["keys"])
        if self._awaited_counts:
            self.keys |= state["keys"]
            self.open.update(state["open"])
            self.retired.update(state["retired"])
        self.forgotten = max(self.forgotten, state["forgotten"])
        self.abandoned = max(self.abandoned, state["abandoned"])
        self.signers.update(state["signers"])

    def _collect(self, before: int, page: Page, body: bytes) -> None:
        if page.seen < self.forgotten:
            return
        for batch in page.retired:
            if self.open.pop(batch, None) is not None:
                self.retired[batch] = page.seen
        if page.batch and not self.has(page.batch):
            if page.place == 0:
                self._parts.setdefault(page.batch, (before, []))
            _, reads = self._parts.get(page.batch, (0, []))
            if page.place == len(reads):
                reads.append((page, body))
                if page.is_last:
                    self._admit(self._parts.pop(page.batch)[1])
        self._forget(page.seen)

    def _admit(self, reads: list[Read]) -> None:
        (first, key), (last, _), counts = reads[0], reads[-1], True
        if first.kind == PageKind.KEY:
            maker = self.keys.setdefault(key.decode(errors="surrogatepass"), first.batch)
            reads, counts = reads[1:], maker == first.batch
        own = first.batch in self.pending
        self.pending.discard(first.batch)
        self.open[first.batch] = last.seen, self.run_up_to(last.follows) + 1
        self.worker.clock.follow(last.time)
        if counts:
            self.apply([(body, page.stamp) for page, body in reads], True, own)
        if last.signer:  # or else it has only passed on a journal
            with self.worker.lock:
                self.worker.written(last.time, last.window)
            self.signers.pop(last.signer, None)
            self.signers[last.signer] = last.time
            if len(self.signers) > MOST_SIGNERS:
                del self.signers[next(iter(self.signers))]

    def _forget(self, now: int) -> None:
        retired = self.retired
        while retired and (
            len(retired) > MOST_RETIRED or next(iter(retired.values())) < now - GRACE
        ):
            self.forgotten = max(self.forgotten, retired.popitem(last=False)[1])
        if len(self.open) > MOST_OPEN:
            self.abandoned = max(self.abandoned, self.open.popitem(last=False)[1][0])
            self.forgotten = max(self.forgotten, self.abandoned + 1)
        for batch, (_, reads) in list(self._parts.items()):
            if reads[0][0].seen < now - PATIENCE:
                del self._parts[batch]

    @property
    def resume(self) -> int:
        """The position from which to read on after a snapshot of the replica."""
        return min([self.position, *(before for before, _ in self._parts.values())])

    @property
    def size(self) -> int:
        """About that of a snapshot, in bytes."""
        keys = sum(len(key) + 24 for key in self.keys)
        return self.worker.size + 40 * (len(self.open) + len(self.retired)) + keys

    def snapshot(self, batch: int) -> Iterator[Read]:
        """The pages that bring an empty reader to this one's state."""
        state = {
            "open": list(self.open.items()),
            "retired": list(self.retired.items()),
            "forgotten": self.forgotten,
            "abandoned": self.abandoned,
            "keys": self.keys,
            "signers": list(self.signers.items()),
        }
        now = self.worker.clock.now()
        page, body = Page(PageKind.STATE, batch, 0, False, time=now), json.dumps(state).encode()
        parts = iter(self.worker.snapshot())
        while following := _join(parts):
            yield page, body
            page, body = Page(PageKind.SNAPSHOT, batch, page.place + 1, False, time=now), following
        yield page._replace(is_last=True), body


def _join(parts: Iterator[tuple[bytes, float]]) -> bytes:
    """The next page's worth of a snapshot's bodies."""
    joined = bytearray()
    for body, stamp in parts:
        joined += PART.pack(stamp, len(body)) + body
        pause()
        if len(joined) >= SNAPSHOT_PAGE:
            break
    return bytes(joined)


def _parts_of(joined: bytes) -> Iterator[tuple[bytes, float]]:
    end = 0
    while end < len(joined):
        stamp, size = PART.unpack_from(joined, end)
        end += PART.size + size
        yield joined[end - size : end], stamp
