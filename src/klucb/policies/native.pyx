"""The policies: their rules, the searches that make those quick, and the engine that runs them."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from klucb._core cimport Bounded, Family
from klucb._input.native cimport (
    HUGE_INPUT, TINY_INPUT, as_arm, as_arms, as_count, as_doubles, as_number, doubles, integers,
    line_up, new_vector,
)
from klucb._memory cimport length, release, reserve
from klucb.arms.native cimport (
    ALIKE, DRAWS, FAVOURITES, IDLE, NEITHER, SECOND, ArmRows, ArmState, Columns, Dominance, Fit,
    Growth, Hierarchy, MeanModel, Model, Posteriors, Row, SampleModel, Shortlists, Smoother,
    Snapshot, Sweep, as_pulls, copy_model, count_changes, dominance, keeps_forgetting, learn,
    new_model, prior_of_row, review, thin, tilt,
)
from klucb.arms.priors.guard cimport Pulls, is_spared, least_spared_total, prior_for
from klucb.arms.table cimport (
    BLOCK, CHANGED, MASKED, MOST_ARMS, MOVED, OUTDATED, VIRTUAL, Arm, PriorState, Table, add_arms,
    assign, best_mean, clear_touched, count_of, enable, is_available, is_enabled, list_available,
    list_distinct, only_changed, set_flag, take_only_change, touch,
)
from klucb.arms.tails cimport (
    NORMAL, Density, Point, Tangent, is_bell_shaped, mass_beyond, place_below_mode, point, tangent,
)
from klucb.empirical cimport support
from klucb.empirical.buffer cimport Atoms
from klucb.formulas.atoms cimport TOUCHING
from klucb.formulas.elementary cimport (
    at_least, at_most, exp_minus, log, log1p, log_of, log_ratio_plus, to_bits, wide_ratio,
)
from klucb.formulas.variates cimport STRIDE, Stream, below, lane, next_bits, uniform
from klucb.inference.confidence cimport log_inverse_alpha_of
from klucb.inference.mixtures cimport Interval
from klucb.inference.pairwise cimport (
    Contestant, Evidence, PairwiseTest, beats, enter, evidence_at, interval_of, threshold_for,
    total_evidence, weakest,
)
from klucb.kernels.dispatch cimport routines
from klucb.kernels.interface cimport DECAY, GAMMA, LOG_RATIO, SHORTEST_LOOP, Batch, Task, operand
from klucb.policies.agent cimport Agent, HasAgent, Ranker, Request, Slate, new_stream

import inspect
import numpy as np

from klucb.arms.prior import Prior
from klucb.families import Bernoulli, Poisson
from klucb.policies import saving, subclasses

cnp.import_array()

include "rules/rule.pxi"
include "rules/exploration.pxi"
include "search/scan.pxi"
include "search/max_tree.pxi"
include "search/still.pxi"
include "search/ceilings.pxi"
include "search/tournament.pxi"
include "search/curves.pxi"
include "search/kinetic.pxi"
include "search/cached_bounds.pxi"
include "search/geometric_skip.pxi"
include "search/categorical.pxi"
include "search/tails.pxi"
include "search/rejection.pxi"
include "conclusions.pxi"
include "batches.pxi"
include "chooser.pxi"
include "engine.pxi"
include "player.pxi"
include "fast_forward.pxi"
include "ranker.pxi"
include "requests.pxi"
include "calls.pxi"
include "base.pxi"
include "rules/klucb.pxi"
include "rules/pooled.pxi"
include "rules/imed.pxi"
include "rules/med.pxi"
include "rules/thompson.pxi"
include "rules/npts.pxi"
include "rules/top_two.pxi"
include "rules/index_policy.pxi"
include "panel.pxi"
