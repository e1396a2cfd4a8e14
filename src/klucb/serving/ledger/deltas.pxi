# A worker's additions to one cell between two syncs are a delta: one record, which grows in the
# outbox.

from libc.math cimport ceil

cdef enum:
    # A delta has one time, so it takes impressions for so many seconds, unless much is waiting.
    DELTA_SPAN = 60
    LONG_WAIT = 1 << 18  # bytes


cdef int add_to_delta(Ledger self, int index, Amount amount, double time) except -1:
    """Add an amount to the cell's record in the outbox. Gives the part that it is then in."""
    cdef Cell* cell = &self.cells[index]
    cdef Local* local = NULL if cell.local == NONE else &self.locals[cell.local]
    cdef Record record
    cdef Amount before = NOTHING
    cdef size_t size
    cdef char* end
    cdef double shown = ceil(16 * time) / 16  # a round time takes far less room in a page
    if local != NULL and can_grow(self, local, amount, time):
        size = sizeof(Amount) - sizeof(double) * (not local.has_unseen)
        memcpy(&before, local.delta, size)
        amount = plus(before, amount)
        memcpy(local.delta, &amount, size)
        if time:
            memcpy(local.delta + size, &shown, sizeof(double))
        return MERGED
    owners = self.describe(cell.arm, cell.segment, &record)  # no-cython-lint
    record.delta, record.number, record.amount, record.shown = True, cell.number, amount, shown
    end = post(self.outbox, &record)
    local = local_of(self, cell)
    local.delta = end - sizeof(double) * (2 + (amount.unseen != 0) + (time != 0))
    local.turn, local.since, local.has_unseen = self.outbox.turn, time, amount.unseen != 0
    return PENDING


cdef inline bint can_grow(Ledger self, const Local* local, Amount amount, double time) noexcept:
    return (
        local.delta != NULL and local.turn == self.outbox.turn
        and (local.has_unseen or amount.unseen == 0)
        and ((local.since == 0) == (time == 0) or amount.count == time == 0)
        and (time < local.since + DELTA_SPAN or self.outbox.size > LONG_WAIT)
    )
