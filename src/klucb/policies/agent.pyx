"""A policy as the simulator and serving see it: the interface, and what each call promises."""

import numpy as np


cdef class Ranker:
    """It reads two `Columns`, and must be told of every change to them."""

    cdef int restate(self, Py_ssize_t arm, bint enabled) except -1:
        """Add an arm, or change whether it may be chosen. A disabled arm counts for nothing."""
        raise NotImplementedError

    cdef int changed(self, Py_ssize_t arm, int segment, bint scored, double pulls) except -1:
        """The arm's row has new amounts, and its count has moved by so many pulls."""
        raise NotImplementedError

    cdef void rescale(self, double factor) noexcept:
        """The columns have multiplied all their amounts by this, and divided their scale by it."""

    cdef void expire(self) noexcept:
        """Any row may have changed. They are all read again, in slices."""

    cdef bint work(self) except -1:
        """Do one slice of the maintenance that is due. Tells whether there may be more."""
        return False

    cdef Py_ssize_t rank(self, const Request* request, Py_ssize_t k, Slate slate) except -1:
        """Write up to k distinct enabled arms, best first, and give their number."""
        raise NotImplementedError

    cdef int explain(self, int segment, double* estimates, double* indices) except -1:
        """Write, by arm, each enabled arm's mean as the rule sees it, and what it ranks by.

        An unplayed arm has NaN and inf. The largest index wins. For `MED` it is the chance of
        coming first, and for another rule that draws at random it is the estimate.
        """
        raise NotImplementedError

    cdef dict prior(self):
        """The `mean` and `weight` of the prior as it stands, or None if there is none."""
        raise NotImplementedError


cdef class Agent:
    cdef Py_ssize_t size(self) noexcept nogil:
        """The number of arms."""
        return 0

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        """Add unplayed arms, up to this many."""
        raise NotImplementedError

    cdef Ranker ranker(self, object shown, object scored):
        """The same rule and prior, with no arms, on the `Columns` of all pulls and of scored ones.

        Under `Bounded`, the columns count each reward from `low`, and so does the ranker.
        It has this agent's stream if that is seeded, and otherwise a new one.
        """
        raise NotImplementedError

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        """Learn from `weight` pulls that each gave this reward."""
        raise NotImplementedError

    cdef int record_run(
        self, Py_ssize_t arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil:
        """Record n rewards of one arm. `whole` says that they are small counts."""
        cdef int64_t i
        for i in range(n):
            self.record(arm, rewards[i], 1)
        return 0

    cdef double time(self) noexcept nogil:
        """The rule's t."""
        return 1

    cdef void set_time(self, double t) noexcept nogil:
        """Make the rule's t this, in place of 1 plus the total count. Records add to it."""

    cdef double read(self, double* counts, double* means) except -1 nogil:
        """Write each arm's count and mean as the rule sees them, and give t."""
        raise NotImplementedError

    cdef Py_ssize_t answer(self, double confidence, double tolerance) except -2 nogil:
        """The arm that is shown to be within `tolerance` of the best, or -1. Always ask alike."""
        raise NotImplementedError

    cdef int choose(self) except -1 nogil:
        """One of the arms, of which there must be one."""
        raise NotImplementedError

    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil:
        """Make up to k choices in turn, each among the arms left, and give how many it made.

        They are among the n candidates, less repeats, or with NULL among all arms.
        `propensities` may be NULL too.
        """
        raise NotImplementedError

    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        """Pulls to make before any feedback."""
        raise NotImplementedError

    cdef int64_t fast_forward(
        self, Py_ssize_t* arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil:
        """Record a reward of `arm[0]` and choose, up to n > 0 times, until another arm is chosen.

        Gives how many rewards it took, and leaves the last choice in `arm[0]`. The choices have the
        law of this loop, and do not depend on how the rewards are divided among calls.
        """
        cdef Py_ssize_t pulled = arm[0]
        cdef int64_t taken = 0
        while taken < n and arm[0] == pulled:
            self.record(pulled, rewards[taken], 1)
            arm[0] = self.choose()
            taken += 1
        return taken


cdef class HasAgent:
    cdef Agent agent(self):
        raise NotImplementedError


cdef Agent agent_of(object policy):
    """The agent inside a `Policy`. What is done to one is done to the other."""
    return (<HasAgent?>policy).agent()


cdef Stream new_stream(object rng) except *:
    """A stream seeded from anything that numpy.random.default_rng takes."""
    words = np.random.default_rng(rng).bit_generator.random_raw(4)
    # Some bit generators give only 32 bits a word.
    position, a, key, b = words.tolist()
    return Stream(position ^ (a & 0xFFFFFFFF) << 32, key ^ (b & 0xFFFFFFFF) << 32)
