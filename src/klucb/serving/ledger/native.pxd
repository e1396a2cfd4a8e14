cimport cython
from libc.stdint cimport uint64_t

from klucb.serving.ledger.cells cimport Ledger
from klucb.serving.tokens cimport Impression
from klucb.serving.worker.native cimport Worker


@cython.final
cdef class Notices:
    cdef object recent  # their times, by item, oldest first
    cdef dict unconfirmed  # those that the store has yet to list
    cdef double horizon  # the time of the latest that has been forgotten

    cdef double time_of(self, object item) except -1
    cdef double latest(self, object item) except -1
    cdef int note(self, object item, double time, bint is_stored) except -1


@cython.final
cdef class Spent:
    cdef dict spans  # the serial numbers in each span of time, by its number
    cdef list oldest  # a heap of the numbers of the spans that can expire
    cdef Py_ssize_t size
    cdef double horizon  # earlier tokens may have been forgotten

    cdef bint holds(self, double time, uint64_t serial, bint lasting) except -1
    cdef bint add(self, double time, uint64_t serial, bint lasting) except -1
    cdef int forget(self, double horizon) except -1
    cdef int load(self, const char* data, Py_ssize_t size) except -1


cdef class LedgerWorker(Worker):
    cdef readonly Ledger ledger
    cdef double highest  # reward
    cdef Spent accepted  # here
    cdef readonly Py_ssize_t unsegmented  # requests that were served without their segment

    # The store's side of the ledger.
    cdef Notices deletions, resets
    cdef Spent spent
    cdef bint loading
    cdef double longest_window  # among the workers
    cdef double declared  # when one last had it
    cdef double swept  # when expired tokens were last forgotten

    cdef Py_ssize_t enrol(self, object item) except -1
    cdef int admit(self, object segment) except -1
    cdef Impression show(
        self, Py_ssize_t arm, double time, double weight, int segment, double score
    )
    cdef int rewarded(self, Py_ssize_t arm, double value) except -1
