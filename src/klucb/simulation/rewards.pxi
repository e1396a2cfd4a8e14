# Where simulated rewards come from. A run keeps one Stream an arm, so an arm's rewards do not
# depend on the other arms' pulls.

cdef enum:
    WIDEST_TABLE = 2048
    LARGEST_TABLE = 1 << 22
    FIRST_BLOCK = 256
    LARGEST_BLOCK = 1 << 14


cdef class Source:
    cdef Source for_run(self):
        """The source to draw from during one run. One that never changes is shared by all."""
        return self

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        """Draw the arm's next rewards, which are the same however many are drawn at a time.

        Gives how many: n, or fewer at the end of one of the `Blocks`.
        """
        raise NotImplementedError


@cython.final
@cython.internal
cdef class Members(Source):
    """Members of a parametric family, drawn by NumPy's samplers."""

    cdef Parametric family
    cdef cnp.ndarray means

    def __init__(self, family, means):
        self.family, self.means = family, means

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        cdef Words words
        cdef bitgen_t bits = bit_generator(stream, &words)
        cdef double mean = (<double*>cnp.PyArray_DATA(self.means))[arm]
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.family.formulas.reward(mean, self.family.parameter, &bits)
        return n


@cython.final
@cython.internal
cdef class Coins(Source):
    """Rewards of 0 or 1."""

    cdef cnp.ndarray owner
    cdef const double* means

    def __init__(self, means):
        self.owner, self.means = means, doubles(means)

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        if n == 1:
            out[0] = uniform(stream) < self.means[arm]
        else:
            routines.coins(stream, self.means[arm], out, n)
        return n


@cython.final
@cython.internal
cdef class Counts(Source):
    """Small counts, drawn by inversion. tails[arm, k] is the chance of at least k."""

    cdef cnp.ndarray owner
    cdef const double* tails
    cdef Py_ssize_t width

    def __init__(self, tails):
        self.owner, self.tails, self.width = tails, doubles(tails), tails.shape[1]

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        cdef const double* tails = self.tails + arm * self.width
        cdef Py_ssize_t i, k, step
        cdef double u
        for i in range(n):
            u, k, step = uniform(stream), 0, self.width >> 1
            while step:
                k += step * (u < tails[k + step])
                step >>= 1
            out[i] = k
        return n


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

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        cdef Py_ssize_t i, start = self.starts[arm], size = self.starts[arm + 1] - start
        for i in range(n):
            out[i] = self.values[start + below(stream, size)]
        return n


cdef struct Sampled:
    const double* values
    int left  # they are given last first, which is part of what a seed stands for


@cython.final
cdef class Blocks(Source):
    """Draws from `sample(arm, size, rng)`, in blocks that grow as an arm is pulled."""

    cdef object sample
    cdef dict owners
    cdef Sampled* blocks

    def __init__(self, sample):
        self.sample, self.owners = sample, {}

    def __dealloc__(self):
        release(self.blocks)

    cdef Source for_run(self):
        return Blocks(self.sample)

    cdef int draw(self, Py_ssize_t arm, Stream* stream, double* out, int n) except -1 nogil:
        extend(&self.blocks, arm + 1)
        cdef Sampled* block = &self.blocks[arm]
        cdef Py_ssize_t i
        if block.left == 0:
            self.refill(arm, stream)
        n = min(n, block.left)
        for i in range(n):
            block.left -= 1
            out[i] = block.values[block.left]
        return n

    cdef int refill(self, Py_ssize_t arm, Stream* stream) except -1 with gil:
        size = min(8 * len(self.owners[arm]), LARGEST_BLOCK) if arm in self.owners else FIRST_BLOCK
        rng = np.random.default_rng([next_bits(stream), next_bits(stream)])
        self.owners[arm] = values = self.sample(arm, size, rng).copy()
        self.blocks[arm] = Sampled(doubles(values), <int>len(values))
        return 0
