# The likelihood ratio test for a change in the mean of one arm, in constant time a reward.
#
# The best split is a vertex of one of the two convex hulls of the points (count, total), which
# have about ln n vertices (Romano et al. 2023). A hull is kept as its edges: pieces of rewards
# whose means rise, or fall, from one to the next.
#
# Let m be the mean when all splits were last tried. As kl is convex, a later reward x adds at most
# kl(x, m) to any statistic. So none need be tried again until those use up the margin.

from libc.math cimport INFINITY

from klucb._memory cimport reserve
from klucb.formulas.elementary cimport clamp, log
from klucb.formulas.family cimport Formula
from klucb.kernels.interface cimport KL, Batch, Loop, operand


cdef struct ChangeTest:
    Formula kl
    Loop loop  # the same for arrays
    double parameter
    double origin  # the divergence is of (mean - origin) * scale
    double scale
    double low  # the range of that
    double high
    double log_inverse_alpha  # ln(1 / delta)
    double* scratch


cdef struct Piece:
    double count
    double total


cdef struct Hull:
    Piece* pieces
    Py_ssize_t size


cdef struct ArmHulls:
    Hull hulls[2]  # rising and falling
    double margin  # at most the threshold less the largest statistic
    double mean  # m
    double scale  # the test's, when that was set
    double clicks[2]  # kl(0, m) and kl(1, m), the commonest by far


cdef inline void clear(ArmHulls* history) noexcept nogil:
    history.hulls[0].size = history.hulls[1].size = 0
    history.margin = 0


cdef inline void append_piece(Hull* hull, double side, double count, double total) noexcept nogil:
    """Append rewards, and pool pieces until their means times `side` rise. There must be room."""
    cdef const Piece* last
    cdef Py_ssize_t size = hull.size
    while size:
        last = &hull.pieces[size - 1]
        if side * last.total * count < side * total * last.count:
            break
        count += last.count
        total += last.total
        size -= 1
    hull.pieces[size].count, hull.pieces[size].total = count, total
    hull.size = size + 1


cdef inline Piece pooled(Piece a, Piece b) noexcept nogil:
    return Piece(a.count + b.count, a.total + b.total)


cdef inline Piece whole(const Hull* hull) noexcept nogil:
    cdef Piece result = Piece(0, 0)
    cdef Py_ssize_t i
    for i in range(hull.size):
        result = pooled(result, hull.pieces[i])
    return result


cdef inline double scaled(const ChangeTest* test, double mean) noexcept nogil:
    return clamp((mean - test.origin) * test.scale, test.low, test.high)


cdef inline Py_ssize_t list_splits(const Hull* hull, double* counts, double* totals) noexcept nogil:
    """Write the rewards before and after each vertex side by side, and give the places taken.

    Each side is summed by itself, as a difference of sums would lose digits.
    """
    cdef Piece before = Piece(0, 0), after = Piece(0, 0)
    cdef Py_ssize_t i, j, n = hull.size - 1
    for i in range(n):
        j = n - 1 - i
        before, after = pooled(before, hull.pieces[i]), pooled(after, hull.pieces[j + 1])
        counts[2 * i], totals[2 * i] = before.count, before.total
        counts[2 * j + 1], totals[2 * j + 1] = after.count, after.total
    return 2 * n


cdef inline double largest_statistic(
    const ArmHulls* history, ChangeTest* test, double m
) except -1 nogil:
    cdef Py_ssize_t i, n = 2 * (history.hulls[0].size + history.hulls[1].size)
    reserve(&test.scratch, 2 * n)
    cdef double* counts = test.scratch
    cdef double* values = test.scratch + n
    n = list_splits(&history.hulls[0], counts, values)
    n += list_splits(&history.hulls[1], counts + n, values + n)
    for i in range(n):
        values[i] = scaled(test, values[i] / counts[i])
    cdef Batch divergences = Batch(
        KL, n, operand(values, 8), operand(&m, 0), operand(&test.parameter, 0), <char*>values,
        8, NULL,
    )
    test.loop(&divergences)
    for i in range(n):  # only zeros under a gamma family give inf; they are rounding, not proof
        values[i] = counts[i] * values[i] if counts[i] * values[i] < INFINITY else 0.0
    cdef double largest = 0
    for i in range(0, n, 2):
        largest = max(largest, values[i] + values[i + 1])
    return largest


cdef inline bint try_splits(ArmHulls* history, ChangeTest* test) except -1 nogil:
    cdef Piece rewards = whole(&history.hulls[0])
    cdef double m = scaled(test, rewards.total / rewards.count)
    cdef double threshold = 1.5 * log(max(rewards.count, 1.0)) + test.log_inverse_alpha
    cdef double largest = largest_statistic(history, test, m)
    history.margin, history.mean, history.scale = (1 - 1e-6) * threshold - largest, m, test.scale
    history.clicks[0] = test.kl(0, m, test.parameter)
    history.clicks[1] = test.kl(1, m, test.parameter)
    cdef const Hull* falling = &history.hulls[1]
    if history.clicks[0] == INFINITY and falling.pieces[falling.size - 1].total == 0:
        history.margin = 0  # the latest zeros count for nothing now, but will with one more reward
    return largest >= threshold and largest > 0


cdef inline bint shows_change(
    ArmHulls* history, ChangeTest* test, double reward, double weight
) except -1 nogil:
    """Add a reward, and tell whether any split now reaches the threshold."""
    reserve(&history.hulls[0].pieces, history.hulls[0].size + 1)
    reserve(&history.hulls[1].pieces, history.hulls[1].size + 1)
    append_piece(&history.hulls[0], 1, weight, weight * reward)
    append_piece(&history.hulls[1], -1, weight, weight * reward)
    cdef double x = scaled(test, reward)
    if history.scale != test.scale:
        history.margin = 0
    if history.margin > 0:
        history.margin -= weight * (
            history.clicks[<int>x] if x * x == x else test.kl(x, history.mean, test.parameter)
        )
    return not history.margin > 0 and try_splits(history, test)
