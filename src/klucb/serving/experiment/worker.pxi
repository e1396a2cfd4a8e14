# What an experiment's requests run: `assign`, `reward` and `reward_user`.
#
# With a store, an event that may be applied twice counts here at once, and again when the log
# brings it back. One that adds up counts only then, and is kept apart meanwhile.

from klucb._input.native cimport as_number
from klucb._memory cimport extend
from klucb.formulas.elementary cimport clamp, to_bits
from klucb.serving.tokens cimport Token, Impression
from klucb.serving.worker.native cimport (
    ACCEPTED, EXPIRED, FORGED, GONE, REPEATED, Clock, Outcome, Worker, time_on
)

cdef enum:
    SETTLED_A_CALL = 512
    RECENT = 1024


cdef struct OpenEvent:  # in the outbox; further calls add to it while its turn lasts
    Visit* event
    uint64_t turn


cdef struct Usage:  # of one variant
    double calls
    double last_call
    double unsent_calls
    double unsent_crowd
    OpenEvent crowd
    OpenEvent returns  # of recent users


cdef packed struct Payload:  # of a token
    uint16_t variant
    uint32_t split
    uint64_t identity  # only for a user


cdef class Assigner(Worker):
    """A variant goes by its place in `variants`, which all workers sort alike.

    A subclass supplies `read_notes`, `announce`, `judge` and `item_of_old_token`.
    """

    cdef readonly Visitors visitors
    cdef readonly Router router
    cdef public bytes salt
    cdef public bint inherited  # from 0.2.0, for which 7 and "7" were two users
    cdef public bint announced  # the store has been told of the router's split
    # After so many changes to the finished outcomes, a question judges them; or even a request.
    cdef public uint64_t news_at, judge_at
    cdef tuple variants, highs
    cdef double tick  # the seconds that one crowd spans
    cdef Usage* usage
    cdef uint64_t[RECENT] recent  # users of whom the store has been told
    cdef Stream stream

    def __init__(
        self, Clock clock, bint shared, tuple variants, tuple highs, windows, dict splits, seed
    ):
        Worker.__init__(self, clock, windows[len(windows) - 1], shared)
        self.variants, self.highs, self.stream = variants, highs, Stream(seed[0], seed[1])
        self.visitors = Visitors(len(variants), len(highs), windows, splits)
        self.tick = clamp(1, windows[0] / 1024, windows[0] / 64)
        extend(&self.usage, len(variants))

    def __dealloc__(self):
        release(self.usage)

    def route_by(self, Router router not None):
        if self.router is None or router.split != self.router.split:
            self.announced = False
        self.router = router

    def assign(self, user):
        cdef Visit visit
        cdef Impression shown
        user = as_id(user, "a user")
        cdef bint is_user = user is not None
        self.enter()
        try:
            if not self.announced:
                self.announce()
            visit = Visit(CROWD_CALL, 0, self.router.split, 1, time_on(self.clock), 0)
            if is_user:
                visit.kind, visit.identity = VISITOR_CALL, self.identify(user)
                visit.variant = self.router.owner(self.router.point_of(visit.identity))
            else:
                visit.variant = self.router.owner(self.router.random_point(&self.stream))
                visit.identity = mixed(
                    <uint64_t>(visit.time / self.tick), <uint64_t>visit.split << 16 | visit.variant
                )
            shown = self.issue(self.variants[visit.variant], visit.time, sizeof(Payload))
            shown.propensity = self.router.shares[visit.variant]
            (<Payload*>shown.payload)[0] = Payload(visit.variant, visit.split, visit.identity)
            shown.size -= 0 if is_user else sizeof(uint64_t)
            if self.outbox is None:
                self.count_calls(&visit)
                self.visitors.queue_visit(&visit)
                if self.visitors.is_behind(visit.time):
                    self.visitors.settle(visit.time, SETTLED_A_CALL)
            else:
                self.send_call(&visit)
        finally:
            self.leave()
        if self.visitors.changes >= self.judge_at and self.outbox is None:
            self.judge()
        return shown

    def reward(self, token, value, int metric):
        cdef Token verified
        cdef Outcome outcome = FORGED
        cdef Reward reward = self.new_reward(value, metric)
        cdef Visit visit
        owner = self.verify_token(token, &verified)
        self.enter()
        try:
            if owner is not None and self.read_payload(&verified, &visit):
                reward.time = max(time_on(self.clock), visit.time)
                reward.identity, reward.key = visit.identity, mixed(verified.serial, metric)
                outcome = EXPIRED
                if verified.time >= max(reward.time - self.window, self.earliest):
                    outcome = self.accept(&reward, &visit)
        finally:
            self.leave()
        return self.conclude(outcome)

    def reward_user(self, user, value, int metric, key):
        cdef Outcome outcome = GONE
        cdef Reward reward = self.new_reward(value, metric)
        user, key = as_id(user, "a user"), as_id(key, "a key")
        self.enter()
        try:
            if user is not None:
                reward.time, reward.identity = time_on(self.clock), self.identify(user)
                if key is None:
                    self.serial += 1
                    reward.key = mixed(self.serial, to_bits(reward.time))
                else:
                    reward.key = mixed(identity_of(key, self.salt), metric)
                outcome = self.accept(&reward, NULL)
        finally:
            self.leave()
        return self.conclude(outcome)

    def is_stale(self):
        """Without a store, whether a window has ended, or outcomes wait to be judged."""
        self.clock.poll()
        self.lock.acquire()
        cdef bint stale = self.outbox is None and (
            self.visitors.is_behind(time_on(self.clock)) or self.visitors.changes >= self.news_at
        )
        self.lock.release()
        return stale

    def send(self, bytes events not None):
        """Append events that have already been applied here. The caller holds the lock."""
        self.send_bytes(<char*>events, len(events))

    def calls(self):
        """For each variant: the store's calls, the last one's time, and what is still unsent."""
        cdef const Usage* each
        return [
            (each.calls, each.last_call, each.unsent_calls, each.unsent_crowd)
            for each in self.usage[:len(self.variants)]
        ]

    def check(self, bytes body not None):
        cdef Py_ssize_t at = 0
        while at < len(body):
            at += event_size(<char*>body + at, len(body) - at, len(self.variants), len(self.highs))

    def apply(self, bytes body not None, double time, bint counts, bint own):
        cdef const char* event = body
        cdef const char* end = event + len(body)
        cdef Py_ssize_t size
        cdef list notes = []
        with self.lock:
            while event < end:
                size = event_size(event, end - event, len(self.variants), len(self.highs))
                if own and VISITOR_CALL <= event[0] <= CALLS:
                    self.count_unsent(<const Visit*>event, -<double>(<const Visit*>event).count)
                if counts and event[0] == NOTE:
                    notes.append(event[sizeof(Note):size])
                elif counts and event[0] == REWARD:
                    self.visitors.add_reward(<const Reward*>event)
                elif counts:
                    self.count_calls(<const Visit*>event)
                    if event[0] != CALLS:
                        self.visitors.add_visit(<const Visit*>event)
                event += size
            if notes:
                self.read_notes(notes)

    def begin_load(self):
        """Facts stay true, so only what adds up is forgotten."""
        with self.lock:
            self.visitors.empty_crowds()
            for variant in range(len(self.variants)):
                self.usage[variant].calls = 0

    cdef int reseed(self, Stream stream) except -1:
        self.stream = stream
        return 0

    cdef int drop_unsent(self) except -1:
        for variant in range(len(self.variants)):
            self.usage[variant].unsent_calls = self.usage[variant].unsent_crowd = 0
        return 0

    @cython.final
    cdef uint64_t identify(self, object user) except? 0:
        return identity_of(user, self.salt, self.inherited)

    @cython.final
    cdef Reward new_reward(self, object value, int metric) except *:
        cdef double high = self.highs[metric]
        cdef double share = as_number(value, "value, which `high` limits,", 0, high) / high
        return Reward(REWARD, metric, share, 0, 0, 0)

    @cython.final
    cdef bint read_payload(self, const Token* verified, Visit* visit) except -1:
        """The assignment that a token proves. Gives whether it is one of this experiment's."""
        cdef Payload payload = Payload(0, INHERITED, verified.serial)
        if verified.is_old:
            item = self.item_of_old_token(verified.payload[:verified.size])
            if item not in self.variants:
                return False
            payload.variant = self.variants.index(item)
        else:
            memcpy(&payload, verified.payload, min(verified.size, <Py_ssize_t>sizeof(Payload)))
        cdef bint is_user = verified.size == sizeof(Payload) and not verified.is_old
        visit[0] = Visit(
            VISITOR, payload.variant, payload.split, is_user, verified.time, payload.identity
        )
        return payload.variant < len(self.variants)

    @cython.final
    cdef Outcome accept(self, const Reward* reward, const Visit* visit) except *:
        self.visitors.empty_queue(self.visitors.tail)
        cdef double first_time = self.visitors.first_time(reward.identity)
        # With a store, another worker's word of the assignment may have yet to come.
        if first_time == INFINITY and visit == NULL and self.outbox is None:
            return GONE
        if hash_table.find(&self.visitors.credits, reward.key) >= 0:
            return REPEATED
        if first_time + self.window < reward.time:
            return EXPIRED
        if not (has_room(self.visitors, &self.visitors.credits) and (
            has_room(self.visitors, &self.visitors.rows) or first_time < INFINITY
        )):
            return GONE
        if reward.value == 0:  # it changes no outcome, and so must not use up its token
            return ACCEPTED
        if visit:
            self.send_bytes(<const char*>visit, sizeof(Visit))
            self.visitors.add_visit(visit)
        self.send_bytes(<const char*>reward, sizeof(Reward))
        self.visitors.add_reward(reward)
        return ACCEPTED

    @cython.final
    cdef void count_calls(self, const Visit* visit) noexcept:
        cdef Usage* usage = self.usage + visit.variant
        if visit.kind >= VISITOR_CALL:
            usage.calls += visit.count + (visit.identity << 32 if visit.kind == CALLS else 0)
            usage.last_call = max(visit.time, usage.last_call)

    @cython.final
    cdef int send_call(self, Visit* visit) except -1:
        cdef Usage* usage = self.usage + visit.variant
        cdef uint64_t* recent = self.recent + visit.identity % RECENT
        if visit.kind == VISITOR_CALL and recent[0] != visit.identity:
            self.send_bytes(<const char*>visit, sizeof(Visit))
            self.visitors.queue_visit(visit)
            recent[0] = visit.identity
        elif visit.kind == VISITOR_CALL:
            visit.kind, visit.identity = CALLS, 0
            self.add_to(&usage.returns, visit).time = visit.time
        else:
            self.add_to(&usage.crowd, visit)
        self.outbox.changes += 1
        usage.last_call = max(visit.time, usage.last_call)
        self.count_unsent(visit, 1)
        return 0

    @cython.final
    cdef Visit* add_to(self, OpenEvent* opened, const Visit* visit) except NULL:
        if not (
            opened.event and opened.turn == self.outbox.turn
            and opened.event.identity == visit.identity
        ):
            opened.event = <Visit*>self.send_bytes(<const char*>visit, sizeof(Visit))
            opened.turn = self.outbox.turn
        else:
            opened.event.count += 1
        return opened.event

    @cython.final
    cdef void count_unsent(self, const Visit* visit, double count) noexcept:
        self.usage[visit.variant].unsent_calls += count
        self.usage[visit.variant].unsent_crowd += count * (visit.kind == CROWD_CALL)

    @cython.final
    cdef char* send_bytes(self, const char* event, Py_ssize_t size) except? NULL:
        """Gives the event's place in the outbox, if there is one."""
        if self.outbox is None:
            return NULL
        cdef char* place = self.outbox.reserve(size)
        memcpy(place, event, size)
        self.outbox.commit(place + size)
        self.outbox.changes += event[0] >= REWARD
        return place


cdef inline object as_id(object value, str name):
    """None for a blank. A whole float is an integer, if it is too small to have lost digits."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2 ** 53:
        return int(value)
    if value is not None:
        value = as_item(value, name)
    return None if type(value) is str and len(<str>value) == 0 else value


cdef inline uint64_t mixed(uint64_t number, uint64_t label) noexcept:
    """A key that differs for each number under one label, and is unrelated under another."""
    cdef Stream stream = Stream(number, label * STRIDE)
    return next_bits(&stream)
