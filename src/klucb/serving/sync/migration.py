"""All that is known of store layouts 1 and 2, and of their tokens (docs/formats.md).

The first worker to meet an old name replaces its header, which stops any older worker. The old data
then stands in for a snapshot, until a worker writes a real one.
"""

import base64
import binascii
import hashlib
import hmac
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, cast

from klucb.serving.items import Item, as_item
from klucb.serving.stores.backend import Backend
from klucb.serving.sync.header import OLD_DATA, Header
from klucb.serving.sync.reader import Reader

PAGE, CLAIM, TAG = struct.Struct("<BdQQI?dQ"), struct.Struct("<dQ"), 12
RECORDS, KEY, STATE, SPENT = range(4)  # the kinds of layout 2's pages
SPENT_TOKENS, HORIZONS = b"\1", b"\2"  # what starts such a body of a ledger
LAYOUT_2 = {"settings": dict, "keys": list, "salt": str, "weighted": bool}
LAYOUT_2 |= dict.fromkeys(["born", "restored", "snapshot", "resume"], int)

OldPage = tuple[int, float, float, bytes]  # kind, time, window, body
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


def upgraded(store: Backend, name: str, fields: dict[str, Any]) -> Header:
    """What replaces an old header."""
    if fields.pop("layout") == 1:
        key = store.old_key(name)
        return Header(settings=fields, keys=[key] if key else [], snapshot=OLD_DATA, old=[1, 0, 0])
    if any(type(fields.get(field)) is not kind for field, kind in LAYOUT_2.items()) or not all(
        isinstance(key, str) for key in fields["keys"]
    ):
        raise ValueError("a name's header is damaged")
    bytes.fromhex(fields["salt"])
    kept = {field: fields[field] for field in LAYOUT_2}
    old = [2, kept.pop("snapshot"), kept.pop("resume")]
    return Header(**kept, snapshot=OLD_DATA, old=old)


def completed(header: Header, settings: dict[str, Any]) -> Header:
    """An old name takes from its first worker the settings that its layout did not have."""
    added = {key: settings[key] for key in settings.keys() & {"reward_window"}}
    return replace(header, settings=header.settings | (added | header.settings))


def load(store: Backend, name: str, header: Header, reader: Reader) -> None:
    """Apply a name's old data."""
    layout, snapshot, resume = header.old
    worker = reader.worker
    if header.setting("kind") == "experiment":
        old = _experiment(_batches(store, name, snapshot, resume))
        return reader.apply(cast(Any, worker).inherit(old), True, False)
    if layout == 1 or snapshot == OLD_DATA:  # layout 2 may not have finished its own upgrade
        reader.apply(_rows(store, name, header.setting("half_life"), reader), True, False)
    for batch in _batches(store, name, max(snapshot, 0), resume) if layout == 2 else ():
        kind, time, window, body = batch[0]
        if kind == KEY:
            if (key := body.decode(errors="surrogatepass")) in reader.keys:
                continue
            reader.keys[key] = 0
        elif kind == STATE:
            state = json.loads(body)
            reader.keys |= dict.fromkeys(state["keys"], 0)
            reader.apply([(HORIZONS + struct.pack("<5d", *state["replica"]), 0)], True, False)
        worker.clock.follow(max(page[1] for page in batch))
        prefixes = {RECORDS: b"", SPENT: SPENT_TOKENS}
        bodies = [(prefixes[page[0]] + page[3], page[1]) for page in batch if page[0] in prefixes]
        reader.apply(bodies, True, False)
        if window:
            with worker.lock:
                worker.written(time, window)


def _experiment(batches: Iterator[list[OldPage]]) -> OldExperiment:
    old = OldExperiment()
    for kind, _, _, body in (page for batch in batches for page in batch):
        words = iter(struct.unpack(f"<{len(body) // 8}Q", body) if kind == SPENT else ())
        for _ in words:  # a span of time, a count, and so many serial numbers
            old.rewarded.update(islice(words, next(words, 0)))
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


