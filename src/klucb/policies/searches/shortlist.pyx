"""Finds a largest upper(arm, delta / N) when a discount moves every index in every round.

An index only rises as its arm's count fades and t grows. So its value a little later is a ceiling
until then, and only the arms whose ceilings reach one true index are scored.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free

from klucb.arms.table cimport clear_touched, count_of, is_available, list_available, resized
from klucb.formulas.variates cimport Stream
from klucb.policies.exploration cimport now_at
from klucb.policies.searches.scan cimport NOBODY, highest


@cython.final
cdef class Shortlist(Search):
    def __init__(self, rule, Exploration exploration not None):
        Search.__init__(self, rule)
        self.exploration, self.leader, self.span = exploration, NOBODY, 0.01
        self.tracks = True

    def __dealloc__(self):
        free(self.ceilings)
        free(self.listed)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        cdef Py_ssize_t leaves = max(self.leaves, 2)
        while leaves < n_arms:
            leaves *= 2
        if leaves > self.leaves:
            self.ceilings = <double*>resized(self.ceilings, 2 * leaves * sizeof(double))
            self.listed = <int*>resized(self.listed, (leaves + 1) * sizeof(int))
            self.leaves, self.table.all_touched = leaves, True
        return Search.grow(self, n_arms)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        if self.table.n_unplayed:
            return NOBODY
        if self.leader != NOBODY and not is_available(self.table, self.leader):
            self.leader = NOBODY
        catch_up(self)
        cdef int leader = self.leader
        cdef double t = 1 + self.table.pulls, threshold = -DBL_MAX
        if leader != NOBODY and t >= self.first.t and self.model.surely_reaches(
            leader, self.exploration.at_least(&self.first, t, count_of(self.table, leader)),
            self.ceilings[1],
        ):
            return leader

        if self.ceilings[1] > -INFINITY:
            self.listed[0] = highest_ceiling(self)
            self.rule.score(self.listed, 1, &threshold, stream)
        if leader != NOBODY:
            set_ceiling(self, leader, INFINITY)
        cdef Py_ssize_t n = gather(self, 1, threshold, 0)
        self.scored += n
        self.rule.score(self.listed, n, self.scores, stream)
        self.leader = self.listed[highest(self.scores, n, stream)]
        if leader != NOBODY and leader != self.leader:
            set_ceiling(self, leader, ceiling_of(self, leader))
        set_ceiling(self, self.leader, -INFINITY)
        return self.leader


cdef inline void catch_up(Shortlist self) noexcept nogil:
    cdef Py_ssize_t i
    cdef int arm
    if (
        self.table.all_touched or self.table.scale < self.least_scale
        or 1 + self.table.pulls > self.last.t
        or self.exploration.breadth(self.table.n_enabled) != self.last.n_arms
    ):
        renew(self)
    else:
        for i in range(self.table.n_touched):
            arm = self.table.touched[i]
            if arm != self.leader:
                set_ceiling(self, arm, ceiling_of(self, arm))
    clear_touched(self.table)


cdef void renew(Shortlist self) noexcept nogil:
    """Set all ceilings, for a span in which scoring costs about as much as this does."""
    cdef Py_ssize_t i, n = list_available(self.table, self.listed)
    self.span = min(max(self.span * (0.7 if self.scored > n else 1.4), 1e-12), 0.25)
    self.first = now_at(self.exploration, self.table, 1 + self.table.pulls)
    self.last = now_at(self.exploration, self.table, self.first.t * (1 + self.span))
    self.least_scale, self.scored = self.table.scale * (1 - self.span), 0
    for i in range(n):
        self.scores[i] = most_divergence(self, self.listed[i])
    self.model.uppers(self.listed, n, self.scores)
    for i in range(self.leaves, 2 * self.leaves):
        self.ceilings[i] = -INFINITY
    for i in range(n):
        if self.listed[i] != self.leader:
            self.ceilings[self.leaves + self.listed[i]] = rounded_up(self.scores[i])
    for i in reversed(range(1, self.leaves)):
        self.ceilings[i] = max(self.ceilings[2 * i], self.ceilings[2 * i + 1])


cdef inline double most_divergence(Shortlist self, int arm) noexcept nogil:
    cdef double count = self.table.arms[arm].count * self.least_scale
    return self.exploration.level(&self.last, count).delta / count


cdef inline double rounded_up(double index) noexcept nogil:
    return index + 1e-12 * fabs(index)


cdef inline double ceiling_of(Shortlist self, int arm) noexcept nogil:
    if not is_available(self.table, arm):
        return -INFINITY
    return rounded_up(self.model.upper(arm, most_divergence(self, arm)))


cdef inline void set_ceiling(Shortlist self, int arm, double ceiling) noexcept nogil:
    cdef Py_ssize_t node = self.leaves + arm
    while node:
        self.ceilings[node] = ceiling
        ceiling = max(ceiling, self.ceilings[node ^ 1]) if node > 1 else 0
        node //= 2


cdef inline int highest_ceiling(Shortlist self) noexcept nogil:
    cdef Py_ssize_t node = 1
    while node < self.leaves:
        node = 2 * node + (self.ceilings[2 * node + 1] > self.ceilings[2 * node])
    return <int>(node - self.leaves)


cdef Py_ssize_t gather(
    Shortlist self, Py_ssize_t node, double threshold, Py_ssize_t n
) noexcept nogil:
    """After the n listed so far, list a subtree's arms whose ceilings reach the threshold."""
    if self.ceilings[node] < threshold:
        return n
    if node < self.leaves:
        return gather(self, 2 * node + 1, threshold, gather(self, 2 * node, threshold, n))
    self.listed[n] = <int>(node - self.leaves)
    return n + 1
