"""Playing one run: a policy's agent against a world, round by round or fast-forward.

Nothing here checks a bandit's data. Its arrays are contiguous, and the caller has checked them.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, ceil, isnan
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from numpy.random cimport bitgen_t

from klucb._core cimport Parametric
from klucb._input.native cimport (
    HUGE_INPUT, as_arm, as_arms, as_number, as_vector, doubles, integers
)
from klucb._memory cimport extend, length, release, reserve
from klucb.formulas.variates cimport Stream, below, lane, next_bits, uniform
from klucb.kernels.dispatch cimport routines
from klucb.policies.agent cimport Agent, HasAgent, agent_of

from types import BuiltinMethodType

import numpy as np

cnp.import_array()

include "streams.pxi"
include "rewards.pxi"
include "pending.pxi"
include "worlds.pxi"
include "python_agent.pxi"
include "environment.pxi"
include "log.pxi"
include "run.pxi"
include "fast_forward.pxi"
