"""A policy's parts put together: from candidates to one choice, a ranking or a batch."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from klucb.arms.knowledge cimport allows_leads, is_plain, learn, review
from klucb.arms cimport table as tables
from klucb.arms.table cimport (
    MASKED, Belief, count_of, is_available, list_available, list_distinct, resized, set_flag,
)
from klucb.formulas.variates cimport Stream
from klucb.policies.agent cimport Lead
from klucb.policies.batches cimport EVERY_ARM, deal_unplayed, mask_all, narrow, spread_by_index
from klucb.policies.searches.scan cimport FEW, NOBODY, highest, spend, stands

cdef enum:
    SHORT_RANKING = 64


@cython.final
cdef class Chooser(Agent):
    """agent.pyx says what the methods do. A list of candidates is NULL for all arms."""

    def __cinit__(self, Knowledge knowledge not None, type kind not None, dict settings not None):
        self.knowledge, self.table = knowledge, knowledge.judged.table
        self.rule = kind(knowledge.judged, **settings)
        if self.rule.fitter is not None:
            knowledge.fitter = self.rule.fitter
        self.search = self.rule.search() or Search(self.rule)
        self.family = knowledge.judged.family
        self.calls_python, self.forgets = self.rule.calls_python, knowledge.forgets
        self.discounts = knowledge.judged.fading > 0
        self.explores = knowledge.forgets and knowledge.memory.explores
        self.knows_propensities = self.search.knows_propensities
        self.grow(0)

    def __dealloc__(self):
        free(self.listed)

    cdef Py_ssize_t size(self) noexcept nogil:
        return self.table.n_arms

    cdef Agent blank(self):
        return Chooser(self.knowledge.blank(), type(self.rule), self.rule.settings())

    cdef Agent copy(self):
        cdef Chooser twin = self.blank()
        twin.copy_from(self, False)
        return twin

    cdef int copy_from(self, Chooser other, bint for_choosing) except -1:
        """Turn a blank, or an earlier copy, into an exact copy. This runs no Python code."""
        self.grow(other.table.n_arms)
        self.stream, self.seeded = other.stream, other.seeded
        return self.knowledge.copy_from(other.knowledge, for_choosing)

    cdef int reserve(self, Py_ssize_t n_arms) except -1:
        tables.reserve(self.table, n_arms)
        tables.reserve(self.knowledge.observed.table, n_arms)
        return self.grow(0)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        n_arms = max(n_arms, self.table.n_arms)
        self.knowledge.reserve(n_arms)
        if self.capacity < self.table.capacity:
            self.listed = <int*>resized(self.listed, (self.table.capacity + 1) * sizeof(int))
            self.capacity = self.table.capacity
        if n_arms > FEW and self.search.successor is not None:
            self.search, self.table.all_touched = self.search.successor, True
        self.search.grow(n_arms)
        self.all_listed = False
        return self.knowledge.grow(n_arms)

    cdef void enable(self, Py_ssize_t arm, bint enabled) noexcept nogil:
        self.knowledge.enable(arm, enabled)

    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
        return learn(self.knowledge, arm, reward, weight)

    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil:
        self.knowledge.observed.assign(arm, count, total)
        return 0 if is_plain(self.knowledge, total) else self.knowledge.changed(arm)

    cdef int assign_atoms(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil:
        self.knowledge.observed.replace(arm, values, weights, n)
        return self.knowledge.changed(arm)

    cdef double time(self) noexcept nogil:
        return 1 + self.knowledge.observed.table.pulls

    cdef void set_time(self, double t) noexcept nogil:
        self.knowledge.observed.table.pulls = t - 1

    cdef Belief belief(self) noexcept nogil:
        return self.table.belief

    cdef void believe(self, Belief belief) noexcept nogil:
        self.knowledge.believe(belief)

    cdef double read(self, double* counts, double* means) except -1 nogil:
        cdef Py_ssize_t arm
        review(self.knowledge)
        for arm in range(self.table.n_arms):
            counts[arm] = count_of(self.table, arm)
            means[arm] = self.table.arms[arm].mean if counts[arm] else NAN
        return 1 + self.table.pulls

    cdef Py_ssize_t answer(self, double confidence) except -2 nogil:
        if self.referee is None:
            with gil:
                self.knowledge.check_stationary()
                self.referee = Referee(confidence)
        return self.referee.answer(self.knowledge.observed)

    cdef int choose(self) except -1 nogil:
        return self.select(NULL, 0)

    cdef int select(self, const Py_ssize_t* candidates, Py_ssize_t n) except -1 nogil:
        cdef double propensity
        n = begin(self, candidates, n)
        return pick(self, n, forced_arm(self, n, 0), &propensity)

    cdef Py_ssize_t rank(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t k, Py_ssize_t* arms,
        double* propensities,
    ) except -1 nogil:
        n = begin(self, candidates, n)
        k = min(k, self.table.n_available if n == EVERY_ARM else n)
        cdef int forced = forced_arm(self, n, 0)
        cdef double propensity = NAN
        cdef bint scored = False
        if 3 <= k <= SHORT_RANKING and (n != EVERY_ARM or self.table.n_enabled <= 4 * k):
            n = list_all(self) if n == EVERY_ARM else n
            scored = self.search.ranks_by_scores and forced == NOBODY
        if scored:
            score_all(self, n, DBL_MAX)  # an index that overflows comes after the unplayed arms
        cdef bint narrowed = k > SHORT_RANKING and narrow(self.search, self.listed, n, k)
        cdef Py_ssize_t i, masked = 0
        n = EVERY_ARM if narrowed else n
        try:
            for i in range(k):
                if scored:
                    arms[i] = self.listed[highest(self.search.scores, n, &self.stream)]
                else:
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

    cdef int batch(self, Py_ssize_t size, Py_ssize_t* arms) except -1 nogil:
        self.search.interruptible = True
        try:
            self.select_many(NULL, 0, size, arms)
        finally:
            self.search.interruptible = False
        return 0

    cdef Py_ssize_t select_many(
        self, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
    ) except -1 nogil:
        n = begin(self, candidates, n)
        cdef Py_ssize_t i, dealt = 0, played = n
        cdef double pulls = self.table.pulls
        if n == EVERY_ARM and (self.table.n_unplayed or not self.rule.is_index):
            played = list_all(self)
        self.all_listed = False
        if self.table.n_unplayed and size:
            dealt = deal_unplayed(self.table, self.listed, &played, &self.stream, size, arms)
        if dealt < size and self.rule.is_index:
            self.table.pulls += dealt
            try:
                spread_by_index(
                    self.search, self.listed, played, &self.stream, size - dealt, arms + dealt
                )
            finally:
                self.table.pulls = pulls
        elif dealt < size:
            self.search.draw_many(self.listed, played, &self.stream, size - dealt, arms + dealt)
        if self.explores:
            for i in range(size):
                if forced_arm(self, n, i) != NOBODY:
                    arms[i] = forced_arm(self, n, i)
        return size

    cdef int lead(self, Lead* lead) except -1 nogil:
        cdef Table* table = self.table
        if not (may_lead(self) and list_all(self) == table.n_arms):
            return choose_once(self, lead)
        lead.rounds = 1
        self.search.lead(self.listed, &self.stream, lead)
        if lead.rounds > 1:
            lead.count, lead.total = table.arms[lead.arm].count, table.arms[lead.arm].total
            # An index must see the same bits as after single pulls, which takes whole counts.
            if self.rule.is_index and not (is_whole(lead.count) and is_whole(table.pulls)):
                lead.rounds = 1
        return 0

    cdef void record_run(self, const Lead* lead) noexcept nogil:
        self.knowledge.observed.assign(lead.arm, lead.count, lead.total)

    cdef int64_t stay(self, Lead* lead, const double* rewards, int64_t n) except -1 nogil:
        cdef const Table* table = self.table
        cdef Py_ssize_t arm = lead.arm
        cdef int64_t taken = 0
        cdef bint all_available = list_all(self) == table.n_arms
        while True:
            learn(self.knowledge, arm, rewards[taken], 1)
            taken += 1
            if not (all_available and may_lead(self)):
                choose_once(self, lead)
            elif lead.rounds > 1 and stands(table, arm, lead.least_mean, lead.least_scale):
                lead.rounds -= 1
            else:
                lead.rounds = 1
                self.search.lead(self.listed, &self.stream, lead)
            if taken == n or lead.arm != arm:
                return taken

    cdef int warm_up(self) except -1 nogil:
        cdef Stream stream = self.stream
        review(self.knowledge)
        if self.table.n_available:
            self.search.anywhere(&stream)
        return 0

    cdef int report(self, const Py_ssize_t* candidates, Py_ssize_t n, double* out) except -1 nogil:
        """Each of n > 0 candidates' propensity if the search knows it, and otherwise its score."""
        cdef Py_ssize_t i, distinct = begin(self, candidates, n)
        cdef double* scores = self.search.scores
        if not self.knows_propensities:
            score_all(self, distinct, INFINITY)
        else:
            if not mark_first(self, distinct, forced_arm(self, distinct, 0)):
                self.rule.score(self.listed, distinct, scores, NULL)
            self.search.to_propensities(distinct)
        for i in range(distinct):
            out[i] = scores[i]
        if distinct < n:  # a repeated candidate gets its arm's number each time
            for i in range(distinct):
                scores[self.listed[i]] = out[i]
            for i in range(n):
                out[i] = scores[candidates[i]]
        return 0


