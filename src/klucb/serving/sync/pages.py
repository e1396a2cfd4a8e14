"""A page: the unit of a store's log (docs/formats.md)."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from klucb.serving.worker.native import checksum

CHECKSUM, HEAD = struct.Struct("<Q"), struct.Struct("<BQI?QdddIQII")
LAST_BLOCK = b"\x03\x00"  # of a DEFLATE stream, with nothing in it
INFLATED_AT_ONCE = 1 << 20  # bytes


class PageKind(IntEnum):
    EVENTS = 0
    KEY = 1  # a warm start's, which leads its batch
    STATE = 2  # the reader's, which leads a snapshot
    SNAPSHOT = 3


class Page(NamedTuple):
    """A page's head. Its body is kept apart."""

    kind: int
    batch: int  # a random number, also for a snapshot; 0 for a page that only retires others
    place: int
    is_last: bool
    seen: int = 0  # the store's time in microseconds, as the writer last heard it
    time: float = 0.0  # the writer's
    stamp: float = 0.0  # the body's time
    window: float = 0.0  # the writer's `reward_window`
    signer: int = 0  # a fingerprint of its key
    follows: int = 0  # the writer's batch before this one
    size: int = 0  # of the body
    retired: Sequence[int] = ()  # batches that will never be sent again


def pack(page: Page, body: bytes) -> bytes:
    level = 6 if len(body) < 1 << 16 else 3  # all workers read a small page; a large one is slow
    packer, retired = zlib.compressobj(level, wbits=-15), page.retired
    data = b"".join(
        [
            HEAD.pack(*page[:-2], len(body), len(retired)),
            struct.pack(f"<{len(retired)}Q", *retired),
            packer.compress(body),
            packer.flush(zlib.Z_SYNC_FLUSH),
        ]
    )
    return CHECKSUM.pack(checksum(data)) + data


def unpack(data: bytes) -> tuple[Page, memoryview]:
    """Gives the body still compressed. Raises ValueError if the page is damaged."""
    rest = memoryview(data)[CHECKSUM.size :]
    if len(rest) < HEAD.size or CHECKSUM.unpack_from(data)[0] != checksum(rest):
        raise ValueError("a page's checksum is wrong")
    *fields, count = HEAD.unpack_from(rest)
    fields.append(struct.unpack_from(f"<{count}Q", rest, HEAD.size))
    return Page._make(fields), rest[HEAD.size + 8 * count :]


def inflate(pages: Sequence[tuple[Page, memoryview]]) -> Iterator[bytes]:
    """The bodies, many as one stream, since each call of zlib gives up the GIL."""
    run, size = list[tuple[Page, memoryview]](), 0
    for count, packed in enumerate(pages, 1):
        run.append(packed)
        size += packed[0].size
        if size >= INFLATED_AT_ONCE or count == len(pages):
            stream = b"".join([*(body for _, body in run), LAST_BLOCK])
            data, start = zlib.decompress(stream, -15, size + 1), 0
            for page, _ in run:
                yield data[start : (start := start + page.size)]
            run, size = [], 0
