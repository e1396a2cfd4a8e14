# A policy as serving and the simulator see it. Nothing here locks or validates: an agent has one
# user at a time, who passes only arms that exist and rewards that the family allows.

from libc.stdint cimport int64_t

from klucb._core cimport Family
from klucb.arms.table cimport Belief
from klucb.formulas.variates cimport Stream


# A run of pulls that needs no further choice. Pull the arm, and add 1 to `count` and the reward
# to `total`. Repeat, up to `rounds` times in all, for as long as total >= least_mean * count.
cdef struct Lead:
    Py_ssize_t arm
    int64_t rounds
    double least_mean
    double count
    double total
    # The agent's own.
    double least_scale  # under a discount, it ends when the table's scale falls below this
    bint due  # if it runs its course, a random event follows


cdef class Agent:
    cdef Family family
    cdef Stream stream  # assign to it to reseed
    cdef bint seeded  # by the user, and not from fresh entropy
    cdef bint calls_python  # choosing runs the user's code, so keep the GIL
    cdef bint knows_propensities
    cdef bint forgets  # it has a forgetting rule, which `assign` would bypass
    cdef bint discounts  # that rule shrinks t at every record

    cdef Py_ssize_t size(self) noexcept nogil
    cdef Agent blank(self)
    cdef Agent copy(self)
    cdef Stream stream_for_user(self) except *
    cdef int reserve(self, Py_ssize_t n_arms) except -1
    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef void enable(self, Py_ssize_t arm, bint enabled) noexcept nogil

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil
    cdef int assign_atoms(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef double time(self) noexcept nogil
    cdef void set_time(self, double t) noexcept nogil
    cdef Belief belief(self) noexcept nogil
    cdef void believe(self, Belief belief) noexcept nogil
    cdef double read(self, double* counts, double* means) except -1 nogil
    cdef Py_ssize_t answer(self, double confidence) except -2 nogil

    cdef int choose(self) except -1 nogil
    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil
    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil
    cdef int lead(self, Lead* lead) except -1 nogil
    cdef void record_run(self, const Lead* lead) noexcept nogil
    cdef int64_t stay(self, Lead* lead, const double* rewards, int64_t n) except -1 nogil
    cdef int warm_up(self) except -1 nogil


# What every policy is.
cdef class HasAgent:
    cdef Agent agent(self)


cdef Agent agent_of(object policy)
cdef Stream new_stream(object rng) except *
