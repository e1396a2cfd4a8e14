# Finds the largest posterior draw, with the same law, but without drawing for every arm.
#
# Set a threshold that the winner will very likely clear. An outsider is an arm that seldom does:
# its tail lies under an exponential of small mass, so it is called only that often, and a call is
# one step of rejection sampling. Only when nobody clears the threshold are all arms drawn, given
# that.


cdef struct Tail:
    int arm
    Density density
    double scale  # of the table, for that density
    Tangent line  # at the threshold
    double hazard


cdef enum:
    MANY = 48  # arms and pulls of a batch, to repay the densities


cdef struct Best:
    int arm
    double draw


@cython.final
@cython.internal
cdef class Rejection(Search):
    cdef Posteriors posteriors
    cdef Point threshold
    cdef Tail* tails
    cdef double* sums  # of their hazards
    cdef int* favourites  # the arms that are drawn outright
    cdef Py_ssize_t n_tails, n_favourites
    cdef double lift  # of the lines, so that they hold until the wait's least scale
    # In a long run.
    cdef Skip skip
    cdef double leader_mass  # at least the mass of the leader's tail below the threshold
    cdef double least_count  # for which that holds
    cdef double most_mean, most_count  # past either, the threshold is worth raising

    def __init__(self, rule, Posteriors posteriors not None):
        Search.__init__(self, rule)
        self.posteriors = posteriors

    def __dealloc__(self):
        release(self.tails)
        release(self.sums)
        release(self.favourites)

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        self.posteriors.draw(arms, n, self.scores, stream, only_best=True)
        return arms[highest(self.scores, n, stream)]

    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil:
        if min(n, size) < MANY or not set_threshold_by_trial(self, arms, n, stream):
            return Search.draw_many(self, arms, n, stream, size, out)
        cdef Py_ssize_t i, at
        cdef Best best, favourite
        make_room(self, n)
        self.n_tails = self.n_favourites = self.most_count = 0
        set_span(self, 1)
        for i in range(n):
            self.favourites[self.n_favourites] = arms[i]
            if bound_tail(self, &self.tails[self.n_tails], arms[i], 0.1):
                self.n_tails += 1
            else:
                self.n_favourites += 1
        add_hazards(self)

        for i in range(size):
            best = sample_tails(self, exponential(stream), stream)
            favourite = Best(NOBODY, -INFINITY)
            if self.n_favourites:
                self.posteriors.draw(self.favourites, self.n_favourites, self.scores, stream)
                at = highest(self.scores, self.n_favourites, stream)
                favourite = Best(self.favourites[at], self.scores[at])
            if best.arm == NOBODY and favourite.draw <= self.threshold.draw:
                best = best_below_threshold(self, stream)
                spend(self, n)
            out[i] = best.arm if best.draw > favourite.draw else favourite.arm
            spend(self, 100 + self.n_favourites)
        return 0

    cdef int fast_forward(
        self, const int* arms, Stream* stream, FastForward* forward
    ) except -1 nogil:
        """All but the leader are outsiders, and the leader seldom falls below the threshold."""
        if not has_ended(&self.skip, self.table, forward):
            if is_resting(&self.skip) or not (keep_threshold(self) or follow_leader(self)):
                return Search.fast_forward(self, arms, stream, forward)
            if start_skip(&self.skip, self.table, stream, forward):
                return 0
        forward.arm = play_event(self, stream)
        return 0


cdef int make_room(Rejection self, Py_ssize_t n) except -1 nogil:
    reserve(&self.tails, n)
    reserve(&self.sums, n)
    reserve(&self.favourites, n)
    return 0


cdef inline void set_span(Rejection self, double fade) noexcept nogil:
    """Let tails be bounded until a discount has shrunk the counts by this factor.

    At any time until then, a posterior's density is at most 1 / fade times its last one.
    """
    self.skip.least_scale, self.lift = self.table.scale * fade, -log(fade)


