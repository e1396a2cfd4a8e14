# Tokens that have been used, at 12 bytes a slot: a serial number, and the token's time in ticks.
#
# They are in order of time, in spans that each have a hash table, which is split when it grows
# large. So they take as little room when they are sparse as when they are dense.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT64_MAX, int64_t
from libc.string cimport memmove

cdef enum:
    TICK = 4  # seconds
    LARGE = 1024  # slots


cdef packed struct SpentToken:
    uint64_t serial
    int tick


cdef inline int tick_of(double time) noexcept:
    return <int>min(max(time / TICK, 0.0), <double>INT32_MAX)


cdef inline uint64_t order_of(int tick, uint64_t serial) noexcept:
    return <uint64_t>tick << 32 | (serial * 0xD6E8FEB86659FD93ULL) >> 32


@cython.final
cdef class Spent:
    def __cinit__(self):
        reserve(&self.spans, 1)
        self.spans[0], self.n_spans = Span(0, Slots(NULL, NULL, 0, 0)), 1

    def __dealloc__(self):
        cdef Py_ssize_t place
        for place in range(self.n_spans):
            free(self.spans[place].tokens.keys)
        release(self.spans)

    cdef bint holds(self, double time, uint64_t serial) noexcept:
        serial = serial or 1
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        return slots.find(&span.tokens, serial) >= 0

    cdef bint add(self, double time, uint64_t serial) except -1:
        """Gives whether the token is new."""
        serial = serial or 1
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        if span.tokens.capacity >= LARGE and slots.is_full(&span.tokens):
            split_in_half(self, span - self.spans)
            span = span_at(self, order_of(tick_of(time), serial))
        cdef Py_ssize_t before = span.tokens.size
        put_token(&span.tokens, serial, tick_of(time))
        self.size += span.tokens.size - before
        return span.tokens.size > before

    cdef void discard(self, double time, uint64_t serial) noexcept:
        serial = serial or 1
        cdef Span* span = span_at(self, order_of(tick_of(time), serial))
        if slots.find(&span.tokens, serial) >= 0:
            slots.remove(&span.tokens, serial)
            self.size -= 1
            if span.tokens.size == 0:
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
            most -= self.spans[place].tokens.size
            if most < 0:
                break
            start = TICK * <double>(self.spans[place].start >> 32)
        return start

    def runs(self):
        """All the tokens, as strings of `SpentToken`s. Nothing may change them meanwhile."""
        cdef SpentToken[4096] tokens
        cdef Py_ssize_t place, at, size = 0
        cdef const Slots* table
        for place in range(self.n_spans):
            for at in range(self.spans[place].tokens.capacity):
                table = &self.spans[place].tokens
                tokens[size] = SpentToken(table.keys[at], table.values[at])
                size += table.keys[at] != 0
                if size == 4096:
                    yield (<char*>tokens)[:size * sizeof(SpentToken)]
                    size = 0
        if size:
            yield (<char*>tokens)[:size * sizeof(SpentToken)]

    cdef int load(self, const char* data, Py_ssize_t size) except -1:
        """Add the tokens of one such string."""
        cdef const SpentToken* tokens = <const SpentToken*>data
        cdef Py_ssize_t i
        for i in range(size // <Py_ssize_t>sizeof(SpentToken)):
            self.add(TICK * <double>tokens[i].tick, tokens[i].serial)
        return 0

    cdef int load_words(self, const char* data, Py_ssize_t size) except -1:
        """The same for layout 2's runs of words: a tick, a count, and so many serial numbers."""
        cdef int64_t[2] head
        cdef uint64_t serial
        cdef const char* end = data + size
        while data < end:
            data = records.get(data, end, head, sizeof(head))
            for _ in range(head[1]):
                data = records.get(data, end, &serial, sizeof(serial))
                self.add(TICK * <double>head[0], serial)
        return 0


cdef inline Span* span_at(Spent self, uint64_t order) noexcept:
    """The last that starts no later."""
    cdef Py_ssize_t middle, low = 0, high = self.n_spans
    while high - low > 1:
        middle = (low + high) // 2
        if self.spans[middle].start <= order:
            low = middle
        else:
            high = middle
    return &self.spans[low]


cdef inline int put_token(Slots* tokens, uint64_t serial, int tick) except -1:
    cdef Py_ssize_t at = slots.insert(tokens, serial)
    tokens.values[at] = tick
    return 0


cdef int split_in_half(Spent self, Py_ssize_t place) except -1:
    cdef const Slots* tokens = &self.spans[place].tokens
    cdef uint64_t order, first = UINT64_MAX, last = 0
    cdef Py_ssize_t at
    for at in range(tokens.capacity):
        if tokens.keys[at]:
            order = order_of(tokens.values[at], tokens.keys[at])
            first, last = min(first, order), max(last, order)
    return split(self, place, last - (last - first) // 2) if last > first else 0


cdef int split(Spent self, Py_ssize_t place, uint64_t start) except -1:
    """Move a span's tokens from this one on to a new span."""
    cdef Slots old = self.spans[place].tokens
    cdef Slots[2] parts = [Slots(NULL, NULL, 0, 0), Slots(NULL, NULL, 0, 0)]
    cdef Py_ssize_t at
    cdef int is_later
    reserve(&self.spans, self.n_spans + 1)
    for at in range(old.capacity):
        if old.keys[at]:
            is_later = order_of(old.values[at], old.keys[at]) >= start
            put_token(&parts[is_later], old.keys[at], old.values[at])
    free(old.keys)
    memmove(self.spans + place + 1, self.spans + place, (self.n_spans - place) * sizeof(Span))
    self.spans[place].tokens, self.spans[place + 1] = parts[0], Span(start, parts[1])
    self.n_spans += 1
    return 0


cdef void drop_spans(Spent self, Py_ssize_t first, Py_ssize_t n) noexcept:
    """Their neighbours take over their time. One span is always left."""
    cdef Py_ssize_t place
    for place in range(first, first + n):
        self.size -= self.spans[place].tokens.size
        free(self.spans[place].tokens.keys)
        self.spans[place].tokens = Slots(NULL, NULL, 0, 0)
    memmove(self.spans + first, self.spans + first + n, (self.n_spans - first - n) * sizeof(Span))
    self.n_spans = max(self.n_spans - n, 1)
    self.spans[0].start = 0
