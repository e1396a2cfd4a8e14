# Where a ledger keeps its cells, their parts and its segments, and how it frees them.

cdef double FADED = 1e-6  # an amount that has decayed below this is not worth a segment


cdef inline int allot(Pool* pool, void* array, size_t width) except -1:
    """A zeroed place in an array with room for one more. A free place starts with the next."""
    cdef int place = pool.free
    if place == NONE:
        if pool.size == 1 << 30:
            raise MemoryError("no room left in the ledger")
        place = <int>pool.size
        pool.size += 1
    else:
        memcpy(&pool.free, <char*>array + place * width, sizeof(int))
    pool.used += 1
    memset(<char*>array + place * width, 0, width)
    return place


cdef void give_up(Pool* pool, void* element, int place) noexcept:
    memcpy(element, &pool.free, sizeof(int))
    pool.free = place
    pool.used -= 1


cdef Py_ssize_t size_of(Ledger self, const Cell* cell) except -1:
    cdef Key item
    encode(self.items[cell.arm], &item)
    return 28 + item.size + 8 * (cell.segment != 0)


cdef int new_cell(Ledger self, Py_ssize_t arm, int segment, int number, int after) except -1:
    reserve(&self.cells, self.cell_pool.size + 1)
    cdef int index = allot(&self.cell_pool, self.cells, sizeof(Cell))
    cdef int following = NONE if after == NONE else self.cells[after].next
    self.cells[index] = Cell(NOTHING, <int>arm, segment, number, following, after, NONE, NONE)
    if after != NONE:
        self.cells[after].next = index
    if following != NONE:
        self.cells[following].previous = index
    self.size += size_of(self, &self.cells[index])
    return index


cdef int free_cell(Ledger self, int index) except -1:
    """Give up a cell that holds nothing, and with it a segment's last trace."""
    cdef Cell* cell = &self.cells[index]
    cdef int segment = cell.segment
    self.size -= size_of(self, cell)
    if cell.local != NONE:
        free_local(self, cell)
    free_ages(self, cell)
    if cell.previous != NONE:
        self.cells[cell.previous].next = cell.next
    if cell.next != NONE:
        self.cells[cell.next].previous = cell.previous
    if segment and cell.number == 0:
        hash_table.remove(&self.groups[segment], hash_table.find(&self.groups[segment], cell.arm))
        if self.groups[segment].used == 0:
            free_segment(self, segment)
    give_up(&self.cell_pool, cell, index)
    cell.arm = NONE
    return 0


cdef int free_segment(Ledger self, int segment) except -1:
    hash_table.clear(&self.groups[segment])
    del self.segments[self.segment_names[segment]]
    self.segment_names[segment] = None
    self.free_segments.append(segment)
    return 0


cdef int free_if_empty(Ledger self, int segment) except -1:
    """Free a segment whose amounts have all been reset, or have faded away."""
    cdef const HashTable* groups = &self.groups[segment]
    cdef double scale = scale_to(self, now(self)), least = FADED if self.rate else 0
    cdef const Cell* cell
    cdef Py_ssize_t at
    cdef int index
    indices = []
    for at in range(groups.size):
        if not hash_table.is_used(groups, at):
            continue
        index = (<const CellGroup*>groups.records)[at].first
        while index != NONE:
            cell = &self.cells[index]
            if cell.local != NONE or scale * max(cell.known.count, cell.known.total) > least:
                return 0
            indices.append(index)
            index = next_in_group(self, index)
    for index in reversed(indices):
        self.add(index, times(self.cells[index].known, -1), STORED)
        free_cell(self, index)
    return 0 if self.segment_names[segment] is None else free_segment(self, segment)


cdef Local* local_of(Ledger self, Cell* cell) except NULL:
    if cell.local == NONE:
        reserve(&self.locals, self.local_pool.size + 1)
        cell.local = allot(&self.local_pool, self.locals, sizeof(Local))
        self.locals[cell.local].stored = cell.known
    return &self.locals[cell.local]


cdef void free_local(Ledger self, Cell* cell) noexcept:
    give_up(&self.local_pool, &self.locals[cell.local], cell.local)
    cell.local = NONE
    if self.local_pool.used == 0:
        release(self.locals)
        self.locals, self.local_pool = NULL, Pool(0, 0, NONE)


cdef void free_ages(Ledger self, Cell* cell) noexcept:
    if cell.ages != NONE:
        give_up(&self.age_pool, &self.ages[cell.ages], cell.ages)
        cell.ages = NONE
        self.size -= sizeof(AgeShares)
