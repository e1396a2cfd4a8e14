from libc.stdint cimport uint32_t, uint64_t

from klucb.formulas.variates cimport Stream, lane, next_bits


cdef class Seeds:
    cdef readonly object seed
    cdef Stream root
    cdef uint32_t[4] pool
    cdef uint32_t multiplier

    cdef Stream for_policy(self, uint32_t run) noexcept


cdef inline Stream branch(Stream stream, uint64_t number) noexcept nogil:
    """An independent stream for each number."""
    stream = lane(stream, number)
    cdef uint64_t position = next_bits(&stream)
    return Stream(position, next_bits(&stream))
