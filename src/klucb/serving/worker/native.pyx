"""The compiled base of a recommender's and an experiment's worker."""

cimport cython

include "process.pxi"
include "clock.pxi"
include "outbox.pxi"
include "worker.pxi"
