cimport cython

from klucb.policies.exploration cimport Exploration, Now
from klucb.policies.searches.scan cimport Search


@cython.final
cdef class Shortlist(Search):
    cdef Exploration exploration
    cdef double* ceilings  # a binary heap of maxima; arm a is node leaves + a
    cdef Py_ssize_t leaves
    cdef int* listed
    cdef int leader  # the last winner. It has no ceiling, as it is about to change
    # The ceilings hold from `first` to `last`, while the table's scale is at least `least_scale`.
    cdef Now first, last
    cdef double least_scale
    cdef double span  # the relative change in t and in the scale that this allows
    cdef Py_ssize_t scored  # since they were set
