# Rewards that are on their way to a policy: a binary heap, earliest first.

from libc.stdint cimport int64_t
from libc.stdlib cimport realloc


cdef struct Observation:
    int64_t due  # the round at whose end it arrives
    int64_t number  # in the order of the pulls
    double reward
    int arm
    int slot  # its place in a ranked list


cdef struct Pending:
    Observation* heap
    Py_ssize_t size
    Py_ssize_t capacity


cdef inline bint earlier(const Observation* a, const Observation* b) noexcept nogil:
    return (a.due < b.due) | ((a.due == b.due) & (a.number < b.number))


cdef inline void place(Observation* heap, Py_ssize_t at, Observation new) noexcept nogil:
    """Fill a hole at a leaf."""
    while at and earlier(&new, &heap[(at - 1) // 2]):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = new


cdef inline int push(Pending* pending, Observation new) except -1 nogil:
    cdef void* grown
    if pending.size == pending.capacity:
        grown = realloc(pending.heap, (2 * pending.capacity + 16) * sizeof(Observation))
        if grown == NULL:
            with gil:
                raise MemoryError("no memory left for the delayed rewards")
        pending.heap, pending.capacity = <Observation*>grown, 2 * pending.capacity + 16
    place(pending.heap, pending.size, new)
    pending.size += 1
    return 0


cdef inline Observation pop(Pending* pending) noexcept nogil:
    cdef Observation* heap = pending.heap
    cdef Observation first = heap[0]
    cdef Py_ssize_t at = 0, child = 1
    pending.size -= 1
    while child < pending.size:
        child += earlier(&heap[child + 1], &heap[child]) & (child + 1 < pending.size)
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    place(heap, at, heap[pending.size])
    return first
