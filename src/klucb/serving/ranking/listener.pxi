# Passing on to the policy's ranker what changes the columns: events, a new fit, and time.

cdef enum:
    LEAST_MATURING = 64  # impressions, before all the items are read again


@cython.final
@cython.internal
cdef class Ranking(Listener):
    """It listens to a ledger that has no items yet."""

    cdef Ledger ledger
    cdef Calibration calibration
    cdef OpenImpressions pending
    cdef LedgerColumns shown, scored
    cdef Ranker ranker
    cdef char* eligible  # by arm, as the ranker was last told
    cdef Py_ssize_t n_eligible
    cdef double reread, matured  # when the ranker last read all, and what had matured by then

    def __cinit__(self, LedgerWorker worker not None, template):
        self.ledger, self.calibration = worker.ledger, worker.calibration
        self.pending, self.reread = OpenImpressions(worker), now(self.ledger)
        self.pending.follow_fit(True)
        self.shown = LedgerColumns(self.pending, 0)
        self.scored = LedgerColumns(self.pending, SCORED)
        self.ranker = agent_of(template).ranker(self.shown, self.scored)
        self.pending.spreads = not self.ranker.draws
        self.ledger.listener = self

    def __dealloc__(self):
        release(self.eligible)

    cdef int changed(self, const Cell* cell, Amount before) except -1:
        cdef double added = exposure_of(cell.known) - exposure_of(before)
        self.pending.forget(cell)
        if self.eligible[cell.arm]:
            add_to_sums(self, cell, added, cell.known.total - before.total)
        return tell_ranker(self, cell, added)

    cdef int restated(self, Py_ssize_t arm) except -1:
        cdef bint eligible = is_eligible(self.ledger, arm)
        cdef int index = self.ledger.entries[arm].cell, sign = 1 if eligible else -1
        cdef const Cell* cell
        extend(&self.eligible, arm + 1)
        if eligible != self.eligible[arm]:
            self.eligible[arm], self.n_eligible = eligible, self.n_eligible + sign
            while index != NONE:
                cell = &self.ledger.cells[index]
                add_to_sums(self, cell, sign * exposure_of(cell.known), sign * cell.known.total)
                index = cell.next
        return self.ranker.restate(arm, eligible)

    cdef void rescaled(self, double factor) noexcept:
        cdef LedgerColumns columns
        for columns in self.shown, self.scored:
            multiply(columns.exposures, factor)
            multiply(columns.served, factor)
            columns.rewards *= factor
        self.pending.mailings.rescale(factor)
        self.pending.fit += 1
        self.ranker.rescale(factor)

    cdef double expected(self, Py_ssize_t arm, int segment, double score) noexcept:
        cdef double mean
        if score < 0:
            mean = self.shown.mean(arm, segment)
        else:
            mean = score * self.scored.mean(arm, segment)
        return mean if mean < 1e100 else 0

    cdef inline int review(self, double time, bint exactly) except -1:
        """Bring the columns up to this time."""
        cdef double hope
        if self.pending.counting == WHEN_REWARDED:
            hope = HOPE / max(scale_to(self.ledger, time), 1e-300)
            self.pending.answered = min(
                (self.shown.exposures[0] + hope) / (self.shown.served[0] + hope), 1.0
            )
        if exactly or self.calibration.changed or time >= self.calibration.time + 1:
            refit(self, time, exactly)
        if self.pending.mailings.lingers and self.pending.mailings.mature(
            self.shown.rewards, self.calibration, time
        ):
            self.drop_mailings()
        return 0

    cdef int begin_mailing(self) except -1:
        self.review(now(self.ledger), False)  # earlier ones stop lingering only between two calls
        cdef Mailings mailings = self.pending.mailings
        mailings.under_way += 1
        if self.pending.counting == WHEN_SERVED and not (
            mailings.lingers or timed_rewards(self.calibration)
        ):
            mailings.lingers, mailings.began = True, now(self.ledger)
            mailings.rewards_before = self.shown.rewards
        return 0

    cdef int hold(
        self, Mailing mailing, Py_ssize_t arm, int segment, int number, double amount
    ) except -1:
        """Keep an impression open, in a segment and in all traffic, until `end_mailing`."""
        cdef Mailings mailings = self.pending.mailings
        cdef int index = self.ledger.cell_of(arm, segment, number)
        if mailings.lingers and segment == number == 0:
            mailings.expected += amount * self.shown.mean(arm, 0)
        mailings.hold(mailing, index, amount)
        if self.pending.counting == WHEN_SEEN:  # the ledger has yet to hear of it
            add_to_sums(self, &self.ledger.cells[index], amount, 0)
            tell_ranker(self, &self.ledger.cells[index], amount)
        return self.hold(mailing, arm, 0, number, amount) if segment else 0

    cdef int end_mailing(self, Mailing mailing) except -1:
        cdef Mailings mailings = self.pending.mailings
        cdef const Cell* cell
        cdef Hold hold
        mailings.under_way -= 1
        if mailings.lingers:
            return 0
        for hold in mailing.holds[:length(mailing.holds)]:
            mailings.let_go(hold)
            cell = &self.ledger.cells[hold.place]
            if cell.arm != NONE:
                if self.pending.counting == WHEN_SEEN:
                    add_to_sums(self, cell, -hold.amount, 0)
                tell_ranker(self, cell, hold.amount)
        return 0

    cdef int drop_mailings(self) except -1:
        self.pending.mailings = Mailings()
        self.ranker.expire()
        return 0


