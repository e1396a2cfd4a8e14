# What a trace keeps of a run.

cdef struct Arrival:
    int round
    int arm
    double reward


@cython.final
cdef class Log:
    """Writes into arrays with a row for each round. It lists the observations only if asked to."""

    cdef tuple owners
    cdef Py_ssize_t* arms
    cdef double* rewards
    cdef Py_ssize_t width
    cdef bint lists_observations
    cdef Arrival* arrivals

    def __init__(self, cnp.ndarray arms, cnp.ndarray rewards, bint lists_observations):
        self.owners, self.arms, self.rewards = (arms, rewards), integers(arms), doubles(rewards)
        self.width, self.lists_observations = arms.size // len(arms), lists_observations

    def __dealloc__(self):
        release(self.arrivals)

    cdef void played(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, const double* rewards, int pulls
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.width):
            self.arms[time * self.width + i] = arms[i] if i < n else -1
            self.rewards[time * self.width + i] = rewards[i] if i < pulls else NAN

    cdef int told(self, int64_t time, Py_ssize_t arm, double reward) except -1 nogil:
        """Note that the policy learnt this once `time` rounds had been played."""
        cdef Py_ssize_t n = length(self.arrivals)
        if self.lists_observations:
            reserve(&self.arrivals, n + 1)
            self.arrivals[n] = Arrival(<int>time - 1, <int>arm, reward)
        return 0

    def observations(self, dtype):
        """A new array of them, given the type of a round, an arm and a reward."""
        cdef cnp.ndarray listed = np.empty(length(self.arrivals), dtype)
        if self.arrivals != NULL:
            memcpy(cnp.PyArray_DATA(listed), self.arrivals, len(listed) * sizeof(Arrival))
        return listed
