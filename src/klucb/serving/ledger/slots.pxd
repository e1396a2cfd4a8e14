# A hash table of non-zero 64-bit keys, with linear probing, that maps them to integers.

from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free


cdef struct Slots:
    uint64_t* keys  # 0 marks an empty slot
    int* values
    Py_ssize_t size
    Py_ssize_t capacity  # 0 or a power of two


cdef inline Py_ssize_t home(const Slots* slots, uint64_t key) noexcept nogil:
    # The capacity salts the hash. Otherwise, keys copied in one table's order would pile up in
    # a smaller one.
    key = (key ^ key >> 32 ^ <uint64_t>slots.capacity * 0x632BE5ABULL) * 0x9E3779B97F4A7C15ULL
    return <Py_ssize_t>(key >> 32) & (slots.capacity - 1)


cdef inline Py_ssize_t probe(const Slots* slots, uint64_t key) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef Py_ssize_t at = home(slots, key)
    while slots.keys[at] != key and slots.keys[at] != 0:
        at = (at + 1) & (slots.capacity - 1)
    return at


cdef inline Py_ssize_t find(const Slots* slots, uint64_t key) noexcept nogil:
    """The key's slot, or -1."""
    if slots.size == 0:
        return -1
    cdef Py_ssize_t at = probe(slots, key)
    return at if slots.keys[at] else -1


cdef inline int enlarge(Slots* slots) except -1:
    cdef Slots larger = Slots(NULL, NULL, slots.size, max(2 * slots.capacity, 2))
    cdef Py_ssize_t old, new
    larger.keys = <uint64_t*>calloc(larger.capacity, sizeof(uint64_t) + sizeof(int))
    if larger.keys == NULL:
        raise MemoryError
    larger.values = <int*>(larger.keys + larger.capacity)
    for old in range(slots.capacity):
        if slots.keys[old]:
            new = probe(&larger, slots.keys[old])
            larger.keys[new], larger.values[new] = slots.keys[old], slots.values[old]
    free(slots.keys)
    slots[0] = larger
    return 0


cdef inline bint is_full(const Slots* slots) noexcept nogil:
    return 4 * (slots.size + 1) > 3 * slots.capacity


cdef inline Py_ssize_t insert(Slots* slots, uint64_t key) except -1:
    """The slot of a key, which is added if it is new."""
    if is_full(slots):
        enlarge(slots)
    cdef Py_ssize_t at = probe(slots, key)
    slots.size += slots.keys[at] == 0
    slots.keys[at] = key
    return at


cdef inline void remove(Slots* slots, uint64_t key) noexcept nogil:
    """Take a key out, and move up those that had to pass it."""
    cdef Py_ssize_t mask = slots.capacity - 1, gap = probe(slots, key)
    cdef Py_ssize_t at = (gap + 1) & mask
    while slots.keys[at]:
        if (at - home(slots, slots.keys[at])) & mask >= (at - gap) & mask:
            slots.keys[gap], slots.values[gap], gap = slots.keys[at], slots.values[at], at
        at = (at + 1) & mask
    slots.keys[gap] = 0
    slots.size -= 1
