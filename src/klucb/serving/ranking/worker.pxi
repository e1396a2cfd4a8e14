# The worker that asks its ranking, and counts what is shown.

from klucb.serving.worker.waiting import pause

cdef enum:
    SHORT_SLATE = 64
    WORK_AT_ONCE = 4096  # slots and candidates of a mailing, under one hold of the lock
    MOST_SLATES = 100000000

cdef tuple AGES = (("minute", 60), ("hour", 3600), ("day", 86400), ("week", 604800))


@cython.final
cdef class Recommending(LedgerWorker):
    """`on_due(worker)` asks for `maintain`, and `on_half_life(worker)` is called once in each."""

    cdef Ranking ranking
    cdef Ranker ranker
    cdef bint queued  # somebody has been asked to `maintain`
    cdef double reminded
    cdef public object on_due, on_half_life

    def __init__(self, template, clock, window, shared, half_life, count, weights):
        if agent_of(template).forgets:
            raise ValueError("a recommender forgets by its half_life, not by the policy's forget")
        LedgerWorker.__init__(
            self, clock, window, shared, template.family, half_life, count, weights
        )
        self.ranking = Ranking(self, template)
        self.ranker = self.ranking.ranker

    cdef int reseed(self, Stream stream) except -1:
        self.queued = False
        self.ranker.stream = stream
        if self.ranking.pending.mailings.under_way:  # they go on in the parent only
            self.ranking.drop_mailings()
        return 0

    def maintain(self):
        with self.lock:
            self.queued = False
            self.ranking.review(now(self.ledger), False)
            self.queued = not self.closed and self.ranker.work()
            return self.queued

    def recommend(self, k, candidates, scores, values, segment):
        cdef Request request
        cdef Py_ssize_t size = slate_size(self, k)
        segment = as_segment(segment)
        cdef Candidates listed = read_candidates(self, candidates, scores, values)
        begin(self, listed, segment, &request)
        try:
            slate = fill_slate(self, &request, size, now(self.ledger), None)
        finally:
            self.leave()
        follow_up(self)
        return slate

    def recommend_many(self, n, k, candidates, scores, values, segment):
        cdef Request request
        cdef Py_ssize_t left = as_count(n, "n", 0, MOST_SLATES), size = slate_size(self, k), part
        cdef Mailing mailing = Mailing()
        cdef double time
        cdef list slates = []
        segment = as_segment(segment)
        cdef Candidates listed = read_candidates(self, candidates, scores, values)
        self.start()
        self.clock.poll()
        with self.lock:
            self.ranking.begin_mailing()
        try:
            while True:
                begin(self, listed, segment, &request)
                try:
                    part = min(left, 1 + WORK_AT_ONCE // (1 + size + request.n // 8))
                    time = now(self.ledger)
                    for _ in range(part):
                        slates.append(fill_slate(self, &request, size, time, mailing))
                finally:
                    self.leave()
                if (left := left - part) == 0:
                    break
                pause()
        finally:
            with self.lock:
                self.ranking.end_mailing(mailing)
        follow_up(self)
        return slates

    def explain(self, segment):
        """Each arm's estimate and index, in a request for the whole catalogue."""
        cdef int number = 0
        self.clock.poll()
        with self.lock:
            self.ranking.review(now(self.ledger), True)
            estimates, indices = np.full((2, self.ledger.arms.size), NAN)
            if segment is not None:  # one past the last has no rows
                number = self.ledger.segments.get(segment, self.ledger.n_segments + 1)
            self.ranker.explain(number, doubles(estimates), doubles(indices))
        return estimates + self.lowest, indices + self.lowest * (not self.ranker.knows_propensities)

    def model(self):
        cdef Calibration fit = self.calibration
        self.clock.poll()
        with self.lock:
            self.ranking.review(now(self.ledger), True)
            prior = self.ranker.prior()
            if prior is not None:
                prior["mean"] += self.lowest
            return {
                "prior": prior,
                "position_weights": list(
                    self.position_weights or list(fit.weights)[:max(fit.positions, 1)]
                ),
                "delays": {"mean": fit.delay} | {name: arrived(fit, age) for name, age in AGES},
                "dispersion": self.ranking.shown.dispersion,
            }

    def evidence(self):
        """The half-lives since the first impression, the rewards that count, and the items."""
        cdef double time = self.clock.now()
        with self.lock:
            began = self.calibration.known.began or time
            rewards = self.ranking.shown.rewards * scale_to(self.ledger, time)
            rewards /= self.calibration.unit
            return (time - began) * self.ledger.rate, rewards, self.ranking.n_eligible


cdef double arrived(Calibration fit, double age) noexcept:
    """The share of the rewards that come within this time."""
    cdef double share = 1
    cdef int stage
    for stage in range(STAGES):
        share -= fit.open[stage] * exp(-age / time_constant(stage))
    return min(max(share, 0.0), 1.0)


cdef inline Py_ssize_t slate_size(Recommending self, k) except -1:
    cdef Py_ssize_t size = as_count(k, "k", 0, 2 ** 62)
    if self.position_weights is not None and size > len(self.position_weights):
        raise ValueError(f"k is {k}, but position_weights has {len(self.position_weights)}")
    return size


cdef inline int follow_up(Recommending self) except -1:
    """After a request, and without the lock."""
    if self.ranker.busy and not self.queued and self.on_due is not None:
        self.queued = True
        self.on_due(self)
    if (self.clock.latest - self.reminded) * self.ledger.rate >= 1:
        self.reminded = self.clock.latest
        self.on_half_life(self)
    return 0


cdef list fill_slate(
    Recommending self, const Request* request, Py_ssize_t k, double time, Mailing mailing
):
    cdef Py_ssize_t[SHORT_SLATE] arms
    cdef double[2 * SHORT_SLATE] numbers
    cdef Slate chosen = Slate(&arms[0], &numbers[0], &numbers[SHORT_SLATE])
    cdef Py_ssize_t position
    cdef Impression shown
    cdef double score
    cdef int slot
    k = min(k, request.n if request.candidates else self.ledger.arms.used)
    if k == 0:
        return []
    if k > SHORT_SLATE:
        room = new_vector(k, cnp.NPY_INTP), new_vector(2 * k, cnp.NPY_DOUBLE)
        chosen = Slate(integers(room[0]), doubles(room[1]), doubles(room[1]) + k)
    self.ranking.review(time, False)
    k = self.ranker.rank(request, k, chosen)
    self.check_open()  # a signal handler can close it while the user's exploration function runs
    cdef list slate = [None] * k
    for position in range(k):
        slot = self.slot_of(position, k)
        score = -1 if request.scores == NULL else chosen.scores[position]
        if mailing is not None and self.counting != WHEN_REWARDED:
            hold(self, mailing, chosen.arms[position], request.segment, slot, score, time)
        shown = self.show(chosen.arms[position], time, slot, request.segment, score)
        shown.position = position
        if self.ranker.knows_propensities:
            shown.propensity = chosen.propensities[position]
        slate[position] = shown
    return slate


cdef inline int hold(
    Recommending self, Mailing mailing, Py_ssize_t arm, int segment, int slot, double score,
    double time,
) except -1:
    cdef double amount = exposure_of(self.weigh(slot)) * self.ledger.growth(time)
    self.ranking.hold(mailing, arm, segment, 0, amount)
    return self.ranking.hold(mailing, arm, segment, SCORED, amount * score) if score >= 0 else 0
