"""Running it for a year: health, secrets, clean-up and copies."""

import csv
import io
import itertools
import json
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from servers import SQLiteServer
from traffic import eventually, intercept, show, skip_ahead, stored, sync, table

from klucb import NPTS, Experiment, Recommender, Store, cli
from klucb.serving.stores.backend import Query
from klucb.serving.sync import link, pages


def test_health_counts(worker):
    recommender = worker(reward_window=100)
    old = show(recommender, "x")
    skip_ahead(recommender, 200)
    good, removed, deleted = (show(recommender, item) for item in "xyz")
    recommender.remove_items(["y"])
    recommender.delete_items(["z"])
    for token in good, good, good, old, removed, deleted, "forged", None, good[:-1], "":
        recommender.reward(token)
    report = recommender.health()
    assert report.pop("unsent") > 0
    assert 0 <= report.pop("seconds_since_sync") < 60
    assert report == {
        "error": None,
        "warnings": [],
        "lag": 0,
        "unsegmented": 0,
        "reward_window": 100,
        "impressions": 4,
        "accepted": 1,
        "rejected": {"forged": 4, "expired": 1, "repeated": 2, "removed": 2},
    }
    recommender.sync()
    assert recommender.health()["unsent"] == Recommender(["x"]).health()["unsent"] == 0


def test_health_through_an_outage(worker, server):
    recommender = worker(["x"], sync_interval=0.01)
    server.stop()
    recommender.recommend()
    eventually(lambda: recommender.health()["error"])
    assert "is down" in recommender.health()["error"]
    assert recommender.health()["unsent"] == 1
    server.start()
    eventually(lambda: not recommender.health()["error"])
    assert recommender.health()["unsent"] == 0


def test_health_does_not_wait_for_a_sync(worker, monkeypatch):
    recommender, inside, go_on = (
        worker(["x"], sync_interval=0.01),
        *(threading.Event() for _ in "12"),
    )
    intercept(recommender, monkeypatch, lambda replies: (inside.set(), go_on.wait(), replies)[2])
    recommender.recommend()
    assert inside.wait(30)
    assert recommender.health()["unsent"] == 1
    go_on.set()


def test_a_secret_is_rotated_without_losing_a_reward(worker, server, caplog):
    steps = ["old", ["old", "new"], ("new", b"old"), "new"]
    for before, after in itertools.pairwise(steps):
        a, b = worker(secret=before), worker(secret=after)
        assert a.reward(show(b, "x"))
        assert b.reward(show(a, "x"))
        sync(a, b)
        assert a.health()["error"] is b.health()["error"] is None
    assert stored(server.url) == {"x": (6, 6)}
    assert caplog.text == ""


@pytest.mark.parametrize("other", ["other", None])
def test_workers_with_different_secrets_say_so(worker, other, caplog):
    a, b = worker(secret="one"), worker(secret=other)
    assert "another secret" in caplog.text
    show(a, "x"), show(b, "x")
    sync(a, b)
    assert all("secret" in recommender.health()["error"] for recommender in (a, b))


@pytest.mark.parametrize("secret", [[], ["a", ""], ["a", 5], {"a", "b"}, 5])
def test_a_bad_secret(secret):
    with pytest.raises((TypeError, ValueError), match="secret"):
        Recommender(secret=secret)


@pytest.mark.parametrize("policy", [None, NPTS()])
def test_a_reset_is_not_undone(worker, server, policy):
    a, b, c = (worker(["x", "y"], policy) for _ in "123")
    for recommender in a, b:
        recommender.reward(show(recommender, "x", segment="s"))
        show(recommender, "y")
        recommender.sync()
    late = show(b, "x")
    b.reward(show(b, "x"))
    a.reset_items(["x", "unknown"])
    assert table(a)["x"] == (0, 0)
    fresh = show(a, "x")
    assert c.reward(fresh)  # which tells it of the reset
    sync(c, a, b)
    for recommender in a, b, c, worker(policy=policy):
        assert not recommender.reward(late)
        assert table(recommender) == {"x": (1, 1), "y": (2, 0)}
        assert table(recommender, "s")["x"] == (0, 0)


@pytest.mark.parametrize("others", [0, 6000])
def test_a_deletion_is_not_undone(worker, server, others):
    a, b = worker(["x", "y", *range(others)]), worker()
    a.remove_items(["x"])
    late = show(b, "x")
    b.reward(show(b, "x"))
    a.delete_items(["x", *range(others)])
    a.sync()
    show(b, "x")
    sync(b, a)
    for recommender in a, b, worker():
        assert not recommender.reward(late)
        assert table(recommender) == {"y": (0, 0)}
    assert a.reward(show(b, "x")) or others  # it is new again, and no longer removed
    sync(a, b)
    assert stored(server.url)["x"][0] == 1


