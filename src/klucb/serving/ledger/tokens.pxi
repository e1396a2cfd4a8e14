# What becomes of a token that comes back: it is checked, and counts an impression or a reward.

from klucb.serving.tokens cimport Token
from klucb.serving.worker.native cimport ACCEPTED, EXPIRED, FORGED, GONE, REPEATED, Outcome


cdef Outcome redeem(LedgerWorker self, token, bint seen, double value) except *:
    cdef Token verified
    cdef Record record
    owner = self.verify_token(token, &verified)
    self.enter()
    try:
        # An experiment with the same name and secret signs alike, but its payload is no record.
        if owner is None or not verified.payload[0] & records.IS_RECORD:
            return FORGED
        records.read(verified.payload, verified.payload + verified.size, &record)
        record.has_token, record.time, record.serial = True, verified.time, verified.serial
        record.seen, record.amount.total = seen, value
        return accept(self, &record)
    finally:
        self.leave()


cdef inline bint is_spent(LedgerWorker self, const Record* record) noexcept:
    cdef uint64_t key = key_of(record)
    return self.accepted.holds(record.time, key) or self.spent.holds(record.time, key)


cdef Outcome accept(LedgerWorker self, Record* record) except *:
    cdef Ledger ledger = self.ledger
    cdef double time = now(ledger), oldest = time - window_at(self, time)
    # Before its horizon, the store could no longer tell a repeat.
    if record.time < max(oldest, self.spent.horizon, self.earliest):
        return EXPIRED
    if is_spent(self, record):
        return REPEATED
    if oldest > self.accepted.horizon + TICK:  # some never come back from the store
        self.accepted.forget(oldest)

    item = decode(record.item)
    cdef Py_ssize_t arm = arm_of(ledger, item)
    if is_gone(self, record, item, arm):
        count_for_delays(self, record, time)
        return GONE
    if record.recreated and is_later(ledger, record, arm):
        # The token is the first news of the deletion.
        delete_item(self, item, record.incarnation, self.outbox is None)
        arm = arm_of(ledger, item)
    if arm == NONE:  # word of it has yet to come
        arm = new_arm(self, item)
        ledger.entries[arm].incarnation = record.incarnation
        ledger.entries[arm].recreated = record.recreated
        announce(self, arm)
    # A token of a later incarnation counts once this worker has read the store's word of that.
    cdef bint counts = not is_later(ledger, record, arm)
    if counts:
        advance(ledger, arm, record.epoch)
        record.new = record.new or ledger.entries[arm].listing == UNLISTED

    cdef Record sighting
    if self.counting == WHEN_SEEN and not record.seen:  # what is rewarded has been seen
        sighting = record[0]
        sighting.seen, sighting.amount.total = True, 0
        if not is_spent(self, &sighting):
            spend(self, arm, &sighting, counts)
    spend(self, arm, record, counts)
    if self.outbox is None:
        expire(self, time, self.window)
    return ACCEPTED


cdef int spend(LedgerWorker self, Py_ssize_t arm, Record* record, bint counts) except -1:
    """Give an accepted token's record its amount, and count it here and in the store."""
    cdef int parts = PENDING
    if record.seen:
        record.amount = self.weigh(record.slot)
    elif self.counting == WHEN_REWARDED:
        record.amount.count = 1
    else:
        record.score = 0
    if counts:
        calibrate(self, arm, record)
    record.slot = 0
    if self.outbox is None:
        self.spent.add(record.time, key_of(record))
    else:
        if counts and self.outbox.size > MOST_WAITING:
            parts = UNSENT
        else:
            post(self.outbox, record)
        self.outbox.changes += 1
        self.accepted.add(record.time, key_of(record))
    return count_token(self.ledger, arm, record, counts, parts)


cdef int calibrate(LedgerWorker self, Py_ssize_t arm, const Record* record) except -1:
    cdef double value = record.amount.total, time = now(self.ledger)
    cdef double score = record.score if record.number == SCORED else -1
    cdef int slot = record.slot if self.position_weights is None else 0
    if record.seen:
        segment = segment_of(self.ledger, record.segment)
        return calibrate_impression(self, arm, segment, score, slot, record.amount, record.time)
    if value:
        self.calibration.count_amount(value, plain_mean(self.ledger, arm))
    if value or self.counting == WHEN_REWARDED:
        self.calibration.count_reward(value, time, time - record.time, slot)
    return 0


cdef int count_for_delays(LedgerWorker self, const Record* record, double time) except -1:
    """A reward for an item that is gone. Without those, the delays would look too short."""
    if record.amount.total and self.accepted.add(record.time, record.serial ^ <uint64_t>1 << 63):
        self.calibration.count_reward(record.amount.total, time, time - record.time, 0)
        note_changes(self, 1)
    return 0


cdef double plain_mean(Ledger ledger, Py_ssize_t arm) noexcept:
    """An item's rewards over its impressions, or 0 while those are too few to trust."""
    cdef Amount amount = amount_in(ledger, ledger.entries[arm].cell, scale_to(ledger, now(ledger)))
    return amount.total / amount.count if amount.count >= 16 else 0


cdef bint is_gone(LedgerWorker self, const Record* record, item, Py_ssize_t arm) except -1:
    """Whether the token's item is removed, or has been reset or deleted since it was shown."""
    cdef const Entry* entry = NULL if arm == NONE else &self.ledger.entries[arm]
    cdef double incarnation = self.deletions.latest(item) if arm == NONE else entry.incarnation
    cdef bint is_known = not is_later(self.ledger, record, arm)
    cdef double epoch = entry.epoch if is_known else self.resets.time_of(item)
    if max(record.epoch, record.incarnation) < epoch:
        return True
    # Workers that add an item at the same time can give it different incarnations.
    if record.incarnation < incarnation and (
        not record.new or record.incarnation < self.deletions.time_of(item)
        or record.time < incarnation
    ):
        return True
    return is_known and entry.status == REMOVED
