# NPTS: pull the arm with the largest Dirichlet-weighted mean, with one extra reward at the top.
#
# The Dirichlet weights of an atom's rewards add up to one gamma draw, shaped by its weight.

cdef object UNIT = Bounded()


# Gamma draws for the atoms of one arm after another, made a block at a time.
cdef struct Draws:
    double values[BLOCK]
    Py_ssize_t used
    Py_ssize_t size
    Py_ssize_t place  # where the next block starts: a place among the arms, and an atom
    Py_ssize_t atom


@cython.internal
cdef class DirichletMean(Rule):
    cdef SampleModel samples

    def __init__(self, model):
        Rule.__init__(self, model)
        if not isinstance(model, SampleModel):
            raise ValueError(f"NPTS needs the family Bounded; for {self.model.family} use Thompson")
        self.samples, self.absolute = model, True

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        cdef Draws draws
        cdef const Atoms* atoms
        cdef double mass, shortfall
        cdef Py_ssize_t i, j
        draws.used = draws.size = draws.place = draws.atom = 0
        for i in range(n):
            atoms = &self.samples.samples[arms[i]].support.atoms
            mass, shortfall = -log(uniform(stream)), 0  # the extra reward
            for j in range(atoms.size):
                if draws.used == draws.size:
                    refill(self, arms, n, &draws, stream)
                mass += draws.values[draws.used]
                shortfall += draws.values[draws.used] * (atoms.positions[j] - TOUCHING)
                draws.used += 1
            scores[i] = -shortfall / mass
        return 0


cdef void refill(
    DirichletMean self, const int* arms, Py_ssize_t n, Draws* draws, Stream* stream
) noexcept nogil:
    cdef const Atoms* atoms
    cdef Py_ssize_t j, taken
    cdef double scale = self.table.scale
    draws.used = draws.size = 0
    while draws.size < BLOCK and draws.place < n:
        atoms = &self.samples.samples[arms[draws.place]].support.atoms
        taken = min(atoms.size - draws.atom, BLOCK - draws.size)
        for j in range(taken):
            draws.values[draws.size + j] = atoms.weights[draws.atom + j] * scale
        draws.size += taken
        draws.atom += taken
        if draws.atom == atoms.size:
            draws.place, draws.atom = draws.place + 1, 0
    run_common(GAMMA, draws.size, draws.values, 1, stream)


cdef class NPTS(Policy):
    """NPTS(n_arms=0, family=Bounded(), *, prior=None, forget=None, rng=None)

    Non-parametric Thompson sampling, for any rewards with a known upper bound.

    `rank` sorts one draw for each arm.

    Examples
    --------
    >>> from klucb import NPTS, Bounded
    >>> policy = NPTS(2, Bounded(1, 5), rng=0)
    >>> policy.update_many([0, 0, 1, 1], [2, 3, 4, 5], weights=50)
    >>> policy.select()
    1

    References
    ----------
    Riou and Honda 2020.
    """

    def __init__(self, n_arms=0, family=UNIT, *, prior=None, forget=None, rng=None):
        self.setup(n_arms, family, prior, forget, rng, {})

    cdef type rule(self):
        return DirichletMean
