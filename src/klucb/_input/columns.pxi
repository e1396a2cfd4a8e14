# Several arguments read as the columns of one table.


cdef inline Py_ssize_t plain_length(object values) noexcept:
    """The length of a list, a tuple or a bare array, and -1 for anything else."""
    if cnp.PyArray_CheckExact(values):
        return cnp.PyArray_DIM(values, 0) if cnp.PyArray_NDIM(values) else -1
    if PyList_CheckExact(values):
        return len(<list>values)
    return len(<tuple>values) if PyTuple_CheckExact(values) else -1


cpdef Rows line_up(tuple names, tuple columns, bint keyed=True, bint spare_labels=False):
    """Pair the rows of these arguments, and leave out those that any of them masks.

    After the first, a column may be None, or one number for all rows. With `keyed`, the first
    holds the things that the others are about, and they may be labelled by those. With
    `spare_labels`, labelled columns may have more rows than it asks for.
    """
    cdef Rows table = Rows.__new__(Rows)
    table.names, table.columns, table.size = names, columns, plain_length(columns[0])
    if table.size >= 0:
        for values in columns:
            if not (plain_length(values) == table.size or values is None or is_number(values)):
                break
        else:
            return table
    if is_single(columns[0]):
        raise TypeError(f"expected a collection of {names[0]}, got {columns[0]!r}")
    table.columns, table.rows, table.labels = align(names, columns, keyed, spare_labels)
    table.size = len(table.columns[0])
    return table


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Rows:
    """Columns of one length, each of which is read by the method for its kind."""

    cpdef str where(self, Py_ssize_t row):
        """The words that end a message about this row, which find it in the user's data."""
        if self.rows is not None:
            row = self.rows[row]
        label = row if self.labels is None else self.labels[row]
        label = label.item() if isinstance(label, cnp.number) else label
        if type(label) is int and label == row:
            return f" in row {row}"
        return f" in row {row} (labelled {label!r})"

    cpdef cnp.ndarray arms(self, Py_ssize_t at):
        """A column of arms. Whether they exist is for the caller to check."""
        return sized(self, at, as_arms(self.columns[at], self))

    cpdef list items(self, Py_ssize_t at, Py_ssize_t most, object convert=None):
        """A new list of a column's entries, each passed through `convert`."""
        return sized(self, at, as_list(self.columns[at], self.names[at], most, convert, self))

    cpdef cnp.ndarray unchecked(self, Py_ssize_t at):
        """A column as contiguous doubles, with NaN for a blank."""
        values, name = self.columns[at], self.names[at]
        if plain_length(values) >= 0 or not (is_number(values) or is_single(values)):
            return sized(self, at, as_vector(values, name, self))
        cdef cnp.ndarray repeated = new_vector(self.size, cnp.NPY_DOUBLE)
        cnp.PyArray_FillWithScalar(repeated, convert_number(values, name.encode()))
        return repeated

    cpdef cnp.ndarray checked(
        self, cnp.ndarray values, str name, double low, double high, cnp.ndarray weights=None
    ):
        """The doubles, `snapped` to [low, high]. A NaN of weight 0 becomes a valid number."""
        if routines.all_within(doubles(values), self.size, low, high):
            return values
        if weights is not None:
            values = np.where(np.isnan(values) & (weights == 0), min(max(0, low), high), values)
        return within(values, name, low, high, False, self)

    cpdef cnp.ndarray numbers(
        self, Py_ssize_t at, str name, double low, double high, cnp.ndarray weights=None
    ):
        """A column as contiguous doubles in [low, high]; `name` is what one of them is called."""
        return self.checked(self.unchecked(at), name, low, high, weights)

    cpdef cnp.ndarray weights(self, Py_ssize_t at):
        """A column of weights, or None if it is None."""
        return None if self.columns[at] is None else self.numbers(at, "weight", 0, HUGE_INPUT)


cdef object sized(Rows table, Py_ssize_t at, object values):
    """Callers trust `size` with pointers, and a list may have changed since it was measured."""
    if len(values) != table.size:
        check_lengths(("rows", table.names[at]), (table.size, len(values)))
    return values
