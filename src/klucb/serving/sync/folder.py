"""A folder of journals, as one process sees it for one store: its own, and those of the dead."""

import hashlib
import logging
import os
import random
import secrets
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from klucb.serving.stores.backend import Backend
from klucb.serving.sync.journal import SLAB, Block, Journal, Label, is_private
from klucb.serving.worker.native import Lock

logger = logging.getLogger("klucb")

JournalPlace = bool | str | os.PathLike[str]

RETRY = 5.0  # seconds until a journal that could not be written is tried again
LINGER = 60.0  # seconds for which a worker that syncs by itself keeps an empty journal
SHUFFLE = random.SystemRandom().shuffle


def checked_place(journal: JournalPlace) -> bool | Path:
    if isinstance(journal, bool):
        return journal
    if not isinstance(journal, str | os.PathLike) or not os.fspath(journal):
        raise TypeError(f"journal must be True, False or the path of a folder, got {journal!r}")
    return Path(os.path.abspath(journal))


def default_path(store: Backend) -> Path:
    """Beside the store, or among the user's state; for a user without a home, a temporary one."""
    user = "" if sys.platform == "win32" else f"-{os.geteuid()}"
    if store.journal_folder:
        return Path(f"{store.journal_folder}{user}")
    state = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_STATE_HOME")
    path = Path(state or os.path.expanduser("~/.local/state"), "klucb")
    with suppress(OSError):
        if path.is_absolute():
            path.mkdir(0o700, parents=True, exist_ok=True)
            if is_private(path.stat()) and os.access(path, os.W_OK):
                return path
    with suppress(OSError):
        return Path(tempfile.gettempdir(), f"klucb{user}")
    return path


class Folder:
    """The place is a path, or True for the default one."""

    def __init__(self, store: Backend, place: bool | Path) -> None:
        self.store, self.is_given = store, isinstance(place, Path)
        self.path = place if isinstance(place, Path) else default_path(store)
        self.is_beside = not self.is_given and store.journal_folder is not None
        # A file that moves takes its folder with it.
        identity = b"" if self.is_beside else store.identity.encode(errors="surrogatepass")
        self.prefix = hashlib.sha256(identity).hexdigest()[:16]
        self.own: Journal | None = None
        self.adopted: list[Journal] = []
        self.problem: str | None = None
        self._logged: str | None = None
        self._lock = Lock()  # of `own`
        self._failed = self._used = -RETRY - LINGER
        self._listed: tuple[int, list[str]] = (0, [])  # the folder's time of change, its files
        self._names_in: dict[str, set[bytes]] = {}  # each file, when it was last read

    def allocate(self, size: int, stamp: float, label: Label) -> Block:
        """A block of this process's journal, or of plain memory if that cannot be written."""
        with self._lock:
            self._used = time.monotonic()
            if self._used > self._failed + RETRY:
                try:
                    self.own = self.own or self._create()
                    block, self.problem = self.own.allocate(size, stamp, label), None
                    return block
                except OSError as error:
                    self._failed = self._used
                    self.problem = (
                        f"the journal in {self.path} cannot be written ({error.strerror or error}),"
                        " so unsent changes are lost if this process is killed or skips its exit "
                        "handlers"
                    )
            return Block.in_memory(size, stamp)

    def _create(self, tries: int = 5) -> Journal:
        try:
            self.path.mkdir(0o700, parents=self.is_given, exist_ok=True)
            if not (self.is_given or is_private(self.path.lstat())):
                raise PermissionError("the folder is not private to this user")
            return Journal(self.path / f"{self.prefix}-{secrets.token_hex(8)}.journal", True)
        except (FileNotFoundError, BlockingIOError, PermissionError):
            if tries == 1:
                raise
            return self._create(tries - 1)  # another worker may have tidied it away at once

    def orphans(self, names: Collection[bytes], thorough: bool) -> Iterator[list[Block]]:
        """Lock journals whose owners are gone, and give their batches of these names.

        Unless `thorough`, it stops at the second whose owner lives: the workers share the search.
        """
        files, living = self._files(thorough), 0
        SHUFFLE(files)
        self._names_in = {file: self._names_in[file] for file in self._names_in.keys() & files}
        for file in files:
            if file in self._names_in and not any(name in names for name in self._names_in[file]):
                continue
            try:
                self.adopted.append(journal := Journal(self.path / file, False))
            except OSError:
                if (living := living + 1) == 2 and not thorough:
                    return
                continue
            if file not in self._names_in:
                self._free_deleted(journal, names)
            self._names_in[file] = {batch[0].label.name for batch in journal.found}
            if ours := [batch for batch in journal.found if batch[0].label.name in names]:
                yield from ours
            else:
                self.adopted.pop().close()

    def _free_deleted(self, journal: Journal, ours: Collection[bytes]) -> None:
        """No worker may ever come for the batches of a name that has been deleted."""
        deleted, batches, journal.found = cache(self.store.deleted), journal.found, []
        for batch in batches:
            label = batch[0].label
            if label.name in ours or label.since >= deleted(label.name.hex()):
                journal.found.append(batch)
            else:
                for block in batch:
                    block.free()

    def _files(self, thorough: bool) -> list[str]:
        """Listing a folder gives up the GIL for each file, so it waits for a change."""
        try:
            changed = self.path.stat().st_mtime_ns
            if thorough or changed != self._listed[0]:
                is_settled = time.time() - changed / 1e9 > 2  # file times can be that coarse
                self._listed = changed * is_settled, os.listdir(self.path)
        except OSError:
            return []
        own = journal.path.name if (journal := self.own) else None
        return [file for file in self._listed[1] if file.startswith(self.prefix) and file != own]

    def save(self) -> None:
        for journal in filter(None, [self.own, *self.adopted]):
            journal.save()

    def rest(self, is_running: bool) -> None:
        """A sync is over. Let go of adopted journals, and of an empty one that is not needed."""
        if (problem := self.problem) and problem != self._logged:
            logger.warning("%s", problem)
        self._logged = problem
        closing, self.adopted = self.adopted, []
        is_removed = self.own is not None and self.own.is_removed  # say, by a cleaner of /tmp
        with self._lock:
            own, is_needed = self.own, is_running and time.monotonic() < self._used + LINGER
            if own and (is_removed or not (own.used or (is_needed and own.size <= 64 * SLAB))):
                closing.append(own)
                self.own = None
        for journal in closing:
            journal.close()
        if closing and self.is_beside:
            with suppress(OSError):  # unless it is empty
                self.path.rmdir()

    def abandon(self) -> None:
        """Leave all journals as they are: to a parent process, or to whoever comes next."""
        for journal in filter(None, [self.own, *self.adopted]):
            journal.abandon()
        self.own, self.adopted = None, []
