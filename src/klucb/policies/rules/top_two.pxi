# Top two: pull the leader or its closest rival, to find the best arm from few samples.


@cython.internal
cdef class LeaderOrChallenger(Rule):
    cdef Comparison comparison

    def __init__(self, model):
        Rule.__init__(self, model)
        self.comparison = Comparison(model, 0)

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        cdef PairwiseTest* test = &self.comparison.test
        cdef Contestant rival
        cdef Py_ssize_t i, best
        for i in range(n):
            scores[i] = self.table.arms[arms[i]].mean
        if uniform(stream) < 0.5:
            return 0
        best = highest(scores, n, stream)
        enter(test, self.comparison.arm(arms[best]), self.model.practical_low(), False)
        for i in range(n):
            rival = self.comparison.arm(arms[i])
            scores[i] = -DBL_MAX if i == best else -(
                total_evidence(weakest(test, rival)) + log(rival.count)
            )
        return 0


cdef class TopTwo(Policy):
    """TopTwo(n_arms=0, family=Bernoulli(), *, prior=None, forget=None, rng=None)

    Sample to find the best arm, not to earn.

    Half of the pulls go to the best mean. The others go to the rival with the least Z + ln N, where
    Z is the evidence that it is worse. Stop when `contenders` has one arm.

    Examples
    --------
    >>> from klucb import TopTwo
    >>> policy = TopTwo(3, rng=0)
    >>> policy.update_many([0, 1, 2], [0.5, 0.45, 0.1], weights=200)
    >>> policy.contenders().tolist(), set(policy.select_many(50).tolist())
    ([0, 1], {0, 1})

    References
    ----------
    Jourdan, Degenne, Baudry, de Heide and Kaufmann 2022 (EB-TCI).
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {})

    cdef type rule(self):
        return LeaderOrChallenger
