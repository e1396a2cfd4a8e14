# Thompson's search: tails.pxi's rejection sampling, for steps, for batches and for long runs.

cdef enum:
    MANY = 48  # arms and pulls of a batch, to repay the densities
    VERY_MANY = 256  # arms, to repay keeping them from step to step
    SETUP = 24  # scans cost as much as setting up the tails


@cython.final
@cython.internal
cdef class Rejection(Search):
    cdef Posteriors posteriors
    # From step to step.
    cdef TailSampler kept  # by arm
    cdef Py_ssize_t steps_left  # until its threshold is set afresh; 0 if it has none
    cdef int scans  # in a row, with few arms changed between them
    # In a batch or a long run.
    cdef TailSampler sampler
    cdef Skip skip
    cdef double leader_mass  # at least the mass of the leader's tail below the threshold
    cdef double least_count  # for which that holds
    cdef double most_mean, most_count  # past either, the threshold is worth raising

    def __init__(self, rule, Posteriors posteriors not None):
        Search.__init__(self, rule)
        self.posteriors, self.tracks = posteriors, not self.model.fading
        self.kept, self.sampler = TailSampler(posteriors), TailSampler(posteriors)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        cdef Table* table = self.table
        cdef int arm
        if not self.tracks or table.n_available < VERY_MANY or table.n_unplayed:
            return NOBODY
        if table.all_touched or 32 * table.n_touched > table.n_arms:
            self.steps_left = self.scans = 0
        if table.n_arms > self.kept.size:
            self.steps_left = 0
        if self.steps_left:
            for arm in table.touched[:table.n_touched]:
                self.kept.remove(arm, arm)
                if is_available(table, arm):
                    self.kept.add(arm, arm)
                self.kept.add_up_above(arm)
        clear_touched(table)
        self.most_count = 0  # a long run's threshold has missed those changes
        if not (self.steps_left or keep_tails(self, stream)):
            return NOBODY
        arm = self.kept.winner(stream)
        self.steps_left = 0 if self.kept.missed else self.steps_left - 1
        return arm

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        self.posteriors.draw(arms, n, self.scores, stream, only_best=True)
        return arms[highest(self.scores, n, stream)]

    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        if min(n, size) < MANY:
            return Search.draw_many(self, arms, n, stream, size, out)
        self.most_count = 0
        self.sampler.clear(n, 1)
        if not self.sampler.try_threshold(arms, n, stream):
            return Search.draw_many(self, arms, n, stream, size, out)
        for i in range(n):
            self.sampler.add(i, arms[i])
        self.sampler.add_up()
        for i in range(size):
            out[i] = self.sampler.winner(stream)
            spend(self, 100 + self.sampler.n_favourites + n * self.sampler.missed)
        return 0

    cdef int fast_forward(
        self, const int* arms, Stream* stream, SafeRounds* safe
    ) except -1 nogil:
        """All but the leader are tails, and the leader seldom falls below the threshold."""
        if not has_ended(&self.skip, self.table, safe):
            if is_resting(&self.skip) or not (keep_threshold(self) or follow_leader(self)):
                return Search.fast_forward(self, arms, stream, safe)
            if start_skip(&self.skip, self.table, stream, safe):
                return 0
        safe.arm = play_event(self, stream)
        return 0


