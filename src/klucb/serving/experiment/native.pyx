"""The compiled parts of an experiment: what a request runs, and the table of its visitors."""

cimport cython

include "events.pxi"
include "agenda.pxi"
include "visitors.pxi"
include "router.pxi"
include "worker.pxi"
