# What becomes of a token that comes back: it is checked, and claims an impression or a reward.

from klucb.serving.tokens cimport Claim
from klucb.serving.worker.native cimport ACCEPTED, EXPIRED, FORGED, GONE, REPEATED, Outcome


cdef Outcome redeem(LedgerWorker self, token, bint seen, double value) except *:
    cdef Claim claim
    cdef Record record
    owner = self.read_claim(token, &claim)
    self.enter()
    try:
        if owner is None:
            return FORGED
        records.read(claim.payload, claim.payload + claim.size, &record)
        record.claim, record.time, record.serial = True, claim.time, claim.serial
        record.seen, record.amount.total = seen, value
        return accept(self, &record)
    finally:
        self.leave()


cdef inline bint is_spent(LedgerWorker self, const Record* claim) noexcept:
    cdef uint64_t key = key_of(claim)
    return self.accepted.holds(claim.time, key) or self.spent.holds(claim.time, key)


cdef Outcome accept(LedgerWorker self, Record* claim) except *:
    cdef Ledger ledger = self.ledger
    cdef double time = now(ledger), oldest = time - window_at(self, time)
    # Before its horizon, the store could no longer tell a repeat.
    if claim.time < max(oldest, self.spent.horizon, self.earliest):
        return EXPIRED
    if is_spent(self, claim):
        return REPEATED
    if oldest > self.accepted.horizon + TICK:  # some never come back from the store
        self.accepted.forget(oldest)

    item = decode(claim.item)
    cdef Py_ssize_t arm = arm_of(ledger, item)
    if is_gone(self, claim, item, arm):
        count_for_delays(self, claim, time)
        return GONE
    if claim.reborn and (arm == NONE or ledger.entries[arm].life < claim.life):
        # The token is the first news of the deletion.
        delete_item(self, item, claim.life, self.outbox is None)
        arm = arm_of(ledger, item)
    if arm == NONE:  # word of it has yet to come
        arm = new_arm(self, item)
        ledger.entries[arm].life, ledger.entries[arm].reborn = claim.life, claim.reborn
        announce(self, arm)
    # A token of a later life counts once this worker has read the store's word of that.
    cdef bint counts = claim.life <= ledger.entries[arm].life
    if counts:
        advance(ledger, arm, claim.epoch)
        claim.new = claim.new or ledger.entries[arm].standing == UNCONFIRMED

    cdef Record sighting
    if self.counting == WHEN_SEEN and not claim.seen:  # what is rewarded has been seen
        sighting = claim[0]
        sighting.seen, sighting.amount.total = True, 0
        if not is_spent(self, &sighting):
            spend(self, arm, &sighting, counts)
    spend(self, arm, claim, counts)
    if self.outbox is None:
        expire(self, time, self.window)
    return ACCEPTED


cdef int spend(LedgerWorker self, Py_ssize_t arm, Record* claim, bint counts) except -1:
    """Give an accepted claim its amount, and count it here and in the store."""
    cdef int parts = PENDING
    if claim.seen:
        claim.amount = self.weigh(claim.slot)
    elif self.counting == WHEN_REWARDED:
        claim.amount.count = 1
    else:
        claim.score = 0
    if counts:
        calibrate(self, arm, claim)
    claim.slot = 0
    if self.outbox is None:
        self.spent.add(claim.time, key_of(claim))
    else:
        if counts and self.outbox.size > MOST_WAITING:
            parts = UNSENT
        else:
            post(self.outbox, claim)
        self.outbox.changes += 1
        self.accepted.add(claim.time, key_of(claim))
    return credit_claim(self.ledger, arm, claim, counts, parts)


cdef int calibrate(LedgerWorker self, Py_ssize_t arm, const Record* claim) except -1:
    cdef double value = claim.amount.total, time = now(self.ledger)
    cdef double score = claim.score if claim.number == SCORED else -1
    cdef int slot = claim.slot if self.position_weights is None else 0
    if claim.seen:
        return calibrate_impression(
            self, arm, segment_of(self.ledger, claim.segment), score, slot, claim.amount, claim.time
        )
    if value:
        self.calibration.count_amount(value, plain_mean(self.ledger, arm))
    if value or self.counting == WHEN_REWARDED:
        self.calibration.count_reward(value, time, time - claim.time, slot)
    return 0


cdef int count_for_delays(LedgerWorker self, const Record* claim, double time) except -1:
    """A reward for an item that is gone. Without those, the delays would look too short."""
    if claim.amount.total and self.accepted.add(claim.time, claim.serial ^ <uint64_t>1 << 63):
        self.calibration.count_reward(claim.amount.total, time, time - claim.time, 0)
        note_changes(self, 1)
    return 0


cdef double plain_mean(Ledger ledger, Py_ssize_t arm) noexcept:
    """An item's rewards over its impressions, or 0 while those are too few to trust."""
    cdef Amount amount = amount_in(ledger, ledger.entries[arm].cell, scale_to(ledger, now(ledger)))
    return amount.total / amount.count if amount.count >= 16 else 0


cdef bint is_gone(LedgerWorker self, const Record* claim, item, Py_ssize_t arm) except -1:
    """Whether the token's item is removed, or has been reset or deleted since it was shown."""
    cdef const Entry* entry = NULL if arm == NONE else &self.ledger.entries[arm]
    cdef double life = self.deletions.latest(item) if arm == NONE else entry.life
    cdef bint is_known = arm != NONE and claim.life <= life
    if claim.epoch < (entry.epoch if is_known else self.resets.time_of(item)):
        return True
    # Workers that add an item at the same time can give it different lives.
    if claim.life < life and (
        not claim.new or claim.life < self.deletions.time_of(item) or claim.time < life
    ):
        return True
    return is_known and entry.status == REMOVED
