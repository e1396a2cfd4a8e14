# A rule: one paper's formula, as a function of the arms' counts and means, t and K. Priors,
# candidates, unplayed arms, ties and batches are not its concern.


@cython.internal
cdef class Rule:
    """A subclass takes its own settings as keywords, and refuses a model that it cannot use."""

    cdef Model model
    cdef Table* table
    cdef bint is_index  # it draws nothing, so a batch needs virtual pulls to spread
    cdef bint absolute  # a score does not depend on the other candidates, so one sort ranks them
    cdef bint calls_python
    cdef bint pooled  # it fits a warier prior, which among candidates comes from them alone
    cdef bint bounds_mean  # a score is an upper bound on the mean, and is multiplied by `values`
    cdef const double* values  # by arm, or NULL

    def __init__(self, Model model not None):
        self.model, self.table = model, model.table

    cdef int join(self, ArmState state) except -1:
        """It is a policy's, and the model is this state's. In a recommender there is none."""
        return 0

    cdef dict settings(self):
        """Its own keyword arguments that differ from their defaults."""
        return {}

    cdef int score(
        self, const int* arms, Py_ssize_t n, double* scores, Stream* stream
    ) except -1 nogil:
        """Score n > 0 arms, which have all been played. The largest score wins."""
        raise NotImplementedError

    cdef object search(self):
        """A new `Search` that finds its winner, or None for the scan."""
        return None


cdef inline void run_common(
    Task task, Py_ssize_t n, double* values, double y, Stream* stream
) noexcept nogil:
    """Replace n values by a vector loop's function of each, and of y."""
    cdef Batch batch = Batch(
        task, n, operand(values, 8), operand(&y, 0), operand(&y, 0), <char*>values, 8, stream
    )
    routines.common(&batch)


cdef object BERNOULLI = Bernoulli()  # the default family
