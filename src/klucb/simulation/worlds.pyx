"""A bandit as one run meets it. The arrays are contiguous, and are checked by the caller."""

cimport cython
from libc.stdlib cimport calloc, free, malloc

from klucb._input.native cimport doubles
from klucb.simulation.rewards cimport next_reward
from klucb.simulation.seeds cimport branch

cnp.import_array()

cdef enum:
    LONGEST_LOOK = 1024
    ALL_BUFFERS = 1 << 20  # doubles, unless that leaves an arm fewer than 16


cdef class World:
    """Arms that never change, one of which is pulled each round."""

    def __cinit__(self, Source source, cnp.ndarray gaps, *_):
        self.source, self.owner, self.gaps = source.for_run(), gaps, doubles(gaps)
        self.n_arms, self.steady = cnp.PyArray_DIM(gaps, cnp.PyArray_NDIM(gaps) - 1), True
        self.cursors = <Cursor*>calloc(self.n_arms, sizeof(Cursor))
        if self.cursors == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.cursors)
        free(self.buffers)

    cdef void start(self, Stream stream) noexcept:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.cursors[arm].stream = branch(stream, arm)

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, double* rewards, Outcome* outcome
    ) except -1 nogil:
        """Play the round that follows `time` others."""
        return pull(self, 0, arms[0], rewards, outcome)

    cdef int look_ahead(self, Py_ssize_t arm, int64_t wanted) except -1 nogil:
        """Draw coming rewards for an arm that has none left. Only for a steady world."""
        cdef Py_ssize_t room = min(max(ALL_BUFFERS // self.n_arms, 16), <Py_ssize_t>LONGEST_LOOK)
        if self.buffers == NULL:
            self.buffers = <double*>malloc(self.n_arms * room * sizeof(double))
            if self.buffers == NULL:
                with gil:
                    raise MemoryError
        cdef double* buffer = self.buffers + arm * room
        return self.source.draw_ahead(arm, &self.cursors[arm], buffer, min(wanted, room))


cdef inline int pull(
    World self, Py_ssize_t row, Py_ssize_t arm, double* reward, Outcome* outcome
) except -1 nogil:
    outcome[0] = Outcome(self.gaps[row + arm], 1, self.gaps[row + arm] == 0)
    reward[0] = next_reward(self.source, row + arm, &self.cursors[arm])
    return 0


@cython.final
cdef class Pieces(World):
    """Arms that change at given rounds. The source and the gaps have a row of arms a piece."""

    cdef cnp.ndarray changes
    cdef Py_ssize_t piece, last_piece

    def __init__(self, source, gaps, changes):
        self.changes, self.last_piece, self.steady = changes, len(changes), False

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, double* rewards, Outcome* outcome
    ) except -1 nogil:
        if self.piece < self.last_piece:
            self.piece += time == (<int64_t*>cnp.PyArray_DATA(self.changes))[self.piece]
        return pull(self, self.piece * self.n_arms, arms[0], rewards, outcome)


@cython.final
cdef class Cascade(World):
    """A ranked list, read down to the first click. The gaps are to the best list's last arm."""

    cdef cnp.ndarray misses  # each arm's chance of no click
    cdef double least_miss  # the best list's

    def __init__(self, source, gaps, misses, slots, least_miss):
        self.misses, self.slots, self.least_miss, self.steady = misses, slots, least_miss, False

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, double* rewards, Outcome* outcome
    ) except -1 nogil:
        cdef const double* misses = <double*>cnp.PyArray_DATA(self.misses)
        cdef double miss = 1
        cdef bint clicked = False
        cdef Py_ssize_t i
        outcome[0] = Outcome(0, 0, 0)
        for i in range(self.slots):
            miss *= misses[arms[i]]
            if not clicked:
                rewards[i] = next_reward(self.source, arms[i], &self.cursors[arms[i]])
                clicked = rewards[i] != 0
                outcome.pulls += 1
                outcome.best_pulls += self.gaps[arms[i]] == 0
        # The best arms in another order give the same product, but for rounding.
        if miss > self.least_miss * (1 + 2.3e-16 * self.slots):
            outcome.regret = miss - self.least_miss
        return 0
