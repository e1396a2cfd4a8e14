# Learning a prior from the arms, by empirical Bayes. docs/priors.md explains it.
#
# The means are taken to be Beta or Gamma distributed, and the prior maximises the marginal
# likelihood of all counts and totals. Unlike a match of moments, that is not biased by choosing
# the arms adaptively.


# The textbook rules explore enough to make up for a prior that is too strong. PooledKLUCB does not.
cdef Recipe PLAIN = Recipe(usual=2, most=16, caution=0.5, trust=1, guard=0.5)
cdef Recipe WARY = Recipe(usual=2, most=32, caution=1.5, trust=0.8, guard=1)

cdef double WIDEST_SHAPE = 0.1
cdef double PLAIN_SHAPE = 1.25  # for so few arms that they say too little about a shape
cdef double SHAPE_STEP = 1.5  # the ratio of one shape tried to the next


cdef inline double rough_log_gamma(double x) noexcept nogil:
    """ln Gamma(x), less a constant, to 1e-5: Stirling's series at x + 3."""
    cdef double y = x + 3
    return (y - 0.5) * log(y) - y + 1 / (12 * y) - log(x * (x + 1) * (x + 2))


cdef inline double weight_of(const Groups* groups, double mean, double shape) noexcept nogil:
    return shape / (mean * (1 - mean) if groups.binary else mean)


cdef inline double allowed(const Groups* groups, double mean) noexcept nogil:
    return clamp(mean, 1e-100, 1 - 1e-9 if groups.binary else 1e100)


cdef double overall_mean(const Groups* groups) noexcept nogil:
    """The mean of all pulls, with half a success added so that it is never 0."""
    cdef double count = groups.binary, total = 0.5
    cdef Py_ssize_t i
    for i in range(groups.n):
        count += size_of(groups, i) * groups.counts[i]
        total += size_of(groups, i) * groups.totals[i]
    return allowed(groups, total / count if count else 1)


cdef struct MeanStep:
    double prior
    double best  # these two are among the arms' posteriors
    double runner_up


cdef MeanStep improve(
    const Groups* groups, double shape, double mean, double overall
) noexcept nogil:
    """One step towards the likeliest mean: each arm's data counts as far as the prior allows."""
    cdef double weight = weight_of(groups, mean, shape)
    cdef double count = 0.5 / overall, total = 0.5, best = mean, second = mean, share, own
    cdef Py_ssize_t i
    for i in range(groups.n):
        share = weight / (groups.counts[i] + weight)
        count += size_of(groups, i) * share * groups.counts[i]
        total += size_of(groups, i) * share * groups.totals[i]
        own = share * (groups.totals[i] * (1 / weight) + mean)
        second = at_least(own if size_of(groups, i) > 1 else at_most(own, best), second)
        best = at_least(own, best)
    return MeanStep(allowed(groups, total / count), best, second)


cdef double log_likelihood(const Groups* groups, double mean, double shape) noexcept nogil:
    """Of the beta-binomial or negative binomial totals, less what the prior does not affect."""
    cdef double weight = weight_of(groups, mean, shape), a = mean * weight, b = weight - a
    cdef double count, total, scale, result = 0, most = 1e10 if groups.binary else INFINITY
    cdef double constant = -rough_log_gamma(a) + (
        rough_log_gamma(weight) - rough_log_gamma(b) if groups.binary else a * log(weight)
    )
    cdef Py_ssize_t i
    for i in range(groups.n):
        # More data would change nothing but the rounding error.
        scale = at_most(min(1e6 / groups.totals[i], most / groups.counts[i]), 1)
        count, total = scale * groups.counts[i], scale * groups.totals[i]
        if groups.binary:
            total = min(total, count)
            result += size_of(groups, i) * (
                constant + rough_log_gamma(total + a) + rough_log_gamma(count - total + b)
                - rough_log_gamma(count + weight)
            )
        else:
            result += size_of(groups, i) * (
                constant + rough_log_gamma(total + a) - (total + a) * log(count + weight)
            )
    return result


cdef double fit_shape(const Groups* groups, Recipe recipe) noexcept nogil:
    """The least shape that the data allow.

    The likeliest would not do: a prior that is too narrow stops the exploration that would
    correct it.
    """
    cdef double overall = overall_mean(groups), mean = overall
    cdef double shape = recipe.most, best = -INFINITY, last = -INFINITY, value, bar
    while shape > WIDEST_SHAPE:
        for _ in range(2):
            mean = improve(groups, shape, mean, overall).prior
        value = log_likelihood(groups, mean, shape) - 0.5 * log(shape / recipe.usual) ** 2
        best = at_least(value, best)
        bar = best - recipe.caution
        if value < bar:
            return shape * (1 + (SHAPE_STEP - 1) * (bar - value) / (last - value))
        shape, last = shape / SHAPE_STEP, value
    return WIDEST_SHAPE


