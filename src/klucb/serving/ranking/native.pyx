"""A recommender's worker: it shows its ledger to a rule as columns, and serves the choices."""

cimport cython
cimport numpy as cnp
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport NAN, exp, fabs
from libc.stdint cimport int64_t

from klucb cimport _hash_table as hash_table
from klucb._input.native cimport (
    TINY_INPUT, as_count, as_list, doubles, integers, is_number, line_up, new_vector,
)
from klucb._memory cimport extend, length, prefetch, release
from klucb.arms.native cimport NO_ROW, Columns, Model, Row
from klucb.formulas.variates cimport Stream
from klucb.inference.ranges cimport RANGES
from klucb.policies.agent cimport Ranker, Request, Slate, agent_of
from klucb.serving.items cimport MOST_ITEMS, as_segment
from klucb.serving.ledger.ages cimport STAGES, Ages, read_ages, time_constant
from klucb.serving.ledger.native cimport (
    NONE, WHEN_REWARDED, WHEN_SEEN, WHEN_SERVED, Calibration, Cell, Counting, Ledger, LedgerWorker,
    Listener, arm_by_hash, first_cell, hash_of, is_eligible, now, scale_to,
)
from klucb.serving.ledger.records cimport SCORED, SERVED, Amount
from klucb.serving.ledger.totals cimport MOST_ATOMS, atoms_of, cell_in_group, find_cell
from klucb.serving.tokens cimport Impression

import numpy as np

from klucb.serving import items

cnp.import_array()

include "mailings.pxi"
include "pending.pxi"
include "columns.pxi"
include "listener.pxi"
include "requests.pxi"
include "worker.pxi"
