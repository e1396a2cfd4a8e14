"""A store that loses data, is damaged, or has a clock that jumps."""

import json
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from unittest.mock import Mock

import numpy as np
import pytest
from traffic import intercept, show, stored, sync, table

from klucb import Recommender, Store
from klucb.serving.stores import locate
from klucb.serving.stores.backend import Query
from klucb.serving.sync import snapshots
from klucb.serving.sync.line import Occasion


def backend(server):
    return locate(server.url)[1]()


@pytest.fixture(params=["empty", "rolled back"])
def lose(request, server):
    """Call it before what is to be lost; it gives the function that loses it."""

    def mark():
        snapshot = server.snapshot()
        return server.empty if request.param == "empty" else lambda: server.roll_back(snapshot)

    return mark


def test_lost_data_is_put_back_once(worker, server, lose, caplog):
    a, b = worker(["x", "y", "gone"]), worker()
    a.add_items(["gone"])
    a.reward(show(a, "x"))
    sync(a, b)
    loss = lose()
    a.remove_items(["gone"])
    a.learn(["y"], [2], [5], key="log")
    spent, fresh = show(b, "y"), show(b, "y")
    b.reward(spent)
    sync(a, b)
    loss()

    newcomer = worker(["gone"])
    newcomer.learn(["y"], [2], [5], key="log")
    late = show(newcomer, "x")
    newcomer.sync()
    show(a, "x")
    sync(a, b, newcomer)
    assert "emptied or rolled back" in caplog.text
    for recommender in a, b, newcomer, worker():
        assert table(recommender) == {"x": (3, 1), "y": (7, 3)}
        assert not recommender.reward(spent)
    assert newcomer.reward(fresh)
    assert a.reward(late)


@pytest.mark.parametrize("order", [1, -1])
def test_the_fullest_copy_wins(worker, server, lose, order):
    stale, current = worker(["x"]), worker()
    loss = lose()
    show(stale, "x")
    stale.sync()
    for _ in range(5):
        show(current, "x")
    current.sync()
    loss()
    show(stale, "x")
    sync(*[stale, current][::order])
    assert table(stale) == table(current) == stored(server.url) == {"x": (7, 0)}


def test_a_new_history_with_a_snapshot_of_its_own_adds_to_the_old(worker, server):
    old = worker()
    show(old, 0)
    old.sync()
    server.empty()
    new = worker(range(1000))
    for _ in range(40):
        new.recommend(1000)
        new.sync()
    assert new._session.reader.header.floor > 0
    sync(old, new)
    assert table(new) == stored(server.url) == {n: (40 + (n == 0), 0) for n in range(1000)}


@pytest.mark.parametrize("calls", [0, 1])
def test_an_outage_while_a_new_history_is_met(worker, server, monkeypatch, calls):
    old = worker()
    show(old, "x")
    old.sync()
    server.empty()
    keep_busy(worker(), 40)
    store = old._link.line.store
    answers = [0] * calls + [ConnectionError("the store is down")]
    with monkeypatch.context() as patch, suppress(ConnectionError):
        patch.setattr(store, "deleted", Mock(side_effect=answers))
        old.sync()
    old.sync()
    assert stored(server.url)["x"] == (1, 0)


def test_an_idle_worker_restores_in_the_background(worker, server, lose):
    recommender = worker(["x"])
    loss = lose()
    show(recommender, "x")
    recommender.sync()
    loss()
    recommender._link.flush([recommender._session], Occasion.DUE).result()
    assert stored(server.url) == {"x": (1, 0)}


def test_a_restart_without_persistence(redis_server):
    with Recommender(store=redis_server.url, sync_interval=None) as recommender:
        recommender.reward(show(recommender, "x"))
        recommender.sync()
        redis_server.kill()
        redis_server.start()
        show(recommender, "x")
    assert stored(redis_server.url) == {"x": (2, 1)}


