"""What a dead worker leaves is sent by another, exactly once."""

import json
import os
import random
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import SQLiteServer
from traffic import eventually, lose_reply, recovered, show, stored, table

from klucb import Experiment, Recommender, Store, cli
from klucb.serving.sync import folder, journal, line, reader
from klucb.serving.sync.link import LINKS

posix = pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")


def crash(*recommenders):
    """Do what the end of their process would: give up its locks, and forget it."""
    link = recommenders[0]._link
    for recommender in recommenders:
        recommender._worker.close()
        link.sessions.discard(recommender._session)
    link.line.abandon()
    link.line.store.close()
    for recommender in recommenders:
        recommender._session.sender.begin()
        recommender._worker.detach()


@pytest.fixture
def process(server, tmp_path):
    """Makes recommenders that share nothing but their host, as if each were a process."""
    made = []

    def make(*arguments, **options):
        LINKS.clear()
        options = {"sync_interval": None, "journal": tmp_path / "journals"} | options
        made.append(Recommender(*arguments, store=server.url, **options))
        return made[-1]

    yield make
    for recommender in made:
        crash(recommender)
    LINKS.clear()


def files(path):
    return sorted(Path(path).rglob("*.journal"))


def test_every_kind_of_change_survives(process, server, tmp_path):
    dead = process(["x", "removed", "reset", "deleted"])
    dead.learn(["reset", "deleted"], [1, 1], [5, 5])
    dead.sync()
    spent = show(dead, "x", segment=("de", 2))
    dead.reward(spent)
    show(dead, "new" * 1000)
    dead.remove_items(["removed"]), dead.reset_items(["reset"]), dead.delete_items(["deleted"])
    dead.learn(range(5000), [1] * 5000, [3] * 5000)
    expected = table(dead)
    crash(dead)
    heir = process(["removed"])
    assert table(heir) == stored(server.url) == expected
    assert table(heir, ("de", 2))["x"] == (1, 1)
    assert not heir.reward(spent)
    assert not files(tmp_path)


def test_a_running_worker_adopts_in_the_background_and_spares_the_living(process, server):
    running, living, dead = process(["x"], sync_interval=0.01), process(), process()
    running.health()
    show(living, "x"), show(dead, "x"), show(dead, "x")
    crash(dead)
    eventually(lambda: table(running) == {"x": (2, 0)})
    running.close()
    living.sync()
    assert stored(server.url) == {"x": (3, 0)}


@pytest.mark.parametrize("others", [0, 40])
def test_a_lost_reply_counts_once_however_many_write_before_the_retry(
    process, server, monkeypatch, others
):
    monkeypatch.setattr(reader, "MOST_RETIRED", 2)
    monkeypatch.setattr(reader, "MOST_OPEN", 8)
    unsure, dead = process(["x"]), process()
    for recommender in unsure, dead:
        show(recommender, "x")
        lose_reply(recommender, monkeypatch)
        with pytest.raises(ConnectionError):
            recommender.sync()
    for _ in range(others):
        with process(journal=False) as job:
            job.recommend(1000, range(1000))
    crash(dead)
    unsure.sync()
    assert stored(server.url)["x"] == table(unsure)["x"] == (2, 0)
    assert not unsure.health()["warnings"]


def test_a_batch_that_can_no_longer_be_told_is_reported_and_never_doubled(
    process, server, monkeypatch
):
    monkeypatch.setattr(reader, "MOST_OPEN", 3)
    unsure = process(["x"])
    show(unsure, "x")
    lose_reply(unsure, monkeypatch)
    with pytest.raises(ConnectionError):
        unsure.sync()
    for _ in range(6):  # each is killed before it can retire its batch
        job = process(journal=False)
        show(job, "y")
        job.sync()
        crash(job)
    unsure.sync()
    assert stored(server.url) == table(unsure) == {"x": (1, 0), "y": (6, 0)}
    assert "too long" in unsure.health()["warnings"][0]


def test_a_chain_of_short_lived_workers_leaves_nothing_to_remember(process, server):
    for _ in range(20):
        job = process(["x"])
        job.recommend()
        crash(job)
    last = process()
    assert table(last) == {"x": (20, 0)}
    assert len(last._session.reader.open) <= 2


