"""A worker's events on their way to the store, and those that it has adopted from the dead.

They go in batches, which take effect whole and once however often they are sent. A batch stays in
its journal until it has been read back from the store's log.
"""

import hashlib
import itertools
import json
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from klucb.serving.stores.backend import MOST_BYTES, digest
from klucb.serving.sync import pages
from klucb.serving.sync.custodian import Custodian
from klucb.serving.sync.folder import Folder
from klucb.serving.sync.journal import Block, Label, Seal, block_size
from klucb.serving.sync.pages import Page, PageKind
from klucb.serving.worker.native import events_in
from klucb.serving.worker.waiting import pause

BATCH_NUMBERS = itertools.count()


def new_id() -> int:
    """Drawn as late as can be: processes that resume from one memory image must differ."""
    return 1 + secrets.randbits(62)


@dataclass(eq=False)
class OutgoingBatch:
    blocks: list[Block]
    bodies: list[tuple[bytes, float]]  # each with its time
    changes: int = 0
    has_key: bool = False  # as its first body
    is_adopted: bool = False
    id: int = 0
    follows: int = 0
    run: int = 0  # once it is back, `Reader.run_up_to` it
    tried: int = 0  # the store's time when it was first sent
    sent: int = 0  # of the bodies; the store has acknowledged these


def _bodies(blocks: list[Block]) -> list[tuple[bytes, float]]:
    return [(events_in(block.view, block.tag), block.time) for block in blocks]


