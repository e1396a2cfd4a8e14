# Records of one size, in the order of their arrival, and found by the 64-bit key that begins each.
# The index costs 4 bytes a slot: a record's number, under the top bits of its hash, which spare a
# probe most looks at other records. At most half of the slots are in use.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from klucb._memory cimport release, reserve

cdef extern from *:
    """
    #ifdef _MSC_VER
    #define klucb_prefetch(address) ((void)0)
    #else  /* the empty statement keeps GCC from dropping a function that does nothing else */
    #define klucb_prefetch(address) { __builtin_prefetch(address); __asm__ volatile(""); }
    #endif
    """
    void klucb_prefetch(const void* address) noexcept nogil

cdef enum:
    MOST_SLOTS = 1 << 30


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


cdef inline Py_ssize_t number_in(const Keyed* table, uint32_t slot) noexcept nogil:
    return (slot & (table.n_slots - 1)) - 1


cdef inline uint32_t slot_for(const Keyed* table, Py_ssize_t number) noexcept nogil:
    return <uint32_t>(hash_of(key_of(table, number)) & -table.n_slots | number + 1)


cdef inline uint32_t* probe(const Keyed* table, uint64_t key) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef uint32_t code = hash_of(key)
    cdef Py_ssize_t at = code & (table.n_slots - 1)
    while table.slots[at] and (
        (table.slots[at] ^ code) & -table.n_slots
        or key_of(table, number_in(table, table.slots[at])) != key
    ):
        at = (at + 1) & (table.n_slots - 1)
    return table.slots + at


cdef inline void prefetch(const Keyed* table, uint64_t key) noexcept nogil:
    """Start to fetch the key's slot, which in a large table is slow to come."""
    if table.size:
        klucb_prefetch(table.slots + (hash_of(key) & (table.n_slots - 1)))


cdef inline Py_ssize_t find(const Keyed* table, uint64_t key) noexcept nogil:
    """The number of the key's record, or -1."""
    return number_in(table, probe(table, key)[0]) if table.size else -1


cdef inline int enlarge(Keyed* table) except -1:
    cdef Py_ssize_t number, n_slots = max(2 * table.n_slots, 8)
    if n_slots > MOST_SLOTS:
        raise MemoryError(f"there is no room for more than {table.size:,} records")
    reserve(&table.records, n_slots // 2 * table.width)
    reserve(&table.slots, n_slots)
    memset(table.slots, 0, n_slots * sizeof(uint32_t))
    table.n_slots = n_slots
    for number in range(table.size):
        prefetch(table, key_of(table, min(number + 16, table.size - 1)))
        probe(table, key_of(table, number))[0] = slot_for(table, number)
    return 0


cdef inline Py_ssize_t find_or_add(Keyed* table, uint64_t key) except -1:
    """The number of the key's record. A new one is the last, and all zeros but for its key."""
    if 2 * table.size == table.n_slots:
        enlarge(table)
    cdef uint32_t* slot = probe(table, key)
    if slot[0] == 0:
        memset(record(table, table.size), 0, table.width)
        (<uint64_t*>record(table, table.size))[0] = key
        slot[0] = slot_for(table, table.size)
        table.size += 1
    return number_in(table, slot[0])
