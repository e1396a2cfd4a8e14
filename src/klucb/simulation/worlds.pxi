# A bandit as one run meets it: what a round's choice gives, and what it loses.


cdef struct Played:
    double regret
    int pulls  # the chosen arms that were pulled, which are the first ones
    int best_pulls  # those among them that are best arms
    int observations


cdef class World:
    """What a run needs of any bandit."""

    cdef Py_ssize_t n_arms
    cdef Py_ssize_t slots  # the length of a ranked list; 0 if a round is one pull
    cdef bint calls_python, has_candidates
    # What the last round gave: the reward of each pull, and what the policy is to learn.
    cdef double* rewards
    cdef Observation* observations

    def __dealloc__(self):
        release(self.rewards)
        release(self.observations)

    cdef int start(self, Stream stream) except -1:
        reserve(&self.rewards, max(self.slots, 1))
        return reserve(&self.observations, max(self.slots, 1))

    cdef Py_ssize_t ask(self, Agent agent, int64_t time, Py_ssize_t* arms) except -1 nogil:
        """Have the agent choose this round's arms, and give how many."""
        if self.slots:
            return agent.rank(NULL, 0, self.slots, arms, NULL)
        arms[0] = agent.choose()
        return 1

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1 nogil:
        """Play n arms in the round that follows `time` others, and fill in a zeroed outcome."""
        raise NotImplementedError

    cdef double simple_regret(self, int64_t time, cnp.ndarray means, cnp.ndarray counts) except? -1:
        """What the arm that looks best, by these numbers, would lose in this round."""
        raise NotImplementedError


cdef inline void observe(
    World self, Played* outcome, Py_ssize_t arm, double reward
) noexcept nogil:
    cdef bint is_first = outcome.observations == 0
    self.observations[outcome.observations] = Observation(reward, <int>arm, is_first)
    outcome.observations += 1


cdef class Arms(World):
    """Arms of which each round pulls one. They may change after given rounds.

    The source and the gaps then have a row of arms for each piece of time.
    """

    cdef Source source
    cdef Stream* streams
    cdef tuple owners
    cdef const double* gaps  # to the best mean
    cdef const int64_t* changes  # those still to come
    cdef Py_ssize_t n_changes
    cdef Py_ssize_t row  # where the current piece starts

    def __init__(self, kind):
        self.owners = gaps, changes = kind.gaps, kind.changes
        self.source, self.slots = (<Source?>kind.source).for_run(), kind.slots
        self.gaps, self.n_arms = doubles(gaps), gaps.shape[gaps.ndim - 1]
        self.changes, self.n_changes = <int64_t*>cnp.PyArray_DATA(changes), len(changes)

    def __dealloc__(self):
        release(self.streams)

    cdef int start(self, Stream stream) except -1:
        cdef Py_ssize_t arm
        reserve(&self.streams, self.n_arms)
        for arm in range(self.n_arms):
            self.streams[arm] = branch(stream, arm)
        return World.start(self, stream)

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1 nogil:
        outcome.regret = gap_at(self, time, arms[0])
        outcome.pulls, outcome.best_pulls = 1, outcome.regret == 0
        pull(self, arms[0], self.rewards)
        observe(self, outcome, arms[0], self.rewards[0])
        return 0

    cdef double simple_regret(self, int64_t time, cnp.ndarray means, cnp.ndarray counts) except? -1:
        cdef Py_ssize_t arm = best_looking(means, counts)
        return NAN if arm < 0 else gap_at(self, time, arm)


cdef inline double gap_at(Arms self, int64_t time, Py_ssize_t arm) noexcept nogil:
    """Move on to the piece of this round, which is at most the next, and give the arm's gap."""
    if self.n_changes and time == self.changes[0]:
        self.changes += 1
        self.n_changes -= 1
        self.row += self.n_arms
    return self.gaps[self.row + arm]


cdef inline int pull(Arms self, Py_ssize_t arm, double* reward) except -1 nogil:
    return self.source.draw(self.row + arm, &self.streams[arm], reward, 1)


