# The user's own index: pull the arm for which a NumPy function is largest.


@cython.final
@cython.internal
cdef class UserIndex(Rule):
    cdef object index
    cdef bint takes_variances
    cdef object rng  # if the index takes one. It is seeded from the stream for each call
    cdef ArmState state  # or None
    cdef const double* shared  # every arm's index, if a Panel has worked them out
    cdef double shared_at  # the pulls at that moment, which virtual ones then exceed

    def __init__(self, model, index):
        Rule.__init__(self, model)
        if not callable(index):
            raise TypeError(f"index must be a function of (means, counts, t), got {index!r}")
        self.index = index
        self.is_index = self.absolute = self.calls_python = True
        names = parameters_of(index)
        self.takes_variances = "variances" in names
        self.rng = np.random.Generator(np.random.PCG64(0)) if "rng" in names else None

    cdef int join(self, ArmState state) except -1:
        self.state = state
        return state.keep_squares() if self.takes_variances else 0

    cdef inline double variance(self, Py_ssize_t arm) noexcept:
        return self.model.variance(arm) if self.state is None else self.state.variance(arm)

    cdef dict settings(self):
        return {"index": self.index}

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        if self.shared != NULL and self.shared_at == self.table.pulls:
            return take(self.shared, arms, n, scores)
        with gil:
            return self.score_alone(arms, n, scores, stream)

    cdef int score_alone(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1:
        cdef Py_ssize_t arm, shown, size = self.table.n_arms
        means, counts = new_vector(size, cnp.NPY_DOUBLE), new_vector(size, cnp.NPY_DOUBLE)
        variances = new_vector(size, cnp.NPY_DOUBLE) if self.takes_variances else None
        for arm in range(size):
            # An unplayed arm is no candidate here. It keeps its place, disguised as one that is.
            shown = arm if self.table.arms[arm].count else arms[0]
            doubles(means)[arm] = self.table.arms[shown].mean
            doubles(counts)[arm] = count_of(self.table, shown)
            if self.takes_variances:
                doubles(variances)[arm] = self.variance(shown)
        if self.rng is not None:
            reseed(self.rng, stream)
        indices = call(self.index, means, counts, 1 + self.table.pulls, variances, self.rng)
        return take(doubles(indices), arms, n, scores)


cdef int reseed(object rng, Stream* stream) except -1:
    """This takes a tenth of the time of making a new generator."""
    words = [next_bits(stream) for _ in range(4)]
    state = {"state": words[0] << 64 | words[1], "inc": words[2] << 64 | words[3] | 1}
    rng.bit_generator.state = {
        "bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0
    }
    return 0


cdef object parameters_of(object index):
    try:
        return inspect.signature(index).parameters
    except ValueError:  # some compiled functions do not tell
        return ()


cdef cnp.ndarray call(index, cnp.ndarray means, counts, t, variances, rng=None):
    shape = (<object>means).shape
    extras = {} if variances is None else {"variances": variances}
    if rng is not None:
        extras["rng"] = rng
    indices = as_doubles(index(means, counts, t, **extras), "what index(means, counts, t) gives")
    if (<object>indices).shape != shape:
        raise ValueError(
            f"index(means, counts, t) must give a value for each mean, in the shape {shape}, "
            f"but gave the shape {(<object>indices).shape}"
        )
    return cnp.PyArray_GETCONTIGUOUS(indices)


cdef inline int take(
    const double* indices, const int* arms, Py_ssize_t n, double* scores
) except -1 nogil:
    cdef Py_ssize_t i
    for i in range(n):
        scores[i] = indices[arms[i]]
        if scores[i] != scores[i]:
            refuse_nan(arms[i])
    return 0


cdef int refuse_nan(int arm) except -1 with gil:
    raise ValueError(f"index(means, counts, t) gave NaN for arm {arm}")


cdef class IndexPolicy(Policy):
    """IndexPolicy(index, n_arms=0, family=Bernoulli(), *, prior=None, forget=None, rng=None)

    Pull the arm for which your own ``index(means, counts, t)`` is largest.

    The function is called once every candidate has been played. It gets arrays whose last axis
    is all the arms, and gives one of the same shape. In `simulate` they hold many runs at once,
    so reduce with ``axis=-1, keepdims=True``. t is 1 plus the total count: a number, or a column
    if the runs differ in it. `means` and `counts` include any prior. A result of the wrong shape,
    or NaN for a candidate, raises `ValueError`.

    The function gets two more arguments, by keyword, if it names them. `variances` has each arm's
    mean squared deviation over the rewards that it remembers, or 0 if there are none. A
    `Recommender` keeps no squares, so there it is the family's variance at the arm's mean, unless
    the family is `Bounded`. `rng` is a NumPy `Generator` that follows the policy's seed. `simulate`
    calls a function that takes it for each run alone, which is slower.

    Examples
    --------
    >>> import numpy as np
    >>> from klucb import IndexPolicy
    >>> ucb1 = IndexPolicy(lambda means, counts, t: means + np.sqrt(2 * np.log(t) / counts), 2)
    >>> ucb1.update_many([0, 0, 1], [1, 0, 0])
    >>> ucb1.select(), ucb1.indices().round(3)
    (0, array([1.677, 1.665]))
    """

    def __init__(self, index, n_arms=0, family=BERNOULLI, *, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {"index": index})

    cdef type rule(self):
        return UserIndex

    def indices(self, candidates=None):
        """Each candidate's index; the largest wins, and an unplayed arm's is inf."""
        return self.report(candidates)
