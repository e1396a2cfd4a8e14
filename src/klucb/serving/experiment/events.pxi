# An experiment's facts, as a log holds them (docs/formats.md). Stores depend on these layouts.
#
# Only the counts of calls and of crowds add up. Any other event may be applied twice, and all may
# come in any order.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy


cpdef enum EventType:
    VISITOR = 0  # was assigned at this time, if not earlier
    CROWD = 1  # so many more visitors without a user came at about this time
    VISITOR_CALL = 2  # the same two, as calls of `assign`
    CROWD_CALL = 3
    CALLS = 4  # so many more calls gave this variant, the last at this time
    REWARD = 5
    NOTE = 6  # a decision or a split, as JSON


cdef packed struct Visit:
    uint8_t kind
    uint16_t variant
    uint32_t split
    uint32_t count  # 0 for a visitor whom a crowd counts
    double time
    uint64_t identity  # for CALLS, the upper bits of the count


cdef packed struct Reward:
    uint8_t kind
    uint8_t metric
    double value  # as a share of the metric's `high`
    double time
    uint64_t identity
    uint64_t key  # counts once


cdef packed struct Note:
    uint8_t kind
    uint16_t size  # of the text that follows


cdef Py_ssize_t event_size(
    const char* event, Py_ssize_t room, int n_variants, int n_metrics
) except -1:
    """Refuses an event that is cut short, or that no worker would write."""
    cdef const Visit* visit = <const Visit*>event
    cdef const Reward* reward = <const Reward*>event
    if visit.kind <= CALLS and room >= <Py_ssize_t>sizeof(Visit):
        if visit.variant < n_variants and 0 <= visit.time < 1e12:
            return sizeof(Visit)
    elif reward.kind == REWARD and room >= <Py_ssize_t>sizeof(Reward):
        if reward.metric < n_metrics and 0 <= reward.value <= 1 and 0 <= reward.time < 1e12:
            return sizeof(Reward)
    elif event[0] == NOTE and room >= <Py_ssize_t>sizeof(Note):
        if <Py_ssize_t>sizeof(Note) + (<const Note*>event).size <= room:
            return sizeof(Note) + (<const Note*>event).size
    raise ValueError("an experiment's event is damaged")


cpdef bytes visit_event(
    EventType kind, uint16_t variant, uint32_t split, uint32_t count, double time, uint64_t identity
):
    cdef Visit visit = Visit(kind, variant, split, count, time, identity)
    return (<char*>&visit)[:sizeof(visit)]


def calls_event(uint16_t variant, uint64_t count, double time):
    return visit_event(CALLS, variant, 0, <uint32_t>count, time, count >> 32)


cpdef bytes reward_event(
    uint8_t metric, double value, double time, uint64_t identity, uint64_t key
):
    cdef Reward reward = Reward(REWARD, metric, value, time, identity, key)
    return (<char*>&reward)[:sizeof(reward)]


def note_event(bytes text not None):
    cdef Note note = Note(NOTE, len(text))
    return (<char*>&note)[:sizeof(note)] + text
