# The impressions whose outcome is open. They narrow an item's bound, and leave its mean alone.

cdef enum:
    AN_HOUR = 6  # the stage of `Ages` with that time constant
    HOPE = 100  # answers that are imagined at first, so that requests in flight spread

cdef double LEAST_MATURED = 1.0 / 256  # or an early reward would stand for any number
cdef double LEAST_CHANGE = 0.01  # in the fitted delays, to be followed within the same second


# A cell's open impressions, as they were last worked out.
cdef struct Memo:
    double open
    int64_t fit  # 0 once the cell has changed


@cython.final
@cython.internal
cdef class OpenImpressions:
    cdef Ledger ledger
    cdef Calibration calibration
    cdef Counting counting
    cdef bint matures  # time changes what is open
    cdef double[STAGES] open  # what each sum of `Ages` counts for
    cdef double time  # as of which
    cdef int64_t fit  # counts the changes of those two
    cdef Memo* memos  # by cell
    cdef double wait  # the seconds for which an outcome typically stays open
    cdef double answered  # under WHEN_REWARDED, the share of the impressions that get a reward

    cdef Mailings mailings
    cdef bint spreads  # the rule needs to see what they hold open, in order to spread one

    def __cinit__(self, LedgerWorker worker):
        self.ledger, self.calibration = worker.ledger, worker.calibration
        self.counting, self.answered, self.mailings = worker.counting, 1, Mailings()

    def __dealloc__(self):
        release(self.memos)

    cdef int follow_fit(self, bint exactly) except -1:
        cdef double[STAGES] open
        cdef double change = 0
        cdef int stage, last = AN_HOUR
        self.wait = self.calibration.delay
        for stage in range(STAGES):
            open[stage] = self.calibration.open[stage] * (self.counting != WHEN_REWARDED)
        if self.counting == WHEN_REWARDED:
            # Answers are awaited by their number. Time only ends the wait for those that are lost.
            while last + 1 < STAGES and time_constant(last) < 4 * self.wait:
                last += 1
            open[last], self.wait = 2, time_constant(last)
        for stage in range(STAGES):
            change += fabs(open[stage] - self.open[stage])
        if exactly or change > LEAST_CHANGE or self.time != self.calibration.time:
            self.open, self.time, self.fit = open, self.calibration.time, self.fit + 1
            self.matures = self.wait > 0
        return extend(&self.memos, self.ledger.cell_pool.size) if self.matures else 0

    cdef inline void forget(self, const Cell* cell) noexcept:
        if cell - self.ledger.cells < length(self.memos):
            self.memos[cell - self.ledger.cells].fit = 0
        if self.mailings.lingers:  # an item that is reset or deleted takes its mails with it
            self.mailings.limit(cell - self.ledger.cells, exposure_of(cell.known))

    cdef inline double open_among(self, const Ages* ages, double rate) noexcept nogil:
        cdef double[STAGES] sums
        cdef double impressions = 0
        cdef int stage
        read_ages(ages, self.time, rate, sums)
        for stage in range(STAGES):
            impressions += self.open[stage] * sums[stage]
        return impressions

    cdef inline double open_in(self, int index) noexcept nogil:
        """In the ledger's units."""
        cdef Memo spare = Memo(0, 0)
        cdef Memo* memo = &self.memos[index] if index < length(self.memos) else &spare
        cdef int ages = self.ledger.cells[index].ages
        if ages == NONE or not self.matures:
            return 0
        if memo.fit != self.fit:
            memo.fit = self.fit
            memo.open = self.open_among(&self.ledger.ages[ages], self.ledger.rate)
            memo.open = max(memo.open, 0.0) / max(scale_to(self.ledger, self.time), 1e-300)
        return memo.open

    cdef inline void split(self, Row* row, int number) noexcept nogil:
        """Move what is open out of a row's count, and into its pending pulls."""
        cdef double held = 0
        if self.counting == WHEN_REWARDED:
            row.pending = self.awaited(row.arm, row.segment, number)
        elif row.number == NO_ROW:
            return
        else:
            row.pending = self.open_in(row.number)
            held = self.mailings.held_in(row.number)
            if self.counting == WHEN_SERVED:  # they are in the count already
                row.count = max(row.count - held, 0.0)
                row.pending = max(row.pending - held * (1 - self.calibration.shares[0]), 0.0)
            row.pending = min(row.pending, row.count * (1 - LEAST_MATURED))
            row.count -= row.pending
            row.pending += held * self.spreads
        # With no count at all it would look unplayed, and be chosen again and again.
        row.count = max(row.count, 1e-6 * (row.pending + held))

    cdef double awaited(self, Py_ssize_t arm, int segment, int number) noexcept nogil:
        """The answers that an item lacks, for the impressions that it has had."""
        cdef int index = find_cell(self.ledger, arm, segment, SERVED)
        if index == NONE:
            return 0
        cdef const Cell* served = &self.ledger.cells[index]
        cdef double answers = self.ledger.cells[find_cell(self.ledger, arm, segment, 0)].known.count
        cdef double lacking = self.answered * served.known.count - answers
        lacking = min(lacking, self.open_in(index))
        if lacking <= 0:
            return 0
        return lacking * (served.known.total / served.known.count) if number else lacking
