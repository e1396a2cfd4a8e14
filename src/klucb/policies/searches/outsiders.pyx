"""Finds the largest posterior draw, with the same law, but without drawing for every arm.

Set a threshold that the winner will very likely clear. An outsider is an arm that seldom does: its
tail lies under an exponential of small mass, so it is called only that often, and a call is one
step of rejection sampling. Only when nobody clears the threshold are all arms drawn, given that.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free

from klucb.arms.model cimport keeps_forgetting
from klucb.arms.table cimport clear_touched, count_of, only_changed, resized
from klucb.arms.tails cimport NORMAL, is_bell_shaped, mass_beyond, place_below_mode, point, tangent
from klucb.formulas.elementary cimport log, log1p
from klucb.formulas.variates cimport Stream, uniform
from klucb.policies.agent cimport Lead
from klucb.policies.searches.scan cimport NOBODY, fade_ahead, highest, spend, stays_up
from klucb.policies.searches.waiting cimport (
    back_off, best_arm, exponential, has_ended, is_resting, leeway, start_waiting,
)

cdef enum:
    MANY = 48  # arms and pulls of a batch, to repay the densities


cdef struct Best:
    int arm
    double draw


@cython.final
cdef class Outsiders(Search):
    def __init__(self, rule, Posteriors posteriors not None):
        Search.__init__(self, rule)
        self.posteriors = posteriors

    def __dealloc__(self):
        free(self.outsiders)
        free(self.sums)
        free(self.favourites)

    cdef int draw_many(
        self, const int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
    ) except -1 nogil:
        if min(n, size) < MANY or not set_threshold_by_trial(self, arms, n, stream):
            return Search.draw_many(self, arms, n, stream, size, out)
        cdef Py_ssize_t i, at
        cdef Best best, favourite
        make_room(self, n)
        self.n_outsiders = self.n_favourites = self.most_count = 0
        set_span(self, 1)
        for i in range(n):
            self.favourites[self.n_favourites] = arms[i]
            if bound_tail(self, &self.outsiders[self.n_outsiders], arms[i], 0.1):
                self.n_outsiders += 1
            else:
                self.n_favourites += 1
        add_hazards(self)

        for i in range(size):
            best = call_outsiders(self, exponential(stream), stream)
            favourite = Best(NOBODY, -INFINITY)
            if self.n_favourites:
                self.posteriors.draw(self.favourites, self.n_favourites, self.scores, stream)
                at = highest(self.scores, self.n_favourites, stream)
                favourite = Best(self.favourites[at], self.scores[at])
            if best.arm == NOBODY and favourite.draw <= self.threshold.draw:
                best = best_below_threshold(self, stream)
                spend(self, n)
            out[i] = best.arm if best.draw > favourite.draw else favourite.arm
            spend(self, 100 + self.n_favourites)
        return 0

    cdef int lead(self, const int* arms, Stream* stream, Lead* lead) except -1 nogil:
        """All but the leader are outsiders, and the leader seldom falls below the threshold."""
        if not has_ended(&self.wait, self.table, lead):
            if is_resting(&self.wait) or not (keep_threshold(self) or follow_leader(self)):
                return Search.lead(self, arms, stream, lead)
            if start_waiting(&self.wait, self.table, stream, lead):
                return 0
        lead.arm = play_event(self, stream)
        return 0


cdef int make_room(Outsiders self, Py_ssize_t n) except -1 nogil:
    if n > self.room:
        self.outsiders = <Outsider*>resized(self.outsiders, n * sizeof(Outsider))
        self.sums = <double*>resized(self.sums, n * sizeof(double))
        self.favourites = <int*>resized(self.favourites, n * sizeof(int))
        self.room = n
    return 0


cdef inline void set_span(Outsiders self, double fade) noexcept nogil:
    """Let tails be bounded until a discount has shrunk the counts by this factor.

    At any time until then, a posterior's density is at most 1 / fade times its last one.
    """
    self.wait.least_scale, self.lift = self.table.scale * fade, -log(fade)


cdef inline bint bound_tail(
    Outsiders self, Outsider* outsider, int arm, double most
) noexcept nogil:
    """Work out an arm's hazard, if its tail's mass is at most this."""
    outsider.arm, outsider.scale = arm, self.wait.least_scale
    outsider.density = self.posteriors.density_of(arm, outsider.scale)
    outsider.line = tangent(&outsider.density, &self.threshold)
    outsider.line.height += self.lift
    cdef double mass = mass_beyond(outsider.line)
    if not (outsider.line.slope < 0 and mass <= most and outsider.density.constant < INFINITY):
        return False
    outsider.hazard = -log1p(-mass)
    return True


cdef inline double add_hazards(Outsiders self) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(self.n_outsiders):
        total += self.outsiders[i].hazard
        self.sums[i] = total
    return total


cdef inline Py_ssize_t first_above(const double* sums, Py_ssize_t n, double target) noexcept nogil:
    """The first of n rising sums that exceeds the target, or else the last."""
    cdef Py_ssize_t half, at = 0
    while n > 1:
        half = n >> 1
        at += half * (sums[at + half - 1] <= target)
        n -= half
    return at


cdef inline bint clears(
    const Density* density, const Point* threshold, Tangent line, Stream* stream, double* draw
) noexcept nogil:
    """Propose a draw from under the tangent, and tell whether it is accepted."""
    cdef double fall = exponential(stream)
    cdef Point proposal = point(density.form, threshold.place - fall / line.slope)
    draw[0] = proposal.draw
    return exponential(stream) > line.height - fall - tangent(density, &proposal).height


cdef inline Best call_outsiders(Outsiders self, double position, Stream* stream) noexcept nogil:
    """The best that clears the threshold. `position` is the first event among the hazards."""
    cdef Best best = Best(NOBODY, -INFINITY)
    cdef Outsider* outsider
    cdef Py_ssize_t at
    cdef double draw
    while self.n_outsiders and position < self.sums[self.n_outsiders - 1]:
        at = first_above(self.sums, self.n_outsiders, position)
        outsider = &self.outsiders[at]
        if outsider.scale != self.table.scale:
            outsider.scale = self.table.scale
            outsider.density = self.posteriors.density_of(outsider.arm, outsider.scale)
        if clears(&outsider.density, &self.threshold, outsider.line, stream, &draw):
            if draw > best.draw:
                best = Best(outsider.arm, draw)
        position = self.sums[at] + exponential(stream)
    return best


cdef Best best_below_threshold(Outsiders self, Stream* stream) noexcept nogil:
    """The best outsider, given that none clears the threshold."""
    cdef int* arms = self.favourites + self.n_favourites
    cdef Py_ssize_t i
    if self.n_outsiders == 0:
        return Best(NOBODY, -INFINITY)
    for i in range(self.n_outsiders):
        arms[i] = self.outsiders[i].arm
    self.posteriors.draw(arms, self.n_outsiders, self.scores, stream)
    for i in range(self.n_outsiders):
        while self.scores[i] > self.threshold.draw:
            self.posteriors.draw(&arms[i], 1, &self.scores[i], stream)
    i = highest(self.scores, self.n_outsiders, stream)
    return Best(arms[i], self.scores[i])


cdef bint set_threshold_by_trial(
    Outsiders self, const int* arms, Py_ssize_t n, Stream* stream
) noexcept nogil:
    """Put the threshold where about log2 n arms clear it, so that nobody does once in n rounds."""
    cdef double[32] top
    cdef Py_ssize_t i, at, last = <Py_ssize_t>(1.44 * log(n)) - 3
    self.posteriors.draw(arms, n, self.scores, stream)
    for i in range(last + 1):
        top[i] = -INFINITY
    for i in range(n):
        at = last + 1
        while at and top[at - 1] < self.scores[i]:
            top[at] = top[at - 1]
            at -= 1
        top[at] = self.scores[i]
    cdef double place = top[last]
    if self.posteriors.form != NORMAL:
        if not 1e-100 < place < 1e100:
            return False
        place = log(place)
    self.threshold = point(self.posteriors.form, place)
    return True


cdef inline bint keep_threshold(Outsiders self) noexcept nogil:
    """Take in the rivals' pulls, if the threshold still suits the leader."""
    cdef int arm, leader = self.wait.leader
    cdef Py_ssize_t i
    if self.table.all_touched or self.table.arms[leader].mean > self.most_mean:
        return False
    if not self.least_count <= count_of(self.table, leader) < self.most_count:
        return False
    if not stays_up(self.table, leader, self.wait.least_mean, self.wait.least_scale):
        return False
    if only_changed(self.table, leader):
        return True
    for i in range(self.table.n_touched):
        arm = self.table.touched[i]
        if arm != leader and not bound_tail(self, &self.outsiders[arm - (arm > leader)], arm, 0.7):
            return False
    clear_touched(self.table)
    self.wait.hazard = add_hazards(self) - log1p(-self.leader_mass)
    return True


