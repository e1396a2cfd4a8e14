# Finds a largest upper(arm, delta / N) when a discount moves every index in every round.
#
# An index only rises as its arm's count fades and t grows. So its value a little later is a ceiling
# until then, and only the arms whose ceilings reach one true index are looked at.


@cython.final
@cython.internal
cdef class Ceilings(Search):
    cdef Exploration exploration
    cdef MaxTree tree
    cdef int* listed
    cdef int latest  # winner
    cdef int leader  # the last arm to win twice in a row. It has no ceiling, as it keeps changing
    # The ceilings hold from `first` to `last`, while the table's scale is at least `least_scale`.
    cdef Now first, last
    cdef double least_scale
    cdef double span  # the relative change in t and in the scale that this allows
    cdef Py_ssize_t scored  # since they were set

    def __init__(self, rule, Exploration exploration not None):
        Search.__init__(self, rule)
        self.exploration, self.leader, self.span = exploration, NOBODY, 0.01
        self.tracks = True

    def __dealloc__(self):
        release_tree(&self.tree)
        release(self.listed)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        resize_tree(&self.tree, n_arms)
        reserve(&self.listed, n_arms + 1)
        return Search.grow(self, n_arms)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        if self.table.n_unplayed:
            return NOBODY
        if self.leader != NOBODY and not is_available(self.table, self.leader):
            self.leader = NOBODY
        self.catch_up()
        cdef int leader = self.leader
        cdef double t = 1 + self.table.pulls
        if leader != NOBODY and t >= self.first.t and self.model.surely_reaches(
            leader, self.exploration.at_least(&self.first, t, count_of(self.table, leader)),
            largest_key(&self.tree),
        ):
            self.latest = leader
            return leader

        if largest_key(&self.tree) == -INFINITY:
            return leader

        cdef int rival = tied_leaf(&self.tree, 0)
        if leader != NOBODY:
            set_key(&self.tree, leader, INFINITY)
        cdef int winner = self.best(rival, stream)
        if winner == self.latest != leader:
            if leader != NOBODY:
                set_key(&self.tree, leader, self.ceiling(leader))
            self.leader = winner
        if self.leader != NOBODY:
            set_key(&self.tree, self.leader, -INFINITY)
        self.latest = winner
        return winner

    cdef int best(self, int rival, Stream* stream) except -1 nogil:
        """The winner, found by holding the arms against the true index of one."""
        cdef double threshold
        self.rule.score(&rival, 1, &threshold, stream)
        cdef Py_ssize_t n = 0
        cdef Py_ssize_t found = leaves_reaching(
            &self.tree, self.tree.top, 0, threshold, self.listed
        )
        cdef Now now = now_at(self.exploration, self.table, 1 + self.table.pulls)
        cdef double delta
        cdef int arm, above = NOBODY
        for arm in self.listed[:found]:
            delta = self.exploration.level(&now, count_of(self.table, arm)).delta
            if arm != rival:
                if self.model.surely_falls_short(arm, delta, threshold):
                    continue
                above = arm if self.model.surely_reaches(arm, delta, threshold) else NOBODY
            self.listed[n] = arm
            n += 1
        self.scored += 1
        if n == 1 or n == 2 and above != NOBODY:
            return rival if n == 1 else above
        self.scored += n
        self.rule.score(self.listed, n, self.scores, stream)
        return self.listed[highest(self.scores, n, stream)]

    cdef inline void catch_up(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef int arm
        if (
            self.table.all_touched or self.table.scale < self.least_scale
            or 1 + self.table.pulls > self.last.t
            or self.exploration.breadth(self.table.n_enabled) != self.last.n_arms
        ):
            self.renew()
        else:
            for i in range(self.table.n_touched):
                arm = self.table.touched[i]
                if arm != self.leader:
                    set_key(&self.tree, arm, self.ceiling(arm))
        clear_touched(self.table)

    cdef void renew(self) noexcept nogil:
        """Set all ceilings, for a span in which scoring costs about as much as this does."""
        cdef Py_ssize_t i, n = 0
        for i in range(list_available(self.table, self.listed)):
            self.listed[n] = self.listed[i]
            n += self.listed[i] != self.leader
        self.span = min(max(self.span * (0.7 if self.scored > n else 1.4), 1e-12), 0.25)
        self.first = now_at(self.exploration, self.table, 1 + self.table.pulls)
        self.last = now_at(self.exploration, self.table, self.first.t * (1 + self.span))
        self.least_scale, self.scored = self.table.scale * (1 - self.span), 0
        for i in range(n):
            self.scores[i] = self.most_divergence(self.listed[i])
        self.model.uppers(self.listed, n, self.scores)
        for i in range(self.tree.size):
            self.tree.keys[0][i] = -INFINITY
        for i in range(n):
            self.tree.keys[0][self.listed[i]] = rounded_up(self.scores[i])
        mend(&self.tree, 0, self.tree.size)

    cdef inline double most_divergence(self, int arm) noexcept nogil:
        cdef double count = self.table.arms[arm].count * self.least_scale
        return self.exploration.level(&self.last, count).delta / count

    cdef inline double ceiling(self, int arm) noexcept nogil:
        if not is_available(self.table, arm):
            return -INFINITY
        return rounded_up(self.model.upper(arm, self.most_divergence(arm)))


cdef inline double rounded_up(double index) noexcept nogil:
    return index + 1e-12 * fabs(index)
