# The observations in a `Window`, and each arm's sums over them.
#
# Nothing is ever subtracted, as a large reward that left would take the others' digits with it.
# The ring has an old part, where each entry knows the sum of its arm's later ones, and a recent
# part with a running sum for each arm. When the old part runs out, the whole ring becomes it.


cdef struct WindowEntry:
    Py_ssize_t arm
    double reward
    double span  # the rounds of the window that it takes
    double weight  # the same, but for any decay
    Sum later  # in the old part: of the arm's entries from the next to the split


cdef struct ArmSums:
    Sum recent  # of the arm's entries from the split on
    int64_t since  # its entries before this one were reset


cdef inline WindowEntry* entry_at(Ring ring, int64_t number) noexcept nogil:
    return &ring.entries[number & (ring.capacity - 1)]


cdef inline bint is_held(Ring ring, int64_t number) noexcept nogil:
    """Whether the model still holds this entry."""
    cdef const WindowEntry* entry = entry_at(ring, number)
    return entry.weight > 0 and number >= ring.sums[entry.arm].since


cdef extern from *:
    const double SLIVER "1e-9"  # of an entry: what rounding leaves when it should have gone


@cython.internal
cdef class Ring(Forgetter):
    cdef double rounds
    cdef double held  # the sum of the spans
    cdef double high  # of a reward
    # Entries are numbered for ever. The old part is [head, split), the recent one [split, tail).
    cdef int64_t head, split, tail
    cdef WindowEntry* entries
    cdef Py_ssize_t capacity  # a power of two
    cdef ArmSums* sums
    cdef Py_ssize_t n_arms

    def __cinit__(self, double rounds, double high):
        self.rounds, self.high, self.slides = rounds, high, True

    def __dealloc__(self):
        release(self.entries)
        release(self.sums)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        extend(&self.sums, n_arms)
        self.n_arms = max(n_arms, self.n_arms)
        return 0

    cdef int record(
        self, Model model, Py_ssize_t arm, double reward, double weight
    ) except -1 nogil:
        if weight == 1 and model.by_mean and replaces_its_own(self, arm):
            return slide(self, model.table, arm, reward)
        weight = min(weight, self.rounds)
        make_room(self, model, weight)
        self.add_recent(append(self, WindowEntry(arm, reward, weight, weight, Sum(0, 0))))
        self.held += weight
        return observe(model, arm, reward, weight)

    cdef int record_many(
        self, Model model, const Py_ssize_t* arms, const double* rewards, const double* weights,
        Py_ssize_t n,
    ) except -1 nogil:
        """Skip the rows that the later ones would push out."""
        cdef Py_ssize_t first = n
        cdef double span = 0
        while first > 0 and span < self.rounds:
            first -= 1
            span += 1 if weights == NULL else weights[first]
        if weights != NULL:
            weights += first
        return Forgetter.record_many(self, model, arms + first, rewards + first, weights, n - first)

    cdef int summarise(self) except -1 nogil:
        """Fill in the old part's sums. The recent ones end at zero."""
        cdef WindowEntry* entry
        cdef Sum running = Sum(0, 0)  # of `arm`; a run of its entries leaves this in registers
        cdef Py_ssize_t arm = 0
        cdef int64_t number
        clear_recent(self)
        for number in range(self.split - 1, self.head - 1, -1):
            if is_held(self, number):
                entry = entry_at(self, number)
                if entry.arm != arm:
                    self.sums[arm].recent = running
                    arm, running = entry.arm, self.sums[entry.arm].recent
                entry.later, running = running, plus(running, entry)
        clear_recent(self)
        return 0

    cdef int add_recent(self, const WindowEntry* entry) except -1 nogil:
        self.sums[entry.arm].recent = plus(self.sums[entry.arm].recent, entry)
        return 0

    cdef int recount(self, Model model, const WindowEntry* oldest) except -1 nogil:
        """Tell the model what is left of an arm whose oldest entry has lost weight."""
        cdef Sum old = plus(oldest.later, oldest), recent = self.sums[oldest.arm].recent
        assign(model.table, oldest.arm, old.count + recent.count, old.total + recent.total)
        return 0

    cdef void reset(self, Py_ssize_t arm) noexcept nogil:
        self.sums[arm] = ArmSums(Sum(0, 0), self.tail)

    cdef void decay(self, double factor) noexcept nogil:
        cdef int64_t number
        for number in range(self.head, self.tail):
            entry_at(self, number).weight *= factor
        self.split = self.head  # so all sums are made afresh before they are next used

    cdef Forgetter copy(self):
        cdef Ring twin = type(self)(self.rounds, self.high)
        cdef int64_t number
        twin.grow(self.n_arms)
        twin.split, twin.held = self.split - self.head, self.held
        for number in range(self.head, self.tail):
            append(twin, kept_entry(self, number))
        return resume(twin)

    cdef dict to_arrays(self):
        cdef double[:, ::1] rows = np.empty((self.tail - self.head, 4))
        cdef WindowEntry entry
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            entry = kept_entry(self, self.head + i)
            rows[i, 0], rows[i, 1] = entry.arm, entry.reward
            rows[i, 2], rows[i, 3] = entry.span, entry.weight
        return {"entries": rows.base, "state": np.array([self.split - self.head, self.held])}

    cdef int from_arrays(self, dict arrays) except -1:
        cdef const double[:, :] rows = arrays["entries"]
        split, self.held = arrays["state"]
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            append(
                self, WindowEntry(<int>rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], Sum(0, 0))
            )
        self.split = int(split)
        resume(self)
        return 0


