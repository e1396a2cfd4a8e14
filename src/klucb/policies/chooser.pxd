# Making one choice, a ranking or a batch, given a rule. Nothing here locks or validates.

from libc.stdint cimport uint32_t

from klucb.formulas.variates cimport Stream
from klucb.policies.statistics cimport MOVED, Statistics, in_play, touch

cdef enum:
    EVERY_ARM = -1  # in place of the size of an offer
    SHORT_RANKING = 64


cdef class Chooser(Statistics):
    cdef Stream stream
    cdef Py_ssize_t out_of_play
    cdef int* offered  # the distinct candidates of the current call
    cdef double* scores  # a rule's working space, one for each of them
    cdef uint32_t stamp
    cdef double chance  # of the last choice, if the rule knows it
    cdef bint by_index  # the rule is an index, not a random draw

    # The rule. It must supply `choose`, and may supply the two short cuts.
    cdef int choose(self, Py_ssize_t n) except -1 nogil
    cdef int choose_any(self) except -1 nogil
    cdef int score_once(self, Py_ssize_t n) except -1 nogil

    cdef Py_ssize_t offer(self, const Py_ssize_t* candidates, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t offer_all(self) noexcept nogil
    cdef Py_ssize_t mark_unplayed(self, Py_ssize_t n) noexcept nogil
    cdef int pick(self, Py_ssize_t n) except -1 nogil
    cdef int highest_score(self, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t pick_distinct(
        self, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms, double* chances
    ) except -1 nogil
    cdef int pick_batch(self, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil


cdef inline void set_flag(Chooser self, Py_ssize_t arm, uint32_t flag, bint on) noexcept nogil:
    """Set or clear WITHHELD or RETIRED."""
    self.out_of_play += in_play(&self.arms[arm])
    self.arms[arm].flags = self.arms[arm].flags | flag if on else self.arms[arm].flags & ~flag
    self.out_of_play -= in_play(&self.arms[arm])
    touch(self, arm, MOVED)
