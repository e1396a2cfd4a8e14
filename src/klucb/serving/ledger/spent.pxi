# The tokens that have been rewarded, at 8 bytes a slot.
#
# They are filed by their time, so that they expire a span at a time. Lasting ones never expire.

from libc.math cimport floor
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from klucb.serving.ledger cimport slots
from klucb.serving.ledger.slots cimport Slots

from heapq import heappop, heappush

cdef enum:
    SPAN = 4  # seconds
    SLOTS_A_PAGE = 4096


@cython.final
@cython.internal
cdef class Span:
    cdef Slots serials

    def __dealloc__(self):
        free(self.serials.keys)


cdef inline int64_t span_of(double time, uint64_t serial, bint lasting) noexcept:
    return -1 - <int64_t>(serial >> 56) if lasting else <int64_t>floor(max(time, 0.0) / SPAN)


cdef bint file_under(Spent self, object number, uint64_t serial) except -1:
    cdef Span span = self.spans.get(number)
    if span is None:
        span = self.spans[number] = Span.__new__(Span)
        if number >= 0:
            heappush(self.oldest, number)
    cdef Py_ssize_t before = span.serials.size
    slots.insert(&span.serials, serial or 1, False)
    self.size += span.serials.size - before
    return span.serials.size > before


@cython.final
cdef class Spent:
    def __cinit__(self):
        self.spans, self.oldest = {}, []

    cdef bint holds(self, double time, uint64_t serial, bint lasting) except -1:
        cdef Span span = self.spans.get(span_of(time, serial, lasting))
        return span is not None and slots.find(&span.serials, serial or 1) >= 0

    cdef bint add(self, double time, uint64_t serial, bint lasting) except -1:
        """Gives whether the token is new."""
        return file_under(self, span_of(time, serial, lasting), serial)

    cdef int forget(self, double horizon) except -1:
        self.horizon = max(self.horizon, horizon)
        while self.oldest and (<int64_t>self.oldest[0] + 1) * SPAN <= horizon:
            self.size -= (<Span>self.spans.pop(heappop(self.oldest))).serials.size
        return 0

    def runs(self):
        """All the tokens, as runs of words: span numbers, each with a count and serials."""
        cdef uint64_t[2 * SLOTS_A_PAGE + 2] words
        cdef Py_ssize_t start, at, first, size = 0
        cdef Span span
        for number, span in list(self.spans.items()):
            for start in range(0, span.serials.capacity, SLOTS_A_PAGE):
                first, size = size, size + 2
                for at in range(start, min(start + SLOTS_A_PAGE, span.serials.capacity)):
                    words[size] = span.serials.keys[at]
                    size += words[size] != 0
                words[first], words[first + 1] = <uint64_t><int64_t>number, size - first - 2
                if size >= SLOTS_A_PAGE:
                    yield (<char*>words)[:8 * size]
                    size = 0
        if size:
            yield (<char*>words)[:8 * size]

    cdef int load(self, const char* data, Py_ssize_t size) except -1:
        """Add the tokens of one such run."""
        cdef uint64_t word, left = 0
        cdef Py_ssize_t at
        number = None
        for at in range(size // 8):
            memcpy(&word, data + 8 * at, 8)
            if left:
                file_under(self, number, word)
                left -= 1
                number = number if left else None
            elif number is None:
                number = <int64_t>word
            else:
                left = word
                number = number if left else None
        return 0