def test_a_copy_that_is_long_on_its_way_is_void(process, server, monkeypatch):
    monkeypatch.setattr(reader, "MOST_RETIRED", 1)
    recommender, sent = process(["x"]), []
    store = recommender._link.line.store
    exchange = store.exchange
    monkeypatch.setattr(store, "exchange", lambda asked: sent.extend(asked) or exchange(asked))
    for _ in range(6):
        show(recommender, "x")
        recommender.sync()
    for request in sent:
        exchange([request])
    assert stored(server.url) == {"x": (6, 0)}


def test_an_exit_during_an_outage(process, server, caplog):
    dead = process(["x"], secret="s")
    server.stop()
    dead.reward(show(dead, "x"))
    dead.close()
    assert "wait in its journal" in caplog.text
    crash(dead)
    heir = process(secret="s")  # which can send nothing either
    show(heir, "x")
    crash(heir)
    server.start()
    assert table(process(secret="s")) == {"x": (2, 1)}


def test_decayed_amounts_keep_their_age(process):
    clock = [1e9]
    dead = process(half_life=10, clock=lambda: clock[0])
    show(dead, "x")
    clock[0] += 5000  # so long that the ledger rescales
    dead.learn(["x"], [8], [16])
    crash(dead)
    clock[0] += 20
    assert table(process(half_life=10, clock=lambda: clock[0])) == {"x": pytest.approx((4, 2))}


def test_each_name_goes_to_its_own_workers(server, tmp_path):
    names = [Recommender(store=server.url, name=name, sync_interval=None) for name in "abc"]
    for recommender in names:
        show(recommender, "x")
    crash(*names)
    LINKS.clear()
    Store(server.url).delete("c")
    for name, expected in ("a", {"x": (1, 0)}), ("c", {}):
        with Recommender(store=server.url, name=name) as heir:
            assert table(heir) == expected
    assert stored(server.url, "b") == {}
    assert cli.main(["store", "flush", server.url]) == 0
    assert stored(server.url, "b") == {"x": (1, 0)}
    assert not files(tmp_path) + files(os.environ["XDG_STATE_HOME"])


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_deleted_names_journal_goes_though_nobody_opens_it(process, server, tmp_path, elsewhere):
    for name in "doomed", "kept":
        show(dead := process(name=name), "x")
        crash(dead)
    folder = tmp_path / "journals"
    if elsewhere:  # as on another host
        Store(server.url).delete("doomed")
        assert len(files(folder)) == 2
        process(name="any other")
    else:
        assert cli.main(["store", "delete", server.url, "doomed", "--journal", str(folder)]) == 0
    assert len(files(folder)) == 1
    assert table(process(name="kept")) == {"x": (1, 0)}


def test_more_journals_than_are_opened_at_once(process, server, tmp_path, monkeypatch):
    monkeypatch.setattr(line, "JOURNALS_AT_ONCE", 2)
    for dead in [process() for _ in range(5)]:
        for _ in range(3):
            show(dead, "x")
            dead._session.sender.seal()
        crash(dead)
    assert table(process()) == stored(server.url) == {"x": (15, 0)}
    assert not files(tmp_path)


def test_an_upgraded_experiments_journal_is_flushed(tmp_path):
    """Its header lists the settings of layout 2, and a journal has those of today."""
    server = SQLiteServer(tmp_path / "sqlite")
    old = json.loads((Path(__file__).parents[1] / "data" / "experiment-2.json").read_text())
    server.run(old["script"])
    options = {"store": server.url, "name": "checkout", "sync_interval": None}
    dead = Experiment(["new", "old", 3], high=50, **options)
    dead.assign()
    crash(dead)
    assert Store(server.url).flush() == ["checkout"]
    calls = Store(server.url).stats("checkout")["impressions"]
    assert calls.sum() == sum(old["stats"]["impressions"]) + 1


def test_another_stores_journal_is_left_alone(tmp_path):
    options = {"journal": tmp_path / "journals", "sync_interval": None}
    dead = Recommender(store=tmp_path / "a.db", **options)
    show(dead, "x")
    crash(dead)
    with Recommender(store=tmp_path / "b.db", **options) as other:
        assert table(other) == {}
    Store(tmp_path / "a.db", journal=tmp_path / "journals").copy(tmp_path / "copy.db")
    assert stored(tmp_path / "copy.db") == {"x": (1, 0)}


def test_a_journal_grows_with_the_items_and_not_with_the_requests(process, tmp_path):
    recommender = process(range(100))
    for _ in range(20_000):
        recommender.recommend(5)
    assert sum(path.stat().st_size for path in files(tmp_path)) <= journal.SLAB


