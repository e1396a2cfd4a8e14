# Thompson sampling: pull the arm with the largest draw from its posterior.


@cython.internal
cdef class PosteriorDraw(Rule):
    cdef Posteriors posteriors

    def __init__(self, model):
        Rule.__init__(self, model)
        family = self.model.family
        if not isinstance(model, MeanModel):
            raise ValueError(f"Thompson needs a parametric family; for {family} use NPTS")
        self.posteriors, self.absolute = Posteriors(model), True

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        self.posteriors.draw(arms, n, scores, stream)
        return 0

    cdef object search(self):
        return Rejection(self, self.posteriors)


cdef class Thompson(Policy):
    """Thompson(n_arms=0, family=Bernoulli(), *, prior=None, forget=None, rng=None)

    Pull the arm with the largest draw from the conjugate posterior of its mean.

    `prior` is the conjugate prior itself. Without one, each arm is pulled once, and the prior is
    Beta(1, 1) for Bernoulli and Binomial, and Jeffreys' for the other families.

    `rank` sorts one draw for each arm, which is the rule for multiple plays.

    Examples
    --------
    >>> from klucb import Poisson, Thompson
    >>> policy = Thompson(2, Poisson(), rng=0)
    >>> policy.update_many([0, 1], [2.0, 3.5], weights=100)
    >>> policy.select()
    1

    References
    ----------
    Thompson 1933; Korda, Kaufmann and Munos 2013; Komiyama, Honda and Nakagawa 2015.
    """

    def __init__(self, n_arms=0, family=BERNOULLI, *, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {})

    cdef type rule(self):
        return PosteriorDraw
