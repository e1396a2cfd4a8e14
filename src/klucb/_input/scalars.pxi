# One number, count or arm.

cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object value, PyObject* on_overflow) except? -1

cdef object BOOL = np.bool_
cdef tuple NOT_REAL = (np.complexfloating, np.character, np.datetime64, np.timedelta64)


cdef inline bint is_numpy_integer(object value) noexcept:
    return isinstance(value, cnp.integer) and not cnp.is_timedelta64_object(value)


cdef bint is_number(object value) except -1:
    return (
        type(value) is BOOL or isinstance(value, (float, int, cnp.floating))
        or is_numpy_integer(value)
    )


cdef double convert_number(object value, const char* name) except? -1:
    try:
        if isinstance(value, int):
            return PyLong_AsDouble(value)
        if is_number(value):
            return PyFloat_AsDouble(value)
        if not (isinstance(value, NOT_REAL) or is_blank(value)):
            # Arrow's scalars, which its columns are made of, have to be asked for their value.
            return PyFloat_AsDouble(value.as_py() if hasattr(type(value), "as_py") else value)
    except OverflowError:
        raise ValueError(f"{name.decode()} is too large for a float, got {value!r}") from None
    except TypeError:
        pass
    raise TypeError(f"{name.decode()} must be a real number, got {value!r}")


cdef str end(double x):
    return ("inf" if x > 0 else "-inf") if abs(x) == DBL_MAX else repr(x).removesuffix(".0")


cdef int refuse(str name, double value, double low, double high, str where="") except -1:
    opening, closing = "(" if low == -DBL_MAX else "[", ")" if high == DBL_MAX else "]"
    interval = f"{opening}{end(low)}, {end(high)}{closing}"
    raise ValueError(f"{name} must be in {interval}, got {value!r}{where}")


cpdef Py_ssize_t as_count(object value, str name, Py_ssize_t low, Py_ssize_t high) except -1:
    """A whole number in [low, high], for 0 <= low. A whole float such as 1e6 is one."""
    if PyLong_CheckExact(value) and low <= PyNumber_AsSsize_t(value, NULL) <= high:
        return value
    try:
        is_whole = isinstance(value, (float, cnp.floating)) and value.is_integer()
        whole = int(value) if is_whole else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if whole < low and high >= 10**18:  # a limit that nobody meets would only distract
        raise ValueError(f"{name} must be at least {low}, got {value!r}")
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


def checked_number(value, str name, double low, double high):
    """A float in [low, high]."""
    return as_number(value, name.encode(), low, high)
