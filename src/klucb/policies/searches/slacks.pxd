cimport cython

from klucb.policies.rule cimport Rule
from klucb.policies.searches.anchors cimport Penalty
from klucb.policies.searches.scan cimport FEW, Search


# A rival at the last scan. The first two are in units of the table's scale.
cdef struct Rival:
    double evidence
    double steepness  # its slope in the best mean
    double head_start  # the leader's penalty less its own


@cython.final
cdef class Slacks(Search):
    cdef Penalty penalty
    cdef int leader  # the last scan's winner if it had the best mean, or NOBODY
    cdef double best, second  # means
    cdef double per_count  # 1 over the leader's stored count
    cdef Rival[FEW] rivals
    cdef Py_ssize_t n_rivals


cdef Slacks new_slacks(Rule rule, Penalty penalty, Search successor)
