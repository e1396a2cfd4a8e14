# A worker's newest events, written straight into blocks of its journal.
#
# An event stands between two copies of a word that holds its size and its block's tag. The second
# is written last, so an event is whole if they match, whenever the process or the disk stopped.

from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.string cimport memcpy

from klucb.serving.siphash cimport siphash

cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define klucb_keep_order() _ReadWriteBarrier()
    #else
    #define klucb_keep_order() __asm__ __volatile__("" ::: "memory")
    #endif
    """
    void keep_order "klucb_keep_order" () noexcept nogil

cdef enum:
    MARK = 4  # bytes


@cython.final
cdef class Outbox:
    """`allocate(size, time, index)` gives each block, which has a zeroed `view` and a `tag`."""

    def __cinit__(self):
        self.blocks = []

    cdef char* reserve(self, Py_ssize_t size) except NULL:
        """Room for an event of at most 60,000 bytes. It counts only once it is committed."""
        if self.end - self.at < size + 2 * MARK:
            block = self.allocate(size + 2 * MARK, self.time, len(self.blocks))
            self.blocks.append(block)
            self.tag, self.at = block.tag, <char*>PyMemoryView_GET_BUFFER(block.view).buf
            self.end = self.at + len(block.view)
        return self.at + MARK

    cdef void commit(self, char* end) noexcept:
        cdef uint32_t mark = <uint32_t>(end - self.at - MARK) << 16 | self.tag
        memcpy(self.at, &mark, MARK)
        keep_order()
        memcpy(end, &mark, MARK)
        self.size += end + MARK - self.at
        self.at = end + MARK

    cdef void stamp(self, double time) noexcept:
        """Later events go into blocks of this time, which `Worker.apply` is told."""
        self.time, self.at, self.end, self.turn = time, NULL, NULL, self.turn + 1

    def peek(self):
        """The blocks, and the number of changes in them."""
        return self.blocks, self.changes

    def take(self):
        """Give those up. The caller holds the lock."""
        taken = self.peek()
        self.blocks, self.changes, self.size = [], 0, 0
        self.stamp(self.time)
        return taken


def events_in(const unsigned char[::1] view, uint16_t tag):
    """A block's whole events, one after another."""
    cdef bytearray body = bytearray(len(view))
    cdef Py_ssize_t size, at = 0, filled = 0
    cdef uint32_t first, second
    while at + 2 * MARK <= len(view):
        memcpy(&first, &view[at], MARK)
        size = first >> 16
        if <uint16_t>first != tag or at + size + 2 * MARK > len(view):
            break
        memcpy(&second, &view[at + MARK + size], MARK)
        if second != first:
            break
        memcpy(<char*>body + filled, &view[at + MARK], size)
        at, filled = at + size + 2 * MARK, filled + size
    return (<char*>body)[:filled]


def checksum(const unsigned char[::1] data):
    """SipHash-2-4 under a key of zeros. The library's checksums would give up the GIL."""
    return siphash(<const unsigned char*>b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", &data[0], len(data))