cdef inline Py_ssize_t begin(
    Chooser self, const Py_ssize_t* candidates, Py_ssize_t n
) except -2 nogil:
    """Bring the table up to date, and list the candidates. Gives how many, or EVERY_ARM."""
    review(self.knowledge)
    if candidates == NULL:
        return EVERY_ARM
    self.all_listed = False
    return list_distinct(self.table, candidates, n, self.listed)


cdef inline bint may_lead(Chooser self) noexcept nogil:
    """Whether the next choice is the search's alone. Counts stay exact up to 1e15."""
    return allows_leads(self.knowledge) and self.table.n_unplayed == 0 and (
        self.table.pulls <= 1e15 and forced_arm(self, EVERY_ARM, 0) == NOBODY
    )


cdef inline int choose_once(Chooser self, Lead* lead) except -1 nogil:
    lead.arm, lead.rounds, lead.due = self.choose(), 1, False
    return 0


cdef inline bint is_whole(double count) noexcept nogil:
    return count == <long long>count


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


cdef inline int forced_arm(Chooser self, Py_ssize_t n, Py_ssize_t ahead) noexcept nogil:
    """The candidate that forgetting must explore so many rounds from now, or NOBODY."""
    if not self.explores:
        return NOBODY
    cdef Py_ssize_t arm = self.knowledge.memory.forced(self.knowledge.observed, ahead)
    if arm < 0 or not is_available(self.table, arm):
        return NOBODY
    return <int>arm if n == EVERY_ARM or self.table.arms[arm].stamp == self.table.stamp else NOBODY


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
            arm = self.search.anywhere(&self.stream)
            if arm != NOBODY:
                return arm
        n = list_all(self)
    cdef Py_ssize_t marked = mark_first(self, n, forced)
    if marked:
        return self.search.among_marked(self.listed, n, marked, &self.stream, propensity)
    return self.search.among(self.listed, n, &self.stream, propensity)


cdef int score_all(Chooser self, Py_ssize_t n, double most) except -1 nogil:
    """Score the listed arms by an index: inf if unplayed, and otherwise at most `most`."""
    cdef double* scores = self.search.scores
    cdef Py_ssize_t i, size = 0
    if not self.table.n_unplayed:
        return self.rule.score(self.listed, n, scores, NULL)
    cdef int* played = <int*>resized(NULL, (n + 1) * sizeof(int))
    for i in range(n):
        played[size] = self.listed[i]
        size += self.table.arms[self.listed[i]].count > 0
    try:
        if size:
            self.rule.score(played, size, scores, NULL)
    finally:
        free(played)
    for i in reversed(range(n)):
        if self.table.arms[self.listed[i]].count > 0:
            size -= 1
            scores[i] = min(scores[size], most)
        else:
            scores[i] = INFINITY
    return 0
