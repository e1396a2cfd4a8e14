"""One worker's copy of the ledger, and the changes that it has yet to send.

The ledger only adds, so changes commute. Each cell fades on its own, when it is next touched.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport free

from klucb.formulas.elementary cimport to_bits
from klucb.policies.statistics cimport resized

from collections import deque

from klucb.serving.items import cell_name, spell

cdef enum:
    WAITING_CLAIMS = 10000  # beyond this many, an expired token's reward waits without its token


cdef inline void grow(Amount* amount, Amount more, double factor) noexcept:
    amount.count += factor * more.count
    amount.total += factor * more.total


cdef inline double align(Ledger self, Cell* cell, double time) noexcept:
    """Fade the cell up to a time. Gives the factor for an amount of that time."""
    cdef double factor
    if time <= cell.time:
        return fading(self, cell.time - time)
    factor, cell.time = fading(self, time - cell.time), time
    if factor != 1:
        cell.known = Amount(factor * cell.known.count, factor * cell.known.total)
        cell.unsent = Amount(factor * cell.unsent.count, factor * cell.unsent.total)
        cell.claimed = Amount(factor * cell.claimed.count, factor * cell.claimed.total)
    return 1


cdef inline int note(Ledger self, Py_ssize_t index) except -1:
    if self.shared and not self.cells[index].listed:
        self.changed.append(index)
        self.cells[index].listed = True
    return 0


cdef Py_ssize_t new_cell(Ledger self, Py_ssize_t arm, int number) except -1:
    cdef Py_ssize_t capacity = 2 * self.capacity + 16
    if self.n_cells == self.capacity:
        self.cells = <Cell*>resized(self.cells, capacity * sizeof(Cell))
        self.first_cells = <int*>resized(self.first_cells, capacity * sizeof(int))
        self.capacity = capacity
    cdef Amount nothing = Amount(0, 0)
    self.cells[self.n_cells] = Cell(0, nothing, nothing, nothing, <int>arm, number, False, False)
    self.n_cells += 1
    return self.n_cells - 1


@cython.final
cdef class Ledger:
    def __cinit__(self, half_life, double high, bint shared):
        self.rate, self.high, self.shared = 1 / half_life if half_life else 0, high, shared
        self.arms, self.reward_cells, self.statuses = {}, {}, {}
        self.items, self.spellings, self.changed = [], [], []
        self.claims = deque()

    def __dealloc__(self):
        free(self.cells)
        free(self.first_cells)

    cdef Py_ssize_t arm_of(self, object item) except -1:
        """A new item gets an arm here, but is not yet noted for the store."""
        arm = self.arms.get(item)
        if arm is None:
            arm, spelling = len(self.items), spell(item).encode()
            index = new_cell(self, arm, 0)
            self.first_cells[<Py_ssize_t>arm] = <int>index
            self.spellings.append(spelling)
            self.items.append(item)
            self.arms[item] = arm
        return arm

    cdef Py_ssize_t cell_of(self, Py_ssize_t arm, int number) except -1:
        if number == 0:
            return self.first_cells[arm]
        cdef dict cells = self.reward_cells.setdefault(arm, {})
        if number not in cells:
            cells[number] = new_cell(self, arm, number)
        return cells[number]

    cdef int number_of(self, double value) noexcept:
        """The cell for a reward: 16 to each halving of its distance to the nearer end."""
        if self.high == 0 or value == 0:
            return 0
        cdef double distance = max(min(value, self.high - value) / self.high, 2.0 ** -20)
        cdef int step = <int>((to_bits(distance) - to_bits(2.0 ** -20)) >> 48)
        return 1 + step if value <= self.high - value else CELLS - 1 - step

    cdef str name_of(self, Py_ssize_t arm, int number):
        return cell_name(self.spellings[arm].decode(), number)

    cdef int add(self, Py_ssize_t index, Amount amount, double time) except -1:
        cdef Cell* cell = &self.cells[index]
        cdef double factor = align(self, cell, time)
        grow(&cell.known, amount, factor)
        grow(&cell.unsent, amount, factor)
        return note(self, index)

    cdef int claim(
        self, Py_ssize_t arm, double value, double time, str token, double window
    ) except -1:
        """Add a reward that the store is to count only if its token is new there."""
        cdef int number = self.number_of(value)
        cdef Py_ssize_t index = self.cell_of(arm, number)
        cdef Amount amount = Amount(number > 0, value)
        if not self.shared:
            return self.add(index, amount, time)
        cdef Cell* cell = &self.cells[index]
        cdef double factor = align(self, cell, time)
        grow(&cell.known, amount, factor)
        grow(&cell.claimed, amount, factor)
        note(self, index)
        self.claims.append((arm, number, amount.count, value, time, token, window))

        while len(self.claims) > WAITING_CLAIMS and self.claims[0][4] < time - window:
            arm, number, amount.count, amount.total, then, _, _ = self.claims.popleft()
            cell = &self.cells[self.cell_of(arm, number)]
            factor = align(self, cell, then)
            grow(&cell.claimed, amount, -factor)
            grow(&cell.unsent, amount, factor)
        return 0

    cdef int set_status(self, Py_ssize_t arm, Status status) except -1:
        first_cell(self, arm).removed = status == REMOVED
        if self.shared:
            self.statuses[arm] = <int>status
        return note(self, self.first_cells[arm])

    cdef tuple take(self):
        """Hand over all that is unsent, for `entries`, in one quick step."""
        cdef bytes snapshot = PyBytes_FromStringAndSize(NULL, len(self.changed) * sizeof(Cell))
        cdef Cell* copies = <Cell*>PyBytes_AS_STRING(snapshot)
        cdef Py_ssize_t i
        taken = snapshot, self.statuses, self.claims
        for i in range(len(self.changed)):
            copies[i] = self.cells[<Py_ssize_t>self.changed[i]]
        self.drop_unsent()
        return taken

    cdef int drop_unsent(self) except -1:
        cdef Py_ssize_t index
        for index in self.changed:
            self.cells[index].unsent = self.cells[index].claimed = Amount(0, 0)
            self.cells[index].listed = False
        self.changed.clear()
        self.statuses, self.claims = {}, deque()
        return 0

    cdef Py_ssize_t accept(self, list row) except -1:
        """Take the store's word for a cell, and add what is still unsent. Gives the cell."""
        (item, number), (count, total, time, status) = row
        if not 0 <= number < CELLS:
            raise ValueError(f"the store holds an impossible cell, {row[0]}")
        cdef Py_ssize_t arm = self.arm_of(item)
        cdef Py_ssize_t index = self.cell_of(arm, number)
        cdef Cell* cell = &self.cells[index]
        cdef double factor = align(self, cell, time)
        cell.known = cell.unsent
        grow(&cell.known, cell.claimed, 1)
        grow(&cell.known, Amount(count, total), factor)
        if number == 0 and arm not in self.statuses:
            if status == UNSTATED and cell.removed:  # the store has lost the removal
                self.set_status(arm, REMOVED)
            else:
                cell.removed = status == REMOVED
        return index

    cdef int start_over(self, Py_ssize_t index) except -1:
        """Handle a cell that the store does not have: tell it of the item, not of the past."""
        cdef Cell* cell = &self.cells[index]
        self.accept([[self.items[cell.arm], cell.number], [0, 0, cell.time, <int>UNSTATED]])
        return note(self, index) if cell.number == 0 else 0


def entries(Ledger ledger, bytes snapshot, dict statuses, claims):
    """The store's entries for what `take` handed over. It needs no lock."""
    cdef Cell cell
    cdef Py_ssize_t i
    for i in range(len(snapshot) // <Py_ssize_t>sizeof(Cell)):
        cell = (<Cell*>PyBytes_AS_STRING(snapshot))[i]
        status = statuses.get(cell.arm, 0) if cell.number == 0 else 0
        name = ledger.name_of(cell.arm, cell.number)
        yield name, cell.unsent.count, cell.unsent.total, cell.time, status, "", 0
    for arm, number, count, total, time, token, window in claims:
        yield ledger.name_of(arm, number), count, total, time, 0, token, window
