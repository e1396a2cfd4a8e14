# A user's environment as a world. Its answers are checked.


@cython.final
cdef class UserWorld(World):
    cdef object play_round, regret, candidates_at
    cdef object offered  # the last round's candidates; None for all arms
    cdef double low, high  # of the rewards that the policy can take

    def __init__(self, environment, n_arms, slots, low, high):
        self.play_round, self.regret = environment.play, environment.regret
        self.candidates_at = getattr(environment, "candidates", None)
        self.n_arms, self.slots, self.low, self.high = n_arms, slots, low, high
        self.calls_python, self.has_candidates = True, self.candidates_at is not None

    cdef Py_ssize_t ask(self, Agent agent, int64_t time, Py_ssize_t* arms) except -1 nogil:
        if self.has_candidates:
            with gil:
                self.offered = self.candidates_at(time)
                if self.offered is not None:
                    return self.ask_among(agent, time, arms)
        return World.ask(self, agent, time, arms)

    cdef Py_ssize_t ask_among(self, Agent agent, int64_t time, Py_ssize_t* arms) except -1:
        if type(self.offered) not in (list, tuple, range, set):
            self.offered = as_arms(self.offered)
        if len(self.offered) == 0:
            return 0
        if isinstance(agent, PythonAgent):  # it takes them as they are, however many
            return (<PythonAgent>agent).choose_among(self.offered, self.slots, arms)
        cdef cnp.ndarray listed = as_arms(self.offered)
        cdef Py_ssize_t i, n = len(listed)
        for i in range(n):
            self.checked(integers(listed)[i], "candidates", time)
        return agent.rank(integers(listed), n, max(self.slots, 1), arms, NULL)

    cdef int play(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1 nogil:
        with gil:
            return self.play_with_gil(time, arms, n, outcome)

    cdef inline int play_with_gil(
        self, int64_t time, const Py_ssize_t* arms, Py_ssize_t n, Played* outcome
    ) except -1:
        cdef Py_ssize_t i, arm
        cdef double reward
        chosen, t = [arms[i] for i in range(n)], <object>time
        outcome.regret = self.regret_of(chosen, t)
        outcome.pulls, outcome.best_pulls = <int>n, <int>n * (outcome.regret <= 0)
        for i in range(n):
            self.rewards[i] = NAN
        arrived = self.play_round(chosen, t)
        if not (isinstance(arrived, (list, tuple)) or hasattr(arrived, "__iter__")):
            raise TypeError(f"play must give (arm, reward) pairs, but gave {arrived!r} at t={t}")
        for pair in arrived:
            try:
                given_arm, given_reward = pair
            except (TypeError, ValueError):
                raise TypeError(
                    f"play must give (arm, reward) pairs, but one at t={t} is {pair!r}"
                ) from None
            arm = self.checked(as_arm(given_arm), "play", time)
            reward = as_number(given_reward, "a reward for this policy", self.low, self.high)
            reserve(&self.observations, outcome.observations + 1)
            self.observations[outcome.observations] = Observation(reward, <int>arm, True)
            outcome.observations += 1
            for i in range(n):
                if arms[i] == arm:
                    self.rewards[i] = reward if isnan(self.rewards[i]) else self.rewards[i] + reward
        return 0

    cdef inline double regret_of(self, list arms, object t) except? -1:
        return as_number(self.regret(arms, t), "regret(arms, t)", -HUGE_INPUT, HUGE_INPUT)

    cdef double simple_regret(self, int64_t time, cnp.ndarray means, cnp.ndarray counts) except? -1:
        arms = np.unique(as_arms(range(self.n_arms) if self.offered is None else self.offered))
        for arm in arms[(arms < 0) | (arms >= self.n_arms)]:  # a Python policy got them unchecked
            self.checked(arm, "candidates", time)
        if not counts[arms].any():
            return NAN
        ranked = arms[np.lexsort([-counts[arms], -means[arms]])]  # NaN comes last
        return self.regret_of(ranked[:max(self.slots, 1)].tolist(), time)

    cdef inline Py_ssize_t checked(self, Py_ssize_t arm, str method, int64_t time) except -1:
        if not 0 <= arm < self.n_arms:
            raise IndexError(
                f"{method} gave arm {arm} at t={time}, but the arms are 0 to {self.n_arms - 1}"
            )
        return arm
