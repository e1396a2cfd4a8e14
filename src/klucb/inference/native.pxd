cimport cython
from libc.stdint cimport uint32_t

from klucb._hash_table cimport HashTable


@cython.final
cdef class Tally:
    cdef readonly Py_ssize_t n_variants
    cdef readonly dict splits
    cdef HashTable bins
    cdef Py_ssize_t[::1] latest  # each variant's last bin, or -1

    cpdef int add_visitors(self, uint32_t split, Py_ssize_t variant, double count) except -1
    cpdef int add_outcomes(
        self, uint32_t split, Py_ssize_t variant, double outcome, double count, double late=*
    ) except -1
