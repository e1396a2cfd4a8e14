"""KL-UCB: pull the arm with the largest upper(arm, delta / N)."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free

from klucb._inputs cimport HUGE_INPUT, as_number
from klucb.empirical cimport support
from klucb.empirical.support cimport Support
from klucb.formulas.elementary cimport log
from klucb.formulas.kinf cimport Bound
from klucb.formulas.variates cimport below
from klucb.kernels.interface cimport UPPER, Batch, operand
from klucb.policies cimport curves
from klucb.policies.base cimport Policy
from klucb.policies.curves cimport Curve, ceiling_of, floor_of
from klucb.policies.exploration cimport (
    CALLABLE, LOG, MOSS, PLUS, PLUSPLUS, Exploration, Kind, Now, delta, leading_floor, leading_term,
)
from klucb.policies.statistics cimport BLOCK, Arm, Sample, alike, dominates, resized
from klucb.policies.tournament cimport (
    NOBODY, Match, Tournament, leader_in_play, only_leader_pulled, outcome,
)

from klucb.families import Bernoulli

cdef tuple EXPLORATIONS = ("log", "plus", "plusplus", "moss")
cdef object BERNOULLI = Bernoulli()


cdef class KLUCB(Tournament):
    """KLUCB(n_arms=0, family=Bernoulli(), *, exploration="log", loglog=0.0, horizon=None, rng=None)

    Pull the arm with the largest upper confidence bound, upper(arm, delta / N).

    Parameters
    ----------
    exploration
        The delta of an arm with N pulls, when t - 1 pulls have been made among K arms:
        "log" is ln t, "plus" is ln(t / N), "moss" is ln y with y = horizon / (K N), and
        "plusplus" is ln(y (1 + ln(y)^2)). A callable gets (t, N), for every arm at every step.
    loglog
        The c in ln t + c ln ln t, for "log" and "plus".
    horizon
        The number of rounds, for "plusplus" and "moss".

    Examples
    --------
    >>> from klucb import KLUCB
    >>> policy = KLUCB(2, rng=0)
    >>> policy.update_many([0, 0, 1], [1, 0, 0])
    >>> policy.select(), policy.indices().round(3)
    (0, array([0.933, 0.75 ]))

    References
    ----------
    Garivier and Cappé 2011; Cappé, Garivier, Maillard, Munos and Stoltz 2013;
    Ménard and Garivier 2017.
    """

    cdef Exploration rule
    cdef object function
    cdef Now now
    cdef Curve* curves
    cdef double per_pull  # 1 / now.t
    cdef bint convex
    cdef bint all_stale

    def __cinit__(self):
        self.timed = True

    def __init__(
        self, n_arms=0, family=BERNOULLI, *, exploration="log", loglog=0.0, horizon=None, rng=None
    ):
        settings = {"exploration": exploration, "loglog": loglog, "horizon": horizon}
        self.setup(n_arms, family, settings, rng)

    def __dealloc__(self):
        free(self.curves)

    def indices(self, candidates=None):
        """Each candidate's index; the largest wins, and an unplayed arm's is inf."""
        return self.report(candidates, score)

    cdef int configure(self, dict settings) except -1:
        name, horizon = settings.get("exploration", "log"), settings.get("horizon")
        self.calls_python = callable(name)
        if not self.calls_python and name not in EXPLORATIONS:
            raise ValueError(f"exploration must be one of {EXPLORATIONS} or callable, got {name!r}")
        self.function = name
        self.rule.kind = CALLABLE if self.calls_python else <Kind><int>EXPLORATIONS.index(name)
        self.rule.loglog = as_number(settings.get("loglog", 0), "loglog", 0, HUGE_INPUT)
        if self.rule.loglog and self.rule.kind > PLUS:
            raise ValueError(f"exploration={name!r} does not use loglog, got {self.rule.loglog}")
        if self.rule.kind in (PLUSPLUS, MOSS):
            if horizon is None:
                raise ValueError(f"exploration={name!r} needs a horizon")
            self.rule.horizon = as_number(horizon, "horizon", 1, HUGE_INPUT)
        elif horizon is not None:
            raise ValueError(f"exploration={name!r} does not use horizon, got {horizon!r}")
        self.convex = not self.bounded and self.traits.quadratic > 0
        return 0

    cdef dict settings(self):
        settings = {"exploration": self.function} if self.rule.kind != LOG else {}
        if self.rule.loglog:
            settings["loglog"] = self.rule.loglog
        if self.rule.horizon:
            settings["horizon"] = self.rule.horizon
        return settings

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

    cdef int score_once(self, Py_ssize_t n) except -1 nogil:
        if self.bounded and not self.calls_python:  # its curves are cheaper than solves
            return False
        score_all(self, n)
        cdef Py_ssize_t i
        for i in range(n if self.unplayed else 0):  # an index that overflows comes second
            if self.arms[self.offered[i]].count:
                self.scores[i] = min(self.scores[i], DBL_MAX)
        return True

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        if self.calls_python:
            score_all(self, n)
            return self.highest_score(n)
        look(self, False)
        solve_stale(self, n)

        # Only an arm whose ceiling reaches the highest floor can win.
        cdef double bar = -INFINITY
        cdef Py_ssize_t i
        for i in range(n):
            bar = max(floor_of(&self.curves[self.offered[i]], self.clock), bar)
            self.scores[i] = ceiling_of(&self.curves[self.offered[i]], self.clock, self.convex)
        bar -= 1e-12 * fabs(bar) if bar < INFINITY else 0
        cdef Match other, best = KLUCB.leaf(self, NOBODY)
        cdef Py_ssize_t first = 0
        for i in range(n):
            if self.scores[i] < bar:
                continue
            other = KLUCB.leaf(self, self.offered[i])
            best = other if best.winner == NOBODY else KLUCB.play(self, &best, &other)
            first = i if best.winner == other.winner else first
        cdef Py_ssize_t rank = below(&self.stream, best.ties)
        while rank and first < n - 1:
            first += 1
            rank -= alike(self, self.offered[first], best.winner)
        return self.offered[first]


cdef inline void set_time(KLUCB self) noexcept nogil:
    if self.now.t != 1 + self.pulls:
        self.now.t = 1 + self.pulls
        self.clock = self.now.log_t = log(self.now.t)
        self.per_pull = 1 / self.now.t
    if self.now.n_arms != self.n_arms:
        self.now.n_arms = self.n_arms
        self.all_touched |= self.rule.horizon > 0


cdef inline void look(KLUCB self, bint replaying) noexcept nogil:
    set_time(self)
    if self.n_touched or self.all_touched:
        self.catch_up(replaying)


cdef void solve(KLUCB self, int arm) noexcept nogil:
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


cdef void uppers(KLUCB self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil:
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


cdef void solve_block(KLUCB self, const int* arms, Py_ssize_t n) noexcept nogil:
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


cdef void solve_stale(KLUCB self, Py_ssize_t n) noexcept nogil:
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


cdef inline bint still_leads(KLUCB self) noexcept nogil:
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


cdef inline bint has_lost(KLUCB self, int rival) noexcept nogil:
    """A proof without a solve that the leader, whose curve is out of date, loses to the rival."""
    cdef const Arm* entry = &self.arms[self.leader]
    if self.bounded or self.curves[self.leader].clock <= self.clock or entry.count == 0:
        return False
    return self.curves[rival].clock <= self.clock and curves.surely_falls_short(
        &self.traits, entry.mean, entry.count,
        delta(&self.rule, leading_term(&self.rule, &self.now, entry.count)),
        floor_of(&self.curves[rival], self.clock),
    )


cdef bint race(KLUCB self, int a, int b, Match* match) noexcept nogil:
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


cdef int score(Policy policy, Py_ssize_t n) except -1 nogil:
    return score_all(<KLUCB>policy, n)


cdef int score_all(KLUCB self, Py_ssize_t n) except -1 nogil:
    """The textbook index of each offered arm."""
    cdef double count, level, root
    cdef const Support* sample
    cdef Py_ssize_t i
    set_time(self)
    for i in range(n):
        count = self.arms[self.offered[i]].count
        if count == 0:
            level = INFINITY
        elif self.calls_python:
            level = call_exploration(self, count)
        else:
            level = delta(&self.rule, leading_term(&self.rule, &self.now, count))
        self.scores[i] = level / count
    if self.bounded:
        for i in range(n):
            sample, root = &self.samples[self.offered[i]].support, -1
            self.scores[i] = support.end_of(
                sample, 1, support.bound(sample, 1, self.scores[i], &root)
            )
    else:
        for i in range((n + BLOCK - 1) // BLOCK):
            uppers(
                self, self.offered + i * BLOCK, min(<Py_ssize_t>BLOCK, n - i * BLOCK),
                self.scores + i * BLOCK,
            )
    for i in range(n if self.unplayed else 0):
        if self.arms[self.offered[i]].count == 0:
            self.scores[i] = INFINITY
    return 0


cdef double call_exploration(KLUCB self, double count) except -1 with gil:
    level = self.function(self.now.t, count)
    return max(as_number(level, "exploration(t, N)", -INFINITY, INFINITY), 0.0)
