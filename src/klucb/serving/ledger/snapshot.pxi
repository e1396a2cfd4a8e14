# Writes what a ledger has from the store as the bodies of a snapshot, and loads those again.

from klucb.serving.ledger.ages cimport merge_ages

import struct

cdef enum:
    # The first byte of a body that holds no records.
    SPENT_WORDS = 1
    HORIZONS = 2
    SPENT_TOKENS = 3
    BODY_BYTES = 1 << 16  # take well under a millisecond to make or to apply

cdef object EIGHT_NUMBERS = struct.Struct("<8d")  # layout 2 has the first five


@cython.final
@cython.internal
cdef class Body:
    """Records on their way into a page."""

    cdef char[BODY_BYTES + 40000] data
    cdef Py_ssize_t size

    cdef bint add(self, const Record* record) noexcept:
        """Gives whether the body is full."""
        self.size = records.write(self.data + self.size, record) - self.data
        return self.size >= BODY_BYTES

    cdef bytes take(self):
        cdef bytes body = self.data[:self.size]
        self.size = 0
        return body


def _bodies(LedgerWorker self):
    cdef Expiry expiry = self.expiry
    cdef Record record = records.blank()
    cdef Body body = Body()
    yield bytes([HORIZONS]) + EIGHT_NUMBERS.pack(
        expiry.longest, expiry.declared, expiry.swept, self.spent.horizon, self.deletions.horizon,
        expiry.flexible, expiry.cutoff, expiry.remembered,
    ), 0
    record.traffic = &self.calibration.stored
    body.add(&record)
    yield body.take(), 0
    yield from _notice_bodies(self, self.deletions, DELETED)
    yield from _notice_bodies(self, self.resets, RESET)
    yield from _cell_bodies(self.ledger)
    for run in self.spent.runs():
        yield bytes([SPENT_TOKENS]) + run, 0


cdef int apply_body(LedgerWorker self, bytes body, double time, int parts) except -1:
    if not body or body[0] & records.IS_RECORD:
        return apply_records(self, body, time, parts)
    if body[0] == SPENT_TOKENS:
        return self.spent.load(<const char*>body + 1, len(body) - 1)
    if body[0] == SPENT_WORDS:
        return self.spent.load_words(<const char*>body + 1, len(body) - 1)
    if self.loading:
        longest, declared, swept, self.spent.horizon, horizon, flexible, cutoff, remembered = (
            EIGHT_NUMBERS.unpack(body[1:].ljust(EIGHT_NUMBERS.size, b"\0"))
        )
        self.expiry = Expiry(longest, declared, swept, flexible, cutoff, remembered)
        self.deletions.horizon = max(self.deletions.horizon, horizon)
    return 0


def _notice_bodies(LedgerWorker self, Notices notices, int status):
    cdef Record record = records.blank()
    cdef Body body = Body()
    record.status = status
    with self.lock:
        recent = list(notices.recent.items())
    for item, record.epoch in recent:
        owner = encode(item, &record.item)  # no-cython-lint
        if body.add(&record):
            yield body.take(), 0
    if body.size:
        yield body.take(), 0


def _cell_bodies(Ledger ledger):
    """Every stored item and amount. Requests may free cells between two bodies."""
    cdef Body body = Body()
    cdef Py_ssize_t arm = 0
    cdef int index
    cdef double time
    while arm < ledger.arm_pool.size:
        full = []
        with ledger.lock:
            time = now(ledger)
            while arm < ledger.arm_pool.size and not full:
                index = NONE
                if ledger.entries[arm].standing != UNCONFIRMED:
                    index = ledger.entries[arm].cell
                while index != NONE:
                    if write_cell(ledger, index, body, scale_to(ledger, time)):
                        full.append(body.take())
                    index = ledger.cells[index].next
                arm += 1
        # The rest of the last item goes with the others, since its amounts are as of their time.
        full.append((full.pop() if full else b"") + body.take())
        for each in filter(None, full):
            yield each, time


cdef bint write_cell(Ledger ledger, int index, Body body, double scale) except -1:
    """Gives whether the body is full."""
    cdef const Cell* cell = &ledger.cells[index]
    cdef const Entry* entry = &ledger.entries[cell.arm]
    cdef Amount amount = stored(ledger, index)
    cdef Record record
    cdef AgeShares ages
    if index != entry.cell and amount.count == amount.total == 0:
        return False
    owners = ledger.describe(cell.arm, cell.segment, &record)  # no-cython-lint
    record.new, record.reborn, record.number = True, False, cell.number
    record.amount = times(amount, scale)
    if cell.ages != NONE and amount.count > 0:
        ages, record.ages = age_shares(ledger, cell), &ages
    if index == entry.cell:
        record.status, record.shown = entry.stored_status, entry.shown
    return body.add(&record)


cdef AgeShares age_shares(Ledger ledger, const Cell* cell) noexcept:
    cdef const Ages* ages = &ledger.ages[cell.ages]
    cdef double count = max(cell.known.count * scale_to(ledger, ages.stamp), 1e-300)
    cdef AgeShares result
    cdef int stage
    result.stamp = ages.stamp
    for stage in range(STAGES):
        result.shares[stage] = <int>rint(65535 * min((ages.sums[stage] + ages.fresh) / count, 1.0))
    return result


cdef int load_ages(Ledger ledger, int index, const AgeShares* stored, double count) except -1:
    cdef Ages ages
    cdef int stage
    ages.stamp, ages.fresh, count = stored.stamp, 0, count * scale_to(ledger, stored.stamp)
    for stage in range(STAGES):
        ages.sums[stage] = <float>min(count * stored.shares[stage] / 65535, 1e30)
    merge_ages(ledger.ages_of(index), &ages, ledger.rate)
    return 0


cdef int doubt(LedgerWorker self) except -1:
    """Before a snapshot: each item's stored amounts stand only until a record names it."""
    cdef Py_ssize_t arm
    self.loading, self.spent = True, Spent()
    memset(&self.calibration.stored, 0, sizeof(Traffic))
    self.deletions.recent.clear()
    self.resets.recent.clear()
    for arm in range(self.ledger.arm_pool.size):
        if self.ledger.entries[arm].standing == CONFIRMED:
            self.ledger.entries[arm].standing = DOUBTED
    return 0


def _delete_doubted(LedgerWorker self):
    """After it: the items that no record has named are gone. Yields now and then."""
    cdef Ledger ledger = self.ledger
    cdef Py_ssize_t start, arm
    with ledger.lock:
        self.loading = False
        self.calibration.follow_store()
    for start in range(0, ledger.arm_pool.size, ARMS_AT_ONCE):
        with ledger.lock:
            for arm in range(start, min(start + ARMS_AT_ONCE, ledger.arm_pool.size)):
                if ledger.entries[arm].standing == DOUBTED:
                    ledger.delete(arm)
        yield
