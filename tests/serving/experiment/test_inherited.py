"""An experiment that 0.2.0 stored, as a snapshot and a log after it."""

import json
from pathlib import Path

import pytest
from servers import SQLiteServer

from klucb import Store

OLD = json.loads((Path(__file__).parents[2] / "data" / "experiment-2.json").read_text())
USERS, DAY = [*range(30), *map(str, range(30))], 86400


@pytest.fixture
def server(tmp_path, clock):
    server = SQLiteServer(tmp_path / "sqlite")
    server.run(OLD["script"])
    clock.now = max(OLD["stats"]["last_shown"]) + 60
    return server


@pytest.fixture
def checkout(tester):
    return lambda **options: tester(["new", "old", 3], high=50, name="checkout", **options)


def test_it_keeps_its_totals_its_drops_and_each_users_variant(checkout, server, tmp_path):
    Store(server.url).copy(tmp_path / "copy.db")
    before = Store(server.url).stats("checkout")
    tests = [checkout(), checkout(), checkout(store=tmp_path / "copy.db")]
    for stats in before, *(test.stats() for test in tests):
        assert stats["item"] == ["new", "old", 3]
        for column in "impressions", "rewards", "last_shown":
            assert stats[column] == pytest.approx(OLD["stats"][column], rel=1e-14)
        for column in "lower", "upper", "progress":
            assert stats[column] == pytest.approx(OLD["stats"][column], abs=0.01)
    for test in tests:
        report = test.report()
        assert report.table["visitors"].tolist() == OLD["stats"]["impressions"]
        assert (report.mismatch, report.pending, report.reasons) == (
            False,
            0,
            [None, None, "worse"],
        )
        assert [test.assign(user).item for user in USERS] == OLD["variants"]


def test_its_tokens_and_its_users_count_once(checkout):
    test = checkout()
    assert not any(map(test.reward, OLD["spent"]))
    assert not any(test.reward(test.assign(user).token) for user in OLD["rewarded"])
    assert [test.reward(token, 10) for token in OLD["fresh"] * 2] == [True, True, False, False]
    test.sync()
    stats = checkout().stats()
    assert stats["rewards"].sum() == pytest.approx(sum(OLD["stats"]["rewards"]) + 20)
    assert stats["visitors"].sum() == sum(OLD["stats"]["impressions"])


def test_it_goes_on_to_a_verdict_and_its_totals_do_not_shorten_the_window(checkout, clock):
    test = checkout()
    shown = [test.assign() for _ in range(400)]
    clock.now += 0.9 * DAY
    late = [each.token for each in shown if each.item == "old"]
    assert all(test.reward(token, 50) for token in late[:3])
    clock.now += 0.2 * DAY
    test.sync()
    assert test.report().window == 2 * DAY and all(test.reward(token, 50) for token in late[3:])
    clock.now += 3 * DAY
    test.sync()
    assert test.winner == checkout().winner == "old"


def test_its_first_worker_fixes_its_window(checkout):
    assert checkout(reward_window=7200).report().window == 7200
    with pytest.raises(ValueError, match="reward_window"):
        checkout()
