from klucb.kernels.interface cimport Batch, Compiled, Loop, Routines

cdef enum:
    MOST_THREADS = 8  # memory is the limit beyond
    SHARE = 1 << 17  # the fewest elements that repay a thread's start

ctypedef void (*Job)(void* context, Py_ssize_t part) noexcept nogil

cdef Routines routines

cdef Compiled compiled_family(str name) except *
cdef void fan_out(Job job, void* context, Py_ssize_t parts) noexcept nogil
cdef bint run_in_threads(Loop loop, const Batch* batch) noexcept nogil


cdef inline Py_ssize_t start_of_part(Py_ssize_t size, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """Where the i-th of n nearly equal parts begins. The first is the largest."""
    return i * (size // n) + min(i, size % n)
