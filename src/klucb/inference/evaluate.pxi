# What another policy would have earned, from the log of one that drew at random.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, rint

from klucb._input.native cimport (
    HUGE_INPUT, TINY_INPUT, as_number, doubles, is_number, line_up, new_vector,
)
from klucb.empirical cimport support
from klucb.empirical.support cimport Support, allocated
from klucb.formulas cimport bernoulli
from klucb.formulas.atoms cimport Gaps
from klucb.formulas.betting cimport Bets, place_bets
from klucb.formulas.elementary cimport LN2, at_most, clamp
from klucb.formulas.double_double cimport rounded
from klucb.inference.confidence cimport log_inverse_alpha_of
from klucb.kernels.dispatch cimport routines

import warnings

from klucb.inference.off_policy import Estimate

cdef enum:
    STRETCH = 1 << 16  # rows between two looks for Ctrl-C

# Weights that average less than this are suspect, if chance would do that once in e^12 logs.
cdef double SHORTFALL = 0.9, SHORTFALL_EVIDENCE = 12

cdef Bets OPENING
place_bets(&OPENING)


cdef struct LoggedRows:
    const double* rewards
    const double* propensities
    const double* target
    double high
    bint capped  # no weight can be above 1 / propensity, which is the same in every row


# With w = target / propensity and r = reward / high. The supports keep their digits near their
# top, so they hold the negatives.
cdef struct Weighted:
    Support earned  # -w r
    Support missed  # -w (1 - r)
    Support spared  # target r - 1, if the log is capped: how far w r is from its cap, as a share
    double squares  # of w
    double rarest  # the least propensity


cdef int add_sparse(
    Support* sample, const double* values, Py_ssize_t n, double usual, Py_ssize_t times
) noexcept nogil:
    return support.add_many(sample, values, NULL, n) or support.add_one(sample, usual, times)


cdef int weigh(
    const LoggedRows* logged, Py_ssize_t start, Py_ssize_t n, double* scratch, Weighted* sums
) noexcept nogil:
    """Add n rows. Most values of a click log are 0, and those are only counted."""
    cdef double* earned = scratch
    cdef double* missed = scratch + n
    cdef double weight, reward, squares = 0, rarest = sums.rarest
    cdef Py_ssize_t i, n_earned = 0, n_missed = 0
    for i in range(start, start + n):
        weight, reward = logged.target[i] / logged.propensities[i], logged.rewards[i] / logged.high
        squares += weight * weight
        rarest = at_most(logged.propensities[i], rarest)
        earned[n_earned], missed[n_missed] = -weight * reward, -weight * (1 - reward)
        n_earned += weight * reward > 0
        n_missed += weight * (1 - reward) > 0
    sums.squares, sums.rarest = sums.squares + squares, rarest
    if (
        add_sparse(&sums.earned, earned, n_earned, 0, n - n_earned)
        or add_sparse(&sums.missed, missed, n_missed, 0, n - n_missed)
    ):
        return -1
    if not logged.capped:
        return 0
    for i in range(n_earned):
        earned[i] = at_most(-earned[i] * logged.propensities[0] - 1, 0)
    return add_sparse(&sums.spared, earned, n_earned, -1, n - n_earned)


cdef double least_mean(const Support* negatives, double log_inverse_alpha) noexcept nogil:
    if not support.mean(negatives) < 0:
        return 0
    cdef Gaps values = support.gaps_from(negatives, 1)
    return routines.least_mean(&values, &OPENING, log_inverse_alpha)


cdef bint falls_short(double weight, double rows, double rarest) noexcept:
    """Whether weights that average 1, and are at most 1 / rarest, would hardly sum so low."""
    return weight < SHORTFALL * rows and (
        rows * bernoulli.kl(rarest * weight / rows, rarest, 1) > SHORTFALL_EVIDENCE
    )


