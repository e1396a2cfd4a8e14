# From a request's arguments to the arms and numbers that the ranker takes.


@cython.final
@cython.internal
@cython.freelist(8)
@cython.no_gc
cdef class Offer:
    """Some candidates, with what lines up with them."""

    cdef list candidates
    cdef cnp.ndarray arms, scores, values


cdef Offer read_offer(Recommending self, candidates, scores, values):
    """Gives None for the whole catalogue."""
    if candidates is None:
        if scores is None and values is None:
            return None
        name = "values" if scores is None else "scores"
        raise ValueError(f"{name} need candidates, with which they line up")
    cdef Offer offer = Offer.__new__(Offer)
    if scores is None and values is None:
        offer.candidates = as_list(candidates, "candidates", MOST_ITEMS)
    else:
        read_columns(self, offer, candidates, scores, values)
    offer.arms = new_vector(len(offer.candidates), cnp.NPY_INTP)
    return offer


cdef int read_columns(Recommending self, Offer offer, candidates, scores, values) except -1:
    names, columns = ("candidates",), (candidates,)
    for name, column in ("scores", scores), ("values", values):
        if column is not None:
            if is_number(column):
                raise TypeError(f"{name} must hold a number for each candidate, got {column!r}")
            names, columns = names + (name,), columns + (column,)
    rows = line_up(names, columns, True, True)
    offer.candidates = rows.items(0, MOST_ITEMS)
    if scores is not None:
        offer.scores = rows.numbers(1, "a score", self.lowest, 1e50)
        if self.lowest:
            offer.scores = offer.scores - self.lowest
    if values is not None:
        if self.lowest:
            raise ValueError(f"values multiply rewards that start at 0, not at {self.lowest:g}")
        offer.values = rows.numbers(len(names) - 1, "a value", 0, 1e50)
    return 0


cdef int begin(Recommending self, Offer offer, segment, Request* request) except -1:
    """Take the lock, and fill in the request. New candidates are added."""
    cdef Py_ssize_t i
    cdef Py_ssize_t* arms = NULL if offer is None else integers(offer.arms)
    request[0] = Request(arms, 0, NULL, NULL, 0)
    self.enter()
    cdef bint is_known = offer is None or look_up(self, offer.candidates, arms)
    if not is_known:
        self.leave()
        offer.candidates = items.as_items(offer.candidates)  # all must be valid before one is added
        self.enter()
    try:
        if offer is not None:
            request.n = len(offer.candidates)
            request.scores = NULL if offer.scores is None else doubles(offer.scores)
            request.values = NULL if offer.values is None else doubles(offer.values)
        for i in range(0 if is_known else request.n):
            arms[i] = self.enrol(offer.candidates[i])
        request.segment = self.admit(segment)
    except BaseException:
        self.leave()
        raise
    return 0


cdef bint look_up(Recommending self, list values, Py_ssize_t* arms) noexcept:
    """Write the items' arms. Gives False at the first value that is not a known item."""
    cdef Py_ssize_t i
    for i in range(len(values)):
        value = values[i]
        arms[i] = arm_of(self.ledger, value) if type(value) is str or type(value) is int else NONE
        if arms[i] == NONE:
            return False
    return True