cdef bint keep_tails(Rejection self, Stream* stream) except -1 nogil:
    """Set up the tails for the next steps, once scans have cost as much. Tells whether it did."""
    self.scans += 1
    if self.scans < SETUP:
        return False
    self.scans = 0
    self.kept.clear(self.table.n_arms + self.table.n_arms // 8, 1)  # with room for new arms
    cdef int arm, n = <int>list_available(self.table, self.kept.favourites)
    if not self.kept.try_threshold(self.kept.favourites, n, stream):
        return False
    for arm in range(<int>self.table.n_arms):
        if is_available(self.table, arm):
            self.kept.add(arm, arm)
    self.kept.add_up()
    self.steps_left = 2 * n
    return True


cdef inline void take_changes(Rejection self) noexcept nogil:
    """A long run has taken in the arms' changes, which the kept tails then miss."""
    clear_touched(self.table)
    self.steps_left = self.scans = 0


cdef inline bint keep_threshold(Rejection self) noexcept nogil:
    """Take in the rivals' pulls, if the threshold still suits the leader."""
    cdef int arm, leader = self.skip.leader
    if self.table.all_touched or self.table.arms[leader].mean > self.most_mean:
        return False
    if not self.least_count <= count_of(self.table, leader) < self.most_count:
        return False
    if not stays_up(self.table, leader, self.skip.least_mean, self.skip.least_scale):
        return False
    if only_changed(self.table, leader):
        return True
    for arm in self.table.touched[:self.table.n_touched]:
        if arm != leader:
            if arm >= self.sampler.size or not self.sampler.bound(arm, arm, 0.7):
                return False
            self.sampler.add_up_above(arm)
    take_changes(self)
    self.skip.hazard = self.sampler.hazards[1] - log1p(-self.leader_mass)
    return True


cdef int follow_leader(Rejection self) except -1 nogil:
    """Put the threshold under the leader's usual draws. Gives whether skipping then pays."""
    cdef int arm, leader = best_arm(self.table)
    cdef double count = count_of(self.table, leader), mean = self.table.arms[leader].mean
    cdef double slack = leeway(self.model, count, mean) + 1e-14 * fabs(mean)
    # While it is pulled, its count can fall only to the most that a discount keeps.
    self.least_count = min(count, 1 / self.model.fading)
    if keeps_forgetting(self.model):  # a rival's pull then costs it a little
        self.least_count *= 0.95
    cdef Density worst = self.posteriors.worst_density(self.least_count, mean - slack)
    self.most_count = 0
    back_off(&self.skip, self.table)
    if not is_bell_shaped(&worst):
        return False
    self.sampler.threshold = point(worst.form, place_below_mode(&worst, 2))
    cdef Tangent line = tangent(&worst, &self.sampler.threshold)
    self.leader_mass = 1.05 * mass_beyond(line)
    if not (line.slope > 0 and self.leader_mass < 0.5):
        return False

    self.sampler.clear(self.table.n_arms, fade_ahead(self.model, 16))
    for arm in range(<int>self.table.n_arms):
        if arm != leader and not self.sampler.bound(arm, arm, 0.7):
            return False
    self.sampler.add_up()
    self.skip.hazard = self.sampler.hazards[1] - log1p(-self.leader_mass)
    if self.skip.hazard > min(1 + 0.05 * self.table.n_arms, 20.0):  # kept tails have about as much
        return False
    take_changes(self)
    self.skip.leader, self.skip.least_mean, self.skip.rest = leader, mean - slack, 0
    self.skip.least_scale = self.sampler.least_scale
    self.most_mean, self.most_count = mean + 2 * slack, 1.3 * count
    return True


cdef inline int play_event(Rejection self, Stream* stream) noexcept nogil:
    """The winner of a round in which somebody is called. The leader's hazard comes last."""
    cdef int leader = self.skip.leader
    cdef const Point* threshold = &self.sampler.threshold
    cdef Best best = self.sampler.best_above(self.skip.position, stream)
    cdef Density density
    cdef Tangent line
    cdef double draw
    if self.skip.position >= self.sampler.hazards[1] or uniform(stream) < self.leader_mass:
        density = self.posteriors.density_of(leader, self.table.scale)
        line = tangent(&density, threshold)
        if uniform(stream) * self.leader_mass < mass_beyond(line) and clears(
            &density, threshold, line, stream, &draw
        ):
            if best.arm == NOBODY:
                best = self.sampler.best_below(stream)
            return best.arm if best.draw > draw else leader
    if best.arm == NOBODY:
        return leader
    draw = -INFINITY
    while draw < threshold.draw:
        self.posteriors.draw(&leader, 1, &draw, stream)
    return best.arm if best.draw > draw else leader
