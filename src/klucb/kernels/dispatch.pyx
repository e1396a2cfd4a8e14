"""Chooses the instruction set at import, and spreads large batches over threads."""

from cpython.pycapsule cimport PyCapsule_GetPointer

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
routines = (<Routines*>PyCapsule_GetPointer(kernels.ROUTINES, "klucb.Routines"))[0]


cdef Compiled compiled_family(str name) except *:
    return (<Compiled*>PyCapsule_GetPointer(kernels.FAMILIES[name], "klucb.Compiled"))[0]


cdef struct Thread:
    Job job
    void* context
    Py_ssize_t first
    Py_ssize_t step
    Py_ssize_t parts
    Lock running


cdef void work(void* argument) noexcept nogil:
    cdef Thread* thread = <Thread*>argument
    while thread.first < thread.parts:
        thread.job(thread.context, thread.first)
        thread.first += thread.step
    if thread.running != NULL:
        release(thread.running)


cdef void fan_out(Job job, void* context, Py_ssize_t parts) noexcept nogil:
    """Do each part of the job. The threads end with the call, so a fork finds none."""
    cdef Thread[MOST_THREADS] team
    cdef Thread* thread
    cdef Py_ssize_t i, n = min(threads, parts)
    for i in range(n):
        thread = &team[i]
        thread[0] = Thread(job, context, i, n, parts, NULL)
        if i < n - 1:  # the last is this thread
            thread.running = new_lock()
        if thread.running != NULL:
            acquire(thread.running, True)
        if thread.running == NULL or start_thread(work, thread) == NO_THREAD:
            work(thread)
    for i in range(n):
        if team[i].running != NULL:
            acquire(team[i].running, True)
            release(team[i].running)
            free_lock(team[i].running)


cdef struct Shares:
    Loop loop
    const Batch* batch
    Py_ssize_t n
    bint has_nan[MOST_THREADS]


cdef void run_share(void* context, Py_ssize_t i) noexcept nogil:
    cdef Shares* shares = <Shares*>context
    cdef Batch share = shares.batch[0]
    cdef Py_ssize_t start = start_of_part(share.size, i, shares.n)
    share.size = start_of_part(share.size, i + 1, shares.n) - start
    share.x.data += start * share.x.stride
    share.y.data += start * share.y.stride
    share.parameter.data += start * share.parameter.stride
    share.out += start * share.out_stride
    shares.has_nan[i] = shares.loop(&share)


cdef bint run_in_threads(Loop loop, const Batch* batch) noexcept nogil:
    """Call without the GIL."""
    cdef Shares shares
    shares.loop, shares.batch, shares.n = loop, batch, min(threads, batch.size // SHARE)
    if shares.n < 2:
        return loop(batch)
    fan_out(run_share, &shares, shares.n)
    cdef Py_ssize_t i
    for i in range(shares.n):
        if shares.has_nan[i]:
            return True
    return False
