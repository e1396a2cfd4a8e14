# Draws an arm in proportion to its score, and so knows the propensity.


@cython.final
@cython.internal
cdef class Categorical(Search):
    """The share `floor` of the probability is spread evenly, whatever the scores.

    The arm with the best mean must score 1, and the others' scores must not rise with that mean.
    """

    cdef double floor
    # In a long run.
    cdef Skip skip
    cdef double rival_share  # at least the probability that the leader is not drawn
    cdef double most_mean  # past it, that bound is worth tightening

    def __init__(self, rule, double floor):
        Search.__init__(self, rule)
        self.floor, self.knows_propensities = floor, True

    cdef double spread(self, Py_ssize_t n) noexcept nogil:
        """Mix the floor into n scores, and give their sum."""
        cdef double total = sum_of(self.scores, n)
        if self.floor == 0:
            return total
        cdef double even = self.floor / n, kept = (1 - self.floor) / total
        cdef Py_ssize_t i
        for i in range(n):
            self.scores[i] = even + kept * self.scores[i]
        return sum_of(self.scores, n)

    cdef void to_propensities(self, Py_ssize_t n) noexcept nogil:
        cdef double total = self.spread(n)
        cdef Py_ssize_t i
        for i in range(n):
            self.scores[i] /= total

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        self.rule.score(arms, n, self.scores, stream)
        return arms[draw_place(self, n, stream, propensity)]

    cdef int among_marked(
        self, const int* arms, Py_ssize_t n, Py_ssize_t marked, Stream* stream, double* propensity
    ) except -1 nogil:
        return arms[draw_place(self, n, stream, propensity)]

    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil:
        """Weighs the arms once, and looks each draw up in the running sum."""
        cdef double* sums = self.scores
        cdef Py_ssize_t i, block
        self.rule.score(arms, n, sums, stream)
        cdef double total = self.spread(n)
        for i in range(1, n):
            sums[i] += sums[i - 1]
        while n > 1 and sums[n - 2] == total:  # rounding must not reach an arm with no weight
            n -= 1
        while size > 0:
            block = min(size, <Py_ssize_t>BLOCK)
            look_up(sums, n, stream, block, out)
            for i in range(block):
                out[i] = arms[out[i]]
            out, size = out + block, size - block
            spend(self, block)
        return 0

    cdef int fast_forward(
        self, const int* arms, Stream* stream, SafeRounds* safe
    ) except -1 nogil:
        """Only in the share `rival_share` of the rounds are the arms weighed at all."""
        if not has_ended(&self.skip, self.table, safe):
            if is_resting(&self.skip) or not (bound_holds(self) or bound_rival_share(self, arms)):
                return Search.fast_forward(self, arms, stream, safe)
            if start_skip(&self.skip, self.table, stream, safe):
                return 0
        cdef double target = weigh_rivals(self, arms) * self.rival_share * uniform(stream)
        cdef Py_ssize_t arm
        for arm in range(self.table.n_arms):
            target -= self.scores[arm]
            if target < 0:
                safe.arm = arm
                return 0
        safe.arm = self.skip.leader
        return 0


cdef inline double weigh_rivals(Categorical self, const int* arms) except -1 nogil:
    """Score all arms, and give the sum. The leader's score is then set to 0."""
    self.rule.score(arms, self.table.n_arms, self.scores, NULL)
    cdef double total = self.spread(self.table.n_arms)
    self.scores[self.skip.leader] = 0
    return total


cdef inline bint bound_holds(Categorical self) noexcept nogil:
    cdef double mean = self.table.arms[self.skip.leader].mean
    return self.rival_share > 0 and mean <= self.most_mean and skip_holds(&self.skip, self.table)


cdef int bound_rival_share(Categorical self, const int* arms) except -1 nogil:
    """Weigh the arms as if the best mean were a little lower, and any discount further on.

    Gives whether skipping then pays.
    """
    self.skip.leader = best_arm(self.table)
    cdef Arm* entry = &self.table.arms[self.skip.leader]
    cdef double mean = entry.mean, scale = self.table.scale
    cdef double slack = leeway(self.model, count_of(self.table, self.skip.leader), mean)
    self.skip.least_mean, self.most_mean = max(mean - slack, self.table.low), mean + 2 * slack
    self.skip.least_scale = scale * fade_ahead(self.model, 16)
    entry.mean, self.table.scale = self.skip.least_mean, self.skip.least_scale
    cdef double total = weigh_rivals(self, arms)
    entry.mean, self.table.scale = mean, scale
    clear_touched(self.table)
    self.rival_share = (1 + 1e-9) * sum_of(self.scores, self.table.n_arms) / total + 1e-300
    if self.rival_share > (0.3 if keeps_forgetting(self.model) else 0.45):
        self.rival_share = 0
        back_off(&self.skip, self.table)
        return False
    self.skip.hazard = -log1p(-self.rival_share)
    return True


cdef inline void look_up(
    const double* sums, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* places
) noexcept nogil:
    """Draw places by their running sums. The bisections go in step, so that none waits."""
    cdef double[BLOCK] targets
    cdef Py_ssize_t i, half
    for i in range(size):
        targets[i], places[i] = sums[n - 1] * uniform(stream), 0
    while n > 1:
        half = n >> 1
        for i in range(size):
            places[i] += half * (sums[places[i] + half - 1] <= targets[i])
        n -= half


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i]
    return total


cdef inline Py_ssize_t draw_place(
    Categorical self, Py_ssize_t n, Stream* stream, double* propensity
) noexcept nogil:
    cdef double total = self.spread(n)
    cdef double target = total * uniform(stream), passed = self.scores[0]
    cdef Py_ssize_t i = 0
    while passed <= target and passed < total:
        i += 1
        passed += self.scores[i]
    propensity[0] = self.scores[i] / total
    return i
