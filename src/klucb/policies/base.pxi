# The public face of every policy: validation and locking.
#
# A method converts its arguments first, which may run any Python code. It then works inside
# a critical section, where it runs none, so other threads see all of a change or none of it.

cdef extern from "Python.h":
    bint PyType_HasFeature(type kind, unsigned long feature)
    unsigned long Py_TPFLAGS_IMMUTABLETYPE

cdef enum:
    MOST_PULLS_AT_ONCE = 100000000


cdef class Policy(HasAgent):
    """The base of all policies. Arms are the integers from 0 to `n_arms` - 1.

    Unplayed arms come first, and ties break at random. `candidates` is any collection of arms, in
    which repeats count once. A bad call raises `ValueError`, `IndexError` or `TypeError`, and
    changes nothing; nor does a long call that Ctrl-C stops. Every method is safe to call from
    several threads.

    Parameters
    ----------
    n_arms
        The number of arms, up to 100 million. Leave it at 0 for `simulate` or a `Recommender`.
    family
        What is assumed of the rewards, which are at most 1e100 in size.
    prior
        A `Prior`, or "fit" to learn one from the arms. Each arm is then judged as if it also had
        those pulls, so no first pull is forced. A prior never fades, and is not in t, `counts`,
        `means` or an interval. "fit" needs `Bernoulli`, `Binomial`, `Poisson`, or `Bounded` with
        finite ends.
    forget
        A `Window`, `Discount` or `Restart`, for arms whose means change.
    rng
        Anything that `numpy.random.default_rng` takes. The policy draws its own seed from it once.

    Notes
    -----
    `pickle`, `copy.deepcopy` and `load` give a policy that goes on to make the same choices.

    A subclass may add attributes and override `select` or `update`. One that overrides `indices` or
    `probabilities` but not `select` raises `TypeError`, as its formula would never be used.
    """

    cdef Player player  # None until the policy has been initialised
    cdef object __weakref__

    def __init__(self, *args, **kwargs):
        raise TypeError("Policy is abstract; use KLUCB, IMED, MED, NPTS or Thompson")

    cdef type rule(self):
        """The class of its `Rule`."""
        raise TypeError("Policy is abstract")

    cdef int setup(
        self, object n_arms, object family, object prior, object forget, object rng, dict settings
    ) except -1:
        if is_subclassed(self):
            subclasses.check(type(self))
        cdef Player player = Player(ArmState(family, prior, forget), self.rule(), settings)
        player.stream, player.seeded = new_stream(rng), rng is not None
        player.grow(as_count(n_arms, "n_arms", 0, MOST_ARMS))
        with cython.critical_section(self):
            if self.player is not None:
                raise TypeError("a policy is initialised only once")
            self.player = player
        return 0

    cdef Agent agent(self):
        return ready(self)

    def select(self, candidates=None):
        """The arm to pull next, among the candidates or all arms."""
        cdef Py_ssize_t arm
        cdef cnp.ndarray listed = listing(table_of(self), candidates)
        if self.player.calls_python:
            run(self, self.player, call_rank, listed, 1, &arm)
            return arm
        with cython.critical_section(self):
            if listed is None:
                return self.player.select(NULL, 0)
            return self.player.select(integers(listed), cnp.PyArray_SIZE(listed))

    def rank(self, k, candidates=None):
        """k distinct arms, best first, or all if there are fewer.

        They are k selections in turn, each among the arms left. But `Thompson` and `NPTS` sort
        one draw for each arm.
        """
        cdef Py_ssize_t size = min(as_count(k, "k", 0, 2 ** 62), table_of(self).n_arms)
        cdef cnp.ndarray listed = listing(table_of(self), candidates)
        cdef cnp.ndarray arms = new_vector(size, cnp.NPY_INTP)
        size = run(self, self.player, call_rank, listed, size, integers(arms))
        return arms if size == cnp.PyArray_SIZE(arms) else arms[:size].copy()

    def select_many(self, n, candidates=None):
        """n pulls to make before any feedback, up to 100 million.

        Each unplayed candidate first gets an even share. For the rest, a randomised policy draws
        independently. An index policy counts each pull as if it had returned the arm's mean,
        until the arm has had far more than its share; it then goes by the arm's lower bound.
        """
        cdef Py_ssize_t size = as_count(n, "n", 0, MOST_PULLS_AT_ONCE)
        cdef cnp.ndarray listed = listing(table_of(self), candidates)
        cdef cnp.ndarray arms = new_vector(size, cnp.NPY_INTP)
        run(self, self.player, call_select_many, listed, size, integers(arms))
        return arms

    cdef cnp.ndarray report(self, object candidates):
        """Each candidate's propensity if the policy knows it, and otherwise its score."""
        cdef cnp.ndarray listed = np.arange(table_of(self).n_arms) if candidates is None else (
            listing(table_of(self), candidates).copy()  # the user's code may be about to run
        )
        cdef Player player = snapshot(self, True) if self.player.calls_python else self.player
        cdef cnp.ndarray result = new_vector(cnp.PyArray_SIZE(listed), cnp.NPY_DOUBLE)
        check_arms(player.table, listed, None)
        if cnp.PyArray_SIZE(listed):
            with cython.critical_section(self):
                player.report(integers(listed), cnp.PyArray_SIZE(listed), doubles(result))
        return result

    def update(self, arm, reward, weight=1.0):
        """Learn from `weight` pulls of the arm that each gave exactly this reward."""
        cdef Table* table = table_of(self)
        cdef Py_ssize_t number = as_arm(arm)
        cdef double mass = as_number(weight, "weight", 0, HUGE_INPUT)
        if mass == 0:  # which allows a blank reward
            return Policy.update_many(self, [number], [reward], [0])
        cdef double value = as_number(reward, "reward", table.low, table.high)
        with cython.critical_section(self):
            if not 0 <= number < table.n_arms:
                no_such_arm(table, number, "")
            learn(self.player.state, number, value, mass)

    def update_many(self, arms, rewards, weights=None):
        """Learn from many pulls: from all of them, or from none if any is bad."""
        cdef Table* table = table_of(self)
        rows = line_up(("arms", "rewards", "weights"), (arms, rewards, weights))
        cdef cnp.ndarray numbers = rows.arms(0), masses = rows.weights(2)
        cdef cnp.ndarray values = rows.numbers(1, "reward", table.low, table.high, masses)
        check_arms(table, numbers, rows)
        with cython.critical_section(self):
            self.player.state.record_many(
                integers(numbers), doubles(values), NULL if masses is None else doubles(masses),
                cnp.PyArray_SIZE(numbers),
            )

    def add_arm(self):
        """Add an unplayed arm, and give its number."""
        cdef Table* table = table_of(self)
        with cython.critical_section(self):
            self.player.grow(table.n_arms + 1)
            return table.n_arms - 1

    def reset(self, arms):
        """Forget all rewards of these arms, which are then unplayed again."""
        cdef cnp.ndarray numbers = as_arms(arms)
        cdef Py_ssize_t i
        check_arms(table_of(self), numbers, None)
        with cython.critical_section(self):
            for i in range(cnp.PyArray_SIZE(numbers)):
                self.player.state.reset(integers(numbers)[i])

    def decay(self, factor):
        """Multiply the weight of all past rewards by a factor in [0, 1].

        An arm whose count falls below 1e-100 is unplayed again.
        """
        cdef ArmState state = ready(self).state
        cdef double number = as_number(factor, "factor", 0, 1)
        with cython.critical_section(self):
            state.decay(number)

    def merge(self, Policy other not None):
        """Add the observations of a policy with the same family and number of arms.

        A policy that forgets refuses, as the order of the rewards is unknown.
        """
        cdef Player mine = ready(self), theirs = ready(other)
        if theirs.family != mine.family:
            raise ValueError(f"cannot merge a policy of {theirs.family} into one of {mine.family}")
        with cython.critical_section(self, other):
            if theirs.size() != mine.size():
                raise ValueError(f"cannot merge {theirs.size()} arms into {mine.size()}")
            mine.state.merge(theirs.state)

    def seed(self, rng):
        """Restart the random stream from anything that numpy.random.default_rng takes."""
        cdef Player player = ready(self)
        cdef Stream stream = new_stream(rng)
        with cython.critical_section(self):
            player.stream, player.seeded = stream, rng is not None

    def intervals(self, confidence=0.95):
        """(lower, upper): for each arm, an interval that holds its mean at all times at once.

        A policy that forgets refuses, as there is no fixed mean to bound.
        """
        return intervals_of(observations(self), confidence)

    def contenders(self, confidence=0.95, tolerance=0.0):
        """The arms that may still be best, or with `tolerance` within that much of the best.

        They are sorted. A policy that forgets refuses.
        """
        return contenders_of(observations(self), confidence, tolerance)

    @property
    def n_arms(self):
        """The number of arms."""
        return table_of(self).n_arms

    @property
    def family(self):
        """The set of reward distributions."""
        return ready(self).family

    @property
    def prior(self):
        """As it was given."""
        return ready(self).state.prior

    @property
    def forget(self):
        """As it was given."""
        return ready(self).state.forget

    @property
    def counts(self):
        """Each arm's total weight of pulls, as a new array."""
        cdef cnp.ndarray counts = new_vector(table_of(self).n_arms, cnp.NPY_DOUBLE)
        cdef Table* table
        cdef Py_ssize_t arm
        with cython.critical_section(self):
            table = self.player.state.observed.table
            for arm in range(cnp.PyArray_SIZE(counts)):
                doubles(counts)[arm] = count_of(table, arm)
        return counts

    @property
    def means(self):
        """Each arm's mean reward, as a new array; NaN for an unplayed arm."""
        cdef cnp.ndarray means = new_vector(table_of(self).n_arms, cnp.NPY_DOUBLE)
        cdef Table* table
        cdef Py_ssize_t arm
        with cython.critical_section(self):
            table = self.player.state.observed.table
            for arm in range(cnp.PyArray_SIZE(means)):
                doubles(means)[arm] = table.arms[arm].mean if table.arms[arm].count else NAN
        return means

    def _smoothed(self):
        """(counts, means) as the rule sees them, with the prior's pulls."""
        cdef Player player = snapshot(self)
        cdef double[:, ::1] columns = np.empty((2, player.size() + 1))
        player.read(&columns[0, 0], &columns[1, 0])
        return tuple(columns.base[:, :player.size()])

    def save(self, file):
        """Write the policy to a path or a binary file.

        A regular file is replaced atomically, and keeps its owner and mode. A callable among the
        settings is refused, and so are the attributes that a subclass adds; `pickle` keeps both.
        """
        saving.write(file, self, *state_of(self))

    @classmethod
    def load(cls, file):
        """Read a saved policy from a path or a binary file. A damaged one raises `ValueError`.

        A file that names a subclass gives that class if the program has defined it. Loading never
        imports anything.
        """
        return saving.read(file, Policy, cls, restore)

    def __reduce__(self):
        header, arrays = state_of(self)
        header["settings"] = subclasses.unbound(header["settings"], self)
        return restore, (type(self), header, arrays), subclasses.attributes(self)

    def __deepcopy__(self, memo):
        cdef Policy twin = type(self).__new__(type(self))
        memo[id(self)] = twin
        if not is_subclassed(self):
            twin.player = snapshot(self)
            return twin
        settings = subclasses.bound(subclasses.unbound(ready(self).rule.settings(), self), twin)
        twin.player = Player(self.player.state.blank(), type(self.player.rule), settings)
        with cython.critical_section(self):
            twin.player.copy_from(self.player, False)
        subclasses.copy_attributes(self, twin, memo)
        return twin

    def __repr__(self):
        if self.player is None:
            return f"<uninitialised {type(self).__name__}>"
        named = subclasses.unbound(keywords(self.player), self)
        settings = "".join([f", {key}={value!r}" for key, value in named.items()])
        return f"{type(self).__name__}(n_arms={self.n_arms}, family={self.family!r}{settings})"


