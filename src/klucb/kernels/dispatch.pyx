"""Chooses the instruction set at import, and spreads large batches over threads."""

from libc.string cimport memcpy

import importlib
import os

cdef extern from "cpu.h":
    int klucb_cpu_level()

cdef extern from "pythread.h" nogil:
    ctypedef void* Lock "PyThread_type_lock"
    Lock new_lock "PyThread_allocate_lock" ()
    int acquire "PyThread_acquire_lock" (Lock, bint wait)
    void release "PyThread_release_lock" (Lock)
    void free_lock "PyThread_free_lock" (Lock)
    const unsigned long NO_THREAD "PYTHREAD_INVALID_THREAD_ID"
    unsigned long start_thread "PyThread_start_new_thread" (void (*)(void*) noexcept nogil, void*)

cdef enum:
    MOST_THREADS = 8  # memory is the limit beyond
    SHARE = 1 << 17  # the fewest elements that repay a thread's start


def usable_cores():
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


AVAILABLE = ("baseline", "avx2", "avx512")[:klucb_cpu_level() + 1]
SIMD = os.environ.get("KLUCB_SIMD") or AVAILABLE[len(AVAILABLE) - 1]
if SIMD not in AVAILABLE:
    raise ValueError(f"KLUCB_SIMD must be one of {AVAILABLE} on this CPU, got {SIMD!r}")

cdef str wanted = os.environ.get("KLUCB_THREADS") or str(usable_cores())
if not wanted.isdecimal() or int(wanted) < 1:
    raise ValueError(f"KLUCB_THREADS must be a positive integer, got {wanted!r}")
cdef Py_ssize_t threads = min(int(wanted), MOST_THREADS)

cdef object kernels = importlib.import_module(f"klucb.kernels.{SIMD}")
memcpy(&routines, <const char*>kernels.ROUTINES, sizeof(routines))


cdef Compiled compiled_family(str name) except *:
    cdef bytes entry = kernels.FAMILIES[name]
    cdef Compiled family
    memcpy(&family, <const char*>entry, sizeof(family))
    return family


cdef struct Share:
    Loop loop
    Batch batch
    bint has_nan
    Lock running


cdef void work(void* argument) noexcept nogil:
    cdef Share* share = <Share*>argument
    share.has_nan = share.loop(&share.batch)
    if share.running != NULL:
        release(share.running)


cdef bint run_in_threads(Loop loop, const Batch* batch) noexcept nogil:
    """Call without the GIL. The threads end with the call, so a fork finds none."""
    cdef Py_ssize_t n = min(threads, batch.size // SHARE), i, start = 0
    if n < 2:
        return loop(batch)
    cdef Share[MOST_THREADS] shares
    cdef Share* share
    for i in range(n):
        share = &shares[i]
        share[0] = Share(loop, batch[0], False, NULL)
        share.batch.size = (batch.size - start) // (n - i)
        share.batch.x.data += start * batch.x.stride
        share.batch.y.data += start * batch.y.stride
        share.batch.parameter.data += start * batch.parameter.stride
        share.batch.out += start * batch.out_stride
        start += share.batch.size
        if i < n - 1:  # the last share is this thread's
            share.running = new_lock()
        if share.running != NULL:
            acquire(share.running, True)
        if share.running == NULL or start_thread(work, share) == NO_THREAD:
            work(share)
    cdef bint has_nan = False
    for i in range(n):
        if shares[i].running != NULL:
            acquire(shares[i].running, True)
            release(shares[i].running)
            free_lock(shares[i].running)
        has_nan |= shares[i].has_nan
    return has_nan