cdef int refit(Ranking self, double time, bint exactly) except -1:
    cdef bint matured_before = self.pending.matures
    self.calibration.refit(time)
    self.pending.follow_fit(exactly)
    if self.ledger.keeps_squares:
        self.shown.dispersion = self.scored.dispersion = self.calibration.dispersion
    if not (self.pending.matures or matured_before):
        return 0
    # A row is read afresh whenever its item is shown, and until then only looks a little too good.
    # So all are read again no more often than the impressions that have matured can pay for.
    cdef double matured = self.calibration.known.impressions - self.pending.open_among(
        &self.calibration.known.ages, 0
    )
    if time >= self.reread + max(self.pending.wait / 16, 1.0) and (
        fabs(matured - self.matured) >= max(self.ledger.arms.used, <Py_ssize_t>LEAST_MATURING)
    ):
        self.reread, self.matured = time, matured
        self.ranker.expire()
    return 0


cdef inline int tell_ranker(Ranking self, const Cell* cell, double added) except -1:
    if cell.number == SCORED:
        return self.ranker.changed(cell.arm, cell.segment, True, 0)
    if cell.number == 0 or cell.number == SERVED:
        added = fabs(added) * scale_to(self.ledger, self.ledger.clock.latest)
        return self.ranker.changed(cell.arm, cell.segment, False, added)
    if cell.number <= RANGES and cell.segment == 0:  # only the sample of all traffic has ranges
        return self.ranker.changed(cell.arm, 0, False, 0)
    return 0


cdef inline int add_to_sums(Ranking self, const Cell* cell, double count, double total) except -1:
    cdef LedgerColumns columns = self.scored if cell.number == SCORED else self.shown
    if cell.number == SERVED:
        extend(&columns.served, cell.segment + 1)
        columns.served[cell.segment] = max(columns.served[cell.segment] + count, 0.0)
    if cell.number != columns.number:
        return 0
    extend(&columns.exposures, cell.segment + 1)
    cdef double before = columns.exposures[cell.segment]
    columns.exposures[cell.segment] = max(before + count, 0.0)
    if cell.segment == 0:
        columns.rewards = max(columns.rewards + total, 0.0)
        if count < 0 and before > 1e9 * (columns.exposures[0] + 1 / columns.scale()):
            add_up_again(self, columns)
    return 0


cdef void add_up_again(Ranking self, LedgerColumns columns) noexcept:
    """A subtraction has cancelled too many digits."""
    cdef Py_ssize_t arm
    cdef Row row
    columns.exposures[0] = columns.rewards = 0
    for arm in range(length(self.eligible)):
        if self.eligible[arm]:
            row = columns.read(arm, 0)
            columns.exposures[0] += row.count + row.pending
            columns.rewards += row.total


cdef void multiply(double* amounts, double factor) noexcept:
    cdef Py_ssize_t i
    for i in range(length(amounts)):
        amounts[i] *= factor
