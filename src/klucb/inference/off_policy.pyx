"""What another policy would have earned, from the log of one that drew at random."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN

from klucb._inputs cimport HUGE_INPUT, TINY_INPUT, as_number, doubles, new_vector
from klucb._table cimport line_up
from klucb.empirical cimport support
from klucb.empirical.support cimport Support, allocated
from klucb.formulas.atoms cimport Gaps
from klucb.formulas.betting cimport Bets, place_bets
from klucb.formulas.elementary cimport LN2, clamp
from klucb.formulas.double_double cimport rounded
from klucb.inference.confidence cimport surprise_of
from klucb.kernels.dispatch cimport routines

import warnings
from typing import NamedTuple

cnp.import_array()

cdef enum:
    STRETCH = 1 << 16  # rows between two looks for Ctrl-C

cdef Bets OPENING
place_bets(&OPENING)


class Estimate(NamedTuple):
    """The mean reward of a policy: `value`, between `lower` and `upper`.

    `effective_size` is about how many rows of the policy's own traffic the log is worth.
    """

    value: float
    lower: float
    upper: float
    effective_size: float


cdef struct Log:
    const double* rewards
    const double* propensities
    const double* target
    double high


# With w = target / propensity and r = reward / high. The supports keep their digits near their
# top, so they hold the negatives.
cdef struct Weighted:
    Support earned  # -w r
    Support missed  # -w (1 - r)
    double squares  # of w


cdef int add_sparse(
    Support* sample, const double* values, Py_ssize_t n, Py_ssize_t zeros
) noexcept nogil:
    return support.add_many(sample, values, NULL, n) or support.add_one(sample, 0, zeros)


cdef int weigh(
    const Log* log, Py_ssize_t start, Py_ssize_t n, double* scratch, Weighted* sums
) noexcept nogil:
    """Add n rows. Most values of a click log are 0, and those are only counted."""
    cdef double* earned = scratch
    cdef double* missed = scratch + n
    cdef double weight, reward, squares = 0
    cdef Py_ssize_t i, n_earned = 0, n_missed = 0
    for i in range(start, start + n):
        weight, reward = log.target[i] / log.propensities[i], log.rewards[i] / log.high
        squares += weight * weight
        earned[n_earned], missed[n_missed] = -weight * reward, -weight * (1 - reward)
        n_earned += weight * reward > 0
        n_missed += weight * (1 - reward) > 0
    sums.squares += squares
    return (
        add_sparse(&sums.earned, earned, n_earned, n - n_earned)
        or add_sparse(&sums.missed, missed, n_missed, n - n_missed)
    )


cdef double least_mean(const Support* negatives, double surprise) noexcept nogil:
    if not support.mean(negatives) < 0:
        return 0
    cdef Gaps values = support.gaps_from(negatives, 1)
    return routines.least_mean(&values, &OPENING, surprise)


cdef object estimate(const Weighted* sums, double high, double surprise):
    cdef double earned = 0 - rounded(sums.earned.summary.total)
    cdef double weight = earned - rounded(sums.missed.summary.total)
    cdef double lower = least_mean(&sums.earned, surprise + LN2)
    cdef double upper = 1 - least_mean(&sums.missed, surprise + LN2)
    if lower > upper:
        warnings.warn(
            f"target / propensities averages {weight / rounded(sums.earned.summary.count):.3g}, "
            "and should average 1: the propensities are wrong, rows of the log are missing, or a "
            "very rare row has come early"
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

    Examples
    --------
    >>> from klucb import evaluate
    >>> found = evaluate([1, 0, 0, 0] * 500, 0.5, [1, 1, 0, 0] * 500)
    >>> found.value, round(found.lower, 2), round(found.upper, 2), found.effective_size
    (0.5, 0.44, 0.56, 1000.0)
    """
    cdef double surprise = surprise_of(confidence)
    cdef double top = as_number(high, "high", TINY_INPUT, HUGE_INPUT)
    rows = line_up(("rewards", "propensities", "target"), (rewards, propensities, target), False)
    rewards = rows.numbers(0, "reward", 0, top)
    propensities = rows.numbers(1, "propensity", TINY_INPUT, 1)
    target = rows.numbers(2, "target", 0, 1)

    cdef Log log = Log(doubles(rewards), doubles(propensities), doubles(target), top)
    cdef Weighted sums = Weighted(support.empty(-INFINITY, 0), support.empty(-INFINITY, 0), 0)
    cdef cnp.ndarray scratch = new_vector(2 * min(rows.size, STRETCH), cnp.NPY_DOUBLE)
    cdef double* room = doubles(scratch)
    cdef Py_ssize_t start
    cdef int status
    try:
        for start in range(0, rows.size, STRETCH):
            with nogil:
                status = weigh(&log, start, min(rows.size - start, STRETCH), room, &sums)
            allocated(status)
            PyErr_CheckSignals()
        return estimate(&sums, top, surprise)
    finally:
        support.clear(&sums.earned)
        support.clear(&sums.missed)
