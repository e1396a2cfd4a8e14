# The contents of a kernel module. A parametric family is registered here.

from cpython.pycapsule cimport PyCapsule_New

from klucb.formulas cimport bernoulli, binomial, gamma, gaussian, kinf, negative_binomial, poisson
from klucb.formulas.betting cimport least_mean
from klucb.kernels.interface cimport Compiled, Routines

include "elementwise.pxi"
include "compression.pxi"
include "reductions.pxi"


cdef bint bernoulli_loop(const Batch* batch) noexcept nogil:
    return family_loop(bernoulli.formulas(), batch)


cdef bint binomial_loop(const Batch* batch) noexcept nogil:
    return family_loop(binomial.formulas(), batch)


cdef bint gamma_loop(const Batch* batch) noexcept nogil:
    return family_loop(gamma.formulas(), batch)


cdef bint gaussian_loop(const Batch* batch) noexcept nogil:
    return family_loop(gaussian.formulas(), batch)


cdef bint negative_binomial_loop(const Batch* batch) noexcept nogil:
    return family_loop(negative_binomial.formulas(), batch)


cdef bint poisson_loop(const Batch* batch) noexcept nogil:
    return family_loop(poisson.formulas(), batch)


cdef Routines routines = Routines(
    common_loop, all_within, coins, locate, classify, shrink, kinf.kinf, kinf.bound, least_mean
)
cdef Compiled BERNOULLI = Compiled(bernoulli.formulas(), bernoulli_loop)
cdef Compiled BINOMIAL = Compiled(binomial.formulas(), binomial_loop)
cdef Compiled GAMMA = Compiled(gamma.formulas(), gamma_loop)
cdef Compiled GAUSSIAN = Compiled(gaussian.formulas(), gaussian_loop)
cdef Compiled NEGATIVE_BINOMIAL = Compiled(negative_binomial.formulas(), negative_binomial_loop)
cdef Compiled POISSON = Compiled(poisson.formulas(), poisson_loop)


cdef object capsule(Compiled* family):
    return PyCapsule_New(family, "klucb.Compiled", NULL)


ROUTINES = PyCapsule_New(&routines, "klucb.Routines", NULL)
FAMILIES = {
    "bernoulli": capsule(&BERNOULLI),
    "binomial": capsule(&BINOMIAL),
    "gamma": capsule(&GAMMA),
    "gaussian": capsule(&GAUSSIAN),
    "negative_binomial": capsule(&NEGATIVE_BINOMIAL),
    "poisson": capsule(&POISSON),
}
