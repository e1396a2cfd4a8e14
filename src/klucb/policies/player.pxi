# A policy's parts put together: the engine, on observations of its own.


@cython.final
@cython.internal
cdef class Player(Agent):
    """agent.pyx says what the methods do. A list of candidates is NULL for all arms."""

    cdef ArmState state
    cdef Engine engine
    cdef Chooser chooser  # these three are the engine's, for all arms
    cdef Rule rule
    cdef Table* table
    cdef SafeRounds safe
    cdef LeastTotal line  # the leader's observed total must stay above it
    cdef Player spare  # an idle copy, for the next call that runs the user's code
    cdef StoppingRule stopping  # once an answer has been asked for

    def __cinit__(self, ArmState state not None, type kind not None, dict settings not None):
        self.state, self.engine = state, Engine(state.smoothed, state.smoother, kind, settings)
        self.engine.draw_from(&self.stream)
        self.chooser = self.engine.all
        self.rule, self.table = self.chooser.rule, self.chooser.table
        self.rule.join(state)
        self.family, self.calls_python = state.smoothed.family, self.rule.calls_python
        self.forgets, self.discounts = state.forgets, state.forgets and state.forgetter.fading > 0
        self.grow(0)

    cdef Py_ssize_t size(self) noexcept nogil:
        return self.table.n_arms

    cdef Player blank(self):
        """The same rule, family, prior and forgetting, with no arms."""
        return Player(self.state.blank(), type(self.rule), self.rule.settings())

    cdef int copy_from(self, Player other, bint for_choosing) except -1:
        """Turn a blank, or an earlier copy, into an exact copy. This runs no Python code."""
        self.grow(other.table.n_arms)
        self.stream, self.seeded = other.stream, other.seeded
        return self.state.copy_from(other.state, for_choosing)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        if n_arms > MOST_ARMS:
            raise ValueError(f"a policy holds at most {<int>MOST_ARMS:,} arms")
        n_arms = max(n_arms, self.table.n_arms)
        drop_lead(&self.safe)
        self.chooser.grow(n_arms)
        return self.state.grow(n_arms)

    cdef Ranker ranker(self, object shown, object scored):
        cdef Ranker ranker = ColumnRanker(self, shown, scored)
        ranker.stream = self.stream if self.seeded else new_stream(None)
        return ranker

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        if weight == 1 and keeps_lead(self, arm):
            follow_lead(self, &reward, 1, False)
            return 0
        drop_lead(&self.safe)
        return learn(self.state, arm, reward, weight)

    cdef int record_run(
        self, Py_ssize_t arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil:
        cdef int64_t taken = 0
        while taken < n and keeps_lead(self, arm):
            taken += follow_lead(self, rewards + taken, n - taken, whole)
        return Agent.record_run(self, arm, rewards + taken, n - taken, whole)

    cdef double time(self) noexcept nogil:
        return 1 + self.state.observed.table.pulls

    cdef void set_time(self, double t) noexcept nogil:
        drop_lead(&self.safe)
        self.state.observed.table.pulls = t - 1

    cdef double read(self, double* counts, double* means) except -1 nogil:
        cdef Py_ssize_t arm
        review(self.state)
        for arm in range(self.table.n_arms):
            counts[arm] = count_of(self.table, arm)
            means[arm] = self.table.arms[arm].mean if counts[arm] else NAN
        return 1 + self.table.pulls

    cdef Py_ssize_t answer(self, double confidence, double tolerance) except -2 nogil:
        if self.stopping is None or self.stopping.comparison.model is not self.state.observed:
            with gil:
                self.state.check_stationary()
                self.stopping = StoppingRule(self.state.observed, confidence, tolerance)
        return self.stopping.answer()

    cdef int choose(self) except -1 nogil:
        if not may_choose_ahead(self):
            return self.select(NULL, 0)
        if self.safe.rounds == 0:
            choose_ahead(self, &self.stream)
        return <int>self.safe.arm

    cdef int64_t fast_forward(
        self, Py_ssize_t* arm, const double* rewards, int64_t n, bint whole
    ) except -1 nogil:
        return play_ahead(self, arm, rewards, n, whole)

    cdef inline Py_ssize_t list(self, const Py_ssize_t* candidates, Py_ssize_t n) except -2 nogil:
        """Bring the table up to date, and list the candidates. Gives how many, or EVERY_ARM."""
        review(self.state)
        return self.chooser.list(candidates, n)

    cdef inline int forced(self, Py_ssize_t n, Py_ssize_t ahead) noexcept nogil:
        """The listed arm that forgetting must explore so many rounds from now, or NOBODY."""
        if not self.state.explores:
            return NOBODY
        cdef Py_ssize_t arm = self.state.forgetter.forced(self.state.observed, ahead)
        if arm < 0 or n != EVERY_ARM and self.table.arms[arm].stamp != self.table.stamp:
            return NOBODY
        return <int>arm

    cdef int select(self, const Py_ssize_t* candidates, Py_ssize_t n) except -1 nogil:
        cdef double propensity
        cdef Py_ssize_t arm
        n = self.list(candidates, n)
        if not self.engine.pools(n):
            return pick(self.chooser, n, self.forced(n, 0), &propensity)
        self.engine.rank(n, self.forced(n, 0), 1, &arm, NULL)
        return <int>arm

    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil:
        n = self.list(candidates, n)
        return self.engine.rank(n, self.forced(n, 0), k, arms, propensities)

    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        if batch_ahead(self, size, arms):
            return 0
        self.chooser.search.interruptible = True
        try:
            self.select_many(NULL, 0, size, arms)
        finally:
            self.chooser.search.interruptible = False
        return 0

    cdef Py_ssize_t select_many(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
    ) except -1 nogil:
        cdef Py_ssize_t i
        n = self.list(candidates, n)
        self.engine.select_many(n, size, arms)
        if self.state.explores:
            for i in range(size):
                if self.forced(n, i) != NOBODY:
                    arms[i] = self.forced(n, i)
        return size

    cdef int report(self, const Py_ssize_t* candidates, Py_ssize_t n, double* out) except -1 nogil:
        """Each of n > 0 candidates' propensity if the search knows it, and otherwise its score."""
        cdef Py_ssize_t i, distinct = self.list(candidates, n)
        memcpy(
            out, self.engine.report(distinct, self.forced(distinct, 0)), distinct * sizeof(double)
        )
        cdef double* by_arm = self.chooser.search.scores
        if distinct < n:  # a repeated candidate gets its arm's number each time
            for i in range(distinct):
                by_arm[self.chooser.listed[i]] = out[i]
            for i in range(n):
                out[i] = by_arm[candidates[i]]
        return 0
