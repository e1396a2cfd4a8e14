# A run's random streams, and NumPy's samplers on them.

# The branches of a run's stream. An arm's has the arm's number.
cdef uint64_t DELAYS = 1ULL << 40
cdef uint64_t POSITIONS = DELAYS + 1


cdef inline Stream branch(Stream stream, uint64_t number) noexcept nogil:
    """An independent stream for each number."""
    stream = lane(stream, number)
    cdef uint64_t position = next_bits(&stream)
    return Stream(position, next_bits(&stream))


# A stream whose next word is worked out beforehand. NumPy's samplers branch on a word's bits, and
# a wrong guess costs the processor less if it need not wait for them.
cdef struct Words:
    Stream* stream
    uint64_t coming


cdef inline uint64_t peek(Stream stream) noexcept nogil:
    return next_bits(&stream)


cdef uint64_t next_uint64(void* state) noexcept nogil:
    cdef Words* words = <Words*>state
    cdef uint64_t word = words.coming
    next_bits(words.stream)
    words.coming = peek(words.stream[0])
    return word


cdef uint32_t next_uint32(void* state) noexcept nogil:
    return next_uint64(state) >> 32


cdef double next_double(void* state) noexcept nogil:
    cdef Stream before = (<Words*>state).stream[0]
    next_uint64(state)
    return uniform(&before)


cdef inline bitgen_t bit_generator(Stream* stream, Words* room) noexcept nogil:
    cdef bitgen_t bits
    room[0] = Words(stream, peek(stream[0]))
    bits.state, bits.next_double = room, next_double
    bits.next_uint64, bits.next_uint32 = next_uint64, next_uint32
    return bits