class Sender:
    def __init__(self, reader: Custodian) -> None:
        self.worker, self.reader = reader.worker, reader
        # These label its blocks.
        settings = json.dumps(reader.own.settings, sort_keys=True)
        self.settings = hashlib.sha256(settings.encode()).digest()[:4]
        self.name = bytes.fromhex(digest(reader.name))
        self._made, self._number = int(time.time() * 1e6), 0
        self.folder: Callable[[], Folder | None] = lambda: None
        self.expected = 0  # bytes in the next batch
        self.begin()
        if outbox := self.worker.outbox:
            outbox.allocate = self._allocate

    def begin(self) -> None:
        """Start empty, as in a new process."""
        self.batches: list[OutgoingBatch] = []  # that have yet to come back, oldest first
        self.orphans: list[list[Block]] = []  # batches to be adopted once the log has been read
        self.flying: list[OutgoingBatch] = []  # one for each page whose fate is unknown
        self.done: list[int] = []  # batches to retire
        self.done_adopted = False  # this process may be as short-lived as their writers were
        self.witness: OutgoingBatch | None = None  # its last, left open to show any loss
        self.latest = 0  # its own newest batch
        self.reader.pending = set()

    @property
    def unsent(self) -> int:
        """The number of changes that the store has not acknowledged."""
        # Another thread may be moving changes on. Read in this order, none is missed.
        newest = outbox.changes if (outbox := self.worker.outbox) else 0
        return newest + sum(b.changes for b in self.batches.copy() if b.sent < len(b.bodies))

    def _allocate(self, room: int, stamp: float, place: int) -> Block:
        if place == 0:
            self._number = next(BATCH_NUMBERS)
        size = block_size(max(room, self.expected, 900 << min(place, 6)))
        if folder := self.folder():
            since = self._made if self.reader.deletions is None else self.reader.deletions
            label = Label(self.name, self.settings, since, self._number, place)
            return folder.allocate(size, stamp, label)
        return Block.in_memory(size, stamp)

    def seal(self, even_empty: bool = False) -> None:
        """Make a batch of all that is in the outbox."""
        with self.worker.lock:
            if not (outbox := self.worker.outbox):
                return
            blocks, changes = outbox.peek()
            if blocks or even_empty:
                bodies = _bodies(blocks) or [(b"", 0.0)]
                self.reader.pending.add(self._add(OutgoingBatch(blocks, bodies, changes)))
                self.expected = sum(len(body) for body, _ in bodies) * 3 // 2
            outbox.take()  # only now, or `unsent` could miss the changes

    def post(self, key: str, blocks: list[Block]) -> int:
        """Add a batch that counts only if its key is new. Gives its id."""
        bodies = [(key.encode(errors="surrogatepass"), 0.0), *_bodies(blocks)]
        with self.worker.lock:
            return self._add(OutgoingBatch([], bodies, 1, has_key=True))

    def _add(self, batch: OutgoingBatch) -> int:
        batch.id, batch.follows = new_id(), self.latest
        self.latest = batch.id
        self.batches.append(batch)
        return batch.id

    def adopt(self) -> None:
        """Take over the orphans, unless the name has been deleted since they were written."""
        orphans, self.orphans = self.orphans, []
        for blocks in orphans:
            try:
                if blocks[0].label.since >= (self.reader.deletions or 0):
                    self.batches.append(self._revive(blocks))
                    continue
            except (ValueError, TypeError) as error:
                self.reader.lose(f"part of a dead worker's journal had to be dropped: {error}")
            for block in blocks:
                block.free()

    def _revive(self, blocks: list[Block]) -> OutgoingBatch:
        if blocks[0].label.settings != self.settings:
            raise ValueError("its settings were not the store's")
        seal = max((block.seal for block in blocks), key=lambda seal: seal.id)
        count = max(seal.blocks, blocks[-1].label.place + 1)
        if count > 1 << 20 or not all(0 <= block.time < 1e12 for block in blocks):
            raise ValueError("a block's head is damaged")
        # The store may have some of its pages. Those that were only in memory leave empty places.
        bodies = [(b"", 0.0)] * count
        for block, body in zip(blocks, _bodies(blocks), strict=True):
            self.worker.check(body[0])
            bodies[block.label.place] = body
        tried = seal.tried if seal.id else 0
        return OutgoingBatch(blocks, bodies, is_adopted=True, id=seal.id or new_id(), tried=tried)

    def disown(self) -> None:
        """Leave the adopted batches that are still here in their journals."""
        self.orphans = []
        for batch in self.batches.copy():
            if batch.is_adopted:
                self.batches.remove(batch)

    def discard(self) -> None:
        """The name has been deleted, so the worker goes on without the store."""
        with self.worker.lock:
            self.seal()
            for block in itertools.chain(*self.orphans, *(batch.blocks for batch in self.batches)):
                block.free()
            self.begin()
            self.worker.detach()

    def review(self, is_level: bool) -> bool:
        """Let go of the batches that the log has. Gives whether it lacks one that it had taken.

        Only a reader that is level with the log can tell what must be sent again.
        """
        reader, lacks = self.reader, False
        for batch in self.batches.copy():
            if reader.has(batch.id):
                self._settle(batch)
            elif is_level and 0 < batch.tried <= reader.abandoned:
                reader.lose("a batch has waited too long to tell whether the store has it")
                self._settle(batch)
            elif is_level and batch.sent == len(batch.bodies):
                batch.sent, lacks = 0, True
        if is_level:
            self.flying = []
        return lacks

    def _settle(self, batch: OutgoingBatch) -> None:
        self.batches.remove(batch)
        if batch.id in self.reader.pending:  # it has come back inside a snapshot
            self.reader.pending.remove(batch.id)
            self.reader.apply(batch.bodies, False, True)
        for block in batch.blocks:
            block.free()
        batch.blocks, batch.bodies = [], []
        if batch.is_adopted:
            self.done.append(batch.id)
            self.done_adopted = True
        else:
            self._retire_witness()
            self.witness, batch.run = batch, self.reader.run_up_to(batch.id)

    def _retire_witness(self) -> None:
        if self.witness:
            self.done.append(self.witness.id)
        self.witness = None

    def check_witness(self) -> None:
        """After a load: the store must still have this worker's last batch, and those before."""
        witness, reader = self.witness, self.reader
        if (
            witness
            and reader.run_up_to(witness.id) < witness.run
            and witness.tried > reader.abandoned
        ):
            witness.run = reader.run_up_to(witness.id)
            reader.lose(
                "the store has lost changes that it had taken from this worker, and has taken "
                "too many others since for them to be put back"
            )

    def pages(self, signer: int, is_last: bool) -> list[bytes]:
        """The next pages to send. In its last sync, a worker retires all its batches."""
        if is_last and not self.batches:
            self._retire_witness()
        if self.flying:
            return []
        worker, packed, size = self.worker, list[bytes](), 0
        head = Page(0, 0, 0, True, self.reader.seen, worker.clock.now(), 0, worker.window, signer)
        for batch, page, body in self._unsent_pages(head):
            packed.append(pages.pack(page._replace(retired=() if packed else self.done), body))
            self.flying.append(batch)
            pause()
            if (size := size + len(body)) >= MOST_BYTES:
                break
        if (is_last or self.done_adopted) and self.done and not packed:
            packed.append(pages.pack(head._replace(retired=self.done), b""))
        if packed and (folder := self.folder()):
            folder.save()
        return packed

    def _unsent_pages(self, head: Page) -> Iterator[tuple[OutgoingBatch, Page, bytes]]:
        for batch in self.batches.copy():
            count = len(batch.bodies)
            batch.tried = batch.tried or head.seen
            if batch.sent == 0:
                for block in batch.blocks:
                    block.write_seal(Seal(block.time, count, batch.tried, batch.id))
            for place in range(batch.sent, count):
                kind = PageKind.KEY if batch.has_key and place == 0 else PageKind.EVENTS
                body, stamp = batch.bodies[place]
                page = head._replace(kind=kind, batch=batch.id, place=place, stamp=stamp)
                yield batch, page._replace(is_last=place == count - 1, follows=batch.follows), body

    def acknowledge(self, count: int) -> None:
        """The store has taken this many of those pages."""
        for batch in self.flying[:count]:
            batch.sent += 1
        self.flying, self.done, self.done_adopted = [], [], False
