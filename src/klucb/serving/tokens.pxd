cimport cython
from libc.stdint cimport uint64_t


# What a genuine token says. The payload is its issuer's own.
cdef struct Token:
    double time
    uint64_t serial
    const char* payload
    Py_ssize_t size
    bint is_old  # of version 1 or 2, whose payload is a ledger's record


@cython.final
cdef class Signer:
    cdef bytes key
    cdef readonly uint64_t fingerprint

    cdef str sign(self, const char* data, Py_ssize_t size)


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Impression:
    cdef readonly object item
    cdef readonly Py_ssize_t position
    cdef readonly object propensity
    cdef str text  # the token, once it has been asked for
    cdef Signer signer
    cdef bytes unsigned_token
    cdef char* payload  # inside it, for the issuer to write
    cdef Py_ssize_t size  # of the payload; the issuer may lower it


cdef Impression new_impression(
    object item, Signer signer, double time, uint64_t serial, Py_ssize_t size
)
cdef object read_token(str token, tuple signers, object read_old_token, Token* verified)
