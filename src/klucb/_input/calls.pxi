# Calls a formula on numbers or arrays.
#
# Plain arrays of one shape go straight to the vector loop. Broadcasting and array
# wrappers such as pandas' go through a NumPy ufunc over the same loop.

cdef extern from "numpy/ufuncobject.h" nogil:
    void clear_floating_point_flags "PyUFunc_clearfperr" ()

cdef enum:
    WORTH_RELEASING_GIL = 2048


cdef inline double checked(object value, const Argument* argument) except? -1:
    return as_number(value, argument.name, argument.low, argument.high, True)


cdef object checked_any(object value, const Argument* argument, bint nan_ok=True):
    """What was `prepared`, or the like of it if some element had to be `snapped`."""
    name = argument.name.decode()
    array = as_doubles(value, name)
    inside = within(array, name, argument.low, argument.high, nan_ok)
    if inside is array or np.array_equal(inside, array, equal_nan=True):
        return value
    return like(value, inside)


cdef bint is_wrapper(object value) except -1:
    """Whether a ufunc hands its result back in this value's own type, as for a Series."""
    return not (
        cnp.PyArray_CheckExact(value) or isinstance(value, list) or is_number(value)
    ) and hasattr(value, "__array_ufunc__") and hasattr(value, "astype")


cdef object like(object original, object values):
    """The array `values`, in the wrapper that `original` came in."""
    if is_wrapper(original):
        return np.fmax(np.multiply(original.astype(np.float64), NAN), values)
    return values if cnp.PyArray_NDIM(values) else float(values)


def broadcast(**arguments):
    """What a ufunc on these would wrap its result `like`, and each as doubles of that shape."""
    arrays = [as_doubles(value, name) for name, value in arguments.items()]
    wrapper = None
    if any([is_wrapper(value) for value in arguments.values()]):
        # Adding zeros in all the wrappers lines up their labels, by the wrappers' own rules.
        wrapper = 0.0
        for value, array in zip(arguments.values(), arrays):
            wrapper = np.add(wrapper, like(value, np.zeros_like(array)))
        arrays = [
            as_doubles(np.add(wrapper, like(value, array)), name)
            for (name, value), array in zip(arguments.items(), arrays)
        ]
    return wrapper, np.broadcast_arrays(*arrays)


cdef object prepared(object value, const Argument* argument):
    """A float, an array of doubles or floats, or a wrapper around an array of doubles."""
    if cnp.PyArray_CheckExact(value) and cnp.PyArray_TYPE(value) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT):
        if cnp.PyArray_ISBEHAVED_RO(value) and cnp.PyArray_NDIM(value):
            return value
    if is_number(value):
        return checked(value, argument)
    array = as_doubles(value, argument.name.decode())
    if mask_of(value) is not None:  # whatever lies under the mask is not an argument
        return np.ma.array(array, mask=value.mask)
    if is_wrapper(value):
        return value.astype(np.float64)
    return array if cnp.PyArray_NDIM(array) else checked(float(array), argument)


cdef bint bind(
    Operand* target, object value, const Argument* argument, double* number, cnp.ndarray shape
) noexcept:
    """Point the operand at the value, if one stride walks it in step with `shape`."""
    target[0] = Operand(<const char*>number, 0, argument.low, argument.high, False)
    if isinstance(value, float):
        number[0] = PyFloat_AS_DOUBLE(value)
        return True
    if not cnp.PyArray_CheckExact(value) or not cnp.PyArray_SAMESHAPE(value, shape):
        return False
    target.data = cnp.PyArray_BYTES(value)
    target.single = cnp.PyArray_TYPE(value) == cnp.NPY_FLOAT
    target.stride = (
        cnp.PyArray_STRIDE(value, 0) if cnp.PyArray_NDIM(value) == 1
        else cnp.PyArray_ITEMSIZE(value)
    )
    return cnp.PyArray_NDIM(value) == 1 or cnp.PyArray_IS_C_CONTIGUOUS(value)


