# All that a policy knows: what it has observed, and the smoothed statistics that its rule sees.
#
# Forgetting acts on the observed model. The smoothed one is a copy with two amendments: the prior's
# pulls are added, and an arm that is due a retry looks unplayed. So no rule knows of any of the
# three.


@cython.final
@cython.internal
cdef class Observations(Columns):
    """A policy's own record, as the columns that a `Smoother` reads."""

    cdef Model model

    def __cinit__(self, Model model):
        self.model = model

    cdef Row read(self, Py_ssize_t arm, int segment) noexcept nogil:
        cdef const Arm* entry = &self.model.table.arms[arm]
        return Row(entry.count, entry.total, 0, NO_ROW, <int>arm, 0)

    cdef double scale(self) noexcept nogil:
        return self.model.table.scale

    cdef double pulls(self, int segment) noexcept nogil:
        return self.model.table.pulls * self.model.table.inflation

    cdef double load(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, double scale
    ) except -1 nogil:
        return model.copy_arm(place, self.model, arm, scale)


@cython.final
cdef class ArmState:
    def __cinit__(self, family, prior, forget):
        if not isinstance(family, (Parametric, Bounded)):
            raise TypeError(f"family must be a family such as Bernoulli(), got {family!r}")
        check_compiled(family)
        self.prior, self.forget = prior, forget
        self.observed = self.smoothed = new_model(family)
        self.minds_zeros = self.smoothed.sticks_at_zero
        if prior is not None or self.minds_zeros:
            self.spare = new_model(family)
            self.smoother = Smoother(Observations(self.spare), self.smoothed, prior, True)
            self.fits = self.smoother.fits
        if prior is not None:
            self.observed, self.apart = self.spare, True
        if forget is not None:
            if not isinstance(forget, Forgetting):
                raise TypeError(f"forget must be a Window, Discount or Restart, got {forget!r}")
            self.forgetter, self.forgets = (<Forgetting>forget).start(self.observed), True
            self.explores, self.smoothed.slides = self.forgetter.explores, self.forgetter.slides
            # Under a fitted prior, the rule sees a discount in steps.
            self.smoothed.fading = 0 if self.fits else self.forgetter.fading
        self.hooked = self.fits

    cdef ArmState blank(self):
        return ArmState(self.smoothed.family, self.prior, self.forget)

    cdef int keep_squares(self) except -1:
        """Call this while it is blank."""
        forget = None if isinstance(self.forget, Restart) else self.forget  # `record` follows that
        self.squares, self.hooked = ArmState(Poisson(), None, forget), True
        return 0

    cdef double variance(self, Py_ssize_t arm) noexcept nogil:
        """The mean squared deviation of an arm's rewards, if it keeps squares; 0 for none."""
        cdef double mean = self.observed.table.arms[arm].mean
        cdef const Arm* squared = &self.squares.observed.table.arms[arm]
        return at_least(squared.total / squared.count - mean * mean, 0)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        """Add unplayed arms, up to this many."""
        self.smoothed.reserve(n_arms)
        self.observed.reserve(n_arms)
        if self.squares is not None:
            self.squares.grow(n_arms)
        if self.forgets:
            self.forgetter.grow(n_arms)
        count_changes(self, n_arms - self.observed.table.n_arms)
        add_arms(self.smoothed.table, n_arms)
        add_arms(self.observed.table, n_arms)
        return 0

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        if weight == 0:
            return 0
        if self.minds_zeros and weight * reward == 0:
            expect_zeros(self)
        count_changes(self, weight)
        if self.forgets:
            self.forgetter.record(self.observed, arm, reward, weight)
        else:
            observe(self.observed, arm, reward, weight)
        if self.squares is not None:
            self.squares.record(arm, reward * reward, weight)
            if self.observed.table.pulls == 0:  # it has restarted
                self.squares.decay(0)
        return 0

    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        """With no weights, each reward weighs 1."""
        cdef Py_ssize_t i
        if self.squares is not None:
            for i in range(n):
                self.record(arms[i], rewards[i], 1 if weights == NULL else weights[i])
            return 0
        if self.minds_zeros and not routines.all_within(rewards, n, 5e-324, INFINITY):
            expect_zeros(self)
        if self.fits:
            for i in range(n):
                count_changes(self, 1 if weights == NULL else weights[i])
        if self.forgets:
            return self.forgetter.record_many(self.observed, arms, rewards, weights, n)
        return self.observed.record_many(arms, rewards, weights, n)

    cdef int reset(self, Py_ssize_t arm) except -1 nogil:
        self.observed.replace(arm, NULL, NULL, 0)
        if self.forgets:
            self.forgetter.reset(arm)
        count_changes(self, 1)
        return 0 if self.squares is None else self.squares.reset(arm)

    cdef void decay(self, double factor) noexcept nogil:
        if self.fits:
            self.smoother.schedule.scale = rescaled(self.smoother.schedule.scale, factor)
        self.observed.decay(factor)
        if self.forgets:
            self.forgetter.decay(factor)
        if self.squares is not None:
            self.squares.decay(factor)

    cdef int merge(self, ArmState other) except -1:
        """Add the observations of another with the same family and number of arms."""
        cdef Py_ssize_t arm
        if self.observed.table.pulls + other.observed.table.pulls > MOST_PULLS:
            raise ValueError(f"a policy holds at most {MOST_PULLS} pulls")
        if self.forgets:
            self.forgetter.merge(self.observed, other.observed)
        if self.squares is not None:
            if other.squares is None:
                raise ValueError("cannot merge a policy that keeps no variances into one that does")
            self.squares.merge(other.squares)
        if other.apart:
            expect_zeros(self)
        for arm in range(self.observed.table.n_arms):
            if other.observed.table.arms[arm].count > 0:
                self.observed.absorb(arm, other.observed)
        if self.fits:
            self.smoother.schedule.wait = 0
        return 0

    cdef int update_smoothed(self) except -1 nogil:
        cdef Table* observed = self.observed.table
        cdef double retries = floor(log(1 + observed.pulls)) if self.minds_zeros else 0
        cdef Py_ssize_t i
        cdef int arm
        if observed.all_touched or retries != self.smoother.retries:
            self.smoother.retries, self.smoother.outdated = retries, True
        if self.smoother.due_stage(observed.scale) != IDLE:
            self.smoother.advance(PY_SSIZE_T_MAX)
            self.smoothed.table.all_touched = True
        else:
            for i in range(observed.n_touched):
                arm = observed.touched[i]
                self.smoother.smooth(self.smoothed, arm, arm, &self.smoothed.table.prior)
        clear_touched(observed)
        self.smoothed.table.pulls = observed.pulls
        return 0

    cdef int check_stationary(self) except -1:
        if self.forgets:
            raise ValueError(
                f"a policy that forgets draws no conclusions, as its arms' means may change; "
                f"this one has forget={self.forget!r}"
            )
        return 0

    cdef int copy_from(self, ArmState other, bint for_choosing) except -1:
        """Become an exact copy. This must have grown to the other's size.

        A copy that is only to choose lacks what forgetting needs in order to record.
        """
        if for_choosing:
            review(other)  # a fit that is due must outlast the copy
        if other.apart:
            expect_zeros(self)
        copy_model(self.observed, other.observed)
        if self.squares is not None:
            self.squares.copy_from(other.squares, for_choosing)
        self.smoothed.table.prior = other.smoothed.table.prior
        if self.fits:
            self.smoother.schedule, self.smoother.scale = (
                other.smoother.schedule, other.smoother.scale
            )
        if self.forgets:
            self.forgetter = (
                other.forgetter.copy_for_choosing() if for_choosing else other.forgetter.copy()
            )
        # Drop what the copy lacks, so that even ties in the last bit go the same way.
        other.smoothed.table.all_touched = True
        other.smoothed.drop_guesses()
        return 0

    def stored(self):
        """A file's header fields and arrays (docs/formats.md). No other thread may hold this."""
        cdef Table* table = self.observed.table
        cdef double[:, ::1] columns = np.empty((3, table.n_arms))
        cdef Py_ssize_t arm
        for arm in range(table.n_arms):
            columns[0, arm], columns[1, arm] = table.arms[arm].count, table.arms[arm].total
            columns[2, arm] = table.arms[arm].mean if table.arms[arm].count else 0
        header = {"pulls": table.pulls, "scale": table.scale}
        arrays = dict(zip(("counts", "totals", "means"), columns.base))
        arrays["samples"] = self.observed.pack()
        if self.forgets:
            for name, array in self.forgetter.to_arrays().items():
                arrays[f"memory_{name}"] = array
        if self.fits:
            header["belief"] = <dict>self.smoothed.table.prior | {
                "wait": self.smoother.schedule.wait, "span": self.smoother.schedule.span,
                "fitted_at": self.smoother.schedule.scale, "smoothed_at": self.smoother.scale,
            }
        if self.squares is not None:  # only a pickle can hold the function that asks for them
            header["squares"] = self.squares.stored()
        return header, arrays

    def restore(self, dict header, dict arrays):
        """The inverse of `stored`, once they have been checked. This must be blank, but grown."""
        cdef Table* table = self.observed.table
        cdef const double[:] counts = arrays["counts"], totals = arrays["totals"]
        cdef const double[:] means = arrays["means"]
        cdef Py_ssize_t arm
        cdef bint zeros = self.forgets  # a window may yet shrink to an arm's zeros
        for arm in range(table.n_arms):
            if counts[arm]:
                table.arms[arm] = Arm(counts[arm], totals[arm], means[arm], 0, CHANGED)
                table.n_unplayed -= 1
                zeros |= means[arm] == 0
        self.observed.unpack(as_vector(arrays["samples"], "samples"))
        table.pulls, table.scale = header["pulls"], header["scale"]
        table.inflation = 1 / table.scale
        if self.fits:
            fit = header["belief"]
            self.smoothed.table.prior, self.smoother.scale = fit, fit["smoothed_at"]
            self.smoother.schedule = Schedule(
                fit["wait"], fit["span"], fit["n_arms"], fit["fitted_at"]
            )
        if self.forgets:
            self.forgetter.from_arrays({
                name.removeprefix("memory_"): array
                for name, array in arrays.items() if name.startswith("memory_")
            })
        if self.squares is not None and "squares" in header:
            self.squares.restore(*header["squares"])
        if zeros:
            expect_zeros(self)


cdef inline int expect_zeros(ArmState self) except -1 nogil:
    """Part the two models, if an arm with a mean of 0 would otherwise never be pulled again."""
    if self.minds_zeros and not self.apart:
        copy_model(self.spare, self.smoothed)
        self.smoothed.table.scale = self.smoothed.table.inflation = 1
        self.smoother.outdated = True
        with gil:
            self.observed, self.apart = self.spare, True
    return 0
