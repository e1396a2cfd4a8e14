# Compression. Atoms are dealt into bands, in which the distance to the nearer end varies
# by at most a factor of two, and a crowded band is replaced by its Gauss rule.
# Functions that allocate give -1 when memory runs out.

from libc.stdint cimport uint16_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from klucb.formulas.atoms cimport PARTS
from klucb.formulas.elementary cimport from_bits, to_bits
from klucb.formulas.gauss_rule cimport gauss_rule
from klucb.kernels.dispatch cimport routines
from klucb.kernels.interface cimport Moments

cdef enum:
    KEYS = 4096  # a band's key is its positions' sign and exponent
    FEW = 11  # a band with no more distinct atoms than this keeps them
    FULL = 4096  # a band is reduced whenever it holds this many


# Room for `capacity` positions, then as many weights.
cdef struct Atoms:
    double* positions
    double* weights
    Py_ssize_t size
    Py_ssize_t capacity


cdef struct Bands:
    Py_ssize_t used
    uint16_t slots[KEYS]  # by key; slot 0 is an always full band that stands for none
    uint16_t keys[KEYS + 1]  # by slot
    Atoms bands[KEYS + 1]


cdef inline int reserve(Atoms* atoms, Py_ssize_t capacity) noexcept nogil:
    capacity += -capacity & (PARTS - 1)
    cdef double* memory = <double*>malloc(2 * capacity * sizeof(double) + 1)
    if memory == NULL:
        return -1
    if atoms.size:
        memcpy(memory, atoms.positions, atoms.size * sizeof(double))
        memcpy(memory + capacity, atoms.weights, atoms.size * sizeof(double))
    free(atoms.positions)
    atoms[0] = Atoms(memory, memory + capacity, atoms.size, capacity)
    return 0


cdef inline void pad(Atoms* atoms) noexcept nogil:
    """Fill the last block with weightless atoms, as the vector passes expect."""
    cdef Py_ssize_t i
    for i in range(atoms.size, atoms.size + (-atoms.size & (PARTS - 1))):
        atoms.positions[i], atoms.weights[i] = atoms.positions[0], 0


cdef inline bint merge_repeats(Atoms* band) noexcept nogil:
    """Keep only the band's distinct atoms, if they are few."""
    cdef double[FEW + 1] positions, weights
    cdef Py_ssize_t i, j, n = 0
    for i in range(band.size):
        positions[n], weights[n] = band.positions[i], 0
        j = 0
        while positions[j] != band.positions[i]:
            j += 1
        weights[j] += band.weights[i]
        n += j == n
        if n > FEW:
            return False
    memcpy(band.positions, positions, n * sizeof(double))
    memcpy(band.weights, weights, n * sizeof(double))
    band.size = n
    return True


cdef inline void reduce(Atoms* band) noexcept nogil:
    if merge_repeats(band):
        return
    pad(band)
    cdef Moments moments = routines.moments(band.positions, band.weights, band.size)
    cdef double edge = from_bits(to_bits(band.positions[0]) >> 52 << 52)
    cdef double near = (0.7 * edge - moments.centre) / moments.radius
    cdef double far = (2.3 * edge - moments.centre) / moments.radius
    cdef Py_ssize_t i
    band.size = gauss_rule(
        moments.sums, min(near, far), max(near, far), band.positions, band.weights
    )
    for i in range(band.size):
        band.positions[i] = moments.centre + moments.radius * band.positions[i]


cdef inline Bands* new_bands() noexcept nogil:
    cdef Bands* bands = <Bands*>malloc(sizeof(Bands))
    if bands != NULL:
        memset(bands.slots, 0, sizeof(bands.slots))
        bands.bands[0] = Atoms(NULL, NULL, 0, 0)
        bands.used = 1
    return bands


cdef inline void free_bands(Bands* bands) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(bands.used):
        free(bands.bands[slot].positions)
    free(bands)


cdef inline Atoms* make_room(Bands* bands, size_t key) noexcept nogil:
    if bands.slots[key] == 0:
        bands.slots[key], bands.keys[bands.used] = bands.used, key
        bands.bands[bands.used] = Atoms(NULL, NULL, 0, 0)
        bands.used += 1
    cdef Atoms* band = &bands.bands[bands.slots[key]]
    if band.capacity >= FULL:
        reduce(band)
    elif reserve(band, max(64, 8 * band.capacity)) < 0:
        return NULL
    cdef double* weights = band.weights
    cdef Py_ssize_t i
    for i in range(band.size, band.capacity):
        weights[i] = 1
    return band


cdef inline int deal(
    Bands* bands, const double* positions, const double* weights, Py_ssize_t n
) noexcept nogil:
    """Add atoms to their bands. With no weights, each weighs the 1 that a free place holds."""
    cdef Atoms* band
    cdef Py_ssize_t i, size
    cdef uint64_t bits
    for i in range(n):
        if weights != NULL and weights[i] == 0:
            continue
        bits = to_bits(positions[i])
        band = &bands.bands[bands.slots[bits >> 52]]
        size = band.size
        if size == band.capacity:
            band = make_room(bands, bits >> 52)
            if band == NULL:
                return -1
            size = band.size
        band.size = size + 1
        band.positions[size] = from_bits(bits)
        if weights != NULL:
            band.weights[size] = weights[i]
    return 0


cdef inline bint precedes(double a, double b) noexcept nogil:
    """Whether the atom at position a has a smaller value than the one at b."""
    return a > b if (a < 0) == (b < 0) else a < 0


cdef inline int collect(Bands* bands, Atoms* atoms) noexcept nogil:
    """Reduce every band and make their atoms, sorted by value, with room for half as many more."""
    cdef Py_ssize_t slot, i, at, size = 0
    cdef int key, least = KEYS, most = 0
    cdef Atoms* band
    for slot in range(1, bands.used):
        reduce(&bands.bands[slot])
        size += bands.bands[slot].size
        least, most = min(least, bands.keys[slot] % 2048), max(most, bands.keys[slot] % 2048)
    atoms[0] = Atoms(NULL, NULL, 0, 0)
    if reserve(atoms, size + size // 2 + 8) < 0:
        return -1
    for key in range(least, 2 * most + 2 - least):
        # Outward from the bottom, then inward to the top.
        band = &bands.bands[bands.slots[2048 + key if key <= most else 2 * most + 1 - key]]
        for i in range(band.size):
            at = atoms.size
            while at > 0 and precedes(band.positions[i], atoms.positions[at - 1]):
                atoms.positions[at] = atoms.positions[at - 1]
                atoms.weights[at] = atoms.weights[at - 1]
                at -= 1
            atoms.positions[at], atoms.weights[at] = band.positions[i], band.weights[i]
            atoms.size += 1
    pad(atoms)
    return 0
