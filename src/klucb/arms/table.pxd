# Each arm's count and mean, which arms may be chosen, and which have changed.
# Nothing in this layer locks or validates.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from klucb._memory cimport release, reserve
from klucb.formulas.elementary cimport clamp

cdef enum:
    MOST_ARMS = 100000000
    BLOCK = 256  # arms gathered for one call of a vector loop

cdef extern from *:
    const double MOST_PULLS "1e150"

cdef enum Flag:
    CHANGED = 1  # its statistics, since the table's reader last looked
    MOVED = 2  # into or out of the available arms, since then
    MASKED = 4  # unavailable for the rest of this call
    DISABLED = 8  # unavailable until further notice
    DELISTED = 16  # it is not on the roster
    VIRTUAL = 32  # it carries virtual pulls, which will be taken back
    OUTDATED = 64  # its observations have changed, and it has yet to be smoothed again


cdef struct Arm:
    double count  # this and the total are in units of the table's scale
    double total
    double mean  # inf while unplayed, so that the arm then dominates all others
    uint32_t stamp  # the last list of candidates that named it
    uint32_t flags


# A prior as it stands: `weight` pulls with this mean. The rest is for a fitted one.
cdef struct PriorState:
    double mean
    double weight
    double shape  # the arms' means spread by 1 over its square root, relative to their mean
    double t  # when it was fitted
    double n_arms
    # The guard against lock-in, which priors/guard.pxd explains. There is none if `patience` is 0.
    double patience
    double top
    double top_weight
    double low  # of a reward
    double pull  # what one adds to a count: 1, or a typical score
    double trials  # of all the arms, at the fit
    double successes


cdef struct Table:
    Arm* arms
    double pulls  # t - 1
    double low  # of a reward
    double high
    double scale  # what a stored count of 1 stands for; only a discount lowers it
    double inflation  # 1 / scale

    int* touched  # the arms that are CHANGED or MOVED
    Py_ssize_t n_touched
    bint all_touched

    Py_ssize_t n_arms
    Py_ssize_t n_enabled
    Py_ssize_t n_available  # enabled and not masked
    Py_ssize_t n_unplayed
    int* roster  # the enabled arms, and those disabled since it was last pruned
    Py_ssize_t n_listed
    uint32_t stamp
    PriorState prior  # what the counts include of a prior


cdef inline double count_of(const Table* table, Py_ssize_t arm) noexcept nogil:
    return table.arms[arm].count * table.scale


cdef inline double total_of(const Table* table, Py_ssize_t arm) noexcept nogil:
    return table.arms[arm].total * table.scale


cdef inline bint is_enabled(const Table* table, Py_ssize_t arm) noexcept nogil:
    return not table.arms[arm].flags & DISABLED


cdef inline bint is_available(const Table* table, Py_ssize_t arm) noexcept nogil:
    return not table.arms[arm].flags & (MASKED | DISABLED)


cdef inline void touch(Table* table, Py_ssize_t arm, uint32_t flag) noexcept nogil:
    table.touched[table.n_touched] = <int>arm
    table.n_touched += not table.arms[arm].flags & (CHANGED | MOVED)
    table.arms[arm].flags |= flag


cdef inline bint only_changed(const Table* table, Py_ssize_t arm) noexcept nogil:
    """Whether this arm's statistics have changed since the reader last looked, and nothing else."""
    return table.n_touched == 1 and table.touched[0] == arm and not table.all_touched and (
        table.arms[arm].flags == CHANGED
    )


cdef inline bint take_only_change(Table* table, Py_ssize_t arm) noexcept nogil:
    """The same, and if so the reader has now looked."""
    if not only_changed(table, arm):
        return False
    table.arms[arm].flags = table.n_touched = 0
    return True


cdef inline void set_flag(Table* table, Py_ssize_t arm, uint32_t flag, bint on) noexcept nogil:
    """Set or clear MASKED or DISABLED."""
    table.n_available -= is_available(table, arm)
    table.arms[arm].flags = table.arms[arm].flags | flag if on else table.arms[arm].flags & ~flag
    table.n_available += is_available(table, arm)
    touch(table, arm, MOVED)


cdef inline void tally(Table* table, Py_ssize_t arm, double count, double total) noexcept nogil:
    """Add a positive count, and the total of its rewards."""
    cdef Arm* entry = &table.arms[arm]
    table.n_unplayed -= entry.count == 0
    table.pulls += count
    entry.count += count * table.inflation
    entry.total += total * table.inflation
    entry.mean = clamp(entry.total / entry.count, table.low, table.high)
    touch(table, arm, CHANGED)


cdef inline double best_mean(const Table* table, const int* arms, Py_ssize_t n) noexcept nogil:
    cdef double best = -INFINITY
    cdef Py_ssize_t i
    for i in range(n):
        best = max(best, table.arms[arms[i]].mean)
    return best


