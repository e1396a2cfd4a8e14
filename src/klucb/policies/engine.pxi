# The one engine, which a policy and a recommender both run: a rule on all the arms, as the smoother
# keeps them, and the same rule on the rows of one choice.


@cython.final
@cython.internal
cdef class Engine:
    """`smoother` keeps `model` up to date. It is None if the model holds the observations."""

    cdef Smoother smoother
    cdef Chooser all  # on every arm
    cdef Chooser some  # on the rows, or None until there are any
    cdef dict idle  # other such choosers, by their family
    cdef ArmRows rows
    cdef bint pooled

    def __cinit__(self, Model model not None, Smoother smoother, type kind, dict settings):
        cdef Rule rule = kind(model, **settings)
        self.smoother, self.all, self.pooled = smoother, Chooser(rule, rule.search()), rule.pooled
        self.idle = {}
        if rule.pooled:
            smoother.fit = Fit(model.family, wary=True)
            self.open_rows(model.family)

    cdef void draw_from(self, Stream* stream) noexcept:
        self.all.stream = stream
        if self.some is not None:
            self.some.stream = stream

    cdef int open_rows(self, Family family) except -1:
        """Make `some` one for this family."""
        if self.some is None:
            self.rows = ArmRows()
        else:
            self.idle[self.some.rule.model.family] = self.some
        self.some = self.idle.pop(family, None) or chooser_for_rows(self.all.rule, family)
        self.some.stream = self.all.stream
        return 0

    cdef int shrink_rows(self, Py_ssize_t n) except -1:
        """Start afresh if there have been far more rows, which would slow a search over them."""
        cdef Family family = self.some.rule.model.family
        if length(self.some.listed) > 1024 + 16 * n:
            self.some = None
            self.open_rows(family)
        return 0

    cdef inline bint pools(self, Py_ssize_t n) noexcept nogil:
        """Whether the n listed arms are to have a prior of their own."""
        return self.pooled and n != EVERY_ARM and 0 < n < self.all.table.n_available

    cdef int take_listed(self, Py_ssize_t n) except -1 nogil:
        """Have a row for each of the n listed arms, with its prior."""
        self.rows.resize(n)
        memcpy(self.rows.arms, self.all.listed, n * sizeof(int))
        return self.smooth_rows()

    cdef int smooth_rows(self) except -1 nogil:
        """Make the rows' arms those of `some`, with their amounts in all traffic and a prior."""
        cdef PriorState own, prior = self.all.table.prior
        cdef Py_ssize_t i
        self.rows.read(self.smoother.columns, self.smoother.scale, 1)
        if self.pools(self.rows.n):
            prior = self.smoother.fit.of_rows(self.rows, &self.all.table.prior)
        elif self.pooled:
            self.rows.t = prior.t
        if self.rows.valued and self.smoother.fits:
            tilt(self.rows, &prior, self.all.table.high)
        self.rows.add_prior(&prior)
        if self.some.rule.model.by_mean or self.rows.valued and not self.some.rule.bounds_mean:
            return self.write_rows()
        self.rows.size_model(self.some.rule.model)  # whole samples, which the rows lack
        for i in range(self.rows.n):
            own = prior_of_row(self.rows, i, &prior)
            self.smoother.smooth(self.some.rule.model, i, self.rows.arms[i], &own)
        return self.ready_rows()

    cdef int write_rows(self) except -1 nogil:
        """Make the rows, as they stand, the arms of `some`."""
        if self.rows.valued and not self.some.rule.bounds_mean:
            thin(self.rows)
        self.rows.write(self.some.rule.model)
        return self.ready_rows()

    cdef int ready_rows(self) except -1 nogil:
        cdef Table* table = self.some.table
        table.pulls = self.rows.t - 1
        table.prior.t, table.prior.n_arms = self.rows.t, self.rows.n_arms
        self.some.rule.values = self.rows.values if self.rows.valued else NULL
        self.some.grow(self.rows.n)
        list_all(self.some)
        return 0

    cdef inline void name_arms(self, Py_ssize_t size, Py_ssize_t* chosen) noexcept nogil:
        """Turn chosen rows into their arms."""
        cdef Py_ssize_t i
        for i in range(size):
            chosen[i] = self.rows.arms[chosen[i]]

    cdef Py_ssize_t rank(
        self, Py_ssize_t n, int forced, Py_ssize_t k, Py_ssize_t* arms, double* propensities
    ) except -1 nogil:
        """These three are as in `Chooser`, after `all.list`."""
        if forced != NOBODY or not self.pools(n):
            return self.all.rank(n, forced, k, arms, propensities)
        self.take_listed(n)
        k = self.some.rank(n, NOBODY, k, arms, propensities)
        self.name_arms(k, arms)
        return k

    cdef int select_many(self, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        if not self.pools(n):
            return self.all.select_many(n, size, arms)
        self.take_listed(n)
        self.some.search.interruptible = self.all.search.interruptible
        self.some.select_many(n, size, arms)
        self.name_arms(size, arms)
        return 0

    cdef double* report(self, Py_ssize_t n, int forced) except NULL nogil:
        if not self.pools(n):
            return self.all.report(n, forced)
        self.take_listed(n)
        return self.some.report(n, NOBODY)


cdef Chooser chooser_for_rows(Rule template, Family family):
    cdef Model model = new_model(family)
    model.has_prior = template.model.has_prior
    cdef Rule rule = type(template)(model, **template.settings())
    scans = rule.is_index and rule.absolute  # rows last too short a time to repay more
    return Chooser(rule, None if scans else rule.search())
