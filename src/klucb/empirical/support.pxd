# A sample on [low, high], as plain C. Functions that allocate give -1 when memory runs out,
# and then leave the sample as it was.

cimport numpy as cnp

from klucb.empirical.buffer cimport Atoms
from klucb.formulas.atoms cimport Gaps, Summary
from klucb.formulas.kinf cimport Bound


cdef struct Support:
    Atoms atoms  # sorted and compressed, then the latest arrivals
    Summary summary
    double low  # -inf keeps only what K_inf and the upper bound need
    double high


cdef Support empty(double low, double high) noexcept nogil
cdef void clear(Support* support) noexcept nogil
cdef int copy(Support* target, const Support* source) noexcept nogil
cdef int add_one(Support* support, double value, double weight) noexcept nogil
cdef int add_many(
    Support* support, const double* values, const double* weights, Py_ssize_t n
) noexcept nogil
cdef int merge(Support* support, const Support* other) noexcept nogil
cdef void decay(Support* support, double factor) noexcept nogil
cdef bint same(const Support* a, const Support* b) noexcept nogil

cdef double mean(const Support* support) noexcept nogil
cdef Gaps gaps_from(const Support* support, double side) noexcept nogil
cdef double kinf(const Support* support, double mu, double* root) noexcept nogil
cdef Bound bound(const Support* support, double side, double d, double* root) noexcept nogil
cdef double end_of(const Support* support, double side, Bound found) noexcept nogil

cdef Py_ssize_t packed_size(const Support* support) noexcept nogil
cdef void pack(const Support* support, double* numbers) noexcept nogil
cdef Py_ssize_t unpack(Support* support, cnp.ndarray numbers, Py_ssize_t start) except -1


cdef inline int allocated(int status) except -1:
    if status < 0:
        raise MemoryError("no memory left for the sample")
    return 0
