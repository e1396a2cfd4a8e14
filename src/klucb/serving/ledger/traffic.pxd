# Sums over all of a name's traffic, from which position weights, delays and dispersion are fitted.
#
# Two of them can be added, so a worker sends its own as an event. Each group of sums keeps about
# its latest rewards only, so that the fit follows a change.

from libc.math cimport exp
from libc.string cimport memcpy

from klucb.serving.ledger.ages cimport STAGES, Ages, merge_ages, read_ages, time_constant

cdef enum:
    POSITIONS = 32  # later ones share the last one's weight
    KEPT = 1000  # rewards, for the delays and for the dispersion
    KEPT_A_POSITION = 150


# A delay is a mixture of components. Component 0 is none at all, component 1 is the exponential of
# stage 0, and component j + 1 is the sum of those of the stages j and j - 1.
cdef packed struct Traffic:
    Ages ages  # of all impressions
    double began  # the time of the first, or 0
    double forgot  # when the delays last forgot
    # All that follows adds up.
    double impressions
    double[STAGES + 1] forgotten  # of the impressions that each component has come due for
    double[STAGES + 1] arrived  # rewards, by the component that is nearest to their delay
    double[POSITIONS] expected  # of the items in a position, had they been in the first
    double[POSITIONS] earned
    double in_slates  # the number of rewards behind `earned`
    double amounts  # the number of rewards behind the next three
    double total
    double squares
    double products  # of each reward and its item's mean


cdef inline Py_ssize_t start_of_sums() noexcept nogil:
    return sizeof(Ages) + 2 * sizeof(double)


cdef inline double number_at(const Traffic* traffic, Py_ssize_t offset) noexcept nogil:
    cdef double number
    memcpy(&number, <const char*>traffic + offset, sizeof(double))
    return number


cdef inline bint is_possible(const Traffic* traffic) noexcept nogil:
    cdef bint possible = 0 <= traffic.ages.stamp <= 1e12 and 0 <= traffic.ages.fresh <= 1e200
    cdef Py_ssize_t at
    for at in range(STAGES):
        possible &= 0 <= traffic.ages.sums[at] <= 1e38
    for at in range(sizeof(Ages) // sizeof(double), sizeof(Traffic) // sizeof(double)):
        possible &= 0 <= number_at(traffic, at * sizeof(double)) <= 1e250
    return possible


cdef inline void merge(Traffic* traffic, const Traffic* other) noexcept nogil:
    cdef Py_ssize_t at = start_of_sums()
    cdef double number
    merge_ages(&traffic.ages, &other.ages, 0)
    if other.began and not 0 < traffic.began < other.began:
        traffic.began = other.began
    traffic.forgot = max(traffic.forgot, other.forgot)
    while at < <Py_ssize_t>sizeof(Traffic):
        number = number_at(traffic, at) + number_at(other, at)
        memcpy(<char*>traffic + at, &number, sizeof(double))
        at += sizeof(double)
    forget_old(traffic)


cdef inline double mean_delay(int component) noexcept nogil:
    return 0 if component == 0 else time_constant(component - 1) * (4.0 / 3 if component > 1 else 1)


cdef inline void count_delay(Traffic* traffic, double delay) noexcept nogil:
    """Share a reward between the two components about its delay, so that the mean is kept."""
    cdef int above = 1
    while above < STAGES and mean_delay(above) < delay:
        above += 1
    cdef double low = mean_delay(above - 1)
    cdef double share = min((delay - low) / (mean_delay(above) - low), 1.0) if delay >= 1 else 0
    traffic.arrived[above] += share
    traffic.arrived[above - 1] += 1 - share


cdef inline void come_due(const Traffic* traffic, double time, double* due) noexcept nogil:
    """Write for each component the impressions whose reward would have come by this time."""
    cdef double[STAGES] sums
    cdef int stage
    read_ages(&traffic.ages, time, 0, sums)
    due[0] = traffic.impressions
    for stage in range(STAGES):
        due[stage + 1] = due[0] - (1.5 * sums[stage] - 0.5 * sums[stage - 1] if stage else sums[0])
    for stage in range(STAGES + 1):
        due[stage] = max(due[stage] - traffic.forgotten[stage], 0.0)


cdef inline int used_positions(const Traffic* traffic) noexcept nogil:
    cdef int used = POSITIONS
    while used and traffic.expected[used - 1] == 0:
        used -= 1
    return used


cdef inline void forget_old(Traffic* traffic) noexcept nogil:
    """Scale down each group of sums that holds too many rewards."""
    cdef int position, kept = KEPT_A_POSITION * max(used_positions(traffic), 8)
    cdef double factor
    if traffic.in_slates > kept:
        factor, traffic.in_slates = kept / traffic.in_slates, kept
        for position in range(POSITIONS):
            traffic.expected[position] *= factor
            traffic.earned[position] *= factor
    if traffic.amounts > KEPT:
        factor, traffic.amounts = KEPT / traffic.amounts, KEPT
        traffic.total *= factor
        traffic.squares *= factor
        traffic.products *= factor
    forget_delays(traffic)


cdef inline void forget_delays(Traffic* traffic) noexcept nogil:
    """They are kept for several delays too, or the tail of a mailing would stand for all of it."""
    cdef double[STAGES + 1] due
    cdef double rewards = 0, waited = 0, time = max(traffic.ages.stamp, traffic.forgot), factor
    cdef int component
    for component in range(STAGES + 1):
        rewards += traffic.arrived[component]
        waited += traffic.arrived[component] * mean_delay(component)
    if rewards > KEPT:
        factor = exp((traffic.forgot - time) * rewards / (4 * waited)) if waited else 0
        factor = max(factor, KEPT / rewards)
        come_due(traffic, time, due)
        for component in range(STAGES + 1):
            traffic.arrived[component] *= factor
            traffic.forgotten[component] += (1 - factor) * due[component]
    traffic.forgot = time