def test_a_full_journal_is_reported_and_loses_nothing(process, server, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 2 * journal.SLAB)
    recommender = process()
    recommender.recommend(20_000, range(20_000))
    assert "limit" in recommender.health()["warnings"][0]
    assert sum(path.stat().st_size for path in files(tmp_path)) <= 2 * journal.SLAB
    recommender.sync()
    assert stored(server.url) == dict.fromkeys(range(20_000), (1, 0))


def test_a_folder_that_cannot_be_written(process, server, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(folder, "RETRY", -1)
    (tmp_path / "file").touch()
    recommender = process(["x"], journal=tmp_path / "file" / "journals")
    recommender.reward(show(recommender, "x"))
    recommender.sync()
    assert stored(server.url) == {"x": (1, 1)}
    (warning,) = recommender.health()["warnings"]
    assert "lost if this process is killed" in warning
    assert caplog.text.count(warning) == 1
    (tmp_path / "file").unlink()
    show(recommender, "x")
    assert not recommender.health()["warnings"]


def test_without_a_journal_nothing_is_written(process, tmp_path):
    show(process(["x"], journal=False), "x")
    assert not files(tmp_path) + files(os.environ["XDG_STATE_HOME"])
    with pytest.raises(TypeError, match="journal must be"):
        Recommender(journal=None)


@posix
def test_journals_are_private(process, server, tmp_path):
    dead = process(["x"], journal=True)
    show(dead, "x")
    (path,) = files(tmp_path if server.kind == "sqlite" else os.environ["XDG_STATE_HOME"])
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    crash(dead)
    path.chmod(0o660)
    assert recovered(server.url) == {"x": (0, 0)}
    path.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(path, 12345, -1)
        assert recovered(server.url) == {"x": (0, 0)}
        os.chown(path, 0, -1)
    assert recovered(server.url) == {"x": (1, 0)}


@posix
def test_a_journal_that_is_removed_is_made_again(process, tmp_path):
    recommender = process(["x"], sync_interval=1000)
    show(recommender, "x")
    files(tmp_path)[0].unlink()
    recommender.sync()
    show(recommender, "x")
    crash(recommender)
    assert table(process()) == {"x": (2, 0)}


@settings(max_examples=25)
@given(st.integers(0, 1200), st.binary(min_size=1, max_size=8), st.booleans())
def test_a_damaged_journal_never_damages_the_store(tmp_path_factory, at, junk, cut):
    path = tmp_path_factory.mktemp("damaged") / "db"
    dead = Recommender(range(20), store=path, sync_interval=None)
    dead.recommend(20)
    crash(dead)
    (file,) = files(path.parent)
    data = file.read_bytes()
    file.write_bytes(data[:at] + (b"" if cut else junk + data[at + len(junk) :]))
    with Recommender(store=path, sync_interval=None) as heir:
        heir.recommend(1, ["after"])
    assert stored(path)["after"] == (1, 0)


WORKER = """
import mmap, sys, klucb
counts = memoryview(mmap.mmap((file := open(sys.argv[2], "r+b")).fileno(), 0)).cast("q")
print(flush=True)
recommender = klucb.Recommender(range(300), store=sys.argv[1], sync_interval=0.002)
while True:
    counts[0] += 1
    recommender.reward(recommender.recommend(1, [counts[0] % 300], segment="s")[0].token)
    counts[1] += 1
"""


def test_kills_at_random_moments(server, tmp_path):
    """Each worker starts by adopting the last ones' journals, and some die at that."""
    rng, paths = random.Random(0), [tmp_path / "a", tmp_path / "b"]
    Recommender(range(300), store=server.url).close()
    for path in paths:
        path.write_bytes(bytes(16))
    for _ in range(int(os.environ.get("KLUCB_KILLS", 4))):
        command = [sys.executable, "-c", WORKER, server.url]
        workers = [subprocess.Popen([*command, path], stdout=subprocess.PIPE) for path in paths]
        for worker in workers:
            worker.stdout.readline()
        for worker in workers:
            time.sleep(rng.uniform(0, 0.15))
            worker.kill()
            worker.communicate()
    begun, ended = map(
        sum, zip(*(memoryview(p.read_bytes()).cast("q") for p in paths), strict=True)
    )
    totals = recovered(server.url)
    impressions, rewards = map(sum, zip(*totals.values(), strict=True))
    assert ended <= rewards <= impressions <= begun
    assert stored(server.url, segment="s") == totals
    assert not files(tmp_path) + files(os.environ["XDG_STATE_HOME"])
