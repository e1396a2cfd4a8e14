from libc.math cimport INFINITY

from klucb.arms.model cimport Model
from klucb.arms.table cimport Table, only_changed
from klucb.formulas.variates cimport Stream, below
from klucb.policies.agent cimport Lead
from klucb.policies.rule cimport Rule

cdef enum:
    NOBODY = -2  # no arm; -1 is an exception
    FEW = 8  # arms


cdef class Search:
    cdef Rule rule
    cdef Model model
    cdef Table* table
    cdef Search successor  # takes over once there are more than a few arms; or None
    cdef double* scores  # one for each arm of the current call
    cdef Py_ssize_t capacity
    cdef bint tracks  # it follows the table, so `anywhere` beats a scan
    cdef bint ranks_by_scores  # scoring once beats a few searches
    cdef bint knows_propensities
    cdef bint interruptible
    cdef double work  # since it last looked for signals

    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef int anywhere(self, Stream* stream) except -1 nogil
    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil
    cdef int among_marked(
        self, const int* arms, Py_ssize_t n, Py_ssize_t marked, Stream* stream, double* propensity
    ) except -1 nogil
    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil
    cdef void to_propensities(self, Py_ssize_t n) noexcept nogil
    cdef int lead(self, const int* arms, Stream* stream, Lead* lead) except -1 nogil
    cdef int check_signals(self) except -1 nogil


cdef inline double fade_ahead(Model model, double rounds) noexcept nogil:
    """How far a discount may shrink the counts before a bound is renewed: about so many rounds."""
    return min(max(1 - rounds * model.fading, 0.8), 0.98) if model.fading else 1.0


cdef inline bint stays_up(
    const Table* table, Py_ssize_t arm, double least_mean, double least_scale
) noexcept nogil:
    return table.arms[arm].total >= least_mean * table.arms[arm].count and (
        table.scale >= least_scale
    )


cdef inline bint stands(
    const Table* table, Py_ssize_t arm, double least_mean, double least_scale
) noexcept nogil:
    """Whether a lead still holds after a pull. A rival changes when it is forgotten."""
    return only_changed(table, arm) and stays_up(table, arm, least_mean, least_scale)


cdef inline double effort(Model model, double scores) noexcept nogil:
    """About how many nanoseconds so many scores can take."""
    return scores * (10 if model.vectorised else 1000)


cdef inline int spend(Search self, double scores) except -1 nogil:
    """Count work done, so that a long call can obey Ctrl-C."""
    self.work += effort(self.model, scores)
    return self.check_signals() if self.work > 2e7 else 0


cdef inline Py_ssize_t highest(const double* scores, Py_ssize_t n, Stream* stream) noexcept nogil:
    """The place of the highest score. Ties break at random."""
    cdef double best = -INFINITY
    cdef Py_ssize_t i, at = 0, ties = 0
    for i in range(n):
        if scores[i] >= best:
            if scores[i] > best or ties == 0:
                best, at, ties = scores[i], i, 0
            ties += 1
    ties = below(stream, ties)
    while ties:
        at += 1
        ties -= scores[at] == best
    return at
