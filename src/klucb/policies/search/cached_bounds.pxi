# Finds a smallest evidence(arm, best mean) + penalty(N) without computing them all.
#
# Such an index only rises with the best mean. So an arm's index at a lower mean, its anchor, is a
# lower bound that holds until the best mean falls below that. The tournament keeps the lowest
# bounds, and a search solves only the arms whose bounds leave them a chance.


# It must rise with the count.
ctypedef double (*Penalty)(double count) noexcept nogil


cdef struct CachedBound:
    double penalty
    double bound
    double anchor
    double solved_at  # the best mean when the bound was set


cdef enum:
    SEVERAL = 24  # so few arms are quicker to scan than to search when the best mean jumps


# A search on its way down the tournament.
cdef struct Descent:
    double best  # mean
    double least  # the smallest index so far
    int* nodes  # those whose tied arms have that index
    Py_ssize_t found  # how many
    Py_ssize_t ties  # their arms


cdef CachedBounds new_cached_bounds(Rule rule, Penalty penalty):
    cdef CachedBounds search = CachedBounds(rule)
    search.penalty = penalty
    return search


@cython.final
@cython.internal
cdef class CachedBounds(Tournament):
    cdef Penalty penalty
    cdef CachedBound* bounds

    def __dealloc__(self):
        release(self.bounds)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        reserve(&self.bounds, n_arms)
        return Tournament.grow(self, n_arms)

    cdef void forget(self, int arm) noexcept nogil:
        cdef double count = self.table.arms[arm].count
        cdef double penalty = self.penalty(count) if count else -INFINITY
        self.bounds[arm] = CachedBound(penalty, penalty, -INFINITY, NAN)

    cdef void forget_all(self) noexcept nogil:
        cdef int arm
        for arm in range(<int>self.table.n_arms):
            self.forget(arm)

    cdef Match leaf(self, int arm) noexcept nogil:
        return Match(arm, 1, INFINITY, self.table.arms[arm].mean, -INFINITY)

    cdef void play(self, Match* a, const Match* b) noexcept nogil:
        """`upper` is the best mean. `lower` and `anchor` are a bound under all the arms that
        the winner does not dominate.
        """
        cdef Dominance order = dominance(self.model, a.winner, b.winner)
        cdef bint b_wins = order == SECOND
        cdef const CachedBound* loser
        a.lower, a.upper = min(a.lower, b.lower), max(a.upper, b.upper)
        a.anchor = max(a.anchor, b.anchor)
        if order == NEITHER:
            b_wins = self.bounds[b.winner].bound < self.bounds[a.winner].bound
            loser = &self.bounds[a.winner if b_wins else b.winner]
            a.lower, a.anchor = min(a.lower, loser.bound), max(a.anchor, loser.anchor)
        take_winner(a, b, b_wins, order == ALIKE)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        if self.table.n_available < self.table.n_enabled <= SEVERAL:
            return NOBODY
        if only_leader_pulled(self):
            self.forget(self.leader)
        elif self.table.n_touched or self.table.all_touched:
            self.catch_up(True)
        if leader_available(self) and self.table.arms[self.leader].count == 0:
            self.unseat_leader()
        cdef Match rest = outcome(self, 1)
        if rest.upper == INFINITY:  # there is an unplayed arm
            return self.tied_arm(1, below(stream, rest.ties))

        cdef Descent descent = Descent(rest.upper, INFINITY, <int*>self.scores, 0, 0)
        if leader_available(self):
            descent.best = max(rest.upper, self.table.arms[self.leader].mean)
            descent.least = index_at(self, self.leader, descent.best)
        cdef double leader_index = descent.least
        search_subtree(self, &descent, 1, &rest, NOBODY, 0)
        if descent.found == 0:
            return self.leader
        if descent.least == leader_index and leader_available(self):
            self.unseat_leader()
            return self.anywhere(stream)

        cdef Py_ssize_t i = 0, rank = below(stream, descent.ties)
        while rank >= outcome(self, descent.nodes[i]).ties:
            rank -= outcome(self, descent.nodes[i]).ties
            i += 1
        return self.tied_arm(descent.nodes[i], rank)

    cdef void prove_lead(self, const int* arms, SafeRounds* safe) noexcept nogil:
        """With the best mean, the leader's index is its penalty. The slope of a rival's evidence in
        the best mean tells how far that may fall.
        """
        cdef const Arm* entries = self.table.arms
        cdef double count = entries[self.leader].count, best = entries[self.leader].mean
        cdef double second = outcome(self, 1).upper, variance = self.model.variance_at(best)
        cdef double own = self.bounds[self.leader].penalty, slack = INFINITY, steepness = 0, fall
        cdef double* slacks = self.scores
        cdef Py_ssize_t arm, n = self.table.n_arms
        if not (second < best and variance > 0):
            return
        self.next_lead += n // 2  # so that the scans cost no more than the rounds
        self.model.evidences(arms, n, best, slacks)
        for arm in range(n):
            slacks[arm] += self.bounds[arm].penalty - own
            if slacks[arm] < slack and arm != self.leader:
                slack, steepness = slacks[arm], entries[arm].count * (best - entries[arm].mean)
        cdef double margin = count * slack * variance / steepness
        cdef double rounds = worthwhile_rounds(margin, variance / steepness, variance, count)
        if not rounds >= SHORTEST_LEAD:
            return
        rounds = <int64_t>rounds
        cdef double rise = self.penalty(count + rounds) - own + 1e-11
        fall = 0.99 * (best - second)
        for arm in range(n):
            steepness = entries[arm].count * (best - entries[arm].mean)
            if arm != self.leader and (slacks[arm] - rise) * variance < fall * steepness:
                fall = (slacks[arm] - rise) * variance / steepness
        if fall > 0 and self.model.convex:  # a slope can then grow as the variance falls
            fall *= self.model.variance_at(best - fall) / variance
        if fall > 0:
            safe.rounds, safe.least_mean = <int64_t>rounds, best - fall + 1e-15 * fabs(best)

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        """A scan, on the penalties that are kept."""
        cdef double best = best_mean(self.table, arms, n)
        cdef Py_ssize_t i
        self.catch_up(False)
        if n <= SEVERAL:
            weigh_few(self, arms, n, best)
        else:
            self.model.evidences(arms, n, best, self.scores)
        for i in range(n):
            self.scores[i] = -(self.scores[i] + self.bounds[arms[i]].penalty)
        return arms[highest(self.scores, n, stream)]


