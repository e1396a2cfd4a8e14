cimport cython
from cpython.time cimport perf_counter
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from klucb.formulas.variates cimport Stream
from klucb.serving.tokens cimport Token, Impression


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef unsigned long forks  # when it was taken; a parent's hold means nothing in a child
    cdef int depth

    cdef int acquire(self) except -1
    cdef void release(self) noexcept


@cython.final
cdef class Clock:
    cdef object source  # the user's clock, or None
    cdef double offset  # from `perf_counter`, which on Windows ticks far finer than `monotonic`
    cdef double latest

    cdef int poll(self) except -1


cdef inline double time_on(Clock clock) noexcept:
    """The time, for a caller who holds the worker's lock. It never runs back."""
    if clock.source is None:
        clock.latest = max(perf_counter() + clock.offset, clock.latest)
    return clock.latest


@cython.final
cdef class Outbox:
    cdef public object allocate
    cdef list blocks
    cdef char* at  # the free part of the last block
    cdef char* end
    cdef uint16_t tag  # of the last block
    cdef double time  # that is stamped on new blocks
    cdef uint64_t turn  # an event can be changed in place for as long as this stays the same
    cdef Py_ssize_t size  # in bytes
    cdef readonly Py_ssize_t changes

    cdef char* reserve(self, Py_ssize_t size) except NULL
    cdef void commit(self, char* end) noexcept
    cdef void stamp(self, double time) noexcept


cdef enum Outcome:
    ACCEPTED
    FORGED
    EXPIRED
    REPEATED
    GONE


cdef class Worker:
    cdef readonly Lock lock
    cdef readonly Clock clock
    cdef readonly Outbox outbox  # None without a store
    cdef readonly tuple signers  # the first signs
    cdef readonly double window  # the seconds for which a token can be rewarded
    cdef public double earliest  # time of a token that it accepts
    cdef uint64_t serial
    cdef int64_t impressions
    cdef int64_t outcomes[5]
    cdef readonly bint closed
    cdef unsigned long forks
    cdef readonly bint started  # in this process
    cdef public object on_start, on_forgery, read_old_token

    cdef int enter(self) except -1
    cdef void leave(self) noexcept
    cpdef int check_open(self) except -1
    cdef Impression issue(self, object item, double time, Py_ssize_t size)
    cdef object verify_token(self, object token, Token* verified)
    cdef bint conclude(self, Outcome outcome) except -1

    # For a subclass. They are called with the lock held.
    cdef int reseed(self, Stream stream) except -1
    cdef int drop_unsent(self) except -1
    cdef void clock_moved(self, double seconds) noexcept
