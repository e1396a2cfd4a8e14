# Where a forgetting rule and a fitted prior plug in.

from klucb._core cimport Value
from klucb.arms.model cimport Model
from klucb.arms.table cimport Belief


cdef class Memory:
    cdef double fading  # these two are as in `Model`
    cdef bint slides
    cdef bint explores  # `forced` can name an arm

    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef int record(self, Model model, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, Model model, const Py_ssize_t* arms, const double* rewards, const double* weights,
        Py_ssize_t n,
    ) except -1 nogil
    cdef void reset(self, Py_ssize_t arm) noexcept nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int merge(self, Model model, Model other) except -1
    cdef Py_ssize_t forced(self, Model model, Py_ssize_t ahead) noexcept nogil
    cdef Memory copy(self)
    cdef Memory copy_for_choosing(self)
    cdef dict to_arrays(self)
    cdef int from_arrays(self, Model model, dict arrays) except -1


cdef class Forgetting(Value):
    cdef Memory start(self, Model model)


cdef class Fitter:
    cdef int refit(self, Model observed, Belief* belief) except -1 nogil
