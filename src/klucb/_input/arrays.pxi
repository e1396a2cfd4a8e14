# One collection of numbers, arms or items.


cdef str place(Py_ssize_t at, tuple shape, object table):
    """The words that end a message about one entry of an array, counted in C order."""
    if len(shape) == 1:
        return f" in row {at}" if table is None else table.where(at)
    return f" at {tuple([int(i) for i in np.unravel_index(at, shape)])}" if shape else ""


cdef inline bint is_sequence(object values) noexcept:
    return type(values) is list or type(values) is tuple


cdef cnp.ndarray array_of_entries(tuple entries, str name):
    """Plain numbers are read here, several times faster than NumPy does it."""
    cdef cnp.ndarray array = new_vector(len(entries), cnp.NPY_DOUBLE)
    cdef Py_ssize_t i
    cdef int overflow = 0
    for i in range(len(entries)):
        value = entries[i]
        if isinstance(value, float):
            doubles(array)[i] = PyFloat_AS_DOUBLE(value)
        elif isinstance(value, int):
            doubles(array)[i] = PyLong_AsLongAndOverflow(value, &overflow)
        else:
            overflow = 1
        if overflow:
            return array_of_others(entries, name)
    return array


cdef cnp.ndarray array_of_others(tuple entries, str name):
    # NumPy would drop the masks of nested arrays.
    parts = [as_array(part, name) if isinstance(part, cnp.ndarray) else part for part in entries]
    try:
        array = np.asarray(parts)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have the same length") from error
    # One string would turn all the numbers beside it into strings, and hide its row.
    return np.array(parts, object) if array.dtype.kind in "SU" else array


cdef cnp.ndarray as_array(object values, str name):
    """A bare array of any type. What was masked is NaN."""
    if is_sequence(values):
        return array_of_entries(tuple(values), name)
    if (mask := mask_of(values)) is not None:
        numeric = values.dtype.kind in "biuf"
        return np.where(mask, NAN, values.data if numeric else values.data.astype(object))
    if isinstance(values, (range, Iterator, KeysView, ValuesView)):
        return as_array(listed(values, name), name)
    if isinstance(values, (dict, set, frozenset)):
        raise TypeError(f"{name} must be numbers in order, not a {type(values).__name__}")
    return np.asarray(values)


cdef cnp.ndarray as_doubles(object values, str name, object table=None):
    """An aligned array of native doubles, of any shape and strides, with NaN for a blank."""
    cdef cnp.ndarray array = values if cnp.PyArray_CheckExact(values) else as_array(values, name)
    if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(array):
        return array
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    cdef bytes label = name.encode()
    cdef list numbers = []
    for value in array.flat:
        try:
            numbers.append(convert_number(value, label))
        except (TypeError, ValueError) as error:
            # None is a blank in a column of data, and more likely a slip anywhere else.
            blank = table is not None if value is None else is_blank(value)
            if not (blank and cnp.PyArray_NDIM(array)):
                raise type(error)(f"{error}{place(len(numbers), np.shape(array), table)}") from None
            numbers.append(NAN)
    return np.array(numbers).reshape(np.shape(array))


cdef cnp.ndarray as_vector(object values, str name, object table=None):
    """A contiguous array of doubles with one dimension."""
    if not (cnp.PyArray_CheckExact(values) or is_sequence(values)):
        values = column(values, name)
        if (mask := mask_of(values)) is not None:
            raise ValueError(f"{name} is masked{place(mask.argmax(), mask.shape, table)}")
    return cnp.PyArray_GETCONTIGUOUS(one_dimension(as_doubles(values, name, table), name))


cdef inline cnp.ndarray one_dimension(cnp.ndarray array, str name):
    if cnp.PyArray_NDIM(array) == 2 and cnp.PyArray_DIM(array, 1) == 1:
        return cnp.PyArray_Ravel(array, cnp.NPY_CORDER)
    if cnp.PyArray_NDIM(array) != 1:
        raise ValueError(f"{name} must have one dimension, got the shape {np.shape(array)}")
    return array