cdef object estimate(const Weighted* sums, const LoggedRows* logged, double log_inverse_alpha):
    cdef double high = logged.high, rows = rounded(sums.earned.summary.count)
    cdef double earned = 0 - rounded(sums.earned.summary.total)
    cdef double weight = earned - rounded(sums.missed.summary.total)
    cdef double lower = least_mean(&sums.earned, log_inverse_alpha + LN2)
    cdef double upper = 1 - least_mean(&sums.missed, log_inverse_alpha + LN2 + logged.capped * LN2)
    if falls_short(weight, rows, sums.rarest):
        warnings.warn(
            f"target / propensities averages {weight / rows:.3g}, and should average 1: the target "
            "takes actions that the log seldom or never does, rows are missing, or the rows are "
            "the slots of slates. The value leaves those actions out; the interval allows for them"
        )
    elif logged.capped:
        spared = least_mean(&sums.spared, log_inverse_alpha + 2 * LN2)
        upper = min(upper, (1 - spared) / sums.rarest)
    if lower > upper:
        warnings.warn(
            f"target / propensities averages {weight / rows:.3g}, and should average 1: the "
            "propensities are wrong, rows of the log are missing, or a very rare row has come early"
        )
        lower, upper = 0, 1
    if weight == 0:
        return Estimate(NAN, 0.0, high, 0.0)
    return Estimate(
        high * clamp(earned / weight, lower, upper), high * lower, high * upper,
        weight * (weight / sums.squares) if sums.squares else 0.0,
    )


def evaluate(rewards, propensities, target, *, high=1.0, confidence=0.95):
    """The mean reward that another policy would have earned on logged traffic.

    Each row has a reward in [0, high], the chance that the logging policy gave the row's action,
    and the chance that the policy under study gives it. The interval holds however often a growing
    log is evaluated, however the logging policy learned, and however small its chances were.

    Pass every row up to some time, with the unrewarded ones. A row is one choice: for slates, it is
    the whole slate, whose propensity is the product of its slots'. The policy under study must not
    be fitted on these rows, and its value must be steady. If target / propensities averages far
    from 1, the rows cannot be such a log, and a warning says so.

    One number for `propensities` states that every action of the target has that chance, as does a
    column of 1/k throughout. The weights are then bounded, which narrows the interval.

    Returns
    -------
    Estimate
        A named tuple of `value`, `lower`, `upper` and `effective_size`. With the weights w = target
        / propensity, the last is (sum of w)² / sum of w². If no target is above 0, `value` is NaN.

    Raises
    ------
    ValueError
        With its row, for a reward outside [0, high], a propensity outside [1e-100, 1] or a target
        outside [0, 1]. `propensities` and `target` may each be one number.

    Examples
    --------
    >>> from klucb import evaluate
    >>> found = evaluate([1, 0, 0, 0] * 500, 0.5, [1, 1, 0, 0] * 500)
    >>> found.value, round(found.lower, 2), round(found.upper, 2), found.effective_size
    (0.5, 0.44, 0.57, 1000.0)
    """
    cdef double log_inverse_alpha = log_inverse_alpha_of(confidence)
    cdef double top = as_number(high, "high", TINY_INPUT, HUGE_INPUT)
    cdef bint capped = is_number(propensities)
    rows = line_up(("rewards", "propensities", "target"), (rewards, propensities, target), False)
    rewards = rows.numbers(0, "reward", 0, top)
    propensities = rows.numbers(1, "propensity", TINY_INPUT, 1)
    target = rows.numbers(2, "target", 0, 1)

    cdef double first = doubles(propensities)[0] if rows.size else 1
    # k actions with the chance 1/k each leave none for another.
    if not capped and abs(first * rint(1 / first) - 1) < 1e-6:
        capped = routines.all_within(doubles(propensities), rows.size, first, first)

    cdef LoggedRows logged = LoggedRows(
        doubles(rewards), doubles(propensities), doubles(target), top, capped
    )
    cdef Support nothing = support.empty(-INFINITY, 0)
    cdef Weighted sums = Weighted(nothing, nothing, nothing, 0, 1)
    cdef cnp.ndarray scratch = new_vector(2 * min(rows.size, STRETCH), cnp.NPY_DOUBLE)
    cdef double* room = doubles(scratch)
    cdef Py_ssize_t start
    cdef int status
    try:
        for start in range(0, rows.size, STRETCH):
            with nogil:
                status = weigh(&logged, start, min(rows.size - start, STRETCH), room, &sums)
            allocated(status)
            PyErr_CheckSignals()
        return estimate(&sums, &logged, log_inverse_alpha)
    finally:
        support.clear(&sums.earned)
        support.clear(&sums.missed)
        support.clear(&sums.spared)
