# The user's own index: pull the arm for which a NumPy function is largest.


@cython.final
@cython.internal
cdef class UserIndex(Rule):
    cdef object index
    cdef const double* shared  # every arm's index, if a Panel has worked them out
    cdef double shared_at  # the pulls at that moment, which virtual ones then exceed

    def __init__(self, model, index):
        Rule.__init__(self, model)
        if not callable(index):
            raise TypeError(f"index must be a function of (means, counts, t), got {index!r}")
        self.index = index
        self.is_index = self.absolute = self.calls_python = True

    cdef dict settings(self):
        return {"index": self.index}

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        if self.shared != NULL and self.shared_at == self.table.pulls:
            return take(self.shared, arms, n, scores)
        with gil:
            return self.score_alone(arms, n, scores)

    cdef int score_alone(self, const int* arms, Py_ssize_t n, double* scores) except -1:
        cdef cnp.ndarray means = new_vector(self.table.n_arms, cnp.NPY_DOUBLE)
        cdef cnp.ndarray counts = new_vector(self.table.n_arms, cnp.NPY_DOUBLE)
        cdef Py_ssize_t arm, shown
        for arm in range(self.table.n_arms):
            # An unplayed arm is no candidate here. It keeps its place, disguised as one that is.
            shown = arm if self.table.arms[arm].count else arms[0]
            doubles(means)[arm] = self.table.arms[shown].mean
            doubles(counts)[arm] = count_of(self.table, shown)
        indices = call(self.index, means, counts, 1 + self.table.pulls)
        return take(doubles(indices), arms, n, scores)


cdef cnp.ndarray call(object index, cnp.ndarray means, cnp.ndarray counts, object t):
    shape = (<object>means).shape
    indices = as_doubles(index(means, counts, t), "what index(means, counts, t) gives")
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
    if the runs differ in it.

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


@cython.final
cdef class Panel:
    """Private copies of one IndexPolicy, whose indices come from one call of its function."""

    cdef list players
    cdef object index
    cdef cnp.ndarray indices  # which the rules point into
    cdef Py_ssize_t n_arms, calls

    def __init__(self, policies):
        self.players = [(<IndexPolicy?>policy).player for policy in policies]
        cdef Player first = self.players[0]
        self.index, self.n_arms = (<UserIndex>first.rule).index, first.size()

    @staticmethod
    def takes(policy):
        """Whether copies of this policy can share their calls."""
        return isinstance(policy, IndexPolicy)

    def __dealloc__(self):
        for player in self.players or ():
            (<UserIndex>(<Player>player).rule).shared = NULL

    def score(self):
        """Work out the indices for each policy's next choice. Call it before every choice."""
        cdef Py_ssize_t at, rows = 0, size = len(self.players)
        cdef cnp.ndarray means = np.empty((size, self.n_arms))
        cdef cnp.ndarray counts = np.empty((size, self.n_arms)), t = np.empty((size, 1))
        cdef bint alike = True
        cdef Player player
        for player in self.players:
            at = rows * self.n_arms
            doubles(t)[rows] = player.read(doubles(counts) + at, doubles(means) + at)
            (<UserIndex>player.rule).shared = NULL
            if not player.table.n_unplayed:
                alike &= doubles(t)[rows] == doubles(t)[0]
                rows += 1
        if rows == 0:
            return
        self.calls += 1
        now = doubles(t)[0] if alike else t[:rows]
        if rows > 1 and self.calls & (self.calls - 1) == 0:  # the 1st, 2nd, 4th, 8th, ... call
            self.indices = checked_call(self.index, means[:rows], counts[:rows], now)
        else:
            self.indices = call(self.index, means[:rows], counts[:rows], now)
        at = 0
        for player in self.players:
            if not player.table.n_unplayed:
                (<UserIndex>player.rule).shared = doubles(self.indices) + at
                (<UserIndex>player.rule).shared_at = player.table.pulls
                at += self.n_arms


cdef cnp.ndarray checked_call(index, means, counts, t):
    """The indices of many runs, once it is clear that the last one's do not depend on the rest."""
    last = slice(-1, None)
    alone = [
        call(index, means[last].copy(), counts[last].copy(), t[last].copy() if np.ndim(t) else t)
        for _ in range(2)
    ]
    indices = call(index, means, counts, t)
    is_random = not np.array_equal(*alone, equal_nan=True)
    if not (is_random or np.allclose(alone[0], indices[last], 1e-6, 0, equal_nan=True)):
        raise ValueError(
            "index(means, counts, t) mixes the runs that its arrays hold; reduce over the arms "
            "with axis=-1 and keepdims=True, and count them with means.shape[-1]"
        )
    return indices
