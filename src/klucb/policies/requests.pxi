# The steps of one request to a `ColumnRanker`: from its candidates to the rows that the rule sees.

cdef object POISSON = Poisson()


cdef inline bint begin_request(ColumnRanker self, const Request* request) except -1:
    """Do a slice of any fit that is due. Tells whether the request has columns of its own."""
    cdef bint scored = request.scores != NULL
    cdef Hierarchy hierarchy
    self.keeps_warm = self.still or request.candidates == NULL
    self.advance(self.smoother)
    self.flush()
    self.busy = self.smoother.stage != IDLE
    if not (scored or request.segment):
        return request.values != NULL
    hierarchy = self.hierarchy(scored)
    self.advance(hierarchy)
    self.busy |= hierarchy.stage != IDLE
    return True


cdef inline Py_ssize_t list_plainly(ColumnRanker self, const Request* request) noexcept:
    """List the candidates, if any. t then counts only those, until the next `flush`."""
    cdef Py_ssize_t i, n = self.engine.all.list(request.candidates, request.n)
    cdef double pulls = 0
    cdef Row row
    if n != EVERY_ARM and not self.engine.pooled:
        for i in range(n):
            row = self.shown.read(self.engine.all.listed[i], 0)
            pulls += row.count + row.pending
        self.table.pulls = self.smoother.scale * pulls
    return n


cdef inline Py_ssize_t list_rows(ColumnRanker self, const Request* request) except -1:
    """List the candidates, or all the arms."""
    cdef Py_ssize_t n = self.engine.all.list(request.candidates, request.n)
    return list_all(self.engine.all) if n == EVERY_ARM else n


cdef Py_ssize_t list_shortlist(ColumnRanker self, int segment, Py_ssize_t k) except -1:
    cdef Py_ssize_t[2 * FAVOURITES + SPARE_LEADERS + DRAWS] arms
    cdef Py_ssize_t n = self.engine.all.rank(EVERY_ARM, NOBODY, k + SPARE_LEADERS, arms, NULL)
    n += self.segments.shortlists.write(segment, self.table, &self.stream, arms + n)
    return self.engine.all.list(arms, n)


cdef inline Family family_of_rows(ColumnRanker self, const Request* request):
    """A bound can take any: corrections are counts, and a segment has shares of `high`."""
    cdef Rule rule = self.engine.all.rule
    if rule.bounds_mean and request.scores != NULL:
        return POISSON
    if rule.bounds_mean and request.segment and not rule.model.by_mean:
        return BERNOULLI
    return rule.model.family


cdef bint take_rows(
    ColumnRanker self, const Request* request, Py_ssize_t n, bint worthless
) except -1:
    """Have a row for those of the n listed arms that are worth nothing, or for the others.

    Tells whether there are any.
    """
    cdef Family family = family_of_rows(self, request)
    if family is not self.engine.some.rule.model.family:
        self.engine.open_rows(family)
    self.engine.shrink_rows(n)
    cdef ArmRows rows = self.engine.rows
    cdef const int* listed = self.engine.all.listed
    cdef Py_ssize_t i, size = 0, place = 0
    cdef double score = 1, worth, most = 0, top_score = TINY_INPUT
    rows.resize(n)
    for i in range(n):
        if request.candidates == NULL:
            place = listed[i]
        else:  # they are listed in the order of their first places
            while request.candidates[place] != listed[i]:
                place += 1
        if request.scores != NULL:
            score = request.scores[place]
        worth = score if request.values == NULL else score * request.values[place]
        rows.arms[size], rows.places[size], rows.values[size] = listed[i], place, worth
        size += (worth == 0) == worthless
        most, top_score = max(most, worth), max(top_score, score)
    rows.n, self.worth, self.top_score = size, most, top_score
    rows.valued = not worthless and (request.scores != NULL or request.values != NULL)
    if rows.valued:
        most = 1 / at_least(most, 1e-300)
        for i in range(size):
            rows.values[i] = at_least(rows.values[i] * most, 1e-300)
    return size > 0


cdef int fill_rows(
    ColumnRanker self, const Request* request, Py_ssize_t k, bint shortlisted
) except -1:
    """Give the rows their columns, and hand them to the rule. A shortlist stands for all arms."""
    cdef Engine engine = self.engine
    cdef ArmRows rows = engine.rows
    cdef bint scored = request.scores != NULL, valued = rows.valued
    if not (scored or request.segment):
        return engine.smooth_rows()
    cdef Hierarchy hierarchy = self.corrections if scored else self.segments
    cdef double* lifts = NULL
    cdef Py_ssize_t i
    if scored and valued:
        hierarchy.pull = self.top_score * hierarchy.per_count
    hierarchy.read(rows)
    if shortlisted:
        rows.t, rows.n_arms = hierarchy.prior.t, self.table.n_enabled
    if request.segment and engine.pooled:
        # A segment's prior lies midway between an arm's mean and its index over all traffic. Small
        # segments then explore together what none could afford to alone.
        rows.valued = False
        hand_over(self, request, hierarchy, k)
        lifts, rows.valued = engine.some.report(rows.n, NOBODY), valued
        for i in range(rows.n):
            lifts[i] = 0.5 + 0.5 * lifts[i] / engine.some.table.arms[i].mean
    if request.segment:
        hierarchy.borrow(rows, request.segment, lifts)
    if shortlisted:
        rows.t = 1 + self.shown.scale() * self.shown.pulls(request.segment)
    self.worth *= hand_over(self, request, hierarchy, k)
    return 0


cdef double hand_over(
    ColumnRanker self, const Request* request, Hierarchy hierarchy, Py_ssize_t k
) except -1:
    """Put a hierarchy's rows into the rule's units. Gives what a mean of 1 then stands for."""
    cdef ArmRows rows = self.engine.rows
    cdef double unit = 1 / hierarchy.per_reward, score = 1
    cdef double share = unit if self.engine.some.rule.model.by_mean else 1  # the rule's reward of 1
    cdef PriorState prior = self.table.prior
    cdef Py_ssize_t i
    if request.scores != NULL:
        score = as_pulls(rows, unit, self.top_score, self.engine.some.table.high < HUGE_INPUT)
        rows.t = 1 + (rows.t - 1) / k  # a correction pays in one slot of the k
    if share != unit:
        for i in range(rows.n):
            rows.totals[i] *= unit
    if self.smoother.model.has_prior and not self.smoother.fits:
        prior.mean /= share
        rows.add_prior(&prior)
    self.engine.write_rows()
    return share / score
