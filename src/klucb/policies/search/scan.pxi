# The plain search, which scores every candidate. The others override what they do faster.

cdef enum:
    NOBODY = -2  # no arm; -1 is an exception
    SHORTEST_LEAD = 8  # that repays its proof
    SEASONED = 64  # the pulls before an arm's runs can be long


# A choice that stands. The arm is chosen `rounds` times, this one included, for as long as it alone
# is pulled and its mean is at least `least_mean`.
cdef struct SafeRounds:
    Py_ssize_t arm
    int64_t rounds  # 0 if nothing is known beyond this choice
    double least_mean
    double least_scale  # under a discount, it ends when the table's scale falls below this
    bint due  # if it runs its course, a random event follows


cdef inline double fade_ahead(Model model, double rounds) noexcept nogil:
    """How far a discount may shrink the counts before a bound is renewed: about so many rounds."""
    return min(max(1 - rounds * model.fading, 0.8), 0.98) if model.fading else 1.0


cdef inline bint stays_up(
    const Table* table, Py_ssize_t arm, double least_mean, double least_scale
) noexcept nogil:
    return table.arms[arm].total >= least_mean * table.arms[arm].count and (
        table.scale >= least_scale
    )


cdef inline bint stands(
    const Table* table, Py_ssize_t arm, double least_mean, double least_scale
) noexcept nogil:
    """Whether a lead still holds after a pull. A rival changes when it is forgotten."""
    return only_changed(table, arm) and stays_up(table, arm, least_mean, least_scale)


cdef inline double worthwhile_rounds(
    double margin, double drift, double variance, double count
) noexcept nogil:
    """How long a lead to prove, if the total reward has this margin and loses `drift` a round.

    A longer one leaves less of the margin to the noise, which then ends it sooner.
    """
    if not (margin > 0 and margin * margin > 2 * variance):
        return 0
    return min(0.6 * margin / drift, 30 * (margin * margin) / variance, count)


cdef inline double effort(Model model, double scores) noexcept nogil:
    """About how many nanoseconds so many scores can take."""
    return scores * (10 if model.vectorised else 1000)


cdef inline int spend(Search self, double scores) except -1 nogil:
    """Count work done, so that a long call can obey Ctrl-C."""
    self.work += effort(self.model, scores)
    return self.check_signals() if self.work > 2e7 else 0


cdef inline Py_ssize_t highest(const double* scores, Py_ssize_t n, Stream* stream) noexcept nogil:
    """The place of the highest score. Ties break at random."""
    cdef double best = -INFINITY
    cdef Py_ssize_t i, at = 0, ties = 0
    for i in range(n):
        if scores[i] >= best:
            if scores[i] > best or ties == 0:
                best, at, ties = scores[i], i, 0
            ties += 1
    ties = below(stream, ties)
    while ties:
        at += 1
        ties -= scores[at] == best
    return at


# A total, as a function of a count.
cdef struct LeastTotal:
    double slope
    double offset


@cython.internal
cdef class Search:
    cdef Rule rule
    cdef Model model
    cdef Table* table
    cdef double* scores  # one for each arm of the current call
    cdef bint tracks  # it follows the table, so `anywhere` beats a scan
    cdef bint ranks_by_scores  # scoring once beats a few searches
    cdef bint knows_propensities
    cdef bint interruptible
    cdef double work  # since it last looked for signals

    def __init__(self, Rule rule not None):
        self.rule, self.model, self.table = rule, rule.model, rule.table
        self.ranks_by_scores = rule.absolute

    def __dealloc__(self):
        release(self.scores)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        """The table is about to have this many arms."""
        return reserve(&self.scores, n_arms)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        """The winner among all available arms, played or not; or NOBODY, to have them listed."""
        return NOBODY

    cdef int among(
        self, const int* arms, Py_ssize_t n, Stream* stream, double* propensity
    ) except -1 nogil:
        """The winner among n > 0 played arms."""
        self.rule.score(arms, n, self.scores, stream)
        return arms[highest(self.scores, n, stream)]

    cdef int among_marked(
        self, const int* arms, Py_ssize_t n, Py_ssize_t marked, Stream* stream, double* propensity
    ) except -1 nogil:
        """The winner when `marked` of the arms must come first. They score 1, and the rest 0."""
        propensity[0] = 1.0 / marked
        return arms[highest(self.scores, n, stream)]

    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil:
        """`size` independent winners among n > 0 played arms."""
        cdef double propensity
        cdef Py_ssize_t i
        for i in range(size):
            out[i] = self.among(arms, n, stream, &propensity)
            spend(self, n)
        return 0

    cdef void to_propensities(self, Py_ssize_t n) noexcept nogil:
        """Turn n scores into propensities, if it knows them."""

    cdef int fast_forward(
        self, const int* arms, Stream* stream, SafeRounds* safe
    ) except -1 nogil:
        """Choose, and tell for how long that stands. `arms` lists every arm, and all are played."""
        cdef double propensity
        safe.arm = self.anywhere(stream)
        if safe.arm == NOBODY:
            safe.arm = self.among(arms, self.table.n_arms, stream, &propensity)
        return 0

    cdef int check_signals(self) except -1 nogil:
        self.work = 0
        if self.interruptible:
            with gil:
                PyErr_CheckSignals()
        return 0
