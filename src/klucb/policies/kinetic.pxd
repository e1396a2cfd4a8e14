from klucb.formulas.elementary cimport log
from klucb.policies.curves cimport Curve
from klucb.policies.exploration cimport Exploration, Now
from klucb.policies.tournament cimport Tournament


cdef class Kinetic(Tournament):
    cdef Exploration rule
    cdef Now now
    cdef double per_pull  # 1 / now.t
    cdef Curve* curves
    cdef bint convex  # an index can be convex in d
    cdef bint all_stale


cdef void uppers(Kinetic self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil


cdef inline void set_time(Kinetic self) noexcept nogil:
    if self.now.t != 1 + self.pulls:
        self.now.t = 1 + self.pulls
        self.clock = self.now.log_t = log(self.now.t)
        self.per_pull = 1 / self.now.t
    if self.now.n_arms != self.n_arms:
        self.now.n_arms = self.n_arms
        self.all_touched |= self.rule.horizon > 0