cdef inline void set_arm(Table* table, Py_ssize_t arm, double count, double total) noexcept nogil:
    """Replace an arm's count and total. This leaves t alone."""
    cdef Arm* entry = &table.arms[arm]
    table.n_unplayed += (count == 0) - (entry.count == 0)
    entry.count, entry.total = count * table.inflation, total * table.inflation
    entry.mean = clamp(total / count, table.low, table.high) if count > 0 else INFINITY
    touch(table, arm, CHANGED)


cdef inline void assign(Table* table, Py_ssize_t arm, double count, double total) noexcept nogil:
    """Replace an arm's count and total, and move t by as much."""
    cdef double before = table.pulls, change = count - count_of(table, arm)
    set_arm(table, arm, count, total)
    # When t falls a search starts afresh, so a count that shrinks by rounding leaves t alone.
    if change > 0 or change < -1e-12 * count:
        table.pulls = max(before + change, 0.0)
    if before > 1e6 * (1 + table.pulls):  # the subtraction has cancelled too many digits
        table.pulls = 0
        for arm in range(table.n_arms):
            table.pulls += count_of(table, arm)


cdef inline int reserve_arms(Table* table, Py_ssize_t n_arms) except -1 nogil:
    reserve(&table.arms, n_arms)
    reserve(&table.touched, n_arms + 1)
    return reserve(&table.roster, n_arms)


cdef inline void release_arms(Table* table) noexcept nogil:
    release(table.arms)
    release(table.touched)
    release(table.roster)


cdef inline void start_over(Table* table, Py_ssize_t n_arms) noexcept nogil:
    """Have this many enabled arms, which count as unplayed. The caller writes their entries."""
    cdef int arm
    table.n_arms = table.n_enabled = table.n_available = table.n_unplayed = table.n_listed = n_arms
    table.n_touched, table.all_touched = 0, True
    for arm in range(<int>n_arms):
        table.roster[arm] = arm


cdef inline void add_arms(Table* table, Py_ssize_t n_arms) noexcept nogil:
    """Add unplayed arms, up to this many. There must be room."""
    cdef Py_ssize_t i, added = max(n_arms - table.n_arms, 0)
    for i in range(added):
        table.arms[table.n_arms + i] = Arm(0, 0, INFINITY, 0, CHANGED)
        table.roster[table.n_listed + i] = <int>(table.n_arms + i)
        table.touched[table.n_touched + i] = <int>(table.n_arms + i)
    table.n_arms += added
    table.n_enabled += added
    table.n_available += added
    table.n_unplayed += added
    table.n_listed += added
    table.n_touched += added


cdef inline void enable(Table* table, Py_ssize_t arm, bint enabled) noexcept nogil:
    if is_enabled(table, arm) == (enabled != 0):
        return
    table.n_enabled += 1 if enabled else -1
    set_flag(table, arm, DISABLED, not enabled)
    if table.arms[arm].flags & DELISTED:
        table.arms[arm].flags &= ~DELISTED
        table.roster[table.n_listed] = <int>arm
        table.n_listed += 1


cdef inline void clear_touched(Table* table) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(table.n_touched):
        table.arms[table.touched[i]].flags &= ~(CHANGED | MOVED)
    table.n_touched, table.all_touched = 0, False


cdef inline void prune_roster(Table* table) noexcept nogil:
    cdef Py_ssize_t i, listed = 0
    for i in range(table.n_listed):
        if is_enabled(table, table.roster[i]):
            table.roster[listed] = table.roster[i]
            listed += 1
        else:
            table.arms[table.roster[i]].flags |= DELISTED
    table.n_listed = listed


cdef inline Py_ssize_t list_available(Table* table, int* arms) noexcept nogil:
    """Write the available arms, and give their number."""
    cdef Py_ssize_t i, size = 0
    cdef int arm
    if table.n_available == table.n_arms:
        for arm in range(<int>table.n_arms):
            arms[arm] = arm
        return table.n_arms
    if table.n_listed > table.n_enabled:
        prune_roster(table)
    cdef const int* roster = table.roster
    for i in range(table.n_listed):
        arm = roster[i]
        arms[size] = arm
        size += is_available(table, arm)
    return size


cdef inline Py_ssize_t list_distinct(
    Table* table, const Py_ssize_t* candidates, Py_ssize_t n, int* arms
) noexcept nogil:
    """Write the candidates, less repeats and unavailable ones, and give their number."""
    cdef Py_ssize_t i, size = 0
    cdef Arm* entry
    table.stamp += 1
    if table.stamp == 0:
        for i in range(table.n_arms):
            table.arms[i].stamp = 0
        table.stamp = 1
    cdef uint32_t stamp = table.stamp
    cdef Arm* entries = table.arms
    for i in range(n):
        entry = &entries[candidates[i]]
        if entry.stamp != stamp and not entry.flags & (MASKED | DISABLED):
            arms[size] = <int>candidates[i]
            size += 1
        entry.stamp = stamp
    return size
