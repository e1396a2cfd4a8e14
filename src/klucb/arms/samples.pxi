# The model of `Bounded`, under which an arm is the sample of its rewards.

cdef enum:
    FEW_ATOMS = 64


cdef int checked(int status) except -1 nogil:
    """For the functions of a sample, which give -1 when memory runs out."""
    if status < 0:
        raise MemoryError("no memory left for the policy")
    return 0


cdef void free_samples(SampleModel self) noexcept nogil:
    cdef Py_ssize_t arm
    for arm in range(length(self.samples)):
        support.clear(&self.samples[arm].support)
    release(self.samples)
    release(self.problems)


@cython.final
cdef class SampleModel(Model):
    def __dealloc__(self):
        if length(self.samples) < 10_000:
            free_samples(self)
        else:  # it takes milliseconds, which other threads need not wait
            with nogil:
                free_samples(self)

    cdef int reserve(self, Py_ssize_t n_arms) except -1 nogil:
        Model.reserve(self, n_arms)
        cdef Py_ssize_t arm, before = length(self.samples)
        reserve(&self.problems, n_arms)
        reserve(&self.samples, n_arms)
        for arm in range(before, n_arms):
            self.samples[arm] = Sample(support.empty(-INFINITY, self.table.high), -1)
        return 0

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        if weight > 0:
            checked(
                support.add_one(&self.samples[arm].support, reward, weight * self.storage.inflation)
            )
            tally(&self.storage, arm, weight, weight * reward)
        return 0

    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        cdef Py_ssize_t i
        if n <= 64 * self.table.n_arms or self.table.scale != 1:
            for i in range(n):
                self.record(arms[i], rewards[i], 1 if weights == NULL else weights[i])
            return 0
        checked(add_by_arm(self, arms, rewards, weights, n))
        return Model.record_many(self, arms, rewards, weights, n)

    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil:
        """The rewards are taken to be 0 or the greatest, which is the most cautious reading."""
        cdef double highs = min(total / self.table.high, count)
        cdef double[2] values = [self.table.high, 0]
        cdef double[2] weights = [highs, count - highs]
        return self.replace(arm, values, weights, 2 if highs < count else 1 if count else 0)

    cdef int replace(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        cdef Support fresh = support.empty(-INFINITY, self.table.high)
        if 0 < n <= FEW_ATOMS:  # with room for a prior too, nothing is compressed
            checked(buffer.reserve(&fresh.atoms, n + 2))
        checked(support.add_many(&fresh, values, weights, n))
        if self.table.scale != 1:
            support.decay(&fresh, self.table.inflation)
        install(self, arm, fresh)
        return Model.replace(self, arm, values, weights, n)

    cdef void decay(self, double factor) noexcept nogil:
        cdef double stored = factor * self.table.scale
        cdef Py_ssize_t arm
        Model.decay(self, factor)
        for arm in range(self.table.n_arms):
            if self.table.arms[arm].count == 0:
                support.clear(&self.samples[arm].support)
            support.decay(&self.samples[arm].support, stored)

    cdef int absorb(self, Py_ssize_t arm, Model other) except -1 nogil:
        cdef double factor = other.table.scale * self.table.inflation
        cdef Support more
        cdef int status
        if factor == 1:
            status = support.merge(&self.samples[arm].support, other.sample(arm))
        else:
            checked(support.copy(&more, other.sample(arm)))
            support.decay(&more, factor)
            status = support.merge(&self.samples[arm].support, &more)
            support.clear(&more)
        checked(status)
        return Model.absorb(self, arm, other)

    cdef int copy_arm(
        self, Py_ssize_t arm, Model other, Py_ssize_t source, double factor
    ) except -1 nogil:
        cdef Support twin
        checked(support.copy(&twin, other.sample(source)))
        if factor != 1:
            support.decay(&twin, factor)
        install(self, arm, twin)
        return Model.copy_arm(self, arm, other, source, factor)

    cdef int snapshot(self, Py_ssize_t arm, Snapshot* snapshot) except -1 nogil:
        checked(support.copy(&snapshot.support, &self.samples[arm].support))
        return Model.snapshot(self, arm, snapshot)

    cdef void restore(self, Snapshot* snapshot) noexcept nogil:
        install(self, snapshot.arm, snapshot.support)
        Model.restore(self, snapshot)

    cdef void drop_guesses(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.table.n_arms):
            self.samples[arm].root = -1

    cdef object pack(self):
        cdef Py_ssize_t arm, size = 0
        for arm in range(self.table.n_arms):
            size += support.packed_size(&self.samples[arm].support)
        cdef cnp.ndarray numbers = new_vector(size, cnp.NPY_DOUBLE)
        size = 0
        for arm in range(self.table.n_arms):
            support.pack(&self.samples[arm].support, doubles(numbers) + size)
            size += support.packed_size(&self.samples[arm].support)
        return numbers

    cdef int unpack(self, object samples) except -1:
        cdef Py_ssize_t arm, start = 0
        for arm in range(self.table.n_arms):
            start = support.unpack(&self.samples[arm].support, samples, start)
        return 0

    cdef const Support* sample(self, Py_ssize_t arm) noexcept nogil:
        return &self.samples[arm].support

    cdef double upper(self, Py_ssize_t arm, double d) noexcept nogil:
        return bound_of(&self.samples[arm].support, 1, d)

    cdef double lower(self, Py_ssize_t arm, double d, double low) noexcept nogil:
        cdef Support two_sided = self.samples[arm].support
        two_sided.low = low
        return bound_of(&two_sided, -1, d)

    cdef double variance(self, Py_ssize_t arm) noexcept nogil:
        cdef const Summary* summary = &self.samples[arm].support.summary
        cdef double gap = self.table.high - self.table.arms[arm].mean
        return at_least(summary.squares / summary.count.head - gap * gap, 0)

    cdef double practical_low(self) noexcept nogil:
        """For a family with no low end, the least reward that any arm has given."""
        if self.family.low > -INFINITY:
            return self.family.low
        cdef double least = self.table.high
        cdef Py_ssize_t arm
        for arm in range(self.table.n_arms):
            least = min(least, self.samples[arm].support.summary.least)
        return least

    cdef double evidence(self, Py_ssize_t arm, double mu) noexcept nogil:
        cdef double mean = self.storage.arms[arm].mean
        if mean >= mu:
            return 0
        cdef double* root = start_for(self, arm, mu - mean, self.storage.high - mu)
        if mu - mean > 1e6 * (self.storage.high - mu):  # the root is then too sensitive to reuse
            root[0] = -1
        return count_of(&self.storage, arm) * support.kinf(&self.samples[arm].support, mu, root)

    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return support.same(&self.samples[a].support, &self.samples[b].support)

    cdef Growth growth(self, Py_ssize_t arm, double d) noexcept nogil:
        cdef Sample* sample = &self.samples[arm]
        cdef double* root = start_for(self, arm, d, self.table.high - self.table.arms[arm].mean)
        cdef Bound bound = support.bound(&sample.support, 1, d, root)
        return Growth(support.end_of(&sample.support, 1, bound), bound.slope, bound.bend)


cdef inline void install(SampleModel self, Py_ssize_t arm, Support atoms) noexcept nogil:
    support.clear(&self.samples[arm].support)
    self.samples[arm] = Sample(atoms, -1)


cdef inline bint is_near(double x, double y) noexcept nogil:
    return (x <= 4 * y) & (y <= 4 * x)


cdef inline double* start_for(
    SampleModel self, Py_ssize_t arm, double distance, double gap
) noexcept nogil:
    """The root for a solve to start from and to update.

    It is the last one's only for a like problem: a solve cannot recover from a start that is many
    orders of magnitude out.
    """
    cdef Sample* sample = &self.samples[arm]
    cdef const Summary* summary = &sample.support.summary
    cdef Problem* last = &self.problems[arm]
    if sample.root >= 0 and not (
        is_near(distance, last.distance) & is_near(gap, last.gap) & (summary.most == last.most)
        & is_near(summary.count.head, last.count) & is_near(summary.squares, last.squares)
    ):
        sample.root = -1
    last[0] = Problem(distance, gap, summary.count.head, summary.squares, summary.most)
    return &sample.root


cdef inline double bound_of(const Support* atoms, double side, double d) noexcept nogil:
    cdef double root = -1
    return support.end_of(atoms, side, support.bound(atoms, side, d, &root))


cdef int add_by_arm(
    SampleModel self, const Py_ssize_t* arms, const double* rewards, const double* weights,
    Py_ssize_t n,
) noexcept nogil:
    """Sort a batch by arm, so that each sample compresses its part in one go."""
    cdef Py_ssize_t i, start = 0, n_arms = self.table.n_arms
    cdef Py_ssize_t* ends = <Py_ssize_t*>calloc(n_arms + 1, sizeof(Py_ssize_t))
    cdef double* values = <double*>malloc((n if weights == NULL else 2 * n) * sizeof(double))
    cdef double* masses = NULL
    cdef int status = 0 if ends != NULL and values != NULL else -1
    if status == 0:
        for i in range(n):
            ends[arms[i] + 1] += 1
        for i in range(n_arms):
            ends[i + 1] += ends[i]
        for i in range(n):
            values[ends[arms[i]]] = rewards[i]
            if weights != NULL:
                values[n + ends[arms[i]]] = weights[i]
            ends[arms[i]] += 1
        for i in range(n_arms):
            masses = NULL if weights == NULL else values + n + start
            status |= support.add_many(
                &self.samples[i].support, values + start, masses, ends[i] - start
            )
            start = ends[i]
    free(ends)
    free(values)
    return status
