# What a policy with a `Restart` keeps: a test on each arm, and whose turn it is to be explored.

cdef object BERNOULLI = Bernoulli()

cdef enum:
    CUT = 44  # the bits of the round that the share ignores


@cython.final
@cython.internal
cdef class ChangeDetector(Forgetter):
    cdef Family family
    cdef double delta, explore, horizon

    cdef ChangeTest test
    cdef bint open_ended  # the family has no least reward, so the least one seen stands in
    cdef ArmHulls* histories
    cdef Py_ssize_t n_arms

    cdef double rounds  # in all, whatever was forgotten
    cdef double restarts
    cdef double share  # of the rounds, for exploring
    cdef double planned  # the horizon that it was set for
    cdef double turn  # it rises by that share each round; each whole number passed is an arm's

    def __cinit__(self, Family family not None, double delta, double explore, double horizon):
        cdef double low = least_reward(family), high = greatest_reward(family)
        cdef Parametric known = family if isinstance(family, Parametric) else BERNOULLI
        self.family, self.delta, self.explore, self.horizon = family, delta, explore, horizon
        self.explores = explore > 0
        self.test = ChangeTest(
            known.formulas.kl, known.loop, known.parameter, 0, 1, least_reward(known),
            greatest_reward(known), -log(delta), NULL,
        )
        if known is not family:  # Bernoulli's divergence holds for any rewards in [0, 1]
            self.open_ended = family.low == -INFINITY
            self.test.origin = high
            self.test.scale = -1 / (TINY_INPUT if self.open_ended else high - low)

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(2 * self.n_arms):
            release(hull_at(self, i).pieces)
        release(self.histories)
        release(self.test.scratch)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        extend(&self.histories, n_arms)
        self.n_arms = max(n_arms, self.n_arms)
        set_share(self)
        return 0

    cdef int record(
        self, Model model, Py_ssize_t arm, double reward, double weight
    ) except -1 nogil:
        observe(model, arm, reward, weight)
        if self.open_ended and (reward - self.test.origin) * self.test.scale > 1 + 1e-9:
            self.test.scale = 1 / (reward - self.test.origin)
        self.rounds += weight
        self.turn += weight * self.share
        if self.turn >= self.n_arms:
            self.turn = fmod(self.turn, self.n_arms)
        if splits.shows_change(&self.histories[arm], &self.test, reward, weight):
            model.decay(0)
            self.decay(0)
            self.restarts += 1
            set_share(self)
        elif coarse_horizon(self) != self.planned:
            set_share(self)
        return 0

    cdef Py_ssize_t forced(self, Model model, Py_ssize_t ahead) noexcept nogil:
        cdef Py_ssize_t before = <Py_ssize_t>(self.turn + ahead * self.share)
        cdef Py_ssize_t after = <Py_ssize_t>(self.turn + (ahead + 1) * self.share)
        return before % self.n_arms if after > before else -1

    cdef void reset(self, Py_ssize_t arm) noexcept nogil:
        splits.clear(&self.histories[arm])

    cdef void decay(self, double factor) noexcept nogil:
        cdef Hull* hull
        cdef Py_ssize_t i, j
        for i in range(2 * self.n_arms):
            hull = hull_at(self, i)
            for j in range(hull.size):
                hull.pieces[j].count *= factor
                hull.pieces[j].total *= factor
        for i in range(self.n_arms):
            self.histories[i].margin = 0
            if splits.whole(&self.histories[i].hulls[0]).count < TINY_INPUT:  # as in the model
                self.reset(i)

    cdef Forgetter copy(self):
        cdef ChangeDetector twin = ChangeDetector(
            self.family, self.delta, self.explore, self.horizon
        )
        cdef const Hull* hull
        cdef Py_ssize_t i
        twin.test.scale, twin.turn = self.test.scale, self.turn
        twin.rounds, twin.restarts = self.rounds, self.restarts
        twin.grow(self.n_arms)
        for i in range(2 * self.n_arms):
            hull = hull_at(self, i)
            if hull.size:
                reserve(&hull_at(twin, i).pieces, hull.size)
                memcpy(hull_at(twin, i).pieces, hull.pieces, hull.size * sizeof(Piece))
                hull_at(twin, i).size = hull.size
        return twin

    cdef Forgetter copy_for_choosing(self):
        return self.copy()

    cdef dict to_arrays(self):
        cdef Piece piece
        cdef Py_ssize_t i
        cdef list rows = []
        for i in range(2 * self.n_arms):
            for piece in hull_at(self, i).pieces[:hull_at(self, i).size]:
                rows.append((i, piece.count, piece.total))
        state = self.rounds, self.restarts, self.turn, self.test.scale
        return {"segments": np.array(rows, float).reshape(-1, 3), "state": np.array(state)}

    cdef int from_arrays(self, dict arrays) except -1:
        cdef Hull* hull
        self.rounds, self.restarts, self.turn, self.test.scale = arrays["state"]
        for number, count, total in arrays["segments"].tolist():
            hull = hull_at(self, int(number))
            reserve(&hull.pieces, hull.size + 1)
            hull.pieces[hull.size] = Piece(count, total)
            hull.size += 1
        set_share(self)
        return 0


cdef inline Hull* hull_at(ChangeDetector self, Py_ssize_t number) noexcept nogil:
    """Arm a has the hulls 2a and 2a + 1."""
    return &self.histories[number // 2].hulls[number % 2]


cdef inline double coarse_horizon(ChangeDetector self) noexcept nogil:
    """The horizon, or past it the round cut to nine bits, so that the share seldom changes."""
    return max(self.horizon, from_bits(to_bits(self.rounds + 1) >> CUT << CUT))


cdef void set_share(ChangeDetector self) noexcept nogil:
    cdef double rounds = coarse_horizon(self), breadth = (self.restarts + 1) * self.n_arms
    self.planned, self.share = rounds, min(self.explore * sqrt(breadth * log(rounds) / rounds), 1.0)
