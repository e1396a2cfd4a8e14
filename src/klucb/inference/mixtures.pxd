# The test of "the mean is mu" for a parametric family: a conjugate mixture of likelihood ratios.
#
# Its logarithm is at least evidence - regret, where the evidence is a multiple of a divergence.
# So the means that it has yet to refute lie between two of the usual bounds. A family's
# variance function tells which mixture is conjugate to it.

from libc.math cimport INFINITY, NAN, isnan

from klucb.formulas cimport poisson
from klucb.formulas.elementary cimport at_least, at_most, clamp
from klucb.formulas.family cimport Formulas, Traits
from klucb.formulas.regrets cimport beta_level, coin_regret, normal_level, normal_regret
from klucb.kernels.interface cimport Loop

cdef extern from *:
    # 1 - ln(2 pi) / 2, by which a gamma mixture's regret can exceed the normal one's.
    const double STIRLING "0.08106146679532733"
    const double MOST_COUNT "1e150"  # its products with means and parameters stay finite


cdef enum Conjugate:
    BINOMIAL
    NEGATIVE_BINOMIAL
    GAUSSIAN
    POISSON
    GAMMA


cdef struct Mixture:
    Conjugate kind
    double parameter
    double low  # the range of the means
    double high
    Formulas formulas  # of the divergence: Poisson's for the gamma family
    Loop loop


# A count and a mean, as the mixture sees them. The evidence is weight kl(centre, image of mu).
cdef struct Data:
    double centre
    double weight
    double size  # what the regret grows with


cdef struct Interval:
    double lower
    double upper


cdef inline Conjugate kind_of(const Traits* traits) except *:
    """Refuses any other variance, for which none of these mixtures is a martingale."""
    if traits.constant > 0 and traits.linear == 0 and traits.quadratic == 0:
        return GAUSSIAN
    if traits.constant == 0 and traits.linear == 0 and traits.quadratic > 0:
        return GAMMA
    if traits.constant == 0 and traits.linear == 1:
        if traits.quadratic == 0:
            return POISSON
        if traits.quadratic < 0:
            return BINOMIAL
        if traits.quadratic > 0:
            return NEGATIVE_BINOMIAL
    raise NotImplementedError(
        f"no conjugate mixture is known for the variance {traits.constant:g} + "
        f"{traits.linear:g} m + {traits.quadratic:g} m^2; add one to inference/mixtures.pxd"
    )


cdef inline bint mixes_coins(Conjugate kind) noexcept nogil:
    """Whether the rewards count tosses of a coin, whose chance gets a beta prior."""
    return kind == BINOMIAL or kind == NEGATIVE_BINOMIAL


cdef inline double overhead(Conjugate kind) noexcept nogil:
    """The part of the regret that does not depend on the data."""
    return STIRLING if kind == POISSON or kind == GAMMA else 0.0


cdef inline Data data_of(
    Conjugate kind, double parameter, double mean, double count
) noexcept nogil:
    if kind == BINOMIAL:
        return Data(mean, count, count * parameter)
    if kind == NEGATIVE_BINOMIAL:
        return Data(mean, count, count * (parameter + mean))
    if kind == GAUSSIAN:
        return Data(mean, count * (count / (count + 1)), count)
    cdef double events = count * (mean if kind == POISSON else parameter)
    return Data(events + 1, 1, events)


cdef inline double regret(const Mixture* mixture, double mean, double count) noexcept nogil:
    cdef double size = data_of(mixture.kind, mixture.parameter, mean, count).size
    if mixes_coins(mixture.kind):
        return coin_regret(size, count * mean)
    return normal_regret(size) + overhead(mixture.kind)


cdef inline double evidence(
    const Mixture* mixture, double mean, double count, double mu
) noexcept nogil:
    """Against the mean mu. It is 0 at `mean`, and rises on both sides."""
    cdef Data data = data_of(mixture.kind, mixture.parameter, mean, count)
    if mu == mean:
        return 0
    if mixture.kind == POISSON:
        return poisson.kl(data.centre, count * mu + 1, 0)
    if mixture.kind == GAMMA:
        return poisson.kl(data.centre, at_most(data.size * (mean / mu), 1e300) + 1, 0)
    return data.weight * mixture.formulas.kl(mean, mu, mixture.parameter)


cdef inline Interval as_means(
    const Mixture* mixture, Conjugate kind, double mean, double count, Interval images
) noexcept nogil:
    """Turn the bounds on the image of mu into bounds on mu."""
    cdef double lower = images.lower, upper = images.upper
    cdef double events = count * mixture.parameter
    if kind == POISSON:
        lower = clamp((images.lower - 1) * (1 / count), 0, mean)
        upper = at_least((images.upper - 1) * (1 / count), mean)
    elif kind == GAMMA:
        lower = mean * at_most(events / (images.upper - 1), 1)
        upper = mean * at_least(events / (images.lower - 1), 1) if images.lower > 1 else INFINITY
    if isnan(mean + count):
        lower = upper = NAN
    return Interval(mixture.low if count == 0 else lower, mixture.high if count == 0 else upper)


cdef inline Interval interval(
    const Mixture* mixture, double mean, double count, double log_inverse_alpha
) noexcept nogil:
    """The means against which the evidence is at most log_inverse_alpha + the worst regret."""
    cdef Data data = data_of(mixture.kind, mixture.parameter, mean, count)
    cdef double level = (beta_level if mixes_coins(mixture.kind) else normal_level)(
        data.size, data.weight, log_inverse_alpha + overhead(mixture.kind)
    )
    return as_means(mixture, mixture.kind, mean, count, Interval(
        mixture.formulas.lower(data.centre, level, mixture.parameter),
        mixture.formulas.upper(data.centre, level, mixture.parameter),
    ))
