# What a record does to the ledger. Workers that apply the same records reach the same totals.
#
# An item's incarnation and epoch only ever rise, and a record counts if it has the latest of each.
# So a deletion or a reset may take effect here before the store lists it, with the same end.
# A reset from before the incarnation began has no effect on it, however late it comes.


cdef int apply_records(LedgerWorker self, bytes body, double time, int parts) except -1:
    """Count records, whose amounts are as of this time, as STORED, or as SETTLED, or both."""
    cdef const char* at = body
    cdef const char* end = at + len(body)
    cdef Record record
    self.ledger.growth(now(self.ledger))  # if the origin is to move, then before any record
    cdef double weight = self.ledger.growth(min(time, now(self.ledger)))
    while at < end:
        at = records.read(at, end, &record)
        if record.traffic != NULL:
            self.calibration.take_in(record.traffic, parts)
        else:
            apply_record(self, &record, weight, parts)
    return 0


cdef int apply_record(LedgerWorker self, const Record* record, double weight, int parts) except -1:
    cdef Ledger ledger = self.ledger
    item = decode(record.item)
    if record.status == DELETED:
        return delete_item(self, item, record.epoch, True)
    if record.status == RESET:
        return reset_item(self, item, record.epoch, True)
    cdef Py_ssize_t arm = arm_of(ledger, item)
    if record.recreated and (record.new or is_later(ledger, record, arm)):
        delete_item(self, item, record.incarnation, True)
        arm = arm_of(ledger, item)
    if record.has_token and parts & STORED:
        if parts & SETTLED:
            self.accepted.discard(record.time, key_of(record))
        if not self.spent.add(record.time, key_of(record)):
            parts &= ~STORED
    cdef bint counts = is_current(self, record, item, arm)
    if not counts:
        parts &= ~STORED
    if parts & STORED and (arm == NONE or ledger.entries[arm].listing != LISTED):
        arm = mark_listed(self, item, arm, record.incarnation)
    if arm == NONE or not parts:
        return 0

    cdef Entry* entry = &ledger.entries[arm]
    if parts & STORED:
        advance(ledger, arm, record.epoch)
        entry.shown = max(entry.shown, record.shown)
    counts = counts and max(record.epoch, entry.incarnation) >= entry.epoch
    if record.has_token:
        return count_token(ledger, arm, record, counts, parts)
    cdef Amount amount = times(record.amount, weight if counts else 0)
    cdef int segment = segment_of(ledger, record.segment)
    if record.delta:
        return ledger.count(arm, segment, record.number, amount, parts, record.shown)
    if record.status:
        ledger.restate(arm, record.status, parts)
    else:
        parts &= ~SETTLED  # one that only names its item was never pending
    cdef int index = ledger.cell_of(arm, segment, record.number)
    if record.ages != NULL and amount.count:
        load_ages(ledger, index, record.ages, amount.count)
    return ledger.add(index, amount, parts)


cdef inline bint is_later(Ledger ledger, const Record* record, Py_ssize_t arm) noexcept:
    """Whether a record is of an incarnation that the ledger has yet to hear of."""
    return arm == NONE or ledger.entries[arm].incarnation < record.incarnation


cdef bint is_current(LedgerWorker self, const Record* record, item, Py_ssize_t arm) except -1:
    """Whether a record was made since its item's last deletion."""
    if arm != NONE and self.ledger.entries[arm].listing == LISTED:
        if record.incarnation == self.ledger.entries[arm].incarnation:
            return True
    elif record.incarnation >= self.deletions.latest(item):
        return True
    # Workers that add an item at the same time can give it different incarnations.
    return record.new and record.incarnation >= self.deletions.time_of(item)


cdef inline int segment_of(Ledger ledger, Key key) except -1:
    return 0 if key.data == NULL else ledger.segment_of(decode(key))


cdef inline uint64_t key_of(const Record* record) noexcept:
    """What is deduplicated. A token has one for each kind."""
    return ~record.serial if record.seen else record.serial


cdef int count_token(
    Ledger ledger, Py_ssize_t arm, const Record* record, bint counts, int parts
) except -1:
    """Count a token's impression and its reward, which decay from the time that it was served."""
    cdef int segment = segment_of(ledger, record.segment)
    cdef double weight = ledger.growth(min(record.time, now(ledger))) if counts else 0
    cdef bint scored = record.number == SCORED
    cdef Amount shown = Amount(weight * record.amount.count, 0, weight * record.amount.unseen)
    cdef double time = stamp_of(record.time) if record.seen else 0
    if record.amount.count:
        ledger.entries[arm].shown = max(ledger.entries[arm].shown, time)
        ledger.expose(arm, segment, shown, record.score if scored else -1, parts, time)
    if record.seen:
        return 0
    return ledger.credit(arm, segment, scored, record.amount.total, weight, parts)


cdef inline double stamp_of(double time) noexcept:
    """A user's clock may start at 0, which in a ledger stands for no time."""
    return max(time, 1e-9)


cdef Py_ssize_t new_arm(LedgerWorker self, item) except -1:
    """Give an item an arm, in the incarnation and the epoch that it has if it is added now."""
    cdef Py_ssize_t arm = self.ledger.enrol(item)
    incarnate(self, item, &self.ledger.entries[arm])
    return arm


cdef int incarnate(LedgerWorker self, item, Entry* entry) except -1:
    entry.incarnation, entry.epoch = self.deletions.latest(item), self.resets.time_of(item)
    entry.recreated = 0 < entry.incarnation == self.deletions.time_of(item)
    return 0


cdef Py_ssize_t mark_listed(LedgerWorker self, item, Py_ssize_t arm, double incarnation) except -1:
    """The store lists an item. The first record of it there says which incarnation this is."""
    cdef Ledger ledger = self.ledger
    if arm != NONE and ledger.entries[arm].listing == STALE:
        if incarnation > ledger.entries[arm].incarnation:
            ledger.delete(arm)
            arm = NONE
        else:
            ledger.clear(arm, STORED)
            ledger.restate(arm, UNSTATED, STORED)
    if arm == NONE:
        arm = new_arm(self, item)
    ledger.entries[arm].incarnation, ledger.entries[arm].listing = incarnation, LISTED
    ledger.entries[arm].recreated = 0 < incarnation == self.deletions.time_of(item)
    return arm


cdef int delete_item(LedgerWorker self, item, double time, bint is_stored) except -1:
    cdef Py_ssize_t arm = arm_of(self.ledger, item)
    if arm != NONE and self.ledger.entries[arm].incarnation < time:
        self.ledger.delete(arm)
    return self.deletions.note(item, time, is_stored)


cdef int reset_item(LedgerWorker self, item, double time, bint is_stored) except -1:
    cdef Py_ssize_t arm = arm_of(self.ledger, item)
    if arm != NONE:
        advance(self.ledger, arm, time)
    return self.resets.note(item, time, is_stored)


cdef inline int advance(Ledger ledger, Py_ssize_t arm, double epoch) except -1:
    """Move an item on to this epoch, if that is a later one."""
    if epoch <= ledger.entries[arm].epoch:
        return 0
    ledger.entries[arm].epoch = epoch
    return ledger.clear(arm, STORED | PENDING) if epoch > ledger.entries[arm].incarnation else 0
