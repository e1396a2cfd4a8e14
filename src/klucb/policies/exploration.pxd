# KL-UCB's exploration functions: the delta in upper(arm, delta / N).

from klucb.formulas.elementary cimport at_least, log


cdef enum Kind:
    LOG
    PLUS
    PLUSPLUS
    MOSS
    CALLABLE


cdef struct Exploration:
    Kind kind
    double loglog
    double horizon


# The moment of a choice.
cdef struct Now:
    double t
    double log_t
    double n_arms


cdef inline double log_plus(double x) noexcept nogil:
    return log(at_least(x, 1))


cdef inline double leading_term(
    const Exploration* rule, const Now* now, double count
) noexcept nogil:
    cdef double y
    if rule.kind == LOG:
        return now.log_t
    if rule.kind == PLUS:
        return log_plus(now.t / count)
    y = rule.horizon / (now.n_arms * count)
    return log_plus(y if rule.kind == MOSS else y * (1 + log_plus(y) * log_plus(y)))


cdef inline double leading_floor(
    const Exploration* rule, const Now* now, double t, double count
) noexcept nogil:
    """A close lower bound on the leading term at a later t, with no logarithm if it can."""
    if rule.kind == PLUS and t < 1.5 * count:
        return 2 * (t - count) / (t + count)
    return leading_term(rule, now, count)


cdef inline double delta(const Exploration* rule, double leading) noexcept nogil:
    return leading + rule.loglog * log_plus(leading) if rule.loglog else leading
