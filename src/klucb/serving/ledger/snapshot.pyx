"""Writes what a ledger has from the store as pages, a page at a time."""

from klucb.serving.items cimport encode
from klucb.serving.ledger cimport records
from klucb.serving.ledger.cells cimport NONE, UNCONFIRMED, Cell, Entry, Ledger, now, stored
from klucb.serving.ledger.outbox cimport describe
from klucb.serving.ledger.pages cimport KEY, RECORDS, SPENT, STATE, Page
from klucb.serving.ledger.records cimport DELETED, Amount, Body, Record
from klucb.serving.ledger.replica cimport Replica

import json


def snapshot(reader, writer):
    """The numbered pages that bring an empty reader to this one's state."""
    cdef Replica replica = reader.replica
    cdef Page page = Page(STATE, json.dumps(reader.state).encode(), replica.ledger.now())
    cdef Page following
    page.writer = writer
    for pages in deletions(replica), amounts(replica.ledger), tokens(replica):
        for following in pages:
            following.writer, following.index = writer, page.index + 1
            yield page
            page = following
    page.last = True
    yield page


def warm_start(str key, Ledger draft):
    """The pages of a batch that adds the draft's amounts, unless its key has been used."""
    return [Page(KEY, key.encode("utf-8", "surrogatepass"), draft.now()), *amounts(draft)]


def tokens(Replica replica):
    for body in replica.spent.bodies():
        yield Page(SPENT, body, 0)


def deletions(Replica replica):
    cdef Record record = records.blank()
    cdef Body body = Body()
    record.status = DELETED
    with replica.ledger.lock:
        recent = list(replica.deletions.recent.items())
    for item, record.epoch in recent:
        owner = encode(item, &record.item)  # no-cython-lint
        body.add(&record)
        if body.is_full():
            yield Page(RECORDS, body.take(), 0)
    if body.size:
        yield Page(RECORDS, body.take(), 0)


def amounts(Ledger ledger):
    """Pages with every stored item and amount."""
    cdef Body body = Body()
    cdef Py_ssize_t arm = NONE
    cdef int index = NONE
    cdef double time
    item = None
    while arm < ledger.arm_pool.size:
        with ledger.lock:
            time = now(ledger)
            if index != NONE and (ledger.items[arm] is not item or ledger.cells[index].arm != arm):
                index = NONE  # it has been deleted since the last page
            while not body.is_full():
                if index != NONE:
                    write_cell(ledger, index, body, time)
                    index = ledger.cells[index].next
                    continue
                arm += 1
                if arm == ledger.arm_pool.size:
                    break
                if ledger.entries[arm].standing != UNCONFIRMED or not ledger.shared:
                    index, item = ledger.entries[arm].cell, ledger.items[arm]
            done = arm == ledger.arm_pool.size
        if body.size:
            yield Page(RECORDS, body.take(), time)
        if done:
            break


cdef int write_cell(Ledger ledger, int index, Body body, double time) except -1:
    cdef const Cell* cell = &ledger.cells[index]
    cdef const Entry* entry = &ledger.entries[cell.arm]
    cdef Amount amount = stored(ledger, index)
    if index != entry.cell and amount.count == amount.total == 0:
        return 0
    cdef Record record
    owners = describe(ledger, cell, amount, time, &record)  # no-cython-lint
    record.new = True
    if index == entry.cell:
        record.status, record.shown = entry.stored_status, entry.shown
    return body.add(&record)
