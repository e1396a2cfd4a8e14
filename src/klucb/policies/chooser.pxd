cimport cython

from klucb.arms.knowledge cimport Knowledge
from klucb.arms.table cimport Table
from klucb.policies.agent cimport Agent
from klucb.policies.conclusions cimport Referee
from klucb.policies.rule cimport Rule
from klucb.policies.searches.scan cimport Search


@cython.final
cdef class Chooser(Agent):
    cdef Knowledge knowledge
    cdef Rule rule
    cdef Search search
    cdef Table* table  # as the rule sees it
    cdef int* listed  # the distinct candidates of the current call
    cdef Py_ssize_t capacity
    cdef bint explores  # forgetting can force a choice
    cdef bint all_listed  # `listed` holds every arm, in order
    cdef Chooser spare  # an idle copy, for the next call that runs the user's code
    cdef Referee referee  # once an answer has been asked for

    cdef int copy_from(self, Chooser other, bint for_choosing) except -1
    cdef int select(self, const Py_ssize_t* candidates, Py_ssize_t n) except -1 nogil
    cdef Py_ssize_t select_many(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
    ) except -1 nogil
    cdef int report(self, const Py_ssize_t* candidates, Py_ssize_t n, double* out) except -1 nogil
