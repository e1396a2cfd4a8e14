"""Finds a smallest evidence(arm, best mean) + ln N among a few arms, when they forget.

A scan leaves a tangent under each rival's evidence, which must be convex in the best mean. While
only the leader is pulled, those show with no logarithm that it still wins. A discount shrinks all
evidence by one factor, and leaves the differences of the penalties alone.
"""

cimport cython
from libc.math cimport INFINITY

from klucb.arms.table cimport (
    Arm, best_mean, clear_touched, count_of, list_available, take_only_change,
)
from klucb.formulas.variates cimport Stream
from klucb.policies.agent cimport Lead
from klucb.policies.searches.scan cimport NOBODY, highest


cdef Slacks new_slacks(Rule rule, Penalty penalty, Search successor):
    cdef Slacks slacks = Slacks(rule)
    slacks.penalty, slacks.successor = penalty, successor
    slacks.leader, slacks.tracks = NOBODY, True
    return slacks


@cython.final
cdef class Slacks(Search):
    cdef int anywhere(self, Stream* stream) except -1 nogil:
        return NOBODY if self.table.n_unplayed else find(self, stream)

    cdef int lead(self, const int* arms, Stream* stream, Lead* lead) except -1 nogil:
        lead.arm = find(self, stream)
        return 0


cdef inline int find(Slacks self, Stream* stream) noexcept nogil:
    if not take_only_change(self.table, self.leader):
        return scan(self, stream)
    cdef const Arm* entry = &self.table.arms[self.leader]
    cdef double moved = entry.mean - self.best
    cdef double grown = entry.count * self.per_count - 1  # at least the rise of its penalty
    cdef bint leads = entry.mean > self.second
    cdef const Rival* rival
    cdef Py_ssize_t i
    for i in range(self.n_rivals):
        rival = &self.rivals[i]
        leads &= self.table.scale * (rival.evidence + rival.steepness * moved) > (
            rival.head_start + grown
        )
    return self.leader if leads else scan(self, stream)


cdef int scan(Slacks self, Stream* stream) noexcept nogil:
    cdef int[FEW + 1] arms
    cdef double[FEW] evidences, penalties
    cdef const Arm* entries = self.table.arms
    cdef Py_ssize_t i, n = list_available(self.table, arms)
    clear_touched(self.table)
    self.best = best_mean(self.table, arms, n)
    self.model.evidences(arms, n, self.best, evidences)
    for i in range(n):
        penalties[i] = self.penalty(count_of(self.table, arms[i]))
        self.scores[i] = -(evidences[i] + penalties[i])
    cdef Py_ssize_t at = highest(self.scores, n, stream)
    if entries[arms[at]].mean < self.best:
        self.leader = NOBODY
        return arms[at]

    cdef double precision = 1 / self.model.variance_at(self.best)
    self.leader, self.per_count = arms[at], 1 / entries[arms[at]].count
    self.second, self.n_rivals = -INFINITY, 0
    for i in range(n):
        if i != at:
            self.second = max(self.second, entries[arms[i]].mean)
            self.rivals[self.n_rivals] = Rival(
                (1 - 1e-9) * evidences[i] * self.table.inflation,
                entries[arms[i]].count * (self.best - entries[arms[i]].mean) * precision,
                penalties[at] - penalties[i] + 1e-9,
            )
            self.n_rivals += 1
    return self.leader
