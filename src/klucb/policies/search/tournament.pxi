# A knock-out tournament over the arms, kept between selections.
#
# An update replays one path from a leaf to the root. Each match counts the arms that tie with
# its winner, so that one random number picks evenly among them, in the order of their numbers.
# A choice therefore depends on the statistics and the random stream, not on the tree's history.

cdef enum:
    STALE = -1  # in place of `ties`
    RUN = 3  # updates in a row that make an arm the leader


# The outcome of a subtree. What the three bounds mean is for a subclass to say.
cdef struct Match:
    int winner
    int ties  # how many arms have the winner's statistics, itself included
    double lower
    double upper
    double anchor


cdef inline Match no_match(Tournament self) noexcept nogil:
    cdef double lower = -INFINITY if self.timed else INFINITY
    return Match(NOBODY, 0, lower, -lower, -INFINITY)


cdef inline bint enters(Tournament self, Py_ssize_t arm) noexcept nogil:
    return arm < self.table.n_arms and arm != self.leader and is_available(self.table, arm)


cdef inline bint leader_available(Tournament self) noexcept nogil:
    return self.leader != NOBODY and is_available(self.table, self.leader)


cdef inline bint only_leader_pulled(Tournament self) noexcept nogil:
    """Catch up, if this is all that has happened. The caller then forgets the leader."""
    if not take_only_change(self.table, self.leader):
        return False
    self.streak = 0
    return True


cdef inline void take_winner(Match* a, const Match* b, bint b_wins, bint tie) noexcept nogil:
    """Written with masks, as who wins cannot be predicted."""
    a.winner ^= (a.winner ^ b.winner) & -<int>b_wins
    a.ties = (a.ties & (<int>b_wins - 1)) + (b.ties & -<int>(b_wins | tie))


cdef inline bint match_holds(Tournament self, const Match* match) noexcept nogil:
    return match.ties != STALE and (not self.timed or match.lower <= self.clock <= match.upper)


cdef inline Match outcome(Tournament self, Py_ssize_t node) noexcept nogil:
    """A node's match, played again if it no longer holds."""
    if node >= self.leaves:
        if enters(self, node - self.leaves):
            return self.leaf(<int>(node - self.leaves))
        return no_match(self)
    return self.nodes[node] if match_holds(self, &self.nodes[node]) else self.rematch(node)


cdef inline void join(Tournament self, Match* a, const Match* b) noexcept nogil:
    if a.winner == NOBODY:
        a[0] = b[0]
    elif b.winner != NOBODY:
        self.play(a, b)


cdef inline void cancel(Tournament self, int arm) noexcept nogil:
    cdef Py_ssize_t node = (self.leaves + arm) // 2
    while node and self.nodes[node].ties != STALE:
        self.nodes[node].ties = STALE
        node //= 2