cdef bint is_small_twin(object out, cnp.ndarray shape) noexcept:
    """Whether copying a result into `out` is quicker than a ufunc call, and the same."""
    return (
        cnp.PyArray_CheckExact(out)
        and cnp.PyArray_TYPE(out) == cnp.NPY_DOUBLE
        and cnp.PyArray_SAMESHAPE(out, shape)
        and cnp.PyArray_SIZE(out) < WORTH_RELEASING_GIL
    )


cdef object call_any(const Function* f, object x, object y, object parameter, object out):
    cdef double[3] numbers
    x, y, parameter = prepared(x, &f.x), prepared(y, &f.y), prepared(parameter, &f.parameter)
    if not is_float_in(parameter, &f.parameter):
        parameter = checked_any(parameter, &f.parameter, nan_ok=False)
    first = x if not isinstance(x, float) else y if not isinstance(y, float) else parameter
    if out is None and isinstance(first, float):
        return NAN if x != x or y != y else f.formula(x, y, parameter)

    cdef Batch batch
    cdef cnp.ndarray result
    cdef bint has_nan
    if (
        isinstance(parameter, float)
        and cnp.PyArray_CheckExact(first)
        and (out is None or is_small_twin(out, first))
        and bind(&batch.x, x, &f.x, &numbers[0], first)
        and bind(&batch.y, y, &f.y, &numbers[1], first)
        and bind(&batch.parameter, parameter, &f.parameter, &numbers[2], first)
    ):
        result = cnp.PyArray_EMPTY(
            cnp.PyArray_NDIM(first), cnp.PyArray_DIMS(first), cnp.NPY_DOUBLE, 0
        )
        batch.task, batch.size = f.task, cnp.PyArray_SIZE(result)
        batch.out, batch.out_stride = <char*>doubles(result), sizeof(double)
        if batch.size < WORTH_RELEASING_GIL:
            has_nan = f.loop(&batch)
        else:
            with nogil:
                has_nan = run_in_threads(f.loop, &batch)
        if has_nan:
            inner_x, inner_y = checked_any(x, &f.x), checked_any(y, &f.y)
            if inner_x is not x or inner_y is not y:
                return call_any(f, inner_x, inner_y, parameter, out)
        if out is None:
            return result
        cnp.PyArray_CopyInto(out, result)
        return out

    # Check first, so that a refusal leaves `out` as it was.
    x, y = checked_any(x, &f.x), checked_any(y, &f.y)
    ufunc = ufunc_of(f.loop, f.task)
    return ufunc(x, y, parameter) if out is None else ufunc(x, y, parameter, out=out)


@cython.final
@cython.internal
cdef class Ufunc:
    """A ufunc and the memory that it points into."""

    cdef Loop loop
    cdef Task task
    cdef cnp.PyUFuncGenericFunction inner
    cdef void* data
    cdef char[4] types
    cdef object ufunc


cdef dict ufuncs = {}


cdef object ufunc_of(Loop loop, Task task):
    cdef Ufunc entry = ufuncs.get((<size_t>loop, <int>task))
    if entry is None:
        entry = Ufunc()
        entry.loop, entry.task = loop, task
        entry.inner, entry.data = <cnp.PyUFuncGenericFunction>inner_loop, <void*>entry
        entry.types[:] = [cnp.NPY_DOUBLE, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE]
        entry.ufunc = cnp.PyUFunc_FromFuncAndData(
            &entry.inner, &entry.data, entry.types, 1, 3, 1, cnp.PyUFunc_None, "klucb", "", 0
        )
        entry = ufuncs.setdefault((<size_t>loop, <int>task), entry)
    return entry.ufunc


cdef void inner_loop(
    char** arrays, cnp.npy_intp* sizes, cnp.npy_intp* strides, void* entry
) noexcept nogil:
    cdef Batch batch = Batch(
        (<Ufunc>entry).task,
        sizes[0],
        operand(<double*>arrays[0], strides[0]),
        operand(<double*>arrays[1], strides[1]),
        operand(<double*>arrays[2], strides[2]),
        arrays[3],
        strides[3],
        NULL,
    )
    run_in_threads((<Ufunc>entry).loop, &batch)
    # The formulas compute both sides of a selection, which raises flags that mean nothing.
    clear_floating_point_flags()
