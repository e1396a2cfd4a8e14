"""Turning what users pass into numbers, and saying what is wrong with it."""

from cpython.float cimport PyFloat_AsDouble
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX

from klucb.kernels.dispatch cimport routines

import operator

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object value, PyObject* on_overflow) except? -1

cdef object BOOL = np.bool_
cdef tuple NOT_REAL = (np.complexfloating, np.character, np.datetime64, np.timedelta64)


cdef bint is_number(object value) except -1:
    return type(value) is BOOL or (
        isinstance(value, (float, int, cnp.floating, cnp.integer))
        and not cnp.is_timedelta64_object(value)
    )


cdef double convert_number(object value, const char* name) except? -1:
    try:
        if is_number(value) or not isinstance(value, NOT_REAL):
            return PyFloat_AsDouble(value)
    except OverflowError:
        raise ValueError(f"{name.decode()} is too large for a float, got {value!r}") from None
    except TypeError:
        pass
    raise TypeError(f"{name.decode()} must be a real number, got {value!r}")


cdef cnp.ndarray as_doubles(object values, str name):
    """An aligned array of native doubles, of any shape and strides."""
    cdef cnp.ndarray array = values if cnp.PyArray_CheckExact(values) else np.asarray(values)
    if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(array):
        return array
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    if array.dtype.kind != "O" and array.size:
        raise TypeError(f"{name} must hold real numbers, got {array.flat[0]!r}")
    cdef bytes label = name.encode()
    numbers = [convert_number(value, label) for value in array.flat]
    return np.array(numbers).reshape(np.shape(array))


cdef cnp.ndarray as_vector(object values, str name):
    """A contiguous array of doubles with one dimension."""
    cdef cnp.ndarray array = as_doubles(values, name)
    if cnp.PyArray_NDIM(array) != 1:
        raise ValueError(f"{name} must have one dimension, got the shape {np.shape(array)}")
    return cnp.PyArray_GETCONTIGUOUS(array)


cdef cnp.ndarray as_weights(object weights, Py_ssize_t size):
    """`size` valid weights; a single number stands for all of them."""
    cdef cnp.ndarray array = as_vector(
        np.full(size, weights) if is_number(weights) else weights, "weights"
    )
    if len(array) != size:
        raise ValueError(f"expected {size} weights, got {len(array)}")
    check_all(array, "weight", 0, HUGE_INPUT, False)
    return array


cdef str end(double x):
    return ("inf" if x > 0 else "-inf") if abs(x) == DBL_MAX else repr(x).removesuffix(".0")


cdef int refuse(str name, double value, double low, double high) except -1:
    opening, closing = "(" if low == -DBL_MAX else "[", ")" if high == DBL_MAX else "]"
    raise ValueError(f"{name} must be in {opening}{end(low)}, {end(high)}{closing}, got {value!r}")


cdef int check_all(cnp.ndarray values, str name, double low, double high, bint nan_ok) except -1:
    """Refuse the first of the doubles that is outside [low, high]."""
    if not cnp.PyArray_ISONESEGMENT(values):
        values = cnp.PyArray_GETCONTIGUOUS(values)
    cdef const double* data = doubles(values)
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(values)
    if not routines.all_within(data, size, low, high):
        for i in range(size):
            if data[i] < low or data[i] > high or (data[i] != data[i] and not nan_ok):
                refuse(name, data[i], low, high)
    return 0


cpdef Py_ssize_t as_count(object value, str name, Py_ssize_t low, Py_ssize_t high) except -1:
    """A whole number in [low, high], for 0 <= low. A whole float such as 1e6 is one."""
    if PyLong_CheckExact(value) and low <= PyNumber_AsSsize_t(value, NULL) <= high:
        return value
    try:
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        whole = operator.index(whole)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if not low <= whole <= high:
        raise ValueError(f"{name} must be from {low} to {high:,}, got {value!r}")
    return whole


cdef Py_ssize_t convert_arm(object arm) except? -1:
    try:
        return PyNumber_AsSsize_t(arm, <PyObject*>OverflowError)
    except TypeError:
        raise TypeError(f"an arm must be an integer, got {arm!r}") from None
    except OverflowError:
        raise IndexError(f"there is no arm {arm}") from None


cdef cnp.ndarray as_arms(object arms):
    """A contiguous array of intp. Whether such arms exist is for the caller to check."""
    cdef cnp.ndarray array
    cdef tuple listed
    cdef Py_ssize_t i
    if type(arms) is list or not (cnp.PyArray_CheckExact(arms) or hasattr(arms, "__array__")):
        try:
            listed = tuple(arms)
        except TypeError:
            raise TypeError(f"expected a collection of arms, got {arms!r}") from None
        array = new_vector(len(listed), cnp.NPY_INTP)
        for i in range(len(listed)):
            if not PyLong_CheckExact(listed[i]):
                return as_arms(np.asarray(listed))
            integers(array)[i] = as_arm(listed[i])
        return array

    array = arms if cnp.PyArray_CheckExact(arms) else np.asarray(arms)
    if cnp.PyArray_NDIM(array) != 1:
        raise ValueError(f"arms must have one dimension, got the shape {np.shape(array)}")
    if cnp.PyArray_TYPE(array) == cnp.NPY_INTP and cnp.PyArray_ISCARRAY_RO(array):
        return array
    if array.dtype.kind == "i":
        return array.astype(np.intp)
    if array.dtype.kind == "b" and array.size:
        raise TypeError(f"arms must be integers, not a mask, got {arms!r}")
    numbers = as_doubles(array, "arms")
    if np.any(numbers != np.floor(numbers)):
        raise TypeError(f"an arm must be an integer, got {array[numbers != np.floor(numbers)][0]}")
    if np.any(abs(numbers) > 2 ** 53):
        raise IndexError(f"there is no arm {array[abs(numbers).argmax()]}")
    return numbers.astype(np.intp)


def checked_number(value, str name, double low, double high):
    """A float in [low, high]."""
    return as_number(value, name.encode(), low, high)


def checked_vector(values, str name, double low, double high):
    """A contiguous array of doubles in [low, high], with one dimension."""
    array = as_vector(values, name)
    check_all(array, name, low, high, False)
    return array
