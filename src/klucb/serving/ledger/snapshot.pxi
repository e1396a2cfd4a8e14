# Writes what a ledger has from the store as the bodies of a snapshot, and loads those again.

from cpython.bytearray cimport PyByteArray_Resize

from klucb.serving.ledger.ages cimport merge_ages

import struct

cdef enum:
    # The first byte of a body that holds no records.
    HORIZONS = 2
    SPENT_TOKENS = 3
    BODY_BYTES = 1 << 16  # take well under a millisecond to make or to apply

cdef object EIGHT_NUMBERS = struct.Struct("<8d")


def horizons_body(
    longest=0, declared=0, swept=0, spent=0, deletions=0, flexible=0, cutoff=0, remembered=0
):
    """The fields of `Expiry`, and the horizons of the used tokens and of the deletions."""
    numbers = longest, declared, swept, spent, deletions, flexible, cutoff, remembered
    return bytes([HORIZONS]) + EIGHT_NUMBERS.pack(*numbers)


def spent_body(tokens):
    """From pairs of time and serial number."""
    packed = [struct.pack("<Qi", serial, tick_of(time)) for time, serial in tokens]
    return b"".join([bytes([SPENT_TOKENS]), *packed])


cdef int append(list bodies, const Record* record) except -1:
    """Add a record to the last of these bytearrays, or to a new one if that is full."""
    if not bodies or len(bodies[len(bodies) - 1]) >= BODY_BYTES:
        bodies.append(bytearray())
    cdef bytearray body = bodies[len(bodies) - 1]
    cdef Py_ssize_t size = len(body)
    PyByteArray_Resize(body, size + records.most_bytes(record))
    return PyByteArray_Resize(body, records.write(<char*>body + size, record) - <char*>body)


def _bodies(LedgerWorker self):
    cdef Record record = records.blank()
    cdef Py_ssize_t arm = 0
    cdef double time
    bodies, record.traffic = [], &self.calibration.stored
    with self.lock:
        append(bodies, &record)
        append_tombstones(bodies, self.deletions, DELETED)
        append_tombstones(bodies, self.resets, RESET)
    yield horizons_body(
        spent=self.spent.horizon, deletions=self.deletions.horizon, **<object>self.expiry
    ), 0
    yield from [(bytes(body), 0) for body in bodies]
    while arm < self.ledger.arms.size:  # requests may free cells between two holds of the lock
        with self.lock:
            bodies, time = [], now(self.ledger)
            while arm < self.ledger.arms.size and not (bodies and len(bodies[0]) >= BODY_BYTES):
                append_item(bodies, self.ledger, arm, scale_to(self.ledger, time))
                arm += 1
        yield from [(bytes(body), time) for body in bodies]
    for run in self.spent.runs():
        yield bytes([SPENT_TOKENS]) + run, 0


cdef int apply_body(LedgerWorker self, bytes body, double time, int parts) except -1:
    if not body or body[0] & records.IS_RECORD:
        return apply_records(self, body, time, parts)
    if body[0] == SPENT_TOKENS:
        return self.spent.load(<const char*>body + 1, len(body) - 1)
    if self.loading:
        longest, declared, swept, self.spent.horizon, horizon, flexible, cutoff, remembered = (
            EIGHT_NUMBERS.unpack(body[1:])
        )
        self.expiry = Expiry(longest, declared, swept, flexible, cutoff, remembered)
        self.deletions.horizon = max(self.deletions.horizon, horizon)
    return 0


cdef int append_tombstones(list bodies, Tombstones tombstones, int status) except -1:
    cdef Record record = records.blank()
    record.status = status
    for item, record.epoch in tombstones.recent.items():
        owner = encode(item, &record.item)  # no-cython-lint
        append(bodies, &record)
    return 0


cdef int append_item(list bodies, Ledger ledger, Py_ssize_t arm, double scale) except -1:
    """A record for its first cell, and for each other in which the store holds anything."""
    cdef const Entry* entry = &ledger.entries[arm]
    cdef int index = NONE if entry.listing == UNLISTED else entry.cell
    cdef const Cell* cell
    cdef Amount amount
    cdef Record record
    cdef AgeShares ages
    while index != NONE:
        cell = &ledger.cells[index]
        amount = cell.known if cell.local == NONE else ledger.locals[cell.local].stored
        if index == entry.cell or amount.count or amount.total:
            owners = ledger.describe(arm, cell.segment, &record)  # no-cython-lint
            record.new, record.recreated, record.number = True, False, cell.number
            record.amount = times(amount, scale)
            if cell.ages != NONE and amount.count > 0:
                ages, record.ages = age_shares(ledger, cell), &ages
            if index == entry.cell:
                record.status, record.shown = entry.stored_status, entry.shown
            append(bodies, &record)
        index = cell.next
    return 0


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


cdef int mark_stale(LedgerWorker self) except -1:
    """Before a snapshot: each item's stored amounts stand only until a record names it."""
    cdef Py_ssize_t arm
    self.loading, self.spent = True, DeduplicationSet()
    memset(&self.calibration.stored, 0, sizeof(Traffic))
    self.deletions.recent.clear()
    self.resets.recent.clear()
    for arm in range(self.ledger.arms.size):
        if self.ledger.entries[arm].listing == LISTED:
            self.ledger.entries[arm].listing = STALE
    return 0


def _delete_stale(LedgerWorker self):
    """After it: the items that no record has named are gone. Yields now and then."""
    cdef Ledger ledger = self.ledger
    cdef Py_ssize_t start, arm
    with ledger.lock:
        self.loading = False
        self.calibration.follow_store()
    for start in range(0, ledger.arms.size, ARMS_AT_ONCE):
        with ledger.lock:
            for arm in range(start, min(start + ARMS_AT_ONCE, ledger.arms.size)):
                if ledger.entries[arm].listing == STALE:
                    ledger.delete(arm)
        yield
