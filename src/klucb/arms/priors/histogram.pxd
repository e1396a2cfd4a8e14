# A summary of many arms' counts and totals, whose size does not grow with their number.

from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from klucb.formulas.elementary cimport to_bits

cdef enum:
    SINGLES = 32  # the first arms stay apart
    MOST_GROUPS = 1024
    BUCKETS = 2048


# Arms in groups. A group has this many arms, each with this count and this total.
cdef struct Groups:
    const double* sizes  # NULL if each is one arm
    const double* counts
    const double* totals
    Py_ssize_t n
    bint binary  # rewards are 0 or 1; if not, they are Poisson


# Arms share a group if their counts lie in one half of an octave, and their totals in one quarter.
cdef struct Histogram:
    double count  # of all the arms
    double total
    Py_ssize_t n_arms  # played or not
    Py_ssize_t n_groups
    double[MOST_GROUPS] sizes
    double[MOST_GROUPS] counts
    double[MOST_GROUPS] totals
    uint32_t[MOST_GROUPS] keys
    uint16_t[BUCKETS] buckets  # a hash table of 1 plus each group's number


cdef inline double size_of(const Groups* groups, Py_ssize_t i) noexcept nogil:
    return 1 if groups.sizes == NULL else groups.sizes[i]


cdef inline void open_histogram(Histogram* histogram) noexcept nogil:
    histogram.count = histogram.total = histogram.n_arms = histogram.n_groups = 0
    memset(histogram.buckets, 0, sizeof(histogram.buckets))


cdef inline void count_arm(Histogram* histogram, double count, double total) noexcept nogil:
    histogram.n_arms += 1
    histogram.count += count
    histogram.total += total
    if count <= 1e-12 * histogram.count:  # it says nothing, and would only take up a group
        return
    cdef uint32_t key = <uint32_t>(to_bits(count) >> 51 << 16 | to_bits(total + 1) >> 50)
    cdef uint32_t bucket = (key * <uint32_t>2654435761U) >> 21
    while histogram.buckets[bucket] and histogram.keys[histogram.buckets[bucket] - 1] != key:
        bucket = (bucket + 1) % BUCKETS
    cdef Py_ssize_t group = histogram.buckets[bucket] - 1
    if group < 0:
        group = histogram.n_groups
        if group == MOST_GROUPS:
            return
        histogram.n_groups += 1
        histogram.sizes[group] = histogram.counts[group] = histogram.totals[group] = 0
        if group >= SINGLES:
            histogram.keys[group], histogram.buckets[bucket] = key, <uint16_t>(group + 1)
    histogram.sizes[group] += 1
    histogram.counts[group] += count
    histogram.totals[group] += total


cdef inline Groups close_histogram(Histogram* histogram, bint binary) noexcept nogil:
    """Turn each group's sums into averages. Call it once."""
    cdef Py_ssize_t group
    for group in range(histogram.n_groups):
        histogram.counts[group] /= histogram.sizes[group]
        histogram.totals[group] /= histogram.sizes[group]
    return Groups(
        &histogram.sizes[0], &histogram.counts[0], &histogram.totals[0], histogram.n_groups, binary
    )
