# Position weights, delays and dispersion, fitted to a name's traffic (docs/priors.md).

from libc.math cimport floor, frexp, ldexp, rint

from klucb.serving.ledger cimport traffic
from klucb.serving.ledger.ages cimport advance as advance_ages
from klucb.serving.ledger.traffic cimport mean_delay

cdef enum:
    REWARDS_AN_EVENT = 128  # the others forget between two events, as this worker does

cdef double SHARPENING = 0.1  # about what takes out a component's own variance
cdef double LEAST_WEIGHT = 1.0 / 1024


@cython.final
cdef class Calibration:
    def __cinit__(self, Outbox outbox):
        self.outbox = outbox
        self.refit(0)

    cdef Traffic* unsent(self) except NULL:
        """The sums of this worker's latest event, which grow in place."""
        cdef Record record
        if self.outbox is None:
            return &self.spare
        if self.event == NULL or self.turn != self.outbox.turn:
            record = records.blank()
            memset(&self.spare, 0, sizeof(Traffic))
            record.traffic = &self.spare
            self.event = <Traffic*>(post(self.outbox, &record) - sizeof(Traffic))
            self.turn = self.outbox.turn
        return self.event

    cdef int count_impression(self, double time, double weight, int slot, double mean) except -1:
        """`slot` is 0, or 1 more than the position in a slate of an item with this mean."""
        mean = rounded(mean) if slot else 0
        add_impression(self.unsent(), time, weight, slot, mean)
        add_impression(&self.known, time, weight, slot, mean)
        return 0

    cdef int count_reward(self, double value, double time, double delay, int slot) except -1:
        add_reward(self.unsent(), value, time, delay, slot)
        add_reward(&self.known, value, time, delay, slot)
        self.rewards, self.changed = self.rewards + 1, True
        if self.rewards % REWARDS_AN_EVENT == 0:
            traffic.forget_old(&self.known)
            if self.outbox is not None and self.outbox.size < MOST_WAITING:
                self.event = NULL
        return 0

    cdef int count_amount(self, double value, double mean) except -1:
        """A reward above 0, of an item with this mean."""
        add_amount(self.unsent(), value, mean)
        add_amount(&self.known, value, mean)
        self.changed = True
        return 0

    cdef void take_in(self, const Traffic* sums, int parts) noexcept:
        """An event of the store's. This worker's own are known already."""
        if parts & STORED:
            traffic.merge(&self.stored, sums)
        if parts == STORED:
            traffic.merge(&self.known, sums)
            self.changed = True

    cdef void follow_store(self) noexcept:
        """With nothing of its own on the way, a worker has just what every other has."""
        self.known, self.changed = self.stored, True

    cdef void refit(self, double time) noexcept:
        self.time, self.changed = floor(time), False
        fit_positions(self)
        fit_delays(self)
        fit_dispersion(self)


cdef inline double rounded(double number) noexcept:
    """To six binary digits, so that a sum of such numbers takes little room in a page."""
    cdef int exponent
    number = frexp(number, &exponent)
    return ldexp(rint(64 * number), exponent - 6)


cdef inline void add_impression(
    Traffic* sums, double time, double weight, int slot, double mean
) noexcept:
    sums.began = sums.began or floor(time)
    sums.impressions += weight
    add_age(&sums.ages, time, weight, 0)
    if slot:
        sums.expected[min(slot, <int>POSITIONS) - 1] += mean


cdef inline void add_reward(
    Traffic* sums, double value, double time, double delay, int slot
) noexcept:
    advance_ages(&sums.ages, time, 0)
    traffic.count_delay(sums, delay)
    if slot:
        sums.earned[min(slot, <int>POSITIONS) - 1] += value
        sums.in_slates += 1


cdef inline void add_amount(Traffic* sums, double value, double mean) noexcept:
    sums.amounts += 1
    sums.total += value
    sums.squares += value * value
    sums.products += value * rounded(mean)


cdef void fit_positions(Calibration self) noexcept:
    """Each weight is rewards over expected rewards. Neighbours that would rise are pooled."""
    cdef const Traffic* sums = &self.known
    cdef double[POSITIONS] earned, expected  # by pool
    cdef int[POSITIONS] ends
    cdef double all_earned = 0, all_expected = 0, unit
    cdef int position, last = -1, pool = 0
    self.positions = traffic.used_positions(sums)
    for position in range(self.positions):
        all_earned += sums.earned[position]
        all_expected += sums.expected[position]
    for position in range(self.positions if all_earned > 0 else 0):
        last, unit = last + 1, all_earned / sums.in_slates
        earned[last], ends[last] = sums.earned[position] / unit + 2, position
        expected[last] = sums.expected[position] / all_expected * sums.in_slates + 2
        while last and earned[last] * expected[last - 1] > earned[last - 1] * expected[last]:
            last -= 1
            earned[last] += earned[last + 1]
            expected[last] += expected[last + 1]
            ends[last] = position
    for position in range(POSITIONS):
        pool += pool < last and position > ends[pool]
        unit = earned[pool] / expected[pool] * (expected[0] / earned[0]) if pool else 1
        self.weights[position] = max(rounded(unit), LEAST_WEIGHT)


cdef void fit_delays(Calibration self) noexcept:
    """A component's share is its rewards over the impressions for which it has come due."""
    cdef double[STAGES + 1] due
    cdef double[STAGES + 1] blurred
    cdef double share, rate = 0
    cdef int component
    traffic.come_due(&self.known, self.time, due)
    for component in range(STAGES + 1):
        # The floor keeps a reward whose impression was counted elsewhere from standing for many.
        share = self.known.arrived[component] / max(due[component], 0.1 * due[0], 1e-9)
        self.shares[component] = blurred[component] = share
        rate += share
    # A component has a spread of its own, on top of that of the delays that it stands for. Taking
    # from both its neighbours, in this ratio, undoes that and keeps the mean.
    for component in range(2, STAGES):
        share = SHARPENING * blurred[component]
        self.shares[component - 1] -= 3 * share
        self.shares[component] += 4 * share
        self.shares[component + 1] -= share
    if rate == 0:
        self.shares[0] = rate = 1
    self.delay = 0
    for component in range(STAGES + 1):
        share = self.shares[component] = self.shares[component] / rate
        self.delay += share * mean_delay(component)
        if component:
            self.open[component - 1] = 1.5 * share if component > 1 else share
        if component > 1:
            self.open[component - 2] -= 0.5 * share


cdef void fit_dispersion(Calibration self) noexcept:
    """A reward's variance over its mean. It is 1 for counts, and scales with the rewards' unit."""
    cdef const Traffic* sums = &self.known
    self.unit = self.dispersion = 1
    if sums.total > 0:
        self.unit = min(max(sums.squares / sums.total, 1e-30), 1e100)
        self.dispersion = max(self.unit - sums.products / sums.total, min(self.unit, 1.0))
