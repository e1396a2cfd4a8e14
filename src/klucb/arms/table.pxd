# Each arm's count and mean, which arms may be chosen, and which have changed.
# Nothing in this layer locks or validates.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memset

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


cdef struct Arm:
    double count  # this and the total are in units of the table's scale
    double total
    double mean  # inf while unplayed, so that the arm then dominates all others
    uint32_t stamp  # the last list of candidates that named it
    uint32_t flags


# A prior as it stands: `weight` pulls with this mean. The rest is for a fitted one.
cdef struct Belief:
    double mean
    double weight
    double t  # when it was fitted
    double n_arms
    double wait  # the pulls, or other changes, to go until the next fit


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
    Py_ssize_t capacity
    int* roster  # the enabled arms, and those disabled since it was last pruned
    Py_ssize_t n_listed
    uint32_t stamp
    Belief belief  # what the counts include of a prior


cdef void* resized(void* memory, size_t size) except NULL nogil
cdef int out_of_memory() except -1 nogil

cdef int reserve(Table* table, Py_ssize_t n_arms) except -1 nogil
cdef void grow(Table* table, Py_ssize_t n_arms) noexcept nogil
cdef void release(Table* table) noexcept nogil
cdef void assign(Table* table, Py_ssize_t arm, double count, double total) noexcept nogil
cdef void enable(Table* table, Py_ssize_t arm, bint enabled) noexcept nogil
cdef void clear_touched(Table* table) noexcept nogil
cdef Py_ssize_t list_available(Table* table, int* arms) noexcept nogil
cdef Py_ssize_t list_distinct(
    Table* table, const Py_ssize_t* candidates, Py_ssize_t n, int* arms
) noexcept nogil


cdef inline int checked(int status) except -1 nogil:
    """For a function that gives -1 when memory runs out."""
    return out_of_memory() if status < 0 else 0


cdef inline int extend(
    void** array, Py_ssize_t* capacity, Py_ssize_t size, size_t width
) except -1 nogil:
    """Make an array hold at least `size` elements. New ones are zero."""
    if size > capacity[0]:
        size = max(size, capacity[0] + capacity[0] // 2)
        array[0] = resized(array[0], size * width)
        memset(<char*>array[0] + capacity[0] * width, 0, (size - capacity[0]) * width)
        capacity[0] = size
    return 0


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