cdef PriorState prior_of_shape(const Groups* groups, double shape, double trust) noexcept nogil:
    """The prior's mean and weight.

    Real rates have a longer tail than a Gamma's. So the weight is cut until the second best arm, at
    r times the mean, is as surprising as midway between a Gamma, r - 1 - ln r, and a log-normal,
    ln(r)^2 / 2. The very best says less about the tail, as it may be of another kind altogether.
    """
    cdef double overall = overall_mean(groups)
    cdef MeanStep means = improve(groups, shape, overall, overall)
    means = improve(groups, shape, means.prior, overall)
    cdef double r = at_least(allowed(groups, means.runner_up) / means.prior, 1.001)
    cdef double weight = weight_of(groups, means.prior, shape) * log(r) / sqrt(2 * h(r - 1))
    cdef double top = allowed(groups, at_least(means.best, means.prior))
    return PriorState(
        mean=means.prior, weight=trust * weight, shape=shape, t=0, n_arms=0,
        patience=0, top=top, top_weight=min(1 / top, trust * weight), low=0,
        pull=1, trials=0, successes=0,
    )


cdef PriorState fit_histogram(
    Histogram* histogram, bint binary, Recipe recipe, Outlook outlook
) noexcept nogil:
    """The prior of a histogram, which is used up."""
    cdef Groups groups = close_histogram(histogram, binary)
    cdef PriorState prior = prior_of_shape(&groups, fit_shape(&groups, recipe), recipe.trust)
    prior.t, prior.n_arms = 1 + histogram.count, histogram.n_arms
    prior.trials, prior.successes = histogram.count, histogram.total
    outlook.pulls *= recipe.guard
    if outlook.last != NULL and level_is_up(outlook.last, &prior):
        outlook.pulls = 0
    prior.patience = patience_for(&groups, histogram.n_arms, &prior, outlook)
    return prior


@cython.final
cdef class Fit:
    """`prior="fit"`, for one family. The fit itself counts in trials and successes."""

    def __cinit__(self, Family family not None, bint wary=False):
        self.binary, self.unit, self.trials = not isinstance(family, Poisson), 1, 1
        self.recipe = WARY if wary else PLAIN
        if isinstance(family, Binomial):
            self.trials = family.trials
        elif isinstance(family, Bounded) and family.high - family.low < INFINITY:
            # Pulls that all gave the mean weigh more in K_inf than a mix of the two ends would.
            self.recipe.trust /= 2
            self.low, self.unit = family.low, family.high - family.low
        elif not isinstance(family, (Bernoulli, Poisson)):
            raise ValueError(
                "a prior can be fitted for Bernoulli, Binomial, Poisson, and Bounded with finite "
                f"ends, not for {family!r}"
            )
        self.per_reward = 1 / self.unit

    cdef void count(self, Histogram* histogram, double count, double total) noexcept nogil:
        count_arm(histogram, count * self.trials, successes(self, count, total))

    cdef PriorState of_histogram(self, Histogram* histogram, Outlook outlook) noexcept nogil:
        """The prior of the arms that were counted."""
        outlook.pulls *= self.trials
        return in_rewards(self, fit_histogram(histogram, self.binary, self.recipe, outlook))

    cdef PriorState of_rows(self, ArmRows rows, const PriorState* whole) noexcept nogil:
        """The prior of some candidates alone, given that of all the arms.

        A shape and a patience take too long to fit for each choice, so many candidates borrow them.
        """
        cdef double* counts = rows.scratch
        cdef double* totals = rows.scratch + rows.n
        cdef Py_ssize_t i
        for i in range(rows.n):
            counts[i] = rows.counts[i] * self.trials
            totals[i] = successes(self, rows.counts[i], rows.totals[i])
        cdef Groups groups = Groups(NULL, counts, totals, rows.n, self.binary)
        cdef bint many = rows.n >= 16
        cdef double shape = max(whole.shape, PLAIN_SHAPE) if many else PLAIN_SHAPE
        cdef PriorState prior = prior_of_shape(&groups, shape, self.recipe.trust)
        prior.patience = even_patience(&prior, (rows.t - 1) * self.trials, rows.n)
        prior = in_rewards(self, prior)
        prior.patience = max(prior.patience, whole.patience * many)
        prior.t, prior.n_arms = rows.t, rows.n
        return prior


cdef inline double successes(Fit self, double count, double total) noexcept nogil:
    return at_least((total - self.low * count) * self.per_reward, 0)


cdef inline PriorState in_rewards(Fit self, PriorState prior) noexcept nogil:
    prior.mean = self.low + prior.mean * self.unit * self.trials
    prior.weight = clamp(prior.weight / self.trials, 1e-100, 1e100)
    prior.top, prior.low = self.low + prior.top * self.unit * self.trials, self.low
    prior.top_weight = clamp(prior.top_weight / self.trials, 1e-100, 1e100)
    prior.t, prior.patience = 1 + (prior.t - 1) / self.trials, prior.patience / self.trials
    return prior
