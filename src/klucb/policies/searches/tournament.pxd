# A knock-out tournament over the arms, kept between selections.

from libc.math cimport INFINITY

from klucb.arms.table cimport is_available, take_only_change
from klucb.policies.agent cimport Lead
from klucb.policies.searches.scan cimport NOBODY, Search

cdef enum:
    STALE = -1  # in place of `ties`
    SHORTEST_LEAD = 8  # that repays its proof


# The outcome of a subtree. What the three bounds mean is for a subclass to say.
cdef struct Match:
    int winner
    int ties  # how many arms have the winner's statistics, itself included
    double lower
    double upper
    double anchor


cdef class Tournament(Search):
    cdef Match* nodes  # a binary heap: node i plays nodes 2i and 2i + 1
    cdef Py_ssize_t leaves  # a power of two; arm a is node leaves + a
    cdef bint timed  # a match holds only while lower <= clock <= upper
    cdef double clock
    cdef int leader  # an arm on a run of pulls. It sits out, so they replay nothing
    cdef int latest
    cdef int streak
    cdef double next_lead  # the total count before which no lead is sought

    # What a subclass supplies.
    cdef Match leaf(self, int arm) noexcept nogil
    cdef void play(self, Match* a, const Match* b) noexcept nogil
    cdef void forget(self, int arm) noexcept nogil
    cdef void forget_all(self) noexcept nogil
    cdef void extend(self, const int* arms, Lead* lead) noexcept nogil

    cdef void catch_up(self, bint replaying) noexcept nogil
    cdef void cancel_all(self) noexcept nogil
    cdef void replay(self, int arm) noexcept nogil
    cdef void unseat_leader(self) noexcept nogil
    cdef Match rematch(self, Py_ssize_t node) noexcept nogil
    cdef int tied_arm(self, Py_ssize_t node, Py_ssize_t rank) noexcept nogil


cdef inline Match no_match(Tournament self) noexcept nogil:
    cdef double lower = -INFINITY if self.timed else INFINITY
    return Match(NOBODY, 0, lower, -lower, -INFINITY)


cdef inline bint enters(Tournament self, Py_ssize_t arm) noexcept nogil:
    return arm < self.table.n_arms and arm != self.leader and is_available(self.table, arm)


cdef inline bint leader_available(Tournament self) noexcept nogil:
    return self.leader != NOBODY and is_available(self.table, self.leader)


cdef inline bint only_leader_pulled(Tournament self) noexcept nogil:
    """Catch up, if this is all that has happened. The caller then forgets the leader."""
    if not take_only_change(self.table, self.leader):
        return False
    self.streak = 0
    return True


cdef inline void take_winner(Match* a, const Match* b, bint b_wins, bint tie) noexcept nogil:
    """Written with masks, as who wins cannot be predicted."""
    a.winner ^= (a.winner ^ b.winner) & -<int>b_wins
    a.ties = (a.ties & (<int>b_wins - 1)) + (b.ties & -<int>(b_wins | tie))


cdef inline double worthwhile_rounds(
    double margin, double drift, double variance, double count
) noexcept nogil:
    """How long a lead to prove, if the total reward has this margin and loses `drift` a round.

    A longer one leaves less of the margin to the noise, which then ends it sooner.
    """
    if not (margin > 0 and margin * margin > 2 * variance):
        return 0
    return min(0.6 * margin / drift, 30 * (margin * margin) / variance, count)


cdef inline bint holds(Tournament self, const Match* match) noexcept nogil:
    return match.ties != STALE and (not self.timed or match.lower <= self.clock <= match.upper)


cdef inline Match outcome(Tournament self, Py_ssize_t node) noexcept nogil:
    """A node's match, played again if it no longer holds."""
    if node >= self.leaves:
        if enters(self, node - self.leaves):
            return self.leaf(<int>(node - self.leaves))
        return no_match(self)
    return self.nodes[node] if holds(self, &self.nodes[node]) else self.rematch(node)
