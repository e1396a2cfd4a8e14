"""Where a simulated arm's rewards come from."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t
from numpy.random cimport bitgen_t

from klucb._core cimport Family, Parametric, greatest_reward, least_reward
from klucb._inputs cimport doubles
from klucb.formulas.variates cimport below, next_bits, uniform

import numpy as np

from klucb._inputs import checked_vector

cnp.import_array()

cdef enum:
    WIDEST_TABLE = 2048
    LARGEST_TABLE = 1 << 22
    FIRST_BLOCK = 256
    LARGEST_BLOCK = 1 << 14


def checked(values, str name, Family family):
    """A read-only copy of values that the family can take."""
    array = checked_vector(values, name, least_reward(family), greatest_reward(family)).copy()
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    array.flags.writeable = False
    return array


cdef class Source:
    cdef Source for_run(self):
        """The source to draw from during one run."""
        return self

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        raise NotImplementedError


cdef uint64_t stream_uint64(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream)


cdef uint32_t stream_uint32(void* stream) noexcept nogil:
    return next_bits(<Stream*>stream) >> 32


cdef double stream_double(void* stream) noexcept nogil:
    return uniform(<Stream*>stream)


@cython.final
cdef class Members(Source):
    """Members of a parametric family, drawn by NumPy's samplers."""

    cdef Parametric family
    cdef const double[::1] means

    def __init__(self, family, means):
        self.family, self.means = family, means

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef bitgen_t bits
        bits.state, bits.next_double = &cursor.stream, stream_double
        bits.next_uint64, bits.next_uint32 = stream_uint64, stream_uint32
        return self.family.formulas.reward(self.means[arm], self.family.parameter, &bits)


@cython.final
cdef class Counts(Source):
    """Small counts, drawn by inversion. tails[arm, k] is the chance of at least k."""

    cdef const double[:, ::1] tails

    def __init__(self, tails):
        self.tails = tails

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef const double* tails = &self.tails[arm, 0]
        cdef double u = uniform(&cursor.stream)
        cdef Py_ssize_t k = 0, step = self.tails.shape[1] >> 1
        while step:
            k += step * (u < tails[k + step])
            step >>= 1
        return k


def from_means(Parametric family, means):
    """The quickest source for these members of a family."""
    cdef double bend = family.traits.quadratic
    top = means.max()
    # The width holds all but 1e-17 of the mass, by Chernoff's bound.
    width = 2
    while width <= family.high and width <= WIDEST_TABLE and (
        width <= top or family.kl(width, top) < 40
    ):
        width *= 2
    if not family.traits.counts or width > min(WIDEST_TABLE, 2 + LARGEST_TABLE // len(means)):
        return Members(family, means)

    # For a count with variance m + bend m^2, p(k + 1) / p(k) is the product of these factors.
    k = np.arange(width - 1)
    with np.errstate(divide="ignore"):
        odds = np.log(means) - np.log(np.maximum(1 + bend * means, 1e-300))
        steps = np.log(np.where(k < family.high, 1 + bend * k, 0) / (k + 1))
    logs = np.cumsum(np.pad(odds[:, None] + steps, [(0, 0), (1, 0)]), axis=1)
    tails = np.cumsum(np.exp(logs - logs.max(axis=1, keepdims=True))[:, ::-1], axis=1)[:, ::-1]
    return Counts(np.ascontiguousarray(tails / tails[:, :1]))


@cython.final
cdef class Samples(Source):
    """Given values, drawn with replacement."""

    cdef const double[::1] values
    cdef const Py_ssize_t[::1] starts

    def __init__(self, samples):
        self.values = np.concatenate(samples)
        self.starts = np.cumsum([0, *map(len, samples)], dtype=np.intp)

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef Py_ssize_t start = self.starts[arm]
        return self.values[start + below(&cursor.stream, self.starts[arm + 1] - start)]


@cython.final
cdef class Distributions(Source):
    """scipy.stats distributions, drawn in blocks that grow as an arm is pulled."""

    cdef object distributions
    cdef Family family
    cdef dict blocks

    def __init__(self, distributions, family):
        self.distributions, self.family, self.blocks = distributions, family, {}

    cdef Source for_run(self):
        return Distributions(self.distributions, self.family)

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        if cursor.left == 0:
            with gil:
                self.refill(arm, cursor)
        cursor.left -= 1
        return cursor.block[cursor.left]

    cdef int refill(self, Py_ssize_t arm, Cursor* cursor) except -1:
        size = min(8 * len(self.blocks[arm]), LARGEST_BLOCK) if cursor.block else FIRST_BLOCK
        rng = np.random.default_rng([next_bits(&cursor.stream), next_bits(&cursor.stream)])
        draws = self.distributions[arm].rvs(size=size, random_state=rng)
        self.blocks[arm] = block = checked(draws, f"a reward of arm {arm}", self.family)
        cursor.block, cursor.left = doubles(block), len(block)
        return 0
