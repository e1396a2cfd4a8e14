# Keeps the model that a rule sees: each arm's observations, with the prior's pulls added.

cdef double STALEST = 0.96  # the decay that a model may lag by, unless it must be exact

cdef enum:
    SMOOTH = SURVEY + 1  # the stage that writes every arm again


@cython.final
cdef class Smoother(Sweep):
    """`prior` is None, a `Prior` or "fit". If `exact`, any decay shows at once."""

    def __cinit__(self, Columns columns not None, Model model not None, prior, bint exact):
        self.columns, self.model, self.table = columns, model, model.table
        if isinstance(prior, Prior):
            model.table.prior.mean = as_number(
                prior.mean, "the prior's mean", self.table.low, self.table.high
            )
            model.table.prior.weight = prior.weight
        elif isinstance(prior, str) and prior == "fit":
            self.fit, self.fits = Fit(model.family), True
        elif prior is not None:
            kind = ValueError if isinstance(prior, str) else TypeError
            raise kind(f'prior must be None, Prior(mean, weight) or "fit", got {prior!r}')
        model.has_prior = prior is not None
        self.scale, self.lag = columns.scale(), 1 if exact and not self.fits else STALEST

    cdef int due_stage(self, double scale) noexcept nogil:
        if self.fits and fit_is_due(self, scale):
            return SURVEY
        return SMOOTH if self.outdated or not is_within(scale, self.scale, self.lag) else IDLE

    cdef int visit(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Py_ssize_t arm
        cdef Row row
        if self.stage == SMOOTH:
            self.outdated &= start > 0
            for arm in range(start, stop):
                self.smooth(self.model, arm, arm, &self.table.prior)
            return 0
        for arm in range(start, stop):
            if is_enabled(self.table, arm):
                row = self.columns.read(arm, 0)
                self.fit.count(self.histogram, self.scale * row.count, self.scale * row.total)
        return 0

    cdef int conclude(self) except -1 nogil:
        if self.stage == SMOOTH:
            return IDLE
        cdef PriorState* prior = &self.model.table.prior
        cdef double t = 1 + self.scale * self.columns.pulls(0)
        cdef Outlook outlook = self.plan_next_fit(t, self.table.n_enabled, prior)
        prior[0] = self.fit.of_histogram(self.histogram, outlook)
        prior.t = t
        return SMOOTH

    cdef int smooth(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, const PriorState* prior
    ) except -1 nogil:
        """Write an arm, under this prior, to a place in a model. The model's t is then wrong."""
        cdef double pending = self.columns.load(model, place, arm, self.scale)
        cdef const Arm* entry = &model.table.arms[place]
        cdef double count = entry.count
        cdef Pulls added = prior_for(prior, count + pending, entry.total + pending * prior.low)
        observe(model, place, added.mean, added.weight)
        if pending and entry.count:
            observe(model, place, entry.mean, pending)
        if entry.mean == 0 and count < self.retries:
            model.replace(place, NULL, NULL, 0)
        return 0
