# One worker's copy of the ledger. Nothing here validates, and its caller holds `lock`.
#
# An item has an arm, which a deleted item gives up to a later one. Its amounts are in cells:
#
#   number 0           exposure and rewards
#   numbers 1..RANGES  under Bounded, the count and total of the rewards in one narrow range
#   number SCORED      of the requests with scores: expected rewards, and rewards
#   numbers above it   see records.pxd
#
# Each segment that has shown the item has such a group of cells. Segment 0 has all traffic.

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.math cimport exp2
from libc.stdint cimport uint8_t, uint64_t

from klucb cimport _hash_table as hash_table
from klucb._hash_table cimport HashTable
from klucb.serving.ledger.ages cimport STAGES, Ages
from klucb.serving.ledger.records cimport DELETED, REMOVED, Amount, Record
from klucb.serving.ledger.traffic cimport POSITIONS, Traffic
from klucb.serving.tokens cimport Impression
from klucb.serving.worker.native cimport Clock, Lock, Outbox, Worker, time_on

cdef enum:
    NONE = -1  # in place of an arm, a cell or a local part
    MOST_SEGMENTS = 100000


cdef struct Cell:
    Amount known  # the store's and this worker's own, as of `origin`: multiply by `scale_to`
    int arm
    int segment
    int number
    int next  # of the item's cells, group by group; in a group, 0 and then the highest number
    int previous
    int local
    int ages  # of its impressions, if any were served


# The parts of a cell's amount, for as long as this worker has changes that the store lacks.
cdef struct Local:
    Amount stored
    Amount pending  # in records that have yet to come back from the store
    int records  # how many
    int statuses  # how many of them give the item a status
    char* delta  # the amount of the cell's record in the outbox, while that has this `turn`
    uint64_t turn
    double since  # the time of that record's first impression; 0 if it has no time
    bint has_unseen  # that record has such a field


cdef enum Part:
    STORED = 1
    UNSENT = 2  # a new change, for the ledger to put in the outbox
    PENDING = 4  # in a new record there
    MERGED = 8  # in a record that was pending already
    SETTLED = 16  # no longer pending


cdef enum Listing:
    UNLISTED  # the store has yet to list the item
    LISTED
    STALE  # it was listed, but a snapshot is being loaded


cdef struct Entry:
    uint64_t key  # the item's `hash_of`; or, if that was taken, its address, which is even
    # A change is void if it was made in another incarnation of the item, or in an earlier epoch.
    double incarnation  # no earlier than its last deletion, and earlier than its next
    double epoch  # the time of its last reset
    double shown
    int cell
    uint8_t status  # DELETED for a free arm
    uint8_t stored_status
    uint8_t listing
    uint8_t recreated  # `incarnation` is the time of a deletion of this very item


cdef packed struct CellGroup:  # an item's cells in one segment
    uint64_t arm
    int first


# An array that reuses the places that are given back.
cdef struct Pool:
    Py_ssize_t size
    Py_ssize_t used
    int free


cdef class Listener:
    cdef int changed(self, const Cell* cell, Amount before) except -1
    cdef int restated(self, Py_ssize_t arm) except -1
    cdef void rescaled(self, double factor) noexcept
    cdef double expected(self, Py_ssize_t arm, int segment, double score) noexcept


@cython.final
cdef class Ledger:
    cdef readonly Lock lock
    cdef Clock clock
    cdef Outbox outbox  # None if there is no store to send changes to
    cdef Listener listener
    cdef double high  # the width of a Bounded family, or else 0
    cdef bint keeps_squares
    cdef readonly double rate  # half-lives a second
    cdef double origin

    cdef HashTable arms  # of entries. A dict would hold up requests for longer each time it grew
    cdef Entry* entries  # its records, by arm
    cdef dict clashes  # the arms of items whose hash was taken
    cdef list items  # by arm
    cdef Cell* cells
    cdef Local* locals
    cdef Ages* ages
    cdef Pool cell_pool, local_pool, age_pool
    cdef dict segments  # their numbers, from 1
    cdef list segment_names  # by number; None for a free one
    cdef list free_segments
    cdef int n_segments  # the highest number
    cdef int swept  # the segment that was last checked for being empty
    cdef HashTable* groups  # by segment
    cdef Py_ssize_t size  # about that of a snapshot, in bytes

    cdef double growth(self, double time) noexcept
    cdef Py_ssize_t enrol(self, object item) except -1
    cdef bint has_room_for(self, object segment) except -1
    cdef int segment_of(self, object name) except -1
    cdef int cell_of(self, Py_ssize_t arm, int segment, int number) except -1
    cdef int add(self, int index, Amount amount, int parts) except -1
    cdef Ages* ages_of(self, int index) except NULL
    cdef int count(
        self, Py_ssize_t arm, int segment, int number, Amount amount, int parts, double time
    ) except -1
    cdef int expose(
        self, Py_ssize_t arm, int segment, Amount amount, double score, int parts, double time
    ) except -1
    cdef int credit(
        self, Py_ssize_t arm, int segment, bint scored, double value, double weight, int parts
    ) except -1
    cdef int restate(self, Py_ssize_t arm, int status, int parts) except -1
    cdef int clear(self, Py_ssize_t arm, int parts) except -1
    cdef int delete(self, Py_ssize_t arm) except -1
    cdef int drop_local(self) except -1
    cdef object describe(self, Py_ssize_t arm, int segment, Record* record)


