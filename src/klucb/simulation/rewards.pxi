# Where simulated rewards come from. A source is shared by all runs and never changes;
# a run keeps one Cursor an arm, so an arm's rewards do not depend on the other arms' pulls.

cdef enum:
    WIDEST_TABLE = 2048
    LARGEST_TABLE = 1 << 22
    FIRST_BLOCK = 256
    LARGEST_BLOCK = 1 << 14


cdef struct Cursor:
    Stream stream
    const double* coming  # rewards that are drawn, but not yet given
    Py_ssize_t left


cdef class Source:
    cdef bint gives_counts  # every reward is a small whole number, and not negative

    cdef Source for_run(self):
        """The source to draw from during one run."""
        return self

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        """The next reward, for a cursor that has none left."""
        raise NotImplementedError

    cdef int draw_ahead(
        self, Py_ssize_t arm, Cursor* cursor, double* buffer, Py_ssize_t n
    ) except -1 nogil:
        """Give such a cursor about n coming rewards: those that `draw` would give."""
        cdef Py_ssize_t i
        for i in range(n):
            buffer[i] = self.draw(arm, cursor)
        cursor.coming, cursor.left = buffer, n
        return 0


cdef inline double next_reward(Source source, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
    if cursor.left == 0:
        return source.draw(arm, cursor)
    cursor.left -= 1
    cursor.coming += 1
    return (cursor.coming - 1)[0]


@cython.final
@cython.internal
cdef class Members(Source):
    """Members of a parametric family, drawn by NumPy's samplers."""

    cdef Parametric family
    cdef cnp.ndarray means

    def __init__(self, family, means):
        self.family, self.means = family, means

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef bitgen_t bits = bit_generator(&cursor.stream)
        cdef double mean = (<double*>cnp.PyArray_DATA(self.means))[arm]
        return self.family.formulas.reward(mean, self.family.parameter, &bits)


@cython.final
@cython.internal
cdef class Coins(Source):
    """Rewards of 0 or 1."""

    cdef cnp.ndarray owner
    cdef const double* means

    def __init__(self, means):
        self.owner, self.means, self.gives_counts = means, doubles(means), True

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        return uniform(&cursor.stream) < self.means[arm]

    cdef int draw_ahead(
        self, Py_ssize_t arm, Cursor* cursor, double* buffer, Py_ssize_t n
    ) except -1 nogil:
        routines.coins(&cursor.stream, self.means[arm], buffer, n)
        cursor.coming, cursor.left = buffer, n
        return 0


@cython.final
@cython.internal
cdef class Counts(Source):
    """Small counts, drawn by inversion. tails[arm, k] is the chance of at least k."""

    cdef cnp.ndarray owner
    cdef const double* tails
    cdef Py_ssize_t width

    def __init__(self, tails):
        self.owner, self.tails, self.width = tails, doubles(tails), tails.shape[1]
        self.gives_counts = True

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef const double* tails = self.tails + arm * self.width
        cdef double u = uniform(&cursor.stream)
        cdef Py_ssize_t k = 0, step = self.width >> 1
        while step:
            k += step * (u < tails[k + step])
            step >>= 1
        return k


def from_means(Parametric family, means):
    """The quickest source for these members of a family, given as a contiguous vector."""
    if not family.traits.counts:
        return Members(family, means)
    if family.high == 1:
        return Coins(means)
    cdef double bend = family.traits.quadratic, top = means.max()
    # The width holds all but 1e-17 of the mass, by Chernoff's bound.
    cdef Py_ssize_t width = 2
    while width <= family.high and width <= WIDEST_TABLE and (
        width <= top or family.formulas.kl(width, top, family.parameter) < 40
    ):
        width *= 2
    if width > min(<Py_ssize_t>WIDEST_TABLE, 2 + LARGEST_TABLE // len(means)):
        return Members(family, means)

    # For a count with variance m + bend m^2, p(k + 1) / p(k) is the product of these factors.
    k = np.arange(width - 1)
    with np.errstate(divide="ignore"):
        odds = np.log(means) - np.log(np.maximum(1 + bend * means, 1e-300))
        steps = np.log(np.where(k < family.high, 1 + bend * k, 0) / (k + 1))
    logs = np.zeros((len(means), width))
    (odds[:, None] + steps).cumsum(axis=1, out=logs[:, 1:])
    tails = np.exp(logs - logs.max(axis=1, keepdims=True))[:, ::-1].cumsum(axis=1)[:, ::-1]
    return Counts(np.ascontiguousarray(tails / tails[:, :1]))


@cython.final
cdef class Resampled(Source):
    """Given values, drawn with replacement. An arm's are values[starts[arm]:starts[arm + 1]]."""

    cdef tuple owners
    cdef const double* values
    cdef const Py_ssize_t* starts

    def __init__(self, values, starts):
        self.owners, self.values, self.starts = (values, starts), doubles(values), integers(starts)

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        cdef Py_ssize_t start = self.starts[arm]
        return self.values[start + below(&cursor.stream, self.starts[arm + 1] - start)]


@cython.final
cdef class Blocks(Source):
    """Draws from `sample(arm, size, rng)`, in blocks that grow as an arm is pulled."""

    cdef object sample
    cdef dict blocks

    def __init__(self, sample):
        self.sample, self.blocks = sample, {}

    cdef Source for_run(self):
        return Blocks(self.sample)

    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
        self.draw_ahead(arm, cursor, NULL, 0)
        return next_reward(self, arm, cursor)

    cdef int draw_ahead(
        self, Py_ssize_t arm, Cursor* cursor, double* buffer, Py_ssize_t n
    ) except -1 nogil:
        with gil:
            n = min(8 * len(self.blocks[arm]), LARGEST_BLOCK) if cursor.coming else FIRST_BLOCK
            rng = np.random.default_rng([next_bits(&cursor.stream), next_bits(&cursor.stream)])
            # The order within a block is part of what a seed stands for.
            self.blocks[arm] = self.sample(arm, n, rng)[::-1].copy()
            cursor.coming, cursor.left = doubles(self.blocks[arm]), len(self.blocks[arm])
        return 0
