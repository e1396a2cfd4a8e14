cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class Signer:
    cdef bytes key

    cdef str sign(self, const unsigned char* head, bytes spelling)
    cpdef tuple read(self, object token)


@cython.final
@cython.no_gc
cdef class Impression:
    cdef readonly object item
    cdef readonly Py_ssize_t position
    cdef readonly object propensity
    cdef str text  # the token, once it has been asked for
    cdef Signer signer
    cdef bytes spelling
    cdef double time
    cdef uint64_t serial
