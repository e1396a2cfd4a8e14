"""A recommender's worker: it reads a request, asks its ranking, and counts what is shown."""

cimport cython
cimport numpy as cnp

from klucb._input.native cimport (
    as_count, as_list, doubles, integers, is_number, line_up, new_vector,
)
from klucb.formulas.variates cimport Stream
from klucb.policies.agent cimport agent_of
from klucb.serving.items cimport MOST_ITEMS, as_segment
from klucb.serving.ledger.cells cimport NONE, arm_of, now
from klucb.serving.ledger.native cimport LedgerWorker
from klucb.serving.ranking.ranking cimport Ranking, Request
from klucb.serving.tokens cimport Impression

from klucb.serving import items

cnp.import_array()

cdef enum:
    SHORT_SLATE = 64


@cython.final
cdef class Recommending(LedgerWorker):
    cdef Ranking ranking
    cdef tuple position_weights
    cdef bint queued  # somebody has been asked to `tend`
    cdef public object on_due

    def __init__(self, template, position_weights, *settings):
        if agent_of(template).forgets:
            raise ValueError("a recommender forgets by its half_life, not by the policy's forget")
        LedgerWorker.__init__(self, *settings)
        self.ranking = Ranking(self.ledger, template)
        self.position_weights = position_weights
        self.ranking.reseed(agent_of(template).stream_for_user())

    cdef int reseed(self, Stream stream) except -1:
        self.queued = False
        self.ranking.reseed(stream)
        return 0

    def tend(self):
        with self.ledger.lock:
            self.queued = False
            now(self.ledger)
            self.queued = not self.closed and self.ranking.work()
            more, retired = self.queued, self.ranking.retire()
        del retired  # outside the lock
        return more

    def recommend(self, k, candidates, scores, segment):
        cdef Request request
        cdef list values = None
        cdef cnp.ndarray arms = None
        request.k, request.n = as_count(k, "k", 0, 2 ** 62), 0
        request.candidates, request.scores = NULL, NULL
        if self.position_weights is not None and request.k > len(self.position_weights):
            raise ValueError(f"k is {k}, but position_weights has {len(self.position_weights)}")
        segment = as_segment(segment)
        if scores is not None:
            if candidates is None:
                raise ValueError("scores need candidates, with which they line up")
            if is_number(scores):
                raise TypeError(f"scores must hold a number for each candidate, got {scores!r}")
            rows = line_up(("candidates", "scores"), (candidates, scores), True, True)
            values, scores = rows.items(0, MOST_ITEMS), rows.numbers(1, "a score", 0, 1e50)
            request.scores = doubles(scores)
        elif candidates is not None:
            values = as_list(candidates, "candidates", MOST_ITEMS)
        if values is not None:
            arms = new_vector(len(values), cnp.NPY_INTP)
            request.candidates, request.n = integers(arms), len(values)

        self.enter()
        if values is not None and not look_up(self, values, integers(arms)):
            self.leave()
            values = items.as_items(values)  # all must prove valid before one is added
            self.enter()
        else:
            values = None
        try:
            if values is not None:
                enrol_all(self, values, integers(arms))
            request.segment = self.admit(segment)
            slate = fill_slate(self, &request)
        finally:
            self.leave()
        if self.ranking.due and not self.queued and self.on_due is not None:
            self.queued = True
            self.on_due(self)
        return slate


cdef bint look_up(Recommending self, list values, Py_ssize_t* arms) noexcept:
    """Write the items' arms. Gives False at the first value that is not a known item."""
    cdef Py_ssize_t i
    for i in range(len(values)):
        value = values[i]
        arms[i] = arm_of(self.ledger, value) if type(value) is str or type(value) is int else NONE
        if arms[i] == NONE:
            return False
    return True


cdef int enrol_all(Recommending self, list values, Py_ssize_t* arms) except -1:
    cdef Py_ssize_t i
    for i in range(len(values)):
        arms[i] = self.enrol(values[i])
    return 0


cdef list fill_slate(Recommending self, Request* request):
    cdef Py_ssize_t[SHORT_SLATE] arms
    cdef double[SHORT_SLATE] propensities
    cdef Py_ssize_t position, size
    cdef Impression shown
    cdef list slate = []
    cdef double time = now(self.ledger)
    request.k = min(request.k, request.n if request.candidates else self.ledger.arm_pool.used)
    request.arms, request.propensities = arms, propensities
    if request.k == 0:
        return slate
    if request.k > SHORT_SLATE:
        room = new_vector(request.k, cnp.NPY_INTP), new_vector(request.k, cnp.NPY_DOUBLE)
        request.arms, request.propensities = integers(room[0]), doubles(room[1])
    size = self.ranking.choose(request)
    self.check_open()  # a signal handler can close it while the user's exploration function runs
    for position in range(size):
        shown = self.show(
            request.arms[position],
            time,
            1.0 if self.position_weights is None else self.position_weights[position],
            request.segment,
            score_of(request, request.arms[position]),
        )
        shown.position = position
        if self.ranking.knows_propensities:
            shown.propensity = request.propensities[position]
        slate.append(shown)
    return slate


cdef inline double score_of(const Request* request, Py_ssize_t arm) noexcept:
    """The score of an arm's first place among the candidates; -1 for none."""
    cdef Py_ssize_t at = 0
    if request.scores == NULL:
        return -1
    while request.candidates[at] != arm:
        at += 1
    return request.scores[at]
