# A bandit as one run meets it: what a round's choice gives, and what it loses.

cimport numpy as cnp
from libc.stdint cimport int64_t

from klucb.formulas.variates cimport Stream
from klucb.simulation.rewards cimport Cursor, Source


cdef struct Outcome:
    double regret
    int pulls  # the chosen arms that gave a reward, which are the first ones
    int best_pulls  # those among them that are best arms


cdef class World:
    cdef Source source
    cdef Cursor* cursors
    cdef cnp.ndarray owner
    cdef const double* gaps  # to the best mean, in the current round
    cdef Py_ssize_t n_arms
    cdef Py_ssize_t slots  # the length of a ranked list; 0 if a round is one pull
    cdef bint steady  # a round is one pull, and the arms never change
    cdef double* buffers  # for the coming rewards

    cdef void start(self, Stream stream) noexcept
    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, double* rewards, Outcome* outcome
    ) except -1 nogil
    cdef int look_ahead(self, Py_ssize_t arm, int64_t wanted) except -1 nogil
