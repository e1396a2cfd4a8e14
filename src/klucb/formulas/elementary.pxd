# Logarithms and exponentials as inline polynomials. A call into libm would stop the
# vectoriser, and its last bit would differ between platforms.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from *:
    const double LN2 "0.6931471805599453"
    const double LN2_HEAD "0.6931471803691238"  # ends in 21 zero bits: multiples are exact
    const double LN2_REST "1.9082149292705877e-10"
    const double LOG2_E "1.4426950408889634"
    const double TWO_52 "0x1p52"
    const double TWO_64 "0x1p64"
    const double ROUNDER "0x1.8p52"  # adding it rounds to an integer, left in the low bits
    const uint64_t SIGN_BIT "0x8000000000000000ULL"
    const uint64_t EXPONENT_BITS "0x7FF0000000000000ULL"
    const uint64_t MANTISSA_BITS "0x000FFFFFFFFFFFFFULL"
    const uint64_t HALF_OCTAVE "0x0008000000000000ULL"


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double at_most(double x, double high) noexcept nogil:
    """min(x, high), which is `high` when x is NaN."""
    return x if x < high else high


cdef inline double at_least(double x, double low) noexcept nogil:
    """max(x, low), which is `low` when x is NaN."""
    return x if x > low else low


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return at_most(at_least(x, low), high)


# A ratio y / x, held as ln(y / x) = octaves ln 2 + 2 atanh(top / bottom), where
# |top / bottom| <= 0.201. It is never formed, so it neither overflows nor rounds to 1.
cdef struct Ratio:
    double octaves
    double top
    double bottom


cdef inline Ratio ratio(double y, double x) noexcept nogil:
    """y / x for positive normal numbers. The difference of their bits is about its log2."""
    cdef uint64_t distance = to_bits(y) - to_bits(x) + HALF_OCTAVE + SIGN_BIT
    cdef uint64_t unit_x = (to_bits(x) & MANTISSA_BITS) | to_bits(1.0)
    cdef uint64_t unit_y = unit_x + (distance & MANTISSA_BITS) - HALF_OCTAVE
    return Ratio(
        from_bits((distance >> 52) | to_bits(TWO_52)) - (TWO_52 + 2048),
        from_bits(unit_y) - from_bits(unit_x),
        from_bits(unit_y) + from_bits(unit_x),
    )


cdef inline Ratio wide_ratio(double y, double x) noexcept nogil:
    """y / x where either may be subnormal."""
    cdef Ratio r = ratio(y * (TWO_64 if y < 1e-300 else 1.0), x * (TWO_64 if x < 1e-300 else 1.0))
    r.octaves += (64.0 if x < 1e-300 else 0.0) - (64.0 if y < 1e-300 else 0.0)
    return r


cdef inline Ratio sharpened(Ratio r, double difference, double total) noexcept nogil:
    """The same ratio, given y - x to more digits than the rounded y and x hold, and y + x."""
    r.top = difference if r.octaves == 0 else r.top
    r.bottom = total if r.octaves == 0 else r.bottom
    return r


cdef inline double atanh_tail(double s) noexcept nogil:
    """2 atanh(s) - 2 s for |s| <= 0.201, by a Chebyshev fit."""
    cdef double w = s * s
    cdef double w2 = w * w
    return (s * w) * (
        (0.6666666666666696 + 0.3999999999929388 * w)
        + (0.2857142884986201 + 0.22222181128568524 * w) * w2
        + ((0.18184697986234788 + 0.15281572848253233 * w) + 0.15137730825364198 * w2) * (w2 * w2)
    )


cdef inline double log_of(Ratio r) noexcept nogil:
    cdef double s = r.top / r.bottom
    return (r.octaves * LN2 + 2 * s) + atanh_tail(s)


cdef inline double log_ratio_plus(double y, double x) noexcept nogil:
    """ln(y / x), but at least 0."""
    return log_of(ratio(at_least(y, x), x))


cdef inline double excess(Ratio r, double x, double difference) noexcept nogil:
    """(y - x) - x ln(y / x), with the leading terms cancelled by hand when y is near x."""
    cdef double s = r.top / r.bottom
    cdef double head = s * difference if r.octaves == 0 else difference - x * (
        r.octaves * LN2 + 2 * s
    )
    return head - x * atanh_tail(s)


cdef inline double log(double x) noexcept nogil:
    """ln x for a positive normal number."""
    return log_of(ratio(x, 1.0))


cdef inline double log1p(double u) noexcept nogil:
    return log_of(sharpened(ratio(1 + u, 1.0), u, 2 + u))


cdef inline double h(double u) noexcept nogil:
    """u - ln(1 + u)."""
    return excess(sharpened(ratio(1 + u, 1.0), u, 2 + u), 1.0, u)


cdef inline double short_expm1(double r) noexcept nogil:
    """e^r - 1 for |r| <= ln 2 / 2, by a Chebyshev fit."""
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    return r + r2 * (
        (0.5000000000000001 + 0.16666666666666669 * r)
        + (0.041666666666624136 + 0.008333333333330063 * r) * r2
        + (
            (0.001388888891720967 + 0.00019841269863050506 * r)
            + (2.4801521302241082e-05 + 2.7557268464831627e-06 * r) * r2
            + (2.7620085455018414e-07 + 2.510038319586702e-08 * r) * r4
        ) * r4
    )


cdef inline double nearest_integer(double x) noexcept nogil:
    return (x + ROUNDER) - ROUNDER


cdef inline double power_of_two(double k) noexcept nogil:
    """2^k for the integer nearest to k, from -1022 to 1023."""
    return from_bits((to_bits(k + ROUNDER) + 1023) << 52)


cdef inline double exp_fraction(double z) noexcept nogil:
    """The f in e^z = 2^k (1 + f), k being the integer nearest to z / ln 2."""
    cdef double k = nearest_integer(z * LOG2_E)
    return short_expm1((z - k * LN2_HEAD) - k * LN2_REST)


cdef inline double exp(double z) noexcept nogil:
    """e^z with z held to [-700, 709], so the result is a normal number."""
    z = clamp(z, -700, 709)
    return power_of_two(z * LOG2_E) * (1 + exp_fraction(z))


cdef inline double exp_minus(double x) noexcept nogil:
    """e^-x, or 0 where that is no normal number."""
    return exp(-x) if x < 700 else 0.0


cdef inline double expm1(double z) noexcept nogil:
    cdef double held = clamp(z, -700, 709)
    cdef double power = power_of_two(held * LOG2_E)
    return INFINITY if z > 709 else power * exp_fraction(held) + (power - 1)


cdef inline double times_exp(double x, double z) noexcept nogil:
    """x e^z, which overflows or underflows only if the product itself does."""
    z = clamp(z, -2000, 2000)
    cdef double k = nearest_integer(z * LOG2_E)
    cdef double third = power_of_two(k * (1.0 / 3))
    cdef double last = power_of_two(k - 2 * nearest_integer(k * (1.0 / 3)))
    return x * third * third * (last * (1 + exp_fraction(z)))