def _rows(
    store: Backend, name: str, half_life: float | None, reader: Reader
) -> Iterator[tuple[bytes, float]]:
    """Layout 1, as a ledger's bodies. Under Bounded, its cell 0 lacks the rewards."""
    now, latest = reader.worker.clock.now(), 3600.0
    for rows in store.old_rows(name, "cells"):
        records = []
        for (item, number), (count, total, time, status) in json.loads(
            "[" + ",".join(f"[{cell},{state}]" for cell, state in rows) + "]"
        ):
            if not (0 <= time < 1e12 and 0 <= status <= 2):
                raise ValueError(f"the cell of {item!r} holds an impossible number")
            scale = 2 ** (min(time - now, 0) / half_life) if half_life else 1
            shown, latest = time if count and not number else 0, max(latest, time)
            records.append(_record(item, status, number, scale * count, scale * total, shown))
            if number:
                records.append(_record(item, 0, 0, 0, scale * total, 0))
        yield b"".join(records), now
    # Its default window was an hour, so a longer one must not let in the tokens that it forgot.
    yield HORIZONS + struct.pack("<8d", *[0] * 6, min(latest, now) - 3600, 0), 0
    for rows in store.old_rows(name, "tokens"):
        claims = [CLAIM.unpack(bytes.fromhex(token)) for (token,) in rows]
        runs = [struct.pack("<qQQ", int(time // 4), 1, serial) for time, serial in claims]
        yield SPENT_TOKENS + b"".join(runs), 0
    for rows in store.old_rows(name, "lessons"):
        reader.keys |= {json.loads(key): 0 for (key,) in rows}


def _key(item: Item) -> bytes:
    data = str(item := as_item(item)).encode(errors="surrogatepass")
    return struct.pack("<H", len(data) | isinstance(item, int) << 15) + data


def _record(item: Item, status: int, *fields: float) -> bytes:
    """One that may add its item, with a cell's number, an amount and the time last shown."""
    return bytes([128 | 4 | 8 | 16, 8 | status]) + _key(item) + struct.pack("<Hddd", *fields)


def _batches(store: Backend, name: str, snapshot: int, resume: int) -> Iterator[list[OldPage]]:
    """Layout 2's snapshot, and then each whole batch that follows it, once."""
    parts: dict[tuple[int, int], list[OldPage]] = {}
    whole: list[tuple[int, int, int, list[OldPage]]] = []
    for rows in store.old_rows(name, "pages"):
        for position, text in rows:
            if position <= resume:
                continue
            data = base64.b64decode(text)
            if binascii.crc32(data) != 0x2144DF1C:  # the sum of anything and its sum
                raise ValueError("a page's checksum is wrong")
            kind, time, writer, number, place, is_last, window, _ = PAGE.unpack_from(data)
            if number or writer == snapshot:
                batch = parts.setdefault((writer, number), [])
                if place == len(batch):
                    batch.append((kind, time, window, data[PAGE.size : -4]))
                    if is_last:
                        whole.append((position, writer, number, batch))
    applied, settled = dict[int, int](), 0
    if snapshot:
        first = next((batch for _, _, number, batch in whole if number == 0), None)
        if first is None:
            raise ValueError("its snapshot is incomplete")
        state = json.loads(first[0][3])
        applied, settled = {row[0]: row[1] for row in state["writers"]}, state["settled"]
        yield first
    for position, writer, number, batch in whole:
        if position > settled and number > applied.get(writer, 0):
            applied[writer] = number
            yield batch


def token_key(secret: bytes, name: str) -> bytes:
    return hmac.digest(secret, b"klucb token 1 " + json.dumps(name).encode(), "sha256")


def read_token(keys: list[bytes], token: str, data: bytes) -> tuple[float, int, bytes] | None:
    """The time, serial number and record of a genuine old token, whose bytes are `data`."""
    signed = data[:-TAG]
    for key in keys if len(signed) > CLAIM.size else ():
        genuine = base64.urlsafe_b64encode(signed + hashlib.blake2b(key + signed).digest()[:TAG])
        if hmac.compare_digest(genuine.rstrip(b"="), token.encode()):
            time, serial = CLAIM.unpack_from(signed)
            record = signed[CLAIM.size :]
            if record[0] < 128:  # version 1 has the item as JSON
                record = bytes([128, 0]) + _key(json.loads(record))
            return time, serial, record
    return None
