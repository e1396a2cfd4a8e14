# The guard against lock-in (docs/priors.md).
#
# A prior that fits the bulk of the arms has almost no mass at an outlier's rate, so after one hit
# it would keep every other arm from a fair trial. Therefore an arm is spared the fitted prior until
# its own rewards have shown that it is below the top arm. Meanwhile it is judged as if it had had
# one success at the top arm's rate.
#
# What the rewards show is the arm's deficit. With x the total that the top arm would expect from
# its pulls, and s its own, that is (x - s)^2 / (x + s), which is close to N kl(mean, top). It is
# divided by the top rate, so that N pulls with no reward have a deficit of N. An arm is spared
# while its deficit is at most `patience`. Each fit sets that as high as a budget of pulls allows,
# so the budget goes to the arms against which least is known.

from libc.math cimport INFINITY, sqrt

from klucb.arms.priors.histogram cimport Groups, size_of
from klucb.arms.table cimport PriorState
from klucb.formulas.elementary cimport at_least, clamp, log


# Imagined pulls.
cdef struct Pulls:
    double mean
    double weight


# What is expected until the next fit.
cdef struct Outlook:
    double pulls
    double kept  # the share of the present data that will not have been forgotten
    const PriorState* last  # the fit before, or NULL


cdef inline double deficit(double count, double total, double top) noexcept nogil:
    cdef double expected = count * top, missing = at_least(expected - total, 0)
    return missing * missing / (top * (expected + total) + 1e-300)


cdef inline bint is_spared(const PriorState* prior, double count, double total) noexcept nogil:
    """Half of the next pull counts already, so that a budget is as often missed as passed."""
    cdef double top = prior.top - prior.low, own = total - prior.low * count
    cdef double expected = (count + 0.5 * prior.pull) * top, missing = at_least(expected - own, 0)
    return missing * missing < prior.patience * top * (expected + own)


cdef inline Pulls prior_for(const PriorState* prior, double count, double total) noexcept nogil:
    """What is added to an arm with this count and total."""
    cdef bint spared = is_spared(prior, count, total)
    return Pulls(prior.top if spared else prior.mean, prior.top_weight if spared else prior.weight)


cdef inline PriorState scaled_prior(PriorState prior, double factor) noexcept nogil:
    """The same, for an arm whose mean is expected to be this many times a typical one."""
    cdef double inverse = 1 / factor
    prior.mean, prior.top = prior.mean * factor, prior.top * factor
    prior.weight, prior.top_weight = prior.weight * inverse, prior.top_weight * inverse
    return prior


cdef inline double least_spared_total(const PriorState* prior, double count) noexcept nogil:
    """A total from which on an arm is spared. It is convex in the count."""
    cdef double top = prior.top - prior.low, expected = (count + 0.5 * prior.pull) * top
    return prior.low * count + expected - 0.999 * sqrt(prior.patience * top * expected)


cdef inline double guard_share(const PriorState* prior, double n_arms) noexcept nogil:
    """The share of the pulls that the guard may take.

    A prior that is right makes the top of K arms about 1/K likely. The less likely it makes it, the
    more the prior is in doubt. Evidence as weak as 1.5 holds back no rule for long.
    """
    cdef double evidence = prior.weight * prior.top * deficit(1, prior.mean, prior.top)
    cdef double doubt = evidence / log(n_arms + 2)
    return clamp(0.3 * doubt * doubt * doubt, 0.005, 0.12) if evidence > 1.5 else 0


cdef inline double even_patience(const PriorState* prior, double t, double n_arms) noexcept nogil:
    """The deficit of a typical arm, if the guard's share of t pulls had been spread evenly."""
    return guard_share(prior, n_arms) * t / n_arms * deficit(1, prior.mean, prior.top)


cdef inline bint level_is_up(const PriorState* last, const PriorState* new) noexcept nogil:
    """Whether all pulls since the last fit have earned clearly more than the top arm would.

    Then every arm may be doing well, as in a sale, and a trial now would flatter a poor one.
    """
    cdef double expected = new.top * (new.trials - last.trials)
    return expected > 0 and new.successes - last.successes > expected + 2 * sqrt(expected)


cdef inline double patience_for(
    const Groups* groups, double n_arms, const PriorState* prior, Outlook outlook
) noexcept nogil:
    """The deficit up to which the guard's share of the coming pulls can raise all the arms.

    Each is taken to have a typical mean. It counts for less the nearer it is to the top, as the
    rule then plays it anyway.
    """
    cdef double top = prior.top, unplayed = n_arms, patience = INFINITY
    cdef double budget = guard_share(prior, n_arms) * outlook.pulls * deficit(1, prior.mean, top)
    cdef double last, own, mean, share, shares, raised
    cdef Py_ssize_t i
    if not budget > 0:
        return 0
    for i in range(groups.n):
        unplayed -= size_of(groups, i)
    for _ in range(16):  # Newton's method, from above
        shares, raised = unplayed, budget
        for i in range(groups.n):
            own = outlook.kept * deficit(groups.counts[i], groups.totals[i], top)
            mean = groups.totals[i] + prior.weight * prior.mean
            mean /= groups.counts[i] + prior.weight
            share = size_of(groups, i) * clamp((top - mean) / (top - prior.mean), 0, 1)
            if own < patience:
                shares, raised = shares + share, raised + share * own
        last, patience = patience, raised / at_least(shares, 1)
        if patience > 0.99 * last:
            break
    return patience