@pytest.mark.parametrize("n", [1, 6000])
def test_items_that_are_deleted_and_added_at_once_start_afresh(worker, server, n):
    a, b = worker(range(n)), worker()
    a.learn(range(n), np.ones(n))
    sync(a, b)
    a.delete_items(range(n))
    a.add_items(range(n))
    show(a, 0)
    sync(a, b)
    assert table(a) == table(b) == stored(server.url) == {k: (k == 0, 0) for k in range(n)}


def test_reset_and_delete_without_a_store():
    recommender = Recommender(["xy", "x", "y"])
    tokens = [show(recommender, item) for item in "xy"]
    recommender.reset_items(["x"])
    recommender.delete_items(["y", "xy"])
    assert not any(map(recommender.reward, tokens))
    assert table(recommender) == {"x": (0, 0)}
    assert [shown.item for shown in recommender.recommend(5)] == ["x"]
    assert recommender.reward(show(recommender, "y"))
    assert table(recommender)["y"] == (1, 1)


def test_deleted_items_leave_nothing_behind(worker, server):
    a, asleep = worker(["kept"]), worker()
    for start in range(0, 100_000, 2000):
        items = [f"item {number}" for number in range(start, start + 2000)]
        a.add_items(items)
        a.recommend(5, items, segment=start % 3)
        a.sync()
        start == 2000 and asleep.sync()
        a.delete_items(items)
    sync(a, asleep)
    assert table(a) == table(asleep) == {"kept": (0, 0)}
    assert server.size() < 3e6  # of 12 MB that were written


def test_when_an_item_was_last_shown(worker, server):
    before, a, b = time.time(), worker(["never", "x"]), worker()
    show(a, "x")
    sync(a, b)
    for stats in a.stats(), b.stats(), Store(server.url).stats("default"):
        never, shown = stats["last_shown"]
        assert np.isnan(never)
        assert before - 0.1 < shown < time.time() + 0.1


def test_a_store_is_read_without_settings(worker, server):
    worker(["b"], NPTS(), name="{é}*", half_life=60, secret="s")
    worker(["a"]).close()
    store, before = Store(server.url), server.snapshot()
    assert store.names() == ["default", "{é}*"]
    assert store.settings("{é}*")["half_life"] == 60
    assert store.stats("{é}*")["item"] == ["b"]
    for call in store.stats, store.delete:
        with pytest.raises(ValueError, match="no name 'absent'"):
            call("absent")
    assert server.snapshot() == before
    assert "hunter2" not in repr(store)


def test_a_missing_file_is_not_made(tmp_path):
    with pytest.raises(FileNotFoundError, match="typo"):
        Store(tmp_path / "typo.db").names()
    assert not list(tmp_path.iterdir())


def test_a_copy_keeps_everything_there_and_back(worker, server, tmp_path):
    a, other = worker(["x", "gone", "deleted"]), SQLiteServer(tmp_path / "other").url
    spent, fresh, dead = show(a, "x", segment="s"), show(a, "x"), show(a, "deleted")
    a.reward(spent)
    a.remove_items(["gone"]), a.delete_items(["deleted"])
    a.learn(["x"], [1], [5], key="log")
    worker(["y"], name="second")
    assert Store(server.url).copy(other) == ["default", "second"]
    with pytest.raises(ValueError, match="already has 'default'"):
        Store(other).copy(server.url)
    a.close()
    Store(other).copy(Store(server.url), ["default"], overwrite=True)
    for place in other, server.url:
        with Recommender(["gone"], store=place) as copy:
            assert (table(copy), table(copy, "s")) == ({"x": (7, 2)}, {"x": (1, 1)})
            assert [copy.reward(token) for token in (spent, dead, fresh)] == [False, False, True]
            assert not copy.learn(["x"], [1], [5], key="log")
        assert stored(place) == {"x": (7, 3)}


def test_a_copy_of_a_running_store_is_of_one_moment(worker, server, tmp_path):
    busy, stop = worker(range(3000)), threading.Event()

    def serve():
        while not stop.is_set():
            busy.recommend(3000)
            busy.sync()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        for _ in range(8):
            Store(server.url).copy(tmp_path / "copy.db", overwrite=True)
            totals = stored(tmp_path / "copy.db")
            assert (len(totals), len(set(totals.values()))) == (3000, 1)
    finally:
        stop.set()
        thread.join()


