"""An experiment on a store: its workers agree, through restarts, outages and losses."""

import base64
import gc
import heapq
import json
import math
import runpy
import subprocess
import sys
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from klucb import Experiment, Recommender, Store, cli

DAY = 86400
USERS = [f"user-{number}@example.org" for number in range(600)]


def variants_of(test):
    return [test.assign(user).item for user in USERS]


def favour(test, winners, visitors=200):
    for shown in [test.assign() for _ in range(visitors)]:
        assert shown.item not in winners or test.reward(shown.token)


def sync(*tests):
    for test in tests * 2:
        test.sync()


def test_a_user_keeps_a_variant_across_workers_restarts_and_secrets(tester):
    first = tester(secret="old")
    before = variants_of(first)
    first.close()
    assert variants_of(tester("cab", secret=["new", "old"])) == before
    assert variants_of(tester(secret="new")) == before
    assert variants_of(tester(name="open")) == variants_of(tester(name="open"))
    assert variants_of(Experiment(list("abc"), secret="old")) == before


def test_nothing_is_dropped_in_an_outage(tester, server, clock):
    before = variants_of(tester(secret="s"))
    server.stop()
    late = tester(secret="s")
    assert variants_of(late) == before
    favour(late, "a")
    clock.now += DAY
    assert late.contenders() == ["a", "b", "c"] and late.report().pending == 800
    assert late.stats()["impressions"].sum() == 800
    server.start()
    late.sync()
    assert late.winner == "a" and late.stats()["impressions"].sum() == 800


def test_a_drop_reaches_every_worker_for_good_and_moves_only_its_users(tester, clock):
    first, second = tester(), tester()
    before = variants_of(second)
    favour(first, "ab", 400)
    clock.now += DAY
    first.sync()
    favour(second, "c", 900)
    clock.now += DAY
    sync(second, first)
    for test in (first, second, tester()):
        assert (test.contenders(), test.winner) == (["a", "b"], None)
        assert test.report().reasons == [None, None, "worse"]
        after = variants_of(test)
        assert all(new == old for new, old in zip(after, before, strict=True) if old != "c")
        assert 230 < after.count("a") < 370 and "c" not in after


def test_shares_and_a_finish_reach_every_worker(tester):
    first, second = tester(), tester("cba")
    first.set_shares({"a": 1, "b": 0, "c": 3})
    after = variants_of(first)
    sync(first, second)
    assert variants_of(second) == variants_of(tester()) == after and "b" not in after
    second.finish("b")
    sync(second, first)
    assert first.winner == tester().report().winner == "b"


def test_rewards_count_once_wherever_and_whenever_they_arrive(tester, clock):
    front, back, other = (tester(high=100) for _ in range(3))
    token = front.assign("ann").token
    clock.now += 60
    for test in back, other:  # neither has heard of Ann, nor of the other
        assert test.reward(token, 1) and test.reward_user("ann", 10, key="order 1")
        assert test.reward_user("ann", 20) and test.reward_user("a stranger", 50)
    clock.now += 2 * DAY
    sync(back, other, front)
    restarted = tester(high=100)
    assert not restarted.reward(token) and not restarted.reward_user("ann", key="order 1")
    for test in front, back, other, restarted:
        table = test.report().table
        assert table["visitors"].sum() == 1 and np.nansum(table["mean"]) == pytest.approx(51)


def test_workers_agree_after_snapshots_and_a_loss(tester, server, clock):
    workers = [tester("ab", drop=False, reward_window=60) for _ in range(2)]

    def serve(users):
        for user in users:
            test, clock.now = workers[user % 2], clock.now + 0.1
            shown = test.assign(user % 500 if user % 3 else None)
            if user % 7 == 0:
                test.reward(shown.token)
            if user % 3001 == 0:
                sync(*workers)
        sync(*workers)

    serve(range(30_000))
    workers[0].set_shares({"a": 1, "b": 3})
    serve(range(30_000, 31_000))
    server.empty()
    serve(range(31_000, 33_000))
    clock.now += 60
    sync(*workers)
    fresh = tester("ab", drop=False, reward_window=60)
    assert fresh.report().table["visitors"].sum() == 500 + 11_000
    for test in workers:
        assert test.report().to_dict() == fresh.report().to_dict()
        assert test.stats()["impressions"].sum() == 33_000
    assert variants_of(workers[0]) == variants_of(workers[1]) == variants_of(fresh)


def test_the_lift_is_covered_under_drift_delay_a_ramp_and_four_workers(tmp_path, clock):
    rng = np.random.default_rng(0)
    options = {"store": tmp_path / "tests.db", "sync_interval": None, "clock": clock, "rng": rng}
    options |= {"drop": False, "reward_window": 500}
    for run in range(3):
        workers = [Experiment({"a": 9, "b": 1}, name=str(run), **options) for _ in range(4)]
        clicks = []
        for step, (coin, delay) in enumerate(rng.random((4000, 2)).tolist()):
            shown, clock.now = workers[step % 4].assign(step), clock.now + 1
            if coin < 0.5 * math.exp(-step / 2000) * (1.5 if shown.item == "b" else 1):
                heapq.heappush(clicks, (step + delay * (400 if shown.item == "b" else 9), step))
            while clicks and clicks[0][0] < step:
                assert workers[int(4 * delay)].reward_user(heapq.heappop(clicks)[1])
            if step == 1500:
                workers[1].set_shares({"a": 1, "b": 1})
            if step % 800 == 799:
                sync(*workers)
                report = workers[0].report()
                assert report.table["lift_lower"][1] <= 0.5 <= report.table["lift_upper"][1]
        assert report.table["lift_lower"][1] > 0 and not report.mismatch
        for worker in workers:
            worker.close()


