# The ledger's cells as rows. Rewards can run ahead of exposure there; the model clamps them.
#
# Position weights, delays and dispersion act here, and nowhere else that a rule could tell.

cdef enum:
    SAMPLE = 512  # items

cdef double SHAPE = 3  # the rewards that a typical item's mean counts for


@cython.final
@cython.internal
cdef class LedgerColumns(Columns):
    cdef Ledger ledger
    cdef OpenImpressions pending
    cdef int number  # of the cells that it reads: 0, or SCORED
    cdef double dispersion
    # Sums over the eligible items.
    cdef double* exposures  # by segment
    cdef double* served  # likewise, under WHEN_REWARDED
    cdef double rewards
    cdef double typical  # an item's mean, however much it is shown
    cdef int uses  # of that, until it is fitted again

    def __cinit__(self, OpenImpressions pending not None, int number):
        self.ledger, self.pending, self.number, self.dispersion = pending.ledger, pending, number, 1
        extend(&self.exposures, 1)
        extend(&self.served, 1)

    def __dealloc__(self):
        release(self.exposures)
        release(self.served)

    cdef Row read(self, Py_ssize_t arm, int segment) noexcept nogil:
        return row_of(self, find_cell(self.ledger, arm, segment, self.number), arm, segment)

    cdef void read_many(self, const int* arms, Py_ssize_t n, int segment, Row* rows) noexcept nogil:
        """In a large catalogue each step waits for memory, so it is begun for all the arms."""
        cdef Py_ssize_t i
        cdef int first, index
        for i in range(n if 0 < segment <= self.ledger.n_segments else 0):
            hash_table.prefetch_slot(&self.ledger.groups[segment], arms[i])
        for i in range(n):
            rows[i].number = first = first_cell(self.ledger, arms[i], segment)
            if first != NONE:
                prefetch(&self.ledger.cells[first])
                prefetch(&self.ledger.cells[first].ages)  # a cell can lie in two cache lines
        for i in range(n):
            index = cell_in_group(self.ledger, rows[i].number, self.number)
            rows[i] = row_of(self, index, arms[i], segment)

    cdef double scale(self) noexcept nogil:
        return scale_to(self.ledger, self.ledger.clock.latest) / self.dispersion

    cdef double pulls(self, int segment) noexcept nogil:
        cdef double pulls = self.exposures[segment] if segment < length(self.exposures) else 0
        if segment < length(self.served):
            return max(pulls, self.pending.answered * self.served[segment])
        return pulls

    cdef double load(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, double scale
    ) except -1 nogil:
        if model.by_mean:
            return Columns.load(self, model, place, arm, scale)
        cdef double[MOST_ATOMS] values, weights
        cdef Row row = self.read(arm, 0)
        cdef Py_ssize_t n = 0
        if scale * row.count >= TINY_INPUT:
            n = atoms_of(self.ledger, row.number, scale * row.count, scale, values, weights)
        model.replace(place, values, weights, n)
        return scale * row.pending

    cdef Py_ssize_t n_rows(self) noexcept nogil:
        return self.ledger.cell_pool.size

    cdef Row row_at(self, Py_ssize_t number) noexcept nogil:
        cdef const Cell* cell = &self.ledger.cells[number]
        if cell.arm == NONE or cell.number != self.number:
            return Row(0, 0, 0, NO_ROW, 0, 0)
        return row_of(self, <int>number, cell.arm, cell.segment)

    cdef double mean(self, Py_ssize_t arm, int segment) noexcept:
        """A quick estimate: a segment's is drawn to the item's, and that to a typical item's."""
        cdef double unit = self.pending.calibration.unit / scale_to(self.ledger, now(self.ledger))
        if self.uses == 0:
            fit_typical(self, unit)
        self.uses -= 1
        cdef Row row = self.read(arm, 0)
        cdef double mean = (row.total + SHAPE * unit) / (row.count + SHAPE * unit / self.typical)
        if segment:
            row = self.read(arm, segment)
            mean = (row.total + 8 * unit) / (row.count + 8 * unit / mean)
        return mean


cdef void fit_typical(LedgerColumns self, double unit) noexcept:
    """The mean of a Gamma distribution of the rates with that shape, from a sample of the items."""
    cdef Py_ssize_t i, n = self.ledger.arms.size, stride = 1 + n // SAMPLE
    cdef double overall = (self.rewards + 1e-3 * unit) / (self.exposures[0] + unit)
    cdef double mean = self.typical if self.rewards > 0 and self.typical > 0 else overall
    cdef double weight = SHAPE * unit / mean
    cdef double rewards = 0.1 * overall, shown = 0.1
    cdef Row row
    for i in range(n // stride):
        if is_eligible(self.ledger, i * stride):
            row = self.read(i * stride, 0)
            rewards += row.total / (row.count + weight)
            shown += row.count / (row.count + weight)
    self.typical, self.uses = rewards / shown, 4 * (n // stride) + 1


cdef inline Row row_of(LedgerColumns self, int index, Py_ssize_t arm, int segment) noexcept nogil:
    cdef Row row = Row(0, 0, 0, NO_ROW, <int>arm, segment)
    cdef Amount known
    if index != NONE:
        known = self.ledger.cells[index].known
        row.count, row.total = max(exposure_of(known), 0.0), max(known.total, 0.0)
        row.number = index
    if self.pending.matures or self.pending.mailings.under_way or self.pending.mailings.lingers:
        self.pending.split(&row, self.number)
    return row


cdef inline double exposure_of(Amount amount) noexcept nogil:
    return amount.count - amount.unseen
