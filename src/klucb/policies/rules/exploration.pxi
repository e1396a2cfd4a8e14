# KL-UCB's exploration functions: the delta in upper(arm, delta / N).


# The moment of a choice.
cdef struct Now:
    double t
    double log_t
    double n_arms  # as `breadth` has it
    const PriorState* prior


# A delta, and how it goes on while ln t rises and the arm is not pulled.
cdef struct Level:
    double delta
    double rate  # its slope; inf if unknown
    double slowing  # at least |d ln(rate)|
    double lasts  # how far the two hold. If that is inf, the rate never rises


cdef inline Now now_at(Exploration exploration, const Table* table, double t) noexcept nogil:
    return Now(t, log(t), exploration.breadth(table.n_enabled), &table.prior)


cdef tuple NAMES = ("log", "plus", "plusplus", "moss")


@cython.internal
cdef class Exploration:
    """Delta must not fall with t or rise with the count N, and delta / N is convex in 1 / N."""

    cdef bint timeless  # delta does not use `t` or `log_t`, so an index stands still
    cdef bint calls_python  # it has only `deltas`

    cdef Level level(self, const Now* now, double count) noexcept nogil:
        return Level(NAN, NAN, NAN, NAN)

    cdef double at_least(self, const Now* now, double t, double count) noexcept nogil:
        """A quick lower bound on delta at a later t, and all along a run of pulls up to there."""
        return self.level(now, count).delta

    cdef double breadth(self, double n_arms) noexcept nogil:
        """The K that delta uses, if any. Whenever it changes, every arm is solved again."""
        return 0

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        """Turn each count into its delta."""
        cdef Py_ssize_t i
        for i in range(n):
            counts[i] = self.level(now, counts[i]).delta
        return 0

    cdef dict settings(self):
        return {}


cdef inline double log_plus(double x) noexcept nogil:
    return log(max(1.0, x))


cdef inline Level log_plus_level(double y) noexcept nogil:
    """ln+ y, for a y in proportion to t."""
    return Level(log(y), 1, 0, INFINITY) if y >= 1 else Level(0, 0, 0, -log(max(y, 1e-300)))


cdef inline Level with_loglog(Level level, double c) noexcept nogil:
    """L + c ln+ L."""
    if c == 0:
        return level
    if level.delta < 1:  # the second term has yet to set in
        return Level(level.delta, INFINITY, 0, INFINITY)
    cdef double slowing = 1 / level.delta
    return Level(level.delta + c * log(level.delta), 1 + c * slowing, slowing, INFINITY)


@cython.internal
cdef class LogExploration(Exploration):
    """ln t"""

    cdef double loglog

    def __cinit__(self, double loglog):
        self.loglog = loglog

    cdef Level level(self, const Now* now, double count) noexcept nogil:
        return with_loglog(Level(now.log_t, 1, 0, INFINITY), self.loglog)

    cdef double at_least(self, const Now* now, double t, double count) noexcept nogil:
        return LogExploration.level(self, now, count).delta

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        cdef double delta = LogExploration.level(self, now, 1).delta
        cdef Py_ssize_t i
        for i in range(n):
            counts[i] = delta
        return 0

    cdef dict settings(self):
        return {"loglog": self.loglog} if self.loglog else {}


@cython.final
@cython.internal
cdef class PlusExploration(LogExploration):
    """ln+(t / N)"""

    cdef Level level(self, const Now* now, double count) noexcept nogil:
        return with_loglog(log_plus_level(now.t / count), self.loglog)

    cdef double at_least(self, const Now* now, double t, double count) noexcept nogil:
        if t < 1.5 * count:
            return max(2 * (t - count) / (t + count), 0.0)
        return self.level(now, count).delta

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        cdef double t = now.t
        cdef Py_ssize_t i
        if self.loglog:
            return Exploration.deltas(self, now, counts, n)
        for i in range(n):  # this loop vectorises
            counts[i] = log_plus(t / counts[i])
        return 0

    cdef dict settings(self):
        return {"exploration": "plus"} | LogExploration.settings(self)


