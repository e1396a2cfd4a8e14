# One worker's copy of the ledger. native.pxd describes it.
#
# With a half-life, later amounts are scaled up instead of earlier ones down, so time touches no
# cell.

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* container)

cdef enum:
    SEGMENTS_A_SWEEP = 64


cdef class Listener:
    """Hears of every change to a ledger, and must not change it."""

    cdef int changed(self, const Cell* cell, Amount before) except -1:
        """The cell's amount is new."""
        return 0

    cdef int restated(self, Py_ssize_t arm) except -1:
        """The arm has a new item, or its item a new status."""
        return 0

    cdef void rescaled(self, double factor) noexcept:
        """The origin has moved, and every amount has been multiplied by the factor."""

    cdef double expected(self, Py_ssize_t arm, int segment, double score) noexcept:
        """The reward that an item should bring in the first position. A negative score is none."""
        return 0


cdef char* post(Outbox outbox, const Record* record) except NULL:
    """Put a record in the outbox, and give its end there."""
    cdef char* end = records.write(outbox.reserve(records.most_bytes(record)), record)
    outbox.commit(end)
    return end


cdef inline int add_at(Ledger self, int index, Amount amount, int parts, double time) except -1:
    """Add an amount to a cell. Impressions of a time add to its ages, when first heard of."""
    if time and amount.count and not parts & SETTLED:
        add_age(
            self.ages_of(index), time, (amount.count - amount.unseen) * scale_to(self, time),
            self.rate,
        )
    return self.add(index, amount, parts)


cdef inline int add_up(Ledger self, Cell* cell, Amount before) except -1:
    """Make a cell's amount the sum of its parts, and tell the listener."""
    cdef const Local* local
    if cell.local != NONE:
        local = &self.locals[cell.local]
        cell.known = plus(local.stored, local.pending)
        if not local.records:
            free_local(self, cell)
    if cell.known.count != before.count or cell.known.total != before.total:
        self.listener.changed(cell, before)
    return 0


