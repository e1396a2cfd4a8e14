# The settings of each way to forget. In all three, an update of weight w is w rounds.

cdef object MOST_ROUNDS = 10**15


@cython.final
cdef class Window(Forgetting):
    """Window(rounds)

    Keep only the last `rounds` observations, whichever arms they came from.

    `rounds` is at most 1e15. An update of weight w counts as w rounds.

    Examples
    --------
    >>> from klucb import KLUCB, Window
    >>> policy = KLUCB(2, forget=Window(3))
    >>> policy.update_many([0, 0, 1, 1], [1, 0, 1, 1])
    >>> policy.counts, policy.means
    (array([1., 2.]), array([0., 1.]))

    References
    ----------
    Garivier and Moulines 2011.
    """

    cdef readonly object rounds

    def __cinit__(self, rounds):
        self.rounds = as_count(rounds, "rounds", 1, MOST_ROUNDS)
        self.arguments = (("rounds", self.rounds),)

    cdef Forgetter start(self, Model model):
        kind = SampleRing if model.parametric is None else Ring
        return kind(self.rounds, model.table.high)


@cython.final
cdef class Discount(Forgetting):
    """Discount(factor)

    Multiply the weight of all past observations by `factor` before each new one.

    `factor` is from 1e-100 to 1. Under a fitted prior, the rule sees the discount in steps of 4%.

    Examples
    --------
    >>> from klucb import KLUCB, Discount
    >>> policy = KLUCB(2, forget=Discount(0.5))
    >>> policy.update_many([0, 1, 1], [1, 0, 1])
    >>> policy.counts
    array([0.25, 1.5 ])

    References
    ----------
    Kocsis and Szepesvári 2006; Garivier and Moulines 2011.
    """

    cdef readonly double factor

    def __cinit__(self, factor):
        self.factor = as_number(factor, "factor", TINY_INPUT, 1)
        self.arguments = (("factor", self.factor),)

    cdef Forgetter start(self, Model model):
        return Discounter(self.factor)


@cython.final
cdef class Restart(Forgetting):
    """Restart(*, delta=0.01, explore=0.1, horizon=None)

    Forget everything once the rewards of any one arm show that its mean has changed.

    A smaller `delta`, from 1e-100 to 1, asks for more evidence. `explore` scales the share of
    rounds that go to all arms in turn, so that a change in a poor one is seen too. That share is
    set for `horizon` rounds, or falls as the rounds go by.

    Examples
    --------
    >>> from klucb import KLUCB, Restart
    >>> policy = KLUCB(2, forget=Restart())
    >>> policy.update_many([0] * 110, [1] * 100 + [0] * 10)
    >>> policy.counts
    array([7., 0.])

    References
    ----------
    Besson, Kaufmann, Maillard and Seznec 2022; Romano, Eckley, Fearnhead and Rigaill 2023.
    """

    cdef readonly double delta, explore
    cdef readonly object horizon

    def __cinit__(self, *, delta=0.01, explore=0.1, horizon=None):
        self.delta = as_number(delta, "delta", TINY_INPUT, 1)
        self.explore = as_number(explore, "explore", 0, HUGE_INPUT)
        self.horizon = None if horizon is None else as_count(horizon, "horizon", 1, MOST_ROUNDS)
        self.arguments = (
            ("delta", self.delta), ("explore", self.explore), ("horizon", self.horizon)
        )

    cdef Forgetter start(self, Model model):
        return ChangeDetector(model.family, self.delta, self.explore, self.horizon or 1)
