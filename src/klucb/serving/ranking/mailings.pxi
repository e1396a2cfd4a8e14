# The impressions that `recommend_many` holds open, whatever the delays.
#
# A call holds its own until it ends. But before any reward has come, the delays are unknown, and a
# mailing sent in several calls would take its earlier mails for failures. So they then linger. They
# mature as fast as their expected rewards arrive, until the fitted delays can take over.

cdef enum:
    LONGEST_LINGER = 86400  # seconds
    TELLING = 10  # rewards, before their delays can show that no more will come


cdef struct Hold:
    double amount
    Py_ssize_t place  # in a mailing, a cell; for a cell, its place in the latest mailing


@cython.final
@cython.internal
cdef class Mailing:
    """What one call holds open, in each cell."""

    cdef Hold* holds

    def __dealloc__(self):
        release(self.holds)


@cython.final
@cython.internal
cdef class Mailings:
    cdef int under_way
    cdef Hold* held  # by cell, over all of them
    cdef bint lingers
    # While they linger. Rewards are in the ledger's units.
    cdef double began
    cdef double rewards_before
    cdef double expected
    cdef double matured  # a share

    def __dealloc__(self):
        release(self.held)

    cdef inline double held_in(self, int cell) noexcept nogil:
        return self.held[cell].amount * (1 - self.matured) if cell < length(self.held) else 0

    cdef inline void limit(self, Py_ssize_t cell, double most) noexcept:
        if cell < length(self.held):
            self.held[cell].amount = max(min(self.held[cell].amount, most), 0.0)

    cdef int hold(self, Mailing mailing, int cell, double amount) except -1:
        extend(&self.held, cell + 1)
        cdef Hold* held = &self.held[cell]
        if held.place >= length(mailing.holds) or mailing.holds[held.place].place != cell:
            held.place = length(mailing.holds)
            extend(&mailing.holds, held.place + 1)
            mailing.holds[held.place].place = cell
        held.amount += amount
        mailing.holds[held.place].amount += amount
        return 0

    cdef void let_go(self, Hold hold) noexcept:
        cdef double left = self.held[hold.place].amount - hold.amount if self.under_way else 0
        self.held[hold.place].amount = left if left > 1e-9 * hold.amount else 0

    cdef void rescale(self, double factor) noexcept:
        cdef Py_ssize_t cell
        for cell in range(length(self.held)):
            self.held[cell].amount *= factor
        self.rewards_before *= factor
        self.expected *= factor

    cdef bint mature(self, double rewards, Calibration fit, double time) noexcept:
        """Take in the ledger's total of rewards. Tells whether they need linger no more."""
        cdef double age = time - self.began, arrived = max(rewards - self.rewards_before, 0.0)
        self.matured = min(arrived / self.expected, 0.5) if self.expected > 0 else 0
        return not self.under_way and (
            self.matured == 0.5 or age >= LONGEST_LINGER
            or timed_rewards(fit) >= TELLING and age >= 8 * fit.delay
        )


cdef double timed_rewards(Calibration fit) noexcept:
    """How many rewards the fit of the delays rests on."""
    cdef double rewards = 0
    cdef int component
    for component in range(STAGES + 1):
        rewards += fit.known.arrived[component]
    return rewards
