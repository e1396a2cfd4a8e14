# Runs of a simulation that go side by side, so as to share the calls of a user's function.


@cython.final
cdef class Panel:
    """Private copies of one policy.

    An `IndexPolicy` gets the indices of all from one call. A callable `exploration` is asked each
    question once.
    """

    cdef list players
    cdef UserIndex rule  # the first one's, if they are such
    cdef cnp.ndarray indices  # which the rules point into
    cdef Py_ssize_t n_arms, calls

    def __init__(self, policies):
        self.players = [ready(policy) for policy in policies]
        cdef Player player = self.players[0]
        self.n_arms = player.size()
        if isinstance(player.rule, UserIndex):
            self.rule = player.rule
            return
        cdef Answers answers = Answers()
        for player in self.players:
            (<CalledExploration?>(<UpperBound?>player.rule).exploration).answers = answers

    @staticmethod
    def takes(Policy policy not None):
        """Whether copies of this policy can share their calls. Each needs its own `rng`."""
        cdef Rule rule = ready(policy).rule
        return rule.calls_python and not (
            isinstance(rule, UserIndex) and (<UserIndex>rule).rng is not None
        )

    def __dealloc__(self):
        for player in self.players if self.rule is not None else ():
            (<UserIndex>(<Player>player).rule).shared = NULL

    def score(self):
        """Work out the indices for each policy's next choice. Call it before every choice."""
        if self.rule is None:
            return
        cdef Py_ssize_t arm, at, rows = 0, size = len(self.players)
        cdef cnp.ndarray means = np.empty((size, self.n_arms))
        cdef cnp.ndarray counts = np.empty((size, self.n_arms)), t = np.empty((size, 1))
        cdef cnp.ndarray variances = np.empty_like(means) if self.rule.takes_variances else None
        cdef bint alike = True
        cdef Player player
        for player in self.players:
            at = rows * self.n_arms
            doubles(t)[rows] = player.read(doubles(counts) + at, doubles(means) + at)
            if variances is not None:
                for arm in range(self.n_arms):
                    doubles(variances)[at + arm] = player.state.variance(arm)
            (<UserIndex>player.rule).shared = NULL
            if not player.table.n_unplayed:
                alike &= doubles(t)[rows] == doubles(t)[0]
                rows += 1
        if rows == 0:
            return
        self.calls += 1
        now = doubles(t)[0] if alike else t[:rows]
        columns = means[:rows], counts[:rows], now, None if variances is None else variances[:rows]
        if rows > 1 and self.calls & (self.calls - 1) == 0:  # the 1st, 2nd, 4th, 8th, ... call
            self.indices = checked_call(self.rule.index, columns)
        else:
            self.indices = call(self.rule.index, columns[0], columns[1], now, columns[3])
        at = 0
        for player in self.players:
            if not player.table.n_unplayed:
                (<UserIndex>player.rule).shared = doubles(self.indices) + at
                (<UserIndex>player.rule).shared_at = player.table.pulls
                at += self.n_arms


cdef cnp.ndarray checked_call(index, tuple columns):
    """The indices of many runs, once it is clear that the last one's do not depend on the rest."""
    alone = []
    for _ in range(2):
        means, counts, t, variances = [last_row(column) for column in columns]
        alone.append(call(index, means, counts, t, variances))
    means, counts, t, variances = columns
    indices = call(index, means, counts, t, variances)
    is_random = not np.array_equal(*alone, equal_nan=True)
    if not (is_random or np.allclose(alone[0], last_row(indices), 1e-6, 0, equal_nan=True)):
        raise ValueError(
            "index(means, counts, t) mixes the runs that its arrays hold; reduce over the arms "
            "with axis=-1 and keepdims=True, and count them with means.shape[-1]"
        )
    return indices


cdef object last_row(column):
    return column[len(column) - 1:].copy() if np.ndim(column) else column
