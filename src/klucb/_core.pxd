from klucb._input.native cimport HUGE_INPUT, Function
from klucb.formulas.family cimport Formulas, Traits
from klucb.inference.mixtures cimport Mixture
from klucb.kernels.interface cimport Loop


cdef class Value:
    cdef tuple arguments


cdef class Family(Value):
    cdef readonly double low
    """The least reward."""
    cdef readonly double high
    """The greatest reward."""


cdef class Parametric(Family):
    cdef Formulas formulas
    cdef Traits traits
    cdef Loop loop
    cdef double parameter
    cdef object boxed_parameter
    cdef Function divergence, upper_bound, lower_bound
    cdef Mixture mixture
    cdef bint subclassed  # by a user, who may have replaced a method


cdef class Bounded(Family):
    pass


cpdef int check_compiled(Family family) except -1


cdef inline double least_reward(Family family) noexcept:
    return max(family.low, -HUGE_INPUT)


cdef inline double greatest_reward(Family family) noexcept:
    return min(family.high, HUGE_INPUT)
