# The worker that keeps a ledger: it turns requests, rewards and changes of items into events.

from klucb._input.native cimport as_number
from klucb.serving.ledger.cells cimport MOST_SEGMENTS
from klucb.serving.tokens cimport Claim
from klucb.serving.worker.native cimport (
    ACCEPTED, EXPIRED, FORGED, GONE, REPEATED, Clock, Outbox, Outcome,
)

# The bytes of an outbox that has waited so long that further rewards wait without their tokens.
MOST_WAITING = 1 << 25


cdef class LedgerWorker(Worker):
    """`high` is the top of a Bounded family, or else 0."""

    def __init__(self, Clock clock, window, bint shared, half_life, high, highest):
        Worker.__init__(self, clock, window, shared)
        self.ledger = Ledger(self.lock, clock, self.outbox, half_life, high)
        self.highest, self.accepted, self.spent = highest, Spent(), Spent()
        self.deletions, self.resets = Notices(), Notices()

    def apply(self, bytes body, double time, bint counts, bint own):
        apply_body(self, body, time, STORED * counts | SETTLED * own)

    def written(self, double time, double window):
        expire(self, time, window)

    def check(self, bytes body):
        cdef const char* at = body
        cdef const char* end = at + len(body)
        cdef Record record
        while at < end:
            at = records.read(at, end, &record)
            hash((decode(record.item), record.segment.data != NULL and decode(record.segment)))

    def snapshot(self):
        return _bodies(self)

    @property
    def wants_longer_memory(self):
        return self.window > self.longest_window

    @property
    def size(self):
        notices = len(self.deletions.recent) + len(self.resets.recent)
        return self.ledger.size + 8 * self.spent.size + 32 * notices

    def begin_load(self):
        doubt(self)

    def finish_load(self):
        return _delete_doubted(self)

    cdef int drop_unsent(self) except -1:
        self.ledger.outbox, self.unsegmented = self.outbox, 0
        return self.ledger.drop_local()

    cdef void clock_moved(self, double seconds) noexcept:
        self.ledger.origin += seconds  # so that amounts keep their age
        if self.outbox is not None:
            self.outbox.stamp(self.ledger.origin)
            for block in self.outbox.blocks:
                block.time += seconds

    cdef int rewarded(self, Py_ssize_t arm, double value) except -1:
        """A reward has been accepted here."""
        return 0

    cdef Py_ssize_t enrol(self, object item) except -1:
        """The item's arm. A new item is added, here and in the store."""
        cdef Py_ssize_t arm = arm_of(self.ledger, item)
        if arm == NONE:
            arm = new_arm(self, item)
            announce(self, arm)
        return arm

    cdef int admit(self, object segment) except -1:
        """The number of a request's segment; or 0, as for none, if there are too many."""
        if segment is None:
            return 0
        if self.ledger.has_room_for(segment):
            return self.ledger.segment_of(segment)
        self.unsegmented += 1
        return 0

    cdef Impression show(
        self, Py_ssize_t arm, double time, double weight, int segment, double score
    ):
        """Count an impression, at position 0 and with no propensity. A negative score is none."""
        cdef Ledger ledger = self.ledger
        cdef Record record
        ledger.entries[arm].shown = time
        ledger.expose(arm, segment, weight * ledger.growth(time), score)
        note_changes(self, 1)
        owners = ledger.describe(arm, segment, &record)  # no-cython-lint
        record.number = SCORED * (score >= 0)
        cdef Impression shown = self.issue(ledger.items[arm], time, records.most_bytes(&record))
        shown.size = records.write(shown.payload, &record) - shown.payload
        return shown

    def reward(self, token, value):
        cdef Claim claim
        cdef Record record
        cdef Outcome outcome = FORGED
        cdef double amount = as_number(value, "value", 0, self.highest)
        owner = self.read_claim(token, &claim)
        self.enter()
        try:
            if owner is not None:
                records.read(claim.payload, claim.payload + claim.size, &record)
                record.claim, record.time, record.serial = True, claim.time, claim.serial
                record.amount.total = amount
                outcome = accept(self, &record)
        finally:
            self.leave()
        return self.conclude(outcome)

    # The changes below take a slice of checked items, short enough not to hold up a request.

    def expect(self, list items):
        """Give the items arms, so that the store's copies of them need not be kept as well."""
        with self.lock:
            for item in items:
                if arm_of(self.ledger, item) == NONE:
                    new_arm(self, item)

    def announce(self, list items):
        """Tell the store of those that it lacks."""
        cdef Py_ssize_t arm
        with self.lock:
            for item in items:
                arm = arm_of(self.ledger, item)
                if arm == NONE:
                    self.enrol(item)
                elif self.ledger.entries[arm].standing == UNCONFIRMED:
                    begin_life(self, item, &self.ledger.entries[arm])
                    announce(self, arm)

    def restate(self, list items, bint remove):
        """Remove the items, or restore them."""
        self.enter()
        try:
            for item in items:
                self.ledger.restate(self.enrol(item), REMOVED if remove else RESTORED, UNSENT)
            note_changes(self, len(items))
        finally:
            self.leave()

    def forget(self, list items, bint delete):
        """Delete the items, or reset them."""
        self.enter()
        try:
            for item in items:
                forget(self, item, delete)
            note_changes(self, len(items))
        finally:
            self.leave()

    def draft(self, Outbox outbox):
        """A ledger whose changes go to this outbox, and count here only when they come back."""
        return Ledger(self.lock, self.clock, outbox, None, self.ledger.high)

    def learn(self, list items, rewards, impressions, segment, Ledger draft=None):
        """Add a log's rows to the ledger, or to a draft."""
        cdef const double[:] totals = rewards, counts = impressions
        cdef Ledger ledger = self.ledger if draft is None else draft
        cdef Py_ssize_t i, arm
        self.enter()
        try:
            for i in range(len(items)):
                if counts[i] == totals[i] == 0:
                    continue
                arm = self.enrol(items[i]) if draft is None else draft_arm(self, draft, items[i])
                add_row(ledger, arm, ledger.segment_of(segment), counts[i], totals[i])
                note_changes(self, draft is None)
        finally:
            self.leave()

    def check_room(self, segments):
        """Refuse a log with more new segments than there is room for."""
        with self.lock:
            new = [segment for segment in segments if segment not in self.ledger.segments]
            for segment in new:
                self.ledger.has_room_for(segment)
            if new and len(self.ledger.segments) + len(new) > MOST_SEGMENTS:
                raise ValueError(
                    f"a name has at most {<int>MOST_SEGMENTS:,} segments, and {new.pop()!r} is one "
                    "too many"
                )


