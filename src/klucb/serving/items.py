"""What counts as an item, and how one is spelled in tokens and stores."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

Item = str | int

LONGEST = 4096  # characters


def as_item(value: object) -> Item:
    """The plain `str` or `int` that a value stands for."""
    if isinstance(value, str):
        item = str.__str__(value)
        if len(item) > LONGEST:
            raise ValueError(f"an item has at most {LONGEST} characters, got {item[:40]!r}...")
        if not item.isascii() and json.loads(spell(item)) != item:
            raise ValueError(f"an item cannot hold a pair of surrogates, got {item!r}")
        return item
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        if abs(int(value)) >= 2**256:
            raise ValueError("an integer item has at most 256 bits")
        return int(value)
    raise TypeError(f"an item must be a str or an int, got {value!r}")


def listed(values: Iterable[Any]) -> list[Any]:
    """A new list of the values, which are yet to be checked."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"expected a collection of items, got {values!r}")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def as_items(values: Iterable[Any]) -> list[Item]:
    """All the items, checked."""
    return [as_item(value) for value in listed(values)]


def spell(item: Item) -> str:
    """The item as ASCII JSON, in which 1 and "1" differ."""
    return json.dumps(item)


def cell_name(spelling: str, number: int) -> str:
    """The name in a store of one of an item's cells."""
    return f"[{spelling},{number}]"
