"""Making one choice, a ranking or a batch, given a rule."""

from libc.math cimport INFINITY, NAN
from libc.stdlib cimport free, malloc

from klucb.empirical cimport support
from klucb.formulas.variates cimport below
from klucb.policies.statistics cimport (
    BORROWED, CHANGED, WITHHELD, Arm, Sample, out_of_memory, record, resized,
)


cdef struct Loan:
    int arm
    Arm entry
    Sample sample


cdef class Chooser(Statistics):
    """Statistics with a rule that picks an arm."""

    def __cinit__(self):
        self.chance = NAN

    def __dealloc__(self):
        free(self.offered)
        free(self.scores)

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        self.offered = <int*>resized(self.offered, (capacity + 1) * sizeof(int))
        self.scores = <double*>resized(self.scores, capacity * sizeof(double))
        return Statistics.reserve(self, capacity)

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        """One of the n > 0 offered arms, which have all been played."""
        raise NotImplementedError

    cdef int choose_any(self) except -1 nogil:
        """One of all the arms in play, of which there is at least one."""
        return self.pick(self.offer_all())

    cdef int score_once(self, Py_ssize_t n) except -1 nogil:
        """Score the offered arms and give True, if the scores do not depend on the offer."""
        return False

    cdef Py_ssize_t offer(self, const Py_ssize_t* candidates, Py_ssize_t n) noexcept nogil:
        """Offer these arms, less repeats and those out of play. Gives how many are left."""
        cdef Py_ssize_t i, size = 0
        cdef Arm* entry
        self.stamp += 1
        if self.stamp == 0:
            for i in range(self.n_arms):
                self.arms[i].stamp = 0
            self.stamp = 1
        cdef uint32_t stamp = self.stamp
        for i in range(n):
            entry = &self.arms[candidates[i]]
            if entry.stamp != stamp and in_play(entry):
                self.offered[size] = <int>candidates[i]
                size += 1
            entry.stamp = stamp
        return size

    cdef Py_ssize_t offer_all(self) noexcept nogil:
        cdef Py_ssize_t size = 0
        cdef int arm
        if self.out_of_play == 0:
            for arm in range(<int>self.n_arms):
                self.offered[arm] = arm
            return self.n_arms
        for arm in range(<int>self.n_arms):
            self.offered[size] = arm
            size += in_play(&self.arms[arm])
        return size

    cdef Py_ssize_t mark_unplayed(self, Py_ssize_t n) noexcept nogil:
        """Count the unplayed offered arms. If there are any, they score 1 and the rest 0."""
        cdef Py_ssize_t i, unplayed = 0
        for i in range(n if self.unplayed else 0):
            self.scores[i] = self.arms[self.offered[i]].count == 0
            unplayed += self.arms[self.offered[i]].count == 0
        return unplayed

    cdef int pick(self, Py_ssize_t n) except -1 nogil:
        """One of the n offered arms, an unplayed one if there is any."""
        if n == EVERY_ARM:
            return self.choose_any()
        cdef Py_ssize_t unplayed = self.mark_unplayed(n)
        if unplayed == 0:
            return self.choose(n)
        self.chance = 1.0 / unplayed
        return self.highest_score(n)

    cdef int highest_score(self, Py_ssize_t n) noexcept nogil:
        """The offered arm with the highest score. Ties break at random."""
        cdef double best = -INFINITY
        cdef Py_ssize_t i, at = 0, ties = 0
        for i in range(n):
            if self.scores[i] >= best:
                if self.scores[i] > best or ties == 0:
                    best, at, ties = self.scores[i], i, 0
                ties += 1
        ties = below(&self.stream, ties)
        while ties:
            at += 1
            ties -= self.scores[at] == best
        return self.offered[at]

    cdef Py_ssize_t pick_distinct(
        self, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms, double* chances
    ) except -1 nogil:
        """Up to k selections in turn, each among the arms left. Gives how many it made."""
        k = min(k, self.n_arms - self.out_of_play if n == EVERY_ARM else n)
        cdef bint scored = False
        if 3 <= k <= SHORT_RANKING and (n != EVERY_ARM or self.n_arms <= 4 * k):
            n = self.offer_all() if n == EVERY_ARM else n
            scored = self.score_once(n)
        cdef bint narrowed = k > SHORT_RANKING and narrow(self, n, k)
        cdef Py_ssize_t i, at, withheld = 0
        n = EVERY_ARM if narrowed else n
        try:
            for i in range(k):
                arms[i] = self.highest_score(n) if scored else self.pick(n)
                if chances != NULL:
                    chances[i] = self.chance
                if n != EVERY_ARM:
                    at = 0
                    while self.offered[at] != arms[i]:
                        at += 1
                    n -= 1
                    self.offered[at], self.scores[at] = self.offered[n], self.scores[n]
                elif i < k - 1:
                    set_flag(self, arms[i], WITHHELD, True)
                    withheld += 1
        finally:
            for i in range(withheld):
                set_flag(self, arms[i], WITHHELD, False)
            if narrowed:
                widen(self)
        return k

    cdef int pick_batch(self, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        """`size` pulls to make before any feedback."""
        cdef Py_ssize_t i, dealt = 0
        if self.unplayed and size:
            n = self.offer_all() if n == EVERY_ARM else n
            dealt = deal_unplayed(self, &n, size, arms)
        if not self.by_index:
            for i in range(dealt, size):
                arms[i] = self.pick(n)
            return 0
        cdef double pulls = self.pulls
        cdef bint narrowed = narrow(self, n, size - dealt)
        self.pulls += dealt
        try:
            return pick_imagining(self, EVERY_ARM if narrowed else n, size - dealt, arms + dealt)
        finally:
            self.pulls = pulls
            if narrowed:
                widen(self)


cdef bint narrow(Chooser self, Py_ssize_t n, Py_ssize_t picks) noexcept nogil:
    """Withhold all arms but the n offered, if that beats scanning them for every pick."""
    if not self.by_index or n == EVERY_ARM or picks * n < 16 * self.n_arms:
        return False
    cdef Py_ssize_t i
    for i in range(self.n_arms):
        set_flag(self, i, WITHHELD, True)
    for i in range(n):
        set_flag(self, self.offered[i], WITHHELD, False)
    return True


cdef void widen(Chooser self) noexcept nogil:
    cdef Py_ssize_t arm
    for arm in range(self.n_arms):
        set_flag(self, arm, WITHHELD, False)


cdef Py_ssize_t deal_unplayed(
    Chooser self, Py_ssize_t* n, Py_ssize_t size, Py_ssize_t* arms
) noexcept nogil:
    """Give the unplayed offered arms their even share of the pulls, and take them off offer."""
    cdef Py_ssize_t i, at, played = 0, share = (size + n[0] - 1) // n[0]
    cdef int* offered = self.offered
    for i in range(n[0]):
        if self.arms[offered[i]].count > 0:
            offered[played], offered[i] = offered[i], offered[played]
            played += 1
    cdef Py_ssize_t unplayed = n[0] - played
    cdef Py_ssize_t dealt = min(size, share * unplayed)
    offered += played
    for i in range(min(unplayed, dealt)):
        at = i + below(&self.stream, unplayed - i)
        offered[at], offered[i] = offered[i], offered[at]
    for i in range(dealt):
        arms[i] = offered[i % unplayed]
    n[0] = played
    return dealt


cdef int pick_imagining(
    Chooser self, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
) except -1 nogil:
    """Count each pull as if it had returned its arm's mean, and take them all back at the end."""
    cdef Loan* loans = <Loan*>malloc(min(size, self.n_arms) * sizeof(Loan) + 1)
    cdef Py_ssize_t i, n_loans = 0
    cdef Arm* entry
    cdef double mean
    if loans == NULL:
        out_of_memory()
    try:
        for i in range(size):
            arms[i] = self.pick(n)
            if i == size - 1:
                break
            entry = &self.arms[arms[i]]
            if not entry.flags & BORROWED:
                borrow(self, <int>arms[i], &loans[n_loans])
                n_loans += 1
            mean = entry.mean
            record(self, arms[i], mean, 1)
            entry.mean = mean  # rounding must not break a tie
    finally:
        for i in range(n_loans):
            give_back(self, &loans[i])
        free(loans)
    return 0


cdef int borrow(Chooser self, int arm, Loan* loan) except -1 nogil:
    loan.arm, loan.entry = arm, self.arms[arm]
    if self.bounded and support.copy(&loan.sample.support, &self.samples[arm].support) < 0:
        out_of_memory()
    self.arms[arm].flags |= BORROWED
    return 0


cdef void give_back(Chooser self, Loan* loan) noexcept nogil:
    cdef Arm* entry = &self.arms[loan.arm]
    entry.count, entry.total = loan.entry.count, loan.entry.total
    entry.flags &= ~BORROWED
    if self.bounded:
        support.clear(&self.samples[loan.arm].support)
        self.samples[loan.arm].support = loan.sample.support
    touch(self, loan.arm, CHANGED)
