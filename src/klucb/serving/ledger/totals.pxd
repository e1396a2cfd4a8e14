# Reading an item's amounts out of the ledger. Rewards can run ahead of exposure there.

from klucb._input.native cimport TINY_INPUT
from klucb.inference.ranges cimport RANGES
from klucb.serving.ledger.native cimport NONE, Ledger, first_cell, next_in_group
from klucb.serving.ledger.records cimport Amount

cdef enum:
    MOST_ATOMS = RANGES + 1


cdef inline Amount amount_in(Ledger ledger, int index, double scale) noexcept nogil:
    """A cell's amount, decayed by `scale_to`. The cell may be NONE."""
    if index == NONE:
        return Amount(0, 0, 0)
    cdef Amount known = ledger.cells[index].known
    return Amount(scale * known.count, scale * known.total, scale * known.unseen)


cdef inline int find_cell(Ledger ledger, Py_ssize_t arm, int segment, int number) noexcept nogil:
    """An item's cell in a segment, or NONE."""
    return cell_in_group(ledger, first_cell(ledger, arm, segment), number)


cdef inline int cell_in_group(Ledger ledger, int index, int number) noexcept nogil:
    """The same, from the first cell of the group, which may be NONE."""
    if number == 0 or index == NONE:
        return index
    index = next_in_group(ledger, index)
    while index != NONE and ledger.cells[index].number > number:
        index = next_in_group(ledger, index)
    return index if index != NONE and ledger.cells[index].number == number else NONE


cdef inline Py_ssize_t atoms_of(
    Ledger ledger, int first, double exposure, double scale, double* values, double* weights
) noexcept nogil:
    """Under Bounded, write a group's rewards as atoms whose weights add up to the exposure.

    The last is the value 0. Gives their number, which is at most MOST_ATOMS.
    """
    cdef double rewarded = 0
    cdef Py_ssize_t i, n = 0
    cdef int index = next_in_group(ledger, first)
    cdef Amount amount
    while index != NONE:
        amount = amount_in(ledger, index, scale)
        if ledger.cells[index].number <= RANGES and amount.count > TINY_INPUT:
            values[n], weights[n] = min(amount.total / amount.count, ledger.high), amount.count
            rewarded += amount.count
            n += 1
        index = next_in_group(ledger, index)
    if rewarded > exposure:
        for i in range(n):
            weights[i] *= exposure / rewarded
    values[n], weights[n] = 0, max(exposure - rewarded, 0.0)
    return n + 1