cdef inline bint bound_tail(
    Rejection self, Tail* tail, int arm, double most
) noexcept nogil:
    """Work out an arm's hazard, if its tail's mass is at most this."""
    tail.arm, tail.scale = arm, self.skip.least_scale
    tail.density = self.posteriors.density_of(arm, tail.scale)
    tail.line = tangent(&tail.density, &self.threshold)
    tail.line.height += self.lift
    cdef double mass = mass_beyond(tail.line)
    if not (tail.line.slope < 0 and mass <= most and tail.density.constant < INFINITY):
        return False
    tail.hazard = -log1p(-mass)
    return True


cdef inline double add_hazards(Rejection self) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(self.n_tails):
        total += self.tails[i].hazard
        self.sums[i] = total
    return total


cdef inline Py_ssize_t first_above(const double* sums, Py_ssize_t n, double target) noexcept nogil:
    """The first of n rising sums that exceeds the target, or else the last."""
    cdef Py_ssize_t half, at = 0
    while n > 1:
        half = n >> 1
        at += half * (sums[at + half - 1] <= target)
        n -= half
    return at


cdef inline bint clears(
    const Density* density, const Point* threshold, Tangent line, Stream* stream, double* draw
) noexcept nogil:
    """Propose a draw from under the tangent, and tell whether it is accepted."""
    cdef double fall = exponential(stream)
    cdef Point proposal = point(density.form, threshold.place - fall / line.slope)
    draw[0] = proposal.draw
    return exponential(stream) > line.height - fall - tangent(density, &proposal).height


cdef inline Best sample_tails(Rejection self, double position, Stream* stream) noexcept nogil:
    """The best that clears the threshold. `position` is the first event among the hazards."""
    cdef Best best = Best(NOBODY, -INFINITY)
    cdef Tail* tail
    cdef Py_ssize_t at
    cdef double draw
    while self.n_tails and position < self.sums[self.n_tails - 1]:
        at = first_above(self.sums, self.n_tails, position)
        tail = &self.tails[at]
        if tail.scale != self.table.scale:
            tail.scale = self.table.scale
            tail.density = self.posteriors.density_of(tail.arm, tail.scale)
        if clears(&tail.density, &self.threshold, tail.line, stream, &draw):
            if draw > best.draw:
                best = Best(tail.arm, draw)
        position = self.sums[at] + exponential(stream)
    return best


cdef Best best_below_threshold(Rejection self, Stream* stream) noexcept nogil:
    """The best outsider, given that none clears the threshold."""
    cdef int* arms = self.favourites + self.n_favourites
    cdef Py_ssize_t i
    if self.n_tails == 0:
        return Best(NOBODY, -INFINITY)
    for i in range(self.n_tails):
        arms[i] = self.tails[i].arm
    self.posteriors.draw(arms, self.n_tails, self.scores, stream)
    for i in range(self.n_tails):
        while self.scores[i] > self.threshold.draw:
            self.posteriors.draw(&arms[i], 1, &self.scores[i], stream)
    i = highest(self.scores, self.n_tails, stream)
    return Best(arms[i], self.scores[i])


cdef bint set_threshold_by_trial(
    Rejection self, const int* arms, Py_ssize_t n, Stream* stream
) noexcept nogil:
    """Put the threshold where about log2 n arms clear it, so that nobody does once in n rounds."""
    cdef double[32] top
    cdef Py_ssize_t i, at, last = <Py_ssize_t>(1.44 * log(n)) - 3
    self.posteriors.draw(arms, n, self.scores, stream)
    for i in range(last + 1):
        top[i] = -INFINITY
    for i in range(n):
        at = last + 1
        while at and top[at - 1] < self.scores[i]:
            top[at] = top[at - 1]
            at -= 1
        top[at] = self.scores[i]
    cdef double place = top[last]
    if self.posteriors.form != NORMAL:
        if not 1e-100 < place < 1e100:
            return False
        place = log(place)
    self.threshold = point(self.posteriors.form, place)
    return True


