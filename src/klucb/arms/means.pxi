# The model of a parametric family, under which a count and a mean describe an arm.

cdef extern from *:
    const double ROUNDING "4e-16"
    const double LEAST_VARIANCE "1e-70"  # so that products of variances do not underflow


@cython.final
cdef class MeanModel(Model):
    def __cinit__(self, Parametric family):
        self.parametric, self.formulas, self.traits = family, family.formulas, family.traits
        self.loop, self.parameter = family.loop, family.parameter
        self.by_mean = self.vectorised = True
        self.convex = self.traits.quadratic > 0
        self.sticks_at_zero = self.traits.constant == self.traits.linear == 0

    cdef double upper(self, Py_ssize_t arm, double d) noexcept nogil:
        return self.formulas.upper(self.storage.arms[arm].mean, d, self.parameter)

    cdef double lower(self, Py_ssize_t arm, double d, double low) noexcept nogil:
        return max(self.formulas.lower(self.storage.arms[arm].mean, d, self.parameter), low)

    cdef double evidence(self, Py_ssize_t arm, double mu) noexcept nogil:
        cdef double mean = self.storage.arms[arm].mean
        if mean >= mu:
            return 0
        return count_of(&self.storage, arm) * self.formulas.kl(mean, mu, self.parameter)

    cdef void uppers(self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil:
        cdef double[BLOCK] means
        cdef Py_ssize_t i, size
        if n < SHORTEST_LOOP:
            for i in range(n):
                levels[i] = self.upper(arms[i], levels[i])
            return
        while n > 0:
            size = min(n, <Py_ssize_t>BLOCK)
            for i in range(size):
                means[i] = self.storage.arms[arms[i]].mean
            run_loop(self, UPPER, size, means, levels, 8, levels)
            arms, levels, n = arms + size, levels + size, n - size

    cdef void evidences(self, const int* arms, Py_ssize_t n, double mu, double* out) noexcept nogil:
        cdef const Arm* entries = self.storage.arms
        cdef double scale = self.storage.scale
        cdef Py_ssize_t i
        if n < SHORTEST_LOOP:
            for i in range(n):
                out[i] = self.evidence(arms[i], mu)
            return
        for i in range(n):
            out[i] = min(entries[arms[i]].mean, mu)
        run_loop(self, KL, n, out, &mu, 0, out)
        for i in range(n):
            out[i] *= entries[arms[i]].count * scale

    cdef double variance_at(self, double mean) noexcept nogil:
        return variance(&self.traits, mean)

    cdef Growth growth(self, Py_ssize_t arm, double d) noexcept nogil:
        return growth_between(&self.traits, self.storage.arms[arm].mean, self.upper(arm, d))

    cdef void growths(
        self, const int* arms, Py_ssize_t n, double* levels, Growth* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        self.uppers(arms, n, levels)
        for i in range(n):
            out[i] = growth_between(&self.traits, self.storage.arms[arms[i]].mean, levels[i])

    cdef bint surely_reaches(self, Py_ssize_t arm, double delta, double y) noexcept nogil:
        return within_reach(
            &self.traits, self.storage.arms[arm].mean, count_of(&self.storage, arm), delta, y
        )

    cdef bint surely_falls_short(self, Py_ssize_t arm, double delta, double y) noexcept nogil:
        """By Gauss's rule on the integral of `within_reach`, which errs on the low side."""
        cdef double mean = self.storage.arms[arm].mean
        cdef double gain = y - mean - ROUNDING * fabs(y)
        cdef double near = variance(&self.traits, mean + gain * 0.35505102572168)
        cdef double far = variance(&self.traits, mean + gain * 0.84494897427832)
        cdef double left = count_of(&self.storage, arm) * (gain * gain) * (
            0.181958 * far + 0.318041 * near
        )
        return (gain > 0) & (min(near, far) > LEAST_VARIANCE) & (
            delta * (near * far) < left < INFINITY
        )

    cdef double mean_reaching(self, double d, double y) noexcept nogil:
        """Solves for the mean, with 1 / V replaced by its chord from a first guess."""
        cdef double far = variance(&self.traits, y)
        cdef double near = variance(&self.traits, y - sqrt(2 * d * far))
        cdef double mean = y - sqrt(5.99999 * d * (near * far) / (far + 2 * near))
        if not within_reach(&self.traits, mean, 1, d, y):
            mean = y - sqrt(1.99 * d * min(near, far))
            if not within_reach(&self.traits, mean, 1, d, y):
                mean = y
        return mean + 4 * ROUNDING * fabs(mean) + 1e-300


cdef inline void run_loop(
    MeanModel self, Task task, Py_ssize_t n, const double* x, const double* y, Py_ssize_t y_stride,
    double* out,
) noexcept nogil:
    cdef Batch batch = Batch(
        task, n, operand(x, 8), operand(y, y_stride), operand(&self.parameter, 0), <char*>out, 8,
        NULL,
    )
    self.loop(&batch)


cdef inline Growth growth_between(const Traits* traits, double mean, double upper) noexcept nogil:
    """The slope is V(upper) / gain, and its logarithm's derivative is quadratic - V(mean) / gain^2.
    They are arranged here so that no square underflows.
    """
    cdef double inverse = 1 / (upper - mean)
    cdef double slope = traits.constant * inverse + (
        (traits.linear + traits.quadratic * upper) * (upper * inverse)
    )
    cdef double slowing = traits.constant * inverse * inverse + (
        (traits.linear + traits.quadratic * mean) * inverse * (mean * inverse)
    )
    if upper >= traits.high or upper == 0 == variance(traits, 0) + traits.linear:
        return Growth(upper, 0, 0)  # it can never move
    return Growth(upper, slope, max(slowing - traits.quadratic, traits.quadratic))


cdef inline bint within_reach(
    const Traits* traits, double mean, double count, double delta, double y
) noexcept nogil:
    """Whether count kl(mean, y) < delta can be shown without a logarithm.

    kl is the integral of (u - mean) / V(u). The fourth derivative of 1 / V is positive, so
    Lobatto's rule on three points errs on the high side.
    """
    cdef double gain = y - mean + ROUNDING * fabs(y)
    cdef double near = variance(traits, mean)
    cdef double middle = variance(traits, mean + 0.6 * gain)
    cdef double far = variance(traits, y)
    cdef double left = count * (gain * gain) * ((2 * far + 9 * near) * middle + 25 * (near * far))
    cdef double right = 71.99999 * delta * (near * far * middle)
    return (gain < 0) | (min(near, far) > LEAST_VARIANCE) & (left < right) & (right < INFINITY)
