"""Finds a largest upper(arm, delta / N) among a few arms, when they forget.

Then matches expire too soon to repay a tournament. Each rival keeps a curve, with d itself for the
clock. The leader changes in nearly every round, so it has none: its divergence at the rivals'
ceiling is compared with its delta.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs

from klucb.arms.model cimport is_concave
from klucb.arms.table cimport (
    clear_touched, count_of, is_available, list_available, take_only_change,
)
from klucb.formulas.elementary cimport at_most, clamp, log
from klucb.formulas.variates cimport Stream
from klucb.policies.agent cimport Lead
from klucb.policies.exploration cimport Level, now_at
from klucb.policies.searches.curves cimport ceiling_of, least_of, on_the_clock
from klucb.policies.searches.scan cimport NOBODY, fade_ahead

cdef enum:
    RUN = 3  # wins in a row that make an arm the leader


# An arm's delta at the first t, and bounds on it at the last: now, and once its count has faded.
cdef struct Deltas:
    double first
    double last
    double faded


# The rivals' ceilings.
cdef struct Field:
    double highest
    double second
    double faded  # the highest, once their counts have faded
    int best


@cython.final
cdef class Tangents(Search):
    def __init__(self, rule, Exploration exploration not None, Search successor not None):
        Search.__init__(self, rule)
        self.exploration, self.successor, self.tracks = exploration, successor, True
        self.leader = self.latest = NOBODY
        self.fade = fade_ahead(self.model, 32)
        self.shift = 0 if exploration.ignores_count else -log(self.fade)

    cdef int anywhere(self, Stream* stream) except -1 nogil:
        return NOBODY if self.table.n_unplayed else find(self, stream)

    cdef int lead(self, const int* arms, Stream* stream, Lead* lead) except -1 nogil:
        lead.arm = find(self, stream)
        return 0


cdef inline int find(Tangents self, Stream* stream) except -1 nogil:
    cdef double bar, delta, t = 1 + self.table.pulls
    if (
        take_only_change(self.table, self.leader) and self.first.t <= t <= self.last.t
        and self.table.scale >= self.least_scale
    ):
        bar = self.bar + self.rise * (self.table.inflation - self.base)
        if self.table.arms[self.leader].mean > bar:
            return self.leader
        delta = self.exploration.at_least(&self.first, t, count_of(self.table, self.leader))
        if self.model.surely_reaches(self.leader, delta, bar):
            return self.leader
    return compare_all(self, stream)


cdef int compare_all(Tangents self, Stream* stream) except -1 nogil:
    cdef int[FEW + 1] arms
    cdef int winner = NOBODY
    cdef double propensity
    catch_up(self)
    # With under two pulls an arm, one round moves the indices too far for any curve.
    if self.leader != NOBODY and self.table.pulls >= 2 * self.table.n_available:
        for _ in range(2):  # a try that fails sharpens a curve
            if winner == NOBODY:
                winner = clear_winner(self)
    if winner == NOBODY:
        winner = self.among(arms, list_available(self.table, arms), stream, &propensity)
    self.streak = min(self.streak + 1, <int>RUN) if winner == self.latest else 1
    self.latest = winner
    if self.streak == RUN or self.leader == NOBODY:
        self.leader, self.curves[winner].clock = winner, INFINITY
    return winner


cdef inline void catch_up(Tangents self) noexcept nogil:
    cdef Py_ssize_t i
    if self.table.all_touched or self.leader == NOBODY:
        for i in range(FEW):
            self.curves[i].clock = INFINITY
    for i in range(self.table.n_touched):
        self.curves[self.table.touched[i]].clock = INFINITY
    clear_touched(self.table)
    if self.leader != NOBODY and not is_available(self.table, self.leader):
        self.leader = NOBODY
    self.least_scale = INFINITY

    cdef double span, t = 1 + self.table.pulls
    cdef bint rests = t == self.seen  # as it does in a full window
    self.seen = t
    if not self.first.t <= t <= self.last.t or rests and t != self.last.t or (
        self.exploration.breadth(self.table.n_enabled) != self.first.n_arms
    ):
        span = 12 * (1 - self.table.pulls * self.model.fading) / t  # a dozen rounds
        span = 0 if rests else clamp(span, 2e-4, 0.06)
        self.first = self.last = now_at(self.exploration, self.table, t)
        self.last.t, self.last.log_t = t * (1 + span), self.first.log_t + span
        self.all_moved = True


cdef inline Deltas deltas_of(Tangents self, double count) noexcept nogil:
    cdef Level level = self.exploration.level(&self.first, count)
    cdef double last
    if level.lasts == INFINITY and level.rate < INFINITY:
        last = level.delta + level.rate * (self.last.log_t - self.first.log_t)
        return Deltas(level.delta, last, last + level.rate * self.shift)
    last = self.exploration.level(&self.last, count).delta
    if self.fade == 1:
        return Deltas(level.delta, last, last)
    return Deltas(level.delta, last, self.exploration.level(&self.last, count * self.fade).delta)


cdef void set_curve(Tangents self, int arm, double d) noexcept nogil:
    """Touch the arm's bound where its old curve did if that is near, which takes no solve."""
    cdef Level steady = Level(0, 1, 0, INFINITY)
    cdef Curve* curve = &self.curves[arm]
    cdef double there
    if is_concave(self.model) and self.table.arms[arm].mean < curve.index < self.table.high:
        there = self.model.evidence(arm, curve.index) / count_of(self.table, arm)
        curve[0] = on_the_clock(self.model.growth_at(arm, curve.index), &steady, 1, there)
        if -2 < curve.bend * (d - there) < 1:
            return
    curve[0] = on_the_clock(self.model.growth(arm, d), &steady, 1, d)


