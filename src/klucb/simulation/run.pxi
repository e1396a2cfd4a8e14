# One run of one policy on one bandit.


def grow(policy, n_arms):
    """Give a built-in policy unplayed arms, up to this many."""
    agent_of(policy).grow(n_arms)


def set_time(policy, double t):
    """Make a built-in policy's t this, in place of 1 plus its total count."""
    agent_of(policy).set_time(t)


cdef class Run:
    """Plays round by round, and fills in one row of the records as it goes."""

    cdef readonly int64_t time
    cdef readonly Py_ssize_t answer
    cdef public Log log
    cdef Agent agent
    cdef World world
    cdef int64_t horizon
    cdef Py_ssize_t batch
    cdef double until, tolerance  # `until` is 0 for never
    cdef Py_ssize_t* chosen

    cdef int64_t delay
    cdef Source delays  # if they are random
    cdef Stream delay_stream
    cdef Pending pending

    cdef tuple owners  # of the arrays below
    cdef const int64_t* times  # the rounds that are still to be recorded
    cdef double* regret
    cdef double* best_share
    cdef int64_t* pulls
    cdef int64_t all_pulls, best_pulls
    cdef double regret_now
    cdef double regret_since  # the last record; kept apart, so that it rounds less

    def __init__(self, Agent agent, World world, plan, uint64_t number, records, Py_ssize_t row):
        self.agent, self.world, self.answer = agent, world, -1
        self.horizon, self.batch = plan.horizon, plan.batch
        self.until, self.tolerance = plan.until or 0, plan.tolerance
        reserve(&self.chosen, world.slots or min(self.batch, self.horizon))

        self.owners = times, regret, best_share, pulls = (
            plan.times, records.regret, records.best_share, records.pulls
        )
        self.times, self.pulls = <int64_t*>row_of(times, 0), <int64_t*>row_of(pulls, row)
        self.regret = <double*>row_of(regret, row)
        self.best_share = <double*>row_of(best_share, row)

        position, key = plan.seeds.root
        stream = branch(Stream(position, key), number)
        world.start(stream)
        if isinstance(plan.delay, int):
            self.delay = plan.delay
        else:
            self.delays = (<Source?>plan.delay.source()).for_run()
            self.delay_stream = branch(stream, DELAYS)

    def __dealloc__(self):
        release(self.chosen)
        release(self.pending.heap)

    @property
    def left(self):
        """The rounds that are still to be played, at most."""
        return 0 if self.answer >= 0 else self.horizon - self.time

    def advance(self, int64_t rounds):
        """Play at least this many more rounds, in whole batches, or until the run ends."""
        cdef int64_t end = min(self.time + rounds, self.horizon)
        if self.agent.calls_python or self.world.calls_python:
            self.play(end)
        else:
            with nogil:
                self.play(end)

    def simple_regret(self, means, counts):
        """What the answer loses, or else the arm that looks best by these numbers."""
        if self.answer >= 0:
            means = counts = np.arange(self.world.n_arms) == self.answer
        means, counts = as_vector(means, "means"), as_vector(counts, "counts")
        if not len(means) == len(counts) == self.world.n_arms:
            raise ValueError("a policy's means and counts must have a number for each arm")
        return self.world.simple_regret(self.time - 1, means, counts)

    cdef int play(self, int64_t end) except -1 nogil:
        # A batch of lists, or of choices among candidates, is chosen a round at a time.
        cdef bint at_once = self.batch > 1 and not (self.world.slots or self.world.has_candidates)
        # Once a batch is chosen, only a log can tell whether its rewards wait for its end.
        cdef bint waits = self.delay or self.delays is not None or (
            self.batch > 1 and not (at_once and self.log is None)
        )
        cdef Py_ssize_t i, n, size
        while self.time < end and self.answer < 0:
            size = min(self.batch, self.horizon - self.time)
            if at_once:
                self.agent.batch(size, self.chosen)
            for i in range(size):
                if at_once:
                    play_round(self, self.chosen + i, 1, waits)
                else:
                    n = self.world.ask(self.agent, self.time, self.chosen)
                    play_round(self, self.chosen, n, waits)
            while is_due(&self.pending, self.time):
                tell(self, pop(&self.pending))
            if self.until:
                stop_if_answered(self)
        return 0


cdef inline int play_round(
    Run self, const Py_ssize_t* arms, Py_ssize_t n, bint waits
) except -1 nogil:
    cdef Played outcome = Played(0, 0, 0, 0)
    cdef int i
    self.world.play(self.time, arms, n, &outcome)
    if self.log is not None:
        self.log.played(self.time, arms, n, self.world.rewards, outcome.pulls)
    for i in range(outcome.pulls):
        self.pulls[arms[i]] += 1
    self.all_pulls += outcome.pulls
    self.best_pulls += outcome.best_pulls
    self.regret_since += outcome.regret
    pass_rounds(self, 1)
    if not waits:
        for i in range(outcome.observations):
            tell(self, self.world.observations[i])
        return 0
    cdef double delay = self.delay
    if self.delays is not None:
        self.delays.draw(0, &self.delay_stream, &delay, 1)
    cdef double due = self.time + ceil(delay)
    if due <= self.horizon:
        for i in range(outcome.observations):
            push(&self.pending, <int64_t>due, self.world.observations[i])
    return 0


cdef inline int tell(Run self, Observation observation) except -1 nogil:
    if self.log is not None:
        self.log.told(self.time, observation.arm, observation.reward)
    if observation.adds_to_t:
        return self.agent.record(observation.arm, observation.reward, 1)
    cdef double t = self.agent.time()
    self.agent.record(observation.arm, observation.reward, 1)
    cdef double later = self.agent.time()
    self.agent.set_time(later - 1 if self.agent.discounts else min(later, t))
    return 0


cdef int stop_if_answered(Run self) except -1 nogil:
    self.answer = self.agent.answer(self.until, self.tolerance)
    if self.answer >= 0 and self.time < self.horizon:
        while self.times[0] < self.horizon:
            write_record(self)
        write_record(self)
    return 0


cdef inline void pass_rounds(Run self, int64_t n) noexcept nogil:
    """These rounds must not go past a record."""
    self.time += n
    if self.time == self.times[0]:
        write_record(self)


cdef void write_record(Run self) noexcept nogil:
    self.regret_now += self.regret_since
    self.regret[0], self.regret_since = self.regret_now, 0
    self.best_share[0] = <double>self.best_pulls / self.all_pulls if self.all_pulls else NAN
    self.times += 1
    self.regret += 1
    self.best_share += 1


cdef inline char* row_of(cnp.ndarray table, Py_ssize_t row) noexcept:
    return cnp.PyArray_BYTES(table) + row * cnp.PyArray_STRIDE(table, 0)


def advance_together(list runs, int64_t rounds, prepare):
    """Advance the runs side by side, calling `prepare()` before each round."""
    cdef Run run
    cdef bint going
    for _ in range(rounds):
        prepare()
        going = False
        for run in runs:
            run.play(min(run.time + 1, run.horizon))
            going |= run.time < run.horizon and run.answer < 0
        if not going:
            return
