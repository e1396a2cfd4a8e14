# A run's random streams, and NumPy's samplers on them.

# The branches of a run's stream. An arm's has the arm's number.
cdef uint64_t DELAYS = 1ULL << 40
cdef uint64_t POSITIONS = DELAYS + 1


cdef inline Stream branch(Stream stream, uint64_t number) noexcept nogil:
    """An independent stream for each number."""
    stream = lane(stream, number)
    cdef uint64_t position = next_bits(&stream)
    return Stream(position, next_bits(&stream))


cdef uint64_t stream_uint64(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream)


cdef uint32_t stream_uint32(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream) >> 32


cdef double stream_double(void* stream) noexcept nogil:
    return uniform(<Stream*>stream)


cdef inline bitgen_t bit_generator(Stream* stream) noexcept nogil:
    cdef bitgen_t bits
    bits.state, bits.next_double = stream, stream_double
    bits.next_uint64, bits.next_uint32 = stream_uint64, stream_uint32
    return bits
