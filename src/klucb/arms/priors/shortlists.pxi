# The arms that a segment's request looks at, when there are too many to look at all.
#
# They are the segment's favourites, the leaders of all traffic, and a few drawn at random, so that
# every arm keeps its chance.


@cython.final
cdef class Shortlists:
    def __dealloc__(self):
        release(self.lists)

    cdef int propose(self, int segment, int arm, double mean) except -1 nogil:
        """Note an arm's posterior mean in a segment, whose favourites have the largest."""
        extend(&self.lists, segment + 1)
        cdef Favourites* favourites = &self.lists[segment]
        cdef int i, worst = 0
        for i in range(FAVOURITES):
            if favourites.arms[i] == arm and favourites.means[i]:
                favourites.means[i] = <float>mean
                return 0
        for i in range(1, FAVOURITES):
            worst = i if favourites.means[i] < favourites.means[worst] else worst
        if mean > favourites.means[worst]:
            favourites.arms[worst], favourites.means[worst] = arm, <float>mean
        return 0

    cdef Py_ssize_t write(
        self, int segment, Table* table, Stream* stream, Py_ssize_t* arms
    ) except -1 nogil:
        """Write the favourites and the draws, with repeats, and give their number."""
        extend(&self.lists, segment + 1)
        cdef Favourites* favourites = &self.lists[segment]
        cdef Py_ssize_t i, n = 0
        for i in range(FAVOURITES):
            if not is_enabled(table, favourites.arms[i]):
                favourites.means[i] = 0
            arms[n] = favourites.arms[i]
            n += favourites.means[i] > 0
        if table.n_listed > 1.25 * table.n_enabled:
            prune_roster(table)
        for i in range(DRAWS):
            arms[n + i] = table.roster[below(stream, table.n_listed)]
        return n + DRAWS
