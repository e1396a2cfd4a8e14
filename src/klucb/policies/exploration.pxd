from klucb.arms.table cimport Belief, Table
from klucb.formulas.elementary cimport log


# The moment of a choice.
cdef struct Now:
    double t
    double log_t
    double n_arms  # as `breadth` has it
    const Belief* belief


# A delta, and how it goes on while ln t rises and the arm is not pulled.
cdef struct Level:
    double delta
    double rate  # its slope; inf if unknown
    double slowing  # at least |d ln(rate)|
    double lasts  # how far the two hold. If that is inf, the rate never rises


cdef class Exploration:
    cdef bint timeless  # delta does not use `t` or `log_t`
    cdef bint ignores_count  # if not, a `Level` that lasts has the same slope in -ln N
    cdef bint local  # among candidates, the rule's score has its own idea of `Now`
    cdef bint calls_python  # it has only `deltas`

    cdef Level level(self, const Now* now, double count) noexcept nogil
    cdef double at_least(self, const Now* now, double t, double count) noexcept nogil
    cdef double breadth(self, double n_arms) noexcept nogil
    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil
    cdef dict settings(self)


cdef Exploration named_exploration(object name, object loglog, object horizon)


cdef inline Now now_at(Exploration exploration, const Table* table, double t) noexcept nogil:
    return Now(t, log(t), exploration.breadth(table.n_enabled), &table.belief)
