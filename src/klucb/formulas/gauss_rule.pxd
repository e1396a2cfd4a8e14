# The Gauss rule of a distribution: up to 8 weighted nodes that share its first 16 moments.

from libc.math cimport copysign, fabs, sqrt

from klucb.formulas.atoms cimport MOMENTS

cdef enum:
    NODES = MOMENTS // 2


cdef inline int recurrence(
    const double* moments, double least, double most, double* diagonal, double* beside
) noexcept nogil:
    """The Jacobi matrix, by Chebyshev's algorithm on moments about the mean. Gives its size.

    It stops once a polynomial's norm is lost in rounding. That norm also bounds the error of
    the shorter rule, so clustered atoms lose nothing. No node belongs outside [least, most].
    """
    cdef double[MOMENTS] older, old, new
    cdef double noise = 4e-15
    cdef double beta = 0
    cdef int k, i
    for i in range(MOMENTS):
        older[i], old[i] = 0, moments[i]
    diagonal[0] = moments[1] / moments[0]
    for k in range(1, NODES):
        for i in range(k, MOMENTS - k):
            new[i] = old[i + 1] - diagonal[k - 1] * old[i] - beta * older[i]
        noise *= 6
        diagonal[k] = new[k + 1] / new[k] - old[k] / old[k - 1]
        if not (new[k] > noise * moments[2 * k] and least <= diagonal[k] <= most):
            return k
        beta = new[k] / old[k - 1]
        beside[k - 1] = sqrt(beta)
        for i in range(k, MOMENTS - k):
            older[i], old[i] = old[i], new[i]
    return NODES


cdef inline void diagonalise(
    int n, double* diagonal, double* beside, double* first
) noexcept nogil:
    """Implicit QR steps with Wilkinson's shift on a symmetric tridiagonal matrix.

    The diagonal becomes the eigenvalues, and `first` the eigenvectors' first components.
    """
    cdef double half, x, bulge, norm, c, s, mixed, moved
    cdef int i, last = n - 1
    for i in range(n):
        first[i] = i == 0
    for _ in range(30 * n):
        while last > 0 and fabs(beside[last - 1]) <= 1e-16 * (
            fabs(diagonal[last]) + fabs(diagonal[last - 1])
        ):
            last -= 1
        if last == 0:
            return
        half = 0.5 * (diagonal[last - 1] - diagonal[last])
        x = beside[last - 1] * beside[last - 1]
        x = diagonal[0] - diagonal[last] + x / (half + copysign(sqrt(half * half + x), half))
        bulge = beside[0]
        for i in range(last):
            norm = x * x + bulge * bulge
            c, s = (x / sqrt(norm), bulge / sqrt(norm)) if norm > 1e-290 else (1.0, 0.0)
            if i > 0:
                beside[i - 1] = c * x + s * bulge
            mixed = s * (diagonal[i + 1] - diagonal[i]) + 2 * c * beside[i]
            moved = s * mixed
            diagonal[i] += moved
            diagonal[i + 1] -= moved
            x = beside[i] = c * mixed - beside[i]
            if i + 1 < last:
                bulge = s * beside[i + 1]
                beside[i + 1] *= c
            first[i], first[i + 1] = (
                c * first[i] + s * first[i + 1], c * first[i + 1] - s * first[i]
            )


cdef inline int gauss_rule(
    const double* moments, double least, double most, double* nodes, double* weights
) noexcept nogil:
    """Golub and Welsch's method. Gives the number of nodes."""
    cdef double[NODES] beside
    cdef int i, n = recurrence(moments, least, most, nodes, beside)
    diagonalise(n, nodes, beside, weights)
    for i in range(n):
        weights[i] *= weights[i] * moments[0]
    return n
