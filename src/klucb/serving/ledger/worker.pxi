# The worker that keeps a ledger: it turns requests, rewards and changes of items into events.

from klucb._input.native cimport as_number

from klucb._core import Bounded
from klucb.families import Poisson

# The bytes of an outbox that has waited so long that further rewards wait without their tokens.
MOST_WAITING = 1 << 25
COUNTS = "served", "seen", "rewarded"  # in the order of `Counting`


cdef class LedgerWorker(Worker):
    """An infinite `window` shortens by itself, to keep the spent tokens few."""

    def __init__(self, Clock clock, window, bint shared, family, half_life, count, weights):
        Worker.__init__(self, clock, window, shared)
        width = family.high - family.low if isinstance(family, Bounded) else 0
        self.ledger = Ledger(
            self.lock, clock, self.outbox, half_life, width, isinstance(family, Poisson)
        )
        self.lowest, self.highest = family.low, min(family.high, 1e100)
        self.family, self.position_weights = family, weights
        self.counting = COUNTS.index(count)
        self.calibration = Calibration(self.outbox)
        self.accepted, self.spent = DeduplicationSet(), DeduplicationSet()
        self.deletions, self.resets = Tombstones(), Tombstones()

    def apply(self, bytes body, double time, bint counts, bint own):
        apply_body(self, body, time, STORED * counts | SETTLED * own)

    def written(self, double time, double window):
        expire(self, time, window)
        if self.ledger.local_pool.used == 0 and not self.loading:
            self.calibration.follow_store()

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
        if self.window == INFINITY:
            return not is_flexible(&self.expiry)
        return self.window > self.expiry.longest

    @property
    def reward_window(self):
        """The age up to which a token is accepted now."""
        return window_at(self, self.clock.now())

    @property
    def size(self):
        tombstones = len(self.deletions.recent) + len(self.resets.recent)
        return self.ledger.size + sizeof(SpentToken) * self.spent.size + 32 * tombstones

    def begin_load(self):
        mark_stale(self)

    def finish_load(self):
        return _delete_stale(self)

    cdef int drop_unsent(self) except -1:
        self.ledger.outbox = self.calibration.outbox = self.outbox
        self.unsegmented = 0
        return self.ledger.drop_local()

    cdef void clock_moved(self, double seconds) noexcept:
        self.ledger.origin += seconds  # so that amounts keep their age
        if self.outbox is not None:
            self.outbox.stamp(self.ledger.origin)
            for block in self.outbox.blocks:
                block.time += seconds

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

    cdef int slot_of(self, Py_ssize_t position, Py_ssize_t size) noexcept:
        """1 more than a position in a slate of this size; or 0, where it plays no part."""
        if self.position_weights is None and (size == 1 or self.counting == WHEN_REWARDED):
            return 0
        return <int>position + 1

    cdef Amount weigh(self, int slot) noexcept:
        """What an impression adds to its cell."""
        if slot == 0:
            return Amount(1, 0, 0)
        if self.position_weights is None:
            return Amount(1, 0, 1 - self.calibration.weights[min(slot, <int>POSITIONS) - 1])
        return Amount(self.position_weights[min(slot, len(self.position_weights)) - 1], 0, 0)

    cdef Impression show(self, Py_ssize_t arm, double time, int slot, int segment, double score):
        """Serve an impression, at position 0 and with no propensity. A negative score is none."""
        cdef Ledger ledger = self.ledger
        cdef Record record
        cdef Amount amount
        if self.counting != WHEN_SEEN:
            amount = self.weigh(slot)
            calibrate_impression(self, arm, segment, score, slot, amount, time)
            amount, ledger.entries[arm].shown = times(amount, ledger.growth(time)), stamp_of(time)
            if self.counting == WHEN_SERVED:
                ledger.expose(arm, segment, amount, score, UNSENT, stamp_of(time))
            else:
                amount.total = amount.count * max(score, 0.0)
                ledger.count(arm, segment, SERVED, amount, UNSENT, stamp_of(time))
            note_changes(self, 1)
        owners = ledger.describe(arm, segment, &record)  # no-cython-lint
        record.number = SCORED * (score >= 0)
        if self.position_weights is None or self.counting == WHEN_SEEN:
            record.slot = min(slot, 65535)
        if self.counting != WHEN_SERVED:
            record.score = max(score, 0.0)
        cdef Py_ssize_t size = records.most_token_bytes(&record)
        cdef Impression shown = self.issue(ledger.items[arm], time, size)
        shown.size = records.write(shown.payload, &record) - shown.payload
        return shown

    def reward(self, token, value):
        value = as_number(value, "value", self.lowest, self.highest) - self.lowest
        return self.conclude(redeem(self, token, False, value))

    def seen(self, token):
        if self.counting != WHEN_SEEN:
            raise ValueError(
                f'seen needs count="seen", but this recommender has count="{COUNTS[self.counting]}"'
            )
        return redeem(self, token, True, 0) == ACCEPTED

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
                elif self.ledger.entries[arm].listing == UNLISTED:
                    incarnate(self, item, &self.ledger.entries[arm])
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
        cdef Ledger ledger = self.ledger
        return Ledger(self.lock, self.clock, outbox, None, ledger.high, ledger.keeps_squares)

    def learn(self, list items, rewards, impressions, list segments, Ledger draft=None):
        """Add a log's rows to the ledger, or to a draft."""
        self.enter()
        try:
            add_rows(self, items, rewards, impressions, segments, draft)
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


cdef inline int calibrate_impression(
    LedgerWorker self, Py_ssize_t arm, int segment, double score, int slot, Amount amount,
    double time,
) except -1:
    slot *= self.position_weights is None
    cdef double mean = self.ledger.listener.expected(arm, segment, score) if slot else 0
    return self.calibration.count_impression(time, amount.count - amount.unseen, slot, mean)


cdef int announce(LedgerWorker self, Py_ssize_t arm) except -1:
    cdef Record record
    if self.outbox is not None:
        owners = self.ledger.describe(arm, 0, &record)  # no-cython-lint
        post(self.outbox, &record)
        self.outbox.changes += 1
    return 0


cdef int forget(LedgerWorker self, item, bint delete) except -1:
    cdef Ledger ledger = self.ledger
    cdef Py_ssize_t arm = arm_of(ledger, item)
    cdef double latest = max(self.deletions.latest(item), self.resets.time_of(item))
    cdef Record tombstone = records.blank()
    if arm != NONE:
        latest = max(latest, ledger.entries[arm].incarnation, ledger.entries[arm].epoch)
    tombstone.epoch = max(now(ledger), latest + 1e-6)
    tombstone.status = DELETED if delete else RESET
    if self.outbox is not None:
        owner = encode(item, &tombstone.item)  # no-cython-lint
        post(self.outbox, &tombstone)
    if delete:
        return delete_item(self, item, tombstone.epoch, self.outbox is None)
    return reset_item(self, item, tombstone.epoch, self.outbox is None)
