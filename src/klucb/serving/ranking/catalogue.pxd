cimport cython
from libc.stdint cimport uint32_t

from klucb.arms.prior_fit cimport Fit
from klucb.formulas.elementary cimport at_least
from klucb.formulas.variates cimport Stream
from klucb.serving.ledger.cells cimport NONE, Ledger, scale_to
from klucb.serving.ledger.records cimport Amount


cdef struct Listing:
    uint32_t place  # 1 plus the arm's place on the roster, or 0 if it is not eligible
    uint32_t stamp  # the last request that named it


@cython.final
cdef class Catalogue:
    cdef Ledger ledger
    cdef Fit fit
    cdef Stream stream
    cdef int* roster  # the eligible arms
    cdef Py_ssize_t size
    cdef Listing* listings  # by arm
    cdef Py_ssize_t capacity

    cdef bint update(self, Py_ssize_t arm) except -1


cdef inline bint is_listed(Catalogue self, Py_ssize_t arm) noexcept:
    return arm < self.capacity and self.listings[arm].place != 0


cdef inline double present(Ledger ledger) noexcept:
    """The factor that decays the ledger's amounts to the latest reading of its clock."""
    return scale_to(ledger, ledger.clock.latest)


cdef inline Amount in_trials(Catalogue self, Amount amount, int number, double scale) noexcept:
    """A cell's amount times `scale`, in units of the greatest reward if the family has one."""
    cdef double per_reward = scale * self.fit.per_reward
    return Amount(
        at_least(amount.count * (per_reward if number else scale), 0),
        at_least(amount.total * per_reward, 0),
    )


cdef inline Amount amount_at(Catalogue self, int index, double scale) noexcept:
    """The same for the cell at this index, which may be NONE."""
    if index == NONE:
        return Amount(0, 0)
    return in_trials(self, self.ledger.cells[index].known, self.ledger.cells[index].number, scale)
