# The engine, on observations that somebody else keeps: what a recommender runs.
#
# A plain request goes to the rule on all the arms. One with a segment, scores or values has a row
# for each candidate, whose columns arms/priors/ rewrites, and goes to the same rule on those.

cdef enum:
    SMALL_CATALOGUE = 256  # a segment's request looks at all of so few arms
    SPARE_LEADERS = 4


@cython.final
@cython.internal
cdef class ColumnRanker(Ranker):
    """agent.pyx says what the methods do."""

    cdef Columns shown, scored
    cdef Engine engine
    cdef Smoother smoother
    cdef Table* table
    cdef Hierarchy segments, corrections  # None until they are used
    cdef list sweeps  # the smoother, and those two
    cdef Py_ssize_t turn  # the sweep that `work` has come to
    cdef Py_ssize_t pace  # the places in one slice
    cdef int[BLOCK] outdated  # the arms with that flag
    cdef Py_ssize_t n_outdated
    cdef double pulls  # t - 1
    cdef bint still  # the rule's indices stand still
    cdef bint keeps_warm  # the next request is likely to use the search
    cdef double top_score  # among the rows
    cdef double worth  # what a mean of 1, times a value of 1, in the rows is to the request

    def __cinit__(self, Player template, Columns shown not None, Columns scored not None):
        cdef Family family = template.family
        prior = template.state.prior
        if isinstance(family, Bounded) and family.low:
            if isinstance(prior, Prior):
                prior = Prior(prior.mean - family.low, prior.weight)
            family = Bounded(0, family.high - family.low)
        cdef Model model = new_model(family)
        self.shown, self.scored, self.table = shown, scored, model.table
        self.smoother = Smoother(shown, model, prior, False)
        self.engine = Engine(model, self.smoother, type(template.rule), template.rule.settings())
        self.engine.draw_from(&self.stream)
        self.engine.open_rows(family)
        self.engine.all.grow(0)
        self.sweeps, self.keeps_warm = [self.smoother], True
        self.knows_propensities = self.engine.all.search.knows_propensities
        self.draws = not template.rule.is_index
        self.still = isinstance(self.engine.all.search, StillSearch)
        self.pace = 256 if not model.vectorised else 4096 if self.still else 1024

    cdef int restate(self, Py_ssize_t arm, bint enabled) except -1:
        if arm >= self.table.n_arms:
            self.engine.all.grow(arm + 1)
            self.smoother.model.reserve(arm + 1)
            add_arms(self.table, arm + 1)
        elif is_enabled(self.table, arm) == (enabled != 0):
            return 0
        enable(self.table, arm, enabled)
        for sweep in self.sweeps:
            (<Sweep>sweep).schedule.wait -= 1
        return self.mark(arm)

    cdef int changed(self, Py_ssize_t arm, int segment, bint scored, double pulls) except -1:
        cdef Hierarchy hierarchy
        if segment:
            hierarchy = self.hierarchy(scored)
            return hierarchy.weigh(hierarchy.columns.read(arm, segment))
        if not is_enabled(self.table, arm):
            return 0
        if scored:
            hierarchy = self.hierarchy(True)
            hierarchy.schedule.wait -= 1
            return 0
        # A reward that comes before the next choice is part of its pull, as it is for a policy.
        if pulls or not self.table.arms[arm].flags & OUTDATED:
            self.smoother.schedule.wait -= pulls or 1
            if self.segments is not None:
                self.segments.schedule.wait -= pulls or 1
        return self.mark(arm)

    cdef void rescale(self, double factor) noexcept:
        for sweep in self.sweeps:
            (<Sweep>sweep).rescale(factor)

    cdef void expire(self) noexcept:
        self.smoother.outdated = True
        for sweep in self.sweeps:
            (<Sweep>sweep).schedule.wait = 0

    cdef bint work(self) except -1:
        cdef Sweep sweep
        cdef bint worked
        # Few arms wait for the next request, which then fits just when a policy would.
        self.turn = max(self.turn, <Py_ssize_t>(2 * self.table.n_arms <= self.pace))
        # Each sweep gets one pass. Under a very short half-life, it is due again at once.
        while self.turn < len(self.sweeps):
            sweep = self.sweeps[self.turn]
            worked = self.advance(sweep)
            self.turn += sweep.stage == IDLE
            if worked:
                return True
        self.turn = 0
        return self.warm_up()

    cdef bint advance(self, Sweep sweep) except -1:
        """Do one slice of a sweep, if one is called for. Tells whether it did."""
        if sweep is not self.smoother:
            return sweep.advance(4096)
        if not sweep.advance(self.pace):
            return False
        self.warm_up()
        return True

    cdef inline Hierarchy hierarchy(self, bint scored):
        cdef Model model = self.smoother.model
        if scored and self.corrections is None:
            self.corrections = Hierarchy(self.scored, model, True, None)
            self.sweeps.append(self.corrections)
        elif not scored and self.segments is None:
            self.segments = Hierarchy(
                self.shown, model, False, Shortlists() if self.still else None
            )
            self.sweeps.append(self.segments)
        return self.corrections if scored else self.segments

    cdef inline int mark(self, Py_ssize_t arm) except -1:
        if self.table.arms[arm].flags & OUTDATED:
            return 0
        if self.n_outdated == BLOCK:
            self.warm_up()
        self.table.arms[arm].flags |= OUTDATED
        self.outdated[self.n_outdated] = <int>arm
        self.n_outdated += 1
        return 0

    cdef int flush(self) except -1:
        """Smooth the arms that have changed, and set t."""
        cdef int arm
        while self.n_outdated:
            arm = self.outdated[self.n_outdated - 1]
            self.smoother.smooth(self.smoother.model, arm, arm, &self.table.prior)
            self.table.arms[arm].flags &= ~OUTDATED
            self.n_outdated -= 1
        # When t falls a search starts afresh, so t follows decay only in large steps.
        cdef double pulls = self.smoother.scale * self.shown.pulls(0)
        if self.smoother.scale == 1 or not 0.75 * self.pulls < pulls < self.pulls:
            self.pulls = pulls
        self.table.pulls = self.pulls
        return 0

    cdef int warm_up(self) except -1:
        """After many changes, spare the next request their cost. This draws nothing."""
        cdef Stream stream = self.stream
        self.flush()
        if self.keeps_warm and self.table.n_available and not self.draws:
            self.engine.all.search.anywhere(&stream)
        return 0

    cdef Py_ssize_t rank(self, const Request* request, Py_ssize_t k, Slate slate) except -1:
        cdef Py_ssize_t n
        if not begin_request(self, request):
            n = list_plainly(self, request)
            return self.engine.rank(n, NOBODY, k, slate.arms, slate.propensities)
        cdef bint shortlisted = request.candidates == NULL and self.still and (
            self.table.n_enabled > SMALL_CATALOGUE and k <= FAVOURITES
        )
        n = list_shortlist(self, request.segment, k) if shortlisted else list_rows(self, request)
        cdef Py_ssize_t i, size, found = 0
        cdef bint worthless
        for worthless in (False, True):  # a score or a value of 0 comes last, under any rule
            if found == min(k, n) or not take_rows(self, request, n, worthless):
                continue
            fill_rows(self, request, k, shortlisted)
            size = found + self.engine.some.rank(
                self.engine.rows.n, NOBODY, k - found, slate.arms + found,
                slate.propensities + found,
            )
            if request.scores != NULL:
                for i in range(found, size):
                    slate.scores[i] = request.scores[self.engine.rows.places[slate.arms[i]]]
            self.engine.name_arms(size - found, slate.arms + found)
            found = size
        return found

    cdef int explain(self, int segment, double* estimates, double* indices) except -1:
        cdef Request request = Request(NULL, 0, NULL, NULL, segment)
        begin_request(self, &request)
        if not take_rows(self, &request, list_rows(self, &request), False):
            return 0
        fill_rows(self, &request, 1, False)
        cdef ArmRows rows = self.engine.rows
        cdef Chooser chooser = self.engine.some
        cdef bint reports = chooser.rule.is_index or self.knows_propensities
        cdef double* reported = chooser.report(rows.n, NOBODY) if reports else NULL
        cdef double mean, unit = self.worth if chooser.rule.bounds_mean else 1
        cdef Py_ssize_t i
        for i in range(rows.n):
            mean = chooser.table.arms[i].mean * self.worth  # inf if it is unplayed
            estimates[rows.arms[i]] = mean if chooser.table.arms[i].count else NAN
            indices[rows.arms[i]] = reported[i] * unit if reports else mean
        return 0

    cdef dict prior(self):
        if not self.smoother.model.has_prior:
            return None
        self.advance(self.smoother)
        return {"mean": self.table.prior.mean, "weight": self.table.prior.weight}
