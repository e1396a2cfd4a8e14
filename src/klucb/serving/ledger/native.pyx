"""A recommender's data as its workers share it: the events that change it, and their effect."""

cimport cython
from libc.string cimport memcpy, memset

from klucb._memory cimport release, reserve
from klucb.inference.ranges cimport RANGES, range_of
from klucb.serving.items cimport MOST_ITEMS, Key, decode, encode
from klucb.serving.ledger cimport records
from klucb.serving.ledger.ages cimport add_age
from klucb.serving.ledger.records cimport (
    RESET, RESTORED, SCORED, SERVED, SQUARES, UNSTATED, AgeShares, plus, times,
)

cdef enum:
    ARMS_AT_ONCE = 2048  # under one hold of the lock

cdef Amount NOTHING = Amount(0, 0, 0)

include "storage.pxi"
include "deltas.pxi"
include "cells.pxi"
include "tombstones.pxi"
include "deduplication.pxi"
include "expiry.pxi"
include "calibration.pxi"
include "replica.pxi"
include "snapshot.pxi"
include "worker.pxi"
include "tokens.pxi"
include "warm_start.pxi"
include "export.pxi"
