# The narrow ranges in which rewards in [0, high] are summed: 16 to each halving of the distance
# to the nearer end. They are numbered from 1, the lowest first. Stores depend on them.

from klucb.formulas.elementary cimport clamp, from_bits, to_bits

cdef enum:
    RANGES = 610


cdef struct Spread:
    double low
    double high
    double low_count
    double high_count


cdef inline int range_of(double value, double high) noexcept nogil:
    cdef double distance = max(min(value, high - value) / high, 2.0 ** -20)
    cdef int step = <int>((to_bits(distance) - to_bits(2.0 ** -20)) >> 48)
    return 1 + step if value <= high - value else RANGES - step


cdef inline double distance_at(int step) noexcept nogil:
    if step == 0:
        return 0
    return min(from_bits(to_bits(2.0 ** -20) + (<unsigned long long>step << 48)), 0.5)


cdef inline Spread spread(double count, double total, int number, double high) noexcept nogil:
    """A range's rewards, moved out to its two edges with their mean kept."""
    cdef double lower, upper, share = 0
    if number <= RANGES // 2:
        lower, upper = high * distance_at(number - 1), high * distance_at(number)
    else:
        lower = high * (1 - distance_at(RANGES - number + 1))
        upper = high * (1 - distance_at(RANGES - number))
    if upper > lower and count > 0:
        share = clamp((total / count - lower) / (upper - lower), 0, 1)
    return Spread(lower, upper, count * (1 - share), count * share)
