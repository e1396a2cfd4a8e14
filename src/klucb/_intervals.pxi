# A parametric family's intervals, on numbers or arrays.

cdef enum:
    BLOCK = 256  # elements that go through the vector loops together
    STRETCH = 1 << 24  # elements between two looks for Ctrl-C


cdef struct IntervalTask:
    const Mixture* mixture
    double log_inverse_alpha
    const double* means
    const double* counts
    double* lower
    double* upper
    Py_ssize_t size
    Py_ssize_t parts


cdef inline void solve_block(
    const IntervalTask* task, Conjugate kind, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """`mixtures.interval`, a step at a time. With a constant `kind`, each step vectorises."""
    cdef double[BLOCK] centres, weights, sizes, lower, upper
    cdef Mixture mixture = task.mixture[0]
    cdef double log_inverse_alpha = task.log_inverse_alpha + mixtures.overhead(kind)
    cdef const double* means = task.means + start
    cdef const double* counts = task.counts + start
    cdef Data data
    cdef Interval found
    cdef Py_ssize_t i
    for i in range(n):
        data = mixtures.data_of(kind, mixture.parameter, means[i], counts[i])
        centres[i], weights[i], sizes[i] = data.centre, data.weight, data.size
    cdef Batch batch = Batch(
        BETA_LEVEL if mixtures.mixes_coins(kind) else NORMAL_LEVEL, n,
        operand(sizes, 8), operand(weights, 8), operand(&log_inverse_alpha, 0),
        <char*>sizes, 8, NULL,
    )
    routines.common(&batch)
    batch.x, batch.y = operand(centres, 8), operand(sizes, 8)
    batch.parameter = operand(&mixture.parameter, 0)
    batch.task, batch.out = LOWER, <char*>lower
    mixture.loop(&batch)
    batch.task, batch.out = UPPER, <char*>upper
    mixture.loop(&batch)
    for i in range(n):
        found = mixtures.as_means(&mixture, kind, means[i], counts[i], Interval(lower[i], upper[i]))
        task.lower[start + i], task.upper[start + i] = found.lower, found.upper


cdef void solve_part(void* context, Py_ssize_t part) noexcept nogil:
    cdef const IntervalTask* task = <const IntervalTask*>context
    cdef Py_ssize_t start = start_of_part(task.size, part, task.parts)
    cdef Py_ssize_t n, stop = start_of_part(task.size, part + 1, task.parts)
    cdef Conjugate kind = task.mixture.kind
    while start < stop:
        n = min(stop - start, BLOCK)
        if kind == mixtures.BINOMIAL:
            solve_block(task, mixtures.BINOMIAL, start, n)
        elif kind == mixtures.NEGATIVE_BINOMIAL:
            solve_block(task, mixtures.NEGATIVE_BINOMIAL, start, n)
        elif kind == mixtures.GAUSSIAN:
            solve_block(task, mixtures.GAUSSIAN, start, n)
        elif kind == mixtures.POISSON:
            solve_block(task, mixtures.POISSON, start, n)
        else:
            solve_block(task, mixtures.GAMMA, start, n)
        start += n


cdef tuple solve(
    const Mixture* mixture, cnp.ndarray means, cnp.ndarray counts, double log_inverse_alpha
):
    """The two arrays are contiguous, and of one shape."""
    lower = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(means), cnp.PyArray_DIMS(means), cnp.NPY_DOUBLE, 0)
    upper = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(means), cnp.PyArray_DIMS(means), cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t at, n, size = cnp.PyArray_SIZE(means)
    cdef IntervalTask task
    for at in range(0, size, STRETCH):
        n = min(size - at, STRETCH)
        task = IntervalTask(
            mixture, log_inverse_alpha, doubles(means) + at, doubles(counts) + at,
            doubles(lower) + at, doubles(upper) + at, n, max(min(n // SHARE, MOST_THREADS), 1),
        )
        if n <= BLOCK:
            solve_part(&task, 0)
        else:
            with nogil:
                fan_out(solve_part, &task, task.parts)
            PyErr_CheckSignals()
    return lower, upper


cdef tuple intervals(const Mixture* mixture, object mean, object count, double log_inverse_alpha):
    cdef double low = max(mixture.low, -HUGE_INPUT), high = min(mixture.high, HUGE_INPUT)
    cdef Interval found
    if (isinstance(mean, float) or is_number(mean)) and is_number(count):
        found = mixtures.interval(
            mixture, as_number(mean, "mean", low, high, True),
            as_number(count, "count", 0, MOST_COUNT, True), log_inverse_alpha,
        )
        return found.lower, found.upper

    wrapper, means, counts = None, mean, count
    if not are_twins(mean, count):
        wrapper, (means, counts) = broadcast(mean=mean, count=count)
    means = within(cnp.PyArray_GETCONTIGUOUS(as_doubles(means, "mean")), "mean", low, high, True)
    counts = cnp.PyArray_GETCONTIGUOUS(as_doubles(counts, "count"))
    counts = within(counts, "count", 0, MOST_COUNT, True)
    lower, upper = solve(mixture, means, counts, log_inverse_alpha)
    return like(wrapper, lower), like(wrapper, upper)


cdef inline bint are_twins(object x, object y) noexcept:
    return cnp.PyArray_CheckExact(x) and cnp.PyArray_CheckExact(y) and cnp.PyArray_SAMESHAPE(x, y)
