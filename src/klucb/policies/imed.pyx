"""IMED: pull the arm with the smallest N K_inf(arm, best mean) + ln N.

Every index rises with the best mean. So the tournament is played at an anchor a little below
it, where the indices are lower bounds, and a search solves only the arms that these leave open.
"""

from libc.math cimport INFINITY, NAN
from libc.stdlib cimport free

from klucb.formulas.elementary cimport log_of, wide_ratio
from klucb.formulas.variates cimport below
from klucb.policies.base cimport Policy
from klucb.policies.statistics cimport alike, dominates, evidence, resized
from klucb.policies.tournament cimport NOBODY, Match, Tournament, leader_in_play, outcome

from klucb.families import Bernoulli

cdef object BERNOULLI = Bernoulli()


cdef struct Entry:
    double log_count
    double key  # the index at the anchor; NaN when out of date


cdef struct Search:
    double best_mean
    double least  # the smallest index so far
    Py_ssize_t found  # nodes whose tied arms have that index, listed in `offered`
    Py_ssize_t ties
    double leader_index


cdef class IMED(Tournament):
    """IMED(n_arms=0, family=Bernoulli(), *, rng=None)

    Pull the arm with the smallest N K_inf(arm, best mean) + ln N.

    Examples
    --------
    >>> from klucb import IMED
    >>> policy = IMED(2, rng=0)
    >>> policy.update_many([0, 1], [0.5, 0.1], weights=[40, 5])
    >>> policy.select(), policy.indices().round(3)
    (1, array([3.689, 3.45 ]))

    References
    ----------
    Honda and Takemura 2015.
    """

    cdef Entry* entries
    cdef double anchor
    cdef double margin  # how far below the best mean the anchor was dropped
    cdef double anchored_at  # the best mean at that time
    cdef Py_ssize_t patience  # solves left before a new anchor would have been cheaper

    def __cinit__(self):
        self.anchor = self.anchored_at = -INFINITY

    def __init__(self, n_arms=0, family=BERNOULLI, *, rng=None):
        self.setup(n_arms, family, {}, rng)

    def __dealloc__(self):
        free(self.entries)

    def indices(self, candidates=None):
        """Each candidate's index; the smallest wins, and an unplayed arm's is -inf."""
        return self.report(candidates, score)

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        self.entries = <Entry*>resized(self.entries, capacity * sizeof(Entry))
        return Tournament.reserve(self, capacity)

    cdef void forget(self, int arm) noexcept nogil:
        cdef double count = self.arms[arm].count
        self.entries[arm].log_count = log_of(wide_ratio(count, 1)) if count else -INFINITY
        self.entries[arm].key = NAN

    cdef void forget_all(self) noexcept nogil:
        cdef int arm
        for arm in range(<int>self.n_arms):
            IMED.forget(self, arm)
        self.anchor = self.anchored_at = -INFINITY
        self.margin = self.patience = 0

    cdef Match leaf(self, int arm) noexcept nogil:
        if self.entries[arm].key != self.entries[arm].key:
            self.entries[arm].key = index(self, arm, self.anchor)
        return Match(arm, 1, INFINITY, self.arms[arm].mean)

    cdef Match play(self, const Match* a, const Match* b) noexcept nogil:
        """`lower` is the least key among the arms that might yet beat the winner, and `upper`
        is the best mean.
        """
        cdef Match match = Match(a.winner, a.ties, min(a.lower, b.lower), max(a.upper, b.upper))
        cdef bint a_wins = dominates(self, a.winner, b.winner)
        cdef bint b_wins = dominates(self, b.winner, a.winner)
        cdef double a_key = self.entries[a.winner].key
        cdef double b_key = self.entries[b.winner].key
        if a_wins & b_wins or self.bounded and alike(self, a.winner, b.winner):
            match.ties += b.ties
            return match
        match.lower = match.lower if a_wins | b_wins else min(match.lower, max(a_key, b_key))
        if b_wins | ((not a_wins) & (b_key < a_key)):
            match.winner, match.ties = b.winner, b.ties
        return match

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        score_at(self, n, self.best_mean(self.offered, n))
        for i in range(n):
            self.scores[i] = -self.scores[i]
        return self.highest_score(n)

    cdef int choose_any(self) except -1 nogil:
        if self.n_touched or self.all_touched:
            self.catch_up()
        if leader_in_play(self) and self.arms[self.leader].count == 0:
            self.unseat_leader()
        cdef Match rest = outcome(self, 1)
        if rest.upper == INFINITY:  # there is an unplayed arm
            return self.tied_arm(1, below(&self.stream, rest.ties))

        cdef Search search = Search(rest.upper, INFINITY, 0, 0, INFINITY)
        if leader_in_play(self):
            search.best_mean = max(rest.upper, self.arms[self.leader].mean)
            search.leader_index = index(self, self.leader, search.best_mean)
        if search.best_mean < self.anchor:
            drop_anchor(self, search.best_mean, 2 * (self.anchored_at - search.best_mean))
        while not run(self, &search):
            drop_anchor(self, search.best_mean, 0 if search.best_mean == self.anchored_at else (
                0.25 * min(self.margin, search.best_mean - self.anchor)
            ))
        if search.found == 0:
            return self.leader
        if search.least == search.leader_index and leader_in_play(self):
            self.unseat_leader()
            return self.choose_any()

        cdef Py_ssize_t i = 0, rank = below(&self.stream, search.ties)
        while rank >= outcome(self, self.offered[i]).ties:
            rank -= outcome(self, self.offered[i]).ties
            i += 1
        return self.tied_arm(self.offered[i], rank)


