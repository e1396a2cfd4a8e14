# From a request's arguments to the arms and numbers that the ranker takes.


@cython.final
@cython.internal
@cython.freelist(8)
@cython.no_gc
cdef class Candidates:
    """The items that a request may show, with what lines up with them."""

    cdef list items
    cdef cnp.ndarray arms, scores, values


cdef Candidates read_candidates(Recommending self, candidates, scores, values):
    """Gives None for the whole catalogue."""
    if candidates is None:
        if scores is None and values is None:
            return None
        name = "values" if scores is None else "scores"
        raise ValueError(f"{name} need candidates, with which they line up")
    cdef Candidates listed = Candidates.__new__(Candidates)
    if scores is None and values is None:
        listed.items = as_list(candidates, "candidates", MOST_ITEMS)
    else:
        read_columns(self, listed, candidates, scores, values)
    listed.arms = new_vector(len(listed.items), cnp.NPY_INTP)
    return listed


cdef int read_columns(Recommending self, Candidates listed, candidates, scores, values) except -1:
    names, columns = ("candidates",), (candidates,)
    for name, column in ("scores", scores), ("values", values):
        if column is not None:
            if is_number(column):
                raise TypeError(f"{name} must hold a number for each candidate, got {column!r}")
            names, columns = names + (name,), columns + (column,)
    rows = line_up(names, columns, True, True)
    listed.items = rows.items(0, MOST_ITEMS)
    if scores is not None:
        listed.scores = rows.numbers(1, "a score", self.lowest, 1e50)
        if self.lowest:
            listed.scores = listed.scores - self.lowest
    if values is not None:
        if self.lowest:
            raise ValueError(f"values multiply rewards that start at 0, not at {self.lowest:g}")
        listed.values = rows.numbers(len(names) - 1, "a value", 0, 1e50)
    return 0


cdef int begin(Recommending self, Candidates listed, segment, Request* request) except -1:
    """Take the lock, and fill in the request. New candidates are added."""
    cdef Py_ssize_t i
    cdef Py_ssize_t* arms = NULL if listed is None else integers(listed.arms)
    request[0] = Request(arms, 0, NULL, NULL, 0)
    self.enter()
    cdef bint is_known = listed is None or look_up(self.ledger, listed.items, arms)
    if not is_known:
        self.leave()
        listed.items = items.as_items(listed.items)  # all must be valid before one is added
        self.enter()
    try:
        if listed is not None:
            request.n = len(listed.items)
            request.scores = NULL if listed.scores is None else doubles(listed.scores)
            request.values = NULL if listed.values is None else doubles(listed.values)
        for i in range(0 if is_known else request.n):
            arms[i] = self.enrol(listed.items[i])
        request.segment = self.admit(segment)
    except BaseException:
        self.leave()
        raise
    return 0


cdef bint look_up(Ledger ledger, list values, Py_ssize_t* arms) noexcept:
    """Write the items' arms. Gives False if a value is not a known item.

    In a large catalogue each step waits for memory, so it is begun for all items before the next.
    """
    cdef Py_ssize_t i, arm
    for i in range(len(values)):
        value = values[i]
        if type(value) is not str and type(value) is not int:
            return False
        arms[i] = <Py_ssize_t>hash_of(value)
        hash_table.prefetch_slot(&ledger.arms, arms[i])
    for i in range(len(values) if hash_table.is_large(&ledger.arms) else 0):
        if (arm := hash_table.likely_number(&ledger.arms, arms[i])) >= 0:
            prefetch(&ledger.entries[arm])
            prefetch(PySequence_Fast_ITEMS(ledger.items) + arm)
    for i in range(len(values)):
        arms[i] = arm_by_hash(ledger, values[i], arms[i])
        if arms[i] == NONE:
            return False
    return True
