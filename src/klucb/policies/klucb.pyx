"""KL-UCB: pull the arm with the largest upper(arm, delta / N).

`score_all` is the rule, and exploration.pxd has the deltas. kinetic.pyx finds its winner quickly.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from klucb._inputs cimport HUGE_INPUT, as_number
from klucb.empirical cimport support
from klucb.empirical.support cimport Support
from klucb.policies.base cimport Policy
from klucb.policies.exploration cimport (
    CALLABLE, LOG, MOSS, PLUS, PLUSPLUS, Kind, delta, leading_term,
)
from klucb.policies.kinetic cimport Kinetic, set_time, uppers
from klucb.policies.statistics cimport BLOCK

from klucb.families import Bernoulli

cdef tuple EXPLORATIONS = ("log", "plus", "plusplus", "moss")
cdef object BERNOULLI = Bernoulli()


cdef class KLUCB(Kinetic):
    """KLUCB(n_arms=0, family=Bernoulli(), *, exploration="log", loglog=0.0, horizon=None, rng=None)

    Pull the arm with the largest upper confidence bound, upper(arm, delta / N).

    Parameters
    ----------
    exploration
        The delta of an arm with N pulls, when t - 1 pulls have been made among K arms:
        "log" is ln t, "plus" is ln(t / N), "moss" is ln y with y = horizon / (K N), and
        "plusplus" is ln(y (1 + ln(y)^2)). A callable gets (t, N), for every arm at every step.
    loglog
        The c in ln t + c ln ln t, for "log" and "plus".
    horizon
        The number of rounds, for "plusplus" and "moss".

    Examples
    --------
    >>> from klucb import KLUCB
    >>> policy = KLUCB(2, rng=0)
    >>> policy.update_many([0, 0, 1], [1, 0, 0])
    >>> policy.select(), policy.indices().round(3)
    (0, array([0.933, 0.75 ]))

    References
    ----------
    Garivier and Cappé 2011; Cappé, Garivier, Maillard, Munos and Stoltz 2013;
    Ménard and Garivier 2017.
    """

    cdef object function

    def __init__(
        self, n_arms=0, family=BERNOULLI, *, exploration="log", loglog=0.0, horizon=None, rng=None
    ):
        settings = {"exploration": exploration, "loglog": loglog, "horizon": horizon}
        self.setup(n_arms, family, settings, rng)

    def indices(self, candidates=None):
        """Each candidate's index; the largest wins, and an unplayed arm's is inf."""
        return self.report(candidates, score)

    cdef int configure(self, dict settings) except -1:
        name, horizon = settings.get("exploration", "log"), settings.get("horizon")
        self.calls_python = callable(name)
        if not self.calls_python and name not in EXPLORATIONS:
            raise ValueError(f"exploration must be one of {EXPLORATIONS} or callable, got {name!r}")
        self.function = name
        self.rule.kind = CALLABLE if self.calls_python else <Kind><int>EXPLORATIONS.index(name)
        self.rule.loglog = as_number(settings.get("loglog", 0), "loglog", 0, HUGE_INPUT)
        if self.rule.loglog and self.rule.kind > PLUS:
            raise ValueError(f"exploration={name!r} does not use loglog, got {self.rule.loglog}")
        if self.rule.kind in (PLUSPLUS, MOSS):
            if horizon is None:
                raise ValueError(f"exploration={name!r} needs a horizon")
            self.rule.horizon = as_number(horizon, "horizon", 1, HUGE_INPUT)
        elif horizon is not None:
            raise ValueError(f"exploration={name!r} does not use horizon, got {horizon!r}")
        self.convex = not self.bounded and self.traits.quadratic > 0
        return 0

    cdef dict settings(self):
        settings = {"exploration": self.function} if self.rule.kind != LOG else {}
        if self.rule.loglog:
            settings["loglog"] = self.rule.loglog
        if self.rule.horizon:
            settings["horizon"] = self.rule.horizon
        return settings

    cdef int choose(self, Py_ssize_t n) except -1 nogil:
        if not self.calls_python:
            return Kinetic.choose(self, n)
        score_all(self, n)
        return self.highest_score(n)

    cdef int score_once(self, Py_ssize_t n) except -1 nogil:
        if self.bounded and not self.calls_python:  # its curves are cheaper than solves
            return False
        score_all(self, n)
        cdef Py_ssize_t i
        for i in range(n if self.unplayed else 0):  # an index that overflows comes second
            if self.arms[self.offered[i]].count:
                self.scores[i] = min(self.scores[i], DBL_MAX)
        return True


cdef int score(Policy policy, Py_ssize_t n) except -1 nogil:
    return score_all(<KLUCB>policy, n)


cdef int score_all(KLUCB self, Py_ssize_t n) except -1 nogil:
    """The textbook index of each offered arm."""
    cdef double count, level, root
    cdef const Support* sample
    cdef Py_ssize_t i
    set_time(self)
    for i in range(n):
        count = self.arms[self.offered[i]].count
        if count == 0:
            level = INFINITY
        elif self.calls_python:
            level = call_exploration(self, count)
        else:
            level = delta(&self.rule, leading_term(&self.rule, &self.now, count))
        self.scores[i] = level / count
    if self.bounded:
        for i in range(n):
            sample, root = &self.samples[self.offered[i]].support, -1
            self.scores[i] = support.end_of(
                sample, 1, support.bound(sample, 1, self.scores[i], &root)
            )
    else:
        for i in range((n + BLOCK - 1) // BLOCK):
            uppers(
                self, self.offered + i * BLOCK, min(<Py_ssize_t>BLOCK, n - i * BLOCK),
                self.scores + i * BLOCK,
            )
    for i in range(n if self.unplayed else 0):
        if self.arms[self.offered[i]].count == 0:
            self.scores[i] = INFINITY
    return 0


cdef double call_exploration(KLUCB self, double count) except -1 with gil:
    level = self.function(self.now.t, count)
    return max(as_number(level, "exploration(t, N)", -INFINITY, INFINITY), 0.0)
