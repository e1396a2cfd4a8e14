"""A sample on [low, high], as plain C: adding to it, and K_inf and the bounds on it."""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy

from klucb._input.native cimport doubles
from klucb.empirical.batches cimport condense_batch
from klucb.empirical.buffer cimport append, grow, no_atoms, pad, reserve
from klucb.empirical.compression cimport compress
from klucb.formulas.atoms cimport (
    ACCUMULATORS, TOUCHING, Gaps, above_mean, joined, no_values, one_value, position_of,
)
from klucb.formulas.elementary cimport at_least, clamp
from klucb.formulas.double_double cimport rounded, multiply
from klucb.kernels.dispatch cimport routines
from klucb.kernels.interface cimport Values

cnp.import_array()

cdef enum:
    SMALL_BATCH = 1024  # is compressed together with the atoms, and not first by itself
    SHORT = 8  # up to this many atoms, a repeated value joins its atom at once
    SUMMARY = 7  # doubles
    HEADER = 2 + SUMMARY


cdef Support empty(double low, double high) noexcept nogil:
    return Support(no_atoms(), no_values(), low, high)


cdef void clear(Support* support) noexcept nogil:
    free(support.atoms.positions)
    support[0] = empty(support.low, support.high)


cdef int copy(Support* target, const Support* source) noexcept nogil:
    """The target's former contents are not freed."""
    target[0] = empty(source.low, source.high)
    if source.atoms.capacity and reserve(&target.atoms, source.atoms.capacity) < 0:
        return -1
    append(&target.atoms, source.atoms.positions, source.atoms.weights, source.atoms.size)
    target.summary = source.summary
    return 0


cdef int absorb(Support* support, Atoms more) noexcept nogil:
    """Add atoms. If there is no room, compress them together with the support's."""
    cdef Atoms* atoms = &support.atoms
    if more.size <= atoms.capacity - atoms.size:
        append(atoms, more.positions, more.weights, more.size)
        return 0
    cdef Atoms both = no_atoms()
    if reserve(&both, atoms.size + more.size) < 0:
        return -1
    append(&both, atoms.positions, atoms.weights, atoms.size)
    append(&both, more.positions, more.weights, more.size)
    if compress(&both) < 0:
        return -1
    free(atoms.positions)
    atoms[0] = both
    return 0


cdef int add_one(Support* support, double value, double weight) noexcept nogil:
    if weight == 0:
        return 0
    cdef Atoms* atoms = &support.atoms
    cdef double position = position_of(value, support.low, support.high)
    cdef Py_ssize_t i, at = atoms.size
    if atoms.capacity == 0 and reserve(atoms, ACCUMULATORS) < 0:
        return -1
    if atoms.size <= SHORT:
        for i in range(atoms.size):
            at = i if atoms.positions[i] == position else at
    if at < atoms.size:
        atoms.weights[at] += weight
    elif at < atoms.capacity:
        atoms.positions[at], atoms.weights[at] = position, weight
        atoms.size += 1
        if at % ACCUMULATORS == 0:
            pad(atoms.positions, atoms.weights, atoms.size)
    elif absorb(support, Atoms(&position, &weight, 1, 1)) < 0:
        return -1
    support.summary = joined(support.summary, one_value(value, weight, support.high))
    return 0


cdef void append_values(Support* support, const Values* batch) noexcept nogil:
    """There must be room, and no weight of 0."""
    cdef Atoms* atoms = &support.atoms
    cdef const double* given = batch.weights
    cdef double* weights = atoms.weights + atoms.size
    cdef Py_ssize_t i
    support.summary = joined(support.summary, routines.locate(batch, atoms.positions + atoms.size))
    for i in range(batch.size):
        weights[i] = 1.0 if given == NULL else given[i]
    grow(atoms, batch.size)


cdef int add_many(
    Support* support, const double* values, const double* weights, Py_ssize_t n
) noexcept nogil:
    """With no weights, each value weighs 1."""
    if n == 0:
        return 0
    cdef Values batch = Values(values, weights, n, support.low, support.high)
    cdef Py_ssize_t room = support.atoms.capacity - support.atoms.size
    cdef bint raw = n <= max(room, <Py_ssize_t>SMALL_BATCH) and (
        weights == NULL or routines.all_within(weights, n, 5e-324, INFINITY)
    )
    if raw and n <= room:
        append_values(support, &batch)
        return 0
    cdef Support more = empty(support.low, support.high)
    cdef int status
    if raw:
        status = reserve(&more.atoms, n)
        if status == 0:
            append_values(&more, &batch)
    else:
        status = condense_batch(&batch, &more.atoms, &more.summary)
    status = status or merge(support, &more)
    clear(&more)
    return status


cdef int merge(Support* support, const Support* other) noexcept nogil:
    if absorb(support, other.atoms) < 0:
        return -1
    support.summary = joined(support.summary, other.summary)
    return 0


