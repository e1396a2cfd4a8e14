# A run that takes consecutive pulls of one arm, a streak, in one step.
#
# The n-th pull of an arm gives the same reward whenever it is drawn. So a pull is counted when it
# is chosen, and its reward is drawn only when it falls due, together with the rest of its streak.
# The policy learns and chooses just as in a plain `Run`. Where arms change, the rewards are drawn
# for the rounds that the streak would take, and those that it does not take are put back.

cdef enum:
    LONGEST_LOOK = 1024  # rewards of one arm that are drawn ahead
    ALL_LOOKS = 1 << 20  # and of all arms, unless that leaves an arm fewer than 16


cdef struct Streak:
    Py_ssize_t arm
    int64_t pulls


# An arm's rewards that are drawn, but not yet given.
cdef struct Look:
    const double* coming
    Py_ssize_t left


def new_run(policy, World world, plan, uint64_t number, records, Py_ssize_t row):
    """A run of a built-in policy or a PythonAgent, which nobody else may hold."""
    cdef Agent agent = policy if isinstance(policy, Agent) else agent_of(policy)
    kind = FastForward if can_fast_forward(agent, world, plan) else Run
    return kind(agent, world, plan, number, records, row)


cdef bint can_fast_forward(Agent agent, World world, plan) except -1:
    if agent.calls_python or type(world) is not Arms or not isinstance(plan.delay, int):
        return False
    # Arms that change may give another reward later.
    return not (plan.until or (<Arms>world).n_changes and (plan.delay or plan.batch > 1))


cdef inline int64_t next_change(Arms arms, Py_ssize_t skipped) noexcept nogil:
    return arms.changes[skipped] if skipped < arms.n_changes else INT64_MAX


