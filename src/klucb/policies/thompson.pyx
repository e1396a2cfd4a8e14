"""Thompson sampling: pull the arm with the largest draw from its posterior."""

from klucb.kernels.interface cimport POSTERIOR, Batch, operand
from klucb.policies.base cimport Policy
from klucb.policies.statistics cimport BLOCK

from klucb.families import Bernoulli

cdef object BERNOULLI = Bernoulli()


cdef class Thompson(Policy):
    """Thompson(n_arms=0, family=Bernoulli(), *, rng=None)

    Pull the arm with the largest draw from the conjugate posterior of its mean.

    The prior is Beta(1, 1) for Bernoulli and Binomial, and Jeffreys' for the other families.

    Examples
    --------
    >>> from klucb import Poisson, Thompson
    >>> policy = Thompson(2, Poisson(), rng=0)
    >>> policy.update_many([0, 1], [2.0, 3.5], weights=100)
    >>> policy.select()
    1

    References
    ----------
    Thompson 1933; Korda, Kaufmann and Munos 2013.
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, rng=None):
        self.setup(n_arms, family, {}, rng)

    cdef int configure(self, dict settings) except -1:
        if self.bounded:
            raise ValueError(f"Thompson needs a parametric family; for {self.family} use NPTS")
        return 0

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        cdef double[BLOCK] means, counts
        cdef Batch batch = Batch(
            POSTERIOR, 0, operand(means, 8), operand(counts, 8), operand(&self.parameter, 0),
            NULL, 8, &self.stream,
        )
        cdef Py_ssize_t i, start = 0
        while start < n:
            batch.size, batch.out = min(<Py_ssize_t>BLOCK, n - start), <char*>(self.scores + start)
            for i in range(batch.size):
                means[i] = self.arms[self.offered[start + i]].mean
                counts[i] = self.arms[self.offered[start + i]].count
            self.loop(&batch)
            start += batch.size
        return self.highest_score(n)
