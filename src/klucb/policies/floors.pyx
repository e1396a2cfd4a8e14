"""Finds a smallest IMED index without computing them all.

An index only rises with the best mean. So an arm's index at a lower mean, its anchor, is a
floor that holds until the best mean falls below that. The tournament keeps the lowest floors,
and a search solves only the arms whose floors leave them a chance.
"""

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdlib cimport free

from klucb.formulas.elementary cimport at_most, log_of, wide_ratio
from klucb.formulas.variates cimport below
from klucb.policies.statistics cimport alike, dominates, evidence, resized
from klucb.policies.tournament cimport NOBODY, Match, leader_in_play, only_leader_pulled, outcome


cdef class Floors(Tournament):
    """The tournament under IMED."""

    def __dealloc__(self):
        free(self.entries)

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        self.entries = <Entry*>resized(self.entries, capacity * sizeof(Entry))
        return Tournament.reserve(self, capacity)

    cdef void forget(self, int arm) noexcept nogil:
        cdef double count = self.arms[arm].count
        cdef double log_count = log_of(wide_ratio(count, 1)) if count else -INFINITY
        self.entries[arm] = Entry(log_count, log_count, -INFINITY, NAN)

    cdef void forget_all(self) noexcept nogil:
        cdef int arm
        for arm in range(<int>self.n_arms):
            Floors.forget(self, arm)

    cdef Match leaf(self, int arm) noexcept nogil:
        return Match(arm, 1, INFINITY, self.arms[arm].mean, -INFINITY)

    cdef Match play(self, const Match* a, const Match* b) noexcept nogil:
        """`upper` is the best mean. `lower` and `anchor` are a floor under all the arms that
        the winner does not dominate.
        """
        cdef Match match = Match(
            a.winner, a.ties, min(a.lower, b.lower), max(a.upper, b.upper), max(a.anchor, b.anchor)
        )
        cdef bint a_wins = dominates(self, a.winner, b.winner)
        cdef bint b_wins = dominates(self, b.winner, a.winner)
        cdef const Entry* loser
        if a_wins & b_wins or self.bounded and alike(self, a.winner, b.winner):
            match.ties += b.ties
            return match
        if not a_wins | b_wins:
            b_wins = self.entries[b.winner].floor < self.entries[a.winner].floor
            loser = &self.entries[a.winner if b_wins else b.winner]
            match.lower = min(match.lower, loser.floor)
            match.anchor = max(match.anchor, loser.anchor)
        a = b if b_wins else a
        match.winner, match.ties = a.winner, a.ties
        return match

    cdef int choose_any(self) except -1 nogil:
        if self.out_of_play and self.n_arms <= FEW:
            return self.pick(self.offer_all())
        if only_leader_pulled(self):
            Floors.forget(self, self.leader)
        elif self.n_touched or self.all_touched:
            self.catch_up(True)
        if leader_in_play(self) and self.arms[self.leader].count == 0:
            self.unseat_leader()
        cdef Match rest = outcome(self, 1)
        if rest.upper == INFINITY:  # there is an unplayed arm
            return self.tied_arm(1, below(&self.stream, rest.ties))

        cdef double leader_index = INFINITY
        self.best = rest.upper
        if leader_in_play(self):
            self.best = max(rest.upper, self.arms[self.leader].mean)
            leader_index = index(self, self.leader, self.best)
        self.least, self.found, self.ties = leader_index, 0, 0
        search(self, 1, &rest, NOBODY, 0)
        if self.found == 0:
            return self.leader
        if self.least == leader_index and leader_in_play(self):
            self.unseat_leader()
            return self.choose_any()

        cdef Py_ssize_t i = 0, rank = below(&self.stream, self.ties)
        while rank >= outcome(self, self.offered[i]).ties:
            rank -= outcome(self, self.offered[i]).ties
            i += 1
        return self.tied_arm(self.offered[i], rank)


cdef inline double index(Floors self, int arm, double best) noexcept nogil:
    return evidence(self, arm, best) + self.entries[arm].log_count


cdef inline bint ruled_out(Floors self, double floor, double anchor) noexcept nogil:
    return (floor > self.least) & (anchor <= self.best)


cdef double solve(Floors self, int arm) noexcept nogil:
    """The arm's index. Its new floor splits its slack between a fall of the best mean and a
    rise of the least index, unless the best mean is standing still.
    """
    cdef Entry* entry = &self.entries[arm]
    if entry.anchor == self.best:
        return entry.floor
    cdef double value = index(self, arm, self.best)
    cdef double mean = self.arms[arm].mean
    cdef double kept = (0.5 * (value + self.least) - entry.log_count) / (value - entry.log_count)
    if value <= self.least or entry.solved_at == self.best:
        entry.floor, entry.anchor = value, self.best
    elif kept > 0:  # the evidence grows about as the square of the distance from the mean
        entry.anchor = at_most(mean + (self.best - mean) * sqrt(kept), self.best)
        entry.floor = index(self, arm, entry.anchor)
    else:
        entry.floor, entry.anchor = entry.log_count, -INFINITY
    entry.solved_at = self.best
    return value


cdef inline void search(
    Floors self, Py_ssize_t node, const Match* match, int known, double value
) noexcept nogil:
    """Search a subtree from left to right. `value` is the index of the arm `known`."""
    if match.winner == NOBODY:
        return
    cdef const Entry* entry = &self.entries[match.winner]
    if match.winner != known:
        value = NAN if ruled_out(self, entry.floor, entry.anchor) else solve(self, match.winner)
    if value < self.least:
        self.least, self.found, self.ties = value, 0, 0
    if node < self.leaves and not ruled_out(self, match.lower, match.anchor):
        search_below(self, node, match.winner, value)
    elif value == self.least:
        self.offered[self.found] = <int>node
        self.found += 1
        self.ties += match.ties


cdef void search_below(Floors self, Py_ssize_t node, int known, double value) noexcept nogil:
    cdef Match left = outcome(self, 2 * node)
    cdef Match right = outcome(self, 2 * node + 1)
    search(self, 2 * node, &left, known, value)
    search(self, 2 * node + 1, &right, known, value)
    self.rematch(node)