def test_a_change_of_half_life(worker, server, tmp_path):
    with worker(["gone"]) as old:
        old.remove_items(["gone"])
        old.learn(["x"], [10], [100], key="log")
    Store(server.url).copy(tmp_path / "db")
    Store(tmp_path / "db").copy(server.url, overwrite=True, half_life=1000)
    new = worker(["gone"], half_life=1000)
    assert not new.learn(["x"], [10], [100], key="log")
    skip_ahead(new, 1000)
    assert table(new) == {"x": pytest.approx((50, 5), rel=0.01)}
    with pytest.raises(ValueError, match="itself"):
        Store(server.url).copy(server.url, overwrite=True)


@pytest.mark.parametrize("afresh", [False, True])
def test_a_deleted_name_stays_deleted(worker, server, afresh):
    running, idle = worker(range(20_000), name="doomed"), worker(name="doomed")
    worker(["x"])
    running.reward(show(running, 1))
    Store(server.url).delete("doomed")
    assert server.size() < 60_000
    assert not hasattr(server, "client") or not server.client.keys("*doomed*")
    new = worker(["new"], name="doomed") if afresh else None
    for recommender in running, idle:
        with pytest.raises(ValueError, match="deleted"):
            recommender.sync()
        assert recommender.recommend()
        assert "deleted" in recommender.health()["error"]
        recommender.close()
    assert Store(server.url).names() == ["default", "doomed"][: 1 + afresh]
    if afresh:
        new.sync()
        assert table(new) == stored(server.url, "doomed") == {"new": (0, 0)}


def test_a_worker_that_starts_during_a_deletion_does_not_undo_it(worker, server, monkeypatch):
    backend, late = type(worker(["x"])._link.line.store), []
    free = backend.free
    monkeypatch.setattr(backend, "free", lambda *what: (late.append(worker()), free(*what)))
    Store(server.url).delete("default")
    with pytest.raises(ValueError, match="deleted"):
        late[0].sync()
    assert Store(server.url).names() == []


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"high": 5}, r"with high 1\.0, not 5\.0; to start afresh"),
        ({"variants": {"a": 1, "b": 9}}, r"shares even, not \[0\.1, 0\.9\]; .* set_shares"),
    ],
)
def test_a_changed_setting_is_named_as_the_user_wrote_it(tmp_path, changed, words):
    options = {"variants": ["a", "b"], "store": tmp_path / "db"}
    Experiment(**options).close()
    with pytest.raises(ValueError, match=words):
        Experiment(**options | changed)


def test_the_command_line(worker, server, tmp_path, capsys):
    def run(*words):
        assert cli.main(["store", *map(str, words)]) == 0
        return capsys.readouterr().out

    items = ["=cmd()", "\x1b[2J", 'a,"b"\n', 7]
    with worker(items, name="@shop", half_life=1e9) as recommender:
        recommender.reward(show(recommender, 7, segment=3))
    assert run("list", server.url).split()[4:] == [
        "@shop",
        "recommender",
        "Bernoulli",
        "1000000000",
    ]
    assert "\x1b" not in run("show", server.url, "@shop")
    rows = json.loads(run("show", server.url, "@shop", "--format", "json", "--segment-number", 3))
    assert [(row["item"], round(row["rewards"])) for row in rows] == [(i, i == 7) for i in items]
    rows = list(csv.DictReader(io.StringIO(run("show", server.url, "@shop", "--format", "csv"))))
    assert [row["item"] for row in rows] == ["'=cmd()", r"\x1b[2J", items[2], "7"]
    assert run("copy", server.url, tmp_path / "db", "--half-life", "none") == "copied @shop\n"
    assert run("delete", server.url, "@shop") == "deleted @shop\n"
    assert json.loads(run("list", server.url, "--format", "json")) == []
    assert Store(tmp_path / "db").settings("@shop")["half_life"] is None


