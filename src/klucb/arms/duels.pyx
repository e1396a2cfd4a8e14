"""Whether one arm has been shown to be better than a rival, or at most `tolerance` worse.

The claim to refute is that the champion's mean is some u, and the rival's at least u + tolerance.
The evidence against the first half falls with u, and that against the second half rises
(docs/mathematics.md). Only played arms take part.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from klucb._inputs cimport doubles, new_vector
from klucb.arms.table cimport BLOCK, checked, count_of
from klucb.empirical cimport support
from klucb.empirical.support cimport Support
from klucb.formulas.elementary cimport log
from klucb.formulas.regrets cimport beta_level, beta_regret
from klucb.inference cimport mixtures
from klucb.inference.confidence cimport surprise_of
from klucb.inference.mirror cimport mirror

cnp.import_array()

cdef extern from *:
    const double TOO_CLOSE "1e-3"  # evidence this near the threshold is not worth certifying

cdef enum:
    MOST_HALVINGS = 64


cdef Duel duel_for(Model model, double tolerance):
    cdef Duel duel = MeanDuel() if model.by_mean else SampleDuel()
    duel.model, duel.tolerance = model, tolerance
    # Without a lowest reward, no sample can show that a mean is high.
    duel.winnable = model.by_mean or model.family.low > -INFINITY
    return duel


cdef inline double mean_of(Duel self, Py_ssize_t arm) noexcept nogil:
    return self.model.table.arms[arm].mean


cdef class Duel:
    cdef int enter(self, Py_ssize_t champion, double low, bint proven) except -1 nogil:
        """Call this again when the arm has changed. Unless `proven`, evidence may err upward."""
        self.champion, self.low = champion, low
        return 0

    cdef double evidence_down(self, double mu) noexcept nogil:
        """Against a mean as low as mu, which is below the champion's."""
        return 0

    cdef double evidence_up(self, Py_ssize_t rival, double mu) noexcept nogil:
        """Against a mean as high as mu, which is above the rival's."""
        return 0

    cdef double regret(self, Py_ssize_t arm) noexcept nogil:
        """The most by which the arm's evidence exceeds the logarithm of a martingale."""
        return INFINITY

    cdef Interval interval(self, Py_ssize_t arm, double surprise) except *:
        """This may enter another champion."""
        raise NotImplementedError

    cdef tuple intervals(self, object confidence):
        """The lower ends and the upper ends, of unplayed arms too."""
        raise NotImplementedError

    @cython.final
    cdef Point point_at(self, Py_ssize_t rival, double u) noexcept nogil:
        cdef double mu = u + self.tolerance
        cdef Point point = Point(u, 0, 0)
        if u < mean_of(self, self.champion):
            point.falling = INFINITY if u < self.low else self.evidence_down(u)
        if mu > mean_of(self, rival):
            point.rising = INFINITY if mu > self.model.family.high else self.evidence_up(rival, mu)
        return point

    @cython.final
    cdef Point weakest(self, Py_ssize_t rival) noexcept nogil:
        """A point at or near the least total evidence.

        The first guess is the pooled mean. Each further one is where two parabolas through the
        last have their least sum.
        """
        cdef double top = mean_of(self, self.champion)
        cdef double bottom = mean_of(self, rival) - self.tolerance
        cdef double down = count_of(self.model.table, self.champion)
        cdef double up = count_of(self.model.table, rival), share
        cdef Point point, best = Point(top, INFINITY, 0)
        for _ in range(self.guesses):
            share = down / (down + up)
            point = self.point_at(rival, bottom + share * (top - bottom))
            best = point if total(point) <= total(best) else best
            down, up = point.falling * share * share, point.rising * (1 - share) * (1 - share)
            if not 0 < down + up < INFINITY:
                break
        return best

    @cython.final
    cdef double threshold(self, Py_ssize_t rival, double surprise) noexcept nogil:
        """A best arm is at risk from each of the others."""
        surprise += log(self.model.table.n_arms - 1)
        return surprise + self.regret(self.champion) + self.regret(rival)

    @cython.final
    cdef bint beats(self, Py_ssize_t rival, double surprise) noexcept nogil:
        """Whether the total evidence reaches the threshold at every u."""
        cdef double top = mean_of(self, self.champion)
        cdef double bottom = mean_of(self, rival) - self.tolerance
        if rival == self.champion or not bottom < top:
            return False
        cdef double threshold = self.threshold(rival, surprise)
        cdef Point middle = self.weakest(rival)
        return (
            total(middle) >= threshold
            and reaches(self, rival, threshold, self.point_at(rival, bottom), middle, MOST_HALVINGS)
            and reaches(self, rival, threshold, middle, self.point_at(rival, top), MOST_HALVINGS)
        )


