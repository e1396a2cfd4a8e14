"""A worker's changes on their way to the store.

They go in numbered batches, which take effect whole and once however often they are sent. A batch
stays here until the worker has read it back from the store's log.
"""

cimport cython

from klucb.serving.items cimport decode, encode
from klucb.serving.ledger cimport records
from klucb.serving.ledger.cells cimport (
    NONE, PENDING, SETTLED, UNCONFIRMED, UNSENT, Entry, Local, arm_of, now, scale_to,
)
from klucb.serving.ledger.pages cimport RECORDS, Page
from klucb.serving.ledger.records cimport SCORED

cdef enum:
    WAITING_BODIES = 20  # of claims; beyond them, an expired token's reward waits without it


cdef int credit_claim(
    Ledger ledger, Py_ssize_t arm, const Record* claim, double time, bint counts, int parts
) except -1:
    """Count a claim's reward, which decays from its impression, or from `time` if earlier."""
    cdef int segment = 0 if claim.segment.data == NULL else ledger.segment_of(decode(claim.segment))
    cdef double weight = ledger.growth(min(claim.time, time)) if counts else 0
    return ledger.credit(arm, segment, claim.number == SCORED, claim.amount.total, weight, parts)


cdef list describe(Ledger ledger, const Cell* cell, Amount amount, double time, Record* record):
    """Make a record of this amount of a cell, as of `time`. Gives the owners of its keys."""
    cdef double scale = scale_to(ledger, time)
    record[0] = records.blank()
    record.number, record.amount = cell.number, Amount(scale * amount.count, scale * amount.total)
    record.life, record.epoch = ledger.entries[cell.arm].life, ledger.entries[cell.arm].epoch
    owners = [encode(ledger.items[cell.arm], &record.item)]
    if cell.segment:
        owners.append(encode(ledger.segment_names[cell.segment], &record.segment))
    return owners


@cython.final
cdef class Batch:
    pass


@cython.final
cdef class Outbox:
    def __cinit__(self, Ledger ledger, double window):
        self.ledger, self.window = ledger, window

    cdef int begin(self, uint64_t writer) except -1:
        """Start empty, as a writer that the store has never met."""
        self.writer, self.number, self.changes = writer, 0, 0
        self.batches, self.notices, self.claims = [], [], []
        self.notice, self.claim = Body(), Body()
        return self.ledger.drop_local()

    @property
    def unsent(self):
        """The number of changes that the store has not acknowledged."""
        cdef Batch batch
        cdef Py_ssize_t changes = self.changes if self.ledger.shared else 0
        for batch in self.batches:
            if batch.cells is not None or batch.sent < len(batch.pages):
                changes += batch.changes
        return changes

    cdef int add_notice(self, object item, double time, int status) except -1:
        """Tell of a reset or a deletion."""
        cdef Record record = records.blank()
        owner = encode(item, &record.item)  # no-cython-lint
        record.epoch, record.status = time, status
        self.notice.add(&record)
        if self.notice.is_full():
            self.notices.append(self.notice.take())
        return 0

    cdef int add_claim(self, const Record* record) except -1:
        self.claim.add(record)
        if self.claim.is_full():
            self.claims.append(self.claim.take())
            for _ in range(2):
                if len(self.claims) > WAITING_BODIES and sum_if_expired(self, self.claims[0]):
                    del self.claims[0]
        return 0

    cdef Batch batch_of(self, uint64_t writer, uint64_t number):
        """The batch, if it is this worker's and still here."""
        cdef Batch batch
        if writer == self.writer:
            for batch in self.batches:
                if batch.number == number:
                    return batch
        return None

    def start(self, bint even_empty=False):
        """Start a batch of all that is unsent. `fill` completes it."""
        cdef Batch batch
        with self.ledger.lock:
            if (self.changes or even_empty) and is_complete(self):
                if self.claim.size:
                    self.claims.append(self.claim.take())
                batch = new_batch(self, self.changes)
                batch.pending, batch.cells, batch.claims = True, self.ledger.unsent, self.claims
                batch.cells.reverse()
                self.ledger.unsent, self.claims, self.changes = [], [], 0

    def fill(self):
        """Add a page to the batch that was started. Gives whether it needs more."""
        cdef Batch batch
        cdef Body body = Body()
        with self.ledger.lock:
            if is_complete(self):
                return False
            batch, time = self.batches[len(self.batches) - 1], now(self.ledger)
            # A deletion must precede the records of an item that has been added again.
            if self.notice.size:
                self.notices.append(self.notice.take())
            batch.pages += [Page(RECORDS, notices, time) for notices in self.notices]
            self.notices = []
            while batch.cells and not body.is_full():
                take_cell(self.ledger, batch.cells.pop(), body, time)
            if body.size or not (batch.pages or batch.claims):
                batch.pages.append(Page(RECORDS, body.take(), time))
            if batch.cells:
                return True
            batch.pages += [Page(RECORDS, claims, time) for claims in batch.claims]
            batch.cells = batch.claims = None
            number_pages(self, batch)
            return False

    def post(self, list pages):
        """Add a batch whose records the ledger will count only when they come back."""
        with self.ledger.lock:
            while self.fill():
                pass
            batch = new_batch(self, 1)
            batch.pages = pages
            number_pages(self, batch)
        return batch


cdef bint is_complete(Outbox self) except -1:
    return not self.batches or (<Batch>self.batches[len(self.batches) - 1]).cells is None


cdef Batch new_batch(Outbox self, Py_ssize_t changes):
    cdef Batch batch = Batch()
    self.number += 1
    batch.number, batch.pages, batch.changes = self.number, [], changes
    self.batches.append(batch)
    return batch


cdef int number_pages(Outbox self, Batch batch) except -1:
    cdef Page page
    for index, page in enumerate(batch.pages):
        page.writer, page.number, page.index = self.writer, batch.number, index
        page.window, page.signer = self.window, self.signer
    page.last = True
    return 0


cdef int take_cell(Ledger ledger, int index, Body body, double time) except -1:
    """Write a cell's unsent part as a record, which makes it pending."""
    cdef const Cell* cell = &ledger.cells[index]
    if cell.local == NONE or not ledger.locals[cell.local].listed:  # its item has been deleted
        return 0
    cdef const Entry* entry = &ledger.entries[cell.arm]
    cdef Local* local = &ledger.locals[cell.local]
    cdef Amount amount = local.unsent
    cdef Record record
    owners = describe(ledger, cell, amount, time, &record)  # no-cython-lint
    if cell.segment == cell.number == 0 and amount.count:
        record.shown = entry.shown
    record.new, record.status = entry.standing == UNCONFIRMED, local.status
    body.add(&record)
    local.statuses += local.status != 0
    local.unsent, local.listed, local.status = Amount(0, 0), False, 0
    return ledger.add(index, amount, PENDING)


cdef bint sum_if_expired(Outbox self, bytes body) except -1:
    """Make plain changes of these claims, if all their tokens have expired."""
    cdef const char* end = <const char*>body + len(body)
    cdef const char* at = body
    cdef double time = now(self.ledger)
    cdef Record claim
    cdef const Entry* entry
    cdef Py_ssize_t arm
    while at < end:
        at = records.read(at, end, &claim)
        if claim.lasting or claim.time > time - self.window:
            return False
    at = body
    while at < end:
        at = records.read(at, end, &claim)
        arm = arm_of(self.ledger, decode(claim.item))
        if arm != NONE:
            entry = &self.ledger.entries[arm]
            counts = claim.life == entry.life and claim.epoch == entry.epoch
            credit_claim(self.ledger, arm, &claim, time, counts, UNSENT | SETTLED)
    return True
