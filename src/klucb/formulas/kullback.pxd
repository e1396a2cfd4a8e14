# The edge conventions of KullbackLeibler.jl and SMPyBandits, over the exact formulas.

from libc.math cimport INFINITY, fabs

from klucb.formulas cimport bernoulli, gamma, gaussian, negative_binomial, poisson
from klucb.formulas.elementary cimport at_least, clamp

cdef extern from *:
    const double EPS "1e-15"


cdef inline double kl_binomial(double x, double y, double n) noexcept nogil:
    return n * bernoulli.kl(clamp(x, EPS, 1 - EPS), clamp(y, EPS, 1 - EPS), 1)


cdef inline double kl_poisson(double x, double y, double unused) noexcept nogil:
    return poisson.kl(at_least(x, EPS), at_least(y, EPS), 1)


cdef inline double kl_gamma(double x, double y, double shape) noexcept nogil:
    cdef double divergence = gamma.positive_kl(at_least(x, EPS), at_least(y, EPS), shape)
    return divergence if min(x, y) > 0 else INFINITY


cdef inline double kl_negative_binomial(double x, double y, double r) noexcept nogil:
    return negative_binomial.kl(at_least(x, EPS), at_least(y, EPS), r)


cdef inline double upper_bernoulli(double x, double d, double unused) noexcept nogil:
    return bernoulli.upper(clamp(x, 0, 1), at_least(d, 0), 1)


cdef inline double upper_gaussian(double x, double d, double variance) noexcept nogil:
    return gaussian.upper(x, fabs(d), variance)
