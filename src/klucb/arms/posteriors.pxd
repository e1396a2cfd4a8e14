cimport cython

from klucb.arms.means cimport Means
from klucb.arms.tails cimport Density, Form
from klucb.formulas.variates cimport Stream


@cython.final
cdef class Posteriors:
    cdef Means model
    cdef Form form
    # The prior that the family's sampler adds by itself: a total, and a shortfall from the top.
    cdef double own_total, own_shortfall

    cdef void draw(
        self, const int* arms, Py_ssize_t n, double* out, Stream* stream, bint only_best=*
    ) noexcept nogil
    cdef Density density_of(self, Py_ssize_t arm, double scale) noexcept nogil
    cdef Density worst_density(self, double count, double least_mean) noexcept nogil
