"""What an item's traffic says about it in one segment, or about its scores (docs/priors.md).

An item's rate in a segment is its own rate times a Gamma(c, c) factor. So a segment's prior for it
comes from the other segments, each of which counts for at most c rewards. With scores, expected
rewards take the place of exposure, and the "rate" is the item's correction to its scores.
"""

cimport cython
from libc.stdlib cimport free

from klucb.arms.census cimport Census, Groups, close_census, count_arm, open_census
from klucb.arms.prior_fit cimport WARY, Recipe, fit, fit_shape
from klucb.arms.table cimport extend
from klucb.formulas.elementary cimport at_least
from klucb.serving.ledger.cells cimport NONE, Cell
from klucb.serving.ledger.totals cimport find_cell
from klucb.serving.ranking.catalogue cimport amount_at, in_trials, is_listed, present
from klucb.serving.ranking.job cimport IDLE, note

cdef enum Stage:
    FIT_ITEMS = 1
    WEIGH = 2
    FIT_SEGMENTS = 3
    WEIGH_AGAIN = 4

cdef Recipe SEGMENTS = Recipe(usual=8, most=64, caution=0, trust=1)
cdef Recipe CORRECTIONS = Recipe(usual=8, most=128, caution=1, trust=1)


# An item in one segment.
cdef struct Pair:
    Amount own
    double elsewhere  # its count in all other traffic
    double mean  # of the prior that this gives
    double shape


