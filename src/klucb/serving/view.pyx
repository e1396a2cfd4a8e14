"""A policy whose statistics are a view of the ledger.

Rewards can run ahead of exposure in the ledger. The view clamps them; the ledger never does.
"""

cimport cython

from klucb._inputs cimport TINY_INPUT
from klucb.empirical cimport support
from klucb.empirical.support cimport Support, allocated
from klucb.formulas.variates cimport Stream
from klucb.policies.chooser cimport set_flag
from klucb.policies.statistics cimport RETIRED, record
from klucb.serving.ledger cimport CELLS, Cell, fading, first_cell


cdef Amount standing(Ledger ledger, Py_ssize_t arm, double time, list atoms) except *:
    """An item's exposure and rewards at a time.

    Under Bounded, `atoms` receives (value, weight) pairs whose weights add up to the exposure.
    The last is the value 0.
    """
    cdef const Cell* cell = first_cell(ledger, arm)
    cdef double factor = fading(ledger, time - cell.time), rewarded = 0
    cdef Amount result = Amount(factor * cell.known.count, factor * cell.known.total)
    cdef Py_ssize_t index
    if ledger.high == 0:
        return result
    for index in ledger.reward_cells.get(arm, {}).values():
        cell = &ledger.cells[index]
        factor = fading(ledger, time - cell.time)
        if cell.known.count > TINY_INPUT:
            value = min(max(cell.known.total / cell.known.count, 0.0), ledger.high)
            atoms.append((value, factor * cell.known.count))
            rewarded += factor * cell.known.count
            result.total += factor * cell.known.total
    if rewarded > result.count:
        atoms[:] = [(value, weight * (result.count / rewarded)) for value, weight in atoms]
    atoms.append((0.0, max(result.count - rewarded, 0.0)))
    return result


cdef double fill(Support* sample, list atoms) except -1:
    """Make the sample of these atoms alone. Gives their total."""
    cdef double[CELLS] values, weights
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(len(atoms)):
        values[i], weights[i] = atoms[i]
        total += values[i] * weights[i]
    support.clear(sample)
    allocated(support.add_many(sample, values, weights, len(atoms)))
    return total


@cython.final
cdef class View:
    def __cinit__(self, Ledger ledger, Policy template, double time):
        self.ledger, self.policy, self.time, self.ahead = ledger, template.blank(), time, set()

    cdef int refresh(self, Py_ssize_t arm) except -1:
        """Bring one arm up to date."""
        cdef Policy policy = self.policy
        if arm >= policy.n_arms:
            policy.grow(arm + 1)
        cdef list atoms = [] if policy.bounded else None
        cdef Amount amount = standing(self.ledger, arm, self.time, atoms)
        if amount.count < TINY_INPUT:
            amount = Amount(0, 0)
        if policy.bounded:
            amount.total = fill(&policy.samples[arm].support, atoms if amount.count else [])
            if atoms[len(atoms) - 1][1]:
                self.ahead.discard(arm)
            else:
                self.ahead.add(arm)
        policy.assign(arm, amount.count, amount.total)
        cdef bint removed = first_cell(self.ledger, arm).removed
        if removed != (policy.arms[arm].flags & RETIRED != 0):
            set_flag(policy, arm, RETIRED, removed)
        return 0

    cdef int expose(self, Py_ssize_t arm, double weight, double time) except -1:
        """The same after an impression, which under Bounded is usually just one more zero."""
        if self.policy.bounded and arm not in self.ahead:
            return record(self.policy, arm, 0, weight * fading(self.ledger, self.time - time))
        return self.refresh(arm)

    cdef int settle(self) except -1 nogil:
        """Do now the work that the next selection would otherwise have to."""
        cdef Stream stream = self.policy.stream
        if self.policy.by_index and not self.policy.calls_python:
            if self.policy.n_arms > self.policy.out_of_play:
                self.policy.choose_any()
        self.policy.stream = stream
        return 0
