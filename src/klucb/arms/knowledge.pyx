"""All that a policy knows: what it has observed, and how its rule is to judge that.

Forgetting acts on the observed model. The judged one is a copy with two amendments, made as
arms change: the prior's pulls are added, and an arm that is due a retry looks unplayed. So no
rule knows of any of the three.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, floor

from klucb._core cimport Bounded, Parametric, check_compiled
from klucb._inputs cimport as_number, as_vector, check_all, doubles
from klucb.arms cimport table as tables
from klucb.arms.hooks cimport Forgetting
from klucb.arms.means cimport Means
from klucb.arms.samples cimport Samples
from klucb.arms.table cimport CHANGED, MOST_PULLS, Arm, Table, count_of, is_enabled
from klucb.formulas.elementary cimport log
from klucb.kernels.dispatch cimport routines

from importlib import import_module

import numpy as np

from klucb.arms.prior import Prior

cnp.import_array()


cdef Model new_model(Family family):
    return Means(family) if isinstance(family, Parametric) else Samples(family)


cdef int copy_model(Model model, Model source) except -1 nogil:
    """Make a model an exact copy of one that has the same family, and no fewer arms."""
    cdef Py_ssize_t arm
    model.reserve(source.table.n_arms)
    tables.grow(model.table, source.table.n_arms)
    for arm in range(source.table.n_arms):
        model.imitate(arm, source)
        if not is_enabled(source.table, arm):
            tables.enable(model.table, arm, False)
    model.table.pulls = source.table.pulls
    model.table.scale, model.table.inflation = source.table.scale, source.table.inflation
    return 0


@cython.final
cdef class Knowledge:
    def __cinit__(self, family, prior, forget):
        if not isinstance(family, (Parametric, Bounded)):
            raise TypeError(f"family must be a family such as Bernoulli(), got {family!r}")
        check_compiled(family)
        self.prior, self.forget = prior, forget
        self.observed = self.judged = new_model(family)
        if prior is not None:
            self.observed = new_model(family)
            self.apart = self.judged.has_prior = True
            take_prior(self, prior)
        elif self.judged.sticks_at_zero:
            self.spare = new_model(family)
        if forget is not None:
            if not isinstance(forget, Forgetting):
                raise TypeError(f"forget must be a Window, Discount or Restart, got {forget!r}")
            self.memory, self.forgets = (<Forgetting>forget).start(self.observed), True
            self.judged.fading, self.judged.slides = self.memory.fading, self.memory.slides
        self.hooked, self.minds_zeros = self.forgets or self.fits, self.judged.sticks_at_zero

    cdef Knowledge blank(self):
        return Knowledge(self.judged.family, self.prior, self.forget)

    cdef int reserve(self, Py_ssize_t n_arms) except -1:
        self.judged.reserve(n_arms)
        return self.observed.reserve(n_arms)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        """Add unplayed arms, up to this many. There must be room."""
        if self.forgets:
            self.memory.grow(n_arms)
        count_changes(self, n_arms - self.observed.table.n_arms)
        tables.grow(self.judged.table, n_arms)
        tables.grow(self.observed.table, n_arms)
        return 0

    cdef void enable(self, Py_ssize_t arm, bint enabled) noexcept nogil:
        tables.enable(self.judged.table, arm, enabled)
        tables.enable(self.observed.table, arm, enabled)

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        if weight == 0:
            return 0
        if self.minds_zeros and weight * reward == 0:
            expect_zeros(self)
        count_changes(self, max(weight, 1.0))
        if self.forgets:
            return self.memory.record(self.observed, arm, reward, weight)
        return self.observed.record(arm, reward, weight)

    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        """With no weights, each reward weighs 1."""
        if self.minds_zeros and not routines.all_within(rewards, n, 5e-324, INFINITY):
            expect_zeros(self)
        cdef Py_ssize_t i
        if self.fits:
            for i in range(n):
                count_changes(self, 1 if weights == NULL else max(weights[i], 1.0))
        if self.forgets:
            return self.memory.record_many(self.observed, arms, rewards, weights, n)
        return self.observed.record_many(arms, rewards, weights, n)

    cdef int changed(self, Py_ssize_t arm) except -1 nogil:
        """An arm of the observed model has been written to directly."""
        count_changes(self, 1)
        return expect_zeros(self) if self.observed.table.arms[arm].mean == 0 else 0

    cdef int reset(self, Py_ssize_t arm) except -1 nogil:
        self.observed.replace(arm, NULL, NULL, 0)
        if self.forgets:
            self.memory.reset(arm)
        return self.changed(arm)

    cdef void decay(self, double factor) noexcept nogil:
        cdef const Table* table = self.observed.table
        count_changes(self, max(table.n_arms, (1 - factor) * table.pulls))
        self.observed.decay(factor)
        if self.forgets:
            self.memory.decay(factor)

    cdef int merge(self, Knowledge other) except -1:
        """Add the observations of another with the same family and number of arms."""
        cdef Py_ssize_t arm
        if self.observed.table.pulls + other.observed.table.pulls > MOST_PULLS:
            raise ValueError(f"a policy holds at most {MOST_PULLS} pulls")
        if self.forgets:
            self.memory.merge(self.observed, other.observed)
        if other.apart:
            expect_zeros(self)
        for arm in range(self.observed.table.n_arms):
            if other.observed.table.arms[arm].count > 0:
                self.observed.absorb(arm, other.observed)
        self.judged.table.belief.wait = 0
        return 0

    cdef void believe(self, Belief belief) noexcept nogil:
        """Use this prior from now on, and fit no other. There must have been one."""
        cdef Belief* held = &self.judged.table.belief
        self.observed.table.all_touched |= not (
            held.mean == belief.mean and held.weight == belief.weight
            and held.t == belief.t and held.n_arms == belief.n_arms
        )
        held[0], self.fits = belief, False

    cdef int update_judged(self) except -1 nogil:
        cdef Table* observed = self.observed.table
        cdef Table* judged = self.judged.table
        cdef double retries = floor(log(1 + observed.pulls)) if self.minds_zeros else 0
        cdef Py_ssize_t i
        if self.fits and fit_is_due(judged):
            self.fitter.refit(self.observed, &judged.belief)
            observed.all_touched = True
        if observed.all_touched or retries != self.retries or observed.scale != judged.scale:
            observed.all_touched = judged.all_touched = True
            self.retries = retries
            judged.scale, judged.inflation = observed.scale, observed.inflation
            for i in range(observed.n_arms):
                judge(self, i)
        else:
            for i in range(observed.n_touched):
                if observed.arms[observed.touched[i]].flags & CHANGED:
                    judge(self, observed.touched[i])
        tables.clear_touched(observed)
        judged.pulls = observed.pulls
        return 0

    cdef int check_stationary(self) except -1:
        if self.forgets:
            raise ValueError(
                f"a policy that forgets draws no conclusions, as its arms' means may change; "
                f"this one has forget={self.forget!r}"
            )
        return 0

    cdef int copy_from(self, Knowledge other, bint for_choosing) except -1:
        """Become an exact copy. This must have grown to the other's size, and disabled no arm.

        A copy that is only to choose lacks what forgetting needs in order to record.
        """
        if for_choosing:
            review(other)  # a fit that is due must outlast the copy
        if other.apart:
            expect_zeros(self)
        copy_model(self.observed, other.observed)
        cdef Py_ssize_t arm
        if other.judged.table.n_enabled < other.judged.table.n_arms:
            for arm in range(other.judged.table.n_arms):
                self.enable(arm, is_enabled(other.judged.table, arm))
        self.judged.table.belief, self.fits = other.judged.table.belief, other.fits
        if self.forgets:
            self.memory = other.memory.copy_for_choosing() if for_choosing else other.memory.copy()
        # Drop what the copy lacks, so that even ties in the last bit go the same way.
        other.judged.table.all_touched = True
        other.judged.drop_guesses()
        return 0

    cdef tuple state(self):
        """The stored header fields and arrays (docs/formats.md). No other thread may hold this."""
        cdef Table* table = self.observed.table
        cdef double[:, ::1] columns = np.empty((3, table.n_arms))
        cdef Py_ssize_t arm
        for arm in range(table.n_arms):
            columns[0, arm], columns[1, arm] = table.arms[arm].count, table.arms[arm].total
            columns[2, arm] = table.arms[arm].mean if table.arms[arm].count else 0
        arrays = dict(zip(("counts", "totals", "means"), columns.base))
        arrays["samples"] = self.observed.pack()
        if self.forgets:
            arrays |= {f"memory_{name}": array for name, array in self.memory.to_arrays().items()}
        header = {"pulls": table.pulls, "scale": table.scale}
        if self.fitter is not None:
            header["belief"] = self.judged.table.belief
        return header, arrays

    cdef int set_state(self, dict header, dict arrays) except -1:
        """The inverse of `state`. This must be blank, and have grown to the stored size."""
        cdef Table* table = self.observed.table
        cdef cnp.ndarray counts, totals, means, samples
        counts, totals, means, samples = [
            as_vector(arrays[name], name) for name in ("counts", "totals", "means", "samples")
        ]
        if not table.n_arms == len(counts) == len(totals) == len(means):
            raise ValueError("its counts, totals and means disagree")
        check_all(counts, "a count", 0, MOST_PULLS, False)
        check_all(totals, "a total", -1e250, 1e250, False)
        check_all(means[counts > 0], "a mean", table.low, table.high, False)
        cdef Py_ssize_t arm
        cdef Arm* entry
        for arm in range(table.n_arms):
            if doubles(counts)[arm]:
                entry = &table.arms[arm]
                entry.count, entry.total = doubles(counts)[arm], doubles(totals)[arm]
                entry.mean = doubles(means)[arm]
                table.n_unplayed -= 1
        self.observed.unpack(samples)
        table.pulls = as_number(header["pulls"], "pulls", 0, MOST_PULLS)
        table.scale = as_number(header.get("scale", 1), "scale", 1e-8 if self.forgets else 1, 1)
        table.inflation = 1 / table.scale
        if self.fits:
            self.judged.table.belief = read_belief(header["belief"], table)
        if self.forgets:
            self.memory.from_arrays(self.observed, {
                name.removeprefix("memory_"): array
                for name, array in arrays.items() if name.startswith("memory_")
            })
        # A window may yet shrink to an arm's zeros.
        return expect_zeros(self) if self.forgets or not means[counts > 0].all() else 0


cdef int take_prior(Knowledge self, object prior) except -1:
    cdef Table* table = self.judged.table
    if isinstance(prior, Prior):
        table.belief.mean = as_number(prior.mean, "the prior's mean", table.low, table.high)
        table.belief.weight = prior.weight
    elif isinstance(prior, str) and prior == "fit":
        self.fitter = import_module("klucb.arms.prior_fit").Fit(self.judged.family)
        self.fits = True
    else:
        kind = ValueError if isinstance(prior, str) else TypeError
        raise kind(f'prior must be None, Prior(mean, weight) or "fit", got {prior!r}')
    return 0


cdef Belief read_belief(dict fields, const Table* table) except *:
    cdef Belief belief = fields
    if as_number(belief.weight, "the prior's weight", 0, MOST_PULLS):
        as_number(belief.mean, "the prior's mean", table.low, table.high)
    as_number(belief.t, "the prior's time", 0, MOST_PULLS)
    as_number(belief.n_arms, "the prior's arms", 0, MOST_PULLS)
    return belief


cdef inline bint fit_is_due(const Table* table) noexcept nogil:
    cdef const Belief* belief = &table.belief
    return belief.wait <= 0 or fabs(table.n_enabled - belief.n_arms) > 0.25 * belief.n_arms


cdef inline void count_changes(Knowledge self, double changes) noexcept nogil:
    self.judged.table.belief.wait -= changes


cdef inline int expect_zeros(Knowledge self) except -1 nogil:
    """Part the two models, if an arm with a mean of 0 would otherwise never be pulled again."""
    if self.minds_zeros and not self.apart:
        copy_model(self.spare, self.judged)
        with gil:
            self.observed, self.apart = self.spare, True
    return 0


cdef inline int judge(Knowledge self, Py_ssize_t arm) except -1 nogil:
    cdef Table* table = self.judged.table
    self.judged.imitate(arm, self.observed)
    self.judged.record(arm, table.belief.mean, table.belief.weight)
    if table.arms[arm].mean == 0 and count_of(self.observed.table, arm) < self.retries:
        self.judged.replace(arm, NULL, NULL, 0)
    return 0
