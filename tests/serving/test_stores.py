"""One contract for both stores, with workers in one process."""

import gc
import itertools
import threading
import time
import tracemalloc

import numpy as np
import pytest
from traffic import eventually, intercept, lose_reply, show, skip_ahead, stored, sync, table

from klucb import KLUCB, NPTS, Bounded, Poisson, Recommender
from klucb.serving.ledger import native
from klucb.serving.stores.backend import MOST_BYTES


def read(reply):
    return sum(len(page) for _, _, page in reply.entries)


def test_a_click_may_reach_another_worker_before_its_impression(worker):
    a, b = worker(), worker()
    token = show(a, "x")
    assert b.reward(token)
    sync(b)
    assert table(worker()) == {"x": (0, 1)}
    assert a.reward(token)  # accepted here, but the store has it already
    sync(a, b)
    assert table(a) == table(b) == table(worker()) == {"x": (1, 1)}


def test_items_and_names_are_data(worker):
    items = [1, "1", "", "'); DROP TABLE klucb_cells; --", '"]],[[', "\0é😀\udc80", "{*}", 2**80]
    for number, name in enumerate(["", "a", "a:cells", "}{", "\0'\udc80", "*"], 1):
        recommender = worker(items, name=name)
        for shown in recommender.recommend(number):
            recommender.reward(shown.token, 1 / 3)
        assert recommender.learn([], [], key=name)
        recommender.sync()
        assert table(worker(name=name)) == table(recommender)
        assert recommender.stats()["rewards"].tolist().count(1 / 3) == number


def test_removal_reaches_every_worker_and_lasts(worker):
    a, b = worker(["x", "y"]), worker()
    a.remove_items(["x"])
    token = show(b, "x")
    sync(a, b)
    assert not b.reward(token)
    assert b.recommend(1, ["x"]) == []
    assert list(table(worker(["x", "y"]))) == ["y"]
    b.add_items(["x"])
    sync(b, a)
    assert table(a)["x"] == (1, 0)


def test_a_lost_reply_is_applied_once(worker, monkeypatch):
    recommender = worker()
    recommender.reward(show(recommender, "x"))
    for _ in range(2):
        lose_reply(recommender, monkeypatch)
        with pytest.raises(ConnectionError):
            recommender.sync()
        show(recommender, "x")
    monkeypatch.undo()
    recommender.sync()
    assert table(recommender) == table(worker()) == {"x": (3, 1)}


def test_requests_do_not_wait_for_a_sync(worker, monkeypatch):
    recommender, inside, go_on = (
        worker(["x"], sync_interval=0.01),
        *(threading.Event() for _ in "12"),
    )
    intercept(recommender, monkeypatch, lambda reply: (inside.set(), go_on.wait(), reply)[2])
    show(recommender, "x")
    assert inside.wait(30)
    assert recommender.reward(show(recommender, "x"))
    go_on.set()
    eventually(lambda: table(worker()) == {"x": (2, 1)})
    assert table(recommender) == {"x": (2, 1)}


def test_no_thread_starts_before_first_use(worker):
    before = set(threading.enumerate())
    recommender = worker(["x"], sync_interval=60)
    assert set(threading.enumerate()) <= before
    recommender.recommend()
    (thread,) = set(threading.enumerate()) - before
    recommender.close()
    thread.join(30)
    assert not thread.is_alive()
    assert table(worker()) == {"x": (1, 0)}


def test_a_forgotten_recommender_still_flushes(worker, server):
    Recommender(["x"], store=server.url, sync_interval=0.01).recommend()
    gc.collect()
    eventually(lambda: table(worker()) == {"x": (1, 0)})


def test_a_sync_carries_only_what_changed(worker, monkeypatch):
    a, b, replies = worker(range(5000)), worker(range(5000)), []
    sync(a, b)
    intercept(b, monkeypatch, lambda reply: replies.append(reply) or reply)
    a.recommend(3)
    sync(a, b)
    assert 0 < max(read(reply) for (reply,) in replies) < 300
    assert table(a) == table(b)