@pytest.mark.parametrize("seed", range(4))
def test_random_traffic_and_faults_against_plain_counting(worker, server, monkeypatch, seed):
    """Snapshots come every few syncs, replies get lost, and the store is rolled back."""
    monkeypatch.setattr(snapshots, "HURRY", -3000)
    rng, workers = np.random.default_rng(seed), [worker() for _ in range(3)]
    shown, clicked, tokens, spent, backups = Counter(), Counter(), [], set(), [server.snapshot()]

    def unreliable(replies):
        if flaky and rng.random() < 0.1:
            raise ConnectionError("the reply was lost")
        return replies

    intercept(workers[0], monkeypatch, unreliable)
    monkeypatch.setattr(snapshots, "LEASE", 0)
    for _ in range(400):
        recommender, action, flaky = workers[rng.integers(len(workers))], rng.random(), False
        if action < 0.4:
            item, segment = int(rng.integers(12)), [None, "s", 2][rng.integers(3)]
            tokens.append((item, segment, show(recommender, item, segment=segment)))
            shown.update({(item, segment), (item, None)})
        elif action < 0.65 and tokens:
            item, segment, token = tokens[rng.integers(len(tokens))]
            assert recommender.reward(token) or token in spent
            clicked.update(() if token in spent else {(item, segment), (item, None)})
            spent.add(token)
        elif action < 0.95:
            flaky = True
            try:
                recommender.sync()
            except ConnectionError as error:
                assert "lost" in str(error)
        elif action < 0.97:
            backups.append(server.snapshot())
        elif action < 0.98:
            workers.append(worker())
        else:
            sync(*workers)
            server.roll_back(
                backups[rng.integers(len(backups))]
            ) if action < 0.99 else server.empty()
            sync(*workers)
    flaky = False
    sync(*workers)
    for segment in None, "s", 2:
        expected = {item: (shown[item, segment], clicked[item, segment]) for item, _ in shown}
        assert stored(server.url, segment=segment) == expected
        assert all(table(recommender, segment) == expected for recommender in workers)


def test_a_clock_that_steps_back(tmp_path, monkeypatch):
    options = {"store": tmp_path / "db", "half_life": 600, "sync_interval": None}
    with Recommender(["x"], **options) as running:
        running.recommend()
        running.sync()
        true_time = time.time
        monkeypatch.setattr(time, "time", lambda: true_time() - 3600)
        with Recommender(**options) as started_since:
            for number in range(10_000):
                recommender = [running, started_since][number % 2]
                token = show(recommender, "x")
                assert number % 10 or recommender.reward(token)
                number % 999 or recommender.sync()
    assert stored(tmp_path / "db")["x"] == pytest.approx((10_000, 1000), rel=0.03)


def test_a_host_whose_clock_is_wrong(redis_server, monkeypatch):
    redis_server.stop()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda true_time=time.time: true_time() + 3600)
        recommender = Recommender(store=redis_server.url, half_life=600, secret="s")
    recommender.reward(show(recommender, "x"))
    redis_server.start()
    recommender.sync()
    recommender.reward(show(recommender, "x"))
    recommender.close()
    assert stored(redis_server.url)["x"] == pytest.approx((2, 2), rel=0.03)


def test_a_damaged_page_names_the_store(worker, server):
    with worker() as recommender:
        show(recommender, "x")
    store = backend(server)
    header = store.exchange_one(Query("default", None, 0)).header
    (*_, (_, _, page)) = store.exchange_one(Query("default", None, 0)).entries
    store.exchange_one(Query("default", header, 0, [page[:-9] + b"AAAA" + page[-5:]]))
    store.close()
    for read in worker, lambda: Store(server.url).stats("default"):
        with pytest.raises(ValueError, match=r"store .*(store\.db|127\.0\.0\.1).* damaged"):
            read()


@pytest.mark.parametrize(
    ("header", "cause"), [("{", "damaged"), (json.dumps({"layout": 4}), "newer klucb")]
)
def test_a_header_that_cannot_be_read(tmp_path, header, cause):
    Recommender(store=tmp_path / "db").close()
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.execute("UPDATE klucb_recommenders SET settings = ?", [header])
    with pytest.raises(ValueError, match=f"db: .*{cause}"):
        Recommender(store=tmp_path / "db", secret="s")


