"""IMED: pull the arm with the smallest N K_inf(arm, best mean) + ln N.

`score_all` is the rule. Among all the arms, floors.pyx finds its winner quickly.
"""

from libc.math cimport INFINITY

from klucb.policies.base cimport Policy
from klucb.policies.floors cimport FEW, Floors
from klucb.policies.statistics cimport evidence

from klucb.families import Bernoulli

cdef object BERNOULLI = Bernoulli()


cdef class IMED(Floors):
    """IMED(n_arms=0, family=Bernoulli(), *, rng=None)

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

    def __init__(self, n_arms=0, family=BERNOULLI, *, rng=None):
        self.setup(n_arms, family, {}, rng)

    def indices(self, candidates=None):
        """Each candidate's index; the smallest wins, and an unplayed arm's is -inf."""
        return self.report(candidates, score)

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        if n <= FEW:
            score_few(self, n)
        else:
            score_all(self, n)
        for i in range(n):
            self.scores[i] = -self.scores[i]
        return self.highest_score(n)


cdef void score_all(IMED self, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    self.catch_up(False)
    self.evidence_many(self.offered, n, self.best_mean(self.offered, n), self.scores)
    for i in range(n):
        self.scores[i] += self.entries[self.offered[i]].log_count


cdef void score_few(IMED self, Py_ssize_t n) noexcept nogil:
    """The same, but an arm whose ln N alone rules it out gets only that."""
    cdef double best = self.best_mean(self.offered, n), least = INFINITY
    cdef Py_ssize_t i
    self.catch_up(False)
    for i in range(n):
        self.scores[i] = self.entries[self.offered[i]].log_count
        least = min(least, self.scores[i] if self.arms[self.offered[i]].mean >= best else least)
    for i in range(n):
        if self.scores[i] <= least:
            self.scores[i] += evidence(self, self.offered[i], best)
            least = min(least, self.scores[i])


cdef int score(Policy policy, Py_ssize_t n) except -1 nogil:
    score_all(<IMED>policy, n)
    return 0
