# How an arm's upper bound rises with the clock, ln t, while the arm is not pulled.
#
# A curve is the index at one moment, with its slope and a bound on how fast the slope can
# change. Two parabolas then enclose the index at every later moment, so most comparisons
# need no solving. docs/searches.md derives the bounds.

cdef extern from *:
    const double STEEP "1e300"  # finite, so that it vanishes over no time at all
    const double ROUNDING "4e-16"


cdef struct Curve:
    double index
    double clock  # inf when the curve is out of date
    double slope
    double bend  # at least |d ln(slope)|, from now on


cdef inline Curve on_the_clock(
    Growth growth, const Level* level, double count, double clock
) noexcept nogil:
    """Change a bound's argument from d = delta / count to ln t.

    A convex curve's ceiling ends after 1 / bend, which is how it stops short of a kink in delta.
    """
    cdef double rate = level.rate / count
    cdef Curve curve = Curve(growth.upper, clock, 0, 0)
    if growth.slope == 0:
        return curve
    if rate:
        curve.slope = at_most(growth.slope * rate, STEEP)
        curve.bend = growth.bend * rate + level.slowing if curve.slope < STEEP else STEEP
    if level.lasts < INFINITY:
        curve.bend = max(curve.bend, 1 / level.lasts)
    curve.bend = at_most(curve.bend, STEEP)
    return curve


cdef inline bint stands_still(const Curve* curve) noexcept nogil:
    return curve.slope == curve.bend == 0


cdef inline double least_of(const Curve* curve, double clock) noexcept nogil:
    cdef double age = clock - curve.clock
    return curve.index + curve.slope * age * (1 - 0.5 * curve.bend * age)


cdef inline double ceiling_of(const Curve* curve, double clock, bint convex) noexcept nogil:
    """Unless the index can be convex, the tangent lies above it."""
    cdef double age = clock - curve.clock
    if not convex:
        return curve.index + curve.slope * age
    if curve.bend * age > 1:
        return INFINITY
    return curve.index + curve.slope * age * (1 + curve.bend * age)


cdef inline double lead_lasts(
    const Curve* winner, const Curve* loser, double lead, double clock, bint convex
) noexcept nogil:
    """For how long the winner's lower parabola, now `lead` ahead, stays above the loser's upper."""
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


cdef inline double rough_gain(Model model, double mean, double d) noexcept nogil:
    """About how far the upper bound at d lies above the mean."""
    cdef double gain = sqrt(2 * d * model.variance_at(mean))
    return sqrt(2 * d * model.variance_at(mean + gain * (2.0 / 3)))
