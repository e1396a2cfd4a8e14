# The narrow ranges in which rewards in [0, high] are summed: 16 to each halving of the distance
# to the nearer end. They are numbered from 1, from the lowest to the highest.

from klucb.formulas.elementary cimport from_bits, to_bits
from klucb.serving.ledger.records cimport RANGES, Amount


cdef struct Edges:
    double low
    double high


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


cdef inline Edges edges_of(int number, double high) noexcept nogil:
    if number <= RANGES // 2:
        return Edges(high * distance_at(number - 1), high * distance_at(number))
    return Edges(
        high * (1 - distance_at(RANGES - number + 1)), high * (1 - distance_at(RANGES - number))
    )


cdef inline Spread spread(Amount amount, int number, double high) noexcept nogil:
    """A range's rewards, of a positive count, moved out to its two edges with their mean kept."""
    cdef Edges edges = edges_of(number, high)
    cdef double share = 0
    if edges.high > edges.low:
        share = (amount.total / amount.count - edges.low) / (edges.high - edges.low)
        share = min(max(share, 0.0), 1.0)
    return Spread(edges.low, edges.high, amount.count * (1 - share), amount.count * share)
