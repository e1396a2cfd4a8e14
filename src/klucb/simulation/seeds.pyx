"""Every random stream of an experiment, from its one seed."""

cimport cython

import numpy as np

cdef extern from *:
    # The constants of NumPy's SeedSequence and PCG64, whose output NumPy promises to keep.
    const uint32_t INIT_A "0x43b0d7e5U"
    const uint32_t MULT_A "0x931e8875U"
    const uint32_t INIT_B "0x8b51f9ddU"
    const uint32_t MULT_B "0x58f38dedU"
    const uint32_t MIX_LEFT "0xca01f9ddU"
    const uint32_t MIX_RIGHT "0x4973f715U"
    const uint64_t PCG_HIGH "2549297995355413924ULL"
    const uint64_t PCG_LOW "4865540595714422341ULL"


cdef struct Uint128:
    uint64_t high
    uint64_t low


@cython.final
cdef class Seeds:
    """The rewards of a run branch from `root`; the rest are children of the SeedSequence."""

    def __init__(self, seed):
        self.seed = seed
        self.pool = np.random.SeedSequence(seed).pool.tolist()
        cdef uint64_t[4] words
        expand(self.pool, words)
        self.root = Stream(words[0], words[1])
        self.multiplier = INIT_A
        for _ in range(4 * max(4, (seed.bit_length() + 31) // 32)):
            self.multiplier *= MULT_A

    def __reduce__(self):
        return Seeds, (self.seed,)

    def policy_generator(self, run):
        """What a policy's `seed` is given."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[run]))

    def bandit_generator(self, run):
        """What the function that makes a run's bandit is given."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[run, 1]))

    cdef Stream for_policy(self, uint32_t run) noexcept:
        """The stream that `policy.seed(policy_generator(run))` starts.

        Making that generator takes as long as 200 rounds, so this follows its steps instead.
        """
        cdef uint32_t[4] pool
        cdef uint32_t multiplier = self.multiplier
        cdef uint64_t[4] words
        cdef int i
        for i in range(4):
            pool[i] = MIX_LEFT * self.pool[i] - MIX_RIGHT * hashed(run, &multiplier, MULT_A)
            pool[i] ^= pool[i] >> 16
        expand(pool, words)
        cdef Uint128 increment = Uint128(words[2] << 1 | words[3] >> 63, words[3] << 1 | 1)
        cdef Uint128 state = step(add(increment, Uint128(words[0], words[1])), increment)
        for i in range(4):
            state = step(state, increment)
            words[i] = state.high ^ state.low
            words[i] = words[i] >> (state.high >> 58) | words[i] << (-(state.high >> 58) & 63)
        return Stream(words[0] ^ words[1] << 32, words[2] ^ words[3] << 32)


cdef inline uint32_t hashed(uint32_t word, uint32_t* multiplier, uint32_t factor) noexcept:
    word ^= multiplier[0]
    multiplier[0] *= factor
    word *= multiplier[0]
    return word ^ word >> 16


cdef void expand(const uint32_t* pool, uint64_t* words) noexcept:
    """SeedSequence.generate_state(4, uint64)."""
    cdef uint32_t multiplier = INIT_B
    cdef int i
    for i in range(4):
        words[i] = hashed(pool[2 * i % 4], &multiplier, MULT_B)
        words[i] |= <uint64_t>hashed(pool[2 * i % 4 + 1], &multiplier, MULT_B) << 32


cdef inline Uint128 add(Uint128 a, Uint128 b) noexcept:
    return Uint128(a.high + b.high + (a.low + b.low < a.low), a.low + b.low)


cdef Uint128 step(Uint128 state, Uint128 increment) noexcept:
    """PCG64's state times its multiplier, plus the increment."""
    cdef uint64_t a = state.low >> 32, b = <uint32_t>state.low
    cdef uint64_t c = PCG_LOW >> 32, d = <uint32_t>PCG_LOW
    cdef uint64_t middle = a * d + (b * d >> 32)
    cdef uint64_t carry = a * c + (middle >> 32) + ((b * c + <uint32_t>middle) >> 32)
    cdef uint64_t high = state.high * PCG_LOW + state.low * PCG_HIGH + carry
    return add(Uint128(high, state.low * PCG_LOW), increment)
