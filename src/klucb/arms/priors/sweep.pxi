# When a prior is fitted, and the pass over all the arms that this takes.
#
# There is one schedule. A fit is due once the data has grown by a quarter, has decayed by a
# quarter, or the number of arms has moved by a quarter. A policy makes the whole pass at once. A
# recommender makes it in slices, so short that requests hardly notice.

cdef double LEAST_SPAN = 1024  # changes. The spans then grow by a quarter each time


cdef inline bint is_within(double x, double y, double ratio) noexcept nogil:
    return (ratio * x <= y) & (ratio * y <= x)


cdef inline bint fit_is_due(Sweep self, double scale) noexcept nogil:
    cdef const Schedule* schedule = &self.schedule
    return (
        (schedule.wait <= 0) | (not is_within(scale, schedule.scale, 0.75))
        | (fabs(self.table.n_enabled - schedule.n_arms) > 0.25 * schedule.n_arms)
    )


cdef inline double rescaled(double scale, double factor) noexcept nogil:
    """A scale for amounts that have been multiplied by `factor`. A very old one is held finite."""
    return scale / factor if scale < 1e20 * factor else 1e20


cdef class Sweep:
    """A pass has stages, and each visits the places 0 .. `extent`. A fit starts with SURVEY."""

    def __dealloc__(self):
        release(self.histogram)

    cdef int due_stage(self, double scale) noexcept nogil:
        """The stage at which a pass should start now, or IDLE."""
        return SURVEY if fit_is_due(self, scale) else IDLE

    cdef Py_ssize_t extent(self) noexcept nogil:
        return self.table.n_arms

    cdef int visit(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Do the stage's work for these places. `histogram` was empty when the stage began."""
        raise NotImplementedError

    cdef int conclude(self) except -1 nogil:
        """End the stage, and give the next one."""
        raise NotImplementedError

    cdef void rescale(self, double factor) noexcept nogil:
        """The columns have multiplied all their amounts by this, and divided their scale by it."""
        self.scale = rescaled(self.scale, factor)
        self.schedule.scale = rescaled(self.schedule.scale, factor)

    cdef Outlook plan_next_fit(
        self, double t, Py_ssize_t places, const PriorState* last
    ) noexcept nogil:
        """The changes until then must repay a visit to so many places."""
        cdef Schedule* schedule = &self.schedule
        cdef bint same = fabs(self.table.n_enabled - schedule.n_arms) <= 0.25 * schedule.n_arms
        cdef bint forgets = self.model.slides or self.scale != schedule.scale > 0
        schedule.span = min(t / 4, max(1.25 * schedule.span * same, LEAST_SPAN))
        schedule.wait += 1 + places / 16.0 + schedule.span
        schedule.n_arms, schedule.scale = self.table.n_enabled, self.scale
        cdef double pulls = 1 + places / 16.0 + schedule.span
        if forgets:  # the sums then no longer tell what came since the last fit
            return Outlook(pulls, 0.75, NULL)
        return Outlook(pulls, 1, last)

    cdef bint advance(self, Py_ssize_t budget) except -1 nogil:
        """Visit up to so many places, if a pass is due or under way. Tells whether it did."""
        cdef Py_ssize_t stop
        if self.stage == IDLE and not start_pass(self):
            return False
        while self.stage != IDLE and budget > 0:
            stop = self.cursor + min(budget, self.extent() - self.cursor)
            self.visit(self.cursor, stop)
            budget, self.cursor = budget - (stop - self.cursor), stop
            if stop == self.extent():
                self.stage, self.cursor = self.conclude(), 0
                if self.histogram != NULL:
                    open_histogram(self.histogram)
        if self.stage == IDLE:
            release(self.histogram)
            self.histogram = NULL
        return True


cdef bint start_pass(Sweep self) except -1 nogil:
    cdef double scale = self.columns.scale()
    cdef int stage = self.due_stage(scale)
    if stage == IDLE:
        return False
    if stage == SURVEY:
        reserve(&self.histogram, 1)
        open_histogram(self.histogram)
        self.schedule.wait = 0
    self.stage, self.cursor, self.scale = stage, 0, scale
    return True
