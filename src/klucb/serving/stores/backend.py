"""What a store does. It never looks inside a header or a page; docs/formats.md describes them."""

import hashlib
import json
import math
import struct
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from klucb.serving.worker.native import generation
from klucb.serving.worker.waiting import SleepingLock

MOST_PAGES = 1000  # that one command reads or trims
MOST_BYTES = 1 << 20  # that one exchange should carry each way

BACKENDS: "set[weakref.ref[Backend]]" = set()


class StoreFull(ConnectionError):
    """The store has no room for these pages. It can still do all else, and takes forced pages."""


@dataclass(slots=True)
class Query:
    """Append these pages, if the name's header is `header`; then read what follows `after`.

    A `limit` of 0 reads nothing. Any other reads at least one page, and roughly that many bytes.
    """

    name: str
    header: str | None
    after: int
    pages: Sequence[bytes] = ()
    limit: int = MOST_BYTES
    forced: bool = False  # the pages are a snapshot, which will free more room than it takes


@dataclass(slots=True)
class Reply:
    """The entries are (position, previous, page), in order. The rest was read no earlier.

    A position is the store's time in microseconds, or more if it must be to rise and to exceed
    the query's `after`. Positions commit in order. `previous` is the position of the page that
    was last in the log when this one was appended, or 0.
    """

    header: str | None
    head: str  # the last position, "/" and the header's revision; it changes with every write
    entries: list[tuple[int, int, bytes]]
    time: float

    @property
    def last(self) -> int:
        """The position of the log's last page."""
        return int(self.head.partition("/")[0] or 0)


class Backend(ABC):
    """One process's access to a store. Its `repr` names the store, without any password.

    A method raises ConnectionError if the store is down, and ValueError if waiting cannot help.
    """

    kind: str  # "sqlite", "redis" or "postgres"
    identity: str  # equal in all processes that are configured with this store; has no password
    journal_folder: Path | None = None  # where journals lie by default, if the store has a place

    def __init__(self, busy: SleepingLock, fork_patience: float = math.inf) -> None:
        """A subclass calls this last: from then on, another thread's fork can reach the object."""
        self.busy = busy  # held during each command, whose locks a child must not inherit
        self.generation = generation()
        self.fork_patience = fork_patience  # the most seconds for which a fork need wait
        self.creates = True  # if not, nothing is created in a store that is new or missing
        BACKENDS.add(weakref.ref(self, BACKENDS.discard))

    @abstractmethod
    def heads(self, names: list[str]) -> list[str]:
        """Each name's head, or "" if it has none or only an exchange can tell."""

    @abstractmethod
    def exchange(self, queries: list[Query]) -> list[Reply | Exception]:
        """The pages have been appended if the reply's header is the query's."""

    @abstractmethod
    def swap(self, name: str, old: str | None, new: str) -> bool:
        """Replace a name's header, if it is `old`. Gives whether it was."""

    @abstractmethod
    def trim(self, name: str, position: int) -> bool:
        """Remove the oldest few of the pages up to this position. Gives whether more may be."""

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def note_deletion(self, key: str, moment: int) -> None:
        """Set what `deleted` gives."""

    @abstractmethod
    def free(self, name: str) -> None:
        """Remove the name's header and its log."""

    @abstractmethod
    def deleted(self, key: str) -> int:
        """A number that rises each time that the name of this `digest` is deleted, from 0."""

    @abstractmethod
    def rest(self) -> None:
        """A sync is over. Give up a connection that should not outlast it."""

    @abstractmethod
    def close(self) -> None:
        """Give up any connection; the next command makes a new one."""

    def dismiss_workers(self, name: str) -> None:
        """The name's running workers will stop syncing once its header changes."""
        key = digest(name)
        self.note_deletion(key, max(int(time.time() * 1e6), self.deleted(key) + 1))

    def trim_all(self, name: str, position: int) -> None:
        while self.trim(name, position):
            pass

    def look(self, name: str) -> Reply:
        """One without entries."""
        return self.exchange_one(Query(name, None, 0, limit=0))

    def exchange_one(self, query: Query) -> Reply:
        (reply,) = self.exchange([query])
        if isinstance(reply, Exception):
            raise reply
        return reply

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Blame the store for what cannot be read."""
        try:
            yield
        except (ValueError, LookupError, TypeError, OverflowError, struct.error) as error:
            raise self.unusable(f"the data of {name!r} is damaged: {error}") from None

    def down(self, cause: object) -> ConnectionError:
        return ConnectionError(f"the store {self} is down: {cause}")

    def lacks(self, name: str) -> ValueError:
        return ValueError(f"the store {self} has no name {name!r}")

    def unusable(self, cause: object) -> ValueError:
        return ValueError(f"cannot use the store {self}: {cause}")


def digest(name: str) -> str:
    """What stands for a name in a journal, and once it has been deleted."""
    return hashlib.sha256(json.dumps(name).encode()).hexdigest()[:24]


def text(value: str | bytes | None) -> str:
    """A client may decode its replies or not."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value or ""
