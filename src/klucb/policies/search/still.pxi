# Finds the largest of indices that stand still until their own arm changes: one key an arm.


@cython.final
@cython.internal
cdef class StillSearch(Search):
    cdef Exploration exploration
    cdef MaxTree tree
    cdef int latest  # winner
    cdef double next_lead  # the total count before which no lead is sought

    def __init__(self, rule, Exploration exploration not None):
        Search.__init__(self, rule)
        self.exploration, self.tracks = exploration, True

    def __dealloc__(self):
        release_tree(&self.tree)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        resize_tree(&self.tree, n_arms)
        return Search.grow(self, n_arms)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        cdef Table* table = self.table
        cdef const int* arms = NULL if table.all_touched else table.touched
        cdef Py_ssize_t start = 0, n = table.n_arms if table.all_touched else table.n_touched
        while start < n:
            self.set_keys(arms, start, min(start + BLOCK, n))
            start += BLOCK
        if table.all_touched:
            mend(&self.tree, 0, n)
        clear_touched(table)
        return winning_leaf(&self.tree, stream)

    cdef int set_keys(self, const int* arms, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """For a block of a list of arms; or with no list of their numbers, and unmended."""
        cdef int[BLOCK] played
        cdef double[BLOCK] indices
        cdef Py_ssize_t i, n = 0, scored = 0
        cdef double key
        cdef int arm
        for i in range(start, stop):
            played[n] = arm = <int>i if arms == NULL else arms[i]
            n += is_available(self.table, arm) & (self.table.arms[arm].count > 0)
        if n:
            self.rule.score(played, n, indices, NULL)
        for i in range(start, stop):
            arm = <int>i if arms == NULL else arms[i]
            key = INFINITY if is_available(self.table, arm) else -INFINITY
            if scored < n and played[scored] == arm:
                key, scored = indices[scored], scored + 1
            if arms == NULL:
                self.tree.keys[0][arm] = key
            else:
                set_key(&self.tree, arm, key)
        return 0

    cdef int fast_forward(
        self, const int* arms, Stream* stream, FastForward* forward
    ) except -1 nogil:
        """The leader is safe if its index at its least mean and last count beats the second."""
        cdef int arm = self.anywhere(stream)
        cdef const Arm* entry = &self.table.arms[arm]
        cdef bint again = arm == self.latest
        forward.arm = self.latest = arm
        if not (again and entry.count >= SEASONED and self.table.pulls >= self.next_lead):
            return 0
        self.next_lead = self.table.pulls + SHORTEST_LEAD
        cdef double count = entry.count, index = largest_key(&self.tree)
        set_key(&self.tree, arm, -INFINITY)
        cdef double second = max(largest_key(&self.tree), self.table.low)
        set_key(&self.tree, arm, index)
        cdef double rounds = floor(worthwhile_rounds(
            count * (index - second), index - entry.mean, self.model.variance_at(entry.mean), count
        ))
        cdef Now now = now_at(self.exploration, self.table, 1 + self.table.pulls)
        cdef double d, least_mean
        while rounds >= SHORTEST_LEAD:
            d = self.exploration.level(&now, count + rounds).delta / (count + rounds)
            least_mean = self.model.mean_reaching(d, second)
            if entry.mean - least_mean > 0.15 * (index - second):
                forward.rounds, forward.least_mean = <int64_t>rounds, least_mean
                break
            rounds = floor(0.25 * rounds)
        return 0