# When an impression counts.
cdef enum Counting:
    WHEN_SERVED
    WHEN_SEEN
    WHEN_REWARDED


cdef struct Span:
    uint64_t start  # a place in the order of the tokens. It ends where the next starts
    HashTable tokens


cdef struct Expiry:
    double longest  # window among the workers
    double declared  # when one last had it
    double swept  # when expired tokens were last forgotten
    double flexible  # when one last had a window that shortens by itself, or 0
    double cutoff  # the time of the oldest token that such a worker accepts
    double remembered  # tokens, after the last sweep


@cython.final
cdef class Tombstones:
    cdef object recent  # their times, by item, oldest first
    cdef dict unlisted  # those that the store has yet to list
    cdef double horizon  # the time of the latest that has been forgotten

    cdef double time_of(self, object item) except -1
    cdef double latest(self, object item) except -1
    cdef int note(self, object item, double time, bint is_stored) except -1


@cython.final
cdef class DeduplicationSet:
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
    cdef DeduplicationSet accepted  # here, and not yet back from the store
    cdef readonly Py_ssize_t unsegmented  # requests that were served without their segment

    # The store's side of the ledger.
    cdef Tombstones deletions, resets
    cdef DeduplicationSet spent
    cdef Expiry expiry
    cdef bint loading

    cdef Py_ssize_t enrol(self, object item) except -1
    cdef int admit(self, object segment) except -1
    cdef int slot_of(self, Py_ssize_t position, Py_ssize_t size) noexcept
    cdef Amount weigh(self, int slot) noexcept
    cdef Impression show(self, Py_ssize_t arm, double time, int slot, int segment, double score)


cdef inline double now(Ledger self) noexcept:
    """The time that the name's workers agree on. It never runs back."""
    return time_on(self.clock)


cdef inline double scale_to(Ledger self, double time) noexcept nogil:
    """The factor that decays an amount from `origin`, which can move, to this time."""
    return exp2(min((self.origin - time) * self.rate, 256.0)) if self.rate else 1.0


cdef inline uint64_t hash_of(object item) except 0:
    return <uint64_t>hash(item) << 1 | 1


cdef inline Py_ssize_t arm_of(Ledger self, object item) except -2:
    """The arm of a plain `str` or `int`, or NONE."""
    return arm_by_hash(self, item, hash_of(item))


cdef inline Py_ssize_t arm_by_hash(Ledger self, object item, uint64_t key) except -2:
    cdef Py_ssize_t arm = hash_table.find(&self.arms, key)
    if arm >= 0 and (
        PyList_GET_ITEM(self.items, arm) == <PyObject*>item or self.items[arm] == item
    ):
        return arm
    return self.clashes.get(item, <int>NONE) if self.clashes else NONE


cdef inline bint is_eligible(Ledger self, Py_ssize_t arm) noexcept nogil:
    cdef uint8_t status = self.entries[arm].status
    return status != REMOVED and status != DELETED


cdef inline int first_cell(Ledger self, Py_ssize_t arm, int segment) noexcept nogil:
    """The start of an item's group in a segment, or NONE."""
    if segment == 0:
        return self.entries[arm].cell
    if segment > self.n_segments:
        return NONE
    cdef Py_ssize_t at = hash_table.find(&self.groups[segment], arm)
    return NONE if at < 0 else (<const CellGroup*>self.groups[segment].records)[at].first


cdef inline int next_in_group(Ledger self, int index) noexcept nogil:
    """The cell after this one, or NONE."""
    index = self.cells[index].next
    return index if index != NONE and self.cells[index].number else NONE
