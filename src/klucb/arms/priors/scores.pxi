# Scores and values, as changes to the columns. No rule needs to know of either.
#
# E expected rewards are as many as E / s pulls with a score of s would bring. So a row of
# corrections is an ordinary arm with that count. All rows take one s, and their values make up the
# difference.


cdef double as_pulls(ArmRows rows, double unit, double score, bint capped) noexcept nogil:
    """Turn rows of expected rewards into pulls with this score. Gives the score that it took.

    The rows count in rewards of this unit. If `capped`, no mean may pass one such reward, so a
    lower score is taken where the rows would come near that.
    """
    cdef double highest = 0.5 * unit / score  # of the corrections, if any passes this
    cdef Py_ssize_t i
    if capped:
        for i in range(rows.n):
            if rows.totals[i] > highest * rows.counts[i]:
                highest = rows.totals[i] / rows.counts[i]
        score = 0.5 * unit / highest
    cdef double factor = unit / score
    for i in range(rows.n):
        rows.counts[i] = at_most(factor * rows.counts[i], HUGE_INPUT)
        rows.pending[i] = at_most(factor * rows.pending[i], HUGE_INPUT)
    rows.t = 1 + at_most(factor * (rows.t - 1), HUGE_INPUT)
    return score


cdef void thin(ArmRows rows) noexcept nogil:
    """Multiply each mean by its row's value, of at most 1, for a rule that cannot do so itself.

    The rewards stay and the pulls grow, so the mean is as uncertain, in proportion, as it was.
    """
    cdef double before = 0, after = 0
    cdef Py_ssize_t i
    for i in range(rows.n):
        before += rows.counts[i]
        rows.counts[i] = at_most(rows.counts[i] / rows.values[i], HUGE_INPUT) * (rows.counts[i] > 0)
        rows.pending[i] = at_most(rows.pending[i] / rows.values[i], HUGE_INPUT)
        after += rows.counts[i]
    if before:
        rows.t = 1 + at_most((rows.t - 1) * (after / before), HUGE_INPUT)
