"""The items of one request, a row each: their evidence, their pooled indices, and the best."""

cimport cython
from libc.math cimport INFINITY
from libc.stdlib cimport free

from klucb._core cimport Parametric
from klucb.arms.table cimport resized
from klucb.formulas.elementary cimport at_most
from klucb.kernels.interface cimport UPPER, Batch, operand
from klucb.policies.pooled cimport crowding_of, pooled_delta
from klucb.serving.ledger.cells cimport Ledger
from klucb.serving.ledger.records cimport Amount
from klucb.serving.ledger.totals cimport find_cell
from klucb.serving.ranking.catalogue cimport amount_at, present
from klucb.serving.ranking.tree cimport key_of, lay_out, mend, winners

from klucb.families import Bernoulli, Poisson

cdef Parametric BERNOULLI = Bernoulli(), POISSON = Poisson()


@cython.final
cdef class Rows:
    def __cinit__(self, Catalogue catalogue not None):
        self.catalogue = catalogue

    def __dealloc__(self):
        free(self.scores)
        free(self.tree.keys)

    cdef int start(self, Py_ssize_t most) except -1:
        """Have no rows, and room for this many."""
        cdef Py_ssize_t arm, size = most + 1
        if size > self.capacity:
            self.scores = <double*>resized(self.scores, 6 * size * sizeof(double))
            self.counts, self.totals = self.scores + size, self.scores + 2 * size
            self.indices, self.keys = self.scores + 3 * size, <uint64_t*>(self.scores + 4 * size)
            self.arms, self.capacity = <Py_ssize_t*>(self.scores + 5 * size), size
        self.n, self.stamp = 0, self.stamp + 1
        if self.stamp == 0:
            for arm in range(self.catalogue.capacity):
                self.catalogue.listings[arm].stamp = 0
            self.stamp = 1
        return 0

    cdef int take(self, const Py_ssize_t* candidates, const double* scores, Py_ssize_t n) except -1:
        """Have a row for each candidate, or with NULL for each eligible item."""
        cdef Py_ssize_t i
        if candidates == NULL:
            self.start(self.catalogue.size)
            for i in range(self.catalogue.size):
                append(self, self.catalogue.roster[i], 1)
        else:
            self.start(n)
            for i in range(n):
                append(self, candidates[i], 1 if scores == NULL else scores[i])
        return 0

    cdef double read(self, int number) noexcept:
        """Give each row the amount of its item's cell 0 or SCORED. Gives the sum of the counts."""
        cdef Catalogue catalogue = self.catalogue
        cdef Ledger ledger = catalogue.ledger
        cdef double scale = present(ledger), count = 0
        cdef Amount amount
        cdef Py_ssize_t i
        for i in range(self.n):
            amount = amount_at(catalogue, find_cell(ledger, self.arms[i], 0, number), scale)
            self.counts[i], self.totals[i] = amount.count, amount.total
            count += amount.count
        return count

    cdef void add_prior(self, const Belief* belief) noexcept:
        cdef double count = belief.weight, total = belief.weight * belief.mean
        cdef Py_ssize_t i
        for i in range(self.n):
            self.counts[i] += count
            self.totals[i] += total

    cdef void compute_indices(self, bint binary, double t, double n_arms) noexcept:
        """PooledKLUCB's index of each row, whose count and total include a prior."""
        cdef Parametric family = BERNOULLI if binary else POISSON
        cdef double crowding = crowding_of(n_arms), high = 1 if binary else INFINITY
        cdef double* means = <double*>self.keys
        cdef double* levels = self.indices
        cdef const double* counts = self.counts
        cdef const double* totals = self.totals
        cdef double inverse
        cdef Py_ssize_t i
        for i in range(self.n):  # this loop vectorises
            inverse = 1 / counts[i]
            levels[i] = pooled_delta(t, counts[i], crowding) * inverse
            means[i] = at_most(totals[i] * inverse, high)
        if self.n == 1:
            levels[0] = family.formulas.upper(means[0], levels[0], family.parameter)
            return
        cdef Batch batch = Batch(
            UPPER, self.n, operand(means, 8), operand(levels, 8), operand(&family.parameter, 0),
            <char*>levels, 8, NULL,
        )
        family.loop(&batch)

    cdef Py_ssize_t best(self, Py_ssize_t k, Py_ssize_t* arms) except -1:
        """Up to k arms, by their score times their index."""
        cdef Py_ssize_t i
        lay_out(&self.tree, self.n)
        for i in range(self.n):
            self.tree.keys[i] = key_of(self.scores[i] * self.indices[i], &self.catalogue.stream)
        mend(&self.tree, 0, self.n)
        k = winners(&self.tree, k, arms, self.keys)
        for i in range(k):
            arms[i] = self.arms[arms[i]]
        return k