cdef inline void note_changes(LedgerWorker self, Py_ssize_t changes) noexcept:
    if self.outbox is not None:
        self.outbox.changes += changes


cdef int announce(LedgerWorker self, Py_ssize_t arm) except -1:
    cdef Record record
    if self.outbox is not None:
        owners = self.ledger.describe(arm, 0, &record)  # no-cython-lint
        self.ledger.post(&record)
        self.outbox.changes += 1
    return 0


cdef Outcome accept(LedgerWorker self, Record* claim) except *:
    cdef Ledger ledger = self.ledger
    cdef double time = now(ledger)
    # Before its horizon, the store could no longer tell a repeat.
    if claim.time < max(time - self.window, self.spent.horizon, self.earliest):
        return EXPIRED
    if self.accepted.holds(claim.time, claim.serial, claim.lasting) or self.spent.holds(
        claim.time, claim.serial, claim.lasting
    ):
        return REPEATED

    item = decode(claim.item)
    cdef Py_ssize_t arm = arm_of(ledger, item)
    if is_gone(self, claim, item, arm):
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

    cdef int parts = PENDING
    if self.outbox is not None:
        if counts and not claim.lasting and self.outbox.size > MOST_WAITING:
            parts = UNSENT
        else:
            ledger.post(claim)
        self.outbox.changes += 1
    self.accepted.forget(time - self.window)
    self.accepted.add(claim.time, claim.serial, claim.lasting)
    credit_claim(ledger, arm, claim, counts, parts)
    self.rewarded(arm, claim.amount.total)
    return ACCEPTED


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


cdef int forget(LedgerWorker self, item, bint delete) except -1:
    cdef Ledger ledger = self.ledger
    cdef Py_ssize_t arm = arm_of(ledger, item)
    cdef double latest = max(self.deletions.latest(item), self.resets.time_of(item))
    cdef Record notice = records.blank()
    if arm != NONE:
        latest = max(latest, ledger.entries[arm].life, ledger.entries[arm].epoch)
    notice.epoch, notice.status = max(now(ledger), latest + 1e-6), DELETED if delete else RESET
    if self.outbox is not None:
        owner = encode(item, &notice.item)  # no-cython-lint
        ledger.post(&notice)
    if delete:
        return delete_item(self, item, notice.epoch, self.outbox is None)
    return reset_item(self, item, notice.epoch, self.outbox is None)


cdef Py_ssize_t draft_arm(LedgerWorker self, Ledger draft, item) except -1:
    """The item's arm in the draft, where it has the life and the epoch that it has here."""
    cdef Py_ssize_t arm = arm_of(draft, item), own = arm_of(self.ledger, item)
    if arm == NONE:
        arm = draft.enrol(item)
        if own == NONE:
            begin_life(self, item, &draft.entries[arm])
        else:
            draft.entries[arm].life = self.ledger.entries[own].life
            draft.entries[arm].epoch = self.ledger.entries[own].epoch
    return arm


cdef int add_row(Ledger ledger, Py_ssize_t arm, int segment, double count, double total) except -1:
    cdef double growth = ledger.growth(now(ledger))
    ledger.expose(arm, segment, growth * count, -1)
    if ledger.high and (count != 1 or total > ledger.high):
        # Of all the distributions with this mean, the one on the two ends has the widest bounds.
        return ledger.credit(arm, segment, False, ledger.high, growth * total / ledger.high, UNSENT)
    return ledger.credit(arm, segment, False, total, growth, UNSENT)
