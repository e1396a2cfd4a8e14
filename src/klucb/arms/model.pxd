# What an arm's rewards say about its mean. means.pyx and samples.pyx are the two kinds.

from klucb._core cimport Family, Parametric
from klucb.arms.table cimport Arm, Table, tally
from klucb.empirical.support cimport Support


# An upper bound as a function of d.
cdef struct Growth:
    double upper
    double slope
    double bend  # at least |d ln(slope)|, from this d on


# An arm as it was.
cdef struct Snapshot:
    Py_ssize_t arm
    Arm entry
    Support support


cdef enum Dominance:
    NEITHER = 0
    FIRST = 1
    SECOND = 2
    ALIKE = 3


cdef class Model:
    cdef Table* table
    cdef Table storage
    cdef Family family
    cdef Parametric parametric  # the family, if a count and a mean describe an arm; or None
    cdef bint by_mean  # the same as a flag, for `dominance`
    cdef bint vectorised  # many arms at once cost much less than one by one
    cdef bint convex  # an upper bound can be convex in d
    cdef bint sticks_at_zero  # a mean of 0 has an upper bound of 0
    cdef bint has_prior
    cdef double fading  # the share of every count that a discount takes at each pull
    cdef bint slides  # each pull pushes an old one out of a window

    # Learning.
    cdef int reserve(self, Py_ssize_t n_arms) except -1 nogil
    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil
    cdef int replace(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int absorb(self, Py_ssize_t arm, Model other) except -1 nogil

    # Copying.
    cdef int imitate(self, Py_ssize_t arm, Model other) except -1 nogil
    cdef int snapshot(self, Py_ssize_t arm, Snapshot* snapshot) except -1 nogil
    cdef void restore(self, Snapshot* snapshot) noexcept nogil
    cdef void drop_guesses(self) noexcept nogil
    cdef object pack(self)
    cdef int unpack(self, object samples) except -1

    # Judging a played arm.
    cdef const Support* sample(self, Py_ssize_t arm) noexcept nogil
    cdef double upper(self, Py_ssize_t arm, double d) noexcept nogil
    cdef double lower(self, Py_ssize_t arm, double d, double low) noexcept nogil
    cdef double practical_low(self) noexcept nogil
    cdef double evidence(self, Py_ssize_t arm, double mu) noexcept nogil
    cdef void uppers(self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil
    cdef void evidences(self, const int* arms, Py_ssize_t n, double mu, double* out) noexcept nogil

    # Short cuts for the searches.
    cdef double variance_at(self, double mean) noexcept nogil
    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef Growth growth(self, Py_ssize_t arm, double d) noexcept nogil
    cdef Growth growth_at(self, Py_ssize_t arm, double upper) noexcept nogil
    cdef void growths(
        self, const int* arms, Py_ssize_t n, double* levels, Growth* out
    ) noexcept nogil
    cdef bint surely_reaches(self, Py_ssize_t arm, double delta, double y) noexcept nogil
    cdef bint surely_falls_short(self, Py_ssize_t arm, double delta, double y) noexcept nogil
    cdef double mean_reaching(self, double d, double y) noexcept nogil


cdef inline int observe(Model model, Py_ssize_t arm, double reward, double weight) except -1 nogil:
    """`model.record`, without the call if the table is all that it keeps."""
    if not (model.by_mean and weight > 0):
        return model.record(arm, reward, weight)
    tally(&model.storage, arm, weight, weight * reward)
    return 0


cdef inline bint keeps_forgetting(Model model) noexcept nogil:
    """Whether it forgets a little at each pull."""
    return model.fading > 0 or model.slides


cdef inline bint is_concave(Model model) noexcept nogil:
    """Whether a bound is concave in d, and kl convex in its second mean, with known slopes."""
    return model.by_mean and not model.convex


cdef inline Dominance dominance(Model model, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Which of two arms an index rule never likes less than the other."""
    cdef const Arm* first = &model.storage.arms[a]
    cdef const Arm* second = &model.storage.arms[b]
    if not model.by_mean and first.count != 0 and second.count != 0:
        return ALIKE if first.count == second.count and model.alike(a, b) else NEITHER
    return <Dominance>(
        FIRST * ((first.count <= second.count) & (first.mean >= second.mean))
        + SECOND * ((second.count <= first.count) & (second.mean >= first.mean))
    )
