# When each visitor's next window ends: a binary heap, with the earliest on top.

from libc.math cimport INFINITY

from klucb._memory cimport release, reserve


cdef packed struct Appointment:
    double time
    uint32_t visitor


cdef struct Agenda:
    Appointment* heap
    Py_ssize_t size


cdef inline double next_time(const Agenda* agenda) noexcept:
    return agenda.heap[0].time if agenda.size else INFINITY


cdef inline void rise(Agenda* agenda, Py_ssize_t at, Appointment entry) noexcept:
    while at and entry.time < agenda.heap[(at - 1) // 2].time:
        agenda.heap[at] = agenda.heap[(at - 1) // 2]
        at = (at - 1) // 2
    agenda.heap[at] = entry


cdef inline int schedule(Agenda* agenda, double time, uint32_t visitor) except -1:
    reserve(&agenda.heap, agenda.size + 1)
    agenda.size += 1
    rise(agenda, agenda.size - 1, Appointment(time, visitor))
    return 0


cdef inline uint32_t take_next(Agenda* agenda) noexcept:
    """The gap sinks to a leaf, and the last entry rises from there."""
    cdef uint32_t visitor = agenda.heap[0].visitor
    cdef Py_ssize_t at = 0, child = 1
    agenda.size -= 1
    while child < agenda.size:
        child += agenda.heap[child + 1].time < agenda.heap[child].time and child + 1 < agenda.size
        agenda.heap[at] = agenda.heap[child]
        at, child = child, 2 * child + 1
    rise(agenda, at, agenda.heap[agenda.size])
    return visitor
