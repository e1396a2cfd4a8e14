cimport cython

from klucb.arms.posteriors cimport Posteriors
from klucb.arms.tails cimport Density, Point, Tangent
from klucb.policies.searches.scan cimport Search
from klucb.policies.searches.waiting cimport Wait


cdef struct Outsider:
    int arm
    Density density
    double scale  # of the table, for that density
    Tangent line  # at the threshold
    double hazard


@cython.final
cdef class Outsiders(Search):
    cdef Posteriors posteriors
    cdef Point threshold
    cdef Outsider* outsiders
    cdef double* sums  # of their hazards
    cdef int* favourites  # the arms that are drawn outright
    cdef Py_ssize_t n_outsiders, n_favourites, room
    cdef double lift  # of the lines, so that they hold until the wait's least scale
    # In a long run.
    cdef Wait wait
    cdef double leader_mass  # at least the mass of the leader's tail below the threshold
    cdef double least_count  # for which that holds
    cdef double most_mean, most_count  # past either, the threshold is worth raising
