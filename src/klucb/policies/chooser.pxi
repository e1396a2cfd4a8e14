# A rule and its search, on one model: from a list of arms to one choice, a ranking or a batch.

cdef enum:
    SHORT_RANKING = 64


@cython.final
@cython.internal
cdef class Chooser:
    """Call `list` first. The n that it gives goes to the next call, with any arm that is forced."""

    cdef Rule rule
    cdef Search search
    cdef Table* table
    cdef Stream* stream  # its owner's
    cdef int* listed  # the distinct candidates of the current call
    cdef bint all_listed  # `listed` holds every arm, in order
    cdef MaxTree tree  # for sorting

    def __cinit__(self, Rule rule not None, Search search):
        self.rule, self.table, self.search = rule, rule.table, search or Search(rule)

    def __dealloc__(self):
        release(self.listed)
        release_tree(&self.tree)

    cdef int grow(self, Py_ssize_t n_arms) except -1 nogil:
        """The table is about to have this many arms."""
        self.all_listed = False
        reserve(&self.listed, n_arms + 1)
        return self.search.grow(n_arms)

    cdef inline Py_ssize_t list(self, const Py_ssize_t* candidates, Py_ssize_t n) noexcept nogil:
        """List the distinct available candidates, and give how many. NULL gives EVERY_ARM."""
        if candidates == NULL:
            return EVERY_ARM
        self.all_listed = False
        return list_distinct(self.table, candidates, n, self.listed)

    cdef Py_ssize_t rank(
        self, Py_ssize_t n, int forced, Py_ssize_t k, Py_ssize_t* arms, double* propensities
    ) except -1 nogil:
        k = min(k, self.table.n_available if n == EVERY_ARM else n)
        if k > 1 and forced == NOBODY and ranks_at_once(self, n, k):
            return rank_by_scores(self, n, k, arms)
        cdef bint narrowed = k > SHORT_RANKING and narrow(self.search, self.listed, n, k)
        cdef double propensity = NAN
        cdef Py_ssize_t i, masked = 0
        n = EVERY_ARM if narrowed else n
        try:
            for i in range(k):
                arms[i] = pick(self, n, NOBODY if i else forced, &propensity)
                if propensities != NULL:
                    propensities[i] = propensity
                if i == k - 1:
                    break
                if n == EVERY_ARM:
                    set_flag(self.table, arms[i], MASKED, True)
                    masked += 1
                else:
                    n = strike(self, n, arms[i])
                spend(self.search, cost_of_pick(self, n))
        finally:
            for i in range(masked):
                set_flag(self.table, arms[i], MASKED, False)
            if narrowed:
                mask_all(self.table, False)
        return k

    cdef int select_many(self, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        cdef Py_ssize_t dealt = 0
        cdef double pulls = self.table.pulls
        if n == EVERY_ARM and (self.table.n_unplayed or not self.rule.is_index):
            n = list_all(self)
        self.all_listed = False
        if self.table.n_unplayed and size:
            dealt = deal_unplayed(self.table, self.listed, &n, self.stream, size, arms)
        if dealt == size:
            return 0
        if not self.rule.is_index:
            return self.search.draw_many(self.listed, n, self.stream, size - dealt, arms + dealt)
        self.table.pulls += dealt
        try:
            spread_by_index(self.search, self.listed, n, self.stream, size - dealt, arms + dealt)
        finally:
            self.table.pulls = pulls
        return 0

    cdef double* report(self, Py_ssize_t n, int forced) except NULL nogil:
        """Each of n > 0 listed arms' propensity if the search knows it, and otherwise its score."""
        if not self.search.knows_propensities:
            score_all(self, n, INFINITY)
        else:
            if not mark_first(self, n, forced):
                self.rule.score(self.listed, n, self.search.scores, NULL)
            self.search.to_propensities(n)
        return self.search.scores


cdef inline bint is_short(Chooser self, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    return k <= SHORT_RANKING and (n != EVERY_ARM or self.table.n_enabled <= 4 * k)


cdef inline bint ranks_at_once(Chooser self, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Whether to sort one round of scores. For an index, that is only a matter of speed."""
    return self.search.ranks_by_scores and (
        not (self.search.tracks and self.rule.is_index) or k > 2 and is_short(self, n, k)
    )


cdef Py_ssize_t rank_by_scores(
    Chooser self, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms
) except -1 nogil:
    cdef bint short = is_short(self, n, k)
    cdef Py_ssize_t i
    cdef int place
    n = list_all(self) if n == EVERY_ARM else n
    score_all(self, n, DBL_MAX)  # an index that overflows comes after the unplayed arms
    if short:
        for i in range(k):
            arms[i] = self.listed[highest(self.search.scores, n, self.stream)]
            n = strike(self, n, arms[i])
        return k
    resize_tree(&self.tree, n)
    for i in range(n):
        self.tree.keys[0][i] = at_least(self.search.scores[i], -DBL_MAX)
    mend(&self.tree, 0, n)
    for i in range(k):
        place = winning_leaf(&self.tree, self.stream)
        arms[i] = self.listed[place]
        set_key(&self.tree, place, -INFINITY)
    return k


cdef inline Py_ssize_t list_all(Chooser self) noexcept nogil:
    cdef bint every = self.table.n_available == self.table.n_arms
    if not (every and self.all_listed):
        list_available(self.table, self.listed)
    self.all_listed = every
    return self.table.n_available


cdef inline Py_ssize_t strike(Chooser self, Py_ssize_t n, Py_ssize_t arm) noexcept nogil:
    """Take an arm and its score off the list. Gives how many are left."""
    cdef Py_ssize_t at = 0
    while self.listed[at] != arm:
        at += 1
    self.listed[at], self.search.scores[at] = self.listed[n - 1], self.search.scores[n - 1]
    self.all_listed = False
    return n - 1


cdef inline double cost_of_pick(Chooser self, Py_ssize_t n) noexcept nogil:
    return n if n != EVERY_ARM else 20 if self.search.tracks else self.table.n_available


cdef inline Py_ssize_t mark_first(Chooser self, Py_ssize_t n, int forced) noexcept nogil:
    """Count the listed arms that come before the rule's. If any do, they score 1 and the rest 0."""
    cdef double* scores = self.search.scores
    cdef Py_ssize_t i, marked = 0
    if self.table.n_unplayed:
        for i in range(n):
            scores[i] = self.table.arms[self.listed[i]].count == 0
            marked += self.table.arms[self.listed[i]].count == 0
    if marked or forced == NOBODY:
        return marked
    for i in range(n):
        scores[i] = self.listed[i] == forced
    return 1


cdef inline int pick(Chooser self, Py_ssize_t n, int forced, double* propensity) except -1 nogil:
    """One of the n listed arms."""
    cdef int arm
    if n == EVERY_ARM:
        if self.search.tracks and forced == NOBODY:
            arm = self.search.anywhere(self.stream)
            if arm != NOBODY:
                return arm
        n = list_all(self)
    cdef Py_ssize_t marked = mark_first(self, n, forced)
    if marked:
        return self.search.among_marked(self.listed, n, marked, self.stream, propensity)
    return self.search.among(self.listed, n, self.stream, propensity)


cdef int score_all(Chooser self, Py_ssize_t n, double most) except -1 nogil:
    """Score the listed arms: inf if unplayed, and otherwise at most `most`."""
    cdef double* scores = self.search.scores
    cdef Py_ssize_t i, size = 0
    if not self.table.n_unplayed:
        return self.rule.score(self.listed, n, scores, self.stream)
    cdef int* played = NULL
    reserve(&played, n + 1)
    for i in range(n):
        played[size] = self.listed[i]
        size += self.table.arms[self.listed[i]].count > 0
    try:
        if size:
            self.rule.score(played, size, scores, self.stream)
    finally:
        release(played)
    for i in reversed(range(n)):
        if self.table.arms[self.listed[i]].count > 0:
            size -= 1
            scores[i] = min(scores[size], most)
        else:
            scores[i] = INFINITY
    return 0
