# Skipping the choices of a simulation in which the leader is safe (docs/searches.md).
#
# A search proves a lead, in terms of the smoothed statistics. While it lasts, rewards are only
# added up. An index stays the best whatever else is asked meanwhile, so plain choices and batches
# use its lead too. A randomised rule's lead is a draw, and counts only inside `play_ahead`.

cdef enum:
    FIRST_LEAD = 512  # before so many pulls, no choice stands for long enough to repay the asking


cdef inline void drop_lead(SafeRounds* safe) noexcept nogil:
    safe.rounds, safe.due = 0, False


cdef inline bint may_choose_ahead(Player self) noexcept nogil:
    return self.rule.is_index and not self.forgets


cdef inline bint keeps_lead(Player self, Py_ssize_t arm) noexcept nogil:
    """Whether a lead outlasts a pull of this arm, even with no choice in between."""
    return self.safe.rounds > 0 and arm == self.safe.arm and may_choose_ahead(self)


cdef inline bint allows_leads(Player self) noexcept nogil:
    """Whether the choice is the search's alone, and a pull changes only its own arm's sums.

    Counts stay exact up to 1e15.
    """
    cdef const Table* table = self.table
    if self.forgets:
        if self.state.apart or self.forced(EVERY_ARM, 0) != NOBODY:
            return False
    elif table.pulls < FIRST_LEAD or self.state.apart and self.state.minds_zeros:
        return False
    return self.rule.model.by_mean and table.n_unplayed == 0 and table.pulls <= 1e15


cdef inline bint is_whole(double count) noexcept nogil:
    return count == <long long>count


cdef inline int choose_ahead(Player self, Stream* stream) except -1 nogil:
    """Leave a choice in `safe`, with the rounds for which it stands."""
    cdef SafeRounds* safe = &self.safe
    review(self.state)
    if not allows_leads(self):
        drop_lead(safe)
        safe.arm = self.select(NULL, 0)
        return 0
    list_all(self.chooser)
    self.chooser.search.fast_forward(self.chooser.listed, stream, safe)
    if safe.rounds == 0:
        return 0
    # An index must see the same bits as after single pulls, which takes whole counts.
    cdef const Table* observed = self.state.observed.table
    if self.rule.is_index and not (
        is_whole(observed.arms[safe.arm].count) and is_whole(observed.pulls)
    ):
        drop_lead(safe)
        return 0
    if self.state.fits and safe.rounds > self.state.smoother.schedule.wait:
        safe.rounds, safe.due = <int64_t>ceil(self.state.smoother.schedule.wait), False
    self.line = LeastTotal(safe.least_mean, 0)
    if self.table.prior.weight and not allow_for_prior(self):
        drop_lead(safe)
    return 0


cdef bint allow_for_prior(Player self) noexcept nogil:
    """Put a lead's least mean in terms of the observed sums. Tells whether there is a lead then.

    Under a guard the arm must also stay spared, so that its prior does not change. Both bounds on
    its total are convex in the count, so the line through the higher of their ends covers them.
    """
    cdef const PriorState* prior = &self.table.prior
    cdef const Arm* entry = &self.state.observed.table.arms[self.safe.arm]
    cdef Pulls added = prior_for(prior, entry.count, entry.total)
    cdef double least_mean = self.safe.least_mean, rounds = self.safe.rounds
    cdef double first = least_mean * (entry.count + added.weight) - added.weight * added.mean
    cdef double last = first + least_mean * rounds
    if prior.patience:
        if not is_spared(prior, entry.count, entry.total):
            return False
        first = max(first, least_spared_total(prior, entry.count))
        last = max(last, least_spared_total(prior, entry.count + rounds))
    cdef double slope = (last - first) / rounds
    cdef double margin = 1e-14 * (fabs(first) + fabs(last) + fabs(added.weight * added.mean))
    self.line = LeastTotal(
        slope, first - slope * entry.count + margin + 1e-14 * fabs(slope) * entry.count
    )
    return True


