# The arms of a simulated bandit. A source is shared by all runs and never changes;
# a run keeps one Cursor an arm, so an arm's rewards do not depend on the other arms' pulls.

from klucb.formulas.variates cimport Stream


cdef struct Cursor:
    Stream stream
    const double* block  # for a source that draws in blocks
    Py_ssize_t left


cdef class Source:
    cdef Source for_run(self)
    cdef double draw(self, Py_ssize_t arm, Cursor* cursor) except? -1 nogil
