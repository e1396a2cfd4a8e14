# Finds the largest posterior draw, with the same law, but without drawing for every arm.
#
# Set a threshold that the winner will very likely clear. Most arms seldom do: the tail of such an
# arm lies under an exponential of small mass, so it is called only that often, and a call is one
# step of rejection sampling. The few others, the favourites, are drawn outright. Only when nobody
# clears the threshold are all arms drawn, given that.


cdef struct Tail:
    int arm  # NOBODY if its place has no tail
    Density density
    double scale  # of the table, for that density
    Tangent line  # at the threshold


cdef struct Best:
    int arm
    double draw


@cython.final
@cython.internal
cdef class TailSampler:
    """Each arm has a place, which holds its tail unless it is a favourite."""

    cdef Posteriors posteriors
    cdef const Table* table
    cdef Point threshold
    cdef double least_scale  # of the table, down to which the tails hold
    cdef double lift  # of their lines, for that
    cdef Tail* tails
    cdef double* hazards  # a binary heap of sums, in which place p is node leaves + p
    cdef Py_ssize_t size, leaves
    cdef int* favourites  # and room for all the other arms after them
    cdef Py_ssize_t n_favourites
    cdef double* draws
    cdef bint missed  # nobody cleared the threshold in the latest round

    def __cinit__(self, Posteriors posteriors not None):
        self.posteriors, self.table = posteriors, posteriors.model.table

    def __dealloc__(self):
        release(self.tails)
        release(self.hazards)
        release(self.favourites)
        release(self.draws)

    cdef int clear(self, Py_ssize_t size, double fade) except -1 nogil:
        """Have empty places, for tails that hold until a discount has shrunk the counts by `fade`.

        At any time until then, a posterior's density is at most 1 / fade times its last one.
        """
        cdef Py_ssize_t i, leaves = 1
        while leaves < size:
            leaves *= 2
        reserve(&self.tails, size)
        reserve(&self.hazards, 2 * leaves)
        reserve(&self.favourites, size)
        reserve(&self.draws, size)
        self.size, self.leaves, self.n_favourites = size, leaves, 0
        self.least_scale, self.lift = self.table.scale * fade, -log(fade)
        for i in range(size):
            self.tails[i].arm = NOBODY
        for i in range(leaves, 2 * leaves):
            self.hazards[i] = 0
        return 0

    cdef bint try_threshold(self, const int* arms, Py_ssize_t n, Stream* stream) noexcept nogil:
        """Put the threshold where about log2 n arms clear it, so that nobody does once in n rounds.

        Tells whether it could.
        """
        cdef double[40] top
        cdef Py_ssize_t i, at, last = <Py_ssize_t>(1.44 * log(n)) - 3
        self.posteriors.draw(arms, n, self.draws, stream)
        for i in range(last + 1):
            top[i] = -INFINITY
        for i in range(n):
            at = last + 1
            while at and top[at - 1] < self.draws[i]:
                top[at] = top[at - 1]
                at -= 1
            top[at] = self.draws[i]
        cdef double place = top[last]
        if self.posteriors.form != NORMAL:
            if not 1e-100 < place < 1e100:
                return False
            place = log(place)
        self.threshold = point(self.posteriors.form, place)
        return True

    cdef inline bint bound(self, Py_ssize_t place, int arm, double most) noexcept nogil:
        """Put an arm's tail in a place, if its mass is at most this. Then add up the hazards."""
        cdef Tail* tail = &self.tails[place]
        tail.scale = self.least_scale
        tail.density = self.posteriors.density_of(arm, tail.scale)
        tail.line = tangent(&tail.density, &self.threshold)
        tail.line.height += self.lift
        cdef double mass = mass_beyond(tail.line)
        cdef bint bounded = tail.line.slope < 0 and mass <= most
        bounded &= tail.density.constant < INFINITY
        tail.arm = arm if bounded else NOBODY
        self.hazards[self.leaves + place] = -log1p(-mass) if bounded else 0
        return bounded

    cdef inline void add(self, Py_ssize_t place, int arm) noexcept nogil:
        """Take in an arm, as a tail or a favourite. Then add up the hazards."""
        if not self.bound(place, arm, 0.1):
            self.favourites[self.n_favourites] = arm
            self.n_favourites += 1

    cdef void remove(self, Py_ssize_t place, int arm) noexcept nogil:
        cdef Py_ssize_t i
        if self.tails[place].arm == NOBODY:
            for i in range(self.n_favourites):
                if self.favourites[i] == arm:
                    self.n_favourites -= 1
                    self.favourites[i] = self.favourites[self.n_favourites]
                    break
        self.tails[place].arm, self.hazards[self.leaves + place] = NOBODY, 0

    cdef inline void add_up(self) noexcept nogil:
        cdef Py_ssize_t node
        for node in reversed(range(1, self.leaves)):
            self.hazards[node] = self.hazards[2 * node] + self.hazards[2 * node + 1]

    cdef inline void add_up_above(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t node = (self.leaves + place) // 2
        while node:
            self.hazards[node] = self.hazards[2 * node] + self.hazards[2 * node + 1]
            node //= 2

    cdef inline Best best_above(self, double position, Stream* stream) noexcept nogil:
        """The best tail that clears the threshold. `position` is the first event in the hazards."""
        cdef Best best = Best(NOBODY, -INFINITY)
        cdef const double* hazards = self.hazards
        cdef Tail* tail
        cdef Py_ssize_t node
        cdef double draw, passed
        cdef bint right
        while position < hazards[1]:
            node, passed = 1, 0
            while node < self.leaves:
                right = (passed + hazards[2 * node] <= position) & (hazards[2 * node + 1] > 0)
                node, passed = 2 * node + right, passed + right * hazards[2 * node]
            tail = &self.tails[node - self.leaves]
            if tail.scale != self.table.scale:
                tail.scale = self.table.scale
                tail.density = self.posteriors.density_of(tail.arm, tail.scale)
            if clears(&tail.density, &self.threshold, tail.line, stream, &draw):
                if draw > best.draw:
                    best = Best(tail.arm, draw)
            position = passed + hazards[node] + exponential(stream)
        return best

    cdef Best best_below(self, Stream* stream) noexcept nogil:
        """The best tail, given that none clears the threshold."""
        cdef int* arms = self.favourites + self.n_favourites
        cdef Py_ssize_t i, n = 0
        for i in range(self.size):
            if self.tails[i].arm != NOBODY:
                arms[n] = self.tails[i].arm
                n += 1
        if n == 0:
            return Best(NOBODY, -INFINITY)
        self.posteriors.draw(arms, n, self.draws, stream)
        for i in range(n):
            while self.draws[i] > self.threshold.draw:
                self.posteriors.draw(&arms[i], 1, &self.draws[i], stream)
        i = highest(self.draws, n, stream)
        return Best(arms[i], self.draws[i])

    cdef int winner(self, Stream* stream) noexcept nogil:
        """Of one round among all the tails and favourites."""
        cdef Best best = self.best_above(exponential(stream), stream)
        cdef Best favourite = Best(NOBODY, -INFINITY)
        cdef Py_ssize_t at
        if self.n_favourites:
            self.posteriors.draw(self.favourites, self.n_favourites, self.draws, stream)
            at = highest(self.draws, self.n_favourites, stream)
            favourite = Best(self.favourites[at], self.draws[at])
        self.missed = best.arm == NOBODY and favourite.draw <= self.threshold.draw
        if self.missed:
            best = self.best_below(stream)
        return best.arm if best.draw > favourite.draw else favourite.arm


cdef inline bint clears(
    const Density* density, const Point* threshold, Tangent line, Stream* stream, double* draw
) noexcept nogil:
    """Propose a draw from under the tangent, and tell whether it is accepted."""
    cdef double fall = exponential(stream)
    cdef Point proposal = point(density.form, threshold.place - fall / line.slope)
    draw[0] = proposal.draw
    return exponential(stream) > line.height - fall - tangent(density, &proposal).height
