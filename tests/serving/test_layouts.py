"""Stores and tokens that earlier releases wrote."""

import base64
import hashlib
import hmac
import json
import os
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import SQLiteServer
from traffic import PATIENT, show, stored, table

from klucb import NPTS, Bounded, Experiment, Recommender, Store

DATA = Path(__file__).parents[1] / "data"
SHOP = {"a": (12, 4), 7: (20, 1), "é": (0, 0)}


def example(server, layout):
    if server.kind == "postgres":
        pytest.skip("it came with layout 3")
    data = json.loads((DATA / f"stores-{layout}.json").read_text())
    return data["redis" if hasattr(server, "client") else "sqlite"]


@pytest.fixture(params=[1, 2, 3])
def old(request, server):
    """Fills the store, and gives its two tokens."""
    data = example(server, request.param)
    lines = data["script"]
    if server.kind == "redis":  # a word in a list of its own is hexadecimal
        lines = [[bytes.fromhex(*w) if isinstance(w, list) else w for w in line] for line in lines]
    server.run(lines)
    return data["spent"], data["fresh"]


def test_a_store_opens_whole(worker, server, old):
    (spent, fresh), options = old, {"name": "my shop", "reward_window": 1e9}
    for recommender in worker(["gone"], **options), worker(**options):
        assert table(recommender) == SHOP
        assert not recommender.learn(["a"], [1], key="log")
        assert not recommender.reward(spent)
    assert recommender.reward(fresh)
    recommender.sync()
    assert stored(server.url, "my shop") == SHOP | {"a": (12, 5)}

    stars = worker(policy=NPTS(0, Bounded(0, 5)), name="stars", secret="s", half_life=1e10)
    twin = Recommender(policy=NPTS(0, Bounded(0, 5)))
    twin.learn(["a"] * 4, [0, 1.5, 4, 5])
    for column in "impressions", "rewards", "lower", "upper":
        assert stars.stats()[column] == pytest.approx(twin.stats()[column], rel=0.05)


def test_an_experiment_opens_whole_with_its_journal(tmp_path):
    """It has a snapshot, a log after that, and a dead worker's last two visitors."""
    data = json.loads((DATA / "experiment-3.json").read_text())
    server = SQLiteServer(tmp_path / "sqlite")
    server.run(data["script"])
    user = "" if sys.platform == "win32" else f"-{os.geteuid()}"
    journal = Path(f"{server.url}.journals{user}", data["journal"][0])
    journal.parent.mkdir(0o700)
    journal.touch(0o600)
    journal.write_bytes(zlib.decompress(base64.b64decode(data["journal"][1])))

    def has(columns, expected):
        return all(columns[name] == pytest.approx(column) for name, column in expected.items())

    assert has(Store(server.url).stats("checkout").to_dict(), data["synced"])
    options = {"high": 50, "metrics": {"returns": 1}, "name": "checkout", "store": server.url}
    with Experiment({"old": 2, "new": 1, 3: 1}, clock=lambda: data["now"], **options) as test:
        assert has(test.stats().to_dict(), data["stats"])
        for metric, expected in data["reports"].items():
            assert has(test.report(metric=metric or None).to_dict()["table"], expected)
        assert [test.assign(user).item for user in range(140, 180)] == data["variants"]
        assert not any(map(test.reward, data["spent"]))
        assert not (test.reward_user("early", key="order 1") or test.reward_user("é", key=2))
        assert [test.reward(token) for token in data["fresh"] * 2] == [True] * 3 + [False] * 3
    rewards = Store(server.url).stats("checkout")["rewards"].sum()
    assert rewards == pytest.approx(sum(data["stats"]["rewards"]) + 3)


def test_reading_and_refusing_change_nothing(worker, server, old, tmp_path):
    before = server.snapshot()
    assert Store(server.url).names() == ["my shop", "stars"]
    assert stored(server.url, "my shop") == SHOP
    Store(server.url).copy(tmp_path / "copy.db")
    assert server.snapshot() == before
    with Recommender(store=tmp_path / "copy.db", name="my shop", reward_window=1e9) as copy:
        assert [copy.reward(token) for token in old] == [False, True]
    with pytest.raises(ValueError, match="half_life"):
        worker(name="my shop", half_life=5)


def test_many_workers_upgrade_a_store_once(server):
    server.run(example(server, 1)["script"])
    program = (
        "import sys, klucb;klucb.Recommender(store=sys.argv[1], name='my shop').recommend(1, [7])"
    )
    command = [sys.executable, "-c", PATIENT + program, server.url]
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda _: subprocess.call(command), range(4)))
    assert stored(server.url, "my shop") == SHOP | {7: (24, 1)}
    if hasattr(server, "client"):
        assert not server.client.keys("klucb:{my%20shop:}c*")
    else:
        assert os.stat(server.url).st_mode & 0o077 == 0 or sys.platform == "win32"


def test_a_rollback_to_layout_1(worker, server):
    server.run(example(server, 1)["script"])
    before, recommender = server.snapshot(), worker(name="my shop")
    show(recommender, 7)
    recommender.sync()
    server.roll_back(before)
    recommender.sync()
    assert stored(server.url, "my shop") == SHOP | {7: (21, 1)}


@pytest.mark.parametrize("count", ["NaN", "-1", "1e999", '"12"', "null", "]"])
def test_a_damaged_cell_names_the_store(worker, server, count):
    script = json.dumps(example(server, 1)["script"])
    spelled = json.dumps(count)[1:-1]
    server.run(json.loads(script.replace("[12.0,", f"[{spelled},").replace("[12,", f"[{spelled},")))
    with pytest.raises(ValueError, match=r"store .*(store\.db|127\.0\.0\.1).* damaged"):
        worker(name="my shop")


def test_a_token_that_layout_1_may_have_forgotten_stays_expired(worker, server):
    data = example(server, 1)
    server.run(data["script"])
    (written,) = struct.unpack_from("<d", base64.urlsafe_b64decode(data["fresh"] + "=="))
    recommender = worker(name="my shop", secret="s", clock=lambda: written + 60)
    key = hmac.digest(b"s", b'klucb token 1 "my shop"', "sha256")
    for age, is_good in (1800, True), (7200, False):
        signed = struct.pack("<dQ", written - age, age) + b'"a"'
        token = base64.urlsafe_b64encode(signed + hashlib.blake2b(key + signed).digest()[:12])
        assert recommender.reward(token.decode().rstrip("=")) == is_good
