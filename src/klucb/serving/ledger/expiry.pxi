# For how long a name's spent tokens are remembered. Workers that read one log agree on it.
#
# A sweep forgets the tokens that had expired at the sweep before. So a token that was accepted just
# in time, or has waited out an outage of the store, has the time between the two to arrive in.

cdef enum:
    LEAST_GRACE = 60  # seconds
    LAPSE = 7 * 24 * 3600  # seconds until a window that no worker declares is given up
    # The bounds of the window that a worker declares as infinite.
    SHORTEST_WINDOW = 3600
    LONGEST_WINDOW = 30 * 24 * 3600

MOST_SPENT = 1_000_000


cdef inline bint is_flexible(const Expiry* expiry) noexcept:
    return expiry.flexible != 0 and expiry.swept <= expiry.flexible + LAPSE


cdef int expire(LedgerWorker self, double time, double window) except -1:
    """A worker with this window was at work at this time."""
    cdef Expiry* expiry = &self.expiry
    if window == INFINITY:
        expiry.flexible, window = max(time, 1.0), SHORTEST_WINDOW
    if window >= expiry.longest or time > expiry.declared + LAPSE:
        expiry.longest, expiry.declared = window, time
    cdef double span = SHORTEST_WINDOW if is_flexible(expiry) else expiry.longest
    if time < expiry.swept + max(span / 4, LEAST_GRACE):
        return 0
    cdef double horizon = expiry.swept - expiry.longest
    cdef Py_ssize_t added = self.spent.size - <Py_ssize_t>expiry.remembered
    if is_flexible(expiry):
        horizon = min(horizon - (expiry.longest - span) / 4, expiry.cutoff)
    self.spent.forget(horizon)
    # Room is left for what will come until the sweep after the next.
    cdef Py_ssize_t room = min(2 * max(added, 0), MOST_SPENT // 8)
    cdef double crowded = self.spent.start_of_latest(MOST_SPENT - room)
    expiry.cutoff = max(expiry.cutoff, time - LONGEST_WINDOW, min(crowded, time - SHORTEST_WINDOW))
    expiry.swept, expiry.remembered = time, self.spent.size
    return 0


cdef double window_at(LedgerWorker self, double time) noexcept:
    """The age up to which this worker accepts a token."""
    if self.window < INFINITY:
        return self.window
    cdef double cutoff = self.expiry.cutoff or -INFINITY
    return min(time - cutoff, <double>LONGEST_WINDOW)
