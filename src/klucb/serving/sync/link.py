"""A process's link to a store: one connection, one journal and one thread for all its names.

All talk with a store happens on klucb's own threads, and a caller only waits for it. So Ctrl-C cuts
nothing short, and a wait can have a deadline whatever the store does.
"""

import logging
import math
import time
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from klucb.serving.stores.backend import Backend
from klucb.serving.sync import background
from klucb.serving.sync.background import Errand
from klucb.serving.sync.line import Errors, Line, Occasion
from klucb.serving.sync.session import Session
from klucb.serving.worker.native import Lock, generation

logger = logging.getLogger("klucb")

LONGEST_SYNC = 2.0  # seconds, or two intervals, before a worker reports that it is behind
LONGEST_FLUSH = 10.0  # seconds, after which a flush that has sent all stops reading

LINKS: dict[Hashable, "Link"] = {}
_lock = Lock()  # of LINKS, and of who belongs to a link


class Link:
    def __init__(self, key: Hashable, connect: Callable[[], Backend]) -> None:
        self.key, self.connect = key, connect
        self.sessions: set[Session] = set()
        self.lines = {generation(): Line(connect(), self.sessions)}

    @staticmethod
    def join(key: Hashable, connect: Callable[[], Backend], session: Session) -> "Link":
        link = LINKS.get(key) or Link(key, connect)
        with _lock:
            link = LINKS.setdefault(key, link)
            link.sessions.add(session)
        session.sender.folder = lambda: link.line.folder(session.journal)
        return link

    @property
    def line(self) -> Line:
        if (line := self.lines.get(generation())) is None:
            self.leave_parent()
            line = self.lines.setdefault(generation(), Line(self.connect(), self.sessions))
        return line

    def leave_parent(self) -> None:
        """In a child, let go of the parent's journals, or they would outlive it locked."""
        for number, line in self.lines.copy().items():
            if number != generation():
                line.abandon()

    def leave(self, session: Session) -> None:
        line = self.line
        with _lock:
            self.sessions.discard(session)
            line.running.pop(session, None)
            if not self.sessions and LINKS.get(self.key) is self:
                del LINKS[self.key]
        if (wakeup := line.wakeup) and not line.running:
            wakeup.set()
        if not (self.sessions or line.lock.is_mine) and line.lock.acquire(0):
            try:
                line.rest()
            finally:
                line.lock.release()

    def run(self, session: Session) -> bool:
        """From now on, sync this name in the background. Gives False if that must wait."""
        session.adopt()
        if session.interval is None:
            return True
        if background.is_forking_server():
            return False
        line = self.line
        with _lock:
            is_news = session.interval not in line.running.values()
            line.running[session] = session.interval
            wakeup, line.wakeup = line.wakeup, line.wakeup or background.Wakeup()
        if wakeup:
            if is_news:
                wakeup.set()
            return True
        thread = None
        try:
            if not (thread := background.start(self._loop, "klucb-link")):
                session.report(line.store, ConnectionError(background.NO_THREAD))
        finally:
            if not thread:  # also after Ctrl-C, so that the next request tries again
                line.wakeup = None
        return bool(thread)

    def sync(self, session: Session, occasion: Occasion) -> None:
        """Wait for a sync, and raise what went wrong."""
        if session.worker.lock.is_mine or self.line.store.busy.is_mine:
            raise RuntimeError("this call interrupts another on the same thread")
        for error in Errand(partial(self._sync, [session], occasion, math.inf)).result().values():
            raise error

    def flush(self, sessions: Iterable[Session], occasion: Occasion) -> Errand[Errors]:
        """Start a sync, for which the caller need not wait."""
        until = time.monotonic() + LONGEST_FLUSH
        return Errand(partial(self._sync, list(sessions), occasion, until))

    def _sync(self, sessions: list[Session], occasion: Occasion, until: float) -> Errors:
        errors, is_last = self.line.sync(sessions, occasion, until), occasion is Occasion.LAST
        for session in sessions:
            # A closed name stays until its last flush, which also looks at every journal.
            session.abandoned |= is_last and session.worker.closed
            if session.abandoned and not session.sender.unsent:
                self.leave(session)
            elif is_last and session in errors and session.sender.unsent:
                self.complain(session, errors[session])
        return errors

    def complain(
        self, session: Session, cause: object = "the store has not replied in time"
    ) -> None:
        folder = session.sender.folder()
        fate = "they wait in its journal" if folder and not folder.problem else "they may be lost"
        logger.error("%r could not flush its changes, and %s: %s", session.name, fate, cause)

    def _loop(self) -> None:
        line, due = self.line, dict[float, float]()  # when the names of each interval are
        while line is self.line:  # a greenlet outlives a fork
            with _lock:
                running, wakeup = line.running.copy(), line.wakeup
                if not (running and wakeup):
                    line.wakeup = None
                    return
            now, last = time.monotonic(), {every: s.synced for s, every in running.items()}
            due = {every: due.get(every, (last[every] or now) + every) for every in last}
            if not wakeup.wait(max(min(due.values()) - now, 0)):
                now = time.monotonic()
                ripe = {every for every, moment in due.items() if moment <= now}
                sessions = [s for s, every in line.running.copy().items() if every in ripe]
                until = now + max(2 * min(ripe, default=0), LONGEST_SYNC)
                self._sync(sessions, Occasion.DUE, until)
                # However long that took, requests get a share of the time.
                rest = time.monotonic()
                due.update({every: max(now + every, rest + every / 4) for every in ripe})