@cython.final
cdef class Ledger:
    def __cinit__(self, Lock lock, Clock clock, Outbox outbox, half_life, high, keeps_squares):
        self.keeps_squares = keeps_squares
        self.lock, self.clock, self.outbox, self.listener = lock, clock, outbox, Listener()
        self.rate, self.high, self.origin = 1 / half_life if half_life else 0, high, clock.now()
        if outbox is not None:
            outbox.stamp(self.origin)
        self.arms, self.clashes, self.items = hash_table.empty(sizeof(Entry)), {}, []
        PyObject_GC_UnTrack(<void*>self.items)  # it has no cycles, and is slow to look through
        self.segments, self.segment_names, self.free_segments = {}, [None], []
        self.cell_pool = self.local_pool = self.age_pool = Pool(0, 0, NONE)

    def __dealloc__(self):
        cdef Py_ssize_t segment
        for segment in range(1, self.n_segments + 1):
            hash_table.clear(&self.groups[segment])
        release(self.groups)
        hash_table.clear(&self.arms)
        release(self.cells)
        release(self.locals)
        release(self.ages)

    def __len__(self):
        return self.arms.used

    cdef double growth(self, double time) noexcept:
        """The factor for adding an amount of this time. Now and then it moves the origin."""
        cdef double factor
        cdef Py_ssize_t index
        cdef Cell* cell
        cdef Local* local
        if self.rate == 0:
            return 1
        if (time - self.origin) * self.rate > 128:
            factor, self.origin = scale_to(self, time), time
            for index in range(self.cell_pool.size):
                cell = &self.cells[index]
                if cell.arm != NONE:
                    cell.known = times(cell.known, factor)
                if cell.local != NONE:
                    local = &self.locals[cell.local]
                    local.stored = times(local.stored, factor)
                    local.pending = times(local.pending, factor)
            if self.outbox is not None:
                self.outbox.stamp(time)
            self.listener.rescaled(factor)
        return exp2((time - self.origin) * self.rate)

    cdef Py_ssize_t enrol(self, object item) except -1:
        """Give a new item an arm."""
        if self.arms.used == MOST_ITEMS:
            raise ValueError(f"a name holds at most {<int>MOST_ITEMS:,} items")
        cdef bint clashes = hash_table.find(&self.arms, hash_of(item)) >= 0
        cdef Py_ssize_t arm = hash_table.find_or_add(
            &self.arms, <size_t><void*>item if clashes else hash_of(item)
        )
        self.entries = <Entry*>self.arms.records
        if arm == len(self.items):
            self.items.append(item)
        self.items[arm] = item
        if clashes:
            self.clashes[item] = arm
        self.entries[arm].cell = new_cell(self, arm, 0, 0, NONE)
        self.listener.restated(arm)
        return arm

    cdef bint has_room_for(self, object segment) except -1:
        """Whether the segment is known or may be added. At the limit, a few others are checked."""
        if len(self.segments) < MOST_SEGMENTS or segment is None or segment in self.segments:
            return True
        for _ in range(SEGMENTS_A_SWEEP):
            self.swept = self.swept % self.n_segments + 1
            free_if_empty(self, self.swept)
            if len(self.segments) < MOST_SEGMENTS:
                return True
        return False

    cdef int segment_of(self, object name) except -1:
        """The segment's number. A new one is added, and None is 0."""
        number = 0 if name is None else self.segments.get(name)
        if number is not None:
            return number
        self.has_room_for(name)  # the store's segments are taken in even if there is none
        if self.free_segments:
            number = self.segments[name] = self.free_segments.pop()
            self.segment_names[number] = name
            return number
        reserve(&self.groups, self.n_segments + 2)
        self.n_segments += 1
        self.groups[self.n_segments] = hash_table.empty(sizeof(CellGroup))
        self.segment_names.append(name)
        self.segments[name] = self.n_segments
        return self.n_segments

    cdef int cell_of(self, Py_ssize_t arm, int segment, int number) except -1:
        """The cell, which is made if it is new. That can move all the cells."""
        cdef int last, index = first_cell(self, arm, segment)
        cdef Py_ssize_t at
        if index == NONE:
            last = self.entries[arm].cell
            while next_in_group(self, last) != NONE:
                last = self.cells[last].next
            index = new_cell(self, arm, segment, 0, last)
            at = hash_table.find_or_add(&self.groups[segment], arm)
            (<CellGroup*>self.groups[segment].records)[at].first = index
        while self.cells[index].number != number:
            last, index = index, next_in_group(self, index)
            if index == NONE or self.cells[index].number < number:
                return new_cell(self, arm, segment, number, last)
        return index

    cdef int add(self, int index, Amount amount, int parts) except -1:
        """Add an amount, scaled by `growth`, to some parts of a cell."""
        cdef Cell* cell = &self.cells[index]
        cdef Amount before = cell.known
        if cell.local == NONE and not parts & (PENDING | MERGED):
            if parts & STORED:
                cell.known = plus(cell.known, amount)
            return add_up(self, cell, before)
        cdef Local* local = local_of(self, cell)
        if parts & STORED:
            local.stored = plus(local.stored, amount)
        if parts & (PENDING | MERGED):
            local.pending = plus(local.pending, amount)
            local.records += parts & PENDING != 0 or local.records == 0
        if parts & SETTLED and local.records:
            local.records -= 1
            amount = plus(local.pending, times(amount, -1)) if local.records else NOTHING
            local.pending = Amount(
                max(amount.count, 0.0), max(amount.total, 0.0), max(amount.unseen, 0.0)
            )
        return add_up(self, cell, before)

    cdef Ages* ages_of(self, int index) except NULL:
        """They are made if the cell has none."""
        cdef Cell* cell = &self.cells[index]
        if cell.ages == NONE:
            reserve(&self.ages, self.age_pool.size + 1)
            cell.ages = allot(&self.age_pool, self.ages, sizeof(Ages))
            self.size += sizeof(AgeShares)
        return &self.ages[cell.ages]

    cdef int count(
        self, Py_ssize_t arm, int segment, int number, Amount amount, int parts, double time
    ) except -1:
        """Add an amount to an item's cell in a segment, and to that of all traffic.

        `time` is that of impressions whose rewards may still come, and otherwise 0.
        """
        cdef int index = self.cell_of(arm, segment, number)
        if self.outbox is None and parts & (UNSENT | PENDING):
            parts = STORED
        elif parts == UNSENT:
            parts = add_to_delta(self, index, amount, time)
        add_at(self, index, amount, parts, time)
        return add_at(self, self.cell_of(arm, 0, number), amount, parts, time) if segment else 0

    cdef int expose(
        self, Py_ssize_t arm, int segment, Amount amount, double score, int parts, double time
    ) except -1:
        """Count impressions, scaled by `growth`. A negative score is none."""
        self.count(arm, segment, 0, amount, parts, time)
        if score >= 0:
            amount = Amount((amount.count - amount.unseen) * score, 0, 0)
            self.count(arm, segment, SCORED, amount, parts, time)
        return 0

    cdef int credit(
        self, Py_ssize_t arm, int segment, bint scored, double value, double weight, int parts
    ) except -1:
        """Count `weight` rewards of one value, likewise."""
        cdef Amount amount = Amount(0, weight * value, 0)
        cdef int number
        if self.high and value:
            number = range_of(value, self.high)
            self.count(arm, segment, number, Amount(weight, amount.total, 0), parts, 0)
        if self.keeps_squares and value:
            value = min(value, 1e50)  # so that the sum stays within what a record holds
            amount.count = amount.total * value
            self.count(arm, segment, SQUARES, amount, parts, 0)
            amount.count = 0
        if scored:
            self.count(arm, segment, SCORED, amount, parts, 0)
        return self.count(arm, segment, 0, amount, parts, 0)

    cdef int restate(self, Py_ssize_t arm, int status, int parts) except -1:
        """Give an item a status. This worker's word stands until it is back from the store."""
        cdef Entry* entry = &self.entries[arm]
        cdef int before = entry.status
        cdef Record record
        if parts == UNSENT and self.outbox is None:
            parts = STORED
        elif parts == UNSENT:
            owners = self.describe(arm, 0, &record)  # no-cython-lint
            record.status = status
            post(self.outbox, &record)
            self.add(entry.cell, NOTHING, PENDING)
        cdef int place = self.cells[entry.cell].local
        cdef Local* local = NULL if place == NONE else &self.locals[place]
        if parts == UNSENT:
            entry.status, local.statuses = status, local.statuses + 1
        elif parts & STORED:
            entry.stored_status = status
        if parts & SETTLED and local != NULL and local.statuses:
            local.statuses -= 1
        if local == NULL or not local.statuses:
            entry.status = entry.stored_status
        return self.listener.restated(arm) if entry.status != before else 0

    cdef int clear(self, Py_ssize_t arm, int parts) except -1:
        """Zero the STORED part of all of an item's cells, or the PENDING part, or both."""
        cdef int index = self.entries[arm].cell
        cdef Cell* cell
        cdef Amount before
        while index != NONE:
            cell = &self.cells[index]
            before, index = cell.known, cell.next
            if parts & STORED:
                cell.known = NOTHING
                free_ages(self, cell)
            if parts & STORED and cell.local != NONE:
                self.locals[cell.local].stored = NOTHING
            if parts & PENDING and cell.local != NONE:
                self.locals[cell.local].pending, self.locals[cell.local].delta = NOTHING, NULL
            add_up(self, cell, before)
        return 0

    cdef int delete(self, Py_ssize_t arm) except -1:
        """Free an item's arm and its cells."""
        cdef int following, index = self.entries[arm].cell
        self.clear(arm, STORED | PENDING)
        self.entries[arm].status, self.entries[arm].listing = DELETED, UNLISTED
        self.listener.restated(arm)
        while index != NONE:
            following = self.cells[index].next
            free_cell(self, index)
            index = following
        self.clashes.pop(self.items[arm], None)
        self.items[arm], self.entries[arm].cell = None, NONE
        hash_table.remove(&self.arms, arm)
        return 0

    cdef int drop_local(self) except -1:
        """Leave to another process the changes that the store lacks. Statuses hold meanwhile."""
        cdef Py_ssize_t index = 0
        cdef Cell* cell
        cdef Local* local
        while self.local_pool.used:
            cell, index = &self.cells[index], index + 1
            if cell.local != NONE:
                local = &self.locals[cell.local]
                local[0] = Local(local.stored, NOTHING, 0, 0, NULL, 0, 0, False)
                add_up(self, cell, cell.known)
                self.entries[cell.arm].stored_status = self.entries[cell.arm].status
        return 0

    cdef object describe(self, Py_ssize_t arm, int segment, Record* record):
        """Start a record of this item, as it is known here. Gives the owner of its keys."""
        cdef const Entry* entry = &self.entries[arm]
        record[0] = records.blank()
        record.incarnation, record.epoch = entry.incarnation, entry.epoch
        record.new = self.outbox is not None and entry.listing == UNLISTED
        record.recreated = entry.recreated
        owner = encode(self.items[arm], &record.item)
        return (owner, encode(self.segment_names[segment], &record.segment)) if segment else owner
