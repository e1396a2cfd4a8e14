# Who was assigned to what and when, and what they brought.
#
# A visitor's outcome enters a window's tally when that window ends. A fact that comes later takes
# the visitor out of the tallies again, until the next `settle`. So the work follows the new facts.

from klucb cimport _hash_table as hash_table
from klucb._hash_table cimport HashTable
from klucb.inference.native cimport Tally

cpdef enum:
    INHERITED = 0  # the split of what 0.2.0 stored, which counted calls and not visitors
    MOST_METRICS = 100
    MOST_RECORDS = 50000000  # of visitors, and of rewards

cdef enum:
    MOST_WINDOWS = 8
    LONG_QUEUE = 256


@cython.final
cdef class Visitors:
    """`tallies[window][metric]` has the finished visitors, and `arrivals` all. Nothing locks."""

    cdef HashTable rows, credits
    cdef Agenda agenda
    cdef readonly History history
    cdef Visit* queue  # visits that have yet to enter the rows, from `head` to `tail`
    cdef Py_ssize_t head, tail
    cdef double[MOST_WINDOWS] windows  # in seconds, rising
    cdef int n_windows, n_metrics
    cdef public Py_ssize_t limit
    cdef readonly list tallies
    cdef readonly Tally arrivals
    cdef readonly double count
    cdef readonly uint64_t changes  # to the finished outcomes
    cdef readonly bint is_full

    def __cinit__(self, n_variants, int n_metrics, windows, dict splits):
        if not (0 < len(windows) <= MOST_WINDOWS and 0 < n_metrics <= 1 + MOST_METRICS):
            raise ValueError("too many windows or metrics")
        self.rows = hash_table.empty(sizeof(Visitor))
        self.credits = hash_table.empty(sizeof(Credit))
        self.n_windows, self.n_metrics, self.limit = len(windows), n_metrics, MOST_RECORDS
        for number, window in enumerate(windows):
            self.windows[number] = window
        self.tallies = [[Tally(n_variants, splits) for _ in range(n_metrics)] for _ in windows]
        self.arrivals = Tally(n_variants, splits)

    def __dealloc__(self):
        hash_table.clear(&self.rows)
        hash_table.clear(&self.credits)
        release(self.agenda.heap)
        release(self.queue)

    def __len__(self):
        return self.rows.size

    @property
    def size(self):
        """Of the events that would rebuild the table, in bytes."""
        return self.rows.size * sizeof(Visit) + self.credits.size * sizeof(Reward)

    cdef int add_visit(self, const Visit* visit) except -1:
        cdef Py_ssize_t number = row_for(self, visit.identity)
        if number < 0:
            return 0
        cdef Visitor* visitor = visitor_at(self, number)
        cdef bint is_crowd = visit.kind == CROWD or visit.kind == CROWD_CALL
        cdef uint32_t count = visit.count + is_crowd * visitor.count
        if visit.time < visitor.time:
            withdraw(self, visitor)
            set_count(self, visitor, 0)
            visitor.time, visitor.split, visitor.variant = visit.time, visit.split, visit.variant
            visitor.flags = IS_CROWD * is_crowd
            if number and visitor[-1].finished == 0 and visitor[-1].time <= visitor.time:
                visitor.flags |= IN_LINE
            else:
                schedule(&self.agenda, visitor.time + self.windows[0], number)
        elif is_crowd:
            reopen(self, number, visitor.time)
        else:
            return 0
        return set_count(self, visitor, count)

    cdef int queue_visit(self, const Visit* visit) except -1:
        """For a request, which should not wait while the rows are fetched from memory, or grow."""
        reserve(&self.queue, self.tail + 1)
        self.queue[self.tail] = visit[0]
        self.tail += 1
        return 0

    cdef int empty_queue(self, Py_ssize_t most) except -1:
        for _ in range(min(self.tail - self.head, most)):
            hash_table.prefetch_slot(
                &self.rows, self.queue[min(self.head + 8, self.tail - 1)].identity
            )
            self.add_visit(self.queue + self.head)
            self.head += 1
        if self.head == self.tail:
            release(self.queue)
            self.queue, self.head, self.tail = NULL, 0, 0
        return 0

    cdef bint is_behind(self, double time) noexcept:
        """Whether a window has ended by this time, or the queue is long."""
        return (
            self.tail >= LONG_QUEUE or next_time(&self.agenda) <= time
            or (self.tail and self.queue[self.head].time + self.windows[0] <= time)
        )

    cdef int add_reward(self, const Reward* reward) except -1:
        cdef Py_ssize_t number = row_for(self, reward.identity)
        cdef Py_ssize_t at = hash_table.find(&self.credits, reward.key)
        cdef Credit* credit
        if number < 0 or (at < 0 and not has_room(self, &self.credits)):
            return 0
        cdef Visitor* visitor = visitor_at(self, number)
        if at >= 0 and not replaces(self, visitor, reward, at + 1):
            return 0
        reopen(self, number, reward.time)
        if at < 0:
            at = hash_table.find_or_add(&self.credits, reward.key)
            credit_at(self, at + 1).earlier, visitor.latest = visitor.latest, at + 1
        credit = credit_at(self, at + 1)
        credit.time, credit.value, credit.metric = reward.time, reward.value, reward.metric
        return 0

    cdef double first_time(self, uint64_t identity) noexcept:
        """Infinite if no assignment is known."""
        cdef Py_ssize_t number = hash_table.find(&self.rows, identity)
        return INFINITY if number < 0 else visitor_at(self, number).time

    cpdef bint settle(self, double time, Py_ssize_t most) except -1:
        """Take in up to `most` visits, and as many ended windows. Gives whether more are left."""
        cdef uint32_t number
        cdef Visitor* visitor
        cdef int before
        self.empty_queue(most)
        while most and next_time(&self.agenda) <= time:
            most, number = most - 1, take_next(&self.agenda)
            visitor = visitor_at(self, number)
            if number + 1 < self.rows.size and visitor[1].flags & IN_LINE:
                visitor[1].flags -= IN_LINE
                schedule(&self.agenda, visitor[1].time + self.windows[0], number + 1)
            before = visitor.finished
            while end_of_window(self, visitor) <= time:
                tally_in(self, visitor, visitor.finished, 1)
                visitor.finished += 1
            # An appointment that finishes nothing is stale: the visitor has another.
            if before < visitor.finished < self.n_windows:
                schedule(&self.agenda, end_of_window(self, visitor), number)
        return self.tail or next_time(&self.agenda) <= time

    def follow(self, History history not None, double since):
        """Take a history that is the same as the last one until this time."""
        cdef const Visitor* visitor
        for number in range(self.rows.size):
            visitor = visitor_at(self, number)
            if visitor.finished and since < visitor.time + self.windows[visitor.finished - 1]:
                reopen(self, number, since)
        self.history = history

    def empty_crowds(self):
        """Forget the counts that add up, so that a snapshot can give them again."""
        for number in range(self.rows.size):
            if visitor_at(self, number).flags & IS_CROWD:
                reopen(self, number, 0)
                set_count(self, visitor_at(self, number), 0)

    # These go through the rows from `start` to `stop`, so that the caller can let requests in.

    def tally_so_far(self, Tally tally not None, double window, Py_ssize_t start, Py_ssize_t stop):
        """Add the main outcomes, finished or not."""
        cdef const Visitor* row
        for number in range(max(start, 0), min(stop, self.rows.size)):
            row = visitor_at(self, number)
            add_outcome(self, row, tally, row.split, window, 0, 1)

    def events(self, Py_ssize_t start, Py_ssize_t stop):
        """A list of the events that make these rows."""
        cdef list events = []
        cdef const Visitor* row
        cdef const Credit* credit
        for number in range(max(start, 0), min(stop, self.rows.size)):
            row = visitor_at(self, number)
            if row.time < INFINITY:
                kind = CROWD if row.flags & IS_CROWD else VISITOR
                events.append(
                    visit_event(kind, row.variant, row.split, row.count, row.time, row.identity)
                )
            credit = credit_at(self, row.latest)
            while credit:
                events.append(
                    reward_event(credit.metric, credit.value, credit.time, row.identity, credit.key)
                )
                credit = credit_at(self, credit.earlier)
        return events