@cython.final
@cython.internal
cdef class FastForward(Run):
    cdef Arms arms
    cdef bint whole  # the rewards are small counts
    cdef int64_t drawn  # the rounds whose rewards have been given
    cdef Streak* streaks  # the other rounds are those from `first` up to `last`
    cdef Py_ssize_t first, last
    cdef Look* looks
    cdef double* ahead  # `room` rewards for each arm's look
    cdef Py_ssize_t room
    cdef double[LONGEST_LOOK] at_hand  # rewards that no look keeps
    cdef Stream before  # their arm's, before it drew them
    cdef int64_t stayed  # the rounds for which the latest arm has been pulled

    def __init__(self, *arguments):
        Run.__init__(self, *arguments)
        self.arms, self.last = self.world, -1
        self.whole = isinstance(self.arms.source, (Coins, Counts))
        self.room = min(max(ALL_LOOKS // self.arms.n_arms, 16), <Py_ssize_t>LONGEST_LOOK)
        extend(&self.looks, self.arms.n_arms)

    def __dealloc__(self):
        release(self.streaks)
        release(self.looks)
        release(self.ahead)

    cdef int play(self, int64_t end) except -1 nogil:
        while self.time < end:
            if self.batch > 1:
                self.learn_all_due()
                self.choose_batch(min(self.batch, self.horizon - self.time))
            elif self.time > self.delay:
                self.learn_and_choose(min(end, self.times[0]) - self.time)
            else:
                self.count(self.agent.choose(), 1)
        if self.time == self.horizon:
            self.learn_all_due()
            if self.log is not None:
                self.log_the_rest()
        return 0

    cdef inline int learn_and_choose(self, int64_t most) except -1 nogil:
        """Play up to so many rounds, before each of which one reward falls due."""
        cdef Streak due = self.streaks[self.first]
        cdef Py_ssize_t choice = due.arm
        cdef const double* rewards
        # The latest streak grows for as long as the policy stays with its arm.
        most = self.look_ahead(most if self.first == self.last else min(most, due.pulls), &rewards)
        cdef int64_t n = self.agent.fast_forward(&choice, rewards, most, self.whole)
        if self.log is not None:
            self.log_rewards(rewards, n, self.time, 1)
        if n < most and rewards == self.at_hand:  # put back the rest, by drawing the others again
            self.arms.streams[due.arm] = self.before
            self.draw_at_hand(due.arm, n)
        if choice == due.arm:
            self.count(choice, n)
        else:
            if n > 1:
                self.count(due.arm, n - 1)
            self.count(choice, 1)
        self.use_up(rewards, n)
        return 0

    cdef int choose_batch(self, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t start = 0, stop, most
        self.agent.batch(size, self.chosen)
        while start < size:
            stop, most = start + 1, min(size, start + self.times[0] - self.time)
            while stop < most and self.chosen[stop] == self.chosen[start]:
                stop += 1
            self.count(self.chosen[start], stop - start)
            start = stop
        return 0

    cdef int learn_all_due(self) except -1 nogil:
        cdef const double* rewards
        cdef Streak due
        cdef int64_t n
        while self.drawn < self.time - self.delay:
            due = self.streaks[self.first]
            n = self.look_ahead(min(due.pulls, self.time - self.delay - self.drawn), &rewards)
            self.agent.record_run(due.arm, rewards, n, self.whole)
            if self.log is not None:
                self.log_rewards(rewards, n, self.time, 0)
            self.use_up(rewards, n)
        return 0

    cdef inline int count(self, Py_ssize_t arm, int64_t n) except -1 nogil:
        """Account for n pulls, which do not go past a record."""
        cdef int64_t stop, time = self.time, end = self.time + n
        cdef double gap
        while time < end:
            gap = gap_at(self.arms, time, arm)
            stop = min(end, next_change(self.arms, 0))
            self.best_pulls += (stop - time) * (gap == 0)
            if gap > 0:
                for _ in range(stop - time):  # one by one, so that it rounds as single pulls do
                    self.regret_since += gap
            time = stop
        self.pulls[arm] += n
        self.all_pulls += n
        pass_rounds(self, n)
        if self.last < self.first or self.streaks[self.last].arm != arm:
            self.start_streak(arm)
        self.streaks[self.last].pulls += n
        self.stayed += n
        return 0

    cdef inline int start_streak(self, Py_ssize_t arm) except -1 nogil:
        cdef Py_ssize_t kept = self.last + 1 - self.first
        if self.first >= kept + 64:  # they now fit in the room that the used ones left
            memcpy(self.streaks, self.streaks + self.first, kept * sizeof(Streak))
            self.first, self.last = 0, kept - 1
        self.last += 1
        reserve(&self.streaks, self.last + 1)
        self.streaks[self.last], self.stayed = Streak(arm, 0), 0
        return 0

    cdef inline int64_t look_ahead(self, int64_t most, const double** rewards) except -1 nogil:
        """Point at up to `most` coming rewards of the first streak's arm, and give how many."""
        cdef Py_ssize_t arm = self.streaks[self.first].arm
        cdef Look* look = &self.looks[arm]
        # Among many arms, few need room for a look. Where arms change, a reward depends on its
        # round, so none can be kept for a later streak.
        if look.left == 0 and (self.pulls[arm] < 16 or self.arms.n_changes):
            most = min(most, 1 + self.stayed // 8, LONGEST_LOOK) if self.arms.n_changes else 1
            self.before, rewards[0] = self.arms.streams[arm], self.at_hand
            self.draw_at_hand(arm, most)
            return most
        if look.left == 0:
            self.draw_look(arm)
        rewards[0] = look.coming
        return min(most, look.left)

    cdef int draw_look(self, Py_ssize_t arm) except -1 nogil:
        reserve(&self.ahead, self.arms.n_arms * self.room)
        cdef double* room = self.ahead + arm * self.room
        cdef int n = <int>min(16 + self.pulls[arm] // 8, self.room)
        n = self.arms.source.draw(self.arms.row + arm, &self.arms.streams[arm], room, n)
        self.looks[arm] = Look(room, n)
        return 0

    cdef inline int draw_at_hand(self, Py_ssize_t arm, int64_t n) except -1 nogil:
        """Draw what the arm would give in the next n rounds that have no reward yet."""
        cdef int64_t stop, start = 0
        cdef Py_ssize_t piece = 0
        while start < n:
            stop = min(n, next_change(self.arms, piece) - self.drawn)
            self.arms.source.draw(
                self.arms.row + piece * self.arms.n_arms + arm, &self.arms.streams[arm],
                self.at_hand + start, <int>(stop - start),
            )
            start, piece = stop, piece + 1
        return 0

    cdef inline void use_up(self, const double* rewards, int64_t n) noexcept nogil:
        """Be done with the first n of the rewards that `look_ahead` gave."""
        cdef Streak* due = &self.streaks[self.first]
        if rewards != self.at_hand:
            self.looks[due.arm].coming += n
            self.looks[due.arm].left -= n
        due.pulls -= n
        self.first += due.pulls == 0
        self.drawn += n

    cdef int log_rewards(
        self, const double* rewards, int64_t n, int64_t arrival, int spacing
    ) except -1 nogil:
        """Log the first streak's next rewards. They arrive from then on, or with 0 never."""
        cdef Py_ssize_t i, arm = self.streaks[self.first].arm
        for i in range(n):
            self.log.played(self.drawn + i, &arm, 1, rewards + i, 1)
            if arrival:
                self.log.told(arrival + i * spacing, arm, rewards[i])
        return 0

    cdef int log_the_rest(self) except -1 nogil:
        cdef const double* rewards
        cdef int64_t n
        while self.drawn < self.time:
            n = self.look_ahead(self.streaks[self.first].pulls, &rewards)
            self.log_rewards(rewards, n, 0, 0)
            self.use_up(rewards, n)
        return 0
