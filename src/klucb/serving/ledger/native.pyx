"""A recommender's data as its workers share it: the events that change it, and their effect."""

cimport cython

from klucb.serving.items cimport decode, encode
from klucb.serving.ledger cimport records
from klucb.serving.ledger.cells cimport (
    CONFIRMED, DOUBTED, NONE, PENDING, SETTLED, STORED, UNCONFIRMED, UNSENT, Entry, arm_of, now,
    scale_to,
)
from klucb.serving.ledger.records cimport (
    DELETED, RANGES, REMOVED, RESET, RESTORED, SCORED, SERVED, SQUARES, UNSTATED, Amount, Record,
    times,
)

cdef enum:
    ARMS_AT_ONCE = 2048  # under one hold of the lock

include "notices.pxi"
include "spent.pxi"
include "expiry.pxi"
include "calibration.pxi"
include "replica.pxi"
include "snapshot.pxi"
include "worker.pxi"
include "claims.pxi"
include "warm_start.pxi"
include "standings.pxi"
