# How an arm's KL-UCB index rises with the clock, ln t, while the arm is not pulled.
#
# A curve is the index at one moment, with its slope and a bound on how fast the slope can
# change. Two parabolas then enclose the index at every later moment, so most comparisons
# need no solving. docs/mathematics.md derives the bounds.

from libc.math cimport INFINITY, fabs, sqrt

from klucb.formulas.elementary cimport at_least, at_most
from klucb.formulas.family cimport Traits, variance
from klucb.policies.exploration cimport PLUS, Exploration

cdef extern from *:
    const double STEEP "1e300"  # finite, so that it vanishes over no time at all
    const double ROUNDING "4e-16"


cdef struct Curve:
    double index
    double clock  # inf when the curve is out of date
    double slope
    double bend  # at least |d ln(slope)|, from now on


cdef inline Curve family_curve(const Traits* traits, double mean, double index) noexcept nogil:
    """With d for the clock. The slope is V(index) / gain, and its logarithm's derivative is
    quadratic - V(mean) / gain^2. They are arranged here so that no square underflows.
    """
    cdef double inverse = 1 / (index - mean)
    cdef double slope = traits.constant * inverse + (
        (traits.linear + traits.quadratic * index) * (index * inverse)
    )
    cdef double slowing = traits.constant * inverse * inverse + (
        (traits.linear + traits.quadratic * mean) * inverse * (mean * inverse)
    )
    if index >= traits.high or index == 0 == variance(traits, 0) + traits.linear:
        return Curve(index, 0, 0, 0)  # it can never move
    return Curve(index, 0, slope, max(slowing - traits.quadratic, traits.quadratic))


cdef inline Curve on_the_clock(
    Curve curve, const Exploration* rule, double leading, double count, double clock
) noexcept nogil:
    """Change a curve's clock from d = delta / count to ln t."""
    cdef double rate = 1 / count
    cdef double slowing = 0
    if rule.kind > PLUS or curve.slope == 0:
        return Curve(curve.index, clock, 0, 0)
    if rule.loglog:
        if leading < 1:  # the second term has yet to set in
            return Curve(curve.index, clock, STEEP, STEEP)
        slowing = 1 / leading
        rate *= 1 + rule.loglog * slowing
    curve.slope = at_most(curve.slope * rate, STEEP)
    curve.bend = at_most(curve.bend * rate + slowing, STEEP) if curve.slope < STEEP else STEEP
    curve.clock = clock
    return curve


cdef inline double floor_of(const Curve* curve, double clock) noexcept nogil:
    cdef double age = clock - curve.clock
    return curve.index + curve.slope * age * (1 - 0.5 * curve.bend * age)


cdef inline double ceiling_of(const Curve* curve, double clock, bint convex) noexcept nogil:
    """Unless the family's index can be convex in d, the tangent lies above it."""
    cdef double age = clock - curve.clock
    if not convex:
        return curve.index + curve.slope * age
    if curve.bend * age > 1:
        return INFINITY
    return curve.index + curve.slope * age * (1 + curve.bend * age)


cdef inline double lead_lasts(
    const Curve* winner, const Curve* loser, double lead, double clock, bint convex
) noexcept nogil:
    """For how long the winner's floor, now `lead` ahead, stays above the loser's ceiling."""
    cdef double closing = loser.slope - winner.slope * (1 - winner.bend * (clock - winner.clock))
    cdef double curving = 0.5 * winner.slope * winner.bend
    cdef double longest = INFINITY
    if convex:
        closing += 2 * loser.slope * loser.bend * (clock - loser.clock)
        curving += loser.slope * loser.bend
        longest = 1 / loser.bend - (clock - loser.clock)
    lead += ROUNDING * fabs(winner.index)
    cdef double time = lead / (at_least(closing, 0) + sqrt(curving) * sqrt(lead))
    return at_most(at_least(time, 0), longest)


cdef inline bint surely_reaches(
    const Traits* traits, double mean, double count, double delta, double y
) noexcept nogil:
    """Whether count kl(mean, y) < delta can be shown without a logarithm.

    kl is the integral of (u - mean) / V(u), and 1 / V is convex, so its chord bounds it.
    """
    cdef double gain = y - mean + ROUNDING * fabs(y)
    cdef double near = variance(traits, mean)
    cdef double far = variance(traits, y)
    return (gain < 0) | (
        (far > 1e-70) & (near > 1e-70)
        & (count * (gain * gain) * (far + 2 * near) < 5.999999 * delta * (near * far))
    )


cdef inline bint surely_falls_short(
    const Traits* traits, double mean, double count, double delta, double y
) noexcept nogil:
    """The same for count kl(mean, y) > delta, by Jensen's inequality on that integral."""
    cdef double gain = y - mean - ROUNDING * fabs(y)
    cdef double middle = variance(traits, mean + gain * (2.0 / 3))
    return (gain > 0) & (middle > 1e-70) & (count * (gain * gain) > 2.000001 * delta * middle)
