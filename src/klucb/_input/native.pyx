"""Turning what users pass into numbers, and saying what is wrong with it."""

cimport cython
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_CheckExact
from cpython.long cimport PyLong_AsDouble
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_CheckExact
from libc.float cimport DBL_MAX

from klucb.kernels.dispatch cimport routines, run_in_threads
from klucb.kernels.interface cimport Batch, Operand, operand

import operator
from collections.abc import Iterator, KeysView, ValuesView

import numpy as np

from klucb._input.containers import check_length, column, is_blank, listed, mask_of
from klucb._input.pairing import align, check_lengths, is_single

cnp.import_array()
cnp.import_umath()

include "scalars.pxi"
include "arrays.pxi"
include "columns.pxi"
include "calls.pxi"