def test_a_restore_that_fails_is_taken_up_again(worker, server, monkeypatch):
    recommender = worker()
    recommender.learn(["x"], [50], [1000], key="log")
    server.empty()
    with monkeypatch.context() as patch:
        patch.setattr("klucb.serving.sync.reader.Reader.snapshot", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            recommender.sync()
    recommender.sync()
    assert stored(server.url) == {"x": (1000, 50)}


def test_closing_restores_too(worker, server):
    recommender = worker()
    show(recommender, "x")
    recommender.sync()
    server.empty()
    recommender.close()
    assert stored(server.url) == {"x": (1, 0)}


def keep_busy(recommender, rounds):
    for _ in range(rounds):
        recommender.recommend(1000, range(1000))
        recommender.sync()


@pytest.mark.parametrize("rounds", [0, 8, 40])
def test_a_warm_start_counts_once_across_a_loss(worker, server, rounds):
    old = worker()
    old.learn(["x"], [50], [1000], key="log")
    server.empty()
    new = worker()
    new.learn(["x"], [50], [1000], key="log")
    keep_busy(new, rounds)
    sync(old, new)
    assert table(new)["x"] == stored(server.url)["x"] == (1000, 50)


def test_a_loss_that_comes_to_light_too_late_is_logged(worker, server, caplog):
    asleep, before = worker(), server.snapshot()
    show(asleep, "x")
    asleep.sync()
    server.roll_back(before)
    keep_busy(worker(), 40)
    asleep.sync()
    assert "lost changes that it had taken" in caplog.text
    assert table(asleep) == stored(server.url)


def test_a_rollback_does_not_mix_a_deleted_name_into_a_new_one(worker, server):
    worker(["old"]).close()
    before = server.snapshot()
    Store(server.url).delete("default")
    new = worker(["new"])
    server.roll_back(before)
    new.sync()
    assert table(new) == stored(server.url) == {"new": (0, 0)}


@pytest.mark.parametrize("seed", range(8))
def test_repeated_losses_are_restored_or_reported(tmp_path, monkeypatch, seed):
    """Each worker has an item of its own, and sleeps through any number of losses."""
    monkeypatch.setattr(snapshots, "HURRY", [snapshots.HURRY, -2000][seed % 2])
    rng, path, backups, shown = np.random.default_rng(seed), tmp_path / "db", [None], Counter()
    workers = [Recommender(store=path, sync_interval=None, secret="s") for _ in range(4)]
    for _ in range(60):
        number, action = int(rng.integers(4)), rng.random()
        if action < 0.75:
            show(workers[number], number)
            shown[number] += 1
            workers[number].sync()
        elif action < 0.85 and path.exists():
            backups.append(path.read_bytes())
        elif backup := backups[rng.integers(len(backups))]:
            path.write_bytes(backup)
        else:
            path.unlink(missing_ok=True)
    sync(*workers)
    totals = stored(path)
    for number, recommender in enumerate(workers):
        count = totals.get(number, (0, 0))[0]
        assert table(recommender) == totals
        assert count == shown[number] or (
            count < shown[number] and recommender.health()["warnings"]
        )
        recommender.close()


@pytest.mark.parametrize("is_held", [True, False])
def test_a_page_that_is_missing_from_the_middle_of_the_log(tmp_path, is_held):
    options = {"store": tmp_path / "db", "sync_interval": None}
    writer, ends = Recommender(**options), {}
    for item in "xyz":
        show(writer, item)
        writer.sync()
        ends[item] = writer._session.reader.position
    is_held or writer.close()
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.execute("DELETE FROM klucb_pages WHERE position = ?", [ends["y"]])
    with pytest.raises(ValueError, match="a page is missing"):
        stored(tmp_path / "db")
    with Recommender(**options) as newcomer:
        assert "missing" in newcomer.health()["warnings"][0]
        is_held and sync(writer, newcomer)
        assert table(newcomer) == dict.fromkeys("xyz" if is_held else "xz", (1, 0))
    writer.close()


@pytest.mark.parametrize("layout", [2, 3])
def test_every_damaged_header_is_a_value_error(tmp_path, layout, request):
    path, name = tmp_path / "db", "my shop"
    script = json.loads((request.path.parents[1] / "data" / "stores-2.json").read_text())
    with closing(sqlite3.connect(path)) as db:
        db.executescript("\n".join(script["sqlite"]["script"]))
    layout == 3 and Recommender(store=path, name=name).close()
    intact, where = path.read_bytes(), f"WHERE name = '{json.dumps(name)}'"
    with closing(sqlite3.connect(path)) as db:
        fields = json.loads(
            *db.execute(f"SELECT settings FROM klucb_recommenders {where}").fetchone()
        )
    damaged = [fields | {key: value} for key in fields for value in (None, "?", [None], {}, 2.5)]
    for header in [*damaged, [], 3, None]:
        path.write_bytes(intact)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE klucb_recommenders SET settings = ? {where}", [json.dumps(header)])
        for read in lambda: Store(path).stats(name), lambda: Recommender(store=path, name=name):
            try:
                result = read()
            except ValueError as error:
                assert str(path) in str(error)
            else:  # layout 2's header has no checksum, and some fields that nothing needs
                assert layout == 2
                stats = result if isinstance(result, dict) else result.stats()
                isinstance(result, dict) or result.close()
                assert stats["impressions"].sum() == 32


def test_a_full_redis_makes_room_by_shortening_its_log(redis_server, monkeypatch):
    monkeypatch.setattr(snapshots, "HURRY", 10**9)
    client, rng = redis_server.client, np.random.default_rng(0)
    with Recommender(store=redis_server.url, sync_interval=None) as recommender:
        client.config_set("maxmemory", client.info("memory")["used_memory"] + 1_000_000)
        counts = rng.random((100, 3000))
        for row in counts:
            recommender.learn(range(3000), row * 0, row)
            recommender.sync()
    assert redis_server.size() < 1_000_000
    assert Store(redis_server.url).stats("default")["impressions"] == pytest.approx(counts.sum(0))
