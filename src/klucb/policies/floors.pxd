from klucb.policies.tournament cimport Tournament

cdef enum:
    FEW = 24  # so few arms are quicker to scan than to search when the best mean jumps


cdef struct Entry:
    double log_count
    double floor
    double anchor
    double solved_at  # the best mean when the floor was set


cdef class Floors(Tournament):
    cdef Entry* entries
    # The latest search.
    cdef double best
    cdef double least  # the smallest index so far
    cdef Py_ssize_t found  # nodes whose tied arms have that index, listed in `offered`
    cdef Py_ssize_t ties
