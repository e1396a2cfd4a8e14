"""What a store does: one atomic exchange. docs/formats.md describes what it keeps."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

LAYOUT_VERSION = 1
PAGE = 1000  # entries or cells; so few that coding a page never holds the GIL for long
LEAST_GRACE = 60  # a spent token outlives its window by as much again, and at least these seconds
WORKER_LIFE = 7 * 24 * 3600  # seconds of silence until a worker's record expires


@dataclass
class Request:
    """A worker's changes, and its question: what has changed since `cursor`?

    An entry is (cell, count, total, time, status, token, window). It adds to the cell, unless
    its token is spent; and it sets the cell's status, unless that is 0.
    """

    settings: str  # nothing is applied unless the store's are the same, or it has none
    key: str  # offered as the key for tokens, if the store has none; or ""
    half_life: float  # or 0
    worker: str
    number: int  # the worker's batches count from 1; the store applies each once
    batch: list[str]  # pages of entries
    cursor: int
    lesson_key: str = ""  # the lesson is applied once a store
    lesson: list[str] = field(default_factory=list)


@dataclass
class Reply:
    """The store's answer. A cell is [[item, number], [count, total, time, status]]."""

    settings: str
    key: str = ""
    time: float = 0
    cursor: int = 0
    cells: list[str] = field(default_factory=list)  # pages
    whole: bool = False  # the store had no record of the worker's last batch, so sends all cells
    learned: bool = False


class Store(Protocol):
    """A ledger that workers share. Its `repr` names it, without any password."""

    def exchange(self, request: Request) -> Reply:
        """Do all of the request or none. Raises ConnectionError if the store is down."""

    def release(self) -> None:
        """Give up any connection; the next exchange makes a new one."""

    def before_fork(self) -> None:
        """Reach a state that is safe to copy, and hold it."""

    def after_fork(self) -> None:
        """Go on."""


def pages(entries: Iterable[Any]) -> list[str]:
    """The entries as JSON arrays."""
    rest = iter(entries)
    return [json.dumps(page) for page in iter(lambda: list(islice(rest, PAGE)), [])]
