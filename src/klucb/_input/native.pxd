# Turning what users pass into numbers, and saying what is wrong with it.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongAndOverflow, PyLong_CheckExact
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport NAN

from klucb.formulas.family cimport Formula
from klucb.kernels.interface cimport Loop, Task

cdef extern from *:
    # The largest reward, weight, parameter or end. Their products then stay finite.
    const double HUGE_INPUT "1e100"
    const double TINY_INPUT "1e-100"

cdef bint is_number(object value) except -1
cdef double convert_number(object value, const char* name) except? -1
cdef cnp.ndarray as_doubles(object values, str name, object table=*)
cdef cnp.ndarray as_vector(object values, str name, object table=*)
cdef int refuse(str name, double value, double low, double high, str where=*) except -1
cdef cnp.ndarray within(
    cnp.ndarray values, str name, double low, double high, bint nan_ok, object table=*
)
cpdef Py_ssize_t as_count(object value, str name, Py_ssize_t low, Py_ssize_t high) except -1
cdef Py_ssize_t convert_arm(object arm) except? -1
cdef cnp.ndarray as_arms(object arms, object table=*)
cpdef list as_list(object values, str name, Py_ssize_t most, object convert=*, object table=*)


cdef inline double snapped(double x, double low, double high) noexcept nogil:
    """The end of [low, high] that x is past by rounding alone, if there is one; otherwise x."""
    if not (x < low or x > high):
        return x
    cdef double end = low if x < low else high, width = high - low
    # Zero has no step of its own. It is missed by differences such as 1 - sum(shares).
    cdef double scale = abs(end) if end else min(width, 1) if width < 1e50 else 0
    cdef double step = FLT_EPSILON if <float>x == x else 4 * DBL_EPSILON
    return end if abs(x - end) <= min(step * scale, 1e-3 * width) and abs(x) < 1e300 else x


cdef inline bint is_refused(double x, double low, double high, bint nan_ok) noexcept nogil:
    return x < low or x > high or (x != x and not nan_ok)


cdef inline double as_number(
    object value, const char* name, double low, double high, bint nan_ok=False
) except? -1:
    """One number in [low, high]."""
    cdef double number = (
        PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else convert_number(value, name)
    )
    if not low <= number <= high:
        number = snapped(number, low, high)
        if is_refused(number, low, high, nan_ok):
            refuse(name.decode(), number, low, high)
    return number


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline cnp.ndarray new_vector(cnp.npy_intp size, int dtype):
    return cnp.PyArray_EMPTY(1, &size, dtype, 0)


cdef inline Py_ssize_t* integers(cnp.ndarray array) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t as_arm(object arm) except? -1:
    cdef int overflow = 0
    cdef long number = PyLong_AsLongAndOverflow(arm, &overflow) if PyLong_CheckExact(arm) else -1
    return number if number >= 0 else convert_arm(arm)


@cython.final
cdef class Rows:
    cdef tuple names
    cdef readonly object columns
    cdef object rows  # each row's number as it was passed, or None if none was left out
    cdef object labels  # of the rows as they were passed, or None
    cdef readonly Py_ssize_t size

    cpdef str where(self, Py_ssize_t row)
    cpdef cnp.ndarray arms(self, Py_ssize_t at)
    cpdef list items(self, Py_ssize_t at, Py_ssize_t most, object convert=*)
    cpdef cnp.ndarray unchecked(self, Py_ssize_t at)
    cpdef cnp.ndarray checked(
        self, cnp.ndarray values, str name, double low, double high, cnp.ndarray weights=*
    )
    cpdef cnp.ndarray numbers(
        self, Py_ssize_t at, str name, double low, double high, cnp.ndarray weights=*
    )
    cpdef cnp.ndarray weights(self, Py_ssize_t at)


cpdef Rows line_up(tuple names, tuple columns, bint keyed=*, bint spare_labels=*)


cdef struct Argument:
    const char* name
    double low
    double high


cdef struct Function:
    Formula formula
    Loop loop
    Task task
    Argument x
    Argument y
    Argument parameter


cdef object call_any(const Function* function, object x, object y, object parameter, object out)
cdef object like(object original, object values)


cdef inline bint is_float_in(object value, const Argument* argument) noexcept:
    return isinstance(value, float) and argument.low <= PyFloat_AS_DOUBLE(value) <= argument.high


cdef inline object call(const Function* f, object x, object y, object parameter, object out):
    if (
        out is None
        and is_float_in(x, &f.x)
        and is_float_in(y, &f.y)
        and is_float_in(parameter, &f.parameter)
    ):
        return f.formula(PyFloat_AS_DOUBLE(x), PyFloat_AS_DOUBLE(y), PyFloat_AS_DOUBLE(parameter))
    return call_any(f, x, y, parameter, out)


cdef inline bint is_outside(const Function* f, double x, double y, double parameter) noexcept nogil:
    """Whether `call` would refuse these numbers."""
    x, y = snapped(x, f.x.low, f.x.high), snapped(y, f.y.low, f.y.high)
    return (
        x < f.x.low or x > f.x.high or y < f.y.low or y > f.y.high
        or not f.parameter.low <= parameter <= f.parameter.high
    )


cdef inline double call_or_nan(
    const Function* f, double x, double y, double parameter
) noexcept nogil:
    """`call` for callers that cannot raise."""
    if x != x or y != y or is_outside(f, x, y, parameter):
        return NAN
    return f.formula(min(max(x, f.x.low), f.x.high), min(max(y, f.y.low), f.y.high), parameter)
