# Random numbers. The stream is counter-based (SplitMix64 with a key), so the lanes of
# a vector loop can draw from it side by side.

from libc.math cimport NAN, fabs, sqrt
from libc.stdint cimport uint64_t

from klucb.formulas.elementary cimport exp, from_bits, h, log, to_bits

cdef extern from *:
    const uint64_t STRIDE "0x9E3779B97F4A7C15ULL"


cdef struct Stream:
    uint64_t position
    uint64_t key


cdef inline uint64_t next_bits(Stream* stream) noexcept nogil:
    stream.position += STRIDE
    cdef uint64_t bits = stream.position
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL) ^ stream.key
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline Stream lane(Stream stream, uint64_t number) noexcept nogil:
    """The stream as one lane sees it. A lane may take eight numbers."""
    return Stream(stream.position + number * (8 * STRIDE), stream.key)


cdef inline double uniform(Stream* stream) noexcept nogil:
    """A draw from the open interval (0, 1)."""
    return from_bits((next_bits(stream) >> 12) | to_bits(1.0)) - 0.99999999999999989


cdef inline Py_ssize_t below(Stream* stream, Py_ssize_t n) noexcept nogil:
    """One of 0 .. n - 1. A choice of one draws nothing."""
    return <Py_ssize_t>(uniform(stream) * n) if n > 1 else 0


cdef inline double quarter_sine(double v) noexcept nogil:
    """sin(v pi / 2) for |v| <= 1, to 1e-13."""
    cdef double w = v * v
    cdef double w2 = w * w
    return v * (
        (1.5707963267948175 - 0.6459640974984949 * w)
        + (0.07969262612208577 - 0.00468175339012288 * w) * w2
        + ((1.6043905209111044e-4 - 3.595705796931505e-6 * w) + 5.462549864596071e-8 * w2)
        * (w2 * w2)
    )


cdef struct Normals:
    double first
    double second


cdef inline Normals normals(Stream* stream) noexcept nogil:
    """Two independent standard normal draws, by Box and Muller's transform."""
    cdef double radius = sqrt(-2 * log(uniform(stream)))
    cdef double half_angle = 2 * uniform(stream) - 1
    cdef double sine = quarter_sine(half_angle)
    cdef double cosine = quarter_sine(1 - fabs(half_angle))
    return Normals(radius * (2 * sine * cosine), radius * (1 - 2 * sine * sine))


cdef inline double large_gamma(
    double shape, double normal, Stream* stream, bint squeeze_only
) noexcept nogil:
    """One try of Marsaglia and Tsang's method for shape >= 1: the draw, or NaN if rejected.

    With `squeeze_only` it takes no logarithm, and also gives NaN in the few cases that need one.
    """
    cdef double d = shape - 1.0 / 3
    cdef double w = normal / sqrt(9 * d)
    cdef double u = uniform(stream)
    cdef double draw = d * (1 + w) * ((1 + w) * (1 + w))
    # Their log acceptance ratio is -3 d times the integral of t^3 / (1 + t) from 0 to w.
    cdef double squeezed = draw if (1 - u) * min(1 + w, 1.0) > 0.75 * d * (w * w) * (w * w) else NAN
    if squeeze_only:
        return squeezed
    # What the squeeze accepts passes here too, whatever the rounding, so both give the same draws.
    return draw if w > -1 and log(u) < d * (w * w * (1.5 - w) - 3 * h(w)) else squeezed


cdef inline double any_gamma(
    double shape, double normal, Stream* stream, bint squeeze_only
) noexcept nogil:
    """The same for any positive shape, as Gamma(shape + 1) U^(1 / shape)."""
    cdef double draw = large_gamma(shape + 1, normal, stream, squeeze_only)
    return draw * exp(log(uniform(stream)) / shape)