@cython.internal
cdef class Tournament(Search):
    cdef Match* nodes  # a binary heap: node i plays nodes 2i and 2i + 1
    cdef Py_ssize_t leaves  # a power of two; arm a is node leaves + a
    cdef bint timed  # a match holds only while lower <= clock <= upper
    cdef double clock
    cdef int leader  # an arm on a run of pulls. It sits out, so they replay nothing
    cdef int latest
    cdef int streak
    cdef double next_lead  # the total count before which no lead is sought

    def __cinit__(self):
        self.leader = self.latest = NOBODY
        self.tracks = True

    def __dealloc__(self):
        release(self.nodes)

    cdef Match leaf(self, int arm) noexcept nogil:
        """The outcome for one arm on its own."""
        return no_match(self)

    cdef void play(self, Match* a, const Match* b) noexcept nogil:
        """Make a the outcome of two subtrees that both have a winner, in either order."""

    cdef void forget(self, int arm) noexcept nogil:
        """Drop what has been worked out about an arm whose statistics have changed."""

    cdef void forget_all(self) noexcept nogil:
        """The same for every arm."""

    cdef void prove_lead(self, const int* arms, SafeRounds* safe) noexcept nogil:
        """Prove, if it can, that the leader just chosen goes on winning while its mean stays up."""

    cdef int fast_forward(
        self, const int* arms, Stream* stream, SafeRounds* safe
    ) except -1 nogil:
        safe.arm = self.anywhere(stream)
        if safe.arm == self.leader and self.table.pulls >= self.next_lead and (
            self.table.arms[safe.arm].count >= SEASONED
        ):
            self.next_lead = self.table.pulls + SHORTEST_LEAD
            self.prove_lead(arms, safe)
        return 0

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        cdef Py_ssize_t node, leaves = max(self.leaves, 2)
        while leaves < n_arms:
            leaves *= 2
        if leaves == self.leaves:
            return Search.grow(self, n_arms)

        # The old tree becomes the leftmost subtree, and keeps its matches.
        cdef Match* nodes = NULL
        reserve(&nodes, leaves)
        cdef Py_ssize_t width = 1, shift = leaves // max(self.leaves, 1)
        for node in range(leaves):
            nodes[node] = no_match(self)
        while width < self.leaves:
            memcpy(nodes + width * shift, self.nodes + width, width * sizeof(Match))
            width *= 2
        while shift > 1:
            shift //= 2
            nodes[shift].ties = STALE
        release(self.nodes)
        self.nodes, self.leaves = nodes, leaves
        return Search.grow(self, n_arms)

    cdef void catch_up(self, bint replaying) noexcept nogil:
        """Take in what has happened to the arms. Matches can wait unless `replaying`."""
        cdef Py_ssize_t i, n = self.table.n_touched, changes = 0
        cdef int arm = NOBODY
        cdef bint changed = False
        for i in range(n):
            changes += self.table.arms[self.table.touched[i]].flags & CHANGED
        if changes > 16 + self.table.n_arms // 4 or self.table.all_touched:
            clear_touched(self.table)
            self.leader = self.latest = NOBODY
            self.next_lead = 0
            self.cancel_all()
            self.forget_all()
            return

        self.table.n_touched = 0
        for i in range(n):
            arm = self.table.touched[i]
            changed = self.table.arms[arm].flags & CHANGED
            self.table.arms[arm].flags &= ~(CHANGED | MOVED)
            if changed:
                self.forget(arm)
            if (n > 1 or not replaying) and arm != self.leader:
                cancel(self, arm)
        if n != 1 or not replaying:
            return
        self.streak = min(self.streak + changed, <int>RUN) if arm == self.latest else changed
        self.latest = arm
        if arm != self.leader:
            if self.streak == RUN:
                self.unseat_leader()
                self.leader = arm
            self.replay(arm)

    cdef void cancel_all(self) noexcept nogil:
        cdef Py_ssize_t node
        for node in range(1, self.leaves):
            self.nodes[node].ties = STALE

    cdef void replay(self, int arm) noexcept nogil:
        """Play an arm's path from the bottom up, which needs no unpredictable branch."""
        cdef Py_ssize_t node = self.leaves + arm
        cdef Match match = outcome(self, node), other = outcome(self, node ^ 1)
        join(self, &match, &other)
        node //= 2
        self.nodes[node] = match
        while node > 1:
            if not match_holds(self, &self.nodes[node ^ 1]):
                self.rematch(node ^ 1)
            join(self, &match, &self.nodes[node ^ 1])
            node //= 2
            self.nodes[node] = match

    cdef void unseat_leader(self) noexcept nogil:
        if self.leader != NOBODY:
            cancel(self, self.leader)
        self.leader = NOBODY

    cdef Match rematch(self, Py_ssize_t node) noexcept nogil:
        cdef Match left = outcome(self, 2 * node)
        cdef Match right = outcome(self, 2 * node + 1)
        join(self, &left, &right)
        self.nodes[node] = left
        return left

    cdef int tied_arm(self, Py_ssize_t node, Py_ssize_t rank) noexcept nogil:
        """Of the arms that tie at a node whose match holds, the one of this rank."""
        cdef const Match* match
        cdef const Match* left
        cdef const Match* right
        cdef Py_ssize_t on_left
        while node < self.leaves and self.nodes[node].ties > 1:
            if 2 * node >= self.leaves:
                return <int>(2 * node + rank - self.leaves)
            match, left, right = &self.nodes[node], &self.nodes[2 * node], &self.nodes[2 * node + 1]
            # None are on the left if the right side gave the winner and all its ties.
            on_left = left.ties * ((right.winner != match.winner) | (right.ties != match.ties))
            node = 2 * node + (rank >= on_left)
            rank -= on_left * (rank >= on_left)
        return self.nodes[node].winner if node < self.leaves else <int>(node - self.leaves)
