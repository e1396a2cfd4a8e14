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


cdef void tilt(ArmRows rows, const PriorState* prior, double high) noexcept nogil:
    """Let a fitted prior depend on the rows' values, as dear items may sell less often.

    With x the reciprocal of a value, over that of a typical one, the prior's mean is multiplied by
    1 + b (x - 1). So at b = 0 all rows have one rate, and at b = 1 all earn alike. b is fitted by
    least squares, from a start of 0.5 +- 0.5, and each row gets the benefit of the doubt. No tilt
    takes a mean past half of `high`.
    """
    cdef double weight = 0, sum_x = 0, sum_xx = 0, sum_y = 0, sum_xy = 0, x, share
    cdef Py_ssize_t i
    for i in range(rows.n):  # a row weighs as much as its own pulls count beside the prior's
        rows.tilts[i] = x = at_most(1 / rows.values[i], 1e9)
        share = 1 / (rows.counts[i] + prior.weight)
        weight += share * rows.counts[i]
        sum_x += share * rows.counts[i] * x
        sum_xx += share * rows.counts[i] * x * x
        sum_y += share * rows.totals[i]
        sum_xy += share * rows.totals[i] * x
    rows.tilted = weight > 1e-100
    if not rows.tilted:
        return
    cdef double unit = weight / sum_x
    cdef double precision = 4 + prior.shape * at_least(sum_xx * unit * unit - weight, 0)
    cdef double b = (2 + prior.shape * (sum_xy * unit - sum_y) / prior.mean) / precision
    cdef double for_dear = clamp(b - 1 / sqrt(precision), 0, 1)
    cdef double for_cheap = clamp(b + 1 / sqrt(precision), 0, 1)
    cdef double most = at_least(0.5 * high / prior.top, 1)
    for i in range(rows.n):
        x = rows.tilts[i] * unit
        rows.tilts[i] = clamp(1 + (x - 1) * (for_cheap if x > 1 else for_dear), 1e-9, most)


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
