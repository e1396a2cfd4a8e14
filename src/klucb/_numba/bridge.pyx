"""The C functions that numba's code calls, and the addresses of what it passes to them.

`high` is the upper end of the means, which for a binomial is its parameter.
"""

from libc.math cimport NAN

from klucb cimport kullback
from klucb._input.native cimport HUGE_INPUT, Function, call_or_nan, is_outside, snapped
from klucb._core cimport Parametric
from klucb.formulas.elementary cimport log1p
from klucb.inference cimport mixtures
from klucb.inference.mixtures cimport MOST_COUNT, Interval, Mixture
from klucb.kernels.interface cimport KL, Batch, Operand, operand


cdef inline Function capped(const Function* function, double high) noexcept nogil:
    cdef Function f = function[0]
    f.x.high = min(f.x.high, high)
    if f.task == KL:
        f.y.high = min(f.y.high, high)
    return f


cdef double one(
    const Function* function, double high, double x, double y, double parameter
) noexcept nogil:
    """NaN for an argument outside the domain; `refuses` then tells that from any other NaN."""
    cdef Function f = capped(function, high)
    return call_or_nan(&f, x, y, parameter)


cdef int refuses(
    const Function* function, double high, double x, double y, double parameter
) noexcept nogil:
    cdef Function f = capped(function, high)
    return is_outside(&f, x, y, parameter)


cdef int many(
    const Function* function, double high, double* out, Py_ssize_t size,
    const double* x, Py_ssize_t x_size,
    const double* y, Py_ssize_t y_size,
    const double* parameter, Py_ssize_t parameter_size,
) noexcept nogil:
    """Each argument has `size` elements or one. Gives whether any is outside the domain."""
    cdef Function f = capped(function, high)
    cdef Py_ssize_t i
    cdef double one_x, one_y
    for i in range(parameter_size):
        if is_outside(&f, NAN, NAN, parameter[i]):
            return True
    cdef Batch batch = Batch(
        f.task, size,
        Operand(<const char*>x, 8 * (x_size > 1), f.x.low, f.x.high, False),
        Operand(<const char*>y, 8 * (y_size > 1), f.y.low, f.y.high, False),
        operand(parameter, 8 * (parameter_size > 1)), <char*>out, 8, NULL,
    )
    if f.loop(&batch):
        for i in range(size):
            if out[i] == out[i]:
                continue
            one_x, one_y = x[i * (x_size > 1)], y[i * (y_size > 1)]
            if is_outside(&f, one_x, one_y, parameter[0]):
                return True
            out[i] = call_or_nan(&f, one_x, one_y, parameter[i * (parameter_size > 1)])
    return False


cdef int interval(
    const Mixture* widest, double high, double* ends, double mean, double count, double parameter,
    double confidence,
) noexcept nogil:
    """Write the two ends. Gives whether an argument is outside the domain."""
    cdef Mixture mixture = widest[0]
    mixture.parameter, mixture.high = parameter, min(mixture.high, high)
    mean = snapped(mean, max(mixture.low, -HUGE_INPUT), min(mixture.high, HUGE_INPUT))
    cdef Interval found = mixtures.interval(&mixture, mean, count, -log1p(-confidence))
    ends[0], ends[1] = found.lower, found.upper
    return (
        mean < max(mixture.low, -HUGE_INPUT) or mean > min(mixture.high, HUGE_INPUT)
        or count < 0 or count > MOST_COUNT or not 0 < confidence < 1
    )


ROUTINES = {
    "one": <size_t>one,
    "refuses": <size_t>refuses,
    "many": <size_t>many,
    "interval": <size_t>interval,
}
KULLBACK = {
    "BIN": <size_t>&kullback.BIN,
    "POISSON": <size_t>&kullback.POISSON,
    "GAMMA": <size_t>&kullback.GAMMA,
    "NEGBIN": <size_t>&kullback.NEGBIN,
    "GAUSS": <size_t>&kullback.GAUSS,
    "VARIANCES": <size_t>&kullback.VARIANCES,
    "UCB_BERN": <size_t>&kullback.UCB_BERN,
    "UCB_GAUSS": <size_t>&kullback.UCB_GAUSS,
    "UCB_POISSON": <size_t>&kullback.UCB_POISSON,
    "UCB_GAMMA": <size_t>&kullback.UCB_GAMMA,
}


def members(Parametric family not None):
    """What stands for each of a family's methods, for as long as the family lives."""
    return {
        "kl": <size_t>&family.divergence,
        "upper": <size_t>&family.upper_bound,
        "lower": <size_t>&family.lower_bound,
        "interval": <size_t>&family.mixture,
    }
