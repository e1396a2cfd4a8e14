# Records of one size, in the order of their arrival, and found by the 64-bit key that begins each.
# The index costs 4 bytes a slot: a record's number, and a few bits of its hash that spare a probe
# most looks at other records.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from klucb._memory cimport release, reserve

cdef extern from *:
    """
    #ifdef _MSC_VER
    #define __builtin_prefetch(address) ((void)0)
    #endif
    """
    void __builtin_prefetch(const void* address) noexcept nogil

cdef enum:
    NUMBER_BITS = 27  # enough for 100 million records, in three quarters of the slots


cdef struct Keyed:
    char* records
    uint32_t* slots  # 0 marks an empty one
    Py_ssize_t width  # of a record, in bytes
    Py_ssize_t size
    Py_ssize_t n_slots  # 0 or a power of two


cdef inline Keyed empty(Py_ssize_t width) noexcept nogil:
    return Keyed(NULL, NULL, width, 0, 0)


cdef inline void clear(Keyed* table) noexcept nogil:
    release(table.records)
    release(table.slots)
    table[0] = empty(table.width)


cdef inline void* record(const Keyed* table, Py_ssize_t number) noexcept nogil:
    """It stays where it is until the next record is added."""
    return table.records + number * table.width


cdef inline uint64_t key_of(const Keyed* table, Py_ssize_t number) noexcept nogil:
    return (<const uint64_t*>record(table, number))[0]


cdef inline uint32_t hash_of(uint64_t key) noexcept nogil:
    key = (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL
    return <uint32_t>(((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> 32)


cdef inline Py_ssize_t number_in(uint32_t slot) noexcept nogil:
    return <Py_ssize_t>(slot & ((1 << NUMBER_BITS) - 1)) - 1


cdef inline uint32_t slot_for(uint64_t key, Py_ssize_t number) noexcept nogil:
    return hash_of(key) >> NUMBER_BITS << NUMBER_BITS | <uint32_t>(number + 1)


cdef inline uint32_t* probe(const Keyed* table, uint64_t key) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef uint32_t code = hash_of(key)
    cdef Py_ssize_t at = code & (table.n_slots - 1)
    while table.slots[at] and (
        (table.slots[at] ^ code) >> NUMBER_BITS or key_of(table, number_in(table.slots[at])) != key
    ):
        at = (at + 1) & (table.n_slots - 1)
    return table.slots + at


cdef inline void prefetch(const Keyed* table, uint64_t key) noexcept nogil:
    """Start to fetch the key's slot, which in a large table is slow to come."""
    if table.size:
        __builtin_prefetch(table.slots + (hash_of(key) & (table.n_slots - 1)))


cdef inline Py_ssize_t find(const Keyed* table, uint64_t key) noexcept nogil:
    """The number of the key's record, or -1."""
    return number_in(probe(table, key)[0]) if table.size else -1


cdef inline int enlarge(Keyed* table) except -1:
    cdef Py_ssize_t number, n_slots = max(2 * table.n_slots, 8)
    if n_slots > 1 << NUMBER_BITS:
        raise MemoryError(f"there is no room for more than {table.size:,} records")
    reserve(&table.records, n_slots // 4 * 3 * table.width)
    reserve(&table.slots, n_slots)
    memset(table.slots, 0, n_slots * sizeof(uint32_t))
    table.n_slots = n_slots
    for number in range(table.size):
        probe(table, key_of(table, number))[0] = slot_for(key_of(table, number), number)
    return 0


cdef inline Py_ssize_t find_or_add(Keyed* table, uint64_t key) except -1:
    """The number of the key's record. A new one is the last, and all zeros but for its key."""
    if 4 * (table.size + 1) > 3 * table.n_slots:
        enlarge(table)
    cdef uint32_t* slot = probe(table, key)
    if slot[0] == 0:
        memset(record(table, table.size), 0, table.width)
        (<uint64_t*>record(table, table.size))[0] = key
        slot[0] = slot_for(key, table.size)
        table.size += 1
    return number_in(slot[0])
