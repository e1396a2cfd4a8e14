# What a policy's observations prove: an interval for each arm, and which arms may be best.


@cython.final
@cython.internal
cdef class Comparison:
    """The pairwise test, on the arms of a model."""

    cdef Model model
    cdef PairwiseTest test
    cdef bint winnable  # without a lowest reward, no sample can show that a mean is high

    def __cinit__(self, Model model not None, double tolerance):
        self.model, self.winnable = model, model.by_mean or model.family.low > -INFINITY
        self.test.mixture = &model.parametric.mixture if model.by_mean else NULL
        self.test.high, self.test.tolerance = model.family.high, tolerance
        self.test.image = support.empty(-INFINITY, 0)

    def __dealloc__(self):
        support.clear(&self.test.image)

    cdef inline Contestant arm(self, Py_ssize_t arm) noexcept nogil:
        cdef const Table* table = self.model.table
        cdef Contestant found = Contestant(count_of(table, arm), table.arms[arm].mean, NULL)
        if self.test.mixture == NULL:
            found.sample = self.model.sample(arm)
        return found

    cdef Interval interval(self, Py_ssize_t arm, double log_inverse_alpha) except *:
        cdef Family family = self.model.family
        if self.model.table.arms[arm].count == 0:
            return Interval(family.low, family.high)
        return interval_of(&self.test, self.arm(arm), family.low, log_inverse_alpha)


cdef tuple intervals_of(Model model, object confidence):
    """The lower ends of the arms' intervals, and the upper ends."""
    cdef Py_ssize_t arm, n = model.table.n_arms
    first, second = new_vector(n, cnp.NPY_DOUBLE), new_vector(n, cnp.NPY_DOUBLE)
    if model.by_mean:  # the family has a vector loop for means and counts
        for arm in range(n):
            doubles(second)[arm] = count_of(model.table, arm)
            doubles(first)[arm] = model.table.arms[arm].mean if doubles(second)[arm] else 0
        return model.parametric.interval(first, second, confidence)
    cdef double log_inverse_alpha = log_inverse_alpha_of(confidence)
    cdef Comparison comparison = Comparison(model, 0)
    cdef Interval found
    for arm in range(n):
        found = comparison.interval(arm, log_inverse_alpha)
        doubles(first)[arm], doubles(second)[arm] = found.lower, found.upper
        if arm % BLOCK == 0:
            PyErr_CheckSignals()
    return first, second


cdef cnp.ndarray contenders_of(Model model, object confidence, object tolerance):
    """The arms that neither the leader beats, nor the survivor with the highest lower end.

    The second judge keeps a newcomer's lucky first reward from bringing beaten arms back.
    """
    cdef double log_inverse_alpha = log_inverse_alpha_of(confidence)
    cdef Comparison comparison = Comparison(model, as_number(tolerance, "tolerance", 0, HUGE_INPUT))
    cdef Py_ssize_t n = model.table.n_arms, leader = leader_of(model.table), surest
    cdef cnp.ndarray arms = cnp.PyArray_Arange(0, n, 1, cnp.NPY_INTP)
    if leader < 0 or not comparison.winnable:
        return arms
    n = drop_beaten(comparison, leader, leader, log_inverse_alpha, integers(arms), n)
    surest = surest_of(comparison, log_inverse_alpha, integers(arms), n) if n > 2 else leader
    if surest != leader:
        n = drop_beaten(comparison, surest, leader, log_inverse_alpha, integers(arms), n)
    return arms if n == model.table.n_arms else arms[:n].copy()


cdef Py_ssize_t leader_of(const Table* table) noexcept nogil:
    """The played arm with the best mean, and among those with the most pulls; or -1."""
    cdef double mean = -INFINITY, count = 0
    cdef Py_ssize_t arm, leader = -1
    for arm in range(table.n_arms):
        if table.arms[arm].count > 0 and (
            table.arms[arm].mean > mean
            or table.arms[arm].mean == mean and table.arms[arm].count > count
        ):
            leader, mean, count = arm, table.arms[arm].mean, table.arms[arm].count
    return leader


cdef Py_ssize_t surest_of(
    Comparison comparison, double log_inverse_alpha, const Py_ssize_t* arms, Py_ssize_t n
) except -1:
    """The one with the highest lower end among n arms, of which some have been played."""
    cdef double lower, best = -INFINITY
    cdef Py_ssize_t i, surest = 0
    for i in range(n):
        if best < comparison.model.table.arms[arms[i]].mean < INFINITY:
            lower = comparison.interval(arms[i], log_inverse_alpha).lower
            if lower >= best:
                surest, best = arms[i], lower
        if i % BLOCK == 0:
            PyErr_CheckSignals()
    return surest


cdef Py_ssize_t drop_beaten(
    Comparison comparison, Py_ssize_t judge, Py_ssize_t leader, double log_inverse_alpha,
    Py_ssize_t* arms, Py_ssize_t n,
) except -1:
    """Keep, at the front, the leader and those that the judge does not beat. Gives their number."""
    cdef Py_ssize_t i, kept = 0, n_arms = comparison.model.table.n_arms
    enter(&comparison.test, comparison.arm(judge), comparison.model.family.low, True)
    for i in range(n):
        arms[kept] = arms[i]
        kept += arms[i] == leader or arms[i] == judge or not beats(
            &comparison.test, comparison.arm(arms[i]), n_arms, log_inverse_alpha
        )
        if i % BLOCK == 0:
            PyErr_CheckSignals()
    return kept


@cython.final
@cython.internal
cdef class StoppingRule:
    """Tells when the leader beats every rival, mostly at the cost of two divergences."""

    cdef Comparison comparison
    cdef double log_inverse_alpha
    # What last stood between the leader and a win: a rival, and a mean that the leader might have.
    cdef Py_ssize_t rival
    cdef double u

    def __cinit__(self, Model model, confidence, double tolerance):
        self.comparison = Comparison(model, tolerance)
        self.log_inverse_alpha = log_inverse_alpha_of(confidence)

    cdef Py_ssize_t answer(self) except -2 nogil:
        """That leader, or -1."""
        cdef const Table* table = self.comparison.model.table
        cdef PairwiseTest* test = &self.comparison.test
        cdef double low = self.comparison.model.family.low
        cdef Py_ssize_t rival, leader, n = table.n_arms
        cdef Contestant other
        cdef Evidence evidence
        if n < 2 or table.n_unplayed or not self.comparison.winnable:
            return 0 if n == 1 else -1
        leader, other = leader_of(table), self.comparison.arm(self.rival)
        enter(test, self.comparison.arm(leader), low, False)
        if self.rival != leader and self.holds_out(other, evidence_at(test, other, self.u)):
            return -1
        for rival in range(n):
            if rival != leader:
                other = self.comparison.arm(rival)
                evidence = weakest(test, other)
                if self.holds_out(other, evidence):
                    self.rival, self.u = rival, evidence.u
                    return -1
        enter(test, self.comparison.arm(leader), low, True)
        for rival in range(n):
            other = self.comparison.arm(rival)
            if rival != leader and not beats(test, other, n, self.log_inverse_alpha):
                return -1
        return leader

    cdef inline bint holds_out(self, Contestant rival, Evidence evidence) noexcept nogil:
        return total_evidence(evidence) < threshold_for(
            &self.comparison.test, rival, self.comparison.model.table.n_arms, self.log_inverse_alpha
        )
