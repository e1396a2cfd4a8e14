# The pairwise likelihood-ratio test: whether one arm, the champion, has been shown to be better
# than a rival, or at most `tolerance` worse.
#
# The claim to refute is that the champion's mean is some u, and the rival's at least u + tolerance.
# The evidence against the first half falls with u, and that against the second half rises
# (docs/mathematics.md). No solve has a warm start, so that an answer depends on the data alone.

from libc.math cimport INFINITY

from klucb.empirical cimport support
from klucb.empirical.support cimport Support
from klucb.formulas.elementary cimport log
from klucb.formulas.regrets cimport beta_level, beta_regret
from klucb.inference cimport mixtures
from klucb.inference.reflection cimport reflect
from klucb.inference.mixtures cimport Interval, Mixture

cdef extern from *:
    const double TOO_CLOSE "1e-3"  # evidence this near the threshold is not worth certifying

cdef enum:
    MOST_HALVINGS = 64


# An arm that has been played.
cdef struct Contestant:
    double count
    double mean
    const Support* sample  # under `Bounded`


cdef struct PairwiseTest:
    const Mixture* mixture  # of a parametric family; NULL for `Bounded`
    double high  # of a reward
    double tolerance
    Contestant champion
    double low  # of the champion's rewards
    Support image  # its sample, reflected. The test's owner must clear it


# The evidence against a champion's mean of at most u, and a rival's of at least u + tolerance.
cdef struct Evidence:
    double u
    double falling
    double rising


cdef inline double total_evidence(Evidence evidence) noexcept nogil:
    return evidence.falling + evidence.rising


cdef inline int enter(
    PairwiseTest* test, Contestant champion, double low, bint proven
) except -1 nogil:
    """Call this again when the arm has changed. Unless `proven`, evidence may err upward."""
    if test.mixture == NULL and reflect(&test.image, champion.sample, low, proven) < 0:
        raise MemoryError("no memory left for the sample")
    test.champion, test.low = champion, low
    return 0


cdef inline double evidence_of(
    const PairwiseTest* test, const Contestant* arm, double mu, bint reflected
) noexcept nogil:
    """Against a mean of mu, which is above the arm's; or with `reflected` below the champion's."""
    cdef double root = -1
    if test.mixture != NULL:
        return mixtures.evidence(test.mixture, arm.mean, arm.count, mu)
    if reflected:
        return arm.count * support.kinf(&test.image, -mu, &root)
    return arm.count * support.kinf(arm.sample, mu, &root)


cdef inline Evidence evidence_at(
    const PairwiseTest* test, Contestant rival, double u
) noexcept nogil:
    cdef double mu = u + test.tolerance
    cdef Evidence evidence = Evidence(u, 0, 0)
    if u < test.champion.mean:
        evidence.falling = INFINITY if u < test.low else evidence_of(test, &test.champion, u, True)
    if mu > rival.mean:
        evidence.rising = INFINITY if mu > test.high else evidence_of(test, &rival, mu, False)
    return evidence


cdef inline Evidence weakest(const PairwiseTest* test, Contestant rival) noexcept nogil:
    """At or near the u with the least total evidence.

    The first guess is the pooled mean. For samples, each further one is where two parabolas through
    the last have their least sum.
    """
    cdef double top = test.champion.mean, bottom = rival.mean - test.tolerance
    cdef double down = test.champion.count, up = rival.count, share
    cdef Evidence guess, best = Evidence(top, INFINITY, 0)
    for _ in range(3 if test.mixture == NULL else 1):
        share = down / (down + up)
        guess = evidence_at(test, rival, bottom + share * (top - bottom))
        best = guess if total_evidence(guess) <= total_evidence(best) else best
        down, up = guess.falling * share * share, guess.rising * (1 - share) * (1 - share)
        if not 0 < down + up < INFINITY:
            break
    return best


cdef inline double regret(const PairwiseTest* test, Contestant arm) noexcept nogil:
    """The most by which the arm's evidence exceeds the logarithm of a martingale."""
    if test.mixture == NULL:
        return beta_regret(arm.count)
    return mixtures.regret(test.mixture, arm.mean, arm.count)


cdef inline double threshold_for(
    const PairwiseTest* test, Contestant rival, Py_ssize_t n_arms, double log_inverse_alpha
) noexcept nogil:
    """A best arm is at risk from each of the others."""
    return log_inverse_alpha + log(n_arms - 1) + regret(test, test.champion) + regret(test, rival)


cdef inline bint reaches(
    const PairwiseTest* test, Contestant rival, double threshold, Evidence left, Evidence right,
    int halvings,
) noexcept nogil:
    """Whether the total is certain to reach the threshold between two places.

    This needs no convexity, which the gamma and negative binomial divergences lack.
    """
    if left.rising + right.falling >= threshold:
        return True
    if halvings == 0 or min(total_evidence(left), total_evidence(right)) < threshold + TOO_CLOSE:
        return False
    cdef Evidence middle = evidence_at(test, rival, 0.5 * (left.u + right.u))
    return (
        reaches(test, rival, threshold, left, middle, halvings - 1)
        and reaches(test, rival, threshold, middle, right, halvings - 1)
    )


cdef inline bint beats(
    const PairwiseTest* test, Contestant rival, Py_ssize_t n_arms, double log_inverse_alpha
) noexcept nogil:
    """Whether the total evidence reaches the threshold at every u."""
    cdef double top = test.champion.mean, bottom = rival.mean - test.tolerance
    if not bottom < top:
        return False
    cdef double threshold = threshold_for(test, rival, n_arms, log_inverse_alpha)
    cdef Evidence middle = weakest(test, rival)
    return (
        total_evidence(middle) >= threshold
        and reaches(test, rival, threshold, evidence_at(test, rival, bottom), middle, MOST_HALVINGS)
        and reaches(test, rival, threshold, middle, evidence_at(test, rival, top), MOST_HALVINGS)
    )


cdef inline double end_at(const Support* sample, double level) noexcept nogil:
    cdef double root = -1
    return support.end_of(sample, 1, support.bound(sample, 1, level, &root))


cdef inline Interval interval_of(
    PairwiseTest* test, Contestant arm, double low, double log_inverse_alpha
) except *:
    """The arm's confidence sequence, if no reward is under `low`. It may enter that arm."""
    if test.mixture != NULL:
        return mixtures.interval(test.mixture, arm.mean, arm.count, log_inverse_alpha)
    cdef double level = beta_level(arm.count, arm.count, log_inverse_alpha)
    cdef Interval found = Interval(low, end_at(arm.sample, level))
    if low > -INFINITY:
        enter(test, arm, low, True)
        found.lower = 0 - end_at(&test.image, level)
    return found
