# IMED: pull the arm with the smallest N K_inf(arm, best mean) + ln N.


cdef inline double penalty(double count) noexcept nogil:
    """ln N, for a subnormal N too."""
    return log_of(wide_ratio(count, 1))


@cython.internal
cdef class MinimumDivergence(Rule):
    def __init__(self, model):
        Rule.__init__(self, model)
        self.is_index = True

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        cdef double[BLOCK] counts  # gathered first, so that their logarithms vectorise
        cdef Py_ssize_t i, size
        self.model.evidences(arms, n, best_mean(self.table, arms, n), scores)
        while n > 0:
            size = min(n, <Py_ssize_t>BLOCK)
            for i in range(size):
                counts[i] = count_of(self.table, arms[i])
            for i in range(size):
                scores[i] = -(scores[i] + penalty(counts[i]))
            arms, scores, n = arms + size, scores + size, n - size
        return 0

    cdef object search(self):
        return None if self.model.fading else new_cached_bounds(self, penalty)


cdef class IMED(Policy):
    """IMED(n_arms=0, family=Bernoulli(), *, prior=None, forget=None, rng=None)

    Pull the arm with the smallest N K_inf(arm, best mean) + ln N.

    Examples
    --------
    >>> from klucb import IMED
    >>> policy = IMED(2, rng=0)
    >>> policy.update_many([0, 1], [0.5, 0.1], weights=[40, 5])
    >>> policy.select(), policy.indices().round(3)
    (1, array([3.689, 3.45 ]))

    References
    ----------
    Honda and Takemura 2015.
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {})

    cdef type rule(self):
        return MinimumDivergence

    def indices(self, candidates=None):
        """Each candidate's index; the smallest wins, and an unplayed arm's is -inf."""
        return -self.report(candidates)
