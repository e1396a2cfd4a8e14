# Passing the ledger's changes on to the policy's ranker.


@cython.final
cdef class Ranking(Listener):
    """It listens to a ledger that has no items yet."""

    def __cinit__(self, Ledger ledger not None, template):
        self.ledger = ledger
        self.shown, self.scored = LedgerColumns(ledger, 0), LedgerColumns(ledger, SCORED)
        self.ranker = agent_of(template).ranker(self.shown, self.scored)
        ledger.listener = self

    def __dealloc__(self):
        release(self.eligible)

    cdef int changed(self, const Cell* cell, Amount before) except -1:
        cdef double added = cell.known.count - before.count
        if cell.number == SCORED:
            return self.ranker.changed(cell.arm, cell.segment, True, 0)
        if cell.number:  # a range of values, which only the sample of all traffic has
            return 0 if cell.segment else self.ranker.changed(cell.arm, 0, False, 0)
        if self.eligible[cell.arm]:
            add_exposure(self, cell.segment, added)
        return self.ranker.changed(cell.arm, cell.segment, False, fabs(added) * self.shown.scale())

    cdef int restated(self, Py_ssize_t arm) except -1:
        cdef bint eligible = is_eligible(self.ledger, arm)
        cdef int index = self.ledger.entries[arm].cell
        cdef const Cell* cell
        extend(&self.eligible, arm + 1)
        if eligible != self.eligible[arm]:
            self.eligible[arm] = eligible
            while index != NONE:
                cell = &self.ledger.cells[index]
                if cell.number == 0:
                    add_exposure(self, cell.segment, cell.known.count * (1 if eligible else -1))
                index = cell.next
        return self.ranker.restate(arm, eligible)

    cdef void rescaled(self, double factor) noexcept:
        cdef Py_ssize_t segment
        for segment in range(length(self.shown.exposures)):
            self.shown.exposures[segment] *= factor
        self.ranker.rescale(factor)


cdef inline int add_exposure(Ranking self, int segment, double added) except -1:
    extend(&self.shown.exposures, segment + 1)
    cdef double* exposure = &self.shown.exposures[segment]
    cdef double before = exposure[0]
    cdef Py_ssize_t arm
    exposure[0] = max(before + added, 0.0)
    if segment == 0 and before > 1e9 * (exposure[0] + 1 / self.shown.scale()):
        exposure[0] = 0  # the subtraction has cancelled too many digits
        for arm in range(length(self.eligible)):
            exposure[0] += self.shown.read(arm, 0).count if self.eligible[arm] else 0
    return 0
