"""Waiting for a lock and giving way to requests, for threads and greenlets alike."""

import math
import threading
import time


class SleepingLock:
    """A re-entrant lock for long holds.

    It waits by sleeping. gevent may patch a process after the lock was made, and a greenlet that
    then blocked on a plain lock would also stop the one that holds it.
    """

    def __init__(self) -> None:
        self._queue: list[int] = []  # the first holds the lock
        self._depth = 0

    @property
    def is_taken(self) -> bool:
        return bool(self._queue)

    @property
    def is_mine(self) -> bool:
        return self._queue[:1] == [threading.get_ident()]

    def acquire(self, timeout: float = math.inf) -> bool:
        """Gives whether the lock was taken in time."""
        me, deadline = threading.get_ident(), time.monotonic() + timeout
        if not self.is_mine:
            taken = False
            try:
                self._queue.append(me)
                while not (taken := self._queue[0] == me):
                    if time.monotonic() >= deadline:
                        return False
                    time.sleep(0.001)
            finally:
                if not taken:
                    self._queue.remove(me)
        self._depth += 1
        return True

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            del self._queue[0]

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()


_busy_until = 0.0


def pause() -> None:
    """Let requests in between two slices of a long job.

    Where other threads are busy, the GIL is slow to come back. The job then works for as long as it
    last waited, up to 4 ms, before it gives way again.
    """
    global _busy_until
    if (started := time.monotonic()) >= _busy_until:
        time.sleep(0)
        now = time.monotonic()
        _busy_until = now + min(now - started, 0.004)
