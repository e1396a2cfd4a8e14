# The conjugate posteriors of the arms' means under a parametric family.

cdef extern from *:
    const double LEAST_SHAPE "1e-12"


@cython.final
cdef class Posteriors:
    """If the model has a prior, that takes the place of the family's own."""

    def __cinit__(self, MeanModel model not None):
        cdef Table* table = model.table
        self.model = model
        self.form = NORMAL if model.traits.constant else SCALE
        if model.traits.counts:
            self.form = ODDS if model.traits.quadratic else RATE
            self.own_shortfall = model.traits.quadratic < 0
            self.own_total = 1 if self.own_shortfall else 0.5
        if table.prior.weight and not model.family.low < table.prior.mean < model.family.high:
            raise ValueError(
                f"a conjugate prior's mean must be strictly between {model.family.low:g} and "
                f"{model.family.high:g}, got {table.prior.mean!r}"
            )

    cdef void draw(
        self, const int* arms, Py_ssize_t n, double* out, Stream* stream, bint only_best=False
    ) noexcept nogil:
        """One draw for each arm, on a scale that rises with the mean.

        With `only_best`, a draw that is not the largest may be left too large.
        """
        cdef const Table* table = self.model.table
        cdef double[BLOCK] means, counts
        cdef Batch batch = Batch(
            POSTERIOR, 0, operand(means, 8), operand(counts, 8), operand(&self.model.parameter, 0),
            NULL, 8, stream,
        )
        cdef bint replacing = self.model.has_prior and self.own_total
        cdef double best = 0
        cdef Py_ssize_t i
        while n > 0:
            batch.size, batch.out = min(<Py_ssize_t>BLOCK, n), <char*>out
            for i in range(batch.size):
                means[i], counts[i] = table.arms[arms[i]].mean, count_of(table, arms[i])
            if replacing:
                for i in range(batch.size):
                    take_off_own_prior(self, &means[i], &counts[i])
            self.model.loop(&batch)
            if replacing and self.own_shortfall:
                for i in range(batch.size):
                    out[i] = mend_small_shapes(self, arms[i], out[i], best, stream)
                    best = max(best, out[i] * only_best)
            arms, out, n = arms + batch.size, out + batch.size, n - batch.size

    cdef Density density_of(self, Py_ssize_t arm, double scale) noexcept nogil:
        """That of the arm's draws, at this scale of the table."""
        cdef double own = not self.model.has_prior
        return density_at(
            self, self.model.table.arms[arm].count * scale, self.model.table.arms[arm].mean,
            own * self.own_total, own * self.own_shortfall,
        )

    cdef Density worst_density(self, double count, double least_mean) noexcept nogil:
        """One as low and as wide as an arm's can get with more pulls, while its mean stays up."""
        return density_at(self, count, least_mean, 0, 2 * self.own_shortfall)


cdef inline Density density_at(
    Posteriors self, double count, double mean, double more_total, double more_shortfall
) noexcept nogil:
    cdef double parameter = self.model.parameter, total = count * mean + more_total
    if self.form == NORMAL:
        return density(NORMAL, mean, count / parameter)
    if self.form == SCALE:
        return density(SCALE, parameter * count, total)
    if self.form == RATE:
        return density(RATE, total, count)
    if self.own_shortfall:
        return density(ODDS, total, count * (parameter - mean) + more_shortfall)
    return density(ODDS, total, parameter * count)


cdef inline void take_off_own_prior(Posteriors self, double* mean, double* count) noexcept nogil:
    """Give the sampler numbers to which its own prior adds up. A binomial's cannot go below 0."""
    cdef double trials = self.model.parameter, total = mean[0] * count[0]
    if not self.own_shortfall:
        mean[0] = (at_least(total, LEAST_SHAPE) - self.own_total) / count[0]
        return
    cdef double shortfall = (trials - mean[0]) * count[0]
    total -= total >= 1
    shortfall -= shortfall >= 1
    count[0] = (total + shortfall) / trials
    mean[0] = at_most(total / at_least(count[0], 1e-300), trials)


cdef inline double mend_small_shapes(
    Posteriors self, int arm, double odds, double best, Stream* stream
) noexcept nogil:
    """A gamma whose shape a is under 1 was drawn with a + 1, and lacks a factor U^(1 / a)."""
    cdef double count = count_of(self.model.table, arm), mean = self.model.table.arms[arm].mean
    cdef double total = mean * count, shortfall = (self.model.parameter - mean) * count
    if shortfall < 1:
        odds *= exp(min(-log(uniform(stream)) / shortfall, 600.0))
    if odds > best and total < 1:
        odds *= exp(log(uniform(stream)) / total)
    return odds