cdef inline Table* table_of(Policy self) except NULL:
    if self.player is None:
        ready(self)
    return self.player.table


cdef Player ready(Policy self):
    if self.player is None:
        raise TypeError(f"{type(self).__name__}.__init__ has not been called, or has failed")
    return self.player


cdef inline bint is_subclassed(Policy self) noexcept:
    return not PyType_HasFeature(type(self), Py_TPFLAGS_IMMUTABLETYPE)


cdef Player snapshot(Policy self, bint for_choosing=False):
    """A private copy of its parts."""
    cdef Player twin = ready(self).blank()
    with cython.critical_section(self):
        twin.copy_from(self.player, for_choosing)
    return twin


cdef Model observations(Policy self):
    """A private copy of what it has observed."""
    ready(self).state.check_stationary()
    cdef Model model = new_model(self.player.family)
    with cython.critical_section(self):
        copy_model(model, self.player.state.observed)
    return model


cdef dict keywords(Player player):
    parts = {"prior": player.state.prior, "forget": player.state.forget}
    return player.rule.settings() | {key: part for key, part in parts.items() if part is not None}


cdef tuple state_of(Policy policy):
    """The header and arrays that a pickle holds. A file has its objects described as JSON."""
    cdef Player player = snapshot(policy)
    header, arrays = player.state.stored()
    header |= {
        "version": saving.VERSION,
        "family": player.family,
        "settings": keywords(player),
        "stream": [player.stream.position, player.stream.key],
        "seeded": player.seeded,
    }
    return header, arrays


def restore(kind, header, arrays):
    """The policy that a file or a pickle describes."""
    cdef Policy policy = kind.__new__(kind)
    family, prior, forget, settings = saving.parts(header)
    settings = subclasses.bound(settings, policy)
    cdef Player player = Player(ArmState(family, prior, forget), policy.rule(), settings)
    player.grow(len(arrays["counts"]))
    player.state.restore(*saving.checked(header, arrays, family, forget))
    player.stream.position, player.stream.key = header["stream"]
    player.seeded, policy.player = header.get("seeded", True), player
    return policy
