"""What is known of each arm. Nothing in this layer locks or validates."""

cimport cython
cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, fmod, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from klucb._core cimport (
    Bounded, Family, Parametric, Value, check_compiled, greatest_reward, least_reward,
)
from klucb._input.native cimport (
    HUGE_INPUT, TINY_INPUT, as_count, as_number, as_vector, doubles, new_vector,
)
from klucb._memory cimport extend, length, release, reserve
from klucb.arms.forgetting cimport splits
from klucb.arms.forgetting.splits cimport ArmHulls, ChangeTest, Hull, Piece
from klucb.arms.priors.guard cimport Pulls, even_patience, level_is_up, patience_for, prior_for
from klucb.arms.priors.histogram cimport (
    Groups, Histogram, close_histogram, count_arm, open_histogram, size_of,
)
from klucb.arms.table cimport (
    BLOCK, CHANGED, MOST_PULLS, VIRTUAL, Arm, PriorState, Table, add_arms, assign, clear_touched,
    count_of, is_enabled, prune_roster, release_arms, reserve_arms, set_arm, start_over, tally,
    total_of, touch,
)
from klucb.arms.tails cimport NORMAL, ODDS, RATE, SCALE, Density, density
from klucb.empirical cimport buffer, support
from klucb.empirical.support cimport Support
from klucb.formulas.atoms cimport Summary
from klucb.formulas.elementary cimport (
    at_least, at_most, clamp, exp, expm1, from_bits, h, log, times_exp, to_bits,
)
from klucb.formulas.family cimport Traits, variance
from klucb.formulas.kinf cimport Bound
from klucb.formulas.variates cimport Stream, below, uniform
from klucb.kernels.dispatch cimport routines
from klucb.kernels.interface cimport KL, POSTERIOR, SHORTEST_LOOP, UPPER, Batch, Task, operand

import numpy as np

from klucb.arms.prior import Prior
from klucb.families import Bernoulli, Binomial, Poisson

cnp.import_array()

include "model.pxi"
include "means.pxi"
include "samples.pxi"
include "posteriors.pxi"
include "columns.pxi"
include "priors/fit.pxi"
include "priors/sweep.pxi"
include "priors/smoothing.pxi"
include "priors/shortlists.pxi"
include "priors/segments.pxi"
include "priors/scores.pxi"
include "forgetting/base.pxi"
include "forgetting/discount.pxi"
include "forgetting/window.pxi"
include "forgetting/sample_window.pxi"
include "forgetting/restart.pxi"
include "forgetting/values.pxi"
include "state.pxi"
