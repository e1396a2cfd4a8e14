# Rewards that are on their way to a policy: a binary heap, earliest first.

cdef struct Observation:
    double reward
    int arm
    bint adds_to_t  # a built-in list's later observations do not, so that t counts lists


cdef struct Waiting:
    int64_t due  # the round at whose end it arrives
    int64_t number  # in the order of the pushes
    Observation observation


cdef struct Pending:
    Waiting* heap
    Py_ssize_t size
    int64_t pushes


cdef inline bint earlier(const Waiting* a, const Waiting* b) noexcept nogil:
    return (a.due < b.due) | ((a.due == b.due) & (a.number < b.number))


cdef inline void place(Waiting* heap, Py_ssize_t at, Waiting new) noexcept nogil:
    """Fill a hole at a leaf."""
    while at and earlier(&new, &heap[(at - 1) // 2]):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = new


cdef inline int push(Pending* pending, int64_t due, Observation observation) except -1 nogil:
    reserve(&pending.heap, pending.size + 1)
    place(pending.heap, pending.size, Waiting(due, pending.pushes, observation))
    pending.size += 1
    pending.pushes += 1
    return 0


cdef inline bint is_due(const Pending* pending, int64_t time) noexcept nogil:
    return pending.size and pending.heap.due <= time


cdef inline Observation pop(Pending* pending) noexcept nogil:
    cdef Waiting* heap = pending.heap
    cdef Observation first = heap.observation
    cdef Py_ssize_t at = 0, child = 1
    pending.size -= 1
    while child < pending.size:
        child += earlier(&heap[child + 1], &heap[child]) & (child + 1 < pending.size)
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    place(heap, at, heap[pending.size])
    return first
