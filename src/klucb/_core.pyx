"""The family objects: immutable values that carry their formulas."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from klucb._input.native cimport (
    TINY_INPUT, Argument, as_doubles, as_number, call, doubles, is_number, like, refuse, within
)
from klucb.inference cimport mixtures
from klucb.inference.confidence cimport log_inverse_alpha_of
from klucb.inference.mixtures cimport MOST_COUNT, Data, Interval, Conjugate
from klucb.kernels.dispatch cimport (
    MOST_THREADS, SHARE, compiled_family, fan_out, routines, start_of_part
)
from klucb.kernels.interface cimport (
    BETA_LEVEL, KL, LOWER, NORMAL_LEVEL, UPPER, Batch, Compiled, operand
)

from types import MethodDescriptorType

import numpy as np

from klucb._input.native import broadcast

cnp.import_array()

include "_intervals.pxi"

cdef extern from "Python.h":
    ctypedef struct PyMethodDef
    ctypedef struct MethodDescriptor "PyMethodDescrObject":
        PyMethodDef* d_method
    object PyDescr_NewMethod(type owner, PyMethodDef* method)

cdef tuple FORMULAS = ("kl", "upper", "lower")
cdef set BUILT_IN = set()


cdef class Value:
    """An immutable object, which is shown, compared and pickled by its keyword arguments."""

    @property
    def parameters(self):
        """The keyword arguments that make it."""
        return dict(self.arguments)

    def __repr__(self):
        arguments = ", ".join([f"{name}={value!r}" for name, value in self.arguments])
        return f"{type(self).__name__}({arguments})"

    def __eq__(self, other):
        return type(other) is type(self) and self.arguments == (<Value>other).arguments

    def __hash__(self):
        return hash((type(self), self.arguments))

    def __reduce__(self):
        return restore, (type(self), self.parameters), self.__getstate__()


def restore(kind, parameters):
    """Unpickle a value."""
    return kind(**parameters)


cdef class Family(Value):
    """A set of reward distributions, whose rewards lie between `low` and `high`.

    Families are immutable, hashable and picklable. A subclass of your own can be pickled, but not
    saved in a file or kept in a store.
    """

    def __init__(self, *args, **kwargs):
        if type(self) is Family:
            raise TypeError("Family is abstract; use Bernoulli(), Bounded() or another family")


cdef class Parametric(Family):
    """A one-parameter exponential family, whose members are named by their means.

    Numbers give a float. Anything else broadcasts as in a NumPy ufunc, and a pandas Series keeps
    its index. NaN gives NaN. Means must be finite and between `low` and `high`, and d must not be
    negative; otherwise a ValueError names the argument, and `out` is left as it was. A family's
    parameter is from 1e-100 to 1e100.

    Policies and `interval` run the compiled formulas, so they refuse a subclass that overrides
    `kl`, `upper` or `lower` with a TypeError. The built-in families also work inside numba.
    """

    def __cinit__(self, str formulas, /, **parameters):
        cdef Compiled compiled = compiled_family(formulas)
        self.formulas, self.loop = compiled.formulas, compiled.loop
        self.parameter = 1
        self.arguments = ()
        for name, value in parameters.items():
            self.parameter = as_number(value, name.encode(), TINY_INPUT, HUGE_INPUT)
            self.arguments = ((name, value if type(value) is int else self.parameter),)
        self.boxed_parameter = self.parameter
        self.traits = self.formulas.traits(self.parameter)
        self.low, self.high = self.traits.low, self.traits.high

        cdef Argument x = Argument("x", max(self.low, -DBL_MAX), min(self.high, DBL_MAX))
        cdef Argument y = Argument("y", x.low, x.high)
        cdef Argument d = Argument("d", 0, INFINITY)
        cdef Argument fixed = Argument("parameter", TINY_INPUT, HUGE_INPUT)
        self.divergence = Function(self.formulas.kl, self.loop, KL, x, y, fixed)
        self.upper_bound = Function(self.formulas.upper, self.loop, UPPER, x, d, fixed)
        self.lower_bound = Function(self.formulas.lower, self.loop, LOWER, x, d, fixed)

        cdef mixtures.Conjugate kind = mixtures.kind_of(&self.traits)
        if kind == mixtures.GAMMA:
            compiled = compiled_family("poisson")
        self.mixture = Mixture(
            kind, self.parameter, self.low, self.high, compiled.formulas, compiled.loop
        )
        self.subclassed = type(self) not in BUILT_IN

    def kl(self, x, y, *, out=None):
        """The Kullback-Leibler divergence from the member with mean x to the one with mean y."""
        return call(&self.divergence, x, y, self.boxed_parameter, out)

    def upper(self, x, d, *, out=None):
        """The KL-UCB index: the largest mean y with kl(x, y) <= d."""
        return call(&self.upper_bound, x, d, self.boxed_parameter, out)

    def lower(self, x, d, *, out=None):
        """The smallest mean y with kl(x, y) <= d."""
        return call(&self.lower_bound, x, d, self.boxed_parameter, out)

    def interval(self, mean, count, confidence=0.95):
        """(lower, upper): where the true mean lies, given `count` rewards with this mean.

        With chance `confidence` it lies there at every count at once, however often one looks and
        however the arm was chosen. With a count of 0 they are the family's ends, even if the mean
        is NaN. A count is at most 1e150, and a confidence lies strictly between 0 and 1.

        Examples
        --------
        >>> from klucb import Bernoulli
        >>> [round(end, 4) for end in Bernoulli().interval(0.05, 10_000)]
        [0.0417, 0.0593]
        """
        if self.subclassed:
            check_compiled(self)
        return intervals(&self.mixture, mean, count, log_inverse_alpha_of(confidence))


cpdef int check_compiled(Family family) except -1:
    """Refuse a family whose methods are not the compiled formulas that would be used for them."""
    if isinstance(family, Parametric) and (<Parametric>family).subclassed:
        for name in FORMULAS:
            if getattr(family, name) != getattr(Parametric, name).__get__(family):
                raise TypeError(
                    f"{type(family).__name__} overrides `{name}`, but only the compiled formula "
                    "would be used here; to play by a formula of your own, use IndexPolicy"
                )
    return 0


def built_in(type family not None):
    """Mark a family as the library's own, and give it its own descriptors of its methods.

    CPython's quick path for calling a C method needs the method's class to be the object's own.
    """
    if not issubclass(family, Parametric):
        raise TypeError(f"{family.__name__} does not derive from Parametric")
    for name in (*FORMULAS, "interval"):
        method = getattr(family, name)
        if not isinstance(method, MethodDescriptorType) or method is not getattr(Parametric, name):
            raise TypeError(f"{family.__name__}.{name} is not the method of Parametric")
        setattr(family, name, PyDescr_NewMethod(family, (<MethodDescriptor*>method).d_method))
    BUILT_IN.add(family)
    return family


@cython.final
cdef class Bounded(Family):
    """Bounded(low=0.0, high=1.0)

    Every distribution on [low, high]. `low` may be -inf. A finite end is at most 1e100 in size, and
    the ends are at least 1e-100 apart.

    Its divergence works on a sample, not on a mean: see `Empirical`.

    Examples
    --------
    >>> from klucb import Bounded
    >>> Bounded(1, 5)
    Bounded(low=1.0, high=5.0)
    """

    def __cinit__(self, low=0.0, high=1.0):
        self.low = as_number(low, "low", -INFINITY, HUGE_INPUT)
        self.high = as_number(high, "high", -HUGE_INPUT, HUGE_INPUT)
        if -INFINITY < self.low < -HUGE_INPUT:
            refuse("a finite low", self.low, -HUGE_INPUT, HUGE_INPUT)
        if not self.high - self.low >= TINY_INPUT:
            raise ValueError(f"low must be below high, got low={low!r} and high={high!r}")
        self.arguments = (("low", self.low), ("high", self.high))

    def interval(self, mean, count, confidence=0.95):
        """Bernoulli's interval, stretched to the ends, which must be finite.

        It knows only the mean. `Empirical.interval` uses the whole sample, and is narrower.
        """
        if self.low == -INFINITY:
            raise ValueError(f"{self} needs the whole sample: use Empirical.interval")
        mean = like(mean, within(as_doubles(mean, "mean"), "mean", self.low, self.high, True))
        width = self.high - self.low
        shares = np.divide(np.subtract(mean, self.low, dtype=float), width)
        ends = Parametric("bernoulli").interval(shares, count, confidence)
        return tuple([(1 - end) * self.low + end * self.high for end in ends])
