# Which visitors a lift may compare, when the split changes during their window.
#
# A user who is moved sees two variants, so their outcome speaks for neither. All whom the change
# would move are left out, whether or not they came back, and so whatever they brought. Since a
# variant gives up its newest points first, those who stay have the least of its shares.

from bisect import bisect_left


@cython.final
cdef class History:
    """The routers so far, and when each but the first took over."""

    cdef readonly tuple routers, times
    cdef dict splits
    cdef dict strata  # for a run of routers, the split of those who stay
    cdef uint32_t moved  # the split of those who do not, in which no variant has a share

    def __cinit__(self, tuple routers not None, tuple times not None, dict splits not None):
        self.routers, self.times, self.splits, self.strata = routers, times, splits, {}
        self.moved = self.register((0.0,) * len(routers[0].shares))

    cdef object register(self, tuple shares):
        split = number_of_split(shares)
        self.splits[split] = shares
        return split

    cdef uint32_t stratum(self, const Visitor* user, double window) except? 0:
        """The split under which the user's outcome in this window is tallied."""
        if not self.times or <double>self.times[len(self.times) - 1] < user.time:
            return user.split
        cdef Py_ssize_t first = bisect_left(self.times, user.time)
        cdef Py_ssize_t last = bisect_left(self.times, user.time + window)
        while first < last and (<Router>self.routers[first]).split != user.split:
            first += 1
        if first == last:
            return user.split
        cdef uint64_t point = (<Router>self.routers[first]).point_of(user.identity)
        for router in self.routers[first + 1:last + 1]:
            if (<Router>router).owner(point) != user.variant:
                return self.moved
        if (first, last) not in self.strata:
            shares = [router.shares for router in self.routers[first:last + 1]]
            self.strata[first, last] = self.register(tuple(map(min, *shares)))
        return self.strata[first, last]
