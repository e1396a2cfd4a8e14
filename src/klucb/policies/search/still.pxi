# Finds the largest of indices that stand still until their own arm changes: one key an arm.
#
# An arm on a run of wins has no key, as a bound without logarithms usually shows that it still
# leads.


@cython.final
@cython.internal
cdef class StillSearch(Search):
    cdef Exploration exploration
    cdef MaxTree tree
    cdef int latest  # winner
    cdef int leader  # it has no key; or NOBODY
    cdef double next_lead  # the total count before which no lead is sought

    def __init__(self, rule, Exploration exploration not None):
        Search.__init__(self, rule)
        self.exploration, self.tracks = exploration, True
        self.leader = self.latest = NOBODY

    def __dealloc__(self):
        release_tree(&self.tree)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        resize_tree(&self.tree, n_arms)
        return Search.grow(self, n_arms)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        cdef Table* table = self.table
        if self.leader != NOBODY:
            if take_only_change(table, self.leader) and self.still_leads():
                return self.leader
            touch(table, self.leader, CHANGED)
            self.leader = self.latest = NOBODY
        cdef const int* arms = NULL if table.all_touched else table.touched
        cdef Py_ssize_t start = 0, n = table.n_arms if table.all_touched else table.n_touched
        while start < n:
            self.set_keys(arms, start, min(start + BLOCK, n))
            start += BLOCK
        clear_touched(table)
        cdef int winner = winning_leaf(&self.tree, stream)
        if winner == self.latest and self.model.by_mean:
            self.leader = winner
            set_key(&self.tree, winner, -INFINITY)
        self.latest = winner
        return winner

    cdef inline double delta(self, double count) noexcept nogil:
        cdef Now now = Now(NAN, NAN, NAN, &self.table.prior)
        return self.exploration.level(&now, count).delta

    cdef inline bint still_leads(self) noexcept nogil:
        cdef double count = self.table.arms[self.leader].count
        return count > 0 and self.model.surely_reaches(
            self.leader, self.delta(count), max(largest_key(&self.tree), self.table.low)
        )

    cdef int set_keys(self, const int* arms, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """For a block of a list of arms, or with NULL for the arms of these numbers."""
        cdef int[BLOCK] played
        cdef double[BLOCK] indices
        cdef Py_ssize_t i, n = 0, scored = 0
        cdef double key
        cdef int arm, first = MOST_ARMS, last = 0
        for i in range(start, stop):
            played[n] = arm = <int>i if arms == NULL else arms[i]
            first, last = min(first, arm), max(last, arm)
            n += is_available(self.table, arm) & (self.table.arms[arm].count > 0)
        cdef bint dense = stop - start > WIDTH and last - first < 2 * (stop - start)
        if n:
            self.rule.score(played, n, indices, NULL)
        for i in range(start, stop):
            arm = <int>i if arms == NULL else arms[i]
            key = INFINITY if is_available(self.table, arm) else -INFINITY
            if scored < n and played[scored] == arm:
                key, scored = indices[scored], scored + 1
            if dense:
                self.tree.keys[0][arm] = key
            else:
                set_key(&self.tree, arm, key)
        if dense:
            mend(&self.tree, first, last + 1)
        return 0

    cdef int fast_forward(
        self, const int* arms, Stream* stream, SafeRounds* safe
    ) except -1 nogil:
        """The leader is safe if its index at its least mean and last count beats the second."""
        safe.arm = self.anywhere(stream)
        cdef double count = self.table.arms[safe.arm].count
        if safe.arm != self.leader or count < SEASONED or self.table.pulls < self.next_lead:
            return 0
        self.next_lead = self.table.pulls + SHORTEST_LEAD
        cdef double mean = self.table.arms[self.leader].mean, least_mean
        cdef double second = max(largest_key(&self.tree), self.table.low)
        cdef double gain = rough_gain(self.model, mean, self.delta(count) / count)
        cdef double margin = count * (mean + gain - second)
        cdef double rounds = worthwhile_rounds(margin, gain, self.model.variance_at(mean), count)
        while rounds >= SHORTEST_LEAD:
            rounds = floor(rounds)
            least_mean = self.model.mean_reaching(
                self.delta(count + rounds) / (count + rounds), second
            )
            if count * (mean - least_mean) > 0.15 * margin:
                safe.rounds, safe.least_mean = <int64_t>rounds, least_mean
                break
            rounds *= 0.25
        return 0
