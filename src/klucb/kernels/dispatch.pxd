from klucb.kernels.interface cimport Batch, Compiled, Loop, Routines

cdef Routines routines

cdef Compiled compiled_family(str name) except *
cdef bint run_in_threads(Loop loop, const Batch* batch) noexcept nogil
