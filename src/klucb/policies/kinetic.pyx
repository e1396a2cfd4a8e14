"""Finds a largest KL-UCB index without computing them all.

An arm's index only rises with the clock, ln t, until the arm is pulled. So a match of the
tournament can say until when its winner is certain, and time replays only those that expire.
"""

from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free

from klucb.empirical cimport support
from klucb.formulas.kinf cimport Bound
from klucb.formulas.variates cimport below
from klucb.kernels.interface cimport UPPER, Batch, operand
from klucb.policies cimport curves
from klucb.policies.curves cimport ceiling_of, floor_of
from klucb.policies.exploration cimport delta, leading_floor, leading_term
from klucb.policies.statistics cimport BLOCK, Arm, Sample, alike, dominates, resized
from klucb.policies.tournament cimport NOBODY, Match, leader_in_play, only_leader_pulled, outcome


cdef class Kinetic(Tournament):
    """The tournament under KLUCB."""

    def __cinit__(self):
        self.timed = True

    def __dealloc__(self):
        free(self.curves)

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        self.curves = <Curve*>resized(self.curves, capacity * sizeof(Curve))
        return Tournament.reserve(self, capacity)

    cdef void forget(self, int arm) noexcept nogil:
        self.curves[arm].clock = INFINITY

    cdef void forget_all(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.curves[arm].clock = INFINITY
        self.all_stale = True

    cdef Match leaf(self, int arm) noexcept nogil:
        return Match(arm, 1, -INFINITY, INFINITY, 0)

    cdef Match play(self, const Match* a, const Match* b) noexcept nogil:
        """`lower` and `upper` are the clock times between which the winner is certain."""
        cdef Match match = Match(a.winner, a.ties, max(a.lower, b.lower), min(a.upper, b.upper), 0)
        cdef bint a_wins = dominates(self, a.winner, b.winner)
        cdef bint b_wins = dominates(self, b.winner, a.winner)
        if a_wins & b_wins or self.bounded and alike(self, a.winner, b.winner):
            match.ties += b.ties
            return match
        if not a_wins | b_wins:
            b_wins = race(self, a.winner, b.winner, &match)
        a = b if b_wins else a
        match.winner, match.ties = a.winner, a.ties
        return match

    cdef int choose_any(self) except -1 nogil:
        if self.calls_python:
            return self.pick(self.offer_all())
        if only_leader_pulled(self):
            self.curves[self.leader].clock = INFINITY
            if still_leads(self):
                return self.leader
        look(self, True)
        if self.all_stale:
            solve_stale(self, self.offer_all())
            self.all_stale = False
        cdef Match final, rest = outcome(self, 1)
        if leader_in_play(self) and (rest.winner == NOBODY or still_leads(self)):
            return self.leader
        if leader_in_play(self) and not has_lost(self, rest.winner):
            final = self.leaf(self.leader)
            final = self.play(&final, &rest)
            if final.ties > rest.ties:
                self.unseat_leader()
                rest = outcome(self, 1)
            elif final.winner == self.leader:
                return self.leader
        return rest.winner if rest.ties == 1 else self.tied_arm(1, below(&self.stream, rest.ties))

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        look(self, False)
        solve_stale(self, n)

        # Only an arm whose ceiling reaches the highest floor can win.
        cdef double bar = -INFINITY
        cdef Py_ssize_t i
        for i in range(n):
            bar = max(floor_of(&self.curves[self.offered[i]], self.clock), bar)
            self.scores[i] = ceiling_of(&self.curves[self.offered[i]], self.clock, self.convex)
        bar -= 1e-12 * fabs(bar) if bar < INFINITY else 0
        cdef Match other, best = Kinetic.leaf(self, NOBODY)
        cdef Py_ssize_t first = 0
        for i in range(n):
            if self.scores[i] < bar:
                continue
            other = Kinetic.leaf(self, self.offered[i])
            best = other if best.winner == NOBODY else Kinetic.play(self, &best, &other)
            first = i if best.winner == other.winner else first
        cdef Py_ssize_t rank = below(&self.stream, best.ties)
        while rank and first < n - 1:
            first += 1
            rank -= alike(self, self.offered[first], best.winner)
        return self.offered[first]


cdef inline void look(Kinetic self, bint replaying) noexcept nogil:
    set_time(self)
    if self.n_touched or self.all_touched:
        self.catch_up(replaying)


cdef void solve(Kinetic self, int arm) noexcept nogil:
    """Bring a played arm's curve up to the present."""
    cdef const Arm* entry = &self.arms[arm]
    cdef double leading = leading_term(&self.rule, &self.now, entry.count)
    cdef double d = delta(&self.rule, leading) / entry.count
    cdef Sample* sample
    cdef Bound bound
    cdef Curve curve
    if self.bounded:
        sample = &self.samples[arm]
        bound = support.bound(&sample.support, 1, d, &sample.root)
        curve = Curve(support.end_of(&sample.support, 1, bound), 0, bound.slope, bound.bend)
    else:
        curve = curves.family_curve(
            &self.traits, entry.mean, self.formulas.upper(entry.mean, d, self.parameter)
        )
    self.curves[arm] = curves.on_the_clock(curve, &self.rule, leading, entry.count, self.clock)


cdef void uppers(Kinetic self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil:
    """Turn each of at most BLOCK arms' d into its index, on the vector path."""
    cdef double[BLOCK] means
    cdef Py_ssize_t i
    for i in range(n):
        means[i] = self.arms[arms[i]].mean
    cdef Batch batch = Batch(
        UPPER, n, operand(means, 8), operand(levels, 8), operand(&self.parameter, 0),
        <char*>levels, 8, NULL,
    )
    self.loop(&batch)


cdef void solve_block(Kinetic self, const int* arms, Py_ssize_t n) noexcept nogil:
    cdef double[BLOCK] leading, indices
    cdef const Arm* entry
    cdef Py_ssize_t i
    if self.bounded or n < 3:
        for i in range(n):
            solve(self, arms[i])
        return
    for i in range(n):
        leading[i] = leading_term(&self.rule, &self.now, self.arms[arms[i]].count)
        indices[i] = delta(&self.rule, leading[i]) / self.arms[arms[i]].count
    uppers(self, arms, n, indices)
    for i in range(n):
        entry = &self.arms[arms[i]]
        self.curves[arms[i]] = curves.on_the_clock(
            curves.family_curve(&self.traits, entry.mean, indices[i]),
            &self.rule, leading[i], entry.count, self.clock,
        )


cdef void solve_stale(Kinetic self, Py_ssize_t n) noexcept nogil:
    """Give each played one of the n offered arms a curve."""
    cdef int[BLOCK] stale
    cdef Py_ssize_t i, size = 0
    for i in range(n):
        if self.curves[self.offered[i]].clock > self.clock and self.arms[self.offered[i]].count:
            stale[size] = self.offered[i]
            size += 1
            if size == BLOCK:
                solve_block(self, stale, size)
                size = 0
    solve_block(self, stale, size)


cdef inline bint still_leads(Kinetic self) noexcept nogil:
    """A proof without logarithms that the leader beats the best of the rest."""
    cdef const Arm* entry = &self.arms[self.leader]
    cdef const Match* rest = &self.nodes[1]
    cdef double t = 1 + self.pulls
    cdef double latest = self.clock + (t - self.now.t) * self.per_pull  # at least ln t
    if self.bounded or rest.ties <= 0 or t < self.now.t or entry.count == 0:
        return False
    if not (rest.lower <= self.clock and latest <= rest.upper):
        return False
    return self.curves[rest.winner].clock <= self.clock and curves.surely_reaches(
        &self.traits, entry.mean, entry.count,
        delta(&self.rule, leading_floor(&self.rule, &self.now, t, entry.count)),
        ceiling_of(&self.curves[rest.winner], latest, self.convex),
    )


cdef inline bint has_lost(Kinetic self, int rival) noexcept nogil:
    """A proof without a solve that the leader, whose curve is out of date, loses to the rival."""
    cdef const Arm* entry = &self.arms[self.leader]
    if self.bounded or self.curves[self.leader].clock <= self.clock or entry.count == 0:
        return False
    return self.curves[rival].clock <= self.clock and curves.surely_falls_short(
        &self.traits, entry.mean, entry.count,
        delta(&self.rule, leading_term(&self.rule, &self.now, entry.count)),
        floor_of(&self.curves[rival], self.clock),
    )


cdef bint race(Kinetic self, int a, int b, Match* match) noexcept nogil:
    """Whether b's index is above a's. Narrows the match to the time that this is certain."""
    cdef double clock = self.clock
    cdef Curve* first = &self.curves[a]
    cdef Curve* second = &self.curves[b]
    cdef double a_leads, b_leads
    cdef bint b_wins
    if first.clock > clock:
        solve(self, a)
    if second.clock > clock:
        solve(self, b)
    while True:
        a_leads = floor_of(first, clock) - ceiling_of(second, clock, self.convex)
        b_leads = floor_of(second, clock) - ceiling_of(first, clock, self.convex)
        b_wins = b_leads > 0
        if (a_leads > 0) | b_wins:
            break
        if first.clock == second.clock == clock or first.slope == second.slope == 0:
            # The indices round to one number. Decide as dominance would.
            a_leads = b_leads = 0
            b_wins = self.arms[b].count < self.arms[a].count or (
                self.arms[b].count == self.arms[a].count and self.arms[b].mean > self.arms[a].mean
            )
            break
        solve(self, a if first.clock < second.clock else b)

    cdef Curve* winner = second if b_wins else first
    cdef Curve* loser = first if b_wins else second
    match.lower = clock
    if winner.index < self.family.high:
        match.upper = min(
            match.upper,
            clock + curves.lead_lasts(
                winner, loser, b_leads if b_wins else a_leads, clock, self.convex
            ),
        )
    return b_wins
