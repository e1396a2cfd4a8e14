# The latest deletions, or resets. They void late changes, even of an item that is not there.

from collections import OrderedDict

cdef enum:
    REMEMBERED = 4096


@cython.final
cdef class Tombstones:
    def __cinit__(self):
        self.recent, self.unlisted = OrderedDict(), {}

    cdef double time_of(self, object item) except -1:
        """The time of the item's latest tombstone, or 0."""
        if not (self.recent or self.unlisted):
            return 0
        return max(self.recent.get(item, 0.0), self.unlisted.get(item, 0.0))

    cdef double latest(self, object item) except -1:
        """The same, allowing for a tombstone that has been forgotten."""
        return max(self.time_of(item), self.horizon)

    cdef int note(self, object item, double time, bint is_stored) except -1:
        if not is_stored:
            self.unlisted[item] = max(self.unlisted.get(item, 0.0), time)
            return 0
        if self.unlisted and self.unlisted.get(item, time + 1) <= time:
            del self.unlisted[item]
            self.unlisted = self.unlisted or {}  # an emptied dict keeps its memory
        self.recent[item] = max(self.recent.pop(item, 0.0), time)
        if len(self.recent) > REMEMBERED:
            self.horizon = max(self.horizon, self.recent.popitem(False)[1])
        return 0
