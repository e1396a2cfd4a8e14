# Bernoulli: the binomial with one trial, which the compiler then folds away.

from klucb.formulas cimport binomial
from klucb.formulas.family cimport Formulas, bundle


cdef inline double kl(double x, double y, double unused) noexcept nogil:
    return binomial.kl(x, y, 1)


cdef inline double upper(double x, double d, double unused) noexcept nogil:
    return binomial.upper(x, d, 1)


cdef inline double lower(double x, double d, double unused) noexcept nogil:
    return binomial.lower(x, d, 1)


cdef inline Formulas formulas() noexcept nogil:
    return bundle(binomial.traits, kl, upper, lower, binomial.posterior, binomial.reward)
