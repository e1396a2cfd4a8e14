"""Brings a name in layout 1 or 2 to today's.

The first worker to meet an old name replaces its header, which stops any older worker. The old data
then stands in for a snapshot, until a worker writes a real one.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from klucb.serving.ledger.native import horizons_body, spent_body
from klucb.serving.stores.backend import Backend
from klucb.serving.sync.header import OLD_DATA, Header
from klucb.serving.sync.migration import rows
from klucb.serving.sync.migration.records import TOKEN_HEAD, experiment_in, pack_record, spent_in
from klucb.serving.sync.migration.rows import KEY, RECORDS, SPENT, STATE
from klucb.serving.sync.reader import Reader

LAYOUT_2 = {"settings": dict, "keys": list, "salt": str, "weighted": bool}
LAYOUT_2 |= dict.fromkeys(["born", "restored", "snapshot", "resume"], int)


def upgraded(store: Backend, name: str, fields: dict[str, Any]) -> Header:
    """What replaces an old header."""
    if fields.pop("layout") == 1:
        key = rows.read_key(store, name)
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


def is_complete(header: Header) -> bool:
    """Whether it has all the settings that today's workers give."""
    return header.setting("kind") != "experiment" or "reward_window" in header.settings


def load(store: Backend, name: str, header: Header, reader: Reader) -> None:
    """Apply a name's old data."""
    layout, snapshot, resume = header.old
    worker = reader.worker
    if header.setting("kind") == "experiment":
        old = experiment_in(rows.read_batches(store, name, snapshot, resume))
        return reader.apply(cast(Any, worker).inherit(old), True, False)
    if layout == 1 or snapshot == OLD_DATA:  # layout 2 may not have finished its own upgrade
        reader.apply(_layout_1(store, name, header.setting("half_life"), reader), True, False)
    for batch in rows.read_batches(store, name, max(snapshot, 0), resume) if layout == 2 else ():
        kind, time, window, body = batch[0]
        if kind == KEY:
            if (key := body.decode(errors="surrogatepass")) in reader.keys:
                continue
            reader.keys[key] = 0
        elif kind == STATE:
            state = json.loads(body)
            reader.keys |= dict.fromkeys(state["keys"], 0)
            reader.apply([(horizons_body(*state["replica"]), 0)], True, False)
        worker.clock.follow(max(page.time for page in batch))
        for page in batch:
            if page.kind in (RECORDS, SPENT):
                body = page.body if page.kind == RECORDS else spent_body(spent_in(page.body))
                reader.apply([(body, page.time)], True, False)
        if window:
            with worker.lock:
                worker.written(time, window)


def _layout_1(
    store: Backend, name: str, half_life: float | None, reader: Reader
) -> Iterator[tuple[bytes, float]]:
    """Layout 1, as a ledger's bodies. Under Bounded, its cell 0 lacks the rewards."""
    now, latest = reader.worker.clock.now(), 3600.0
    for part in rows.read_rows(store, name, "cells"):
        packed = []
        for (item, number), (count, total, time, status) in json.loads(
            "[" + ",".join(f"[{cell},{state}]" for cell, state in part) + "]"
        ):
            if not (0 <= time < 1e12 and 0 <= status <= 2):
                raise ValueError(f"the cell of {item!r} holds an impossible number")
            scale = 2 ** (min(time - now, 0) / half_life) if half_life else 1
            shown, latest = time if count and not number else 0, max(latest, time)
            packed.append(pack_record(item, status, number, scale * count, scale * total, shown))
            if number:
                packed.append(pack_record(item, 0, 0, 0, scale * total, 0))
        yield b"".join(packed), now
    # Its default window was an hour, so a longer one must not let in the tokens that it forgot.
    yield horizons_body(cutoff=min(latest, now) - 3600), 0
    for part in rows.read_rows(store, name, "tokens"):
        yield spent_body(TOKEN_HEAD.unpack(bytes.fromhex(token)) for (token,) in part), 0
    for part in rows.read_rows(store, name, "lessons"):
        reader.keys |= {json.loads(key): 0 for (key,) in part}
