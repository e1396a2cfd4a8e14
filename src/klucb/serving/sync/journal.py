"""A journal: the memory-mapped file in which one process keeps its unsent events.

The file is cut into blocks, each with a head and some events of one batch. Its owner holds a lock
on it, which the system gives up when the process ends, however it does.
"""

import itertools
import mmap
import os
import stat
import struct
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from klucb.serving.worker.native import generation

MOST_BYTES = 1 << 28
SLAB = 1 << 16  # bytes; no block crosses a multiple of it, and Windows maps files in such steps
SMALLEST, LARGEST_STEP = 1 << 10, 1 << 22
FLAGS = os.O_RDWR | sum(getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))

# A head has the block's size, its tag (0 while it is free), a Label and a Seal.
WORD, LABEL, SEAL = struct.Struct("<I"), struct.Struct("<12s4sQQI4x"), struct.Struct("<dQQQ")
HEAD = 2 * WORD.size + LABEL.size + SEAL.size
TAGS = itertools.cycle(range(1, 1 << 16))


class Label(NamedTuple):
    """Whose events a block holds."""

    name: bytes  # its digest
    settings: bytes  # a hash
    since: int  # they are void if the name has been deleted later
    batch: int  # rises in the order in which the process began its batches
    place: int  # in the batch


class Seal(NamedTuple):
    """All but the time is 0 until the batch is first sent."""

    time: float
    blocks: int = 0
    tried: int = 0  # the store's time, in microseconds
    id: int = 0  # written last


class Block:
    """Room for events in a journal, or else in plain memory."""

    def __init__(self, whole: memoryview, tag: int, time: float) -> None:
        self.whole, self.view, self.tag, self.time = whole, whole[HEAD:], tag, time
        self.journal: Journal | None = None
        self.offset = 0

    @classmethod
    def in_memory(cls, size: int, time: float) -> Self:
        return cls(memoryview(bytearray(size)), next(TAGS), time)

    @property
    def label(self) -> Label:
        return Label(*LABEL.unpack_from(self.whole, 2 * WORD.size))

    @property
    def seal(self) -> Seal:
        return Seal(*SEAL.unpack_from(self.whole, HEAD - SEAL.size))

    def write_seal(self, seal: Seal) -> None:
        if self.journal and self.journal.is_open:
            data = SEAL.pack(*seal)
            self.whole[HEAD - SEAL.size : HEAD - 8] = data[:-8]
            self.whole[HEAD - 8 : HEAD] = data[-8:]
            self.journal.unsaved |= seal.id != 0

    def free(self) -> None:
        if self.journal and self.journal.is_open:
            self.journal.free(self)


def block_size(room: int) -> int:
    """The size of a block with this much room for events, or of the largest."""
    return min(max(SMALLEST, 1 << (room + HEAD - 1).bit_length()), SLAB)