@pytest.mark.parametrize(
    "words",
    [
        "list {wrong}",
        "list postgres://user:hunter2@localhost",
        "list redis://:hunter2/x@127.0.0.1",
        "list redis:/:hunter2@127.0.0.1",
        "list {url}?unknown=1",
        "show {url} absent",
        "delete {url} absent",
        "copy {url} {wrong}",
        "list {url} {wrong}",
        "show {url} --format {wrong}",
        "{wrong}",
    ],
)
def test_an_error_is_one_line_without_the_password(redis_server, words, capsys):
    Recommender(store=redis_server.url).close()
    wrong = f"redis://:hunter2-wrong@127.0.0.1:{redis_server.port}"
    with pytest.raises(SystemExit, match="2"):
        cli.main(["store", *words.format(url=redis_server.url, wrong=wrong).split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert "hunter2" not in line


def test_a_recommender_of_strings_type_checks(tmp_path):
    pytest.importorskip("mypy")
    program = """
from typing import assert_type
from klucb import Impression, Recommender
titles = {"a": "A"}
recommender = Recommender(titles)
assert_type(recommender, Recommender[str])
shown: Impression[str] = recommender.recommend()[0]
print(titles[shown.item], titles[recommender.stats()["item"][0]])
assert_type(recommender.health()["rejected"]["forged"], int)
assert_type(Recommender[int]([1]).recommend()[0].item, int)
"""
    exec(program, {})
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", program]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


def test_an_item_that_returns_after_many_deletions_starts_afresh(worker, server):
    a, lagging = worker(["x", *range(5000)]), worker()
    a.reset_items(["x"])
    old = show(a, "x")
    lagging.learn(["x"], [50], [1000])
    a.delete_items(["x", *range(5000)])
    a.sync()
    a.learn(["x"], [1], [10])
    assert not a.reward(old)
    assert worker().reward(show(a, "brand new"))
    sync(a, lagging)
    assert table(lagging)["x"] == stored(server.url)["x"] == (10, 1)


def test_a_worker_that_lags_past_a_snapshot_hears_of_deletions(worker, server):
    a, lagging = worker(range(1000)), worker()
    a.delete_items(range(500))
    for _ in range(80):
        a.recommend(500)
        a.sync()
    assert a._session.reader.header.floor > lagging._session.reader.position
    lagging.sync()
    assert table(lagging) == dict.fromkeys(range(500, 1000), (80, 0))


def test_a_deleted_names_tokens_are_no_good_in_a_new_one(worker, server):
    token = show(worker(secret="s"), "old")
    Store(server.url).delete("default")
    new = worker(["new"], secret="s")
    assert not new.reward(token)
    assert new.reward(show(new, "new"))


def test_a_copy_that_fails_leaves_the_destination_as_it_was(worker, server, tmp_path, monkeypatch):
    recommender = worker(["x"])
    Store(server.url).copy(tmp_path / "db")
    recommender.add_items(["y"])
    recommender.sync()
    with monkeypatch.context() as patch:
        patch.setattr("klucb.serving.sync.pages.pack", lambda *_: 1 / 0)
        for place in tmp_path / "db", tmp_path / "new":
            with pytest.raises(ZeroDivisionError):
                Store(server.url).copy(place, overwrite=True)
    assert (stored(tmp_path / "db"), Store(tmp_path / "new").names()) == ({"x": (0, 0)}, [])


def test_a_store_is_not_copied_on_to_itself_by_another_address(redis_server):
    Recommender(store=redis_server.url).close()
    with pytest.raises(ValueError, match="itself"):
        Store(redis_server.url).copy(redis_server.client, overwrite=True)


def test_an_experiment_can_be_watched(server):
    now = 0
    options = {"store": server.url, "clock": lambda: now}
    with Experiment(["a", "b"], sync_interval=0.01, **options) as dashboard:
        with Experiment(["a", "b"], sync_interval=None, **options) as test:
            for shown in (test.assign() for _ in range(200)):
                shown.item == "b" and test.reward(shown.token)
        now = 86400
        eventually(lambda: dashboard.winner == "b")
        dashboard.sync()
    assert Store(server.url).stats("default")["contending"].tolist() == [False, True]


def test_a_worker_that_cannot_catch_up_still_sends_and_says_so(worker, server, monkeypatch):
    """It reads one page at a time, and meanwhile the others write two."""
    slow, other = worker(["x"], sync_interval=0.01), worker()
    store, other_store = slow._link.line.store, other._link.connect()
    exchange, crowded = store.exchange, True
    page = pages.pack(pages.Page(0, 0, 0, True, seen=2**62), b"")

    def outrun(requests):
        if crowded:
            other_store.exchange_one(Query("default", slow._session.reader.text, 0, [page] * 2, 0))
        replies = exchange(requests)
        for reply in replies if crowded else ():
            del reply.entries[1:]
        return replies

    for _ in range(300):
        show(other, "y")
        other._session.sender.seal()
    other.sync()
    monkeypatch.setattr(link, "LONGEST_SYNC", 0)
    monkeypatch.setattr(store, "exchange", outrun)
    for count in 1, 2:
        show(slow, "x")
        eventually(lambda count=count: stored(server.url)["x"] == (count, 0))
    eventually(lambda: "behind" in (slow.health()["error"] or ""))
    assert slow.health()["lag"] > 0
    crowded = False
    eventually(lambda: slow.health()["error"] is None)
    assert (table(slow), slow.health()["lag"]) == ({"x": (2, 0), "y": (300, 0)}, 0)
    other_store.close()
