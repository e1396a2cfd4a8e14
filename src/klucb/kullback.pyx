"""The functions of KullbackLeibler.jl and SMPyBandits, under their own names.

They take numbers or arrays. Unlike the families, they keep those packages' conventions at
the edges: a divergence first moves its arguments 1e-15 inside the domain. The named indices
are exact, so they meet any `precision`. A negative x or d makes `klucbPoisson`, `klucbExp` and
`klucbGamma` raise ValueError.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN

from klucb._input.native cimport (
    HUGE_INPUT, TINY_INPUT, Argument, Function, as_count, call, convert_number, doubles, is_number,
    like,
)
from klucb.formulas cimport kullback
from klucb.formulas.family cimport Formula
from klucb.kernels cimport interface
from klucb.kernels.dispatch cimport compiled_family, routines

import numpy as np

from klucb._input.native import broadcast

cnp.import_array()

__all__ = [
    "klBern", "klBin", "klExp", "klGamma", "klGauss", "klNegBin", "klPoisson",
    "klucb", "klucbBern", "klucbExp", "klucbGamma", "klucbGauss", "klucbPoisson",
]


cdef Function own(Formula formula, interface.Task task, Argument y, const char* parameter):
    """One of the formulas with this module's conventions."""
    return Function(
        formula, routines.common, task,
        Argument("x", -DBL_MAX, DBL_MAX), y, Argument(parameter, TINY_INPUT, HUGE_INPUT),
    )


cdef Function borrowed(str name, interface.Task task, double low, const char* parameter):
    """A family's divergence or index, unchanged."""
    cdef interface.Compiled family = compiled_family(name)
    cdef Function f = own(family.formulas.kl, task, Argument("y", low, DBL_MAX), parameter)
    f.loop, f.x.low = family.loop, low
    if task == interface.UPPER:
        f.formula, f.y = family.formulas.upper, Argument("d", 0, INFINITY)
    return f


cdef Argument Y = Argument("y", -DBL_MAX, DBL_MAX)
cdef Argument D = Argument("d", -INFINITY, INFINITY)
BIN = own(kullback.kl_binomial, interface.KL_BINOMIAL, Y, "n")
POISSON = own(kullback.kl_poisson, interface.KL_POISSON, Y, "")
GAMMA = own(kullback.kl_gamma, interface.KL_GAMMA, Y, "a")
NEGBIN = own(kullback.kl_negative_binomial, interface.KL_NEGATIVE_BINOMIAL, Y, "r")
GAUSS = borrowed("gaussian", interface.KL, -DBL_MAX, "sig2x")
VARIANCES = borrowed("gamma", interface.KL, TINY_INPUT, "")
VARIANCES.x = Argument("sig2x", TINY_INPUT, HUGE_INPUT)
VARIANCES.y = Argument("sig2y", TINY_INPUT, HUGE_INPUT)
UCB_BERN = own(kullback.upper_bernoulli, interface.UPPER_BERNOULLI, D, "")
UCB_GAUSS = own(kullback.upper_gaussian, interface.UPPER_GAUSSIAN, D, "sig2x")
UCB_POISSON = borrowed("poisson", interface.UPPER, 0, "")
UCB_GAMMA = borrowed("gamma", interface.UPPER, 0, "a")


def klBern(x, y):
    """The divergence between Bernoulli distributions with means x and y."""
    return call(&BIN, x, y, 1.0, None)


def klBin(x, y, n):
    """The divergence between binomials of n trials with success probabilities x and y."""
    return call(&BIN, x, y, n, None)


def klPoisson(x, y):
    """The divergence between Poisson distributions with means x and y."""
    return call(&POISSON, x, y, 1.0, None)


def klExp(x, y):
    """The divergence between exponentials with means x and y; inf unless both are positive."""
    return call(&GAMMA, x, y, 1.0, None)


def klGamma(x, y, a=1):
    """The divergence between gamma distributions of shape a with means x and y.

    It is inf unless both are positive.
    """
    return call(&GAMMA, x, y, a, None)


def klNegBin(x, y, r=1):
    """The divergence between negative binomials of r successes with means x and y."""
    return call(&NEGBIN, x, y, r, None)