def test_the_store_and_its_command_give_the_report(tester, server, clock, capsys):
    clock.now = 0
    test = tester({"old": 3, "new\x1b": 1}, high=9, metrics={"returns": 1}, reward_window=60)
    favour(test, ["new\x1b"], 999)
    clock.now += 60
    test.sync()
    store = Store(server.url)
    assert str(store.report("default")) == str(test.report()) and test.winner == "new\x1b"
    assert str(store.report("default", test.winner, "returns")) == str(
        test.report(test.winner, "returns")
    )
    np.testing.assert_equal(store.stats("default"), test.stats())

    assert cli.main(["store", "show", str(server.url)]) == 0
    assert capsys.readouterr().out == str(test.report()).replace("\x1b", r"\x1b") + "\n"
    assert cli.main(["store", "show", str(server.url), "--format", "json"]) == 0
    row = json.loads(capsys.readouterr().out)[1]
    assert row["lift_lower"] == test.report().table["lift_lower"][1] and row["contending"]
    Recommender(["a"], store=server.url, name="feed").close()
    with pytest.raises(ValueError, match="not an experiment"):
        store.report("feed")


def test_a_killed_workers_facts_are_not_lost(tmp_path):
    program = """
import os, sys, klucb
test = klucb.Experiment(["a", "b"], store=sys.argv[1], sync_interval=None)
for user in [*range(50), *[None] * 50]:
    test.reward(test.assign(user).token)
test.finish("b")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "tests.db"], check=True)
    with Experiment(["a", "b"], store=tmp_path / "tests.db") as test:
        test.sync()
        totals = [test.stats()[name].sum() for name in ("impressions", "visitors", "rewards")]
        assert totals == [100, 100, 100] and test.winner == "b"


def test_no_token_or_store_holds_an_id(tmp_path):
    with Experiment(["a", "b"], store=tmp_path / "tests.db") as test:
        token = test.assign(USERS[0]).token
        assert test.reward(token) and test.reward_user(USERS[0], key=USERS[1])
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"example" not in kept + base64.urlsafe_b64decode(token + "==")


def test_a_copy_keeps_users_and_drops(tester, server, clock, tmp_path):
    test = tester()
    token = test.assign("ann").token
    assert test.reward(token)
    favour(test, "ab")
    clock.now += DAY
    test.sync()
    Store(server.url).copy(tmp_path / "copy.db")
    twin = tester(store=tmp_path / "copy.db")
    assert twin.report().to_dict() == test.report().to_dict() and not twin.reward(token)
    assert twin.contenders() == ["a", "b"] and variants_of(twin) == variants_of(test)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"variants": "ab"}, "variants"),
        ({"variants": {"a": 2, "b": 1, "c": 1}}, "shares"),
        ({"confidence": 0.9}, "confidence"),
        ({"high": 2}, "high"),
        ({"metrics": {"returns": 1}}, "metrics"),
        ({"tolerance": 0.1}, "tolerance"),
        ({"drop": False}, "drop"),
        ({"reward_window": 60}, "reward_window"),
    ],
)
def test_other_settings_under_one_name_are_refused(tmp_path, change, cause):
    Experiment(list("abc"), store=tmp_path / "tests.db").close()
    options = {"variants": "abc", "store": tmp_path / "tests.db"} | change
    variants = options.pop("variants")
    with pytest.raises(ValueError, match=cause):
        Experiment(list(variants) if isinstance(variants, str) else variants, **options)


def test_a_recommender_cannot_share_the_name(tester, server):
    tester(name="test")
    with pytest.raises(ValueError, match="experiment"):
        Recommender(["a"], store=server.url, name="test")
    Recommender(["a"], store=server.url, name="feed").close()
    with pytest.raises(ValueError, match="recommender"):
        tester(name="feed")


def test_an_abandoned_experiment_is_freed(tmp_path):
    reference = weakref.ref(Experiment(["a", "b"], store=tmp_path / "tests.db"))
    gc.collect()
    assert reference() is None


def test_the_example_finds_the_best_headline(tmp_path, monkeypatch, capsys):
    pytest.importorskip("fastapi"), pytest.importorskip("httpx")
    monkeypatch.setattr("klucb.Experiment", partial(Experiment, rng=0))
    monkeypatch.setattr("random.random", np.random.default_rng(0).random)
    monkeypatch.setenv("STORE", str(tmp_path / "headlines.db"))
    runpy.run_path(Path(__file__).parents[3] / "examples" / "headlines.py", run_name="__main__")
    assert "The winner: What the new budget" in capsys.readouterr().out
