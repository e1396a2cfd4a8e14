cimport cython

from klucb.policies.exploration cimport Exploration, Now
from klucb.policies.searches.curves cimport Curve
from klucb.policies.searches.scan cimport FEW, Search


cdef struct Rival:
    double d  # the least that it can have
    double ceiling
    double faded  # the same, once its count has faded


@cython.final
cdef class Tangents(Search):
    cdef Exploration exploration
    cdef Now first, last  # t lies between them
    cdef double seen  # the t of the last comparison
    cdef double fade  # of the counts, over the life of a bar
    cdef double shift  # the rise in ln t that would change a delta as much
    cdef Curve[FEW] curves
    cdef Rival[FEW] rivals
    cdef bint all_moved  # since they were measured; if not, only those without a curve have
    cdef int leader  # it has no curve
    cdef int latest, streak  # a winner, and its wins in a row
    # While the table's scale is at least `least_scale`, no rival is above
    # bar + rise (inflation - base).
    cdef double bar, rise, base, least_scale
