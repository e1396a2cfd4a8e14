# Pooled KL-UCB: KL-UCB+ with a prior fitted to all the arms, and less zeal when they are many.


cdef inline double crowding_of(double n_arms) noexcept nogil:
    return 1 + 1.5 * log(at_least(n_arms, 1))


cdef inline double pooled_delta(double leading, double crowding) noexcept nogil:
    """L^2 / (L + crowding), with L = ln+(t / count). Its ratio to KL-UCB+'s L tends to 1."""
    return leading * leading / (leading + crowding)


@cython.final
@cython.internal
cdef class PooledExploration(Exploration):
    """Its t and K are those of the latest fit, so an index stands still until its arm is pulled."""

    def __cinit__(self):
        self.timeless = True

    cdef Level level(self, const Now* now, double count) noexcept nogil:
        cdef double leading = log_ratio_plus(now.prior.t, count)
        return Level(pooled_delta(leading, crowding_of(now.prior.n_arms)), 0, 0, INFINITY)

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        cdef double t = now.prior.t, crowding = crowding_of(now.prior.n_arms)
        cdef Py_ssize_t i
        if n < 16:  # too few to repay the vector loop
            for i in range(n):
                counts[i] = log_ratio_plus(t, counts[i])
        else:
            run_common(LOG_RATIO, n, counts, t, NULL)
        for i in range(n):
            counts[i] = pooled_delta(counts[i], crowding)
        return 0


@cython.final
@cython.internal
cdef class PooledUpperBound(UpperBound):
    def __init__(self, model):
        UpperBound.__init__(self, model, PooledExploration())
        self.pooled = True


cdef class PooledKLUCB(Policy):
    """PooledKLUCB(n_arms=0, family=Bernoulli(), *, prior="fit", forget=None, rng=None)

    KL-UCB for many arms and little data, and the default of `Recommender`.

    It fits a prior to all the arms as they play, and pulls the arm with the largest
    upper(arm, delta / N), the prior's pulls included. With L = ln+(t / N) and K arms, delta is
    L^2 / (L + 1 + 1.5 ln K). Among candidates, t, K and the prior's mean come from those alone.
    The family is `Bernoulli`, `Binomial`, `Poisson`, or `Bounded` with finite ends.

    The fitted prior holds an arm back only once the arm's own rewards have shown that it is worse
    than the best, so that one hit cannot keep a better newcomer from its trial.

    Examples
    --------
    >>> from klucb import PooledKLUCB
    >>> policy = PooledKLUCB(1000, rng=0)
    >>> policy.update_many(range(100), [0.08] + [0.01] * 99, weights=[500] * 100)
    >>> policy.select()  # and not one of the 900 that it has never pulled
    0
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, prior="fit", forget=None, rng=None):
        if not (isinstance(prior, str) and prior == "fit"):
            raise ValueError(
                f'PooledKLUCB fits its own prior, got {prior!r}; for another, use KLUCB(prior=...)'
            )
        self.setup(n_arms, family, prior, forget, rng, {})

    cdef type rule(self):
        return PooledUpperBound

    def indices(self, candidates=None):
        """Each candidate's index; the largest wins."""
        return self.report(candidates)
