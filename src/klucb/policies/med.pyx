"""MED: draw an arm with chance proportional to exp(-N K_inf(arm, best mean))."""

from klucb.formulas.variates cimport uniform
from klucb.kernels.dispatch cimport routines
from klucb.kernels.interface cimport DECAY, Batch, operand
from klucb.policies.base cimport Policy

from klucb.families import Bernoulli

cdef object BERNOULLI = Bernoulli()


cdef class MED(Policy):
    """MED(n_arms=0, family=Bernoulli(), *, rng=None)

    Draw an arm with chance proportional to exp(-N K_inf(arm, best mean)).

    The chances are known exactly, so its logs can be used to evaluate other policies.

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

    def __init__(self, n_arms=0, family=BERNOULLI, *, rng=None):
        self.setup(n_arms, family, {}, rng)

    def probabilities(self, candidates=None):
        """Each candidate's chance of being selected."""
        return self.report(candidates, score)

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        cdef double total = weigh(self, n)
        cdef double target = total * uniform(&self.stream)
        cdef double passed = self.scores[0]
        cdef Py_ssize_t i = 0
        while passed <= target and passed < total:
            i += 1
            passed += self.scores[i]
        self.chance = self.scores[i] / total
        return self.offered[i]


cdef double weigh(Policy self, Py_ssize_t n) noexcept nogil:
    """Set the offered arms' weights, and give their sum. The best arm's is 1."""
    cdef double one = 1, total = 0
    cdef Py_ssize_t i
    self.evidence_many(self.offered, n, self.best_mean(self.offered, n), self.scores)
    cdef Batch batch = Batch(
        DECAY, n, operand(self.scores, 8), operand(&one, 0), operand(&one, 0),
        <char*>self.scores, 8, NULL,
    )
    routines.common(&batch)
    for i in range(n):
        total += self.scores[i]
    return total


cdef int score(Policy self, Py_ssize_t n) except -1 nogil:
    cdef double total = self.mark_unplayed(n) or weigh(self, n)
    cdef Py_ssize_t i
    for i in range(n):
        self.scores[i] /= total
    return 0
