"""The divergences and bounds as C functions, for users' Cython code. See cython_api.pxd."""

from libc.math cimport NAN

from klucb cimport kullback
from klucb._input.native cimport call_or_nan
from klucb._core cimport Parametric

from klucb import families

# One member of each family, for its formulas and its widest domain.
cdef Parametric BERNOULLI = families.Bernoulli()
cdef Parametric BINOMIAL = families.Binomial(trials=2**53)
cdef Parametric POISSON = families.Poisson()
cdef Parametric GAMMA = families.Exponential()
cdef Parametric NEGATIVE_BINOMIAL = families.NegativeBinomial(r=1)
cdef Parametric GAUSSIAN = families.Gaussian(variance=1)


cdef double bernoulli_kl(double x, double y) noexcept nogil:
    return call_or_nan(&BERNOULLI.divergence, x, y, 1)


cdef double bernoulli_upper(double x, double d) noexcept nogil:
    return call_or_nan(&BERNOULLI.upper_bound, x, d, 1)


cdef double bernoulli_lower(double x, double d) noexcept nogil:
    return call_or_nan(&BERNOULLI.lower_bound, x, d, 1)


cdef double binomial_kl(double x, double y, double trials) noexcept nogil:
    return call_or_nan(&BINOMIAL.divergence, x, y, trials) if max(x, y) <= trials else NAN


cdef double binomial_upper(double x, double d, double trials) noexcept nogil:
    return call_or_nan(&BINOMIAL.upper_bound, x, d, trials) if x <= trials else NAN


cdef double binomial_lower(double x, double d, double trials) noexcept nogil:
    return call_or_nan(&BINOMIAL.lower_bound, x, d, trials) if x <= trials else NAN


cdef double poisson_kl(double x, double y) noexcept nogil:
    return call_or_nan(&POISSON.divergence, x, y, 1)


cdef double poisson_upper(double x, double d) noexcept nogil:
    return call_or_nan(&POISSON.upper_bound, x, d, 1)


cdef double poisson_lower(double x, double d) noexcept nogil:
    return call_or_nan(&POISSON.lower_bound, x, d, 1)


cdef double exponential_kl(double x, double y) noexcept nogil:
    return call_or_nan(&GAMMA.divergence, x, y, 1)


cdef double exponential_upper(double x, double d) noexcept nogil:
    return call_or_nan(&GAMMA.upper_bound, x, d, 1)


cdef double exponential_lower(double x, double d) noexcept nogil:
    return call_or_nan(&GAMMA.lower_bound, x, d, 1)


cdef double gamma_kl(double x, double y, double shape) noexcept nogil:
    return call_or_nan(&GAMMA.divergence, x, y, shape)


cdef double gamma_upper(double x, double d, double shape) noexcept nogil:
    return call_or_nan(&GAMMA.upper_bound, x, d, shape)


cdef double gamma_lower(double x, double d, double shape) noexcept nogil:
    return call_or_nan(&GAMMA.lower_bound, x, d, shape)


cdef double negative_binomial_kl(double x, double y, double r) noexcept nogil:
    return call_or_nan(&NEGATIVE_BINOMIAL.divergence, x, y, r)


cdef double negative_binomial_upper(double x, double d, double r) noexcept nogil:
    return call_or_nan(&NEGATIVE_BINOMIAL.upper_bound, x, d, r)


cdef double negative_binomial_lower(double x, double d, double r) noexcept nogil:
    return call_or_nan(&NEGATIVE_BINOMIAL.lower_bound, x, d, r)


cdef double gaussian_kl(double x, double y, double variance) noexcept nogil:
    return call_or_nan(&GAUSSIAN.divergence, x, y, variance)


cdef double gaussian_upper(double x, double d, double variance) noexcept nogil:
    return call_or_nan(&GAUSSIAN.upper_bound, x, d, variance)


cdef double gaussian_lower(double x, double d, double variance) noexcept nogil:
    return call_or_nan(&GAUSSIAN.lower_bound, x, d, variance)


cdef double klBern(double x, double y) noexcept nogil:
    return call_or_nan(&kullback.BIN, x, y, 1)


cdef double klBin(double x, double y, double n) noexcept nogil:
    return call_or_nan(&kullback.BIN, x, y, n)


cdef double klPoisson(double x, double y) noexcept nogil:
    return call_or_nan(&kullback.POISSON, x, y, 1)


cdef double klExp(double x, double y) noexcept nogil:
    return call_or_nan(&kullback.GAMMA, x, y, 1)


cdef double klGamma(double x, double y, double a) noexcept nogil:
    return call_or_nan(&kullback.GAMMA, x, y, a)


cdef double klNegBin(double x, double y, double r) noexcept nogil:
    return call_or_nan(&kullback.NEGBIN, x, y, r)


cdef double klGauss(double x, double y, double sig2x) noexcept nogil:
    return call_or_nan(&kullback.GAUSS, x, y, sig2x)


cdef double klucbBern(double x, double d) noexcept nogil:
    return call_or_nan(&kullback.UCB_BERN, x, d, 1)


cdef double klucbPoisson(double x, double d) noexcept nogil:
    return call_or_nan(&kullback.UCB_POISSON, x, d, 1)


cdef double klucbExp(double x, double d) noexcept nogil:
    return call_or_nan(&kullback.UCB_GAMMA, x, d, 1)


cdef double klucbGamma(double x, double d, double a) noexcept nogil:
    return call_or_nan(&kullback.UCB_GAMMA, x, d, a)


cdef double klucbGauss(double x, double d, double sig2x) noexcept nogil:
    return call_or_nan(&kullback.UCB_GAUSS, x, d, sig2x)
