# A policy's sample, turned upside down, so that the upper K_inf answers for the lower side.
#
# A policy compresses its atoms for the upper side alone. Near the bottom, Gauss quadrature
# overstates E ln(s + x), and with it the evidence. Gauss-Radau quadrature understates it.

from libc.math cimport INFINITY
from libc.string cimport memset

from klucb.empirical.buffer cimport grow, reserve
from klucb.empirical.support cimport Support
from klucb.formulas.atoms cimport MOMENTS, TOUCHING, Summary
from klucb.formulas.elementary cimport EXPONENT_BITS, at_least, clamp, from_bits, to_bits
from klucb.formulas.quadrature cimport NODES, Matrices, Quadratures, diagonalise, recurrence
from klucb.formulas.double_double cimport multiply


cdef inline Py_ssize_t understate(
    double* heights, double* weights, Py_ssize_t n, double least
) noexcept nogil:
    """Replace n atoms by a quadrature with a node at `least`. Gives their new number."""
    cdef Quadratures gauss
    cdef Matrices jacobi
    cdef double power, pivot, mass = 0, centre = 0, radius = 0
    cdef Py_ssize_t i, k
    for i in range(n):
        mass += weights[i]
        centre += weights[i] * heights[i]
        radius = at_least(heights[i] - least, radius)
    if n < NODES or not (mass > 0 and radius > 0):
        return n
    centre /= mass
    memset(&gauss, 0, sizeof(gauss))
    gauss.least[0], gauss.most[0] = -1, 1
    for i in range(n):
        power = weights[i] / mass
        for k in range(MOMENTS):
            gauss.moments[k][0] += power
            power *= (heights[i] - centre) / radius
    recurrence(&gauss, &jacobi, 1)
    if gauss.size[0] < NODES:  # too few distinct atoms to have been compressed
        return n

    # Golub 1973: change the last diagonal entry, so that `least` is an eigenvalue.
    least = (least - centre) / radius
    pivot = jacobi.diagonal[0][0] - least
    for k in range(1, NODES - 1):
        pivot = jacobi.diagonal[k][0] - least - jacobi.beside[k - 1][0] ** 2 / pivot
    jacobi.diagonal[NODES - 1][0] = least + jacobi.beside[NODES - 2][0] ** 2 / pivot
    diagonalise(&jacobi, 1)
    for k in range(NODES):
        heights[k] = centre + radius * jacobi.diagonal[k][0]
        weights[k] = mass * jacobi.first[k][0] ** 2
    return NODES


cdef inline int reflect(
    Support* image, const Support* sample, double low, bint proven
) noexcept nogil:
    """Make `image` the sample of -x, for a finite `low`. Gives -1 when memory runs out.

    Its evidence is at most the true one if `proven`, and otherwise at least that.
    """
    cdef Py_ssize_t i, at, size = sample.atoms.size, near = 0, far = size
    image.atoms.size, image.low, image.high = 0, -INFINITY, -low
    if size >= image.atoms.capacity and reserve(&image.atoms, size + 1) < 0:
        return -1
    cdef double* heights = image.atoms.positions
    cdef double* weights = image.atoms.weights
    cdef double width = sample.high - low, squares = 0
    cdef double least = at_least(sample.summary.least - low, TOUCHING)
    cdef double most = at_least(sample.summary.most - low, TOUCHING)
    # A band at a smaller gap than this is further from the bottom than it is long, and so exact.
    cdef double edge = from_bits(to_bits(width * (2.0 / 3)) & EXPONENT_BITS)
    for i in range(size):
        if sample.atoms.positions[i] >= edge:
            at, near = near, near + 1
        else:
            at = far = far - 1
        heights[at], weights[at] = width - sample.atoms.positions[i], sample.atoms.weights[i]
    if proven:
        near = understate(heights, weights, near, least)
    for i in range(far, size):
        heights[near], weights[near] = heights[i], weights[i]
        near += 1
    for i in range(near):
        heights[i] = clamp(heights[i], least, most)
        squares += weights[i] * heights[i] * heights[i]
    grow(&image.atoms, near)
    image.summary = Summary(
        sample.summary.count, multiply(sample.summary.total, -1), squares,
        -sample.summary.most, -sample.summary.least,
    )
    return 0
