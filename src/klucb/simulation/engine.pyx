"""One run of one policy on one bandit."""

cimport cython
cimport numpy as cnp
from libc.math cimport ceil
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc

from klucb._input.native cimport doubles, integers
from klucb.policies.agent cimport Agent, agent_of
from klucb.simulation.pending cimport Observation, Pending, pop, push
from klucb.simulation.rewards cimport Cursor, Source, next_reward
from klucb.simulation.seeds cimport Seeds, branch
from klucb.simulation.worlds cimport Outcome, World

cnp.import_array()

cdef uint64_t DELAYS = 1ULL << 40  # the branch of a run's stream that no arm has


def grow(policy, n_arms):
    """Give a built-in policy unplayed arms, up to this many."""
    agent_of(policy).grow(n_arms)


def seeded_agent(policy, Seeds seeds, number):
    """The agent of a built-in policy, reseeded for this run."""
    cdef Agent agent = agent_of(policy)
    agent.stream = seeds.for_policy(number)
    return agent


@cython.final
cdef class Run:
    """Plays an agent that nobody else holds, and fills in one row of the records as it goes."""

    cdef readonly int64_t time
    cdef readonly Py_ssize_t answer
    cdef Agent agent
    cdef World world
    cdef list owners  # of the arrays below

    cdef const int64_t* times  # the rounds that are still to be recorded
    cdef int64_t horizon
    cdef Py_ssize_t batch, width  # the rounds of one choice, and the arms of one round
    cdef double until  # 0 for never
    cdef Py_ssize_t* chosen
    cdef double* rewards
    cdef bint takes_leads
    cdef bint direct  # the world is steady and nothing is logged, so its `play` can be skipped
    cdef Py_ssize_t next_arm

    cdef bint delayed
    cdef int64_t delay
    cdef Source delays  # if they are random
    cdef Cursor delay_cursor
    cdef Pending pending

    cdef double* regret
    cdef double* best_share
    cdef int64_t* pulls
    cdef int64_t all_pulls, best_pulls
    cdef double regret_now
    cdef double regret_since  # the last record; kept apart, so that it rounds less
    cdef Py_ssize_t* logged_arms
    cdef double* logged_rewards

    def __init__(self, Agent agent, World world, plan, uint64_t number, records, Py_ssize_t row):
        self.agent, self.world, self.answer = agent, world, -1
        times, regret, best_share = plan.times, records.regret, records.best_share
        self.owners = [times, regret, best_share, records.pulls]
        self.times, self.horizon = <int64_t*>cnp.PyArray_DATA(times), plan.horizon
        self.regret = <double*>row_of(regret, row)
        self.best_share = <double*>row_of(best_share, row)
        self.pulls = <int64_t*>row_of(records.pulls, row)

        self.batch, self.width = plan.batch, max(world.slots, 1)
        self.chosen = <Py_ssize_t*>malloc(
            min(self.batch, self.horizon) * self.width * sizeof(Py_ssize_t)
        )
        self.rewards = <double*>malloc(self.width * sizeof(double))
        if self.chosen == NULL or self.rewards == NULL:
            raise MemoryError(f"no memory for a batch of {self.batch:,} rounds")
        stream = branch((<Seeds?>plan.seeds).root, number)
        world.start(stream)
        if isinstance(plan.delay, int):
            self.delay = plan.delay
        else:
            self.delays = (<Source?>plan.delay.source()).for_run()
            self.delay_cursor.stream = branch(stream, DELAYS)
        self.delayed, self.until = self.delay > 0 or self.delays is not None, plan.until or 0
        self.takes_leads = self.batch == 1 and not (self.delayed or self.until or world.slots)
        self.takes_leads &= not agent.calls_python
        self.direct = world.steady

    def __dealloc__(self):
        free(self.chosen)
        free(self.rewards)
        free(self.pending.heap)

    def log_to(self, arms, rewards):
        """Also write down what each round chose and got."""
        self.owners += [arms, rewards]
        self.direct = False
        self.logged_arms, self.logged_rewards = integers(arms), doubles(rewards)

    @property
    def left(self):
        """The rounds that are still to be played, at most."""
        return 0 if self.answer >= 0 else self.horizon - self.time

    def advance(self, int64_t rounds):
        """Play at least this many more rounds, in whole batches, or until the run ends."""
        if self.agent.calls_python:
            self.play(rounds)
        else:
            with nogil:
                self.play(rounds)

    cdef int play(self, int64_t rounds) except -1 nogil:
        cdef int64_t end = min(self.time + rounds, self.horizon)
        cdef Py_ssize_t i, size
        if self.takes_leads:
            return self.play_promptly(end)
        while self.time < end and self.answer < 0:
            size = min(self.batch, self.horizon - self.time)
            self.choose(size)
            for i in range(size):
                self.play_round(self.chosen + i * self.width)
            self.close_batch()
        return 0

    cdef inline int choose(self, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t i
        if self.world.slots:
            for i in range(size):
                self.agent.rank(NULL, 0, self.width, self.chosen + i * self.width, NULL)
        elif self.batch > 1:
            self.agent.batch(size, self.chosen)
        else:
            self.chosen[0] = self.agent.choose()
        return 0

    cdef inline int play_round(self, const Py_ssize_t* arms) except -1 nogil:
        cdef int i, pulls = 1
        if self.direct:
            self.rewards[0] = self.pull_one(arms[0])
        else:
            pulls = self.pull(arms)
        if not self.delayed:
            for i in range(pulls):
                self.tell(arms[i], self.rewards[i], i)
            return 0
        cdef double due = self.time + (
            self.delay if self.delays is None
            else ceil(next_reward(self.delays, 0, &self.delay_cursor))
        )
        cdef int64_t first = self.all_pulls - pulls
        if due <= self.horizon:
            for i in range(pulls):
                push(
                    &self.pending,
                    Observation(<int64_t>due, first + i, self.rewards[i], <int>arms[i], i),
                )
        return 0

    cdef inline int tell(self, Py_ssize_t arm, double reward, int slot) except -1 nogil:
        """Give the policy a reward. Its t counts lists, so only a first slot may add to that."""
        if slot == 0:
            return self.agent.record(arm, reward, 1)
        cdef double t = self.agent.time()
        self.agent.record(arm, reward, 1)
        cdef double later = self.agent.time()
        self.agent.set_time(later - 1 if self.agent.discounts else min(later, t))
        return 0

    cdef inline int close_batch(self) except -1 nogil:
        """Hand over the rewards that are due, and end the run if the policy has its answer."""
        cdef Observation arrived
        while self.pending.size and self.pending.heap.due <= self.time:
            arrived = pop(&self.pending)
            self.tell(arrived.arm, arrived.reward, arrived.slot)
        if self.until:
            self.answer = self.agent.answer(self.until, 0)
            if self.answer >= 0 and self.time < self.horizon:
                while self.times[0] < self.horizon:
                    self.write_record()
                self.write_record()
        return 0

    cdef int play_promptly(self, int64_t end) except -1 nogil:
        """Play single pulls whose rewards arrive at once, handing the policy its arm's next ones."""
        cdef Py_ssize_t arm
        cdef int64_t n
        cdef double reward
        if self.time == 0:
            self.next_arm = self.agent.choose()
        while self.time < end:
            arm = self.next_arm
            if self.direct and self.pulls[arm] >= 16:  # among many arms, few need a buffer
                n = min(self.look_ahead(arm), end - self.time)
                self.use_up(arm, self.agent.fast_forward(
                    &self.next_arm, self.world.cursors[arm].coming, n, self.world.source.gives_counts
                ))
            else:
                reward = self.pull_one(arm)
                self.agent.fast_forward(&self.next_arm, &reward, 1, False)
        return 0

    cdef inline double pull_one(self, Py_ssize_t arm) except? -1 nogil:
        if self.direct:
            self.count_pulls(arm, 1)
            return next_reward(self.world.source, arm, &self.world.cursors[arm])
        self.pull(&arm)
        return self.rewards[0]

    cdef inline int64_t look_ahead(self, Py_ssize_t arm) except -1 nogil:
        """Have some of the arm's rewards ready. Gives how many, as far as the next record."""
        if self.world.cursors[arm].left == 0:
            self.world.look_ahead(arm, 16 + self.pulls[arm] // 8)
        return min(<int64_t>self.world.cursors[arm].left, self.times[0] - self.time)

    cdef inline void use_up(self, Py_ssize_t arm, int64_t n) noexcept nogil:
        cdef Cursor* cursor = &self.world.cursors[arm]
        cursor.coming += n
        cursor.left -= n
        self.count_pulls(arm, n)

    cdef inline void count_pulls(self, Py_ssize_t arm, int64_t n) noexcept nogil:
        """Account for n rounds of a steady world, which do not pass a record."""
        cdef double gap = self.world.gaps[arm]
        self.pulls[arm] += n
        self.all_pulls += n
        self.best_pulls += n * (gap == 0)
        if gap > 0:
            for _ in range(n):  # one by one, so that it rounds as single pulls do
                self.regret_since += gap
        self.pass_rounds(n)

    cdef inline int pull(self, const Py_ssize_t* arms) except -1 nogil:
        """Play one round in the world, and give how many of the arms gave a reward."""
        cdef Outcome outcome
        cdef Py_ssize_t i
        self.world.play(self.time, arms, self.rewards, &outcome)
        for i in range(outcome.pulls):
            self.pulls[arms[i]] += 1
        self.all_pulls += outcome.pulls
        self.best_pulls += outcome.best_pulls
        self.regret_since += outcome.regret
        if self.logged_arms != NULL:
            for i in range(self.width):
                self.logged_arms[self.time * self.width + i] = arms[i]
            for i in range(outcome.pulls):
                self.logged_rewards[self.time * self.width + i] = self.rewards[i]
        self.pass_rounds(1)
        return outcome.pulls

    cdef inline void pass_rounds(self, int64_t n) noexcept nogil:
        self.time += n
        if self.time == self.times[0]:
            self.write_record()

    cdef void write_record(self) noexcept nogil:
        self.regret_now += self.regret_since
        self.regret[0], self.regret_since = self.regret_now, 0
        self.best_share[0] = <double>self.best_pulls / self.all_pulls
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
            run.play(1)
            going |= run.time < run.horizon and run.answer < 0
        if not going:
            return