@cython.final
@cython.internal
cdef class MinimaxExploration(Exploration):
    """ln+ y, or for "plusplus" ln+(y (1 + ln+(y)^2)), with y = max(horizon, t) / (K N)."""

    cdef bint plusplus
    cdef double horizon, log_horizon

    def __cinit__(self, bint plusplus, double horizon):
        self.plusplus, self.horizon, self.log_horizon = plusplus, horizon, log_plus(horizon)

    cdef Level level(self, const Now* now, double count) noexcept nogil:
        return minimax_level(self, now, count)

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(n):  # inlined here, a level costs only its delta
            counts[i] = minimax_level(self, now, counts[i]).delta
        return 0

    cdef double breadth(self, double n_arms) noexcept nogil:
        return n_arms

    cdef dict settings(self):
        settings = {"exploration": "plusplus" if self.plusplus else "moss"}
        return settings | {"horizon": self.horizon} if self.horizon else settings


cdef inline Level minimax_level(
    MinimaxExploration self, const Now* now, double count
) noexcept nogil:
    cdef double y = max(self.horizon, now.t) / (now.n_arms * count)
    cdef Level level = log_plus_level(y)
    cdef double leading = level.delta, extra = 1 + leading * leading
    if self.plusplus and y >= 1:
        level.delta = log(y * extra)
        level.rate, level.slowing = 1 + 2 * leading / extra, 2 / extra
        level.lasts = 1 if leading < 1 else INFINITY  # the rate rises until then
    if now.t < self.horizon:
        return Level(level.delta, 0, 0, max(self.log_horizon - now.log_t, 0.0))
    return level


cdef struct Answer:
    double t
    double count
    double delta


@cython.final
@cython.internal
cdef class Answers:
    """A function's latest answers, for runs that go side by side and so ask much the same."""

    cdef Answer[1 << 13] slots


@cython.final
@cython.internal
cdef class CalledExploration(Exploration):
    """The user's function of (t, N)."""

    cdef object function
    cdef Answers answers  # or None

    def __cinit__(self, function):
        self.function, self.calls_python = function, True

    cdef int deltas(self, const Now* now, double* counts, Py_ssize_t n) except -1 nogil:
        cdef Answer* known
        cdef Py_ssize_t i
        for i in range(n):
            if self.answers is None:
                counts[i] = self.ask(now.t, counts[i])
                continue
            known = &self.answers.slots[(to_bits(counts[i]) ^ to_bits(now.t) >> 24) * STRIDE >> 51]
            if known.t != now.t or known.count != counts[i]:
                known[0] = Answer(now.t, counts[i], self.ask(now.t, counts[i]))
            counts[i] = known.delta
        return 0

    cdef double ask(self, double t, double count) except -1 with gil:
        delta = self.function(t, count)
        return max(as_number(delta, "exploration(t, N)", -INFINITY, INFINITY), 0.0)

    cdef dict settings(self):
        return {"exploration": self.function}


cdef Exploration named_exploration(object name, object loglog, object horizon):
    """The function that KLUCB's keywords describe."""
    if not callable(name) and name not in NAMES:
        raise ValueError(f"exploration must be one of {NAMES} or callable, got {name!r}")
    cdef double c = as_number(loglog, "loglog", 0, HUGE_INPUT)
    if c and name not in ("log", "plus"):
        raise ValueError(f"exploration={name!r} does not use loglog, got {c}")
    if name in ("plusplus", "moss"):
        rounds = 0 if horizon is None else as_number(horizon, "horizon", 1, HUGE_INPUT)
        return MinimaxExploration(name == "plusplus", rounds)
    if horizon is not None:
        raise ValueError(f"exploration={name!r} does not use horizon, got {horizon!r}")
    if callable(name):
        return CalledExploration(name)
    return PlusExploration(c) if name == "plus" else LogExploration(c)