cdef Py_ssize_t best_looking(cnp.ndarray means, cnp.ndarray counts) noexcept:
    """The played arm with the highest mean, and among those with the most pulls; or -1."""
    cdef const double* mean = doubles(means)
    cdef const double* count = doubles(counts)
    cdef Py_ssize_t arm, best = -1
    for arm in range(cnp.PyArray_SIZE(means)):
        if count[arm] > 0 and (
            best < 0 or mean[arm] > mean[best]
            or mean[arm] == mean[best] and count[arm] > count[best]
        ):
            best = arm
    return best


@cython.internal
cdef class Lists(Arms):
    """Arms that are shown in a ranked list."""

    cdef cnp.ndarray owner
    cdef const double* means
    cdef double least_best  # the least mean in the best list

    def __init__(self, kind):
        Arms.__init__(self, kind)
        self.owner, self.means, self.least_best = kind.means, doubles(kind.means), kind.best_list[0]


@cython.final
cdef class CascadeWorld(Lists):
    """A list that is read down to the first click."""

    cdef double least_miss  # the best list's chance of no click

    def __init__(self, kind):
        Lists.__init__(self, kind)
        self.least_miss = kind.least_miss

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1 nogil:
        cdef double miss = 1
        cdef bint clicked = False
        cdef Py_ssize_t i
        for i in range(n):
            miss *= 1 - self.means[arms[i]]
            if not clicked:
                pull(self, arms[i], &self.rewards[i])
                observe(self, outcome, arms[i], self.rewards[i])
                clicked = self.rewards[i] != 0
                outcome.pulls += 1
                outcome.best_pulls += self.means[arms[i]] >= self.least_best
        # The best arms in another order give the same product, but for rounding.
        if miss > self.least_miss * (1 + 2.3e-16 * n):
            outcome.regret = miss - self.least_miss
        return 0


cdef struct Position:
    Stream stream
    double weight  # the chance that it is seen
    double best_mean  # of the arm that the best list has here


@cython.final
cdef class SlatesWorld(Lists):
    """A list in which each position is seen with its own chance, and gives 0 otherwise.

    Where a reward can be 0, nobody can tell whether that position was seen. A policy is then told
    of so many zeros that an arm's count is its exposure, the sum of its weights, in whole pulls.
    """

    cdef Position* positions
    cdef double* untold  # each arm's exposure, less its count
    cdef bint zeros_hide
    cdef double rounding  # of a list's regret

    def __init__(self, kind):
        Lists.__init__(self, kind)
        self.zeros_hide = (<Parametric?>kind.family).traits.counts
        extend(&self.untold, self.n_arms)
        extend(&self.positions, self.slots)
        cdef Py_ssize_t i
        for i in range(self.slots):
            self.positions[i].weight = kind.position_weights[i]
            self.positions[i].best_mean = kind.best_means[i]
            self.rounding += 4.5e-16 * self.slots * abs(self.positions[i].best_mean)

    def __dealloc__(self):
        release(self.positions)
        release(self.untold)

    cdef int start(self, Stream stream) except -1:
        cdef Py_ssize_t i
        for i in range(self.slots):
            self.positions[i].stream = branch(stream, POSITIONS + i)
        return Lists.start(self, stream)

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1 nogil:
        cdef Position* position
        cdef Py_ssize_t i, arm
        cdef double regret = 0
        cdef bint seen, told
        for i in range(n):
            position, arm = &self.positions[i], arms[i]
            regret += position.weight * (position.best_mean - self.means[arm])
            outcome.best_pulls += self.means[arm] >= self.least_best
            seen = told = uniform(&position.stream) < position.weight
            self.rewards[i] = 0
            if seen:
                pull(self, arm, &self.rewards[i])
            if self.zeros_hide:
                told = (self.rewards[i] != 0) | (self.untold[arm] + position.weight > 0.5)
                self.untold[arm] += position.weight - told
            if told:
                observe(self, outcome, arm, self.rewards[i])
        outcome.pulls, outcome.regret = <int>n, regret if regret > self.rounding else 0
        return 0
