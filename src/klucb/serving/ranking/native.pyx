"""The ledger as the columns that a policy's rule reads. Nothing here validates or locks."""

cimport cython
from libc.math cimport fabs

from klucb._input.native cimport TINY_INPUT
from klucb._memory cimport extend, length, release
from klucb.arms.native cimport NO_ROW, Model, Row
from klucb.policies.agent cimport agent_of
from klucb.serving.ledger.cells cimport NONE, Cell, is_eligible, scale_to
from klucb.serving.ledger.records cimport SCORED, Amount
from klucb.serving.ledger.totals cimport MOST_ATOMS, atoms_of, find_cell

include "columns.pxi"
include "listener.pxi"