cdef inline int64_t play_ahead(
    Player self, Py_ssize_t* arm, const double* rewards, int64_t n, bint whole
) except -1 nogil:
    cdef SafeRounds* safe = &self.safe
    cdef Py_ssize_t pulled = arm[0]
    cdef int64_t taken = 0
    if safe.arm != pulled:
        drop_lead(safe)
    while True:
        if safe.rounds and not self.forgets:
            taken += follow_lead(self, rewards + taken, n - taken, whole)
        else:
            learn(self.state, pulled, rewards[taken], 1)
            taken += 1
            if safe.rounds:
                count_down(self)
        if safe.rounds == 0:
            choose_ahead(self, &self.stream)
        if taken == n or safe.arm != pulled:
            arm[0] = safe.arm
            return taken


cdef inline void count_down(Player self) noexcept nogil:
    """After a pull under forgetting, which can change any arm."""
    cdef SafeRounds* safe = &self.safe
    safe.rounds -= 1
    if not (
        allows_leads(self)
        and stands(self.table, safe.arm, safe.least_mean, safe.least_scale)
    ):
        drop_lead(safe)


cdef bint batch_ahead(Player self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
    """Give a whole batch to the leader, if its lead outlasts that many virtual pulls."""
    cdef Stream stream = self.stream  # a lead involves no tie, and so draws nothing
    cdef Py_ssize_t i
    if not may_choose_ahead(self):
        return False
    if self.safe.rounds < size:
        drop_lead(&self.safe)
        review(self.state)
        if allows_leads(self) and not self.calls_python:
            choose_ahead(self, &stream)
        if self.safe.rounds < size:
            return False
    for i in range(size):  # a lead is no longer than the count, so the mean is never doubted
        arms[i] = self.safe.arm
    return True


cdef struct Sums:
    double count
    double total
    LeastTotal least  # total


cdef inline int64_t follow_lead(
    Player self, const double* rewards, int64_t n, bint whole
) noexcept nogil:
    """Record up to n rewards of the leader, for as long as it leads. Gives how many."""
    cdef SafeRounds* safe = &self.safe
    cdef Table* observed = self.state.observed.table
    cdef const Arm* entry = &observed.arms[safe.arm]
    cdef Sums sums = Sums(entry.count, entry.total, self.line)
    n = min(n, safe.rounds)
    n = add_counts(&sums, rewards, n) if whole and n > 8 else add_rewards(&sums, rewards, n)
    assign(observed, safe.arm, sums.count, sums.total)
    count_changes(self.state, n)
    safe.rounds -= n
    if not stays_ahead(&sums):
        drop_lead(safe)
    return n


cdef inline bint stays_ahead(const Sums* sums) noexcept nogil:
    return sums.total >= sums.least.slope * sums.count + sums.least.offset


cdef inline int64_t add_rewards(Sums* sums, const double* rewards, int64_t n) noexcept nogil:
    """Add up to n rewards, one by one, and give how many."""
    cdef Sums now = sums[0]  # a copy can stay in registers
    cdef int64_t taken = 0
    while taken < n:
        now.total += rewards[taken]
        taken += 1
        now.count = sums.count + taken
        if not stays_ahead(&now):
            break
    sums[0] = now
    return taken


cdef inline int64_t add_counts(Sums* sums, const double* rewards, int64_t n) noexcept nogil:
    """The same for rewards that are small counts, which add up alike in any order.

    While the lead would survive a stretch of zeros, that stretch is only summed.
    """
    cdef double[8] lanes
    cdef int64_t block, lane, size, taken = 0
    if not (0 <= sums.total < 1e15 and is_whole(sums.total)):
        return add_rewards(sums, rewards, n)
    while True:
        size = n - taken
        if sums.total < sums.least.slope * (sums.count + size) + sums.least.offset:
            size = <int64_t>((sums.total - sums.least.offset) / sums.least.slope - sums.count) - 1
        if size < 8 or not stays_ahead(sums):
            return taken + add_rewards(sums, rewards + taken, min(n - taken, 32))
        for lane in range(8):
            lanes[lane] = 0
        for block in range(size // 8):
            for lane in range(8):
                lanes[lane] += rewards[taken + 8 * block + lane]
        for lane in range(8):
            sums.total += lanes[lane]
        size -= size % 8
        taken += size
        sums.count += size
