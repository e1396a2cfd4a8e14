# The outcomes of visitors, summed in narrow ranges, so a report's work does not grow with them.

from libc.stdint cimport uint16_t, uint32_t, uint64_t

from klucb cimport _hash_table as hash_table
from klucb.formulas.elementary cimport at_most
from klucb.inference.ranges cimport Spread, range_of, spread

from collections import namedtuple

cdef enum:
    VISITORS = 0  # in place of a range: the bin that counts all visitors

Sums = namedtuple("Sums", ["shares", "visitors", "totals", "late", "rewarded"])


cdef struct Bin:
    uint64_t key
    double count
    double total
    double late
    Py_ssize_t earlier  # the variant's bin before this one, or -1
    uint32_t split
    uint16_t variant
    uint16_t range


@cython.final
cdef class Tally:
    """Visitors and their outcomes, scaled to [0, 1], by variant and by the split that they met.

    `splits` gives, for a split's number, each variant's share of the traffic. What is filed under
    another number is left out until that number is there. A negative count takes back.
    """

    def __cinit__(self, Py_ssize_t n_variants, dict splits not None):
        self.n_variants, self.splits = n_variants, splits
        self.bins, self.latest = hash_table.empty(sizeof(Bin)), np.full(n_variants, -1, np.intp)

    def __dealloc__(self):
        hash_table.clear(&self.bins)

    cpdef int add_visitors(self, uint32_t split, Py_ssize_t variant, double count) except -1:
        bin_for(self, split, variant, VISITORS).count += count
        return 0

    cpdef int add_outcomes(
        self, uint32_t split, Py_ssize_t variant, double outcome, double count, double late=0
    ) except -1:
        """`late` is the part of the outcome that came in the second half of its window."""
        cdef Bin* found
        if outcome > 0:
            found = bin_for(self, split, variant, range_of(outcome, 1))
            found.count += count
            found.total += count * outcome
            found.late += count * late
        return 0

    def add_rows(
        self, uint32_t split, const Py_ssize_t[::1] variants, const double[::1] amounts, double high
    ):
        """A visitor for each row. Their outcome is the amount, held to `high`."""
        cdef Py_ssize_t row
        for variant, count in enumerate(np.bincount(variants)):
            self.add_visitors(split, variant, count)
        for row in range(min(len(variants), len(amounts))):
            self.add_outcomes(split, variants[row], at_most(amounts[row] / high, 1), 1)

    def copy(self):
        cdef Tally twin = Tally(self.n_variants, dict(self.splits))
        cdef const Bin* each
        for number in range(self.bins.size):
            each = bin_at(self, number)
            bin_for(twin, each.split, each.variant, each.range)[0] = each[0]
        return twin

    def sample(self, Py_ssize_t variant):
        """Lists of the values above 0 and of their counts, which understate any evidence."""
        cdef Py_ssize_t number = self.latest[checked_variant(self, variant)]
        cdef const Bin* each
        cdef Spread ends
        values, counts = [], []
        while number >= 0:
            each = bin_at(self, number)
            if each.range != VISITORS:
                ends = spread(each.count, each.total, each.range, 1)
                values += [ends.low, ends.high]
                counts += [ends.low_count, ends.high_count]
            number = each.earlier
        return values, counts

    def sums(self, without=None):
        """Arrays with a column for each variant, and a row for each split that is in use.

        `rewarded` counts the outcomes above 0. The split `without` is left out.
        """
        cdef const Bin* each
        cdef const Bin* bins = <const Bin*>self.bins.records
        used = {bins[number].split for number in range(self.bins.size)} - {without}
        cdef dict rows = {split: row for row, split in enumerate(sorted(used & self.splits.keys()))}
        arrays = np.zeros((4, len(rows), self.n_variants))
        cdef double[:, :, ::1] sums = arrays
        cdef Py_ssize_t row
        for each in bins[:self.bins.size]:
            row = rows.get(each.split, -1)
            if row >= 0 and each.count > 0:
                sums[0 if each.range == VISITORS else 3, row, each.variant] += each.count
                sums[1, row, each.variant] += each.total
                sums[2, row, each.variant] += each.late
        shares = [self.splits[split] for split in rows]
        return Sums(np.reshape(shares, (-1, self.n_variants)), *arrays)


cdef inline Bin* bin_at(Tally tally, Py_ssize_t number) noexcept:
    return <Bin*>hash_table.record(&tally.bins, number)


cdef inline Py_ssize_t checked_variant(Tally tally, Py_ssize_t variant) except -1:
    if not 0 <= variant < tally.n_variants:
        raise IndexError(f"there is no variant {variant}")
    return variant


cdef inline Bin* bin_for(
    Tally tally, uint32_t split, Py_ssize_t variant, uint16_t range
) except NULL:
    cdef uint64_t key = <uint64_t>split << 32 | checked_variant(tally, variant) << 16 | range
    cdef Py_ssize_t before = tally.bins.size, number = hash_table.find_or_add(&tally.bins, key)
    cdef Bin* found = bin_at(tally, number)
    if number == before:
        found.split, found.variant, found.range = split, variant, range
        found.earlier, tally.latest[variant] = tally.latest[variant], number
    return found