def test_an_outage(worker, server, caplog):
    recommender = worker(["x"])
    server.stop()
    recommender.reward(show(recommender, "x"))
    for call in recommender.sync, worker, lambda: recommender.learn(["x"], [1], key="k"):
        with pytest.raises(ConnectionError) as error:
            call()
        assert "hunter2" not in str(error.value)
    late = worker(["x"], secret="given")
    show(late, "x")
    late.close()
    assert "out of step" in caplog.text
    assert "could not flush" in caplog.text
    server.start()
    late.close()
    recommender.sync()
    assert table(recommender) == {"x": (2, 1)}
    assert "hunter2" not in caplog.text + repr(recommender)


def test_memory_is_bounded_in_an_outage_and_nothing_is_lost(worker, server, monkeypatch):
    monkeypatch.setattr(native, "MOST_WAITING", 500_000)
    clock, sizes, accepted = itertools.count(1e9, 1e-5).__next__, [], 0
    recommender = worker(["x"], reward_window=0.02, journal=False, clock=clock)
    server.stop()
    tracemalloc.start()
    for _ in range(3):
        accepted += sum(recommender.reward(show(recommender, "x")) for _ in range(15_000))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    server.start()
    recommender.sync()
    assert sizes[2] < 1.5 * sizes[0]
    assert table(worker()) == {"x": (45_000, accepted)}


def test_a_keyed_lesson_is_applied_once(worker):
    workers = [worker() for _ in range(3)]
    assert [w.learn(["x", "x"], [1, 2], [5, 5], key="log") for w in workers] == [True, False, False]
    assert all(table(w) == {"x": (10, 3)} for w in workers)


def test_the_store_remembers_its_settings(worker):
    worker(half_life=60)
    with pytest.raises(ValueError, match=r"half_life 60\.0, not None"):
        worker()
    with pytest.raises(ValueError, match=r"Bernoulli.*Poisson"):
        worker(policy=KLUCB(0, Poisson()), half_life=60)
    assert table(worker(["x"], name="other")) == {"x": (0, 0)}


def test_fading_in_the_store(worker):
    a, started = worker(half_life=0.5), time.time()
    a.learn(["x"], [100], [400])
    learned = time.time()
    for _ in range(3):
        time.sleep(0.05)
        a.learn(["x"], [0], [1e-9])
        a.sync()
    b, asked = worker(half_life=0.5), time.time()
    impressions, rewards = table(b)["x"]
    assert 0.98 * 4 ** (started - time.time()) < impressions / 400 < 1.02 * 4 ** (learned - asked)
    assert rewards == pytest.approx(impressions / 4)


def test_bounded_rewards_are_shared(worker):
    a, b, alone = (make(policy=NPTS(0, Bounded(0, 9))) for make in (worker, worker, Recommender))
    values = np.random.default_rng(0).uniform(0, 9, 300)
    for value in values:
        token = show(a, "x")
        a.reward(token, value), b.reward(token, value)
    alone.learn(["x"] * 300, values)
    sync(b, a)
    for column in "impressions", "rewards", "lower", "upper":
        assert a.stats()[column] == pytest.approx(alone.stats()[column])
        assert b.stats()[column] == pytest.approx(alone.stats()[column])


def test_a_setting_is_compared_by_value(worker):
    worker(["x"], half_life=np.float32(60))
    assert table(worker(half_life=60)) == {"x": (0, 0)}


def test_segments_and_scores_are_shared(worker):
    a, b = worker(), worker()
    tokens = [show(a, "x", segment=segment, scores=[0.5]) for segment in (1, "1", "1", None)]
    assert all(map(b.reward, tokens[1:]))
    assert b.learn(["y"], [1], [4], segment=1, key="log")
    sync(a, b)
    for recommender in a, b, worker():
        assert table(recommender) == {"x": (4, 3), "y": (4, 1)}
        assert table(recommender, 1) == {"x": (1, 0), "y": (4, 1)}
        assert table(recommender, "1") == {"x": (2, 2), "y": (0, 0)}
        assert table(recommender, "new") == {"x": (0, 0), "y": (0, 0)}


def test_an_exchange_is_bounded(worker, monkeypatch):
    a, b, sizes = worker(), worker(), []
    store = a._link.line.store
    exchange = store.exchange

    def measured(requests):
        replies = exchange(requests)
        sizes.append(sum(len(page) for request in requests for page in request.pages))
        sizes.append(sum(read(reply) for reply in replies))
        return replies

    monkeypatch.setattr(store, "exchange", measured)
    items = [row.tobytes().hex() for row in np.random.default_rng(0).random((30_000, 40))]
    assert a.learn(items, np.ones(30_000), key="log")
    b.sync()
    assert table(b) == dict.fromkeys(items, (1, 1))
    assert max(sizes) < 4 * MOST_BYTES < sum(sizes) / 5


