"""A recommender's worker: it reads a request, asks its ranking, and counts what is shown."""

cimport cython
cimport numpy as cnp

from klucb._input.native cimport (
    as_count, as_list, doubles, integers, is_number, line_up, new_vector,
)
from klucb.formulas.variates cimport Stream
from klucb.policies.agent cimport Ranker, Request, Slate, agent_of
from klucb.serving.items cimport MOST_ITEMS, as_segment
from klucb.serving.ledger.cells cimport NONE, arm_of, now
from klucb.serving.ledger.native cimport LedgerWorker
from klucb.serving.ranking.native cimport Ranking
from klucb.serving.tokens cimport Impression

from klucb.serving import items

cnp.import_array()

cdef enum:
    SHORT_SLATE = 64


@cython.final
cdef class Recommending(LedgerWorker):
    cdef Ranker ranker
    cdef tuple position_weights
    cdef bint queued  # somebody has been asked to `tend`
    cdef public object on_due

    def __init__(self, template, position_weights, *settings):
        if agent_of(template).forgets:
            raise ValueError("a recommender forgets by its half_life, not by the policy's forget")
        LedgerWorker.__init__(self, *settings)
        self.ranker = Ranking(self.ledger, template).ranker
        self.position_weights = position_weights

    cdef int reseed(self, Stream stream) except -1:
        self.queued = False
        self.ranker.stream = stream
        return 0

    def tend(self):
        with self.ledger.lock:
            self.queued = False
            now(self.ledger)
            self.queued = not self.closed and self.ranker.work()
            return self.queued

    def recommend(self, k, candidates, scores, segment):
        cdef Request request = Request(NULL, 0, NULL, NULL, 0)
        cdef list values = None
        cdef cnp.ndarray arms = None
        cdef Py_ssize_t size = as_count(k, "k", 0, 2 ** 62)
        if self.position_weights is not None and size > len(self.position_weights):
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
            slate = fill_slate(self, &request, size)
        finally:
            self.leave()
        if self.ranker.busy and not self.queued and self.on_due is not None:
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


cdef list fill_slate(Recommending self, const Request* request, Py_ssize_t k):
    cdef Py_ssize_t[SHORT_SLATE] arms
    cdef double[2 * SHORT_SLATE] numbers
    cdef Slate chosen = Slate(&arms[0], &numbers[0], &numbers[SHORT_SLATE])
    cdef Py_ssize_t position
    cdef Impression shown
    cdef list slate = []
    cdef double time = now(self.ledger)
    k = min(k, request.n if request.candidates else self.ledger.arm_pool.used)
    if k == 0:
        return slate
    if k > SHORT_SLATE:
        room = new_vector(k, cnp.NPY_INTP), new_vector(2 * k, cnp.NPY_DOUBLE)
        chosen = Slate(integers(room[0]), doubles(room[1]), doubles(room[1]) + k)
    k = self.ranker.rank(request, k, chosen)
    self.check_open()  # a signal handler can close it while the user's exploration function runs
    for position in range(k):
        shown = self.show(
            chosen.arms[position],
            time,
            1.0 if self.position_weights is None else self.position_weights[position],
            request.segment,
            -1 if request.scores == NULL else chosen.scores[position],
        )
        shown.position = position
        if self.ranker.knows_propensities:
            shown.propensity = chosen.propensities[position]
        slate.append(shown)
    return slate