cdef cnp.ndarray within(
    cnp.ndarray values, str name, double low, double high, bint nan_ok, object table=None
):
    """A user's doubles in [low, high], or a copy in which some are `snapped` to it.

    A refusal says where the number is, unless NaN is allowed, as it is in a formula's argument.
    """
    cdef cnp.ndarray flat = (
        values if cnp.PyArray_ISONESEGMENT(values) else cnp.PyArray_GETCONTIGUOUS(values)
    )
    if routines.all_within(doubles(flat), cnp.PyArray_SIZE(flat), low, high):
        return values
    flat = cnp.PyArray_NewCopy(values, cnp.NPY_CORDER)
    cdef double* data = doubles(flat)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(flat)):
        data[i] = snapped(data[i], low, high)
        if is_refused(data[i], low, high, nan_ok):
            refuse(name, data[i], low, high, "" if nan_ok else place(i, np.shape(flat), table))
    return flat


cdef cnp.ndarray as_arms(object arms, object table=None):
    """A contiguous array of intp, without masked ones. The caller checks that they exist."""
    if cnp.PyArray_CheckExact(arms):
        return array_of_arms(arms, table)
    if type(arms) is range:
        check_length(arms, "arms")
        return np.arange(as_arm(arms.start), as_arm(arms.stop), as_arm(arms.step), np.intp)
    if not (is_sequence(arms) or type(arms) is set):
        arms = column(arms, "arms")
        if hasattr(arms, "__array__") and mask_of(arms) is None:
            return array_of_arms(np.asarray(arms), table)
        arms = listed(arms, "arms")

    cdef tuple entries = tuple(arms)
    cdef cnp.ndarray array = new_vector(len(entries), cnp.NPY_INTP)
    cdef Py_ssize_t i
    for i in range(len(entries)):
        if not (PyLong_CheckExact(entries[i]) or is_numpy_integer(entries[i])):
            return array_of_arms(np.array(entries, object), table)
        integers(array)[i] = as_arm(entries[i])
    return array


cdef cnp.ndarray array_of_arms(cnp.ndarray array, object table):
    array = one_dimension(array, "arms")
    if cnp.PyArray_TYPE(array) == cnp.NPY_INTP and cnp.PyArray_ISCARRAY_RO(array):
        return array
    kind = array.dtype.kind
    if kind == "i":
        return array.astype(np.intp)
    if kind in "bO" and any([isinstance(value, (bool, BOOL)) for value in array]):
        raise TypeError(f"arms must be integers, not a mask, got {array!r}; see np.flatnonzero")
    numbers = as_doubles(array, "arms", table)
    if (broken := numbers != np.floor(numbers)).any():
        row = broken.argmax()
        where = place(row, np.shape(array), table)
        raise TypeError(f"an arm must be an integer, got {array[row]}{where}")
    if np.any(abs(numbers) > 2 ** 53):
        raise IndexError(f"there is no arm {array[abs(numbers).argmax()]}")
    return numbers.astype(np.intp)


cpdef list as_list(
    object values, str name, Py_ssize_t most, object convert=None, object table=None
):
    """A new list of at most `most` entries, without masked ones, each passed through `convert`."""
    cdef list entries
    cdef Py_ssize_t row = 0
    if is_sequence(values) and len(values) <= most:
        entries = list(values)
    else:
        entries = listed(values, name, most)
    if convert is not None:
        try:
            for row in range(len(entries)):
                entries[row] = convert(entries[row])
        except (TypeError, ValueError) as error:
            if (mask := mask_of(values)) is not None:
                row = np.flatnonzero(~mask)[row]
            raise type(error)(f"{error}{place(row, (len(entries),), table)}") from None
    return entries


def checked_vector(values, str name, double low, double high):
    """A contiguous array of doubles in [low, high], with one dimension."""
    return within(as_vector(values, name), name, low, high, False)


def checked_array(values, str name, double low, double high):
    """A contiguous array of doubles in [low, high], of any shape."""
    return within(cnp.PyArray_GETCONTIGUOUS(as_doubles(values, name)), name, low, high, False)