cdef inline bint keep_threshold(Rejection self) noexcept nogil:
    """Take in the rivals' pulls, if the threshold still suits the leader."""
    cdef int arm, leader = self.skip.leader
    cdef Py_ssize_t i
    if self.table.all_touched or self.table.arms[leader].mean > self.most_mean:
        return False
    if not self.least_count <= count_of(self.table, leader) < self.most_count:
        return False
    if not stays_up(self.table, leader, self.skip.least_mean, self.skip.least_scale):
        return False
    if only_changed(self.table, leader):
        return True
    for i in range(self.table.n_touched):
        arm = self.table.touched[i]
        if arm != leader and not bound_tail(self, &self.tails[arm - (arm > leader)], arm, 0.7):
            return False
    clear_touched(self.table)
    self.skip.hazard = add_hazards(self) - log1p(-self.leader_mass)
    return True


cdef int follow_leader(Rejection self) except -1 nogil:
    """Put the threshold under the leader's usual draws. Gives whether waiting then pays."""
    cdef int arm, leader = best_arm(self.table)
    cdef double count = count_of(self.table, leader), mean = self.table.arms[leader].mean
    cdef double slack = leeway(self.model, count, mean) + 1e-14 * fabs(mean)
    # While it is pulled, its count can fall only to the most that a discount keeps.
    self.least_count = min(count, 1 / self.model.fading)
    if keeps_forgetting(self.model):  # a rival's pull then costs it a little
        self.least_count *= 0.95
    cdef Density worst = self.posteriors.worst_density(self.least_count, mean - slack)
    cdef Tangent line
    self.most_count = self.n_favourites = 0
    back_off(&self.skip)
    if not is_bell_shaped(&worst):
        return False
    self.threshold = point(worst.form, place_below_mode(&worst, 2))
    line = tangent(&worst, &self.threshold)
    self.leader_mass = 1.05 * mass_beyond(line)
    if not (line.slope > 0 and self.leader_mass < 0.5):
        return False

    make_room(self, self.table.n_arms)
    self.n_tails = self.table.n_arms - 1
    set_span(self, fade_ahead(self.model, 16))
    for arm in range(<int>self.table.n_arms):
        if arm != leader and not bound_tail(self, &self.tails[arm - (arm > leader)], arm, 0.7):
            return False
    clear_touched(self.table)
    self.skip.hazard = add_hazards(self) - log1p(-self.leader_mass)
    if self.skip.hazard > 1 + 0.05 * self.table.n_arms:
        return False
    self.skip.leader, self.skip.least_mean, self.skip.rest = leader, mean - slack, 0
    self.most_mean, self.most_count = mean + 2 * slack, 1.3 * count
    return True


cdef inline int play_event(Rejection self, Stream* stream) noexcept nogil:
    """The winner of a round in which somebody is called. The leader's hazard comes last."""
    cdef int leader = self.skip.leader
    cdef double draw, rivals = self.sums[self.n_tails - 1] if self.n_tails else 0
    cdef Best best = sample_tails(self, self.skip.position, stream)
    cdef Density density
    cdef Tangent line
    if self.skip.position >= rivals or uniform(stream) < self.leader_mass:
        density = self.posteriors.density_of(leader, self.table.scale)
        line = tangent(&density, &self.threshold)
        if uniform(stream) * self.leader_mass < mass_beyond(line) and clears(
            &density, &self.threshold, line, stream, &draw
        ):
            if best.arm == NOBODY:
                best = best_below_threshold(self, stream)
            return best.arm if best.draw > draw else leader
    if best.arm == NOBODY:
        return leader
    draw = -INFINITY
    while draw < self.threshold.draw:
        self.posteriors.draw(&leader, 1, &draw, stream)
    return best.arm if best.draw > draw else leader
