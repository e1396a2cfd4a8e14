# A policy as the simulator and serving see it. agent.pyx says what each call promises.
#
# Nothing here locks or validates: an agent has one user at a time, who passes only arms that exist
# and rewards that the family allows.

from libc.stdint cimport int64_t

from klucb._core cimport Family
from klucb.formulas.variates cimport Stream


cdef struct Request:
    const Py_ssize_t* candidates  # arms, with repeats and disabled ones; NULL for all
    Py_ssize_t n  # candidates
    const double* scores  # one for each candidate, or NULL
    const double* values  # likewise
    int segment  # 0 for none


# Room for what a request is answered with.
cdef struct Slate:
    Py_ssize_t* arms
    double* propensities
    double* scores  # each arm's own, if the request has any


# The policy's rule, on observations that somebody else keeps.
cdef class Ranker:
    cdef Stream stream  # assign to it to reseed
    cdef bint knows_propensities
    cdef bint draws  # the rule is randomised, so equal requests spread with no pending pulls
    cdef bint busy  # the latest request left `work` to do

    cdef int restate(self, Py_ssize_t arm, bint enabled) except -1
    cdef int changed(self, Py_ssize_t arm, int segment, bint scored, double pulls) except -1
    cdef void rescale(self, double factor) noexcept
    cdef void expire(self) noexcept
    cdef bint work(self) except -1

    cdef Py_ssize_t rank(self, const Request* request, Py_ssize_t k, Slate slate) except -1
    cdef int explain(self, int segment, double* estimates, double* indices) except -1
    cdef dict prior(self)


# The policy itself, which keeps its own observations.
cdef class Agent:
    cdef Family family
    cdef Stream stream  # assign to it to reseed
    cdef bint seeded  # by the user, and not from fresh entropy
    cdef bint calls_python  # choosing runs the user's code, so keep the GIL
    cdef bint forgets
    cdef bint discounts  # it forgets in a way that shrinks t at every record

    cdef Py_ssize_t size(self) noexcept nogil
    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef Ranker ranker(self, object shown, object scored)

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_run(
        self, Py_ssize_t arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil
    cdef double time(self) noexcept nogil
    cdef void set_time(self, double t) noexcept nogil
    cdef double read(self, double* counts, double* means) except -1 nogil
    cdef Py_ssize_t answer(self, double confidence, double tolerance) except -2 nogil

    cdef int choose(self) except -1 nogil
    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil
    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil
    cdef int64_t fast_forward(
        self, Py_ssize_t* arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil


# What every policy is.
cdef class HasAgent:
    cdef Agent agent(self)


cdef Agent agent_of(object policy)
cdef Stream new_stream(object rng) except *
