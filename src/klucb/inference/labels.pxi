# Numbers the distinct values of a long column, in the order in which they first appear.

from libc.string cimport memcpy


def number_objects(list values not None, Py_ssize_t most):
    """Each value's number. All those past the first `most` distinct ones get the number `most`."""
    numbers = np.empty(len(values), np.intp)
    cdef Py_ssize_t[::1] out = numbers
    cdef Py_ssize_t row
    cdef dict known = {}
    for row, value in enumerate(values[:len(numbers)]):
        number = known.get(value)
        if number is None:
            number = known.setdefault(value, len(known)) if len(known) < most else most
        out[row] = number
    return numbers


def number_bytes(const unsigned char[:, ::1] rows not None, Py_ssize_t most):
    """The same for rows of bytes, which are told apart by 64 bits of a hash."""
    numbers = np.full(len(rows), most, np.intp)
    cdef Py_ssize_t[::1] out = numbers
    cdef Py_ssize_t row
    cdef HashTable known = hash_table.empty(sizeof(uint64_t))
    try:
        for row in range(len(rows)):
            out[row] = hash_table.find_or_add(&known, digest(&rows[row, 0], rows.shape[1]))
            if out[row] == most:
                break
    finally:
        hash_table.clear(&known)
    return numbers


cdef inline uint64_t digest(const unsigned char* data, Py_ssize_t size) noexcept nogil:
    cdef Stream state = Stream(0, 0)
    cdef uint64_t word
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, data + 8 * i, 8)
        state.position = next_bits(&state) ^ word
    word = 0
    for i in range(size - size % 8, size):
        word = word << 8 | data[i]
    return next_bits(&state) ^ word