class Journal:
    """An open and locked file. Opening raises OSError if it is locked, or is not this user's."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path, self.size, self.filled = path, 0, 0
        self.generation = generation()
        self.used: set[int] = set()  # blocks' offsets
        self.unsaved = False  # a batch has been sealed or freed since `save`
        self._maps: list[tuple[int, mmap.mmap]] = []  # each with its offset
        self._free: dict[int, list[int]] = defaultdict(list)  # blocks' offsets, by size
        # A child inherits the mappings, so the lock has a descriptor of its own, to close there.
        self._files: list[int] = []
        try:
            self._open(FLAGS | (os.O_CREAT | os.O_EXCL) * create)
            _lock(self._files[0])
            self._open(FLAGS)
            self.found = [] if create else self._read()
        except BaseException:
            self.abandon()
            raise

    @property
    def is_open(self) -> bool:
        """A greenlet outlives a fork, and must not go on writing to its parent's journal."""
        return bool(self._files) and self.generation == generation()

    @property
    def is_removed(self) -> bool:
        return self.is_open and os.fstat(self._files[0]).st_nlink == 0

    def _open(self, flags: int) -> None:
        self._files.append(os.open(self.path, flags, 0o600))
        status = os.fstat(self._files[-1])
        if not (stat.S_ISREG(status.st_mode) and is_private(status)):
            raise PermissionError(f"{self.path} is not private to this user")

    def _read(self) -> list[list[Block]]:
        """The batches that a dead owner has left, oldest first."""
        size = os.fstat(self._files[1]).st_size // SLAB * SLAB
        if size:
            self._map(size)
        blocks, offset = [], 0
        while offset < size:
            length, tag = struct.unpack_from("<II", self._maps[0][1], offset)
            if length != block_size(length - HEAD) or length > SLAB - offset % SLAB:
                length = SLAB - offset % SLAB  # the rest of the slab was never used
            elif 0 < tag < 1 << 16:
                blocks.append(block := self._block(offset, length, tag, 0))
                block.time = block.seal.time
            offset += length
        blocks.sort(key=lambda block: (block.label.batch, block.label.name, block.label.place))
        batches = itertools.groupby(blocks, lambda block: (block.label.batch, block.label.name))
        return [list(batch) for _, batch in batches]

    def allocate(self, size: int, time: float, label: Label) -> Block:
        """Raises OSError if the journal or the disk is full."""
        offset = self._free[size].pop() if self._free[size] else self._carve(size)
        block = self._block(offset, size, next(TAGS), time)
        block.whole[:4] = WORD.pack(size)
        block.whole[8 : 8 + LABEL.size] = LABEL.pack(*label)
        block.write_seal(Seal(time))
        block.whole[4:8] = WORD.pack(block.tag)
        return block

    def _carve(self, size: int) -> int:
        if size > (left := -self.filled % SLAB):
            self.filled += left
        if self.filled == self.size:
            step = min(max(self.size, SLAB), LARGEST_STEP)
            if self.size + step > MOST_BYTES:
                raise OSError(f"it has reached its limit of {MOST_BYTES >> 20} MB")
            # A hole in the file would kill the process, were the disk to fill up.
            os.lseek(self._files[1], self.size, os.SEEK_SET)
            if os.write(self._files[1], bytes(step)) < step:
                raise OSError("its disk is full")
            self._map(step)
        self.filled += size
        return self.filled - size

    def _map(self, size: int) -> None:
        self._maps.append((self.size, mmap.mmap(self._files[1], size, offset=self.size)))
        self.size += size

    def _block(self, offset: int, size: int, tag: int, time: float) -> Block:
        start, memory = next(part for part in reversed(self._maps) if part[0] <= offset)
        block = Block(memoryview(memory)[offset - start : offset - start + size], tag, time)
        block.journal, block.offset = self, offset
        self.used.add(offset)
        return block

    def free(self, block: Block) -> None:
        size = len(block.whole)
        block.whole[4:8] = WORD.pack(0)
        block.whole[8:] = bytes(size - 8)
        block.view.release()
        block.whole.release()
        block.journal, self.unsaved = None, True
        self.used.remove(block.offset)
        self._free[size].append(block.offset)

    def save(self) -> None:
        """Write to the disk what has been sent, or a host that lost power could send it again."""
        if self.unsaved and self.is_open:
            self.unsaved = False
            with suppress(OSError):  # a failing disk must not keep the events from the store
                for _, memory in self._maps if sys.platform != "linux" else ():
                    memory.flush()
                os.fsync(self._files[1])

    def close(self) -> None:
        """Give up the lock, and remove the file if it holds nothing."""
        self.save()
        if self.is_open and not self.used:
            while self._maps:
                self._maps.pop()[1].close()
            # Windows removes no open file. Elsewhere, the lock keeps a new owner from losing it.
            if sys.platform == "win32":
                self.abandon()
            with suppress(OSError):
                self.path.unlink()
        self.abandon()

    def abandon(self) -> None:
        """Give up the lock, and leave the file as it is."""
        self._maps, self.found = [], []
        while self._files:
            with suppress(OSError):
                os.close(self._files.pop())


def is_private(status: os.stat_result) -> bool:
    """On Windows, a file has the rights of its folder instead."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


if sys.platform == "win32":
    import msvcrt

    def _lock(file: int) -> None:
        os.lseek(file, 2 * MOST_BYTES, os.SEEK_SET)  # past the data, which a lock would bar
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
