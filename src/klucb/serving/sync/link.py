"""A process's link to a store: one connection, one journal and one thread for all its names.

All talk with a store happens on klucb's own threads, and a caller only waits for it. So Ctrl-C cuts
nothing short, and a wait can have a deadline whatever the store does.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from klucb.serving.stores.backend import Backend, Reply, Request
from klucb.serving.sync import background
from klucb.serving.sync.background import Errand
from klucb.serving.sync.folder import Folder
from klucb.serving.sync.session import Session, Talk
from klucb.serving.worker.native import Lock, generation
from klucb.serving.worker.turns import Turns

logger = logging.getLogger("klucb")

NAMES_AT_ONCE, HEADS_AT_ONCE = 64, 1000  # in one exchange
JOURNALS_AT_ONCE = 32  # each takes three file descriptors
MANY = 16  # names
PATIENCE = 1.5  # seconds for which a flush waits for a silent store
LONGEST_SYNC = 2.0  # seconds, or two intervals, before a worker reports that it is behind

Errors = dict[Session, Exception]

LINKS: dict[Hashable, "Link"] = {}
_lock = Lock()  # of LINKS, and of who belongs to a link


class Line:
    """The part of a link that a forked child cannot share."""

    def __init__(self, store: Backend) -> None:
        self.store, self.turn = store, Turns()
        self.folders: dict[bool | Path, Folder] = {}
        self.heard = 0.0  # when the store last replied
        self.gave_up = 0.0  # when a caller last stopped waiting for it
        self.kept = 0.0  # when the connection was kept past a sync
        self.freshened = 0.0  # until when a fork does not sync
        self.running: dict[Session, float] = {}  # the sessions that the thread syncs, how often
        self.bell: background.Bell | None = None  # while there is a thread

    @property
    def patience(self) -> float:
        """The seconds to wait for a reply: few, if one has been given up and is still awaited."""
        is_stuck = self.gave_up > self.heard and self.turn.is_taken
        return PATIENCE / 10 if is_stuck else PATIENCE

    def folder(self, journal: bool | Path) -> Folder | None:
        if journal and journal not in self.folders:
            given = None if journal is True else journal
            self.folders.setdefault(journal, Folder(self.store, given))
        return self.folders.get(journal)

    def abandon(self) -> None:
        for folder in self.folders.copy().values():
            folder.abandon()


class Link:
    def __init__(self, key: Hashable, connect: Callable[[], Backend]) -> None:
        self.key, self.connect = key, connect
        self.sessions: set[Session] = set()
        self.lines = {generation(): Line(connect())}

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
            line = self.lines.setdefault(generation(), Line(self.connect()))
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
        if (bell := line.bell) and not line.running:
            bell.ring()
        if not (self.sessions or line.turn.is_mine) and line.turn.acquire(0):
            try:
                self._rest(line)
            finally:
                line.turn.release()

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
            bell, line.bell = line.bell, line.bell or background.Bell()
        if bell is None and not background.start(self._loop, "klucb-link"):
            line.bell = None
            session.report(line.store, ConnectionError(background.NO_THREAD))
            return False
        if bell and is_news:
            bell.ring()
        return True

    def sync(self, session: Session, **options: bool) -> None:
        """Wait for a sync, and raise what went wrong."""
        if session.worker.lock.is_mine or self.line.store.busy.is_mine:
            raise RuntimeError("this call interrupts another on the same thread")
        errand = Errand(partial(self._sync, [session], math.inf, True, **options))
        for error in errand.result().values():
            raise error

    def flush(self, sessions: Iterable[Session], is_last: bool) -> Errand[Errors]:
        """Start to sync those that need it. If it is their last, a failure is logged."""
        return Errand(partial(self._flush, list(sessions), is_last))

    def wait(self, errand: Errand[Errors]) -> bool:
        """Wait for as long as the store keeps replying. Gives whether the errand has been done."""
        line, started = self.line, time.monotonic()
        while errand.is_running:
            if (left := max(started, line.heard) + line.patience - time.monotonic()) <= 0:
                line.gave_up = time.monotonic()
                break
            errand.wait(left)
        return errand.wait(0)

    def _flush(self, sessions: list[Session], is_last: bool) -> Errors:
        errors = self._refresh(sessions, time.monotonic() + 10, thorough=True, is_last=is_last)
        for session, error in errors.items():
            if is_last and session.sender.unsent:
                self.complain(session, error)
        return errors

    def complain(self, session: Session, cause: object) -> None:
        folder = session.sender.folder()
        fate = "they wait in its journal" if folder and not folder.problem else "they may be lost"
        logger.error("%r could not flush its changes, and %s: %s", session.name, fate, cause)

    def _loop(self) -> None:
        line, due = self.line, dict[float, float]()  # when the names of each interval are
        while line is self.line:  # a greenlet outlives a fork
            with _lock:
                running, bell = line.running.copy(), line.bell
                if not (running and bell):
                    line.bell = None
                    return
            now, last = time.monotonic(), {every: s.synced for s, every in running.items()}
            due = {every: due.get(every, (last[every] or now) + every) for every in last}
            if not bell.wait(max(min(due.values()) - now, 0)):
                now = time.monotonic()
                ripe = {every for every, moment in due.items() if moment <= now}
                sessions = [s for s, every in line.running.copy().items() if every in ripe]
                self._refresh(sessions, now + max(2 * min(ripe, default=0), LONGEST_SYNC))
                # However long that took, requests get a share of the time.
                rest = time.monotonic()
                due.update({every: max(now + every, rest + every / 4) for every in ripe})

    def _refresh(
        self,
        sessions: list[Session],
        until: float = math.inf,
        thorough: bool = False,
        is_last: bool = False,
    ) -> Errors:
        errors = self._sync(sessions, until, thorough, is_last, lazy=True)
        for session in sessions:
            # A closed name stays until its last flush, which also looks at every journal.
            session.abandoned |= is_last and session.worker.closed
            if session.abandoned and not session.sender.unsent:
                self.leave(session)
        return errors

    def _sync(
        self,
        sessions: list[Session],
        until: float = math.inf,
        thorough: bool = False,
        is_last: bool = False,
        lazy: bool = False,
        opening: bool = False,
    ) -> Errors:
        """Gives what went wrong, for each name that could not sync.

        If `lazy`, it skips the names that have changed neither here nor in the store. If
        `thorough`, it looks at every journal in their folders, and leaves no upkeep for later.
        """
        line, errors, synced = self.line, Errors(), set[Session]()
        with line.turn:
            line.gave_up = 0
            if 0 < line.kept < time.monotonic() - 1:
                line.store.rest()
            for session in sessions:
                session.adopt()
            more = True
            while more and not errors:
                try:
                    more = self._find_orphans(line, sessions, thorough)
                    waiting = _changed(line, sessions, is_last) if lazy else sessions
                    errors = _converse(
                        line, {s: s.sync(line.store, is_last, until) for s in waiting}
                    )
                    synced.update(waiting)
                except Exception as error:
                    errors, synced = dict.fromkeys(sessions, error), set(sessions)
                finally:
                    for session in sessions:
                        session.sender.disown()
                    self._rest(line, opening)
        for session in synced:
            session.report(line.store, errors.get(session))
            background.tend(session.worker, in_full=thorough)
        return errors

    def _find_orphans(self, line: Line, sessions: list[Session], thorough: bool) -> bool:
        """Hand each name what dead workers have left of it. Gives whether there may be more."""
        names: dict[bool | Path, dict[bytes, Session]] = defaultdict(dict)
        for session in sessions:
            if not session.deleted:
                names[session.journal][session.sender.label.name] = session
        more = False
        for journal, takers in names.items():
            if folder := line.folder(journal):
                found = list(islice(folder.orphans(takers, thorough), JOURNALS_AT_ONCE))
                more |= len(found) == JOURNALS_AT_ONCE
                for blocks in found:
                    for block in blocks:
                        takers[block.label.name].sender.orphans.append(block)
        return more

    def _rest(self, line: Line, opening: bool = False) -> None:
        """A program that opens names by the thousand keeps its connection from one to the next."""
        keeps = opening and len(self.sessions) > MANY and not background.is_forking_server()
        line.kept = time.monotonic() if keeps else 0
        for folder in line.folders.copy().values():
            folder.rest(bool(line.running) or keeps)
        if not self.sessions:
            line.abandon()
            line.store.close()
        elif not keeps:
            line.store.rest()


def _changed(line: Line, sessions: list[Session], is_last: bool) -> list[Session]:
    idle = [s for s in sessions if s.is_idle and not (is_last and s.sender.witness)]
    changed = set(sessions).difference(idle)
    try:
        for start in range(0, len(idle), HEADS_AT_ONCE):
            part = idle[start : start + HEADS_AT_ONCE]
            heads = line.store.heads([session.name for session in part])
            line.heard = time.monotonic()
            for session, head in zip(part, heads, strict=True):
                if head and head == session.head and not session.tell_worker():
                    session.synced = line.heard
                else:
                    changed.add(session)
    except Exception:
        changed.update(idle)  # each will learn the cause
    return list(changed)


def _converse(line: Line, talks: dict[Session, Talk]) -> Errors:
    """Sync these names side by side, some at a time."""
    errors, waiting = Errors(), list(talks)
    replies: dict[Session, Reply | Exception | None] = {}
    while waiting or replies:
        if not replies:
            replies = dict.fromkeys(waiting[-NAMES_AT_ONCE:])
            del waiting[-NAMES_AT_ONCE:]
        requests: dict[Session, Request] = {}
        for session, reply in replies.items():
            talk = talks[session]
            try:
                if isinstance(reply, Exception):
                    requests[session] = talk.throw(reply)
                else:
                    requests[session] = talk.send(reply) if reply else next(talk)
            except StopIteration:
                pass
            except Exception as error:
                errors[session] = error
        for request in requests.values():  # they share the room of one
            request.limit //= len(requests)
            request.pages = request.pages[: math.ceil(len(request.pages) / len(requests))]
        try:
            answers = line.store.exchange(list(requests.values())) if requests else []
        except Exception as error:
            return dict.fromkeys([*requests, *waiting], error) | errors
        replies, line.heard = dict(zip(requests, answers, strict=True)), time.monotonic()
    return errors
