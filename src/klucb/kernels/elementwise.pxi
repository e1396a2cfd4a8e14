# The array loop, written once for every formula. It copies a group of elements into
# local arrays, runs the formula over the whole group, and copies the results out.

from libc.math cimport NAN
from libc.stdint cimport int16_t
from libc.string cimport memcpy

from klucb.formulas cimport elementary, kullback, variates
from klucb.formulas.family cimport Formula, Formulas, Posterior
from klucb.formulas.variates cimport Stream
from klucb.kernels cimport interface
from klucb.kernels.interface cimport Batch, Operand

cdef extern from *:
    enum: LANES "KLUCB_LANES"  # four vectors' worth; setup.py defines it


cdef struct Group:
    double x[LANES]
    double y[LANES]
    double parameter[LANES]
    double out[LANES]


cdef void load(
    double* lanes, const Operand* operand, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef const char* data = operand.data + start * operand.stride
    cdef double first = (<const float*>data)[0] if operand.single else (<const double*>data)[0]
    cdef Py_ssize_t i
    if n < LANES or operand.stride == 0:
        for i in range(LANES):
            lanes[i] = first
    if operand.single:
        for i in range(n):
            lanes[i] = (<const float*>(data + i * operand.stride))[0]
    elif operand.stride == sizeof(double) and n == LANES:
        memcpy(lanes, data, LANES * sizeof(double))
    elif operand.stride != 0:
        for i in range(n):
            lanes[i] = (<const double*>(data + i * operand.stride))[0]


cdef inline Py_ssize_t load_group(
    Group* group, const Batch* batch, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t n = min(<Py_ssize_t>LANES, batch.size - start)
    if start == 0 or batch.x.stride:
        load(group.x, &batch.x, start, n)
    if start == 0 or batch.y.stride:
        load(group.y, &batch.y, start, n)
    if start == 0 or batch.parameter.stride:
        load(group.parameter, &batch.parameter, start, n)
    return n


cdef void store(
    const Group* group, const Batch* batch, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef char* out = batch.out + start * batch.out_stride
    cdef Py_ssize_t i
    if batch.out_stride == sizeof(double) and n == LANES:
        memcpy(out, group.out, LANES * sizeof(double))
    else:
        for i in range(n):
            (<double*>(out + i * batch.out_stride))[0] = group.out[i]


cdef inline int16_t magnitude(double x) noexcept nogil:
    """The top 15 bits of |x|, which exceed those of infinity only for a NaN.

    The narrow type has a second purpose. A vector of 16-bit integers spans four of doubles,
    so the compiler interleaves four copies of the formula, which hides its latency.
    """
    return <int16_t>(elementary.to_bits(x) >> 48) & 0x7FFF


cdef inline bint evaluate(Formula formula, const Batch* batch) noexcept nogil:
    cdef Group group
    cdef Operand x = batch.x
    cdef Operand y = batch.y
    cdef int16_t largest = 0
    cdef Py_ssize_t start = 0, n, i
    cdef double value
    while start < batch.size:
        n = load_group(&group, batch, start)
        for i in range(LANES):
            value = formula(group.x[i], group.y[i], group.parameter[i])
            value = value if (group.x[i] >= x.low) & (group.x[i] <= x.high) else NAN
            value = value if (group.y[i] >= y.low) & (group.y[i] <= y.high) else NAN
            group.out[i] = value if group.parameter[i] > 0 else NAN
            largest = max(largest, magnitude(group.out[i]))
        store(&group, batch, start, n)
        start += n
    return largest > 0x7FF0


cdef inline bint draw(Posterior posterior, const Batch* batch) noexcept nogil:
    """Each element's first try has a lane of the stream; rejected tries go on past the lanes."""
    cdef Group group
    cdef Stream first = batch.stream[0]
    cdef Stream retries = variates.lane(first, batch.size)
    cdef Stream own
    cdef int16_t largest
    cdef Py_ssize_t start = 0, n, i
    while start < batch.size:
        n = load_group(&group, batch, start)
        largest = 0
        for i in range(LANES):
            own = variates.lane(first, start + i)
            group.out[i] = posterior(group.x[i], group.y[i], group.parameter[i], &own)
            largest = max(largest, magnitude(group.out[i]))
        for i in range(n if largest > 0x7FF0 else 0):
            while group.out[i] != group.out[i]:
                group.out[i] = posterior(group.x[i], group.y[i], group.parameter[i], &retries)
        store(&group, batch, start, n)
        start += n
    batch.stream[0] = retries
    return False


cdef inline bint family_loop(Formulas formulas, const Batch* batch) noexcept nogil:
    if batch.task == interface.KL:
        return evaluate(formulas.kl, batch)
    if batch.task == interface.UPPER:
        return evaluate(formulas.upper, batch)
    if batch.task == interface.LOWER:
        return evaluate(formulas.lower, batch)
    return draw(formulas.posterior, batch)


cdef inline double logarithm(double x, double y, double parameter) noexcept nogil:
    return elementary.log(x)


cdef inline double decay(double x, double y, double parameter) noexcept nogil:
    return elementary.exp(-x) if x < 700 else 0.0


cdef inline double gamma_draw(double x, double y, double parameter, Stream* stream) noexcept nogil:
    return variates.any_gamma(x, variates.normals(stream).first, stream)


cdef bint common_loop(const Batch* batch) noexcept nogil:
    if batch.task == interface.LOG:
        return evaluate(logarithm, batch)
    if batch.task == interface.DECAY:
        return evaluate(decay, batch)
    if batch.task == interface.GAMMA:
        return draw(gamma_draw, batch)
    if batch.task == interface.KL_BINOMIAL:
        return evaluate(kullback.kl_binomial, batch)
    if batch.task == interface.KL_POISSON:
        return evaluate(kullback.kl_poisson, batch)
    if batch.task == interface.KL_GAMMA:
        return evaluate(kullback.kl_gamma, batch)
    if batch.task == interface.KL_NEGATIVE_BINOMIAL:
        return evaluate(kullback.kl_negative_binomial, batch)
    if batch.task == interface.UPPER_BERNOULLI:
        return evaluate(kullback.upper_bernoulli, batch)
    return evaluate(kullback.upper_gaussian, batch)
