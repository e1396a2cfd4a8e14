# Tokens that have been used, each as a serial number and a time in ticks.
#
# They are in order of time, in spans that each have a hash table, which is split when it grows
# large. So they take as little room when they are sparse as when they are dense.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT64_MAX
from libc.string cimport memmove

cdef enum:
    TICK = 4  # seconds
    LARGE = 896  # tokens. Each half then fits a table of 512 with little to spare


cdef packed struct SpentToken:
    uint64_t serial
    int tick


cdef inline int tick_of(double time) noexcept:
    return <int>min(max(time / TICK, 0.0), <double>INT32_MAX)


cdef inline uint64_t order_of(int tick, uint64_t serial) noexcept:
    return <uint64_t>tick << 32 | (serial * 0xD6E8FEB86659FD93ULL) >> 32


@cython.final
cdef class DeduplicationSet:
    def __cinit__(self):
        reserve(&self.spans, 1)
        self.spans[0], self.n_spans = Span(0, hash_table.empty(sizeof(SpentToken))), 1

    def __dealloc__(self):
        for span in self.spans[:self.n_spans]:
            hash_table.clear(&span.tokens)
        release(self.spans)

    cdef bint holds(self, double time, uint64_t serial) noexcept:
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        return hash_table.find(&span.tokens, serial) >= 0

    cdef bint add(self, double time, uint64_t serial) except -1:
        """Gives whether the token is new."""
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        if span.tokens.used == span.tokens.size >= LARGE:
            split_in_half(self, span - self.spans)
            span = span_at(self, order_of(tick_of(time), serial))
        cdef Py_ssize_t before = span.tokens.used
        put_token(&span.tokens, SpentToken(serial, tick_of(time)))
        self.size += span.tokens.used - before
        return span.tokens.used > before

    cdef void discard(self, double time, uint64_t serial) noexcept:
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        cdef Py_ssize_t number = hash_table.find(&span.tokens, serial)
        if number >= 0:
            hash_table.remove(&span.tokens, number)
            self.size -= 1
            if span.tokens.used == 0:
                drop_spans(self, span - self.spans, 1)

    cdef int forget(self, double horizon) except -1:
        self.horizon = max(self.horizon, horizon)
        cdef uint64_t start = order_of(tick_of(horizon), 0)
        cdef Py_ssize_t place = span_at(self, start) - self.spans
        if self.spans[place].start < start:
            split(self, place, start)
            place += 1
        drop_spans(self, 0, place)
        return 0

    cdef double start_of_latest(self, Py_ssize_t most) noexcept:
        """The earliest time, to within a table, since which there are at most so many tokens."""
        cdef Py_ssize_t place
        cdef double start = INFINITY
        for place in reversed(range(self.n_spans)):
            most -= self.spans[place].tokens.used
            if most < 0:
                break
            start = TICK * <double>(self.spans[place].start >> 32)
        return start

    def runs(self):
        """All the tokens, as strings of `SpentToken`s. None may have been discarded."""
        cdef Py_ssize_t place
        for place in range(self.n_spans):
            if size := self.spans[place].tokens.size:
                yield self.spans[place].tokens.records[:size * sizeof(SpentToken)]

    cdef int load(self, const char* data, Py_ssize_t size) except -1:
        """Add the tokens of one such string."""
        cdef const SpentToken* tokens = <const SpentToken*>data
        cdef Py_ssize_t i
        for i in range(size // <Py_ssize_t>sizeof(SpentToken)):
            self.add(TICK * <double>tokens[i].tick, tokens[i].serial)
        return 0


cdef inline Span* span_at(DeduplicationSet self, uint64_t order) noexcept:
    """The last that starts no later."""
    cdef Py_ssize_t middle, low = 0, high = self.n_spans
    while high - low > 1:
        middle = (low + high) // 2
        if self.spans[middle].start <= order:
            low = middle
        else:
            high = middle
    return &self.spans[low]


cdef inline int put_token(HashTable* table, SpentToken token) except -1:
    cdef Py_ssize_t number = hash_table.find_or_add(table, token.serial)
    (<SpentToken*>table.records)[number] = token
    return 0


cdef int split_in_half(DeduplicationSet self, Py_ssize_t place) except -1:
    """All of its table's records must be in use."""
    cdef const HashTable* table = &self.spans[place].tokens
    cdef uint64_t order, first = UINT64_MAX, last = 0
    cdef SpentToken token
    for token in (<SpentToken*>table.records)[:table.size]:
        order = order_of(token.tick, token.serial)
        first, last = min(first, order), max(last, order)
    return split(self, place, last - (last - first) // 2) if last > first else 0


cdef int split(DeduplicationSet self, Py_ssize_t place, uint64_t start) except -1:
    """Move a span's tokens from this one on to a new span."""
    cdef HashTable old = self.spans[place].tokens
    cdef HashTable[2] parts = [hash_table.empty(old.width), hash_table.empty(old.width)]
    cdef SpentToken token
    cdef Py_ssize_t number
    reserve(&self.spans, self.n_spans + 1)
    for number in range(old.size):
        token = (<SpentToken*>old.records)[number]
        if hash_table.is_used(&old, number):
            put_token(&parts[<int>(order_of(token.tick, token.serial) >= start)], token)
    hash_table.clear(&old)
    memmove(self.spans + place + 1, self.spans + place, (self.n_spans - place) * sizeof(Span))
    self.spans[place].tokens, self.spans[place + 1] = parts[0], Span(start, parts[1])
    self.n_spans += 1
    return 0


cdef void drop_spans(DeduplicationSet self, Py_ssize_t first, Py_ssize_t n) noexcept:
    """Their neighbours take over their time. One span is always left."""
    cdef Py_ssize_t place
    for place in range(first, first + n):
        self.size -= self.spans[place].tokens.used
        hash_table.clear(&self.spans[place].tokens)
    memmove(self.spans + first, self.spans + first + n, (self.n_spans - first - n) * sizeof(Span))
    self.n_spans = max(self.n_spans - n, 1)
    self.spans[0].start = 0
