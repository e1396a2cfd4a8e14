"""An experiment's worker: it splits visitors among the contenders, and drops those shown worse."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from klucb.formulas.variates cimport STRIDE, Stream, below, next_bits
from klucb.inference.even_split cimport EvenSplit
from klucb.policies.agent cimport new_stream
from klucb.serving.items cimport Key, as_item, encode
from klucb.serving.ledger.cells cimport (
    NONE, UNSENT, Ledger, arm_of, first_cell, is_eligible, next_in_group, now, stored
)
from klucb.serving.ledger.native cimport LedgerWorker
from klucb.serving.ledger.ranges cimport Spread, spread
from klucb.serving.ledger.records cimport DROPPED, IS_LASTING, Amount
from klucb.serving.siphash cimport siphash
from klucb.serving.tokens cimport Impression

cdef enum:
    KEY = 16  # bytes; a salt has one key for users who are a str, and one for those who are an int


cpdef uint64_t identity_of(object user, bytes salt) except? 0:
    """What stands for a user in tokens and stores."""
    cdef Key key
    user = as_item(user, "a user")
    if len(salt) != 2 * KEY:
        raise ValueError(f"an experiment's salt has {2 * KEY} bytes, got {len(salt)}")
    owner = encode(user, &key)  # no-cython-lint
    return siphash(
        <const unsigned char*>salt + KEY * key.integer, <const unsigned char*>key.data, key.size
    )


@cython.final
cdef class Experimenting(LedgerWorker):
    """A variant goes by its place in `variants`, which all workers sort alike."""

    cdef tuple variants
    cdef dict places
    cdef list left  # the places of the contenders
    cdef object propensity
    cdef EvenSplit split
    cdef Stream stream
    cdef bytes salt
    cdef object confidence

    def __init__(self, tuple variants, confidence, bytes salt, rng, *settings):
        LedgerWorker.__init__(self, *settings)
        self.variants, self.places = variants, {item: at for at, item in enumerate(variants)}
        self.confidence, self.split = confidence, EvenSplit(len(variants), confidence)
        self.salt, self.stream = salt, new_stream(rng)
        keep(self, list(range(len(variants))))

    cdef int reseed(self, Stream stream) except -1:
        self.stream = stream
        return 0

    def assign(self, user):
        cdef uint64_t identity = 0
        cdef Impression shown
        self.enter()
        try:
            if user is None:
                place = self.left[below(&self.stream, len(self.left))]
            else:
                identity = identity_of(user, self.salt)
                place = favourite(self.left, identity)
            shown = self.show(self.enrol(self.variants[place]), now(self.ledger), 1, 0, -1)
            shown.propensity = self.propensity
        finally:
            self.leave()
        if user is not None:
            memcpy(shown.payload - 8, &identity, 8)
            shown.payload[1] |= IS_LASTING
        return shown

    cdef int rewarded(self, Py_ssize_t arm, double value) except -1:
        """With a store, only its totals count, so that all workers watch one sequence."""
        place = self.places.get(self.ledger.items[arm])
        if not (self.outbox is not None or place is None):
            self.split.add(place, value / self.ledger.high)
            judge(self)
        return 0

    def synced(self, bytes salt):
        cdef EvenSplit split = EvenSplit(len(self.variants), self.confidence)
        cdef Py_ssize_t place
        for place in range(len(self.variants)):
            with self.ledger.lock:
                add_stored(self.ledger, self.variants[place], split, place)
        with self.ledger.lock:
            self.split, self.salt = split, salt
            keep(self, not_dropped(self))
            return judge(self)

    def contenders(self):
        self.start()
        with self.ledger.lock:
            return [self.variants[place] for place in self.left]

    def progress(self):
        """For each contender, the share of the evidence that would drop it."""
        self.start()
        with self.ledger.lock:
            shares = self.split.progress(self.left)
            return {self.variants[place]: share for place, share in zip(self.left, shares)}


cdef object favourite(list places, uint64_t identity):
    """Rendezvous hashing: a user ranks the variants once and for all, and gets the best left."""
    cdef Stream ranking
    cdef uint64_t bits, most = 0
    best = None
    for place in places:
        ranking = Stream(identity + <uint64_t>place * STRIDE, 0)
        bits = next_bits(&ranking)
        if bits >= most:
            best, most = place, bits
    return best


cdef int keep(Experimenting self, list places) except -1:
    self.left, self.propensity = places, 1.0 / len(places)
    return 0


cdef bint judge(Experimenting self) except -1:
    """Gives whether a variant was dropped. The contender with the most reward never is."""
    cdef list shares = self.split.progress(self.left)
    if 1.0 not in shares:
        return False
    for place, share in zip(self.left, shares):
        if share == 1:
            self.ledger.restate(self.enrol(self.variants[place]), DROPPED, UNSENT)
            if self.outbox is not None:
                self.outbox.changes += 1
    keep(self, [place for place, share in zip(self.left, shares) if share < 1])
    return True


cdef list not_dropped(Experimenting self):
    """Workers that were out of touch can drop each other's last. The most rewarded then stays."""
    cdef Ledger ledger = self.ledger
    cdef Py_ssize_t place, arm
    left, dropped = [], []
    for place in range(len(self.variants)):
        arm = arm_of(ledger, self.variants[place])
        if arm == NONE or is_eligible(ledger, arm):
            left.append(place)
        else:
            dropped.append((stored(ledger, first_cell(ledger, arm, 0)).total, place))
    return left or [max(dropped)[1]]


cdef int add_stored(Ledger ledger, item, EvenSplit split, Py_ssize_t place) except -1:
    """Spreading a range's rewards on to its edges can only understate the evidence."""
    cdef Py_ssize_t arm = arm_of(ledger, item)
    cdef int index = NONE if arm == NONE else next_in_group(ledger, first_cell(ledger, arm, 0))
    cdef Amount amount
    cdef Spread ends
    while index != NONE:
        amount = stored(ledger, index)
        if amount.count > 0:
            ends = spread(amount, ledger.cells[index].number, ledger.high)
            split.add(place, ends.low / ledger.high, ends.low_count)
            split.add(place, ends.high / ledger.high, ends.high_count)
        index = next_in_group(ledger, index)
    return 0
