# The one way to grow an array. An array starts as NULL and keeps its own capacity, just before its
# first element. So it must be given back with `release`, never with `free`.
#
#   reserve(&array, n)  makes room for n elements. Those that it had keep their values
#   extend(&array, n)   does the same, and sets the elements that are new to zero
#   length(array)       is the largest n so far
#
# Both may move the array, take constant time on average, and raise MemoryError if they must.

cdef extern from *:
    """
    #include <stdlib.h>
    #include <string.h>

    typedef struct { size_t length, capacity; } klucb_header;

    static int klucb_lengthen(void* address, size_t n, size_t width, int zeroed) {
        klucb_header* header;
        klucb_header old = {0, 0};
        memcpy(&header, address, sizeof header);
        if (header) old = *--header;
        if (n > old.capacity) {
            size_t ample = old.capacity + old.capacity / 2 + 4, capacity = n > ample ? n : ample;
            header = capacity > PY_SSIZE_T_MAX / width ? NULL
                : (klucb_header*)realloc(header, sizeof *header + capacity * width);
            if (!header) {
                PyGILState_STATE state = PyGILState_Ensure();
                PyErr_NoMemory();
                PyGILState_Release(state);
                return -1;
            }
            header->capacity = capacity;
        }
        header++->length = n;
        if (zeroed) memset((char*)header + old.length * width, 0, (n - old.length) * width);
        memcpy(address, &header, sizeof header);
        return 0;
    }

    #define klucb_length(array) ((array) ? (Py_ssize_t)((klucb_header*)(array))[-1].length : 0)
    #define klucb_release(array) free((array) ? (klucb_header*)(array) - 1 : NULL)
    #define klucb_grow(address, n, zeroed) ((n) <= klucb_length(*(address)) ? 0 \\
        : klucb_lengthen(address, (size_t)(n), sizeof **(address), zeroed))
    #define klucb_reserve(address, n) klucb_grow(address, n, 0)
    #define klucb_extend(address, n) klucb_grow(address, n, 1)

    #ifdef _MSC_VER
    #define klucb_prefetch(address) ((void)0)
    #else  /* the empty statement keeps GCC from dropping a function that does nothing else */
    #define klucb_prefetch(address) { __builtin_prefetch(address); __asm__ volatile(""); }
    #endif
    """
    int reserve "klucb_reserve"(void* address, Py_ssize_t n) except -1 nogil
    int extend "klucb_extend"(void* address, Py_ssize_t n) except -1 nogil
    Py_ssize_t length "klucb_length"(const void* array) noexcept nogil
    void release "klucb_release"(void* array) noexcept nogil
    void prefetch "klucb_prefetch"(const void* address) noexcept nogil  # starts to load it