cdef inline double index(IMED self, int arm, double best_mean) noexcept nogil:
    return evidence(self, arm, best_mean) + self.entries[arm].log_count


cdef void score_at(IMED self, Py_ssize_t n, double best_mean) noexcept nogil:
    cdef Py_ssize_t i
    if self.n_touched or self.all_touched:
        self.catch_up()
    self.evidence_many(self.offered, n, best_mean, self.scores)
    for i in range(n):
        self.scores[i] += self.entries[self.offered[i]].log_count


cdef int score(Policy policy, Py_ssize_t n) except -1:
    score_at(<IMED>policy, n, policy.best_mean(policy.offered, n))
    return 0


cdef void drop_anchor(IMED self, double best_mean, double margin) noexcept nogil:
    cdef Py_ssize_t arm
    self.anchor, self.anchored_at, self.margin = best_mean - margin, best_mean, margin
    self.patience = 8 + (self.n_arms if self.bounded else self.n_arms // 3)
    for arm in range(self.n_arms):
        self.offered[arm] = <int>arm
    score_at(self, self.n_arms, self.anchor)
    for arm in range(self.n_arms):
        self.entries[arm].key = self.scores[arm]
    self.cancel_all()


cdef inline bint run(IMED self, Search* search) noexcept nogil:
    """Search the whole tree. False if patience ran out first."""
    search.least, search.found, search.ties = search.leader_index, 0, 0
    cdef Match root = outcome(self, 1)
    if root.winner == NOBODY or self.entries[root.winner].key > search.least:
        return True
    return descend(self, search, 1, NOBODY, 0)


cdef bint descend(
    IMED self, Search* search, Py_ssize_t node, int known, double value
) noexcept nogil:
    """Search a subtree from left to right. `value` is the index of the arm `known`."""
    cdef Match match = outcome(self, node)
    if match.winner == NOBODY or self.entries[match.winner].key > search.least:
        return True
    if search.best_mean == self.anchor:
        value = self.entries[match.winner].key
    elif match.winner != known:
        if self.patience == 0:
            return False
        self.patience -= 1
        value = index(self, match.winner, search.best_mean)
    if value < search.least:
        search.least, search.found, search.ties = value, 0, 0
    if match.lower <= search.least and node < self.leaves:
        return (
            descend(self, search, 2 * node, match.winner, value)
            and descend(self, search, 2 * node + 1, match.winner, value)
        )
    if value == search.least:
        self.offered[search.found] = <int>node
        search.found += 1
        search.ties += match.ties
    return True