cdef inline Visitor* visitor_at(Visitors self, Py_ssize_t number) noexcept:
    return <Visitor*>hash_table.record(&self.rows, number)


cdef inline Credit* credit_at(Visitors self, uint32_t number) noexcept:
    return <Credit*>hash_table.record(&self.credits, number - 1) if number else NULL


cdef inline bint has_room(Visitors self, const HashTable* table) noexcept:
    self.is_full |= table.size >= self.limit
    return table.size < self.limit


cdef inline Py_ssize_t row_for(Visitors self, uint64_t identity) except -2:
    """The visitor's number, or -1 if a new one finds the table full."""
    if not has_room(self, &self.rows):
        return hash_table.find(&self.rows, identity)
    cdef Py_ssize_t before = self.rows.size, number = hash_table.find_or_add(&self.rows, identity)
    if number == before:
        visitor_at(self, number).time = INFINITY
    return number


cdef bint replaces(
    Visitors self, const Visitor* visitor, const Reward* reward, uint32_t number
) noexcept:
    """Of one reward that two workers took, the earlier counts, whichever is heard of first."""
    cdef const Credit* known = credit_at(self, number)
    cdef uint32_t each = visitor.latest
    if reward.time > known.time or (reward.time == known.time and reward.value <= known.value):
        return False
    while each and each != number:
        each = credit_at(self, each).earlier
    return each == number


