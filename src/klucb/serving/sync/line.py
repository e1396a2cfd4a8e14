"""One process's line to a store: a connection and journals, over which it syncs many names."""

import math
import time
from collections import defaultdict
from enum import Enum
from pathlib import Path

from klucb.serving.stores.backend import Backend, Query, Reply
from klucb.serving.sync import background
from klucb.serving.sync.folder import Folder
from klucb.serving.sync.session import Session, Talk
from klucb.serving.worker.waiting import SleepingLock

NAMES_AT_ONCE, HEADS_AT_ONCE = 64, 1000  # in one exchange
JOURNALS_AT_ONCE = 32  # each takes three file descriptors
MANY = 16  # names
PATIENCE = 1.5  # seconds for which a flush waits for a silent store

Errors = dict[Session, Exception]


class Occasion(Enum):
    """The kinds of sync. The last three skip the names that have changed nowhere."""

    OPENING = "a name is opened, so the connection may be kept for the next"
    ASKED = "the user has called `sync`"
    DUE = "an interval is over: it looks at a few journals only, and leaves upkeep for later"
    FORK = "a child is to start from fresh data"
    LAST = "the name is closed, or the process ends: nothing need be remembered of the worker"


class Line:
    """The part of a link that a forked child cannot share. `sessions` are the link's."""

    def __init__(self, store: Backend, sessions: set[Session]) -> None:
        self.store, self.sessions, self.lock = store, sessions, SleepingLock()
        self.folders: dict[bool | Path, Folder] = {}
        self.heard = 0.0  # when the store last replied
        self.gave_up = 0.0  # when a caller last stopped waiting for it
        self.kept = 0.0  # when the connection was kept past a sync
        self.freshened = 0.0  # until when a fork does not sync
        self.running: dict[Session, float] = {}  # the sessions that the thread syncs, how often
        self.wakeup: background.Wakeup | None = None  # while there is a thread

    @property
    def patience(self) -> float:
        """The seconds to wait for a reply: few, if one has been given up and is still awaited."""
        is_stuck = self.gave_up > self.heard and self.lock.is_taken
        return PATIENCE / 10 if is_stuck else PATIENCE

    def wait(self, errand: background.Errand[Errors]) -> bool:
        """Wait for as long as the store keeps replying. Gives whether the errand has been done."""
        started = time.monotonic()
        while errand.is_running:
            if (left := max(started, self.heard) + self.patience - time.monotonic()) <= 0:
                self.gave_up = time.monotonic()
                break
            errand.wait(left)
        return errand.wait(0)

    def folder(self, journal: bool | Path) -> Folder | None:
        if journal and journal not in self.folders:
            self.folders.setdefault(journal, Folder(self.store, journal))
        return self.folders.get(journal)

    def abandon(self) -> None:
        for folder in self.folders.copy().values():
            folder.abandon()

    def rest(self, is_opening: bool = False) -> None:
        """A program that opens names by the thousand keeps its connection from one to the next."""
        keeps = is_opening and len(self.sessions) > MANY and not background.is_forking_server()
        self.kept = time.monotonic() if keeps else 0
        for folder in self.folders.copy().values():
            folder.rest(bool(self.running) or keeps)
        if not self.sessions:
            self.abandon()
            self.store.close()
        elif not keeps:
            self.store.rest()

    def sync(self, sessions: list[Session], occasion: Occasion, until: float) -> Errors:
        """Gives what went wrong, for each name that could not sync."""
        errors, synced, more = Errors(), set[Session](), True
        is_last, thorough = occasion is Occasion.LAST, occasion is not Occasion.DUE
        with self.lock:
            self.gave_up = 0
            if 0 < self.kept < time.monotonic() - 1:
                self.store.rest()
            for session in sessions:
                session.adopt()
            while more and not errors:
                try:
                    more = self._find_orphans(sessions, thorough)
                    talking = self._in_need(sessions, occasion)
                    synced.update(talking)
                    errors = self._converse(
                        {s: s.sync(self.store, is_last, until) for s in talking}
                    )
                except Exception as error:
                    errors, synced = dict.fromkeys(sessions, error), set(sessions)
                finally:
                    for session in sessions:
                        session.sender.disown()
                    self.rest(occasion is Occasion.OPENING)
        for session in synced:
            session.report(self.store, errors.get(session))
            background.maintain(session.worker, in_full=thorough)
        return errors

    def _find_orphans(self, sessions: list[Session], thorough: bool) -> bool:
        """Hand each name what dead workers have left of it. Gives whether there may be more."""
        names: dict[bool | Path, dict[bytes, Session]] = defaultdict(dict)
        for session in sessions:
            if not session.reader.is_deleted:
                names[session.journal][session.sender.name] = session
        for journal, takers in names.items():
            if folder := self.folder(journal):
                for batch in folder.orphans(takers, thorough):
                    takers[batch[0].label.name].sender.orphans.append(batch)
                    if len(folder.adopted) >= JOURNALS_AT_ONCE:
                        return True
        return False

    def _in_need(self, sessions: list[Session], occasion: Occasion) -> list[Session]:
        """Those that must talk with the store. One look at many logs' heads spares the others."""
        if occasion in (Occasion.OPENING, Occasion.ASKED):
            return sessions
        is_last = occasion is Occasion.LAST
        idle = [s for s in sessions if s.is_idle and not (is_last and s.sender.witness)]
        changed = set(sessions).difference(idle)
        try:
            for start in range(0, len(idle), HEADS_AT_ONCE):
                part = idle[start : start + HEADS_AT_ONCE]
                heads = self.store.heads([session.name for session in part])
                self.heard = time.monotonic()
                for session, head in zip(part, heads, strict=True):
                    if head and head == session.head and not session.tell_worker():
                        session.synced = self.heard
                    else:
                        changed.add(session)
        except Exception:
            changed.update(idle)  # each will learn the cause
        return list(changed)

    def _converse(self, talks: dict[Session, Talk]) -> Errors:
        """Sync these names side by side, some at a time."""
        errors, waiting = Errors(), list(talks)
        replies: dict[Session, Reply | Exception | None] = {}
        while waiting or replies:
            if not replies:
                replies = dict.fromkeys(waiting[-NAMES_AT_ONCE:])
                del waiting[-NAMES_AT_ONCE:]
            queries: dict[Session, Query] = {}
            for session, reply in replies.items():
                talk = talks[session]
                try:
                    if isinstance(reply, Exception):
                        queries[session] = talk.throw(reply)
                    else:
                        queries[session] = talk.send(reply) if reply else next(talk)
                except StopIteration:
                    pass
                except Exception as error:
                    errors[session] = error
            for query in queries.values():  # they share the room of one
                query.limit //= len(queries)
                query.pages = query.pages[: math.ceil(len(query.pages) / len(queries))]
            try:
                answers = self.store.exchange(list(queries.values())) if queries else []
            except Exception as error:
                return dict.fromkeys([*queries, *waiting], error) | errors
            replies, self.heard = dict(zip(queries, answers, strict=True)), time.monotonic()
        return errors
