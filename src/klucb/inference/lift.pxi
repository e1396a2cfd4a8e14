# The evidence that one variant brings more than a multiple of what another does.
#
# If it does not, then staking a part of one's wealth on "the next outcome is this variant's", at
# the odds of the split, is at best a fair game, whatever the rates do (docs/mathematics.md).

from libc.math cimport INFINITY

from klucb._hash_table cimport HashTable
from klucb.formulas.elementary cimport at_least, exp, log, log1p, to_bits
from klucb.formulas.variates cimport Stream, next_bits

cdef enum:
    STAKES = 16
    HALVINGS = 40

cdef double WIDEST = 40  # the logarithm of a ratio that is as good as infinite

# The best stake for rates p and q is (p - q) / (p + q), about half the lift. The weights favour
# lifts of 10% to 50%. Small amounts call for the highest stake.
cdef double[STAKES] STAKE = [
    0.002, 0.005, 0.01, 0.02, 0.03, 0.045, 0.065, 0.09, 0.12, 0.16, 0.22, 0.3, 0.42, 0.6, 0.8, 0.95
]
cdef double[STAKES] WEIGHT = [
    0.005, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1, 0.14, 0.16, 0.15, 0.1, 0.06, 0.04, 0.03, 0.025, 0.03
]


cdef struct Outcomes:
    uint64_t key  # a hash of the value and the odds, so that equal ones are worked out once
    double value  # negative if they are the rival's
    double count
    double odds  # the champion's share of the traffic, over the rival's


@cython.final
cdef class LiftTest:
    """A champion against a rival, on the visitors who could have been given either."""

    cdef HashTable outcomes

    def __cinit__(self, Tally tally not None, Py_ssize_t champion, Py_ssize_t rival):
        cdef Py_ssize_t variant, number, split = -1
        cdef const Bin* each
        cdef Spread ends
        cdef double sign, odds = 0
        self.outcomes = hash_table.empty(sizeof(Outcomes))
        for variant in sorted({checked_variant(tally, champion), checked_variant(tally, rival)}):
            number, sign = tally.latest[variant], 1 if variant == champion else -1
            while number >= 0:
                each = bin_at(tally, number)
                number = each.earlier
                if each.range == VISITORS:
                    continue
                if each.split != split:
                    split, shares = each.split, tally.splits.get(each.split)
                    odds = shares[champion] / shares[rival] if shares and shares[rival] else 0
                if odds:
                    ends = spread(each.count, each.total, each.range, 1)
                    self.add(sign * ends.low, ends.low_count, odds)
                    self.add(sign * ends.high, ends.high_count, odds)

    def __dealloc__(self):
        hash_table.clear(&self.outcomes)

    cdef int add(self, double value, double count, double odds) except -1:
        if count <= 0:
            return 0
        cdef Stream hashing = Stream(to_bits(odds), 0)
        cdef uint64_t key = next_bits(&hashing) ^ to_bits(value)
        cdef Py_ssize_t number = hash_table.find_or_add(&self.outcomes, key)
        cdef Outcomes* equal = <Outcomes*>hash_table.record(&self.outcomes, number)
        equal[0] = Outcomes(key, value, equal.count + count, odds)
        return 0

    cpdef double evidence(self, double ratio) noexcept:
        """The logarithm of the wealth won against "the champion's mean <= ratio * the rival's"."""
        cdef double[STAKES] wealth
        cdef double odds, step, top = -INFINITY, total = 0
        cdef const Outcomes* each
        cdef Py_ssize_t j
        for j in range(STAKES):
            wealth[j] = 0
        for each in (<const Outcomes*>self.outcomes.records)[:self.outcomes.size]:
            odds = ratio * each.odds
            step = each.value * at_most(1 / odds if each.value > 0 else odds, 1)
            for j in range(STAKES):
                wealth[j] += each.count * log1p(STAKE[j] * step)
        for j in range(STAKES):
            top = at_least(wealth[j], top)
        for j in range(STAKES):
            total += WEIGHT[j] * exp(at_least(wealth[j] - top, -700))
        return top + log(total)

    def least_ratio(self, double threshold):
        """The ratio below which the evidence reaches the threshold; 0 if it never does."""
        cdef double middle, low = -WIDEST, high = WIDEST
        if self.evidence(exp(low)) < threshold:
            return 0.0
        for _ in range(HALVINGS):
            middle = 0.5 * (low + high)
            if self.evidence(exp(middle)) < threshold:
                high = middle
            else:
                low = middle
        return exp(low)
