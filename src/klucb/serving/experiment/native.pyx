"""The compiled parts of an experiment: what a request runs, and the table of its visitors."""

cimport cython

include "events.pxi"
include "rows.pxi"
include "agenda.pxi"
include "router.pxi"
include "history.pxi"
include "visitors.pxi"
include "worker.pxi"
