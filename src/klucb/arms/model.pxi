# What an arm's rewards say about its mean: the interface, and the part that keeps the table.


cdef class Model:
    def __cinit__(self, Family family not None):
        self.family, self.table = family, &self.storage
        self.table.low, self.table.high = least_reward(family), greatest_reward(family)
        self.table.scale = self.table.inflation = 1

    def __dealloc__(self):
        release_arms(&self.storage)

    cdef int reserve(self, Py_ssize_t n_arms) except -1 nogil:
        """Make room for this many arms."""
        return reserve_arms(self.table, n_arms)

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        """Learn from `weight` pulls that each gave this reward."""
        if weight > 0:
            tally(&self.storage, arm, weight, weight * reward)
        return 0

    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        """With no weights, each reward weighs 1."""
        cdef Table table = self.storage  # a copy can stay in registers
        cdef Py_ssize_t i
        cdef double weight
        if weights == NULL and table.inflation == 1:  # the usual case needs no multiplying
            table.inflation = 1
            for i in range(n):
                tally(&table, arms[i], 1, rewards[i])
        else:
            for i in range(n):
                weight = 1 if weights == NULL else weights[i]
                if weight > 0:
                    tally(&table, arms[i], weight, weight * rewards[i])
        self.storage = table
        return 0

    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil:
        """Make these the arm's whole history."""
        assign(self.table, arm, count, total)
        return 0

    cdef int replace(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        """Make these rewards the arm's whole history. With no weights, each weighs 1."""
        cdef double weight, count = 0, total = 0
        cdef Py_ssize_t i
        for i in range(n):
            weight = 1 if weights == NULL else weights[i]
            count += weight
            total += weight * values[i]
        assign(self.table, arm, count, total)
        return 0

    cdef void decay(self, double factor) noexcept nogil:
        """Multiply the weight of all past rewards, arm by arm."""
        cdef Table* table = self.table
        cdef Arm* entry
        cdef Py_ssize_t arm
        table.pulls *= factor
        factor *= table.scale
        table.scale = table.inflation = 1
        for arm in range(table.n_arms):
            entry = &table.arms[arm]
            entry.count *= factor
            entry.total *= factor
            # Forget an arm before its mean loses digits to underflow.
            if entry.count < TINY_INPUT and entry.mean < INFINITY:
                entry.count, entry.total, entry.mean = 0, 0, INFINITY
                table.n_unplayed += 1
        table.all_touched = True

    cdef int absorb(self, Py_ssize_t arm, Model other) except -1 nogil:
        """Add what a model of the same family knows of a played arm."""
        tally(self.table, arm, count_of(other.table, arm), total_of(other.table, arm))
        return 0

    cdef int copy_arm(
        self, Py_ssize_t arm, Model other, Py_ssize_t source, double factor
    ) except -1 nogil:
        """Copy an arm from a model of the same family, times a factor. This leaves t alone."""
        cdef Arm* entry = &self.table.arms[arm]
        cdef const Arm* original = &other.table.arms[source]
        cdef double count = factor * original.count
        self.table.n_unplayed += (count == 0) - (entry.count == 0)
        entry.count, entry.total = count, factor * original.total
        entry.mean = original.mean if count else INFINITY
        touch(self.table, arm, CHANGED)
        return 0

    cdef int snapshot(self, Py_ssize_t arm, Snapshot* snapshot) except -1 nogil:
        """Note a played arm's state, to be restored exactly once."""
        snapshot.arm, snapshot.entry = arm, self.table.arms[arm]
        self.table.arms[arm].flags |= VIRTUAL
        return 0

    cdef void restore(self, Snapshot* snapshot) noexcept nogil:
        """This leaves t alone."""
        cdef Arm* entry = &self.table.arms[snapshot.arm]
        snapshot.entry.flags = entry.flags & ~VIRTUAL
        entry[0] = snapshot.entry
        touch(self.table, snapshot.arm, CHANGED)

    cdef void drop_guesses(self) noexcept nogil:
        """Forget where earlier solves ended, which can change the last bit of a later one."""

    cdef object pack(self):
        """The stored form of what the table lacks (docs/formats.md)."""
        return np.empty(0)

    cdef int unpack(self, object samples) except -1:
        return 0

    cdef const Support* sample(self, Py_ssize_t arm) noexcept nogil:
        """The arm's atoms, weighted in units of the table's scale, if the model keeps them."""
        return NULL

    cdef double upper(self, Py_ssize_t arm, double d) noexcept nogil:
        """The largest mean within a divergence of d."""
        return NAN

    cdef double lower(self, Py_ssize_t arm, double d, double low) noexcept nogil:
        """About the smallest, if no reward can be under `low`. It is not for guarantees."""
        return NAN

    cdef double variance(self, Py_ssize_t arm) noexcept nogil:
        """Of the arm's rewards, as far as the model knows."""
        return self.variance_at(self.table.arms[arm].mean)

    cdef double practical_low(self) noexcept nogil:
        """A `low` that makes lower bounds finite."""
        return self.family.low

    cdef double evidence(self, Py_ssize_t arm, double mu) noexcept nogil:
        """N K_inf(arm, mu): the evidence that the arm's mean is below mu."""
        return NAN

    cdef void uppers(self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil:
        """Turn each arm's d into its upper bound."""
        cdef Py_ssize_t i
        for i in range(n):
            levels[i] = self.upper(arms[i], levels[i])

    cdef void evidences(self, const int* arms, Py_ssize_t n, double mu, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.evidence(arms[i], mu)

    cdef double variance_at(self, double mean) noexcept nogil:
        """Of a reward, if the model is `by_mean`. The slope of kl(m, y) in y is (y - m) over it."""
        return NAN

    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Whether two arms of one count have the same history, if the model is not `by_mean`."""
        return False

    cdef Growth growth(self, Py_ssize_t arm, double d) noexcept nogil:
        return Growth(NAN, NAN, NAN)

    cdef void growths(
        self, const int* arms, Py_ssize_t n, double* levels, Growth* out
    ) noexcept nogil:
        """This may overwrite the levels."""
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.growth(arms[i], levels[i])

    cdef bint surely_reaches(self, Py_ssize_t arm, double delta, double y) noexcept nogil:
        """Whether upper(arm, delta / N) > y can be shown without a solve."""
        return False

    cdef bint surely_falls_short(self, Py_ssize_t arm, double delta, double y) noexcept nogil:
        """The same for upper(arm, delta / N) < y."""
        return False

    cdef double mean_reaching(self, double d, double y) noexcept nogil:
        """A mean from which on an arm's upper bound at d is surely above y."""
        return INFINITY


cdef inline int observe(Model model, Py_ssize_t arm, double reward, double weight) except -1 nogil:
    """`model.record`, without the call if the table is all that it keeps."""
    if not (model.by_mean and weight > 0):
        return model.record(arm, reward, weight)
    tally(&model.storage, arm, weight, weight * reward)
    return 0


cdef Model new_model(Family family):
    return MeanModel(family) if isinstance(family, Parametric) else SampleModel(family)


cdef int copy_model(Model model, Model source) except -1 nogil:
    """Make a model an exact copy of one that has the same family, and no fewer arms."""
    cdef Py_ssize_t arm
    model.reserve(source.table.n_arms)
    add_arms(model.table, source.table.n_arms)
    for arm in range(source.table.n_arms):
        model.copy_arm(arm, source, arm, 1)
    model.table.pulls = source.table.pulls
    model.table.scale, model.table.inflation = source.table.scale, source.table.inflation
    return 0