cdef inline Sum plus(Sum sum, const WindowEntry* entry) noexcept nogil:
    return Sum(sum.count + entry.weight, sum.total + entry.weight * entry.reward)


cdef void clear_recent(Ring self) noexcept nogil:
    """By arm or by entry, whichever are fewer."""
    cdef int64_t number
    if self.n_arms < self.tail - self.head:
        for number in range(self.n_arms):
            self.sums[number].recent = Sum(0, 0)
    else:
        for number in range(self.head, self.tail):
            self.sums[entry_at(self, number).arm].recent = Sum(0, 0)


cdef int enlarge(Ring self) except -1 nogil:
    """Double the ring. With a copy in each half, every entry is in its new place."""
    cdef Py_ssize_t size = max(2 * self.capacity, 16)
    reserve(&self.entries, size)
    memcpy(self.entries + self.capacity, self.entries, self.capacity * sizeof(WindowEntry))
    self.capacity = size
    return 0


cdef inline WindowEntry* append(Ring self, WindowEntry entry) except NULL nogil:
    if self.tail - self.head == self.capacity:
        enlarge(self)
    cdef WindowEntry* place = entry_at(self, self.tail)
    place[0] = entry
    self.tail += 1
    return place


cdef inline WindowEntry kept_entry(Ring self, int64_t number) noexcept:
    """An entry as it is copied or saved: with no weight if its arm was reset."""
    cdef WindowEntry entry = entry_at(self, number)[0]
    entry.weight *= is_held(self, number)
    return entry


cdef Ring resume(Ring self):
    """Work out the sums of a ring that has only its entries."""
    cdef int64_t number
    self.summarise()
    for number in range(self.split, self.tail):
        self.add_recent(entry_at(self, number))
    return self


cdef int turn_over(Ring self) except -1 nogil:
    """Make the whole ring the old part."""
    cdef int64_t number
    self.split, self.held = self.tail, 0
    for number in range(self.head, self.tail):
        self.held += entry_at(self, number).span
    return self.summarise()


cdef inline bint replaces_its_own(Ring self, Py_ssize_t arm) noexcept nogil:
    """Whether a pull of the arm would push out exactly one of its own, as a leader's often does."""
    if self.held != self.rounds or self.head == self.split:
        return False
    cdef const WindowEntry* oldest = entry_at(self, self.head)
    return oldest.arm == arm and oldest.span == oldest.weight == 1 and is_held(self, self.head)


cdef inline int slide(Ring self, Table* table, Py_ssize_t arm, double reward) except -1 nogil:
    """Record such a pull, which changes no count."""
    cdef Sum* recent = &self.sums[arm].recent
    cdef double total = entry_at(self, self.head).later.total + recent.total + reward
    self.head += 1
    recent[0] = plus(recent[0], append(self, WindowEntry(arm, reward, 1, 1, Sum(0, 0))))
    table.arms[arm].total = total
    table.arms[arm].mean = clamp(total / table.arms[arm].count, table.low, table.high)
    touch(table, arm, CHANGED)
    return 0


cdef inline int make_room(Ring self, Model model, double span) except -1 nogil:
    """Drop the oldest rounds, until so many more fit."""
    cdef double kept, excess = self.held + span - self.rounds
    cdef WindowEntry* oldest
    cdef bint counted
    while excess > SLIVER * span and self.head < self.tail:
        if self.head == self.split:
            turn_over(self)
        oldest, counted = entry_at(self, self.head), is_held(self, self.head)
        kept = oldest.span - excess
        if kept > SLIVER * oldest.span:
            oldest.weight = kept * (oldest.weight / oldest.span)
        else:
            oldest.weight = kept = 0
        excess -= oldest.span
        self.held -= oldest.span - kept
        oldest.span = kept
        if counted:
            self.recount(model, oldest)
        self.head += kept == 0
    return 0
