"""What the parts of a ranking share: the ledger, the list of eligible items, and the stream."""

cimport cython
from libc.stdlib cimport free

from klucb.arms.table cimport extend
from klucb.serving.ledger.cells cimport is_eligible


@cython.final
cdef class Catalogue:
    def __cinit__(self, Ledger ledger not None, family, bint pooled):
        self.ledger, self.fit = ledger, Fit(family, wary=pooled)

    def __dealloc__(self):
        free(self.roster)
        free(self.listings)

    cdef bint update(self, Py_ssize_t arm) except -1:
        """Take in an arm's status. Tells whether it has joined or left the roster."""
        cdef Py_ssize_t capacity = self.capacity
        extend(<void**>&self.roster, &capacity, arm + 1, sizeof(int))
        extend(<void**>&self.listings, &self.capacity, arm + 1, sizeof(Listing))
        cdef uint32_t place = self.listings[arm].place
        if is_eligible(self.ledger, arm) == (place != 0):
            return False
        if place:
            self.size -= 1
            self.roster[place - 1] = self.roster[self.size]
            self.listings[self.roster[self.size]].place = place
            self.listings[arm].place = 0
        else:
            self.roster[self.size] = <int>arm
            self.size += 1
            self.listings[arm].place = <uint32_t>self.size
        return True
