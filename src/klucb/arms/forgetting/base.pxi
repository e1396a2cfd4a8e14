# Where a way to forget plugs in.


cdef class Forgetter:
    """What one policy keeps in order to forget. It is handed the model of what was observed."""

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        """The model is about to have this many arms."""
        return 0

    cdef int record(
        self, Model model, Py_ssize_t arm, double reward, double weight
    ) except -1 nogil:
        """Record an observation of positive weight in the model, and forget what is due."""
        return model.record(arm, reward, weight)

    cdef int record_many(
        self, Model model, const Py_ssize_t* arms, const double* rewards, const double* weights,
        Py_ssize_t n,
    ) except -1 nogil:
        """With no weights, each reward weighs 1."""
        cdef Py_ssize_t i
        for i in range(n):
            if weights == NULL or weights[i] > 0:
                self.record(model, arms[i], rewards[i], 1 if weights == NULL else weights[i])
        return 0

    cdef void reset(self, Py_ssize_t arm) noexcept nogil:
        """The model has dropped this arm's history."""

    cdef void decay(self, double factor) noexcept nogil:
        """The model has multiplied the weight of all past rewards."""

    cdef int merge(self, Model model, Model other) except -1:
        """Another model's rewards are about to be added. Raise to refuse them."""
        raise ValueError("cannot merge into a policy that forgets: the rewards' order is unknown")

    cdef Py_ssize_t forced(self, Model model, Py_ssize_t ahead) noexcept nogil:
        """The arm that must be explored so many rounds from now, or -1."""
        return -1

    cdef Forgetter copy(self):
        """It runs under the policy's lock, so it must keep the GIL and run no Python code."""
        raise NotImplementedError

    cdef Forgetter copy_for_choosing(self):
        """Likewise, but for a policy that will record nothing, and so needs only `forced`."""
        return Forgetter()

    cdef dict to_arrays(self):
        """The stored form."""
        return {}

    cdef int from_arrays(self, dict arrays) except -1:
        """The inverse of `to_arrays`, once they have been checked."""
        return 0


cdef class Forgetting(Value):
    """A way to forget."""

    cdef Forgetter start(self, Model model):
        raise NotImplementedError
