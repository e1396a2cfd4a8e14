"""The compiled parts of inference: tallies of outcomes, tests of lifts, off-policy estimates."""

cimport cython
cimport numpy as cnp

import numpy as np

cnp.import_array()

include "tally.pxi"
include "lift.pxi"
include "labels.pxi"
include "evaluate.pxi"
