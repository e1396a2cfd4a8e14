# The price of looking at every moment: how far the logarithm of a mixture of bets can fall
# behind the best bet in hindsight (docs/mathematics.md).

from klucb.formulas.elementary cimport LN2, at_least, at_most, log

cdef extern from *:
    const double QUARTER_PI "0.7853981633974483"


cdef inline double beta_regret(double n) noexcept nogil:
    """R(n) = ln(sqrt(pi) Gamma(n + 1) / Gamma(n + 1/2)), rounded up.

    Five terms of Brouncker's continued fraction for the squared ratio: an odd number of them errs
    upward, here by 5e-6 at n = 1 and by under 1e-12 from n = 10 on.
    """
    cdef double t = at_most(8 * n + 2, 1e30)
    cdef double square = t * t
    cdef double tail = ((square + 155) * square + 2025) / (t * ((square + 164) * square + 3195))
    return 0.5 * log(QUARTER_PI * (4 * n + 1 + tail))


cdef inline double coin_regret(double n, double heads) noexcept nogil:
    """R(n) is reached only when all tosses agree. Otherwise up to ln(2) / 2 of it is spare."""
    return beta_regret(n) - at_least(0.5 * LN2 - n / (24 * heads * at_least(n - heads, 0)), 0)


cdef inline double normal_regret(double n) noexcept nogil:
    return 0.5 * log(1 + n)


cdef inline double beta_level(double n, double count, double log_inverse_alpha) noexcept nogil:
    """The divergence at which an interval ends, when each of `count` observations adds it."""
    return (log_inverse_alpha + beta_regret(n)) / count


cdef inline double normal_level(double n, double count, double log_inverse_alpha) noexcept nogil:
    return (log_inverse_alpha + normal_regret(n)) / count
