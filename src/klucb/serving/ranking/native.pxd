cimport cython

from klucb.arms.native cimport Columns
from klucb.policies.agent cimport Ranker
from klucb.serving.ledger.cells cimport Ledger, Listener


@cython.final
cdef class LedgerColumns(Columns):
    cdef Ledger ledger
    cdef int number  # of the cells that it reads: 0, or SCORED
    cdef double* exposures  # by segment: the sum of the eligible items' counts


@cython.final
cdef class Ranking(Listener):
    cdef Ledger ledger
    cdef LedgerColumns shown, scored
    cdef Ranker ranker
    cdef char* eligible  # by arm, as the ranker was last told
