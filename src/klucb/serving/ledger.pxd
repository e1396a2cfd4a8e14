# One worker's copy of the ledger. Nothing here locks or validates: desk.pyx does.

cimport cython
from libc.math cimport exp2

cdef enum:
    CELLS = 611  # the most that one item has


cdef struct Amount:
    double count
    double total


# An item's cell 0 holds its exposure and, for a parametric family, its rewards. Under Bounded
# each other cell holds the number and the total of its rewards in one narrow range.
cdef struct Cell:
    double time  # to which the three amounts have faded
    Amount known  # all that this worker knows of, the other two included
    Amount unsent
    Amount claimed  # unsent too, but travelling with the tokens
    int arm
    int number
    bint listed  # in `changed`
    bint removed  # the item is; in cell 0


cdef enum Status:
    UNSTATED = 0
    REMOVED = 1
    RESTORED = 2


@cython.final
cdef class Ledger:
    cdef double rate  # half-lives a second
    cdef double high  # the top of a Bounded family, or else 0
    cdef bint shared  # there is a store to send changes to
    cdef Cell* cells
    cdef Py_ssize_t n_cells, capacity
    cdef dict arms  # by item
    cdef list items, spellings  # by arm
    cdef int* first_cells  # by arm
    cdef dict reward_cells  # by arm, then by number
    cdef list changed
    cdef dict statuses  # unsent, by arm
    cdef object claims  # unsent, oldest first

    cdef Py_ssize_t arm_of(self, object item) except -1
    cdef Py_ssize_t cell_of(self, Py_ssize_t arm, int number) except -1
    cdef int number_of(self, double value) noexcept
    cdef str name_of(self, Py_ssize_t arm, int number)
    cdef int add(self, Py_ssize_t index, Amount amount, double time) except -1
    cdef int claim(
        self, Py_ssize_t arm, double value, double time, str token, double window
    ) except -1
    cdef int set_status(self, Py_ssize_t arm, Status status) except -1
    cdef tuple take(self)
    cdef Py_ssize_t accept(self, list row) except -1
    cdef int start_over(self, Py_ssize_t index) except -1
    cdef int drop_unsent(self) except -1


cdef inline double fading(Ledger self, double seconds) noexcept:
    """What is left of 1 after this time, which may be a little negative."""
    return exp2(min(-seconds * self.rate, 64.0)) if self.rate else 1.0


cdef inline Cell* first_cell(Ledger self, Py_ssize_t arm) noexcept:
    return &self.cells[self.first_cells[arm]]
