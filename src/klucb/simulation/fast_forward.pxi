# A run that takes consecutive pulls of one arm, a streak, in one step.
#
# The n-th pull of an arm gives the same reward whenever it is drawn. So a pull is counted when it
# is chosen, and its reward is drawn only when it falls due, together with the rest of its streak.
# The policy learns and chooses just as in a plain `Run`.

cdef enum:
    LONGEST_LOOK = 1024  # rewards of one arm that are drawn ahead
    ALL_LOOKS = 1 << 20  # and of all arms, unless that leaves an arm fewer than 16


cdef struct Streak:
    Py_ssize_t arm
    int64_t pulls


cdef bint can_fast_forward(Agent agent, World world, plan) except -1:
    if agent.calls_python or type(world) is not Arms or not isinstance(plan.delay, int):
        return False
    # Arms that change may give another reward later.
    return not (plan.until or (<Arms>world).n_changes and (plan.delay or plan.batch > 1))


@cython.final
@cython.internal
cdef class FastForward(Run):
    cdef Arms arms
    cdef bint whole  # the rewards are small counts
    cdef int64_t drawn  # the rounds whose rewards have been drawn
    cdef Streak* streaks  # the other rounds are those from `first` up to `last`
    cdef Py_ssize_t first, last
    cdef double single  # a coming reward that was drawn alone
    cdef Py_ssize_t room  # for each arm's rewards that are drawn ahead
    cdef double* looks
    cdef Stream* look_starts  # each arm's stream before it drew them
    cdef bint has_looked  # since the arms last changed

    def __init__(self, *arguments):
        Run.__init__(self, *arguments)
        self.arms, self.last = self.world, -1
        self.whole = self.arms.source.gives_counts
        self.room = min(max(ALL_LOOKS // self.arms.n_arms, 16), <Py_ssize_t>LONGEST_LOOK)

    def __dealloc__(self):
        release(self.streaks)
        release(self.looks)
        release(self.look_starts)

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
        cdef Py_ssize_t choice = due.arm, row = self.arms.row
        cdef const double* rewards
        most = min(most, max(self.until_change(), 1))
        # The latest streak grows for as long as the policy stays with its arm.
        most = self.look_ahead(most if self.first == self.last else min(most, due.pulls), &rewards)
        cdef int64_t n = self.agent.fast_forward(&choice, rewards, most, self.whole)
        if self.log is not None:
            self.log_rewards(rewards, n, self.time, 1)
        if choice == due.arm:
            self.count(choice, n)
        else:
            if n > 1:
                self.count(due.arm, n - 1)
            self.count(choice, 1)
        self.use_up(rewards, n)
        if row != self.arms.row and self.has_looked:
            self.put_back(row)
        return 0

    cdef inline int64_t until_change(self) noexcept nogil:
        return self.arms.changes[0] - self.time if self.arms.n_changes else INT64_MAX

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
        """Account for n pulls, which do not go past a record or a change."""
        cdef double gap = gap_at(self.arms, self.time, arm)
        self.pulls[arm] += n
        self.all_pulls += n
        self.best_pulls += n * (gap == 0)
        if gap > 0:
            for _ in range(n):  # one by one, so that it rounds as single pulls do
                self.regret_since += gap
        pass_rounds(self, n)
        if self.last < self.first or self.streaks[self.last].arm != arm:
            self.start_streak(arm)
        self.streaks[self.last].pulls += n
        return 0

    cdef inline int start_streak(self, Py_ssize_t arm) except -1 nogil:
        cdef Py_ssize_t kept = self.last + 1 - self.first
        if self.first >= kept + 64:  # they now fit in the room that the used ones left
            memcpy(self.streaks, self.streaks + self.first, kept * sizeof(Streak))
            self.first, self.last = 0, kept - 1
        self.last += 1
        reserve(&self.streaks, self.last + 1)
        self.streaks[self.last] = Streak(arm, 0)
        return 0

    cdef inline int64_t look_ahead(self, int64_t most, const double** rewards) except -1 nogil:
        """Point at up to `most` coming rewards of the first streak's arm, and give how many."""
        cdef Py_ssize_t arm = self.streaks[self.first].arm
        cdef Cursor* cursor = &self.arms.cursors[arm]
        if cursor.left == 0:
            # Among many arms, few need any room; and a change must not come too soon to repay it.
            if self.pulls[arm] < 16 or self.until_change() < 64 + self.arms.n_arms:
                self.single, rewards[0] = pull(self.arms, arm), &self.single
                return 1
            self.draw_ahead(arm, cursor)
        rewards[0] = cursor.coming
        return min(most, cursor.left)

    cdef int draw_ahead(self, Py_ssize_t arm, Cursor* cursor) except -1 nogil:
        reserve(&self.looks, self.arms.n_arms * self.room)
        reserve(&self.look_starts, self.arms.n_arms)
        self.look_starts[arm], self.has_looked = cursor.stream, True
        cdef int64_t n = min(16 + self.pulls[arm] // 8, self.room, self.until_change())
        return self.arms.source.draw_ahead(
            self.arms.row + arm, cursor, self.looks + arm * self.room, n
        )

    cdef int put_back(self, Py_ssize_t row) except -1 nogil:
        """Undo the draws from this piece that nobody took, by drawing the others again."""
        cdef Cursor* cursor
        cdef double* look
        cdef Py_ssize_t arm
        for arm in range(self.arms.n_arms):
            cursor, look = &self.arms.cursors[arm], self.looks + arm * self.room
            if cursor.left:
                cursor.stream = self.look_starts[arm]
                self.arms.source.draw_ahead(row + arm, cursor, look, cursor.coming - look)
                cursor.left = 0
        self.has_looked = False
        return 0

    cdef inline void use_up(self, const double* rewards, int64_t n) noexcept nogil:
        """Be done with the first n of the rewards that `look_ahead` gave."""
        cdef Streak* due = &self.streaks[self.first]
        cdef Cursor* cursor = &self.arms.cursors[due.arm]
        if rewards != &self.single:
            cursor.coming += n
            cursor.left -= n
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
