"""Layout 2's records, what they say of an experiment, and the tokens of versions 1 and 2."""

import base64
import hashlib
import hmac
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from klucb.serving.items import Item, as_item
from klucb.serving.sync.migration.rows import RECORDS, SPENT, OldPage

TOKEN_HEAD, TAG = struct.Struct("<dQ"), 12  # its time and serial number; bytes
SPAN = 4  # seconds; a page of spent tokens has a run for each
DROPPED = 3  # a record's status
# The fields that may follow a record's item and segment, each after its flag.
FIELDS = {64: "d", 1: "d", 4: "H", 8: "dd", 16: "d", 32: "dQ"}


class OldRecord(NamedTuple):
    """What matters of one of an experiment's, which have no segments, resets or deletions."""

    item: Item
    status: int
    cell: float
    amount: tuple[float, float]
    shown: float
    serial: int | None  # of a reward's token: the user, or else the call


@dataclass
class OldVariant:
    """Its rewards are in narrow ranges, each with a count and a total."""

    impressions: float = 0
    shown: float = 0
    dropped: bool = False
    ranges: dict[float, tuple[float, float]] = field(default_factory=dict)

    @property
    def reward(self) -> float:
        return sum(total for _, total in self.ranges.values())


@dataclass
class OldExperiment:
    """`rewarded` has the serial numbers of the spent tokens."""

    items: dict[Item, OldVariant] = field(default_factory=dict)
    rewarded: set[int] = field(default_factory=set)


def spent_in(body: bytes) -> Iterator[tuple[float, int]]:
    """The times and serial numbers in a page of spent tokens."""
    words = iter(struct.unpack(f"<{len(body) // 8}Q", body))
    for span in words:  # which a count follows, and so many serial numbers
        for serial in islice(words, next(words, 0)):
            yield SPAN * span, serial


def experiment_in(batches: Iterator[list[OldPage]]) -> OldExperiment:
    old = OldExperiment()
    for kind, _, _, body in (page for batch in batches for page in batch):
        if kind == SPENT:
            old.rewarded.update(serial for _, serial in spent_in(body))
        for record in _records(body) if kind == RECORDS else ():
            variant, cell = old.items.setdefault(record.item, OldVariant()), record.cell
            count, total = record.amount
            variant.dropped |= record.status == DROPPED
            variant.shown = max(variant.shown, record.shown)
            if record.serial is not None:  # a reward, which is a range of its own value
                cell, count = -1 - total, record.serial not in old.rewarded
                old.rewarded.add(record.serial)
            if not cell:
                variant.impressions += count
            elif count:
                before = variant.ranges.get(cell, (0, 0))
                variant.ranges[cell] = before[0] + count, before[1] + total
    return old


def _records(body: bytes) -> Iterator[OldRecord]:
    at = 0
    while at < len(body):
        flags, status, size = struct.unpack_from("<BBH", body, at)
        text = body[at + 4 : (at := at + 4 + (size & 0x7FFF))].decode(errors="surrogatepass")
        found: dict[int, Any] = {}
        for flag, layout in FIELDS.items():
            if flags & flag:
                found[flag] = struct.unpack_from(f"<{layout}", body, at)
                at += struct.calcsize(f"<{layout}")
        (cell,), (shown,) = found.get(4, (0,)), found.get(16, (0,))
        serial = found.get(32, (0, None))[1]
        item = int(text) if size >> 15 else text
        yield OldRecord(item, status & 7, cell, found.get(8, (0, 0)), shown, serial)


def item_of(payload: bytes) -> Item:
    """The variant that an experiment's old token names."""
    return next(_records(payload)).item


def _key(item: Item) -> bytes:
    data = str(item := as_item(item)).encode(errors="surrogatepass")
    return struct.pack("<H", len(data) | isinstance(item, int) << 15) + data


def pack_record(item: Item, status: int, *fields: float) -> bytes:
    """One that may add its item, with a cell's number, an amount and the time last shown."""
    return bytes([128 | 4 | 8 | 16, 8 | status]) + _key(item) + struct.pack("<Hddd", *fields)


def token_key(secret: bytes, name: str) -> bytes:
    return hmac.digest(secret, b"klucb token 1 " + json.dumps(name).encode(), "sha256")


def read_token(keys: list[bytes], token: str, data: bytes) -> tuple[float, int, bytes] | None:
    """The time, serial number and record of a genuine old token, whose bytes are `data`."""
    signed = data[:-TAG]
    for key in keys if len(signed) > TOKEN_HEAD.size else ():
        genuine = base64.urlsafe_b64encode(signed + hashlib.blake2b(key + signed).digest()[:TAG])
        if hmac.compare_digest(genuine.rstrip(b"="), token.encode()):
            time, serial = TOKEN_HEAD.unpack_from(signed)
            record = signed[TOKEN_HEAD.size :]
            if record[0] < 128:  # version 1 has the item as JSON
                record = bytes([128, 0]) + _key(json.loads(record))
            return time, serial, record
    return None
