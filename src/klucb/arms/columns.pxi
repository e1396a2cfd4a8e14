# The columns that a rule is a function of, and the rows of them that one choice looks at.


cdef class Columns:
    """Where the arms' observations come from: a policy's own record, or a recommender's ledger.

    Amounts are in the source's own units, and `scale` turns them into pulls and rewards. Segment 0
    is all traffic.
    """

    cdef Row read(self, Py_ssize_t arm, int segment) noexcept nogil:
        """An arm's amounts in a segment. They are 0 if it has none."""
        return Row(0, 0, 0, NO_ROW, <int>arm, segment)

    cdef void read_many(self, const int* arms, Py_ssize_t n, int segment, Row* rows) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            rows[i] = self.read(arms[i], segment)

    cdef double scale(self) noexcept nogil:
        """What a count of 1 now weighs. Decay lowers it, and so does a dispersion."""
        return 1

    cdef double pulls(self, int segment) noexcept nogil:
        """The sum of the counts in a segment, pending ones too, over the enabled arms."""
        return 0

    cdef double load(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, double scale
    ) except -1 nogil:
        """Write an arm's rewards, at this scale, to a place in a model. Gives its pending pulls.

        A source that has more than counts and totals overrides this for a `SampleModel`.
        """
        cdef Row row = self.read(arm, 0)
        cdef double count = scale * row.count if scale * row.count >= TINY_INPUT else 0
        if model.by_mean:
            set_arm(model.table, place, count, scale * row.total)
        else:
            model.assign(place, count, scale * row.total)
        return scale * row.pending

    cdef Py_ssize_t n_rows(self) noexcept nogil:
        """If there are segments, a bound on the numbers of the rows."""
        return 0

    cdef Row row_at(self, Py_ssize_t number) noexcept nogil:
        """The row of this number. If there is none, its number is NO_ROW."""
        return Row(0, 0, 0, NO_ROW, 0, 0)


@cython.final
cdef class ArmRows:
    """The arms of one choice, with a row each. Priors, segments and scores rewrite its columns."""

    def __dealloc__(self):
        release(self.arms)
        release(self.places)
        release(self.as_read)
        release(self.counts)

    cdef int resize(self, Py_ssize_t n) except -1 nogil:
        """Have this many rows, whose columns are yet to be written."""
        reserve(&self.arms, n)
        reserve(&self.places, n)
        reserve(&self.as_read, n)
        reserve(&self.counts, 8 * n)
        self.totals, self.pending = self.counts + n, self.counts + 2 * n
        self.values, self.tilts = self.counts + 3 * n, self.counts + 4 * n
        self.scratch = self.counts + 5 * n
        self.n = self.room = n
        self.valued = self.tilted = False
        return 0

    cdef void read(self, Columns columns, double scale, double per_reward) noexcept nogil:
        """Give each row its arm's amounts in all traffic. t and K then count only these arms."""
        cdef double pulls = 0
        cdef Py_ssize_t i
        cdef const Row* row
        columns.read_many(self.arms, self.n, 0, self.as_read)
        for i in range(self.n):
            row = &self.as_read[i]
            self.counts[i], self.pending[i] = scale * row.count, scale * row.pending
            self.totals[i] = scale * per_reward * row.total
            pulls += row.count + row.pending
        self.t, self.n_arms = 1 + scale * pulls, self.n

    cdef void add_prior(self, const PriorState* prior) noexcept nogil:
        cdef PriorState held = prior[0]  # a copy can stay in registers
        cdef double* counts = self.counts
        cdef double* totals = self.totals
        cdef const double* pending = self.pending
        cdef Pulls added = Pulls(held.mean, held.weight)
        cdef Py_ssize_t i
        cdef bint tilted = self.tilted
        for i in range(self.n):
            if tilted:
                held = prior_of_row(self, i, prior)
            if held.patience or tilted:
                added = prior_for(&held, counts[i] + pending[i], totals[i] + pending[i] * held.low)
            counts[i] += added.weight
            totals[i] += added.weight * added.mean

    cdef int size_model(self, Model model) except -1 nogil:
        """Give a model an unplayed arm for each row."""
        model.reserve(self.n)
        start_over(model.table, 0)
        add_arms(model.table, self.n)
        return 0

    cdef int write(self, Model model) except -1 nogil:
        """Make the rows the arms of a model. Pending pulls add to a count, and leave its mean."""
        cdef Table* table = model.table
        cdef double low = table.low, high = table.high, count, mean
        cdef Py_ssize_t i, played = 0
        if model.by_mean:
            model.reserve(self.n)
            start_over(table, self.n)
        else:
            self.size_model(model)
        for i in range(self.n):
            count = self.counts[i] + self.pending[i] if self.counts[i] >= TINY_INPUT else 0
            mean = clamp(self.totals[i] / self.counts[i], low, high)
            if model.by_mean:
                table.arms[i] = Arm(count, count * mean, mean if count else INFINITY, 0, 0)
                played += count > 0
            else:
                model.assign(i, count, count * mean)
        table.n_unplayed -= played
        return 0
