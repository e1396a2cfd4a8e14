"""A policy as serving and the simulator see it: the interface, and what each call promises."""

import numpy as np


cdef class Agent:
    cdef Py_ssize_t size(self) noexcept nogil:
        """The number of arms, enabled or not."""
        return 0

    cdef Agent blank(self):
        """The same rule, family, prior and forgetting, with no arms. Give it a stream."""
        raise NotImplementedError

    cdef Agent copy(self):
        """A twin that goes on to make the same choices."""
        raise NotImplementedError

    cdef Stream stream_for_user(self) except *:
        """For something made from this template: its stream if seeded, or else a new one."""
        return self.stream if self.seeded else new_stream(None)

    cdef int reserve(self, Py_ssize_t n_arms) except -1:
        """Make room for this many arms, so that growing to them copies nothing."""
        return 0

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        """Add unplayed arms, up to this many."""
        raise NotImplementedError

    cdef void enable(self, Py_ssize_t arm, bint enabled) noexcept nogil:
        """A disabled arm keeps its history, is never chosen, and costs a choice nothing."""

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        """Learn from `weight` pulls that each gave this reward."""
        raise NotImplementedError

    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil:
        """Replace an arm's history by rewards of at least 0 with this count and total.

        The mean is clamped to the family's.
        """
        raise NotImplementedError

    cdef int assign_atoms(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        """Replace an arm's history by these rewards, of which there may be none."""
        raise NotImplementedError

    cdef double time(self) noexcept nogil:
        """The rule's t."""
        return 1

    cdef void set_time(self, double t) noexcept nogil:
        """Make the rule's t this, in place of 1 plus the total count. Records add to it."""

    cdef Belief belief(self) noexcept nogil:
        """The prior as it stands. Its weight is 0 if there is none, or none has been fitted."""
        return Belief(0, 0, 0, 0, 0)

    cdef void believe(self, Belief belief) noexcept nogil:
        """Replace the prior of a policy that has one, and stop it from fitting its own."""

    cdef double read(self, double* counts, double* means) except -1 nogil:
        """Write each arm's count and mean as the rule sees them, and give t."""
        raise NotImplementedError

    cdef Py_ssize_t answer(self, double confidence) except -2 nogil:
        """The one contender, or -1 while there are more. Ask with one confidence only."""
        raise NotImplementedError

    cdef int choose(self) except -1 nogil:
        """One of the enabled arms, of which there must be one."""
        raise NotImplementedError

    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil:
        """Make up to k choices in turn, each among the arms left, and give how many it made.

        They are among the n candidates, less repeats and disabled ones, or with NULL among all
        enabled arms. `propensities` may be NULL too.
        """
        raise NotImplementedError

    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        """Pulls to make before any feedback."""
        raise NotImplementedError

    cdef int lead(self, Lead* lead) except -1 nogil:
        """Choose, and tell for how long the choice stands.

        With one round, only `arm` is set: `record` its reward. With more, follow the lead to its
        end and call `record_run` before choosing again. If the agent forgets, call `stay` instead.
        """
        lead.arm, lead.rounds = self.choose(), 1
        return 0

    cdef void record_run(self, const Lead* lead) noexcept nogil:
        """Take in the count and total that a lead has reached, at its end or on the way."""

    cdef int64_t stay(self, Lead* lead, const double* rewards, int64_t n) except -1 nogil:
        """Record up to n > 0 rewards of the lead's arm, for as long as the policy chooses it again.

        Gives how many it took, and leaves the next choice in the lead.
        """
        raise NotImplementedError

    cdef int warm_up(self) except -1 nogil:
        """Do now the work that the next choice would otherwise have to. It draws nothing."""
        return 0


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
