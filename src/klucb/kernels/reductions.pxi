# The loops that sum or check an array.

from libc.math cimport fabs
from libc.string cimport memset

from klucb.formulas cimport atoms, elementary
from klucb.formulas.atoms cimport MOMENTS, PARTS, Summary
from klucb.formulas.wide cimport Wide
from klucb.kernels.interface cimport Moments

cdef enum:
    HALF = PARTS >> 1


cdef bint all_within(const double* values, Py_ssize_t n, double low, double high) noexcept nogil:
    """False for a NaN too."""
    cdef unsigned long long strays = 0
    cdef Py_ssize_t i
    for i in range(n):
        strays |= elementary.to_bits(0.0 if (values[i] >= low) & (values[i] <= high) else 1.0)
    return strays == 0


cdef void locate(
    const double* values, Py_ssize_t n, double low, double high, double* positions
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        positions[i] = atoms.position_of(values[i], low, high)


# PARTS summaries, field by field, which is the layout that vectorises.
cdef struct Summaries:
    double count[2][PARTS]
    double total[2][PARTS]
    double squares[PARTS]
    double least[PARTS]
    double most[PARTS]


cdef inline Summary get_part(const Summaries* parts, Py_ssize_t i) noexcept nogil:
    return Summary(
        Wide(parts.count[0][i], parts.count[1][i]),
        Wide(parts.total[0][i], parts.total[1][i]),
        parts.squares[i], parts.least[i], parts.most[i],
    )


cdef inline void set_part(Summaries* parts, Py_ssize_t i, Summary part) noexcept nogil:
    parts.count[0][i], parts.count[1][i] = part.count.head, part.count.rest
    parts.total[0][i], parts.total[1][i] = part.total.head, part.total.rest
    parts.squares[i], parts.least[i], parts.most[i] = part.squares, part.least, part.most


cdef inline Summary summarise_as(
    const double* values, const double* weights, Py_ssize_t n, double high, bint weighted
) noexcept nogil:
    cdef Summaries parts
    cdef Summary value, result = atoms.no_values()
    cdef Py_ssize_t block, i, at
    for i in range(n - n % PARTS, n):
        result = atoms.joined(
            result, atoms.one_value(values[i], weights[i] if weighted else 1.0, high)
        )
    if n < PARTS:
        return result
    for i in range(PARTS):
        set_part(&parts, i, atoms.no_values())
    for block in range(n // PARTS):
        for i in range(PARTS):
            at = block * PARTS + i
            value = atoms.one_value(values[at], weights[at] if weighted else 1.0, high)
            set_part(&parts, i, atoms.joined(get_part(&parts, i), value))
    for i in range(PARTS):
        result = atoms.joined(result, get_part(&parts, i))
    return result


cdef Summary summarise(
    const double* values, const double* weights, Py_ssize_t n, double high
) noexcept nogil:
    if weights == NULL:
        return summarise_as(values, NULL, n, high, False)
    return summarise_as(values, weights, n, high, True)


cdef Moments moments(const double* positions, const double* weights, Py_ssize_t n) noexcept nogil:
    """Both arrays are padded to a multiple of PARTS with weightless copies of an atom."""
    cdef double[MOMENTS][HALF] sums  # few enough to stay in registers
    cdef double[PARTS] mass, offset, reach
    cdef double x, power, origin = positions[0]
    cdef Py_ssize_t block, i, k, blocks = (n + PARTS - 1) // PARTS
    cdef Moments result
    for i in range(PARTS):
        mass[i] = offset[i] = reach[i] = 0
    for block in range(blocks):
        for i in range(PARTS):
            x = positions[block * PARTS + i] - origin
            mass[i] += weights[block * PARTS + i]
            offset[i] += weights[block * PARTS + i] * x
            reach[i] = elementary.at_least(fabs(x), reach[i])
    result.centre = origin + atoms.total_of(offset) / atoms.total_of(mass)
    result.radius = 0
    for i in range(PARTS):
        result.radius = elementary.at_least(reach[i], result.radius)

    cdef double centre = result.centre, inverse = 1 / result.radius
    memset(sums, 0, sizeof(sums))
    for block in range(2 * blocks):
        for i in range(HALF):
            x = (positions[block * HALF + i] - centre) * inverse
            power = weights[block * HALF + i]
            for k in range(MOMENTS // 2):
                sums[2 * k][i] += power
                sums[2 * k + 1][i] += power * x
                power *= x * x
    for k in range(MOMENTS):
        result.sums[k] = 0
        for i in range(HALF):
            result.sums[k] += sums[k][i]
    return result