cdef void decay(Support* support, double factor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(support.atoms.size):
        support.atoms.weights[i] *= factor
    support.summary.count = multiply(support.summary.count, factor)
    support.summary.total = multiply(support.summary.total, factor)
    support.summary.squares *= factor


cdef bint same(const Support* a, const Support* b) noexcept nogil:
    """Whether the atoms are equal. Those of a short support may come in any order."""
    cdef Py_ssize_t i, j, matches = 0, size = a.atoms.size
    if size != b.atoms.size:
        return False
    if size > 2 * SHORT:
        return (
            memcmp(a.atoms.positions, b.atoms.positions, size * sizeof(double)) == 0
            and memcmp(a.atoms.weights, b.atoms.weights, size * sizeof(double)) == 0
        )
    cdef unsigned taken = 0
    for i in range(size):
        for j in range(size):
            if (
                not taken >> j & 1
                and a.atoms.positions[i] == b.atoms.positions[j]
                and a.atoms.weights[i] == b.atoms.weights[j]
            ):
                taken |= 1 << j
                matches += 1
                break
        if matches <= i:
            return False
    return True


cdef double mean(const Support* support) noexcept nogil:
    cdef const Summary* summary = &support.summary
    if support.atoms.size == 0:
        return NAN
    return clamp(rounded(summary.total) / rounded(summary.count), summary.least, summary.most)


cdef Gaps gaps_from(const Support* support, double side) noexcept nogil:
    """The sample as the kernels take it, seen from the top for side +1 and the bottom for -1."""
    cdef const Summary* summary = &support.summary
    cdef double end = support.high if side > 0 else support.low
    cdef double nearest = end - summary.most if side > 0 else summary.least - end
    cdef double spread = summary.most - summary.least
    cdef double count = rounded(summary.count)
    cdef double gap = clamp(side * above_mean(summary, end), nearest, nearest + spread)
    cdef double top_gap = gap if side > 0 else support.high - support.low - gap
    return Gaps(
        support.atoms.positions, support.atoms.weights, support.atoms.size, side,
        support.high - support.low, count, at_least(nearest, TOUCHING), gap,
        clamp(summary.squares / count - top_gap * top_gap, 0, 0.25 * spread * spread),
    )


cdef double kinf(const Support* support, double mu, double* root) noexcept nogil:
    """`root` holds the last root of a nearby problem, or -1, and receives this one's."""
    if support.atoms.size == 0 or mu <= mean(support):
        return 0
    if mu >= support.high:
        return INFINITY
    cdef Gaps gaps = gaps_from(support, 1)
    cdef double rise = above_mean(&support.summary, mu)
    return routines.kinf(&gaps, at_least(support.high - mu, TOUCHING), rise, root) if (
        rise > 0 and gaps.mean > TOUCHING
    ) else 0


cdef Bound bound(const Support* support, double side, double d, double* root) noexcept nogil:
    """The upper bound for side +1, the lower for -1. `root` is as for kinf."""
    if support.atoms.size == 0 or d == INFINITY or (side < 0 and support.low == -INFINITY):
        return Bound(0, INFINITY, 0, 0) if d == 0 and support.atoms.size else Bound(1, 0, 0, 0)
    cdef Gaps gaps = gaps_from(support, side)
    if gaps.mean <= TOUCHING:
        return Bound(1, 0, 0, 0)
    return Bound(0, gaps.mean, INFINITY, 0) if d == 0 else routines.bound(&gaps, d, root)


cdef double end_of(const Support* support, double side, Bound found) noexcept nogil:
    """The bound as a mean."""
    cdef double end = support.high if side > 0 else support.low
    if found.gap <= 0:
        return end
    cdef double centre = mean(support)
    if found.rise < found.gap:
        return centre + side * at_least(found.rise, 0)
    return side * at_least(side * end - found.gap, side * centre)


cdef Py_ssize_t packed_size(const Support* support) noexcept nogil:
    return HEADER + 2 * support.atoms.size


cdef void pack(const Support* support, double* numbers) noexcept nogil:
    """The stored form: size, capacity, the summary, the positions, the weights."""
    cdef Py_ssize_t i, size = support.atoms.size
    numbers[0], numbers[1] = size, support.atoms.capacity
    memcpy(numbers + 2, &support.summary, sizeof(Summary))
    for i in range(size):
        numbers[HEADER + i] = support.atoms.positions[i]
        numbers[HEADER + size + i] = support.atoms.weights[i]


cdef Py_ssize_t unpack(Support* support, cnp.ndarray numbers, Py_ssize_t start) except -1:
    """Read what `pack` wrote at `start` into an empty support. Gives where it ends."""
    cdef const double* data = doubles(numbers) + start
    cdef Py_ssize_t i, left = cnp.PyArray_SIZE(numbers) - start - HEADER
    if not (left >= 0 and 0 <= 2 * data[0] <= left and data[0] <= data[1] <= 2 * data[0] + 2048):
        raise ValueError("a stored sample has the wrong length")
    cdef Py_ssize_t size = <Py_ssize_t>data[0]
    for i in range(HEADER, HEADER + size):
        if not (0 < fabs(data[i]) < INFINITY and 0 <= data[i + size] < INFINITY):
            raise ValueError("a stored sample has an impossible atom")
    if data[1] > 0:
        allocated(reserve(&support.atoms, <Py_ssize_t>data[1]))
    append(&support.atoms, data + HEADER, data + HEADER + size, size)
    memcpy(&support.summary, data + 2, sizeof(Summary))
    return start + HEADER + 2 * size
