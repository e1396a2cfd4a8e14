# KL-UCB: pull the arm with the largest upper(arm, delta / N). exploration.pxi has the deltas.


@cython.internal
cdef class UpperBound(Rule):
    cdef Exploration exploration

    def __init__(self, model, Exploration exploration not None):
        Rule.__init__(self, model)
        self.exploration, self.calls_python = exploration, exploration.calls_python
        self.is_index = self.absolute = self.bounds_mean = True

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        cdef Now now = now_at(self.exploration, self.table, 1 + self.table.pulls)
        cdef double[BLOCK] counts  # gathered first, so that the arithmetic vectorises
        cdef Py_ssize_t i, size, start = 0
        while start < n:
            size = min(n - start, <Py_ssize_t>BLOCK)
            for i in range(size):
                scores[start + i] = counts[i] = count_of(self.table, arms[start + i])
            self.exploration.deltas(&now, scores + start, size)
            for i in range(size):
                scores[start + i] /= counts[i]
            start += size
        self.model.uppers(arms, n, scores)
        if self.values != NULL:
            for i in range(n):
                scores[i] *= self.values[arms[i]]
        return 0

    cdef dict settings(self):
        return self.exploration.settings()

    cdef object search(self):
        if self.calls_python or self.model.fading and self.model.has_prior:  # every mean moves
            return None
        if self.exploration.timeless:
            return StillSearch(self, self.exploration)
        return (Ceilings if self.model.fading else Kinetic)(self, self.exploration)


@cython.internal
cdef class NamedUpperBound(UpperBound):
    def __init__(self, model, exploration="log", loglog=0.0, horizon=None):
        UpperBound.__init__(self, model, named_exploration(exploration, loglog, horizon))


cdef class KLUCB(Policy):
    """KLUCB(n_arms=0, family=Bernoulli(), *, exploration="log", loglog=0.0, horizon=None, \
prior=None, forget=None, rng=None)

    Pull the arm with the largest upper confidence bound, upper(arm, delta / N).

    Parameters
    ----------
    exploration
        The delta of an arm with N pulls, when t - 1 pulls have been made among K arms:
        "log" is ln t, "plus" is ln(t / N), "moss" is ln y with y = horizon / (K N), and
        "plusplus" is ln(y (1 + ln(y)^2)). A callable gets the numbers (t, N) of one arm.
        It must depend on nothing else, as `simulate` shares its answers among runs. A negative
        answer counts as 0.
    loglog
        The c in ln t + c ln ln t, for "log" and "plus".
    horizon
        The number of rounds, for "plusplus" and "moss". Past it, or with none, they use t.
        An argument that the chosen `exploration` does not use raises `ValueError`.

    Examples
    --------
    >>> from klucb import KLUCB
    >>> policy = KLUCB(2, rng=0)
    >>> policy.update_many([0, 0, 1], [1, 0, 0])
    >>> policy.select(), policy.indices().round(3)
    (0, array([0.933, 0.75 ]))

    References
    ----------
    Garivier and Cappé 2011; Cappé, Garivier, Maillard, Munos and Stoltz 2013;
    Ménard and Garivier 2017.
    """

    def __init__(
        self, n_arms=0, family=BERNOULLI, *, exploration="log", loglog=0.0, horizon=None,
        prior=None, forget=None, rng=None,
    ):
        settings = {"exploration": exploration, "loglog": loglog, "horizon": horizon}
        self.setup(n_arms, family, prior, forget, rng, settings)

    cdef type rule(self):
        return NamedUpperBound

    def indices(self, candidates=None):
        """Each candidate's index; the largest wins, and an unplayed arm's is inf.

        A round that `Restart` forces ignores them.
        """
        return self.report(candidates)
