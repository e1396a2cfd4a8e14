"""Threads: one for each errand, and one for the upkeep that all names' requests are spared."""

import logging
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from klucb.serving.worker.native import Lock, Worker, generation
from klucb.serving.worker.waiting import pause

logger = logging.getLogger("klucb")

LINGER = 1.0  # seconds for which the thread waits for more
NO_THREAD = "no thread can be started to sync"
FAULTS = "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGPROF"  # are a thread's own
OUTSIDE_SIGNALS = [int(s) for s in signal.valid_signals() if getattr(s, "name", "") not in FAULTS]

T = TypeVar("T")


class Wakeup:
    """Wakes a thread. Unlike an Event, it may be set by a finaliser, which can run anywhere.

    Make it just before the thread, so that the two are of one kind if gevent has patched them.
    """

    def __init__(self) -> None:
        self._unset = threading.Lock()
        self._unset.acquire()

    def set(self) -> None:
        with suppress(RuntimeError):  # it is set already
            self._unset.release()

    def wait(self, seconds: float) -> bool:
        """Gives whether it was set, and clears it."""
        return self._unset.acquire(timeout=min(seconds, threading.TIMEOUT_MAX))


class Errand(Generic[T]):
    """A job on a thread of its own, which goes on if its caller stops waiting."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._outcome: list[T] = []
        self._error: BaseException = ConnectionError(NO_THREAD)
        self._thread = start(lambda: self._run(job), "klucb-errand")

    def _run(self, job: Callable[[], T]) -> None:
        try:
            self._outcome.append(job())
        except BaseException as error:
            self._error = error

    def wait(self, seconds: float) -> bool:
        """Gives whether the job has been done."""
        if self._thread:
            self._thread.join(max(seconds, 0))
        return bool(self._outcome)

    @property
    def is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def result(self) -> T:
        """Wait for it, and raise what it raised."""
        while self.is_running:
            self.wait(0.1)  # on Windows, Ctrl-C is noticed only between two waits
        if not self._outcome:
            raise self._error
        return self._outcome[0]


_waiting: dict[int, tuple[deque[Worker], Wakeup]] = {}  # by generation, while there is a thread
_lock = Lock()


def is_forking_server() -> bool:
    """Whether this is uWSGI's master. It forks without telling Python, so must have no thread."""
    uwsgi: Any = sys.modules.get("uwsgi")
    if not hasattr(uwsgi, "masterpid"):
        return False
    return uwsgi.worker_id() == 0 and uwsgi.masterpid() in (0, os.getpid())


def start(job: Callable[[], None], name: str) -> threading.Thread | None:
    """Gives None if there are too many threads, or the interpreter is shutting down."""
    starter = threading.get_native_id()

    def run() -> None:
        # The system must not hand this thread a signal that the program means to wait for.
        if sys.platform != "win32" and threading.get_native_id() != starter:  # or it is a greenlet
            signal.pthread_sigmask(signal.SIG_BLOCK, OUTSIDE_SIGNALS)
        job()

    thread, handled = threading.Thread(target=run, name=name, daemon=True), sys.exception()
    try:
        thread.start()
    except RuntimeError as error:
        # An interrupt, such as Ctrl-C, can upset the lock on which `start` waits. It must get out.
        if error.__context__ and error.__context__ is not handled:
            raise error.__context__ from None
        return None
    return thread


def maintain(worker: Worker, in_full: bool = True) -> None:
    """Do a worker's waiting work, in slices: all of it, or one, and leave the thread the rest."""
    try:
        while worker.maintain():
            if not in_full:
                return maintain_soon(worker)
            pause()
    except Exception:  # from the user's exploration function, say; a request will meet it too
        logger.exception("a ranking could not be brought up to date")


def maintain_soon(worker: Worker) -> None:
    """Have the thread do it."""
    if is_forking_server():
        return maintain(worker)
    here, new = generation(), (deque[Worker](), Wakeup())
    with _lock:
        workers, wakeup = _waiting.setdefault(here, new)
        if worker not in workers:
            workers.append(worker)
    if wakeup is new[1] and not start(_loop, "klucb-maintenance"):
        del _waiting[here]
        while workers:
            maintain(workers.popleft())
    wakeup.set()


def _loop() -> None:
    here = generation()
    workers, wakeup = _waiting[here]
    while here == generation():  # a greenlet outlives a fork
        if workers:
            maintain(workers.popleft())
        elif not wakeup.wait(LINGER):
            with _lock:
                if not workers:
                    del _waiting[here]
                    return