cdef inline void weigh_few(
    CachedBounds self, const int* arms, Py_ssize_t n, double best
) noexcept nogil:
    """Score each arm with its evidence, or with 0 if its penalty alone rules it out."""
    cdef double penalty, least = INFINITY
    cdef Py_ssize_t i
    for i in range(n):
        penalty = self.bounds[arms[i]].penalty
        least = min(least, penalty if self.table.arms[arms[i]].mean >= best else least)
    for i in range(n):
        penalty, self.scores[i] = self.bounds[arms[i]].penalty, 0
        if penalty <= least:
            self.scores[i] = self.model.evidence(arms[i], best)
            least = min(least, self.scores[i] + penalty)


cdef inline double index_at(CachedBounds self, int arm, double best) noexcept nogil:
    return self.model.evidence(arm, best) + self.bounds[arm].penalty


cdef inline bint ruled_out(const Descent* descent, double bound, double anchor) noexcept nogil:
    return (bound > descent.least) & (anchor <= descent.best)


cdef double renew_bound(CachedBounds self, const Descent* descent, int arm) noexcept nogil:
    """The arm's index. Its new bound splits its slack between a fall of the best mean and a
    rise of the least index, unless the best mean is standing still.
    """
    cdef CachedBound* entry = &self.bounds[arm]
    if entry.anchor == descent.best:
        return entry.bound
    cdef double value = index_at(self, arm, descent.best)
    cdef double mean = self.table.arms[arm].mean
    cdef double kept = (0.5 * (value + descent.least) - entry.penalty) / (value - entry.penalty)
    if value <= descent.least or entry.solved_at == descent.best:
        entry.bound, entry.anchor = value, descent.best
    elif kept > 0:  # the evidence grows about as the square of the distance from the mean
        entry.anchor = at_most(mean + (descent.best - mean) * sqrt(kept), descent.best)
        entry.bound = index_at(self, arm, entry.anchor)
    else:
        entry.bound, entry.anchor = entry.penalty, -INFINITY
    entry.solved_at = descent.best
    return value


cdef inline void search_subtree(
    CachedBounds self, Descent* descent, Py_ssize_t node, const Match* match, int known,
    double value,
) noexcept nogil:
    """Search a subtree from left to right. `value` is the index of the arm `known`."""
    if match.winner == NOBODY:
        return
    cdef const CachedBound* entry = &self.bounds[match.winner]
    if match.winner != known:
        value = NAN
        if not ruled_out(descent, entry.bound, entry.anchor):
            value = renew_bound(self, descent, match.winner)
    if value < descent.least:
        descent.least, descent.found, descent.ties = value, 0, 0
    if node < self.leaves and not ruled_out(descent, match.lower, match.anchor):
        search_below(self, descent, node, match.winner, value)
    elif value == descent.least:
        descent.nodes[descent.found] = <int>node
        descent.found += 1
        descent.ties += match.ties


cdef void search_below(
    CachedBounds self, Descent* descent, Py_ssize_t node, int known, double value
) noexcept nogil:
    cdef Match left = outcome(self, 2 * node)
    cdef Match right = outcome(self, 2 * node + 1)
    search_subtree(self, descent, 2 * node, &left, known, value)
    search_subtree(self, descent, 2 * node + 1, &right, known, value)
    self.rematch(node)