cdef bint reaches(
    Duel self, Py_ssize_t rival, double threshold, Point left, Point right, int halvings
) noexcept nogil:
    """Whether the total is certain to reach the threshold between two points.

    This needs no convexity, which the gamma and negative binomial divergences lack.
    """
    if left.rising + right.falling >= threshold:
        return True
    if halvings == 0 or min(total(left), total(right)) < threshold + TOO_CLOSE:
        return False
    cdef Point middle = self.point_at(rival, 0.5 * (left.u + right.u))
    return (
        reaches(self, rival, threshold, left, middle, halvings - 1)
        and reaches(self, rival, threshold, middle, right, halvings - 1)
    )


@cython.final
cdef class MeanDuel(Duel):
    """For a parametric family."""

    def __cinit__(self):
        self.guesses = 1

    cdef double evidence_down(self, double mu) noexcept nogil:
        return self.evidence_up(self.champion, mu)  # one formula serves both sides

    cdef double evidence_up(self, Py_ssize_t rival, double mu) noexcept nogil:
        cdef double count = count_of(self.model.table, rival)
        return mixtures.evidence(&self.model.parametric.mixture, mean_of(self, rival), count, mu)

    cdef double regret(self, Py_ssize_t arm) noexcept nogil:
        cdef double count = count_of(self.model.table, arm)
        return mixtures.regret(&self.model.parametric.mixture, mean_of(self, arm), count)

    cdef Interval interval(self, Py_ssize_t arm, double surprise) except *:
        cdef double mean = mean_of(self, arm), count = count_of(self.model.table, arm)
        return mixtures.interval(&self.model.parametric.mixture, mean, count, surprise)

    cdef tuple intervals(self, object confidence):
        cdef Py_ssize_t arm, n = self.model.table.n_arms
        means, counts = new_vector(n, cnp.NPY_DOUBLE), new_vector(n, cnp.NPY_DOUBLE)
        for arm in range(n):
            doubles(counts)[arm] = count_of(self.model.table, arm)
            doubles(means)[arm] = mean_of(self, arm) if doubles(counts)[arm] else 0
        return self.model.parametric.interval(means, counts, confidence)


@cython.final
cdef class SampleDuel(Duel):
    """For `Bounded`. No solve has a warm start, so that an answer depends on the samples alone."""

    cdef Support image  # the champion's sample, mirrored

    def __cinit__(self):
        self.guesses, self.image = 3, support.empty(-INFINITY, 0)

    def __dealloc__(self):
        support.clear(&self.image)

    cdef int enter(self, Py_ssize_t champion, double low, bint proven) except -1 nogil:
        checked(mirror(&self.image, self.model.sample(champion), low, proven))
        return Duel.enter(self, champion, low, proven)

    cdef double evidence_down(self, double mu) noexcept nogil:
        cdef double root = -1
        return count_of(self.model.table, self.champion) * support.kinf(&self.image, -mu, &root)

    cdef double evidence_up(self, Py_ssize_t rival, double mu) noexcept nogil:
        cdef double root = -1
        return count_of(self.model.table, rival) * support.kinf(self.model.sample(rival), mu, &root)

    cdef double regret(self, Py_ssize_t arm) noexcept nogil:
        return beta_regret(count_of(self.model.table, arm))

    cdef Interval interval(self, Py_ssize_t arm, double surprise) except *:
        cdef double count = count_of(self.model.table, arm), root = -1
        cdef Interval found = Interval(self.model.family.low, self.model.family.high)
        if count == 0:
            return found
        cdef double level = beta_level(count, count, surprise)
        found.upper = self.model.upper(arm, level)
        if self.winnable:
            self.enter(arm, found.lower, True)
            found.lower = 0 - support.end_of(
                &self.image, 1, support.bound(&self.image, 1, level, &root)
            )
        return found

    cdef tuple intervals(self, object confidence):
        cdef double surprise = surprise_of(confidence)
        cdef Py_ssize_t arm, n = self.model.table.n_arms
        cdef Interval found
        lower, upper = new_vector(n, cnp.NPY_DOUBLE), new_vector(n, cnp.NPY_DOUBLE)
        for arm in range(n):
            found = self.interval(arm, surprise)
            doubles(lower)[arm], doubles(upper)[arm] = found.lower, found.upper
            if arm % BLOCK == 0:
                PyErr_CheckSignals()
        return lower, upper
