"""IMED: pull the arm with the smallest N K_inf(arm, best mean) + ln N."""

cimport cython

from klucb.arms.model cimport is_concave, keeps_forgetting
from klucb.arms.table cimport BLOCK, best_mean, count_of
from klucb.formulas.elementary cimport log_of, wide_ratio
from klucb.formulas.variates cimport Stream
from klucb.policies.base cimport Policy
from klucb.policies.rule cimport Rule
from klucb.policies.searches.anchors cimport new_anchors
from klucb.policies.searches.scan cimport Search
from klucb.policies.searches.slacks cimport new_slacks

from klucb.families import Bernoulli

cdef object BERNOULLI = Bernoulli()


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
        search = Search(self) if self.model.fading else new_anchors(self, penalty)
        if keeps_forgetting(self.model) and is_concave(self.model):
            return new_slacks(self, penalty, search)
        return search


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
