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
from dataclasses import replace
from typing import Any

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


def _rows(
    store: Backend, name: str, half_life: float | None, reader: Reader
) -> Iterator[tuple[bytes, float]]:
    """Layout 1, as a ledger's bodies. Under Bounded, its cell 0 lacks the rewards."""
    now = reader.worker.clock.now()
    for rows in store.old_rows(name, "cells"):
        records = []
        for (item, number), (count, total, time, status) in json.loads(
            "[" + ",".join(f"[{cell},{state}]" for cell, state in rows) + "]"
        ):
            if not (0 <= time < 1e12 and 0 <= status <= 2):
                raise ValueError(f"the cell of {item!r} holds an impossible number")
            scale = 2 ** (min(time - now, 0) / half_life) if half_life else 1
            shown = time if count and not number else 0
            records.append(_record(item, status, number, scale * count, scale * total, shown))
            if number:
                records.append(_record(item, 0, 0, 0, scale * total, 0))
        yield b"".join(records), now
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
