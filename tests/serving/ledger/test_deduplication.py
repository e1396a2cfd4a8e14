"""Spent tokens: each counts once, for as long as the window lasts, in little memory."""

import json
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest
from traffic import show, sync, table

from klucb import Recommender, Store
from klucb.serving.ledger import native

HOUR, DAY = 3600, 86_400

MEASURE = """
import sys, psutil, klucb
time, sizes = [1.8e9], []
recommender = klucb.Recommender(["x"], store=sys.argv[1], sync_interval=None, clock=lambda: time[0])
for _ in range(40):
    for _ in range(5000):
        time[0] += float(sys.argv[2])
        assert recommender.reward(recommender.recommend()[0].token)
    recommender.sync()
    sizes.append(psutil.Process().memory_info().rss)
print((sizes[-1] - sizes[4]) / 175_000)
"""


@pytest.fixture(params=["alone", "stored"])
def make(request, clock, tmp_path):
    store = tmp_path / "db" if request.param == "stored" else None
    return lambda **options: Recommender(store=store, clock=clock, sync_interval=None, **options)


@pytest.mark.parametrize("gap", [0, 10])
def test_a_remembered_token_is_small(tmp_path, gap):
    pytest.importorskip("psutil")
    command = [sys.executable, "-c", MEASURE, tmp_path / "db", str(gap)]
    assert float(subprocess.check_output(command)) < 64


@pytest.mark.parametrize("gap", [0, 0.5, 300])
def test_tokens_count_once_in_any_order_and_through_a_copy(clock, tmp_path, gap):
    options = {"clock": clock, "sync_interval": None}
    recommender, tokens = Recommender(store=tmp_path / "db", **options), []
    for _ in range(6000):
        clock.time += gap
        tokens.append(show(recommender, "x"))
    rng, spent = np.random.default_rng(0), set()
    for step, token in enumerate(rng.choice(tokens, 6000).tolist()):
        assert recommender.reward(token) == (token not in spent)
        spent.add(token)
        if step % 1000 == 0:
            recommender.sync()
    recommender.close()
    Store(tmp_path / "db").copy(tmp_path / "copy")
    with Recommender(store=tmp_path / "copy", **options) as copy:
        assert [copy.reward(token) for token in tokens] == [token not in spent for token in tokens]
        assert table(copy) == {"x": (6000, 6000)}


@pytest.mark.parametrize("start", [0, 1.8e9])
def test_the_default_window_is_30_days(make, clock, start):
    clock.time = start
    with make() as recommender:
        first, second, third = (show(recommender, "x") for _ in range(3))
        assert recommender.reward(first)
        for _ in range(29):
            clock.time += DAY
            recommender.reward(show(recommender, "x"))
            recommender.sync()
        assert recommender.health()["reward_window"] == 30 * DAY
        assert (recommender.reward(first), recommender.reward(second)) == (False, True)
        clock.time += 1.01 * DAY
        assert not recommender.reward(third)
        assert recommender.health()["rejected"]["expired"] == 1


@pytest.mark.parametrize(("gap", "window"), [(60, 5000 * 60), (0.2, HOUR)])
def test_it_shortens_only_as_far_as_memory_needs(make, clock, monkeypatch, gap, window):
    monkeypatch.setattr(native, "MOST_SPENT", 5000)
    with make() as recommender:
        tokens, unspent = [], []
        for step in range(30_000):
            clock.time += gap
            tokens.append(show(recommender, "x"))
            assert recommender.reward(tokens[-1])
            if step % 20 == 0:
                unspent.append((clock.time, show(recommender, "y")))
            if step % 50 == 0 and step * gap % 1000 < 50 * gap:
                recommender.sync()
        found = recommender.health()["reward_window"]
        assert max(0.8 * window, HOUR) <= found <= max(window, 1.3 * HOUR)
        assert not any(map(recommender.reward, tokens))
        for time, token in unspent:
            assert recommender.reward(token) == (clock.time - time <= found)


def test_a_long_window_is_kept_beside_one_that_shortens(clock, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "MOST_SPENT", 100)
    options = {"store": tmp_path / "db", "clock": clock, "sync_interval": None}
    with (
        Recommender(**options) as flexible,
        Recommender(reward_window=timedelta(days=3), **options) as patient,
    ):
        spent, late = show(flexible, "x"), show(flexible, "x")
        assert flexible.reward(spent)
        for _ in range(60):
            clock.time += HOUR
            assert all(flexible.reward(show(flexible, "y")) for _ in range(50))
            sync(flexible, patient)
        assert not flexible.reward(late)
        assert (patient.reward(spent), patient.reward(late)) == (False, True)


def test_expiring_rewards_are_reported_once(make, clock, caplog):
    with make(reward_window=HOUR) as recommender:
        late = [show(recommender, "x") for _ in range(20)]
        clock.time += 2 * HOUR
        assert all(recommender.reward(show(recommender, "x")) for _ in range(95))
        for token in late[:5]:
            recommender.reward(token)
        assert recommender.health()["warnings"] == caplog.messages == []
        for token in late[5:]:
            recommender.reward(token)
        (logged,) = caplog.messages
        assert "6 of 101 rewards have expired" in logged
        (warning,) = json.loads(json.dumps(recommender.health()))["warnings"]
        assert "20 of 115" in warning
        assert "reward_window of 3,600 seconds" in warning
        assert len(caplog.messages) == 1
