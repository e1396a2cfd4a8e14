# Finds a largest upper(arm, delta / N) without computing them all.
#
# Such an index only rises with the clock, ln t, until the arm is pulled. So a match of the
# tournament can say until when its winner is certain, and time replays only those that expire.


@cython.final
@cython.internal
cdef class Kinetic(Tournament):
    cdef Exploration exploration
    cdef Now now
    cdef double per_pull  # the slope of the clock in t
    cdef Py_ssize_t n_enabled  # when `now` was set
    cdef Curve* curves
    cdef bint convex  # a curve can be
    cdef bint all_stale

    def __init__(self, rule, Exploration exploration not None):
        Search.__init__(self, rule)
        self.exploration, self.timed, self.convex = exploration, True, self.model.convex
        self.now.prior = &self.table.prior
        self.ranks_by_scores = self.model.vectorised  # otherwise curves are cheaper than solves

    def __dealloc__(self):
        release(self.curves)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        reserve(&self.curves, n_arms)
        return Tournament.grow(self, n_arms)

    cdef void forget(self, int arm) noexcept nogil:
        self.curves[arm].clock = INFINITY

    cdef void forget_all(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.table.n_arms):
            self.curves[arm].clock = INFINITY
        self.all_stale, self.convex = True, self.model.convex

    cdef Match leaf(self, int arm) noexcept nogil:
        return Match(arm, 1, -INFINITY, INFINITY, 0)

    cdef void play(self, Match* a, const Match* b) noexcept nogil:
        """`lower` and `upper` are the clock times between which the winner is certain."""
        cdef Dominance order = dominance(self.model, a.winner, b.winner)
        cdef bint b_wins = order == SECOND
        a.lower, a.upper = max(a.lower, b.lower), min(a.upper, b.upper)
        if order == NEITHER:
            b_wins = race(self, a.winner, b.winner, a)
        take_winner(a, b, b_wins, order == ALIKE)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        if only_leader_pulled(self):
            self.forget(self.leader)
            if still_leads(self):
                return self.leader
        look(self, True)
        if self.all_stale:
            solve_stale(self, self.table.roster, self.table.n_listed)
            self.all_stale = False
        cdef Match final, rest = outcome(self, 1)
        if leader_available(self) and (rest.winner == NOBODY or still_leads(self)):
            return self.leader
        if leader_available(self) and not has_lost(self, rest.winner):
            final = self.leaf(self.leader)
            self.play(&final, &rest)
            if final.ties > rest.ties:
                self.unseat_leader()
                rest = outcome(self, 1)
            elif final.winner == self.leader:
                return self.leader
        return rest.winner if rest.ties == 1 else self.tied_arm(1, below(stream, rest.ties))

    cdef void prove_lead(self, const int* arms, SafeRounds* safe) noexcept nogil:
        cdef double t = 1 + self.table.pulls
        if t > 1.002 * self.now.t:
            look(self, True)
        cdef Match rest = outcome(self, 1)
        if rest.winner == NOBODY or self.curves[rest.winner].clock > self.clock or t < self.now.t:
            return
        cdef const Curve* rival = &self.curves[rest.winner]
        cdef const Arm* entry = &self.table.arms[self.leader]
        cdef double clock = self.clock + (t - self.now.t) * self.per_pull  # at least ln t
        cdef double count = entry.count, variance = self.model.variance_at(entry.mean)

        # Guess how far the mean could fall, in rewards, and how much of that a round takes away.
        cdef double gain = rough_gain(
            self.model, entry.mean, self.exploration.at_least(&self.now, t, count) / count
        )
        cdef double margin = count * (entry.mean + gain - ceiling_of(rival, clock, self.convex))
        cdef double drift = gain + rival.slope * count * self.per_pull
        cdef double rounds = worthwhile_rounds(margin, drift, variance, count)
        if self.table.n_arms > rounds:  # too few to repay looking past the matches that expire
            rounds = min(rounds, (rest.upper - clock) * self.now.t)
        cdef double least_mean
        while rounds >= SHORTEST_LEAD:
            rounds = <int64_t>rounds
            least_mean = self.model.mean_reaching(
                self.exploration.at_least(&self.now, t + rounds, count + rounds) / (count + rounds),
                highest_ceiling(self, 1, clock + rounds * self.per_pull),
            )
            if count * (entry.mean - least_mean) > 0.15 * margin:
                safe.rounds, safe.least_mean = <int64_t>rounds, least_mean
                return
            rounds *= 0.25  # a steeper rival was close behind

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        look(self, False)
        solve_stale(self, arms, n)

        # Only an arm whose ceiling reaches every lower parabola can win.
        cdef double threshold = -INFINITY, clock = self.clock
        cdef double* ceilings = self.scores
        cdef Curve curve
        cdef Py_ssize_t i
        for i in range(n):
            curve = self.curves[arms[i]]
            threshold = max(least_of(&curve, clock), threshold)
            ceilings[i] = ceiling_of(&curve, clock, self.convex)
        threshold -= 1e-12 * fabs(threshold) if threshold < INFINITY else 0
        cdef Match other, best = self.leaf(NOBODY)
        cdef Py_ssize_t first = 0
        for i in range(n):
            if ceilings[i] < threshold:
                continue
            other = self.leaf(arms[i])
            if best.winner == NOBODY:
                best = other
            else:
                self.play(&best, &other)
            first = i if best.winner == other.winner else first
        cdef Py_ssize_t rank = below(stream, best.ties)
        while rank and first < n - 1:
            first += 1
            rank -= dominance(self.model, arms[first], best.winner) == ALIKE
        return arms[first]


