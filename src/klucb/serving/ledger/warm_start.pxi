# A log's rows as events.


cdef int add_rows(
    LedgerWorker self, list items, const double[:] totals, const double[:] counts, list segments,
    Ledger draft,
) except -1:
    cdef Ledger ledger = self.ledger if draft is None else draft
    cdef Calibration calibration = self.calibration if draft is None else Calibration(draft.outbox)
    cdef Py_ssize_t i, arm
    cdef double total
    for i in range(len(items)):
        if counts[i] == totals[i] == 0:
            continue
        arm = self.enrol(items[i]) if draft is None else draft_arm(self, draft, items[i])
        total = max(totals[i] - counts[i] * self.lowest, 0.0)
        if ledger.keeps_squares and counts[i] == 1 and total:
            calibration.count_amount(total, plain_mean(ledger, arm))
        add_row(ledger, arm, ledger.segment_of(segments[i]), counts[i], total)
        note_changes(self, draft is None)
    return 0


cdef Py_ssize_t draft_arm(LedgerWorker self, Ledger draft, item) except -1:
    """The item's arm in the draft, where it has the incarnation and the epoch that it has here."""
    cdef Py_ssize_t arm = arm_of(draft, item), own = arm_of(self.ledger, item)
    if arm == NONE:
        arm = draft.enrol(item)
        if own == NONE:
            incarnate(self, item, &draft.entries[arm])
        else:
            draft.entries[arm].incarnation = self.ledger.entries[own].incarnation
            draft.entries[arm].epoch = self.ledger.entries[own].epoch
    return arm


cdef int add_row(Ledger ledger, Py_ssize_t arm, int segment, double count, double total) except -1:
    cdef double growth = ledger.growth(now(ledger))
    ledger.expose(arm, segment, Amount(growth * count, 0, 0), -1, UNSENT, 0)
    if ledger.keeps_squares and count != 1:  # a total says nothing of its rewards' sizes
        return ledger.count(arm, segment, 0, Amount(0, growth * total, 0), UNSENT, 0)
    if ledger.high and (count != 1 or total > ledger.high):
        # Of all the distributions with this mean, the one on the two ends has the widest bounds.
        return ledger.credit(arm, segment, False, ledger.high, growth * total / ledger.high, UNSENT)
    return ledger.credit(arm, segment, False, total, growth, UNSENT)
