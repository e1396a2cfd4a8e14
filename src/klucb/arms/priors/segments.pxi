# What an arm's traffic elsewhere says about it in one segment (docs/priors.md).
#
# An arm's rate in a segment is its own rate times a Gamma(c, c) factor. So a segment's prior for it
# comes from the other segments, each of which counts for at most c rewards. With scores, expected
# rewards take the place of pulls, and the "rate" is the arm's correction to its scores.
#
# Rewards count as shares of the greatest here, if the family has one.

cdef enum:  # the stages after SURVEY
    WEIGH = SURVEY + 1
    FIT_LIKENESS = SURVEY + 2
    WEIGH_AGAIN = SURVEY + 3

cdef Recipe SEGMENTS = Recipe(usual=8, most=64, caution=0, trust=1, guard=0)
cdef Recipe CORRECTIONS = Recipe(usual=8, most=128, caution=1, trust=1, guard=0.5)


# The prior that the other segments give an arm.
cdef struct Borrowed:
    double weight
    double shape  # its total
    double elsewhere  # the count behind it


@cython.final
cdef class Hierarchy(Sweep):
    """`model` tells which arms are enabled. If `scored`, the counts are expected rewards."""

    def __cinit__(self, Columns columns not None, Model model not None, bint scored, shortlists):
        cdef Fit fit = Fit(model.family)
        self.columns, self.model, self.table = columns, model, model.table
        self.per_reward, self.per_count = fit.per_reward, fit.per_reward if scored else 1
        self.binary, self.recipe = fit.binary and not scored, CORRECTIONS if scored else WARY
        self.likeness, self.shortlists, self.scale = SEGMENTS.usual, shortlists, columns.scale()
        self.scored, self.pull = scored, 1

        cdef Histogram sample  # to go by until the first fit
        cdef Py_ssize_t i, stride = 1 + self.table.n_arms // 1024
        open_histogram(&sample)
        for i in range(self.table.n_arms // stride):
            survey_arm(self, &sample, i * stride)
        self.prior = fit_histogram(&sample, self.binary, self.recipe, Outlook(0, 1, NULL))

    def __dealloc__(self):
        release(self.withheld)
        release(self.withheld_by_arm)

    cdef void read(self, ArmRows rows) noexcept nogil:
        """Give each row its amounts in all traffic, and the prior of an arm."""
        cdef double scale = self.columns.scale() * self.per_count
        rows.read(self.columns, scale, self.per_reward / self.per_count)
        memcpy(rows.scratch, rows.counts, 3 * rows.room * sizeof(double))  # for `borrow`
        if rows.valued and not self.scored:  # a score already allows for the price
            tilt(rows, &self.prior, 1 if self.binary else INFINITY)
        rows.add_prior(&self.prior)

    cdef void borrow(self, ArmRows rows, int segment, const double* lifts) noexcept nogil:
        """Give each row its amounts in a segment, and the prior that the others give it.

        Call `read` first. `lifts` multiply the priors' means, unless they are NULL.
        """
        cdef double scale = self.columns.scale(), pulls = 0
        cdef PriorState overall = self.prior
        cdef Borrowed prior
        cdef Py_ssize_t i
        cdef Row own, whole
        cdef const double* columns = rows.scratch
        self.columns.read_many(rows.arms, rows.n, segment, rows.as_read)
        for i in range(rows.n):
            own = in_shares(self, rows.as_read[i], scale)
            whole.count, whole.total = columns[i], columns[rows.room + i]
            whole.pending = columns[2 * rows.room + i]
            if rows.tilted:
                overall = prior_of_row(rows, i, &self.prior)
            prior = borrowed(self, &overall, own, whole, scale)
            rows.counts[i], rows.pending[i] = own.count + prior.weight, own.pending
            rows.totals[i] = own.total + prior.shape * (1 if lifts == NULL else lifts[i])
            pulls += own.count + own.pending
        rows.t = 1 + pulls

    cdef int weigh(self, Row row) except -1 nogil:
        """Take in the new amounts of a segment's row."""
        extend(&self.withheld, row.number + 1)
        extend(&self.withheld_by_arm, row.arm + 1)
        cdef double scale = self.columns.scale(), c = self.likeness
        cdef Row own = in_shares(self, row, scale)
        cdef Row whole = in_shares(self, self.columns.read(row.arm, 0), scale)
        cdef double mean = (
            (whole.total + self.prior.weight * self.prior.mean) / (whole.count + self.prior.weight)
        )
        cdef double share = own.count * mean / (c + own.count * mean)
        cdef Sum* held = &self.withheld[row.number]
        cdef Sum* by_arm = &self.withheld_by_arm[row.arm]
        by_arm.count = at_least(by_arm.count - held.count, 0) + share * row.count
        by_arm.total = at_least(by_arm.total - held.total, 0) + share * row.total
        held[0] = Sum(share * row.count, share * row.total)
        if self.shortlists is None:
            return 0
        mean = (own.total + c) / (own.count + c / mean) if row.count + row.total > 0 else 0
        return self.shortlists.propose(row.segment, row.arm, mean)

    cdef void rescale(self, double factor) noexcept nogil:
        multiply_sums(self.withheld, factor)
        multiply_sums(self.withheld_by_arm, factor)
        Sweep.rescale(self, factor)

    cdef Py_ssize_t extent(self) noexcept nogil:
        return self.table.n_arms if self.stage == SURVEY else self.columns.n_rows()

    cdef int visit(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Borrowed prior
        cdef Py_ssize_t place
        cdef double mean
        cdef Row row, whole
        if self.stage == SURVEY:
            for place in range(start, stop):
                survey_arm(self, self.histogram, place)
            return 0
        for place in range(start, stop):
            row = self.columns.row_at(place)
            if row.number == NO_ROW or row.segment == 0 or not is_enabled(self.table, row.arm):
                continue
            if self.stage != FIT_LIKENESS:
                self.weigh(row)
                continue
            row = in_shares(self, row, self.scale)
            whole = in_shares(self, self.columns.read(row.arm, 0), self.scale)
            prior = borrowed(self, &self.prior, row, whole, self.scale)
            mean = prior.shape / prior.weight
            if prior.elsewhere * mean >= 1:  # or it would be compared with a mere guess
                count_arm(self.histogram, row.count * mean, row.total)
        return 0

    cdef int conclude(self) except -1 nogil:
        cdef Groups groups
        cdef Outlook outlook
        if self.stage == SURVEY:
            outlook = self.plan_next_fit(
                1 + self.table.pulls, 2 * self.columns.n_rows(), &self.prior
            )
            outlook.pulls *= self.pull
            self.prior = fit_histogram(self.histogram, self.binary, self.recipe, outlook)
            self.prior.pull = self.pull
        elif self.stage == FIT_LIKENESS:
            groups = close_histogram(self.histogram, False)
            self.likeness = fit_shape(&groups, SEGMENTS)
        return IDLE if self.stage == WEIGH_AGAIN or self.withheld == NULL else self.stage + 1


cdef inline Row in_shares(Hierarchy self, Row row, double scale) noexcept nogil:
    row.count *= scale * self.per_count
    row.pending *= scale * self.per_count
    row.total *= scale * self.per_reward
    return row


cdef inline void survey_arm(Hierarchy self, Histogram* histogram, Py_ssize_t arm) noexcept nogil:
    cdef Row row
    if is_enabled(self.table, arm):
        row = in_shares(self, self.columns.read(arm, 0), self.scale)
        count_arm(histogram, row.count, row.total)


cdef void multiply_sums(Sum* sums, double factor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length(sums)):
        sums[i] = Sum(factor * sums[i].count, factor * sums[i].total)


cdef inline Borrowed borrowed(
    Hierarchy self, const PriorState* overall, Row own, Row whole, double scale
) noexcept nogil:
    """The prior for an arm with these rows, in shares: in one segment, and in all traffic."""
    cdef Sum withheld = Sum(0, 0)  # by the other segments
    if own.arm < length(self.withheld_by_arm):
        withheld = self.withheld_by_arm[own.arm]
    if 0 <= own.number < length(self.withheld):
        withheld.count -= self.withheld[own.number].count
        withheld.total -= self.withheld[own.number].total
    cdef double elsewhere = at_least(whole.count - own.count, 0)
    cdef double count = elsewhere - withheld.count * (scale * self.per_count)
    cdef double total = whole.total - own.total - withheld.total * (scale * self.per_reward)
    cdef Pulls prior = prior_for(overall, whole.count + whole.pending, whole.total)
    cdef double a = prior.weight * prior.mean, c = self.likeness
    total = at_least(total, 0)
    # The weighted rate is as precise as all the data behind it, so it is shrunk no further.
    cdef double rewards = total * (elsewhere / count) if count > 1e-9 * own.count else 0
    cdef double shape = c * (total + a) / (c + total + a)
    return Borrowed(shape * ((elsewhere + prior.weight) / (rewards + a)), shape, elsewhere)
