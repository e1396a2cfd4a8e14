# Copies items' totals out of a ledger, a slice at a time.

cimport numpy as cnp
from libc.math cimport NAN

from klucb._input.native cimport doubles
from klucb.serving.ledger.ranges cimport Spread, spread
from klucb.serving.ledger.totals cimport amount_in, find_cell

import numpy as np

cnp.import_array()

ROW = np.dtype(
    [(name, float) for name in ("impressions", "rewards", "last_shown", "scored", "size", "arm")]
)


def standings(Ledger ledger, segment):
    """Yields lists of the items that are not removed, each with an array of their ROWs.

    `size` is that of an item's rewards, weighted by size, where their squares are kept.
    """
    cdef Py_ssize_t start, arm
    cdef Amount amount
    cdef double* row
    cdef double scale, time = ledger.clock.now()
    cdef int number
    for start in range(0, max(ledger.arms.size, 1), ARMS_AT_ONCE):
        items, rows = [], np.zeros(min(ARMS_AT_ONCE, ledger.arms.size - start), ROW)
        row = doubles(rows)
        with ledger.lock:
            scale = scale_to(ledger, time)
            number = 0 if segment is None else ledger.segments.get(segment, NONE)
            for arm in range(start, start + len(rows)):
                if ledger.entries[arm].status in (REMOVED, DELETED):
                    continue
                if number != NONE:
                    amount = amount_in(ledger, first_cell(ledger, arm, number), scale)
                    row[0], row[1] = amount.count, amount.total
                    row[3] = find_cell(ledger, arm, number, SCORED) != NONE
                    amount = amount_in(ledger, find_cell(ledger, arm, number, SQUARES), 1)
                    row[4] = amount.count / amount.total if amount.total > 0 else 0
                row[2], row[5] = ledger.entries[arm].shown or NAN, arm
                items.append(ledger.items[arm])
                row += 6
        yield items, rows[:len(items)]


def spread_rewards(Ledger ledger, item, segment):
    """Under Bounded, an item's rewards above 0, as values and weights.

    Each range's are moved out to its two edges. That keeps their mean, and can only widen a bound.
    """
    cdef Amount amount
    cdef Spread ends
    cdef double scale
    cdef int index = NONE
    values, weights = [], []
    with ledger.lock:
        scale = scale_to(ledger, now(ledger))
        if arm_of(ledger, item) != NONE:
            index = first_cell(ledger, arm_of(ledger, item), ledger.segments.get(segment, 0))
        while index != NONE:
            amount = amount_in(ledger, index, scale)
            if 0 < ledger.cells[index].number <= RANGES and amount.count > 0:
                ends = spread(amount, ledger.cells[index].number, ledger.high)
                values += [ends.low, ends.high]
                weights += [ends.low_count, ends.high_count]
            index = next_in_group(ledger, index)
    return values, weights
