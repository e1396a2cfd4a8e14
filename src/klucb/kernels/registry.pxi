# The contents of a kernel module. A parametric family is registered here.

from cpython.bytes cimport PyBytes_FromStringAndSize

from klucb.formulas cimport bernoulli, binomial, gamma, gaussian, kinf, negative_binomial, poisson
from klucb.kernels.interface cimport Compiled, Loop, Routines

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


cdef bytes compiled(Formulas formulas, Loop loop):
    cdef Compiled entry = Compiled(formulas, loop)
    return PyBytes_FromStringAndSize(<char*>&entry, sizeof(entry))


cdef Routines routines = Routines(
    common_loop, all_within, locate, classify, shrink, kinf.kinf, kinf.bound
)

# dispatch.pyx reads these back into structs.
ROUTINES = PyBytes_FromStringAndSize(<char*>&routines, sizeof(routines))
FAMILIES = {
    "bernoulli": compiled(bernoulli.formulas(), bernoulli_loop),
    "binomial": compiled(binomial.formulas(), binomial_loop),
    "gamma": compiled(gamma.formulas(), gamma_loop),
    "gaussian": compiled(gaussian.formulas(), gaussian_loop),
    "negative_binomial": compiled(negative_binomial.formulas(), negative_binomial_loop),
    "poisson": compiled(poisson.formulas(), poisson_loop),
}
