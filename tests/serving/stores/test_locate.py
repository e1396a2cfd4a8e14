"""The forms in which a store can be named."""

import sys
from pathlib import Path

import pytest
from traffic import eventually

from klucb import Store
from klucb.serving.stores import locate


def identity(place):
    return locate(place)[1]().identity


@pytest.mark.parametrize(
    ("place", "named"),
    [
        ("mysql://user:hunter2@127.0.0.1/shop", "'mysql:'"),
        ("sqlite:///store.db", "'sqlite:'"),
        ("jdbc:postgresql://127.0.0.1/shop?password=hunter2", "path of a file"),
        ("postgres:/user:hunter2@127.0.0.1", "'postgres:'"),
        ("redis:hunter2@127.0.0.1", "'redis:'"),
        (Path("redis://:hunter2@127.0.0.1"), "'redis:'"),
        (":memory:", "path of a file"),
        ("", "path of a file"),
    ],
)
def test_what_is_no_store_is_refused_by_name(place, named):
    with pytest.raises(ValueError, match=named) as error:
        Store(place)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("path", ["store.db", "day=3/store.db", "./host=a", "C:/data/store.db"])
def test_a_path_is_a_file(path):
    assert identity(path) == str(Path(path).resolve())


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_journals_lie_beside_the_real_file(tmp_path):
    (tmp_path / "link").symlink_to("store.db")
    assert identity(tmp_path / "link") == identity(tmp_path / "store.db")
    assert locate(tmp_path / "link")[1]().journal_folder.parent == tmp_path.resolve()


@pytest.mark.parametrize(
    "place",
    [
        "postgresql://user:hunter2/x@127.0.0.1/shop",
        "postgresql://user:1/hunter2@127.0.0.1/shop",
        "postgresql://user:x@hunter2@127.0.0.1/shop",
        "postgresql://user:%hunter2@127.0.0.1/shop",
        "postgresql://user:hunter2@127.0.0.1/shop?colour=red",
        "host=127.0.0.1 password=my hunter2",
        "Server=127.0.0.1;Password=hunter2",
        "redis://:hunter2/x@127.0.0.1",
        "redis://:hunter2@127.0.0.1?colour=red",
        "redis://:hunter2@127.0.0.1?protocol=9",
        "rediss://:hunter2@127.0.0.1?ssl_cert_reqs=never",
        "rediss://:hunter2@127.0.0.1?ssl_ca_certs=absent.pem",
    ],
)
def test_a_bad_address_is_a_value_error_without_the_password(place):
    pytest.importorskip("redis" if place.startswith("redis") else "psycopg")
    with pytest.raises(ValueError, match=r"malformed|option|ssl_ca_certs") as error:
        Store(place)
    assert "hunter2" not in str(error.value)
    assert error.value.__suppress_context__ or not error.value.__context__


def test_identities_tell_stores_apart():
    """Nothing connects. The addresses in a row are of one store."""
    redis, _ = pytest.importorskip("redis"), pytest.importorskip("psycopg")
    sentinels = [("127.0.0.1", 1), ("127.0.0.1", 2)]

    def service(name, sentinels=sentinels, **options):
        return redis.Sentinel(sentinels).master_for(name, **options)

    rows = [
        ["redis://:hunter2@127.0.0.1", "valkey://127.0.0.1:6379/0", redis.Redis("127.0.0.1")],
        ["redis://127.0.0.1/1", "REDIS://127.0.0.1?db=1", redis.Redis("127.0.0.1", db=1)],
        ["redis://127.0.0.1:1", "valkeys://127.0.0.1:1"],
        ["unix://:hunter2@/absent/socket", redis.Redis(unix_socket_path="/absent/socket")],
        ["unix:///absent/socket?db=1"],
        [service("a"), service("a", sentinels[::-1], password="hunter2")],
        [service("a", db=1)],
        [service("b")],
        [service("b", sentinels[:1])],
        [
            "postgresql://u:hunter2@127.0.0.1:1/a",
            "postgres://u@127.0.0.1:1/a?password=hunter2",
            "postgresql+psycopg://u@127.0.0.1:1/a?sslmode=require",
            "port=1 host=127.0.0.1 dbname=a user=u password='hunter2 ://'",
        ],
        ["postgresql://u@127.0.0.1:1/b"],
        ["postgresql://v@127.0.0.1:1/b"],
        ["postgresql://u@127.0.0.1:1/b?options=-csearch_path%3Dother"],
    ]
    identities = [set(map(identity, row)) for row in rows]
    assert [len(row) for row in identities] == [1] * len(rows)
    assert len(set().union(*identities)) == len(rows)
    assert "hunter2" not in str(identities)


@pytest.mark.parametrize(("extra", "package"), [("redis", "redis"), ("postgres", "psycopg")])
def test_a_missing_extra_is_named(monkeypatch, extra, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"klucb.serving.stores.{extra}", raising=False)
    with pytest.raises(ImportError, match=f"extra '{extra}'"):
        Store(f"{extra}://127.0.0.1")


def test_wrong_settings_that_an_outage_hid_are_logged(worker, server, caplog):
    worker(half_life=60, secret="s")
    server.stop()
    wrong = worker(["x"], secret="s", sync_interval=0.01)
    server.start()
    eventually(lambda: "half_life" in (wrong.health()["error"] or ""))
    eventually(lambda: any("half_life" in r.message for r in caplog.records if r.levelno == 40))
