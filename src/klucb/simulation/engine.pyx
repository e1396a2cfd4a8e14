"""One run of one policy on one bandit."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free

from klucb._inputs cimport as_arm, as_arms, integers, new_vector
from klucb.formulas.variates cimport Stream, lane, next_bits
from klucb.policies.base cimport Policy
from klucb.policies.chooser cimport EVERY_ARM
from klucb.policies.statistics cimport record, resized
from klucb.simulation.rewards cimport Cursor, Source

from types import BuiltinMethodType

from klucb.policies import KINDS

cnp.import_array()


def grow(Policy policy, n_arms):
    """Give a policy unplayed arms, up to this many."""
    policy.grow(n_arms)


cdef inline Stream branch(Stream stream, uint64_t number) noexcept:
    stream = lane(stream, number)
    cdef uint64_t position = next_bits(&stream)
    return Stream(position, next_bits(&stream))


@cython.final
cdef class Run:
    """Plays a policy that nobody else holds, writing into `regret` and `pulls` as it goes."""

    cdef readonly int64_t time
    cdef object policy
    cdef str label
    cdef Source source
    cdef Cursor* cursors
    cdef Py_ssize_t batch
    cdef const double[::1] gaps
    cdef const int64_t[::1] times
    cdef double[::1] regret
    cdef int64_t[::1] pulls
    cdef Py_ssize_t recorded
    cdef double regret_now
    cdef double regret_since  # the last record; kept apart, so that it rounds less

    def __init__(
        self, policy, label, Source source, key, number, batch, gaps, times, regret, pulls
    ):
        self.policy, self.label, self.source, self.batch = policy, label, source.for_run(), batch
        self.gaps, self.times, self.regret, self.pulls = gaps, times, regret, pulls
        self.cursors = <Cursor*>resized(self.cursors, len(gaps) * sizeof(Cursor))
        cdef Stream stream
        stream.position, stream.key = key
        stream = branch(stream, number)
        cdef Py_ssize_t arm
        for arm in range(len(gaps)):
            self.cursors[arm].stream = branch(stream, arm)
            self.cursors[arm].block, self.cursors[arm].left = NULL, 0

    def __dealloc__(self):
        free(self.cursors)

    def advance(self, int64_t steps):
        """Play at least this many more rounds, in whole batches, or until the horizon."""
        cdef int64_t end = min(
            self.time + (steps + self.batch - 1) // self.batch * self.batch,
            self.times[self.times.shape[0] - 1],
        )
        if type(self.policy) not in KINDS.values():
            return self.play_python(end)
        cdef Policy policy = self.policy
        cdef cnp.ndarray arms = new_vector(min(self.batch, end - self.time), cnp.NPY_INTP)
        cdef Py_ssize_t* buffer = integers(arms)
        if policy.calls_python:
            return self.play_compiled(policy, end, buffer)
        with nogil:
            self.play_compiled(policy, end, buffer)

    cdef inline double pull(self, Py_ssize_t arm) except? -1 nogil:
        self.pulls[arm] += 1
        self.regret_since += self.gaps[arm]
        self.time += 1
        if self.time == self.times[self.recorded]:
            self.regret_now += self.regret_since
            self.regret[self.recorded], self.regret_since = self.regret_now, 0
            self.recorded += 1
        return self.source.draw(arm, &self.cursors[arm])

    cdef int play_compiled(self, Policy policy, int64_t end, Py_ssize_t* arms) except -1 nogil:
        cdef Py_ssize_t i, size
        while self.time < end and self.batch == 1:
            i = policy.choose_any()
            record(policy, i, self.pull(i), 1)
        while self.time < end:
            size = min(self.batch, end - self.time)
            policy.pick_batch(EVERY_ARM, size, arms)
            for i in range(size):
                record(policy, arms[i], self.pull(arms[i]), 1)
        return 0

    cdef int play_python(self, int64_t end) except -1:
        select, update = self.policy.select, self.policy.update
        select_many = getattr(self.policy, "select_many", None)
        if isinstance(select_many, BuiltinMethodType) and not isinstance(select, BuiltinMethodType):
            select_many = None  # a subclass's inherited one would bypass its own select
        cdef Py_ssize_t size
        while self.time < end and self.batch == 1:
            arm = select()
            update(arm, self.pull(self.checked(arm)))
        while self.time < end:
            size = min(self.batch, end - self.time)
            arms = as_arms(select_many(size) if select_many else [select() for _ in range(size)])
            if len(arms) != size:
                raise ValueError(f"{self.label} gave {len(arms)} arms for select_many({size})")
            for arm in arms.tolist():
                update(arm, self.pull(self.checked(arm)))
        return 0

    cdef inline Py_ssize_t checked(self, arm) except -1:
        cdef Py_ssize_t number = as_arm(arm)
        if not 0 <= number < self.gaps.shape[0]:
            raise IndexError(
                f"{self.label} chose arm {arm}, but the arms are 0 to {self.gaps.shape[0] - 1}"
            )
        return number
