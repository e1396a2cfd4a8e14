cimport cython

from klucb._core cimport Family
from klucb.arms.hooks cimport Fitter, Memory
from klucb.arms.model cimport Model
from klucb.arms.table cimport Belief


@cython.final
cdef class Knowledge:
    cdef Model observed  # what happened, less what is forgotten
    cdef Model judged  # what the rule sees. It is the same object unless `apart`
    cdef Model spare  # becomes `observed` if the two have to part later
    cdef bint apart
    cdef bint hooked  # it forgets or fits
    cdef bint minds_zeros  # `judged.sticks_at_zero`
    cdef bint forgets, fits
    cdef object prior, forget
    cdef Memory memory
    cdef Fitter fitter
    cdef double retries  # the pulls that an arm gets before a mean of 0 is believed

    cdef Knowledge blank(self)
    cdef int reserve(self, Py_ssize_t n_arms) except -1
    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef void enable(self, Py_ssize_t arm, bint enabled) noexcept nogil
    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef int changed(self, Py_ssize_t arm) except -1 nogil
    cdef int reset(self, Py_ssize_t arm) except -1 nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int merge(self, Knowledge other) except -1
    cdef void believe(self, Belief belief) noexcept nogil
    cdef int update_judged(self) except -1 nogil
    cdef int check_stationary(self) except -1

    cdef int copy_from(self, Knowledge other, bint for_choosing) except -1
    cdef tuple state(self)
    cdef int set_state(self, dict header, dict arrays) except -1


cdef Model new_model(Family family)
cdef int copy_model(Model model, Model source) except -1 nogil


cdef inline bint is_plain(Knowledge self, double total) noexcept nogil:
    """Whether rewards with this total concern nobody but the model."""
    return not (self.hooked | (self.minds_zeros & (total == 0)))


cdef inline int learn(Knowledge self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
    if is_plain(self, weight * reward):
        return self.observed.record(arm, reward, weight)
    if weight > 0 and self.forgets and not (self.fits | self.minds_zeros):
        return self.memory.record(self.observed, arm, reward, weight)
    return self.record(arm, reward, weight)


cdef inline int review(Knowledge self) except -1 nogil:
    """Call this before a rule looks at `judged`."""
    return self.update_judged() if self.apart else 0


cdef inline bint allows_leads(Knowledge self) noexcept nogil:
    """Whether an arm's own count and total are all that the rule sees of it."""
    return self.judged.by_mean and not self.apart
