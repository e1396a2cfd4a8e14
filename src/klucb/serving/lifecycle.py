"""Carries the open recommenders through a fork, and flushes them at exit."""

import atexit
import multiprocessing.util
import os
import threading
from typing import Protocol


class Resident(Protocol):
    def before_fork(self) -> None: ...
    def after_fork(self, in_child: bool) -> None: ...
    def close(self) -> None: ...


_residents: set[Resident] = set()
_forking: list[Resident] = []
_fork_lock = threading.Lock()
_hooked: set[int] = set()


def watch(resident: Resident) -> None:
    _residents.add(resident)


def forget(resident: Resident) -> None:
    _residents.discard(resident)


def flush_when_process_ends() -> None:
    """A multiprocessing child skips atexit, and runs only finalizers made in that child."""
    if multiprocessing.parent_process() and os.getpid() not in _hooked:
        _hooked.add(os.getpid())
        multiprocessing.util.Finalize(None, _close_all, exitpriority=0)


def _close_all() -> None:
    for resident in _residents.copy():
        resident.close()


def _before_fork() -> None:
    _fork_lock.acquire()
    _forking[:] = _residents.copy()
    for resident in _forking:
        resident.before_fork()


def _after_fork(in_child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(in_child)
    _fork_lock.release()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