cdef int follow_leader(Outsiders self) except -1 nogil:
    """Put the threshold under the leader's usual draws. Gives whether waiting then pays."""
    cdef int arm, leader = best_arm(self.table)
    cdef double count = count_of(self.table, leader), mean = self.table.arms[leader].mean
    cdef double slack = leeway(self.model, count, mean) + 1e-14 * fabs(mean)
    # While it is pulled, its count can fall only to the most that a discount keeps.
    self.least_count = min(count, 1 / self.model.fading)
    if keeps_forgetting(self.model):  # a rival's pull then costs it a little
        self.least_count *= 0.95
    cdef Density worst = self.posteriors.worst_density(self.least_count, mean - slack)
    cdef Tangent line
    self.most_count = self.n_favourites = 0
    back_off(&self.wait)
    if not is_bell_shaped(&worst):
        return False
    self.threshold = point(worst.form, place_below_mode(&worst, 2))
    line = tangent(&worst, &self.threshold)
    self.leader_mass = 1.05 * mass_beyond(line)
    if not (line.slope > 0 and self.leader_mass < 0.5):
        return False

    make_room(self, self.table.n_arms)
    self.n_outsiders = self.table.n_arms - 1
    set_span(self, fade_ahead(self.model, 16))
    for arm in range(<int>self.table.n_arms):
        if arm != leader and not bound_tail(self, &self.outsiders[arm - (arm > leader)], arm, 0.7):
            return False
    clear_touched(self.table)
    self.wait.hazard = add_hazards(self) - log1p(-self.leader_mass)
    if self.wait.hazard > 1 + 0.05 * self.table.n_arms:
        return False
    self.wait.leader, self.wait.least_mean, self.wait.rest = leader, mean - slack, 0
    self.most_mean, self.most_count = mean + 2 * slack, 1.3 * count
    return True


cdef inline int play_event(Outsiders self, Stream* stream) noexcept nogil:
    """The winner of a round in which somebody is called. The leader's hazard comes last."""
    cdef int leader = self.wait.leader
    cdef double draw, rivals = self.sums[self.n_outsiders - 1] if self.n_outsiders else 0
    cdef Best best = call_outsiders(self, self.wait.position, stream)
    cdef Density density
    cdef Tangent line
    if self.wait.position >= rivals or uniform(stream) < self.leader_mass:
        density = self.posteriors.density_of(leader, self.table.scale)
        line = tangent(&density, &self.threshold)
        if uniform(stream) * self.leader_mass < mass_beyond(line) and clears(
            &density, &self.threshold, line, stream, &draw
        ):
            if best.arm == NOBODY:
                best = best_below_threshold(self, stream)
            return best.arm if best.draw > draw else leader
    if best.arm == NOBODY:
        return leader
    draw = -INFINITY
    while draw < self.threshold.draw:
        self.posteriors.draw(&leader, 1, &draw, stream)
    return best.arm if best.draw > draw else leader
