# MED: draw an arm with probability in proportion to exp(-N K_inf(arm, best mean)).


@cython.internal
cdef class Likelihood(Rule):
    cdef double floor

    def __init__(self, model, floor=0.0):
        Rule.__init__(self, model)
        self.floor = as_number(floor, "floor", 0, 1)

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        cdef Py_ssize_t i
        self.model.evidences(arms, n, best_mean(self.table, arms, n), scores)
        if n < SHORTEST_LOOP:
            for i in range(n):
                scores[i] = exp_minus(scores[i])
        else:
            run_common(DECAY, n, scores, 1, NULL)
        return 0

    cdef dict settings(self):
        return {"floor": self.floor} if self.floor else {}

    cdef object search(self):
        return Categorical(self, self.floor)


cdef class MED(Policy):
    """MED(n_arms=0, family=Bernoulli(), *, floor=0.0, prior=None, forget=None, rng=None)

    Draw an arm with probability in proportion to exp(-N K_inf(arm, best mean)).

    The propensities are known exactly, so its logs can be used to evaluate other policies. The
    share `floor` of the probability is spread evenly, so that a log covers every candidate.

    Examples
    --------
    >>> from klucb import MED
    >>> policy = MED(2, rng=0)
    >>> policy.update_many([0, 1], [0.5, 0.1], weights=[40, 5])
    >>> policy.probabilities().round(3)
    array([0.863, 0.137])

    References
    ----------
    Honda and Takemura 2011; Qin, Jun and Zhang 2023 (KL Maillard sampling).
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, floor=0.0, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {"floor": floor})

    cdef type rule(self):
        return Likelihood

    def probabilities(self, candidates=None):
        """Each candidate's probability of being selected: at least `floor` over their number."""
        return self.report(candidates)
