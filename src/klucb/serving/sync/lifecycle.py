"""What happens when the process exits or forks. Neither waits long for a store.

An end that skips this leaves the unsent events in the journal, for another worker to send.
"""

import atexit
import math
import os
import threading
import time

from klucb.serving.stores.backend import BACKENDS, Backend
from klucb.serving.sync.line import Occasion
from klucb.serving.sync.link import LINKS
from klucb.serving.worker.native import generation

FORK_PATIENCE = 0.75  # seconds for a sync before a fork, and as many for commands under way

_held: dict[int, list[Backend]] = {}  # by the thread that forks


def _at_exit() -> None:
    started = time.monotonic()
    links = {link: link.sessions.copy() for link in LINKS.copy().values()}
    deadlines = {link: started + link.line.patience for link in links}
    errands = {link: link.flush(sessions, Occasion.LAST) for link, sessions in links.items()}
    for link, errand in errands.items():
        if not errand.wait(deadlines[link] - time.monotonic()):
            for session in links[link]:
                if session.generation == generation() and session.sender.unsent:
                    link.complain(session)


def _freshen() -> None:
    """Sync the names that no thread does, or each child of an idle parent would start stale."""
    started = time.monotonic()
    for link in LINKS.copy().values():
        line = link.lines.get(generation())
        if line is None or started < line.freshened or line.lock.is_taken:
            continue
        stale = [
            session
            for session in link.sessions.copy()
            if session not in line.running
            and session.interval
            and started > (session.synced or -math.inf) + session.interval
        ]
        if stale:
            link.flush(stale, Occasion.FORK).wait(started + FORK_PATIENCE - time.monotonic())
            line.freshened = started + 10 * (time.monotonic() - started)  # a slow store waits


def _before_fork() -> None:
    """A child must not inherit a connection in the middle of a command."""
    _freshen()
    deadline = time.monotonic() + FORK_PATIENCE
    held = _held[threading.get_ident()] = []
    seen: set[Backend | None] = {None}
    # More can be made during the wait. All go in one order, as two threads may fork at once.
    while new := {ref() for ref in BACKENDS.copy()} - seen:
        seen |= new
        for store in sorted(filter(None, new), key=id):
            patience = min(store.fork_patience, deadline - time.monotonic())
            if store.generation == generation() and store.busy.acquire(patience):
                held.append(store)
                store.rest()


def _in_parent() -> None:
    for store in _held.pop(threading.get_ident(), []):
        store.busy.release()


def _in_child() -> None:
    for link in LINKS.copy().values():
        link.leave_parent()


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