def test_the_log_stays_short(worker, server):
    busy, asleep = worker(range(2000)), worker()
    show(asleep, 7)
    for _ in range(60):
        busy.recommend(2000)
        busy.sync()
    assert server.size() < 1_200_000  # of 6 MB that were written
    sync(asleep, busy)
    assert table(asleep) == table(worker()) == {n: (60 + (n == 7), 0) for n in range(2000)}


def test_many_names_share_a_thread_and_a_connection(worker, server):
    threads = threading.active_count()
    names = [worker(["x"], name=str(n), half_life=1, sync_interval=0.05) for n in range(150)]
    other = worker(name="149", half_life=1)
    for recommender in names:
        recommender.recommend()
    show(other, "y")
    other.sync()
    eventually(lambda: "y" in table(names[-1]) and not any(r.health()["unsent"] for r in names))
    assert threading.active_count() <= threads + 2
    assert not hasattr(server, "client") or len(server.client.client_list()) <= 2
    assert stored(server.url, "75")["x"][0] > 0


def test_workers_with_different_windows_count_a_token_once(worker, server):
    short, long = worker(reward_window=60), worker(reward_window=3600)
    token = show(short, "x")
    assert short.reward(token)
    for _ in range(5):
        for recommender in short, long:
            skip_ahead(recommender, 200)
        show(short, "y")
        short.sync()
    assert long.reward(token)  # it has yet to hear of the first
    sync(long, short)
    assert table(short)["x"] == stored(server.url)["x"] == (1, 1)


def test_a_token_that_the_store_has_forgotten_is_expired(worker):
    short = worker(reward_window=60)
    token = show(short, "x")
    assert short.reward(token)
    for _ in range(5):
        skip_ahead(short, 200)
        show(short, "y")
        short.sync()
    late = worker(reward_window=3600)
    assert not late.reward(token)
    assert late.health()["rejected"]["expired"] == 1


def test_a_window_of_any_length(worker):
    recommender = worker(reward_window=1e10)
    recommender.reward(show(recommender, "x"))
    recommender.sync()
    assert table(worker()) == {"x": (1, 1)}


@pytest.mark.parametrize("policy", [None, NPTS()])
def test_a_warm_start_from_stats(worker, policy):
    old = worker(["x", "y"], policy, position_weights=[1, 0.4], name="old")
    for shown in old.recommend(2) + old.recommend(2, ["z", "x"]):
        old.reward(shown.token)
    old.reward(show(worker(name="old", policy=policy), "unsynced"))
    stats, new = old.stats(), worker(policy=policy, half_life=1e9)
    assert new.learn(stats["item"], stats["rewards"], stats["impressions"], key="old")
    for item, totals in table(old).items():
        assert table(new)[item] == pytest.approx(totals)


def test_two_workers_of_one_name_sync_side_by_side(worker, server):
    twins = [worker(["x"], sync_interval=0.05) for _ in range(2)]
    for recommender in twins:
        recommender.reward(show(recommender, "x"))
    eventually(lambda: stored(server.url) == {"x": (2, 2)})


def test_a_thread_that_cannot_start_is_reported_and_tried_again(worker, server, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    recommender = worker(["x"], sync_interval=0.01)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        recommender.recommend()
        assert "thread" in recommender.health()["error"]
    recommender.recommend()
    eventually(lambda: stored(server.url) == {"x": (2, 0)})


@pytest.mark.parametrize("upsets_lock", [False, True])
def test_ctrl_c_as_the_thread_starts(worker, server, monkeypatch, upsets_lock):
    """Within `Event.wait`, it can make the library release a lock twice."""

    def interrupted(thread):
        try:
            raise KeyboardInterrupt
        finally:
            upsets_lock and threading.Lock().release()

    recommender = worker(["x"], sync_interval=0.01)
    for call in recommender.sync, recommender.recommend:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(threading.Thread, "start", interrupted)
            call()
    recommender.recommend()
    eventually(lambda: stored(server.url) == {"x": (1, 0)})
