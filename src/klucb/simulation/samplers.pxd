# NumPy's samplers on our streams, and a short cut through its sampler of normals.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport random_standard_normal

from klucb.formulas.elementary cimport from_bits, to_bits
from klucb.formulas.variates cimport Stream, next_bits, uniform


cdef inline uint64_t stream_uint64(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream)


cdef inline uint32_t stream_uint32(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream) >> 32


cdef inline double stream_double(void* stream) noexcept nogil:
    return uniform(<Stream*>stream)


cdef inline bitgen_t bit_generator(Stream* stream) noexcept nogil:
    cdef bitgen_t bits
    bits.state, bits.next_double = stream, stream_double
    bits.next_uint64, bits.next_uint32 = stream_uint64, stream_uint32
    return bits


# NumPy splits a word into a layer (8 bits), a sign and a size (52 bits). For 99 words in 100 the
# size is under the layer's limit, and the draw is then the size times the layer's width.
cdef struct Ziggurat:
    double[256] widths
    int64_t[256] limits


cdef inline double normal(const Ziggurat* ziggurat, Stream* stream) noexcept nogil:
    """The very draw that NumPy would make, several times sooner."""
    cdef Stream after = stream[0]
    cdef uint64_t word = next_bits(&after)
    cdef int64_t size = word << 3 >> 12
    if size < ziggurat.limits[word & 255]:
        stream[0] = after
        return from_bits(to_bits(size * ziggurat.widths[word & 255]) ^ word >> 8 << 63)
    cdef Stream lent = stream[0]  # not `after`, which clang would then keep in memory
    cdef bitgen_t bits = bit_generator(&lent)
    cdef double draw = random_standard_normal(&bits)
    stream[0] = lent
    return draw


# A bit generator that gives one chosen word, and notes whether more was asked for.
cdef struct Probe:
    Stream stream
    uint64_t word
    uint64_t calls


cdef inline uint64_t probe_uint64(void* state) noexcept nogil:
    cdef Probe* probe = <Probe*>state
    probe.calls += 1
    return probe.word if probe.calls == 1 else next_bits(&probe.stream)


cdef inline bint is_quick(uint64_t layer, uint64_t size, double* draw) noexcept nogil:
    cdef Probe probe = Probe(Stream(0, 0), size << 9 | layer, 0)
    cdef bitgen_t bits = bit_generator(&probe.stream)
    bits.next_uint64 = probe_uint64
    draw[0] = random_standard_normal(&bits)
    return probe.stream.position == 0


cdef inline void survey(Ziggurat* ziggurat) noexcept nogil:
    """Read NumPy's tables, which it does not export, off its draws."""
    cdef uint64_t layer, last
    cdef int bit
    cdef double draw
    for layer in range(256):
        last = 0
        for bit in range(51, -1, -1):
            last |= <uint64_t>is_quick(layer, last | <uint64_t>1 << bit, &draw) << bit
        ziggurat.limits[layer] = last + 1 if is_quick(layer, 1, &ziggurat.widths[layer]) else 0
