cimport cython
from libc.stdint cimport uint64_t

from klucb.serving.ledger.ages cimport STAGES
from klucb.serving.ledger.cells cimport Ledger
from klucb.serving.ledger.records cimport Amount
from klucb.serving.ledger.slots cimport Slots
from klucb.serving.ledger.traffic cimport POSITIONS, Traffic
from klucb.serving.tokens cimport Impression
from klucb.serving.worker.native cimport Outbox, Worker


# When an impression counts.
cdef enum Counting:
    WHEN_SERVED
    WHEN_SEEN
    WHEN_REWARDED


cdef struct Span:
    uint64_t start  # a place in the order of the tokens. It ends where the next starts
    Slots tokens


cdef struct Expiry:
    double longest  # window among the workers
    double declared  # when one last had it
    double swept  # when expired tokens were last forgotten
    double flexible  # when one last had a window that shortens by itself, or 0
    double cutoff  # the time of the oldest token that such a worker accepts
    double remembered  # tokens, after the last sweep


@cython.final
cdef class Notices:
    cdef object recent  # their times, by item, oldest first
    cdef dict unconfirmed  # those that the store has yet to list
    cdef double horizon  # the time of the latest that has been forgotten

    cdef double time_of(self, object item) except -1
    cdef double latest(self, object item) except -1
    cdef int note(self, object item, double time, bint is_stored) except -1


@cython.final
cdef class Spent:
    cdef Span* spans  # in order of time
    cdef Py_ssize_t n_spans
    cdef Py_ssize_t size
    cdef double horizon  # earlier tokens may have been forgotten

    cdef bint holds(self, double time, uint64_t serial) noexcept
    cdef bint add(self, double time, uint64_t serial) except -1
    cdef void discard(self, double time, uint64_t serial) noexcept
    cdef int forget(self, double horizon) except -1
    cdef double start_of_latest(self, Py_ssize_t most) noexcept
    cdef int load(self, const char* data, Py_ssize_t size) except -1
    cdef int load_words(self, const char* data, Py_ssize_t size) except -1


@cython.final
cdef class Calibration:
    cdef Outbox outbox
    cdef Traffic stored
    cdef Traffic known  # the same, with this worker's latest
    cdef Traffic spare  # takes the place of an event, if there is no store
    cdef Traffic* event  # in the outbox, while that has this `turn`
    cdef uint64_t turn
    cdef uint64_t rewards  # that were counted here
    cdef bint changed  # since the fit

    # The fit.
    cdef double time
    cdef int positions  # that slates have had
    cdef double[POSITIONS] weights
    cdef double[STAGES + 1] shares  # of the rewards, by the component of their delay
    cdef double[STAGES] open  # times the sums of `Ages`, the impressions whose outcome is open
    cdef double delay  # the mean
    cdef double unit  # the size of a reward, weighted by size
    cdef double dispersion

    cdef Traffic* unsent(self) except NULL
    cdef int count_impression(self, double time, double weight, int slot, double mean) except -1
    cdef int count_reward(self, double value, double time, double delay, int slot) except -1
    cdef int count_amount(self, double value, double mean) except -1
    cdef void take_in(self, const Traffic* sums, int parts) noexcept
    cdef void follow_store(self) noexcept
    cdef void refit(self, double time) noexcept


cdef class LedgerWorker(Worker):
    cdef readonly Ledger ledger
    cdef readonly object family
    cdef Calibration calibration
    cdef Counting counting
    cdef tuple position_weights  # None if they are learnt
    cdef double lowest, highest  # reward. The ledger holds what a reward has above the lowest
    cdef Spent accepted  # here, and not yet back from the store
    cdef readonly Py_ssize_t unsegmented  # requests that were served without their segment

    # The store's side of the ledger.
    cdef Notices deletions, resets
    cdef Spent spent
    cdef Expiry expiry
    cdef bint loading

    cdef Py_ssize_t enrol(self, object item) except -1
    cdef int admit(self, object segment) except -1
    cdef int slot_of(self, Py_ssize_t position, Py_ssize_t size) noexcept
    cdef Amount weigh(self, int slot) noexcept
    cdef Impression show(self, Py_ssize_t arm, double time, int slot, int segment, double score)
