# The array loop, written once for every formula. It copies a group of elements into
# local arrays, runs the formula over the whole group, and copies the results out.

from libc.math cimport NAN
from libc.stdint cimport int16_t
from libc.string cimport memcpy, memset

from klucb.formulas cimport elementary, kullback, regrets, variates
from klucb.formulas.family cimport Formula, Formulas, Posterior
from klucb.formulas.lanes cimport LANES, Aligned, Output, for_lanes
from klucb.formulas.variates cimport Stream
from klucb.kernels cimport interface
from klucb.kernels.interface cimport Batch, Operand


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    """n rounded up to fill its last vector."""
    return n + (-n & (LANES // 4 - 1))


cdef struct Group:
    double x[LANES]
    double y[LANES]
    double parameter[LANES]
    double out[LANES]
    Aligned aligned


cdef void load(Output lanes, const Operand* operand, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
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
        for i in range(LANES):  # memcpy may move half vectors, and a whole one then loads slowly
            lanes[i] = (<const double*>data)[i]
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
    so GCC interleaves four copies of the formula, which hides its latency.
    """
    return <int16_t>(elementary.to_bits(x) >> 48) & 0x7FFF


cdef inline bint evaluate_lane(
    Formula formula, Group* group, Operand x, Operand y, int16_t* largest, Py_ssize_t i
) noexcept nogil:
    cdef double value = formula(group.x[i], group.y[i], group.parameter[i])
    group.out[i] = value if (
        (group.x[i] >= x.low) & (group.x[i] <= x.high)
        & (group.y[i] >= y.low) & (group.y[i] <= y.high)
    ) else NAN
    largest[i] = max(largest[i], magnitude(group.out[i]))
    return True


cdef inline bint evaluate(Formula formula, const Batch* batch) noexcept nogil:
    cdef Group group
    cdef Operand x = batch.x
    cdef Operand y = batch.y
    cdef int16_t[LANES] largest
    cdef int16_t overall = 0
    cdef Py_ssize_t start = 0, n, i = 0
    memset(largest, 0, sizeof(largest))
    while start < batch.size:
        n = load_group(&group, batch, start)
        for_lanes(i, LANES, evaluate_lane(formula, &group, x, y, largest, i))
        store(&group, batch, start, n)
        start += n
    for i in range(LANES):
        overall = max(overall, largest[i])
    return overall > 0x7FF0


# Draws that failed, waiting to be tried again together.
cdef struct Failed:
    Group group
    Py_ssize_t places[LANES]
    Py_ssize_t size


cdef inline void keep(
    Failed* failed, const Group* group, Py_ssize_t i, Py_ssize_t place
) noexcept nogil:
    """Add a draw to the list, where it stays only if it has failed."""
    cdef Py_ssize_t at = failed.size
    failed.group.x[at], failed.group.y[at] = group.x[i], group.y[i]
    failed.group.parameter[at], failed.places[at] = group.parameter[i], place
    failed.size += group.out[i] != group.out[i]


cdef inline void retry(Posterior posterior, const Batch* batch, Failed* failed) noexcept nogil:
    """Repeat each try with the full test, and then make new tries until all have passed."""
    cdef Group* group = &failed.group
    cdef Stream own, stream = batch.stream[0]
    cdef Py_ssize_t i, n
    while failed.size:
        n, failed.size = failed.size, 0
        for i in range(n if n < 3 else whole_vectors(n)):
            own = variates.lane(stream, failed.places[i])
            group.out[i] = posterior(group.x[i], group.y[i], group.parameter[i], &own, False)
        for i in range(n):
            (<double*>(batch.out + failed.places[i] * batch.out_stride))[0] = group.out[i]
            keep(failed, group, i, failed.places[i])
        stream = variates.lane(stream, batch.size)


cdef inline bint draw_lane(
    Posterior posterior, Group* group, Stream stream, int16_t* largest, Py_ssize_t i
) noexcept nogil:
    cdef Stream own = variates.lane(stream, i)
    group.out[i] = posterior(group.x[i], group.y[i], group.parameter[i], &own, True)
    largest[0] = max(largest[0], magnitude(group.out[i]))
    return True


cdef inline bint first_tries(
    Posterior posterior, Group* group, Stream stream, Py_ssize_t n
) noexcept nogil:
    """Try n draws with the squeeze alone. Tells whether any failed."""
    cdef Stream own
    cdef int16_t largest = 0
    cdef Py_ssize_t i = 0
    if n > LANES // 2:
        for_lanes(i, LANES, draw_lane(posterior, group, stream, &largest, i))
        return largest > 0x7FF0
    for i in range(whole_vectors(n)):  # one or two vectors are done sooner than four
        own = variates.lane(stream, i)
        group.out[i] = posterior(group.x[i], group.y[i], group.parameter[i], &own, True)
    for i in range(n):
        largest = max(largest, magnitude(group.out[i]))
    return largest > 0x7FF0


cdef inline bint draw(Posterior posterior, const Batch* batch) noexcept nogil:
    """Each try of each element has its own lane of the stream, whatever the size of a group."""
    cdef Group group
    cdef Failed failed
    cdef Stream stream = batch.stream[0]
    cdef bint any_failed
    cdef Py_ssize_t start = 0, n, i
    failed.size = -1
    while start < batch.size:
        n = load_group(&group, batch, start)
        any_failed = first_tries(posterior, &group, variates.lane(stream, start), n)
        store(&group, batch, start, n)
        if any_failed and failed.size < 0:  # valid numbers for the lanes that pad a vector
            failed.group, failed.size = group, 0
            memset(failed.places, 0, sizeof(failed.places))
        if any_failed:
            for i in range(n):
                if group.out[i] != group.out[i]:
                    keep(&failed, &group, i, start + i)
                    if failed.size == LANES:
                        retry(posterior, batch, &failed)
        start += n
    if failed.size > 0:
        retry(posterior, batch, &failed)
    batch.stream[0] = variates.lane(stream, 64 * batch.size)  # past any likely number of tries
    return False


cdef inline bint family_loop(Formulas formulas, const Batch* batch) noexcept nogil:
    if batch.task == interface.KL:
        return evaluate(formulas.kl, batch)
    if batch.task == interface.UPPER:
        return evaluate(formulas.upper, batch)
    if batch.task == interface.LOWER:
        return evaluate(formulas.lower, batch)
    return draw(formulas.posterior, batch)


cdef void coins(Stream* stream, double chance, double* out, Py_ssize_t n) noexcept nogil:
    """For each of the stream's next n uniform draws, 1 if it is below `chance` and 0 if not."""
    cdef Stream own = stream[0]
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = 1.0 if variates.uniform(&own) < chance else 0.0
    stream[0] = own


cdef inline double decay(double x, double y, double parameter) noexcept nogil:
    return elementary.exp_minus(x)


cdef inline double log_ratio_plus(double x, double y, double parameter) noexcept nogil:
    return elementary.log_ratio_plus(y, x)


cdef inline double gamma_draw(
    double x, double y, double parameter, Stream* stream, bint squeeze_only
) noexcept nogil:
    return variates.any_gamma(x, variates.normals(stream).first, stream, squeeze_only)


cdef bint common_loop(const Batch* batch) noexcept nogil:
    if batch.task == interface.DECAY:
        return evaluate(decay, batch)
    if batch.task == interface.LOG_RATIO:
        return evaluate(log_ratio_plus, batch)
    if batch.task == interface.GAMMA:
        return draw(gamma_draw, batch)
    if batch.task == interface.BETA_LEVEL:
        return evaluate(regrets.beta_level, batch)
    if batch.task == interface.NORMAL_LEVEL:
        return evaluate(regrets.normal_level, batch)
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
