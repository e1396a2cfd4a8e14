from libc.stdint cimport uint16_t

cdef enum:
    LONGEST_ITEM = 4096  # characters
    MOST_ITEMS = 100000000


# An encoded item or segment. Its bytes belong to someone else.
cdef struct Key:
    const char* data
    uint16_t size
    bint integer  # the bytes are JSON, of an integer or a tuple, and not the UTF-8 of a str


cpdef object as_item(object value, str name=*)
cpdef object as_segment(object value)
cdef object encode(object item, Key* key)
cdef object decode(Key key)
