# What a policy with a `Discount` does at each observation.

cdef extern from *:
    const double LEAST_SCALE "1e-8"  # below it, an inflated weight times a square could overflow


@cython.final
@cython.internal
cdef class Discounter(Forgetter):
    cdef double factor

    def __cinit__(self, double factor):
        self.factor, self.fading = factor, 1 - factor

    cdef int record(
        self, Model model, Py_ssize_t arm, double reward, double weight
    ) except -1 nogil:
        cdef double exponent, factor = self.factor
        if weight != 1 and factor < 1:
            # Each of these pulls discounts those before it too: a geometric series.
            exponent = weight * log(factor)
            weight, factor = expm1(exponent) / (factor - 1), times_exp(1, exponent)
        discount(model, factor)
        return observe(model, arm, reward, weight)

    cdef Forgetter copy(self):
        return self  # it has no state


cdef inline void discount(Model model, double factor) noexcept nogil:
    """`model.decay` in constant time, by way of the table's scale. It marks no arm as changed."""
    cdef Table* table = &model.storage
    if table.scale * factor < LEAST_SCALE:
        model.decay(factor)
    else:
        table.pulls *= factor
        table.scale *= factor
        table.inflation = 1 / table.scale