cdef inline int set_count(Visitors self, Visitor* visitor, uint32_t count) except -1:
    cdef double more = <double>count - visitor.count
    if more and visitor.split != INHERITED:
        self.arrivals.add_visitors(visitor.split, visitor.variant, more)
    self.count += more
    visitor.count = count
    return 0


cdef inline double end_of_window(Visitors self, const Visitor* visitor) noexcept:
    """Of the first that is not finished."""
    if visitor.finished == self.n_windows:
        return INFINITY
    return visitor.time + self.windows[visitor.finished]


cdef inline int withdraw(Visitors self, Visitor* visitor) except -1:
    while visitor.finished:
        visitor.finished -= 1
        tally_in(self, visitor, visitor.finished, -1)
    return 0


cdef inline int reopen(Visitors self, Py_ssize_t number, double time) except -1:
    """Call this before a change at this time, which may lie in a finished window."""
    cdef Visitor* visitor = visitor_at(self, number)
    if visitor.finished and time <= visitor.time + self.windows[visitor.finished - 1]:
        schedule(&self.agenda, visitor.time + self.windows[0], number)
        withdraw(self, visitor)
    return 0


cdef int tally_in(Visitors self, const Visitor* visitor, int window, double sign) except -1:
    cdef int metric
    cdef uint32_t split = visitor.split
    if visitor.count and not visitor.flags & IS_CROWD:
        split = self.history.stratum(visitor, self.windows[window])
    for metric, tally in enumerate(<list>self.tallies[window]):
        add_outcome(self, visitor, <Tally>tally, split, self.windows[window], metric, sign)
    self.changes += visitor.latest != 0
    return 0


cdef inline int add_outcome(
    Visitors self, const Visitor* visitor, Tally tally, uint32_t split, double window, int metric,
    double sign,
) except -1:
    """Each member of a crowd has brought the crowd's rewards."""
    cdef const Credit* credit = credit_at(self, visitor.latest)
    cdef double total = 0, early = 0
    while credit:
        if credit.metric == metric and visitor.time <= credit.time <= visitor.time + window:
            total += credit.value
            early += credit.value * (credit.time <= visitor.time + window / 2)
        credit = credit_at(self, credit.earlier)
    total, early = min(total, 1.0), min(early, 1.0)
    tally.add_visitors(split, visitor.variant, sign * visitor.count)
    sign *= visitor.count if visitor.flags & IS_CROWD else 1
    return tally.add_outcomes(split, visitor.variant, total, sign, total - early)