def klGauss(x, y, sig2x=0.25, sig2y=None):
    """The divergence from N(x, sig2x) to N(y, sig2y); sig2y is sig2x unless given."""
    if sig2y is None:
        return call(&GAUSS, x, y, sig2x, None)
    return call(&VARIANCES, sig2x, sig2y, 0.5, None) + call(&GAUSS, x, y, sig2y, None)


def klucbBern(x, d, precision=1e-6):
    """The KL-UCB index of a Bernoulli mean."""
    return call(&UCB_BERN, x, d, 1.0, None)


def klucbGauss(x, d, sig2x=0.25, precision=0.0):
    """The KL-UCB index of a Gaussian mean."""
    return call(&UCB_GAUSS, x, d, sig2x, None)


def klucbPoisson(x, d, precision=1e-6):
    """The KL-UCB index of a Poisson mean."""
    return call(&UCB_POISSON, x, d, 1.0, None)


def klucbExp(x, d, precision=1e-6):
    """The KL-UCB index of an exponential mean."""
    return call(&UCB_GAMMA, x, d, 1.0, None)


def klucbGamma(x, d, precision=1e-6, a=1):
    """The KL-UCB index of the mean of a gamma distribution of shape a."""
    return call(&UCB_GAMMA, x, d, a, None)


cdef struct Bisection:
    Formula formula  # NULL for a callable from elsewhere
    double parameter
    double precision
    Py_ssize_t steps


cdef tuple DIVERGENCES = (klBern, klPoisson, klExp, klGamma, klNegBin, klGauss)
cdef Formula[6] FORMULAS = [
    BIN.formula, POISSON.formula, GAMMA.formula, GAMMA.formula, NEGBIN.formula, GAUSS.formula
]
cdef double[6] DEFAULTS = [1, 1, 1, 1, 1, 0.25]


cdef double bisect(
    const Bisection* bisection, object kl, double x, double d, double high, double low
) except? -1:
    cdef double middle, divergence
    if x != x or d != d or high != high or low != low:
        return NAN
    low = max(x, low)
    for _ in range(bisection.steps):
        middle = (low + high) * 0.5
        if not (high - low > bisection.precision and low < middle < high):
            break
        if bisection.formula != NULL:
            divergence = bisection.formula(x, middle, bisection.parameter)
        else:
            divergence = kl(x, middle)
        if divergence > d:
            high = middle
        else:
            low = middle
    return (low + high) * 0.5


def klucb(x, d, kl, upperbound, lowerbound=-1e999, precision=1e-6, max_iterations=50):
    """The largest y with kl(x, y) <= d, by bisection from [max(x, lowerbound), upperbound].

    It returns the midpoint of its last bracket. `kl` is any callable; one of this module's
    divergences runs without a Python call. x, d and the two bounds may be arrays.

    Examples
    --------
    >>> round(klucb(0.9, 0.2, klBern, 1.0), 5)
    0.99449
    """
    cdef Bisection bisection = Bisection(NULL, 0, 0, 0)
    bisection.precision = convert_number(precision, "precision")
    bisection.steps = as_count(max_iterations, "max_iterations", 0, 10**9)
    if not bisection.precision >= 0:
        raise ValueError(
            f"precision must be at least 0, got {precision!r} (lowerbound comes before precision)"
        )
    if not callable(kl):
        raise TypeError(f"kl must be callable, got {kl!r}")
    cdef Py_ssize_t i
    for i in range(6):
        if kl is DIVERGENCES[i]:
            bisection.formula, bisection.parameter = FORMULAS[i], DEFAULTS[i]
    if is_number(x) and is_number(d) and is_number(upperbound) and is_number(lowerbound):
        return bisect(&bisection, kl, x, d, upperbound, lowerbound)

    wrapper, columns = broadcast(x=x, d=d, upperbound=upperbound, lowerbound=lowerbound)
    cdef cnp.ndarray rows = np.ascontiguousarray(np.stack(columns, axis=-1))
    cdef cnp.ndarray result = np.empty(columns[0].shape)
    cdef double* row
    for i in range(result.size):
        row = doubles(rows) + 4 * i
        doubles(result)[i] = bisect(&bisection, kl, row[0], row[1], row[2], row[3])
        PyErr_CheckSignals()
    return like(wrapper, result)
