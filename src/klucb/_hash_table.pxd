# The one hash table: records of one size, each found by the 64-bit key that begins it. A record
# keeps its number. They are numbered in order of arrival, but a removed one's number is reused.
#
# The index costs 4 bytes a slot: a record's number, under the top bits of its hash, which spare a
# probe most looks at other records. At most half of the slots are in use.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from klucb._memory cimport prefetch, release, reserve

cdef enum:
    MOST_SLOTS = 1 << 30


cdef struct HashTable:
    char* records
    uint32_t* slots  # 0 marks an empty one
    int n_slots  # 0 or a power of two
    int width  # of a record, in bytes
    int size  # all numbers are below this
    int used  # the records that have not been removed
    int free  # the last that was, or -1. In place of its key, it holds the one before


cdef inline HashTable empty(int width) noexcept nogil:
    return HashTable(NULL, NULL, 0, width, 0, 0, -1)


cdef inline void clear(HashTable* table) noexcept nogil:
    release(table.records)
    release(table.slots)
    table[0] = empty(table.width)


cdef inline void* record(const HashTable* table, Py_ssize_t number) noexcept nogil:
    """It stays where it is until the next record is added."""
    return table.records + number * table.width


cdef inline uint64_t key_of(const HashTable* table, Py_ssize_t number) noexcept nogil:
    cdef uint64_t key
    memcpy(&key, record(table, number), sizeof(key))
    return key


cdef inline uint32_t hash_of(uint64_t key) noexcept nogil:
    key = (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL
    return <uint32_t>(((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> 32)


cdef inline Py_ssize_t number_in(const HashTable* table, uint32_t slot) noexcept nogil:
    return <Py_ssize_t>(slot & (table.n_slots - 1)) - 1


cdef inline uint32_t slot_for(const HashTable* table, uint64_t key, uint32_t number) noexcept nogil:
    return hash_of(key) & -table.n_slots | number + 1


cdef inline uint32_t* probe(const HashTable* table, uint64_t key) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef uint32_t code = hash_of(key)
    cdef Py_ssize_t at = code & (table.n_slots - 1)
    while table.slots[at] and (
        (table.slots[at] ^ code) & -table.n_slots
        or key_of(table, number_in(table, table.slots[at])) != key
    ):
        at = (at + 1) & (table.n_slots - 1)
    return table.slots + at


cdef inline bint is_large(const HashTable* table) noexcept nogil:
    """Whether it outgrows the processor's cache, so that a look-up waits for memory."""
    return table.size > 1 << 14


cdef inline void prefetch_slot(const HashTable* table, uint64_t key) noexcept nogil:
    if is_large(table):
        prefetch(table.slots + (hash_of(key) & (table.n_slots - 1)))


cdef inline Py_ssize_t likely_number(const HashTable* table, uint64_t key) noexcept nogil:
    """That of the record in the key's first slot, which is most often its own; or -1."""
    return number_in(table, table.slots[hash_of(key) & (table.n_slots - 1)]) if table.size else -1


cdef inline Py_ssize_t find(const HashTable* table, uint64_t key) noexcept nogil:
    """The number of the key's record, or -1."""
    return number_in(table, probe(table, key)[0]) if table.size else -1


cdef inline bint is_used(const HashTable* table, Py_ssize_t number) noexcept nogil:
    return table.free < 0 or find(table, key_of(table, number)) == number


cdef inline int enlarge(HashTable* table) except -1:
    cdef Py_ssize_t number, n_slots = max(2 * <Py_ssize_t>table.n_slots, 4)
    cdef uint64_t key
    if n_slots > MOST_SLOTS:
        raise MemoryError(f"there is no room for more than {table.size:,} records")
    reserve(&table.records, n_slots // 2 * table.width)
    reserve(&table.slots, n_slots)
    memset(table.slots, 0, n_slots * sizeof(uint32_t))
    table.n_slots = <int>n_slots
    for number in range(table.size):
        prefetch_slot(table, key_of(table, min(number + 16, table.size - 1)))
        key = key_of(table, number)
        probe(table, key)[0] = slot_for(table, key, number)
    return 0


cdef inline Py_ssize_t find_or_add(HashTable* table, uint64_t key) except -1:
    """The number of the key's record. A new one is all zeros but for its key."""
    if 2 * table.used == table.n_slots:
        enlarge(table)
    cdef uint32_t* slot = probe(table, key)
    cdef int number = table.free
    if slot[0]:
        return number_in(table, slot[0])
    if number < 0:
        number, table.size = table.size, table.size + 1
    else:
        memcpy(&table.free, record(table, number), sizeof(int))
    memset(record(table, number), 0, table.width)
    memcpy(record(table, number), &key, sizeof(key))
    slot[0], table.used = slot_for(table, key, number), table.used + 1
    return number


cdef inline void remove(HashTable* table, Py_ssize_t number) noexcept nogil:
    """Only the record's key is overwritten. The keys that had to pass its slot move up."""
    cdef uint32_t mask = table.n_slots - 1, gap = probe(table, key_of(table, number)) - table.slots
    cdef uint32_t home, at = (gap + 1) & mask
    while table.slots[at]:
        home = hash_of(key_of(table, number_in(table, table.slots[at])))
        if (at - home) & mask >= (at - gap) & mask:
            table.slots[gap], gap = table.slots[at], at
        at = (at + 1) & mask
    memcpy(record(table, number), &table.free, sizeof(int))
    table.slots[gap], table.free, table.used = 0, <int>number, table.used - 1
