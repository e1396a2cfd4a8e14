# A policy that is played through its Python methods, whose answers are checked.


def bypasses_select(policy, name):
    """Whether this method is inherited from a built-in policy whose `select` is overridden."""
    inherited = isinstance(getattr(policy, name, None), BuiltinMethodType)
    return inherited and not isinstance(policy.select, BuiltinMethodType)


cdef bint is_among(Py_ssize_t arm, object arms) except -1:
    """`in`, which is slow for a short array and for a long list."""
    cdef Py_ssize_t i
    if cnp.PyArray_Check(arms):
        for i in range(len(arms)):
            if integers(arms)[i] == arm:
                return True
    elif type(arms) is list:
        for entry in <list>arms:
            if type(entry) is int and as_arm(entry) == arm:
                return True
    return arm in arms


cdef object read_arms(object chosen):
    """A list of ints as it is, since making an array takes longer, and else an array of intp."""
    if type(chosen) is list:
        for arm in <list>chosen:
            if type(arm) is not int:
                break
        else:
            return chosen
    return as_arms(chosen)


@cython.final
cdef class PythonAgent(Agent):
    cdef object policy, select, select_many, update
    cdef Agent core  # if it extends a built-in policy
    cdef str label
    cdef Py_ssize_t n_arms
    cdef readonly cnp.ndarray counts  # of the rewards that it was told
    cdef cnp.ndarray totals
    cdef int64_t rankings  # so far
    cdef int64_t* ranked_in  # the latest that had each arm

    def __init__(self, policy, label, n_arms):
        self.policy, self.label, self.n_arms = policy, label, n_arms
        self.select, self.update = policy.select, policy.update
        if not bypasses_select(policy, "select_many"):
            self.select_many = getattr(policy, "select_many", None)
        self.core = agent_of(policy) if isinstance(policy, HasAgent) else None
        self.calls_python = True
        self.discounts = self.core is not None and self.core.discounts
        self.counts, self.totals = np.zeros(n_arms), np.zeros(n_arms)

    def __dealloc__(self):
        release(self.ranked_in)

    @property
    def means(self):
        return self.totals / np.where(self.counts, self.counts, NAN)

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        with gil:
            self.update(arm, reward)
            doubles(self.counts)[arm] += 1
            doubles(self.totals)[arm] += reward
        return 0

    cdef double time(self) noexcept nogil:
        return 1 if self.core is None else self.core.time()

    cdef void set_time(self, double t) noexcept nogil:
        if self.core is not None:
            self.core.set_time(t)

    cdef Py_ssize_t answer(self, double confidence, double tolerance) except -2 nogil:
        with gil:
            ask = self.policy.contenders
            arms = as_arms(ask(confidence, tolerance) if tolerance else ask(confidence))
            return self.checked(arms[0]) if len(arms) == 1 else -1

    cdef int choose(self) except -1 nogil:
        with gil:
            return <int>self.checked(as_arm(self.select()))

    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil:
        with gil:
            return self.take_ranking(read_arms(self.policy.rank(k)), k, arms)

    cdef Py_ssize_t choose_among(self, candidates, Py_ssize_t slots, Py_ssize_t* arms) except -1:
        """Rank these, or with no slots select one. Gives how many arms that makes."""
        cdef Py_ssize_t i, n = 1
        # A policy may strike off the arms that it takes.
        given = candidates.copy() if type(candidates) in (list, set) else candidates
        if slots:
            ranking = read_arms(self.policy.rank(min(slots, len(given)), given))
            n = slots if len(ranking) == slots else min(slots, len(set(candidates)))
            self.take_ranking(ranking, n, arms)
        else:
            arms[0] = self.checked(as_arm(self.select(given)))
        for i in range(n):
            if not is_among(arms[i], candidates):
                raise ValueError(f"{self.label} chose arm {arms[i]}, which is not a candidate")
        return n

    cdef Py_ssize_t take_ranking(self, ranking, Py_ssize_t k, Py_ssize_t* arms) except -1:
        cdef Py_ssize_t i
        self.take(ranking, "rank", k, arms)
        self.rankings += 1
        extend(&self.ranked_in, self.n_arms)
        for i in range(k):
            if self.ranked_in[arms[i]] == self.rankings:
                raise ValueError(f"{self.label} ranked arm {arms[i]} twice")
            self.ranked_in[arms[i]] = self.rankings
        return k

    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        cdef Py_ssize_t i
        if self.select_many is None:
            for i in range(size):
                arms[i] = self.choose()
            return 0
        with gil:
            return self.take(read_arms(self.select_many(size)), "select_many", size, arms)

    cdef int take(self, chosen, str method, Py_ssize_t size, Py_ssize_t* arms) except -1:
        cdef Py_ssize_t i
        if len(chosen) != size:
            raise ValueError(f"{self.label} gave {len(chosen)} arms for {method}({size})")
        for i in range(size):
            arms[i] = as_arm((<list>chosen)[i]) if type(chosen) is list else integers(chosen)[i]
            self.checked(arms[i])
        return 0

    cdef inline Py_ssize_t checked(self, Py_ssize_t arm) except -1:
        if not 0 <= arm < self.n_arms:
            raise IndexError(
                f"{self.label} chose arm {arm}, but the arms are 0 to {self.n_arms - 1}"
            )
        return arm
