# Copies items' totals out of a ledger, a slice at a time.

from libc.math cimport NAN

from klucb.inference.ranges cimport Spread, spread
from klucb.serving.ledger.totals cimport amount_in, find_cell

import numpy as np

from klucb.serving.worker.waiting import pause


def export_items(Ledger ledger, segment):
    """A list of the items that are not removed, and an array with a column for each.

    Its rows are the arm, the impressions, the rewards, when it was last shown, whether it has been
    scored, and the size of its rewards, weighted by size, where their squares are kept.
    """
    cdef Py_ssize_t start, arm, n = 0, size = ledger.arms.size
    cdef double scale, time = ledger.clock.now()
    cdef Amount amount
    cdef int number
    items, table = [], np.zeros((6, size))
    cdef double[:, ::1] out = table
    for start in range(0, size, ARMS_AT_ONCE):
        with ledger.lock:
            scale = scale_to(ledger, time)
            number = 0 if segment is None else ledger.segments.get(segment, ledger.n_segments + 1)
            for arm in range(start, min(start + ARMS_AT_ONCE, size)):
                if is_eligible(ledger, arm):
                    amount = amount_in(ledger, first_cell(ledger, arm, number), scale)
                    out[0, n], out[1, n], out[2, n] = arm, amount.count, amount.total
                    out[3, n] = ledger.entries[arm].shown or NAN
                    out[4, n] = find_cell(ledger, arm, number, SCORED) != NONE
                    amount = amount_in(ledger, find_cell(ledger, arm, number, SQUARES), 1)
                    out[5, n] = amount.count / amount.total if amount.total > 0 else 0
                    items.append(ledger.items[arm])
                    n += 1
        pause()
    return items, table[:, :n]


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
                ends = spread(amount.count, amount.total, ledger.cells[index].number, ledger.high)
                values += [ends.low, ends.high]
                weights += [ends.low_count, ends.high_count]
            index = next_in_group(ledger, index)
    return values, weights
