"""The items that a segment's request looks at, when the catalogue is too large to look at all.

They are the segment's favourites, the leaders of all traffic, and a few drawn at random, so that
every item keeps its chance.
"""

cimport cython
from libc.stdlib cimport free

from klucb.arms.table cimport extend
from klucb.formulas.variates cimport below
from klucb.serving.ledger.cells cimport NONE, Cell
from klucb.serving.ranking.catalogue cimport is_listed
from klucb.serving.ranking.rows cimport append

cdef enum:
    SMALL_CATALOGUE = 256
    SPARE_LEADERS = 4
    DRAWS = 16


@cython.final
cdef class Shortlists:
    def __cinit__(self, Leaders leaders not None):
        self.catalogue, self.leaders = leaders.catalogue, leaders

    def __dealloc__(self):
        free(self.lists)

    cdef Shortlist* of(self, int segment) except NULL:
        extend(<void**>&self.lists, &self.capacity, segment + 1, sizeof(Shortlist))
        return &self.lists[segment]

    cdef int propose(self, int segment, int arm, double mean) except -1:
        """Note an item's posterior mean in a segment, whose favourites have the largest."""
        cdef Shortlist* shortlist = self.of(segment)
        cdef int i, worst = 0
        for i in range(FAVOURITES):
            if shortlist.arms[i] == arm and shortlist.means[i]:
                shortlist.means[i] = <float>mean
                return 0
        for i in range(1, FAVOURITES):
            worst = i if shortlist.means[i] < shortlist.means[worst] else worst
        if mean > shortlist.means[worst]:
            shortlist.arms[worst], shortlist.means[worst] = arm, <float>mean
        return 0

    cdef int restated(self, Py_ssize_t arm) except -1:
        """An item has joined or left the roster, and its exposure with it."""
        cdef double sign = 1 if is_listed(self.catalogue, arm) else -1
        cdef int index = self.catalogue.ledger.entries[arm].cell
        cdef const Cell* cell
        while index != NONE:
            cell = &self.catalogue.ledger.cells[index]
            if cell.segment and cell.number == 0:
                self.of(cell.segment).count += sign * cell.known.count
                self.propose(cell.segment, <int>arm, 0)
            index = cell.next
        return 0

    cdef void rescaled(self, double factor) noexcept:
        cdef Py_ssize_t segment
        for segment in range(self.capacity):
            self.lists[segment].count *= factor

    cdef bint serves(self, Py_ssize_t k) noexcept:
        return self.catalogue.size > SMALL_CATALOGUE and k <= FAVOURITES

    cdef int fill(self, Rows rows, int segment, Py_ssize_t k) except -1:
        cdef Catalogue catalogue = self.catalogue
        cdef const Shortlist* shortlist = self.of(segment)
        cdef Py_ssize_t[FAVOURITES + SPARE_LEADERS] leading
        cdef Py_ssize_t i
        rows.start(2 * FAVOURITES + SPARE_LEADERS + DRAWS)
        for i in range(FAVOURITES):
            if shortlist.means[i]:
                append(rows, shortlist.arms[i], 1)
        for i in range(self.leaders.rank(k + SPARE_LEADERS, leading)):
            append(rows, leading[i], 1)
        for _ in range(DRAWS):
            append(rows, catalogue.roster[below(&catalogue.stream, catalogue.size)], 1)
        return 0
