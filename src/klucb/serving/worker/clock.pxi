# The time that a name's workers agree on.

from klucb._input.native cimport as_number


@cython.final
cdef class Clock:
    """The user's clock; or else the monotonic one, which the worker sets by the store's."""

    def __cinit__(self, source=None):
        if not (source is None or callable(source)):
            raise TypeError(f"clock must be a function that gives Unix seconds, got {source!r}")
        self.source, self.offset = source, host.time() - perf_counter()
        self.poll()
        time_on(self)

    cdef int poll(self) except -1:
        """Ask the user's clock. `time_on` repeats its answer, and so runs no Python code."""
        cdef double time
        if self.source is not None:
            time = as_number(self.source(), "the clock's time", 0, 1e11)
            self.latest = max(time, self.latest)
        return 0

    def now(self):
        self.poll()
        return time_on(self)

    def follow(self, double time):
        """Move forward to this time, unless the clock is the user's."""
        self.offset += max(time - time_on(self), 0.0)
