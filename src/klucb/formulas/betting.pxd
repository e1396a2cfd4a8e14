# A lower bound, at every moment, on the mean of values x >= 0 that have no upper limit.
#
# If the mean is mu, the product of (s + x) / (s + mu) is a martingale for each s > 0. The bound is
# the mu at which an average of these over a grid of s reaches 1 / alpha. Working that average out
# costs more than charging the best s its worst-case regret, but gives a higher bound.

from klucb.formulas.atoms cimport Gaps
from klucb.formulas.elementary cimport at_least, exp, expm1, log, log1p, log_of, ratio

cdef enum:
    BETS = 56  # ln s = -12, -11.5, ..., 15.5
    MOST_STEPS = 50


cdef struct Bets:
    double shift[BETS]  # s
    double wealth[BETS]  # ln of the bet's share times its product, at mu = the sample's mean


cdef inline void place_bets(Bets* bets) noexcept nogil:
    """The shares follow a Cauchy density in ln s. The best s is about sqrt(n variance / 12)."""
    cdef double place, total = 0
    cdef int j
    for j in range(BETS):
        place = 0.5 * j - 12
        bets.shift[j] = exp(place)
        bets.wealth[j] = 1 / (4 + (place - 1.5) * (place - 1.5))
    for j in range(BETS):
        total += bets.wealth[j]
    for j in range(BETS):
        bets.wealth[j] = log(bets.wealth[j] / total)


cdef inline double least_mean(
    const Gaps* values, const Bets* opening, double log_inverse_alpha
) noexcept nogil:
    """The values are the gaps to the top of (-inf, 0]."""
    cdef Bets bets = opening[0]
    cdef double[BETS] terms, slopes
    cdef double mean = values.mean, count = values.count
    cdef double x, weight, total, slope, step, mu = 0
    cdef Py_ssize_t i, j
    for i in range(values.size):
        x, weight = values.positions[i], values.weights[i]
        for j in range(BETS):
            bets.wealth[j] += weight * log_of(ratio(bets.shift[j] + x, bets.shift[j] + mean))

    # Start where the best bet reaches 1 / alpha by itself. The logarithm of the average is convex
    # and falls with mu, so Newton's steps rise to the root, and each of them is a valid bound.
    for j in range(BETS):
        terms[j] = (bets.shift[j] + mean) * expm1((bets.wealth[j] - log_inverse_alpha) / count)
    for j in range(BETS):
        mu = at_least(mean + terms[j], mu)
    for _ in range(MOST_STEPS):
        for j in range(BETS):
            x = bets.shift[j] + mu
            terms[j] = exp(bets.wealth[j] + count * log1p((mean - mu) / x) - log_inverse_alpha)
            slopes[j] = terms[j] / x
        total = slope = 0
        for j in range(BETS):  # apart, as sums in a fixed order would keep the loop above scalar
            total += terms[j]
            slope += slopes[j]
        step = at_least(log(total) * total / (count * slope), 0)
        mu += step
        if step <= 1e-6 * (mean - mu):
            break
    return mu
