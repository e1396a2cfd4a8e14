# From a user to a variant: a hash gives the user a point on a line, whose pieces the variants own.

from klucb.formulas.variates cimport STRIDE, Stream, below, next_bits
from klucb.serving.items cimport Key, as_item, encode
from klucb.serving.siphash cimport siphash

import hashlib
import struct
from array import array

cpdef enum:
    POINT_BITS = 40  # the line has 2 ** 40 points for each variant that it began with

cdef enum:
    SALT_KEY = 16  # bytes


cpdef uint64_t identity_of(object user, bytes salt, bint integers_apart=False) except? 0:
    """What stands for a checked id in tokens and stores. An integer is its decimal text."""
    cdef Key key
    if len(salt) != 2 * SALT_KEY:
        raise ValueError(f"an experiment's salt has {2 * SALT_KEY} bytes, got {len(salt)}")
    owner = encode(user, &key)  # no-cython-lint
    return siphash(
        <const unsigned char*>salt + SALT_KEY * (integers_apart and key.integer),
        <const unsigned char*>key.data, key.size,
    )


cdef object number_of_split(tuple shares):
    """What stands for these shares in events and tokens. It is never 0."""
    digest = hashlib.sha256(struct.pack(f"<{len(shares)}d", *shares)).digest()
    return int.from_bytes(digest[:4], "little") or 1


@cython.final
cdef class Router:
    """One split of the traffic. `pieces` has the end and the owner of each, in order."""

    cdef readonly uint32_t split
    cdef readonly tuple shares
    cdef const unsigned long long[::1] founders, ends, owners

    def __cinit__(self, tuple shares not None, founders, pieces):
        self.split, self.shares = number_of_split(shares), shares
        self.founders = array("Q", founders)
        self.ends, self.owners = [array("Q", column) for column in zip(*pieces)]

    cdef uint64_t point_of(self, uint64_t identity) noexcept:
        """Rendezvous hashing picks the founder on whose first stretch the user's point lies."""
        cdef Stream ranking
        cdef uint64_t bits, most = 0
        cdef Py_ssize_t i, best = 0
        for i in range(self.founders.shape[0]):
            ranking = Stream(identity + self.founders[i] * STRIDE, 0)
            bits = next_bits(&ranking)
            best, most = i if bits >= most else best, max(bits, most)
        ranking = Stream(identity - STRIDE, 0)
        return point_on(best, next_bits(&ranking))

    cdef uint64_t random_point(self, Stream* stream) noexcept:
        cdef Py_ssize_t stretch = below(stream, self.founders.shape[0])
        return point_on(stretch, next_bits(stream))

    cdef inline Py_ssize_t owner(self, uint64_t point) noexcept:
        cdef Py_ssize_t half, first = 0, n = self.ends.shape[0]
        while n > 1:
            half = n // 2
            first += half * (self.ends[first + half - 1] <= point)
            n -= half
        return self.owners[first]


cdef inline uint64_t point_on(uint64_t stretch, uint64_t bits) noexcept:
    return stretch << POINT_BITS | bits >> (64 - POINT_BITS)
