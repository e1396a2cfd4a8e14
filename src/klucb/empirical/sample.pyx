"""The public sample."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN

from klucb._input.native cimport (
    HUGE_INPUT, as_doubles, as_number, as_vector, doubles, is_number, like, line_up, new_vector,
    within,
)
from klucb._core cimport Bounded, greatest_reward, least_reward
from klucb.empirical cimport support
from klucb.empirical.buffer cimport reserve
from klucb.empirical.support cimport Support, allocated
from klucb.formulas.atoms cimport lies_within
from klucb.formulas.regrets cimport beta_level
from klucb.formulas.double_double cimport rounded
from klucb.inference.confidence cimport log_inverse_alpha_of

import numpy as np

cnp.import_array()

cdef enum:
    CHEAP_TO_SOLVE = 1024  # a first batch this small costs less to solve on than to compress
    LONG_JOB = 1 << 15  # values, during which other threads should run
    STRETCH = 1 << 25  # values added between two looks for Ctrl-C
    QUESTIONS = 1 << 12  # answered between two looks
    NO_ROOT = -1  # no warm start: an answer then depends on the sample alone, to the last bit

cdef enum Question:
    LOWER = -1
    KINF = 0
    UPPER = 1

cdef Bounded UNIT = Bounded()


cdef inline double end_at(const Support* sample, double side, double d) noexcept nogil:
    cdef double root = NO_ROOT
    return support.end_of(sample, side, support.bound(sample, side, d, &root))


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Empirical:
    """Empirical(values=(), weights=None, *, family=Bounded())

    A weighted sample on an interval, with K_inf and the empirical KL-UCB bounds.

    Values are compressed as they arrive, without changing any answer, so time and memory
    do not grow with their number. Every method is safe to call from several threads.

    Values lie between the ends of `family`, a `Bounded`, and weights are from 0 to 1e100. The
    argument of `kinf`, `upper` and `lower` may be an array. For an empty sample, `kinf` is 0 and
    the bounds are the family's ends.

    Examples
    --------
    >>> from klucb import Bounded, Empirical
    >>> stars = Empirical([5, 4, 4, 2, 5], family=Bounded(1, 5))
    >>> stars.mean, round(stars.upper(0.2), 4), round(stars.kinf(4.5), 4)
    (4.0, 4.5591, 0.1506)

    References
    ----------
    Honda and Takemura 2010; Cappé, Garivier, Maillard, Munos and Stoltz 2013.
    """

    cdef Support support
    cdef readonly Bounded family

    def __cinit__(self, values=(), weights=None, *, family=UNIT):
        if not isinstance(family, Bounded):
            raise TypeError(f"family must be a Bounded, got {family!r}")
        self.family = family
        self.support = support.empty(self.family.low, self.family.high)
        self.extend(values, weights)

    def __dealloc__(self):
        support.clear(&self.support)

    cdef int extend(self, values, weights) except -1:
        cdef double low = least_reward(self.family), high = greatest_reward(self.family)
        cdef double value, weight
        if not cnp.PyArray_CheckExact(values) and is_number(values):
            weight = 1 if weights is None else as_number(weights, "weight", 0, HUGE_INPUT)
            if weight == 0 and values != values:
                return 0
            value = as_number(values, "value", low, high)
            with cython.critical_section(self):
                return allocated(support.add_one(&self.support, value, weight))

        rows = line_up(("values", "weights"), (values, weights))
        cdef Py_ssize_t n = rows.size
        if n >= LONG_JOB:
            return self.extend_without_the_gil(rows, rows.unchecked(0), low, high)
        cdef cnp.ndarray masses = rows.weights(1)
        cdef cnp.ndarray batch = rows.numbers(0, "value", low, high, masses)
        with cython.critical_section(self):
            if self.support.atoms.capacity == 0 and 0 < n <= CHEAP_TO_SOLVE:
                allocated(reserve(&self.support.atoms, n))
            return allocated(support.add_many(
                &self.support, doubles(batch), NULL if masses is None else doubles(masses), n
            ))

    cdef int extend_without_the_gil(
        self, rows, cnp.ndarray batch, double low, double high
    ) except -1:
        cdef cnp.ndarray masses = rows.weights(1)
        if masses is not None:  # the summary does not see a weightless value
            batch = rows.checked(batch, "value", low, high, masses)
        cdef Support more = support.empty(self.family.low, self.family.high)
        cdef const double* values
        cdef const double* weights
        cdef Py_ssize_t start, size = rows.size
        cdef int status
        try:
            for start in range(0, size, STRETCH):
                values = doubles(batch) + start
                weights = NULL if masses is None else doubles(masses) + start
                with nogil:
                    status = support.add_many(&more, values, weights, min(size - start, STRETCH))
                allocated(status)
                PyErr_CheckSignals()
            # The summary can vouch for the values, which saves a pass.
            if not lies_within(&more.summary, low, high):
                if (inside := rows.checked(batch, "value", low, high)) is not batch:
                    return self.extend_without_the_gil(rows, inside, low, high)
            with cython.critical_section(self):
                return allocated(support.merge(&self.support, &more))
        finally:
            support.clear(&more)

    def add(self, values, weights=None):
        """Add one value or many. If any is bad, none is added.

        Masked rows are left out, as is a NaN whose weight is 0.
        """
        self.extend(values, weights)

    def merge(self, Empirical other not None):
        """Add all the values of another sample on the same interval."""
        if other.family != self.family:
            raise ValueError(f"cannot merge a sample of {other.family} into one of {self.family}")
        with cython.critical_section(self, other):
            allocated(support.merge(&self.support, &other.support))

    cdef double answer(self, Question question, double x) noexcept:
        cdef double root = NO_ROOT
        if x != x:
            return NAN
        with cython.critical_section(self):
            if question == KINF:
                return support.kinf(&self.support, x, &root)
            return end_at(&self.support, <int>question, x)

    cdef object ask(self, Question question, x, const char* name, double low):
        if isinstance(x, float) or is_number(x):
            return self.answer(question, as_number(x, name, low, INFINITY, True))
        cdef cnp.ndarray result = np.array(as_doubles(x, name.decode()), order="C")
        cdef Py_ssize_t i
        result = within(result, name.decode(), low, INFINITY, True)
        for i in range(cnp.PyArray_SIZE(result)):
            doubles(result)[i] = self.answer(question, doubles(result)[i])
            if i % QUESTIONS == QUESTIONS - 1:
                PyErr_CheckSignals()
        return like(x, result)

    def kinf(self, mu):
        """The least divergence from the sample to a distribution with a mean of at least mu.

        It is 0 up to the sample's mean, and inf from the family's `high` on.
        """
        return self.ask(KINF, mu, "mu", -INFINITY)

    def upper(self, d):
        """The empirical KL-UCB index: the largest mu with kinf(mu) <= d."""
        return self.ask(UPPER, d, "d", 0)

    def lower(self, d):
        """The smallest mean of a distribution within divergence d of the sample.

        If the family's `low` is -inf, that is -inf for every d above 0.
        """
        return self.ask(LOWER, d, "d", 0)

    def interval(self, confidence=0.95):
        """(lower, upper): where the mean of the values' distribution lies.

        With chance `confidence` it lies there at every moment at once, however often one looks.
        """
        cdef double count, level, log_inverse_alpha = log_inverse_alpha_of(confidence)
        with cython.critical_section(self):
            count = rounded(self.support.summary.count)
            level = beta_level(count, count, log_inverse_alpha)
            return end_at(&self.support, -1, level), end_at(&self.support, 1, level)

    @property
    def mean(self):
        """The weighted mean; NaN for an empty sample."""
        with cython.critical_section(self):
            return support.mean(&self.support)

    @property
    def count(self):
        """The total weight."""
        with cython.critical_section(self):
            return rounded(self.support.summary.count)

    def __repr__(self):
        return f"<Empirical of {self.family}: count={self.count:g}, mean={self.mean:g}>"

    def __sizeof__(self):
        return type(self).__basicsize__ + 2 * self.support.atoms.capacity * sizeof(double)

    def __reduce__(self):
        cdef Support snapshot
        with cython.critical_section(self):
            allocated(support.copy(&snapshot, &self.support))
        try:
            numbers = new_vector(support.packed_size(&snapshot), cnp.NPY_DOUBLE)
            support.pack(&snapshot, doubles(numbers))
        finally:
            support.clear(&snapshot)
        return restore, (self.family, numbers.astype("<f8").tobytes())


def restore(family, data):
    """Unpickle a sample."""
    cdef Empirical sample = Empirical(family=family)
    support.unpack(&sample.support, as_vector(np.frombuffer(data, "<f8"), "data"), 0)
    return sample
