# The ledger's cells as rows. Rewards can run ahead of exposure there; the model clamps them.


@cython.final
cdef class LedgerColumns(Columns):
    def __cinit__(self, Ledger ledger not None, int number):
        self.ledger, self.number = ledger, number

    def __dealloc__(self):
        release(self.exposures)

    cdef Row read(self, Py_ssize_t arm, int segment) noexcept nogil:
        cdef int index = find_cell(self.ledger, arm, segment, self.number)
        if index == NONE:
            return Row(0, 0, 0, NO_ROW, <int>arm, segment)
        return row_of(&self.ledger.cells[index], index)

    cdef double scale(self) noexcept nogil:
        return scale_to(self.ledger, self.ledger.clock.latest)

    cdef double pulls(self, int segment) noexcept nogil:
        return self.exposures[segment] if segment < length(self.exposures) else 0

    cdef double load(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, double scale
    ) except -1 nogil:
        if model.by_mean:
            return Columns.load(self, model, place, arm, scale)
        cdef double[MOST_ATOMS] values, weights
        cdef Row row = self.read(arm, 0)
        cdef Py_ssize_t n = 0
        if scale * row.count >= TINY_INPUT:
            n = atoms_of(self.ledger, row.number, scale, values, weights)
        model.replace(place, values, weights, n)
        return scale * row.pending

    cdef Py_ssize_t n_rows(self) noexcept nogil:
        return self.ledger.cell_pool.size

    cdef Row row_at(self, Py_ssize_t number) noexcept nogil:
        cdef const Cell* cell = &self.ledger.cells[number]
        if cell.arm == NONE or cell.number != self.number:
            return Row(0, 0, 0, NO_ROW, 0, 0)
        return row_of(cell, <int>number)


cdef inline Row row_of(const Cell* cell, int index) noexcept nogil:
    cdef Amount known = cell.known
    return Row(max(known.count, 0.0), max(known.total, 0.0), 0, index, cell.arm, cell.segment)