cdef inline void look(Kinetic self, bint replaying) noexcept nogil:
    """Take in the time, and what has happened to the arms."""
    cdef double breadth, t = 1 + self.table.pulls
    # A step back voids every match, so one that is only rounding is not taken.
    if not (1 - 1e-14) * self.now.t <= t <= self.now.t:
        self.now.t, self.per_pull = t, 1 / t
        self.clock = self.now.log_t = log(t)
    if self.n_enabled != self.table.n_enabled:
        self.n_enabled = self.table.n_enabled
        breadth = self.exploration.breadth(self.n_enabled)
        self.table.all_touched |= breadth != self.now.n_arms
        self.now.n_arms = breadth
    if self.table.n_touched or self.table.all_touched:
        self.catch_up(replaying)


cdef inline void set_curve(Kinetic self, int arm, Growth growth, const Level* level) noexcept nogil:
    self.convex |= level.lasts < INFINITY
    self.curves[arm] = on_the_clock(growth, level, self.table.arms[arm].count, self.clock)


cdef void solve_curve(Kinetic self, int arm) noexcept nogil:
    """Bring a played arm's curve up to the present."""
    cdef double count = self.table.arms[arm].count
    cdef Level level = self.exploration.level(&self.now, count)
    set_curve(self, arm, self.model.growth(arm, level.delta / count), &level)


cdef void solve_block(Kinetic self, const int* arms, Py_ssize_t n) noexcept nogil:
    cdef Level[BLOCK] levels
    cdef Growth[BLOCK] growths
    cdef double[BLOCK] d
    cdef Py_ssize_t i
    for i in range(n):
        levels[i] = self.exploration.level(&self.now, self.table.arms[arms[i]].count)
        d[i] = levels[i].delta / self.table.arms[arms[i]].count
    self.model.growths(arms, n, d, growths)
    for i in range(n):
        set_curve(self, arms[i], growths[i], &levels[i])


cdef void solve_stale(Kinetic self, const int* arms, Py_ssize_t n) noexcept nogil:
    """Give each played one of these arms a curve."""
    cdef int[BLOCK] stale
    cdef const Curve* curves = self.curves
    cdef double clock = self.clock
    cdef Py_ssize_t i, size = 0
    for i in range(n):
        if curves[arms[i]].clock > clock and self.table.arms[arms[i]].count:
            stale[size] = arms[i]
            size += 1
            if size == BLOCK:
                solve_block(self, stale, size)
                size = 0
    if size == 1:
        solve_curve(self, stale[0])
    elif size:
        solve_block(self, stale, size)


cdef inline bint still_leads(Kinetic self) noexcept nogil:
    """A proof without logarithms that the leader beats the best of the rest."""
    cdef const Match* rest = &self.nodes[1]
    cdef double count = self.table.arms[self.leader].count, t = 1 + self.table.pulls
    cdef double latest = self.clock + (t - self.now.t) * self.per_pull  # at least ln t
    if rest.ties <= 0 or t < self.now.t or count == 0:
        return False
    if not (rest.lower <= self.clock and latest <= rest.upper):
        return False
    return self.curves[rest.winner].clock <= self.clock and self.model.surely_reaches(
        self.leader, self.exploration.at_least(&self.now, t, count),
        ceiling_of(&self.curves[rest.winner], latest, self.convex),
    )


cdef double highest_ceiling(Kinetic self, Py_ssize_t node, double until) noexcept nogil:
    """A ceiling on all indices in a subtree whose matches hold, from now until a later clock."""
    cdef Match match = outcome(self, node)
    if match.winner == NOBODY:
        return -INFINITY
    if match.upper < until:
        return max(
            highest_ceiling(self, 2 * node, until), highest_ceiling(self, 2 * node + 1, until)
        )
    if self.curves[match.winner].clock > self.clock:
        solve_curve(self, match.winner)
    return ceiling_of(&self.curves[match.winner], until, self.convex)


cdef inline bint has_lost(Kinetic self, int rival) noexcept nogil:
    """A proof without a solve that the leader, whose curve is out of date, loses to the rival."""
    cdef double count = self.table.arms[self.leader].count
    if self.curves[self.leader].clock <= self.clock or count == 0:
        return False
    return self.curves[rival].clock <= self.clock and self.model.surely_falls_short(
        self.leader, self.exploration.level(&self.now, count).delta,
        least_of(&self.curves[rival], self.clock),
    )


cdef bint race(Kinetic self, int a, int b, Match* match) noexcept nogil:
    """Whether b's index is above a's. Narrows the match to the time that this is certain."""
    cdef double clock = self.clock
    cdef const Arm* arms = self.table.arms
    cdef Curve* first = &self.curves[a]
    cdef Curve* second = &self.curves[b]
    cdef double a_leads, b_leads
    cdef bint b_wins
    if first.clock > clock:
        solve_curve(self, a)
    if second.clock > clock:
        solve_curve(self, b)
    while True:
        a_leads = least_of(first, clock) - ceiling_of(second, clock, self.convex)
        b_leads = least_of(second, clock) - ceiling_of(first, clock, self.convex)
        b_wins = b_leads > 0
        if (a_leads > 0) | b_wins:
            break
        if first.clock == second.clock == clock or stands_still(first) and stands_still(second):
            # The indices round to one number. Decide as dominance would.
            a_leads = b_leads = 0
            b_wins = arms[b].count < arms[a].count or (
                arms[b].count == arms[a].count and arms[b].mean > arms[a].mean
            )
            break
        solve_curve(self, a if first.clock < second.clock else b)

    cdef Curve* winner = second if b_wins else first
    cdef Curve* loser = first if b_wins else second
    match.lower = clock
    if winner.index < self.model.family.high:
        match.upper = min(
            match.upper,
            clock + lead_lasts(winner, loser, b_leads if b_wins else a_leads, clock, self.convex),
        )
    return b_wins
