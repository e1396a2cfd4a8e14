"""A report is a function of the facts, whatever their order, and however they are repeated."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from klucb import compare
from klucb.serving.experiment.config import Config
from klucb.serving.experiment.native import EventType, note_event, reward_event, visit_event
from klucb.serving.experiment.replica import Replica
from klucb.serving.worker.native import Clock

DAY = 86400
TIMES = st.integers(0, 12).map(lambda step: step * DAY / 2)
VISITS = st.lists(st.tuples(st.integers(0, 7), TIMES), max_size=20)
REWARDS = st.lists(st.tuples(st.integers(0, 7), TIMES, st.integers(0, 2)), max_size=30)
CROWDS = st.lists(st.tuples(st.integers(0, 1), TIMES, st.integers(1, 3)), max_size=8)


def replica_of(variants=(0, 1), window=None):
    checked = Config.checked(variants, 0.95, 1, None, 0, False, window)
    replica = Replica(checked, Clock(lambda: 0), False)
    with replica.lock:
        replica.announce()
    return replica


def apply(replica, *bodies):
    for body in bodies:
        replica.apply(body, 0, True, False)


def by_brute_force(visits, rewards, crowds, now):
    """The window, and a log of the visitors that it has finished."""
    first = dict(sorted(visits, reverse=True))
    earliest = {(user, key): time for user, time, key in sorted(rewards, reverse=True)}

    def outcome(user, window):
        times = [time for (buyer, _), time in earliest.items() if buyer == user]
        return min(sum(first[user] <= time <= first[user] + window for time in times) / 2, 1)

    for window in (days * DAY for days in (1, 2, 4, 7, 14, 28)):
        done = [user for user in first if first[user] + window <= now]
        total, early = (sum(outcome(user, span) for user in done) for span in (window, window / 2))
        if total - early <= total / 10:
            break
    rows = [(user % 2, outcome(user, window)) for user in done]
    rows += [(variant, 0) for variant, time, n in crowds if time + window <= now for _ in range(n)]
    return window, rows, len(first) + sum(n for *_, n in crowds) - len(rows)


@settings(max_examples=150, deadline=None)
@given(VISITS, REWARDS, CROWDS, st.randoms(use_true_random=False))
def test_any_order_of_facts_gives_the_report_of_their_log(visits, rewards, crowds, random):
    replica, twin = replica_of(), replica_of()
    split = replica.router.split
    events = [
        visit_event(EventType.VISITOR, user % 2, split, 1, time, user) for user, time in visits
    ]
    events += [reward_event(0, 0.5, time, user, 3 * user + key) for user, time, key in rewards]
    events += events[::3]
    events += [
        visit_event(EventType.CROWD, variant, split, n, time, 100 + int(time) + variant)
        for variant, time, n in crowds
    ]
    random.shuffle(events)
    for step, event in enumerate(events):
        apply(replica, event)
        replica.finish_visitors(min(step * DAY / 3, 6 * DAY))
    # The twin has had some of the facts already, as a worker has that falls behind.
    apply(twin, *events[::2])
    twin.finish_visitors(5 * DAY)
    twin.begin_load()
    apply(twin, *(body for body, _ in replica.snapshot()))

    window, rows, pending = by_brute_force(visits, rewards, crowds, 6 * DAY)
    log = [variant for variant, _ in rows], [outcome for _, outcome in rows]
    expected = compare(*log, shares={0: 1, 1: 1}).to_dict()["table"]
    for each in replica, twin:
        each.finish_visitors(6 * DAY)
        report = each.report()
        assert (report.window, report.pending) == (window, pending)
        assert report.to_dict()["table"] == expected


def test_decisions_take_effect_by_their_times_and_the_last_contender_stays():
    notes = [
        b'["shares", 1, [0.2, 0.3, 0.5]]',
        b'["drop", 2, [[2, "worse"]]]',
        b'["drop", 3, [[0, "worse"]]]',
        b'["drop", 4, [[1, "worse"]]]',
    ]
    for order in itertools.permutations(notes):
        replica = replica_of(range(3))
        apply(replica, *map(note_event, order))
        assert replica.router.shares == (0, 1, 0)


def test_lost_visitors_are_a_mismatch_and_stop_the_drops():
    replica = Replica(Config.checked([0, 1], 0.95, 1, None, 0, True, 1), Clock(), False)
    with replica.lock:
        replica.announce()
    for user in range(300):
        apply(replica, visit_event(EventType.VISITOR, user > 30, replica.router.split, 1, 0, user))
        apply(replica, reward_event(0, 1, 0, user, user))
    replica.synced(bytes(32))
    report = replica.report()
    assert report.mismatch and report.winner is None and len(replica.contenders) == 2
    assert "lost visitors" in " ".join(str(report).split())


@pytest.mark.parametrize(
    "body",
    [
        b"\xff",
        visit_event(EventType.VISITOR, 0, 1, 1, 0, 0)[:-1],
        visit_event(EventType.VISITOR, 2, 1, 1, 0, 0),
        visit_event(EventType.CROWD, 0, 1, 1, float("nan"), 0),
        reward_event(1, 1, 0, 0, 0),
        reward_event(0, 2, 0, 0, 0),
        note_event(b"[]")[:-1],
    ],
)
def test_a_damaged_event_is_refused(body):
    replica = replica_of()
    for call in replica.check, lambda body: apply(replica, body):
        with pytest.raises(ValueError, match="damaged"):
            call(body)


def test_a_decision_that_comes_late_gives_the_same_report():
    early, late = replica_of(window=10), replica_of(window=10)
    notes = note_event(b'["shares", 30, [0.2, 0.8]]'), note_event(b'["shares", 25, [0.6, 0.4]]')
    events = [
        visit_event(EventType.VISITOR, user % 2, early.router.split, 1, user / 40, user)
        + reward_event(0, 1, user / 40, user, user)
        for user in range(1000)
    ]
    apply(early, *notes, *events)
    apply(late, *events)
    for replica in late, early:
        replica.finish_visitors(50)
    for note in notes:
        before = late.report().to_dict()
        apply(late, note)
        assert late.report().to_dict() != before
    assert late.report().to_dict() == early.report().to_dict()