cdef inline void measure(Tangents self, int arm) noexcept nogil:
    cdef Rival* rival = &self.rivals[arm]
    cdef Deltas deltas = deltas_of(self, count_of(self.table, arm))
    cdef double per_count = 1 / count_of(self.table, arm)
    rival.d = deltas.first * per_count
    if self.curves[arm].clock > (DBL_MAX if is_concave(self.model) else rival.d):
        set_curve(self, arm, rival.d)
    rival.ceiling = ceiling_at(self, arm, deltas.last * per_count)
    if self.fade < 1:
        rival.faded = ceiling_at(self, arm, deltas.faded * (per_count * (1 / self.fade)))


cdef inline Field survey(Tangents self) noexcept nogil:
    cdef Field field = Field(-INFINITY, -INFINITY, -INFINITY, NOBODY)
    cdef const Rival* rival
    cdef int arm
    for arm in range(<int>self.table.n_arms):
        if arm == self.leader or not is_available(self.table, arm):
            continue
        if self.all_moved or self.curves[arm].clock == INFINITY:
            measure(self, arm)
        rival = &self.rivals[arm]
        field.second = max(field.second, min(field.highest, rival.ceiling))
        field.best = arm if rival.ceiling > field.highest else field.best
        field.highest = max(field.highest, rival.ceiling)
        field.faded = max(field.faded, rival.faded)
    self.all_moved = self.fade < 1
    return field


cdef inline double ceiling_at(Tangents self, int arm, double d) noexcept nogil:
    cdef double ceiling = ceiling_of(&self.curves[arm], d, self.model.convex)
    return at_most(ceiling + 1e-12 * fabs(ceiling), INFINITY)  # NaN if d overflows


cdef inline bint reaches(Tangents self, int arm, double delta, double y) noexcept nogil:
    return self.table.arms[arm].mean > y or (
        y < self.table.high and self.model.evidence(arm, y) < (1 - 1e-9) * delta
    )


cdef inline bint falls_short(Tangents self, int arm, double delta, double y) noexcept nogil:
    return self.model.surely_falls_short(arm, delta, y) or (
        self.model.evidence(arm, y) > (1 + 1e-9) * delta
    )


cdef int clear_winner(Tangents self) noexcept nogil:
    """The winner if the curves show it. If not, NOBODY, and the best rival's curve is dropped."""
    cdef Field field = survey(self)
    if field.best == NOBODY:
        return self.leader
    cdef Deltas deltas = deltas_of(self, count_of(self.table, self.leader))
    if reaches(self, self.leader, deltas.first, field.highest):
        set_bar(self, &field)
        return self.leader

    # The rival's parabola is a floor from its clock on, and before that only suggests one.
    cdef Curve* curve = &self.curves[field.best]
    cdef double d = self.rivals[field.best].d
    cdef bint certain = d >= curve.clock
    cdef double floor = least_of(curve, d)
    if not certain:
        floor -= field.highest - floor + 1e-8 * curve.slope * d
    floor -= 1e-12 * fabs(floor)
    if floor > field.second and falls_short(self, self.leader, deltas.last, floor) and (
        certain or reaches(self, field.best, d * count_of(self.table, field.best), floor)
    ):
        return field.best
    curve.index, curve.clock = field.highest, INFINITY
    return NOBODY


cdef inline void set_bar(Tangents self, const Field* field) noexcept nogil:
    """The rivals' ceiling is convex in the table's inflation, so a chord lies above it."""
    self.bar, self.base, self.rise = field.highest, self.table.inflation, 0
    self.least_scale = self.table.scale * self.fade
    if self.fade < 1:
        self.rise = (field.faded - field.highest) * (self.least_scale / (1 - self.fade))