@cython.final
cdef class Pooling(Job):
    def __init__(self, catalogue, int number, Shortlists shortlists):
        Job.__init__(self, catalogue)
        self.number, self.shortlists, self.likeness = number, shortlists, SEGMENTS.usual
        self.binary = self.catalogue.fit.binary and not number
        cdef Census nothing
        open_census(&nothing)
        self.belief = fit_items(self, &nothing) if shortlists is None else shortlists.leaders.belief
        self.advance()

    def __dealloc__(self):
        free(self.shares)
        free(self.withheld)

    cdef int estimate(self, Rows rows, int segment) except -1:
        """Give each row its count and total, with those of its prior."""
        rows.read(self.number)
        rows.add_prior(&self.belief)
        if segment:
            borrow(self, rows, segment, False)
        return 0

    cdef int judge(self, Rows rows, int segment, Py_ssize_t k, bint shortlisted) except -1:
        """Compute the rows' indices. t and K count only them, unless they stand for all items."""
        cdef double t = rows.read(self.number), n_arms = rows.n
        cdef double slots = k if self.number else 1  # a correction pays in one slot of the k
        if shortlisted:
            t, n_arms = self.belief.t, self.catalogue.size
        rows.add_prior(&self.belief)
        rows.compute_indices(self.binary, t / slots, n_arms)
        if segment:
            t = borrow(self, rows, segment, True)
            if shortlisted:
                t = self.shortlists.of(segment).count * present(self.ledger)
            rows.compute_indices(self.binary, t / slots, n_arms)
        return 0

    cdef int changed(self, const Cell* cell, Amount before) except -1:
        if cell.segment:
            if self.shortlists is not None and is_listed(self.catalogue, cell.arm):
                self.shortlists.of(cell.segment).count += cell.known.count - before.count
            return weigh(self, <int>(cell - self.ledger.cells), before, present(self.ledger))
        if cell.known.count == 0 and cell.arm < self.n_withheld:
            self.withheld[cell.arm] = Amount(0, 0)  # leave no rounding error to the next item
        if is_listed(self.catalogue, cell.arm):
            note(self, cell, before)
        return 0

    cdef int restated(self, Py_ssize_t arm) except -1:
        self.turnover += 1
        return 0 if self.shortlists is None else self.shortlists.restated(arm)

    cdef void rescaled(self, double factor) noexcept:
        cdef Py_ssize_t arm
        for arm in range(self.n_withheld):
            self.withheld[arm].count *= factor
            self.withheld[arm].total *= factor
        if self.shortlists is not None:
            self.shortlists.rescaled(factor)
        Job.rescaled(self, factor)

    cdef Py_ssize_t extent(self) noexcept:
        return self.ledger.cell_pool.size

    cdef int visit(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef double scale = present(self.ledger)
        cdef const Cell* cell
        cdef Amount amount
        cdef Pair pair
        cdef int index
        for index in range(<int>start, <int>stop):
            cell = &self.ledger.cells[index]
            if cell.arm == NONE or cell.number != self.number:
                continue
            if (cell.segment == 0) != (self.stage == FIT_ITEMS):
                continue
            if not is_listed(self.catalogue, cell.arm):
                continue
            if self.stage == FIT_ITEMS:
                amount = amount_at(self.catalogue, index, scale)
                count_arm(self.census, amount.count, amount.total)
            elif self.stage == FIT_SEGMENTS:
                pair = pair_at(self, cell.arm, index, scale)
                if pair.elsewhere * pair.mean >= 1:  # or it would be compared with a mere guess
                    count_arm(self.census, pair.own.count * pair.mean, pair.own.total)
            else:
                weigh(self, index, cell.known, scale)
        return 0

    cdef int conclude(self) except -1:
        cdef Groups groups
        if self.stage == FIT_ITEMS:
            self.count = self.census.count / self.scale
            self.count *= self.catalogue.fit.unit if self.number else 1
            self.belief = fit_items(self, self.census)
        elif self.stage == FIT_SEGMENTS:
            groups = close_census(self.census, False)
            self.likeness = fit_shape(&groups, SEGMENTS)
        return IDLE if self.stage == WEIGH_AGAIN or not self.n_shares else self.stage + 1


cdef Belief fit_items(Pooling self, Census* census) noexcept:
    return fit(census, self.binary, CORRECTIONS if self.number else WARY)


cdef inline Pair pair_at(Pooling self, Py_ssize_t arm, int index, double scale) noexcept:
    """The item in the segment of this cell, which is NONE if the segment has not shown it."""
    cdef int whole = find_cell(self.ledger, arm, 0, self.number)
    cdef Amount everywhere = amount_at(self.catalogue, whole, scale)
    cdef Amount own = amount_at(self.catalogue, index, scale), withheld = Amount(0, 0)
    cdef double share = self.shares[index] if 0 <= index < self.n_shares else 0
    if arm < self.n_withheld:
        withheld = in_trials(self.catalogue, self.withheld[arm], self.number, scale)
    cdef double count = everywhere.count - withheld.count - share * own.count
    cdef double total = at_least(everywhere.total - withheld.total - share * own.total, 0)
    cdef double elsewhere = at_least(everywhere.count - own.count, 0)
    cdef double a = self.belief.weight * self.belief.mean
    # The weighted rate is as precise as all the data behind it, so it is shrunk no further.
    cdef double rewards = total * (elsewhere / count) if count > 1e-9 * own.count else 0
    return Pair(
        own, elsewhere, (rewards + a) / (elsewhere + self.belief.weight),
        self.likeness * (total + a) / (self.likeness + total + a),
    )


cdef int weigh(Pooling self, int index, Amount before, double scale) except -1:
    """Renew the share of a segment's cell, whose amount was `before` when it got the last one."""
    cdef const Cell* cell = &self.ledger.cells[index]
    extend(<void**>&self.shares, &self.n_shares, index + 1, sizeof(float))
    extend(<void**>&self.withheld, &self.n_withheld, cell.arm + 1, sizeof(Amount))
    cdef int whole = find_cell(self.ledger, cell.arm, 0, self.number)
    cdef Amount everywhere = amount_at(self.catalogue, whole, scale)
    cdef Amount own = amount_at(self.catalogue, index, scale)
    cdef double c = self.likeness, mean = (
        (everywhere.total + self.belief.weight * self.belief.mean)
        / (everywhere.count + self.belief.weight)
    )
    cdef double old = 1 - <double>self.shares[index]
    self.shares[index] = <float>(c / (c + own.count * mean))
    cdef double new = 1 - <double>self.shares[index]
    cdef Amount* withheld = &self.withheld[cell.arm]
    withheld.count = at_least(withheld.count - old * before.count, 0) + new * cell.known.count
    withheld.total = at_least(withheld.total - old * before.total, 0) + new * cell.known.total
    if self.shortlists is not None and is_listed(self.catalogue, cell.arm):
        self.shortlists.propose(cell.segment, cell.arm, (own.total + c) / (own.count + c / mean))
    return 0


cdef double borrow(Pooling self, Rows rows, int segment, bint optimistic) noexcept:
    """Turn the rows of all traffic into those of a segment. Gives the sum of its own counts.

    An optimistic prior lies midway between an item's mean and its index over all traffic. Small
    segments then explore together what none could afford to alone.
    """
    cdef double scale = present(self.ledger), count = 0, lift = 1
    cdef Pair pair
    cdef Py_ssize_t i
    cdef int index
    for i in range(rows.n):
        index = find_cell(self.ledger, rows.arms[i], segment, self.number)
        pair = pair_at(self, rows.arms[i], index, scale)
        if optimistic:
            lift = 0.5 + 0.5 * rows.indices[i] * rows.counts[i] / rows.totals[i]
        rows.counts[i] = pair.own.count + pair.shape / pair.mean
        rows.totals[i] = pair.own.total + pair.shape * lift
        count += pair.own.count
    return count
