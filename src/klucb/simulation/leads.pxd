# Following a policy's lead through an arm's coming rewards. A lead that ends is left no rounds.

from libc.stdint cimport int64_t

from klucb.policies.agent cimport Lead


cdef inline int64_t follow(Lead* lead, const double* rewards, int64_t n) noexcept nogil:
    """Take up to n rewards, one by one, and give how many."""
    cdef double count = lead.count, total = lead.total, least_mean = lead.least_mean
    cdef int64_t taken = 0
    n = min(n, lead.rounds)
    while taken < n:
        total += rewards[taken]
        taken += 1
        if not total >= least_mean * (count + taken):
            lead.rounds = taken
            break
    lead.total = total
    lead.count += taken
    lead.rounds -= taken
    return taken


cdef inline int64_t follow_counts(Lead* lead, const double* rewards, int64_t n) noexcept nogil:
    """The same for rewards that are small counts, which add up alike in any order.

    While the lead would survive a stretch of zeros, that stretch is only summed.
    """
    cdef double[8] sums
    cdef int64_t block, lane, size, taken = 0
    n = min(n, lead.rounds)
    if not (0 <= lead.total < 1e15 and lead.total == <int64_t>lead.total):
        return follow(lead, rewards, n)
    while True:
        size = n - taken
        if lead.total < lead.least_mean * (lead.count + size):
            size = <int64_t>(lead.total / lead.least_mean - lead.count) - 1
        if size < 8:
            return taken + follow(lead, rewards + taken, min(n - taken, 32))
        for lane in range(8):
            sums[lane] = 0
        for block in range(size // 8):
            for lane in range(8):
                sums[lane] += rewards[taken + 8 * block + lane]
        for lane in range(8):
            lead.total += sums[lane]
        size -= size % 8
        taken += size
        lead.count += size
        lead.rounds -= size
