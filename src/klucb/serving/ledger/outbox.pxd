cimport cython
from libc.stdint cimport uint64_t

from klucb.serving.ledger.cells cimport Cell, Ledger
from klucb.serving.ledger.records cimport Amount, Body, Record


@cython.final
cdef class Batch:
    cdef readonly uint64_t number
    cdef readonly list pages
    cdef public Py_ssize_t sent  # of the pages; the store has acknowledged these
    cdef Py_ssize_t changes
    cdef bint pending  # its records count in the ledger's PENDING part
    cdef list cells, claims  # yet to go into pages; None once the batch is complete


@cython.final
cdef class Outbox:
    cdef Ledger ledger
    cdef double window
    cdef public uint64_t signer
    cdef readonly uint64_t writer
    cdef uint64_t number
    cdef readonly list batches  # that have yet to come back from the store, oldest first
    cdef Py_ssize_t changes  # in no batch yet
    cdef Body notice, claim
    cdef list notices, claims  # full bodies

    cdef int begin(self, uint64_t writer) except -1
    cdef int add_notice(self, object item, double time, int status) except -1
    cdef int add_claim(self, const Record* record) except -1
    cdef Batch batch_of(self, uint64_t writer, uint64_t number)


cdef list describe(Ledger ledger, const Cell* cell, Amount amount, double time, Record* record)
cdef int credit_claim(
    Ledger ledger, Py_ssize_t arm, const Record* claim, double time, bint counts, int parts
) except -1
