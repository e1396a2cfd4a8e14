# How old some impressions are, as sums that decay at different speeds.
#
# Sum j decays with a time constant of 5 x 3^j seconds, from 5 seconds to 10 days. A distribution of
# delays that mixes these exponentials then gives the impressions that are still open as a dot
# product, so a new fit of the delays corrects the past as well.

from libc.math cimport exp, exp2, floor

cdef enum:
    STAGES = 12


cdef packed struct Ages:
    double stamp  # a whole second
    double fresh  # what came in that second. Alone, an impression would be lost in a large float
    float[STAGES] sums  # of the earlier ones, as of the stamp


cdef inline double time_constant(int stage) noexcept nogil:
    return 5 * 3.0 ** stage


cdef inline void read_ages(const Ages* ages, double time, double rate, double* sums) noexcept nogil:
    """Write the sums at a later time, by which all have faded at `rate` half-lives a second."""
    cdef double age = max(floor(time) - ages.stamp, 0.0)
    cdef double decay = exp(-age / time_constant(STAGES - 1)) if age else 1
    cdef double fading = exp2(-age * rate) if rate else 1
    cdef int stage
    for stage in reversed(range(STAGES)):
        decay = decay if decay > 1e-12 else 0
        sums[stage] = (ages.sums[stage] + ages.fresh) * fading * decay
        decay *= decay * decay


cdef inline void advance(Ages* ages, double time, double rate) noexcept nogil:
    cdef double[STAGES] sums
    cdef int stage
    if time >= ages.stamp + 1:
        read_ages(ages, time, rate, sums)
        ages.stamp, ages.fresh = floor(time), 0
        for stage in range(STAGES):
            ages.sums[stage] = <float>min(sums[stage], 1e30)


cdef inline void merge_ages(Ages* ages, const Ages* other, double rate) noexcept nogil:
    cdef double[STAGES] sums
    cdef int stage
    advance(ages, other.stamp, rate)
    read_ages(other, ages.stamp, rate, sums)
    for stage in range(STAGES):
        ages.sums[stage] += <float>min(sums[stage], 1e30)


cdef inline void add_age(Ages* ages, double time, double amount, double rate) noexcept nogil:
    """Add impressions of this time, which may be before the latest."""
    cdef Ages late
    cdef int stage
    if time >= ages.stamp:
        advance(ages, time, rate)
        ages.fresh += amount
        return
    late.stamp, late.fresh = floor(time), amount
    for stage in range(STAGES):
        late.sums[stage] = 0
    merge_ages(ages, &late, rate)
