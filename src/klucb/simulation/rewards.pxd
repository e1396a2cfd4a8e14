# Where simulated rewards come from. A source is shared by all runs and never changes;
# a run keeps one Cursor an arm, so an arm's rewards do not depend on the other arms' pulls.

from klucb.formulas.variates cimport Stream


cdef struct Cursor:
    Stream stream
    const double* coming  # rewards that are drawn, but not yet given
    Py_ssize_t left


cdef class Source:
    cdef bint gives_counts  # every reward is a small whole number, and not negative

    cdef Source for_run(self)
    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil
    cdef int draw_ahead(
        self, Py_ssize_t arm, Cursor* cursor, double* buffer, Py_ssize_t n
    ) except -1 nogil


cdef inline double next_reward(Source source, Py_ssize_t arm, Cursor* cursor) except? -1 nogil:
    if cursor.left == 0:
        return source.draw(arm, cursor)
    cursor.left -= 1
    cursor.coming += 1
    return (cursor.coming - 1)[0]
