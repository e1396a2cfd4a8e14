"""What is particular to SQLite, and to Redis in its various set-ups."""

import logging
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from servers import Proxy, free_port
from traffic import eventually, show, stored, sync, table

from klucb import Recommender, Store
from klucb.serving.stores import sqlite


def manual(*arguments, **options):
    return Recommender(*arguments, sync_interval=None, **options)


def test_a_locked_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0)
    recommender = manual(["x"], store=tmp_path / "db")
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        db.execute("BEGIN EXCLUSIVE")
        recommender.recommend()
        with pytest.raises(ConnectionError, match="locked"):
            recommender.sync()
    recommender.close()
    assert stored(tmp_path / "db") == {"x": (1, 0)}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_only_its_owner_can_read_the_key(tmp_path):
    manual(store=tmp_path / "a b?#%é.db").close()
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


def test_a_file_that_is_no_database_is_no_outage(tmp_path):
    (tmp_path / "notes").write_text("not a database, and worth keeping\n" * 9)
    for place in tmp_path / "notes", tmp_path:
        with pytest.raises(ValueError, match="cannot use the store"):
            manual(store=place, secret="s")
    assert (tmp_path / "notes").read_text().count("keeping") == 9


def test_wrong_settings_that_an_outage_hid_are_logged(worker, server, caplog):
    worker(half_life=60, secret="s")
    server.stop()
    wrong = worker(["x"], secret="s", sync_interval=0.01)
    server.start()
    eventually(lambda: "half_life" in (wrong.health()["error"] or ""))
    eventually(lambda: any("half_life" in r.message for r in caplog.records if r.levelno == 40))


@pytest.mark.parametrize("password", ["wrong-hunter2", "hunter2/x", "1#hunter2", "[hunter2", ""])
def test_a_wrong_password_is_no_outage_and_is_never_shown(redis_server, password, caplog):
    caplog.set_level(logging.DEBUG, "klucb")
    with pytest.raises(ValueError, match=r"login was refused|malformed") as error:
        manual(store=f"redis://:{password}@127.0.0.1:{redis_server.port}", secret="s")
    assert "hunter2" not in str(error.value) + caplog.text
    assert error.value.__suppress_context__


def test_it_speaks_protocol_2(redis_servers):
    server = redis_servers()
    server.client.config_resetstat()
    with manual(["x"], store=server.url) as recommender:
        recommender.recommend()
    assert "cmdstat_hello" not in server.client.info("commandstats")


def test_the_commands_in_the_manual_suffice(redis_server, request, tmp_path):
    manual_page = (request.path.parents[2] / "docs" / "deploying.md").read_text()
    (rule,) = [line for line in manual_page.splitlines() if line.startswith("ACL SETUSER")]
    redis_server.client.execute_command(*rule.split())
    url = f"redis://klucb:PASSWORD@127.0.0.1:{redis_server.port}/1"
    with manual(range(3000), store=url) as recommender:
        for _ in range(20):
            recommender.recommend(3000)
            recommender.sync()
        recommender._link._refresh([recommender._session])
    Store(url).copy(tmp_path / "db")
    Store(tmp_path / "db").copy(url, overwrite=True)
    assert stored(url)[0] == (20, 0)


def test_a_script_that_fails_half_way_counts_once(redis_server):
    client = redis_server.client
    with manual(["x"], store=redis_server.url) as recommender:
        recommender.recommend()
        client.execute_command("ACL SETUSER default -set")
        for _ in range(10):
            with pytest.raises(ValueError, match="permission"):
                recommender.sync()
        client.execute_command("ACL SETUSER default +set")
    assert stored(redis_server.url) == {"x": (1, 0)}


def test_a_full_server_is_an_outage(redis_server):
    with manual(["x"], store=redis_server.url) as recommender:
        recommender.recommend()
        redis_server.client.config_set("maxmemory", 1)
        with pytest.raises(ConnectionError, match="memory"):
            recommender.sync()
        redis_server.client.config_set("maxmemory", 0)
    assert stored(redis_server.url) == {"x": (1, 0)}


@pytest.mark.parametrize("options", [{}, {"decode_responses": True, "protocol": 3}])
def test_a_client_as_the_store(redis_server, options):
    client = type(redis_server.client).from_url(redis_server.url, **options)
    with manual(["é"], store=client) as a, manual(store=redis_server.url) as b:
        assert b.reward(show(a, "é"))
        sync(a, b)
        assert table(a) == stored(client) == {"é": (1, 1)}
        assert "hunter2" not in repr(a)
    assert Store(client).names() == ["default"]


def test_an_asyncio_client_is_refused():
    with pytest.raises(TypeError, match="synchronous"):
        manual(store=pytest.importorskip("redis.asyncio").Redis(host="127.0.0.1"))


def replica_of(primary, redis_servers):
    replica = redis_servers(f"replicaof 127.0.0.1 {primary.port}")
    eventually(lambda: replica.client.info("replication")["master_link_status"] == "up")
    return replica


@pytest.mark.parametrize("demoted", [True, False])
def test_a_failover_behind_one_address(redis_servers, monkeypatch, demoted):
    old = redis_servers()
    new = replica_of(old, redis_servers)
    with Proxy(old.port) as proxy:
        recommender = manual(["x"], store=old.url.replace(str(old.port), str(proxy.port)))
        eventually(lambda: new.client.exists("klucb:{default:}log"))
        new.client.replicaof("no", "one")
        recommender.recommend()
        recommender.sync()  # which the new primary never hears of
        proxy.target = new.port
        with manual(store=new.url) as other:
            other.recommend()
        if demoted:
            old.client.replicaof("127.0.0.1", new.port)
        else:
            monkeypatch.setattr("klucb.serving.stores.redis.CONNECTION_LIFE", 0)
        for _ in range(2):
            recommender.recommend()
            recommender.sync()
        recommender.close()
    assert stored(new.url) == {"x": (4, 0)}


def test_sentinel(redis_servers):
    import redis

    old = redis_servers()
    new, login = replica_of(old, redis_servers), {"password": old.password}
    settings = f"monitor shop 127.0.0.1 {old.port} 1", f"auth-pass shop {old.password}"
    watcher = redis_servers(*(f"sentinel {line}" for line in settings), sentinel=True)
    sentinel = redis.Sentinel([("127.0.0.1", watcher.port)], sentinel_kwargs=login, **login)

    def fails_over():
        with suppress(redis.ResponseError):  # until it has met the replica
            return watcher.client.execute_command("SENTINEL FAILOVER", "shop")

    with Recommender(["x"], store=sentinel.master_for("shop"), sync_interval=0.01) as recommender:
        recommender.reward(show(recommender, "x"))
        eventually(fails_over)
        eventually(lambda: sentinel.discover_master("shop")[1] == new.port)
        old.kill()
        recommender.reward(show(recommender, "x"))
        eventually(lambda: not recommender.health()["unsent"])
    assert stored(new.url) == {"x": (2, 2)}


def test_cluster(redis_servers, tmp_path):
    import redis

    buses = [free_port() for _ in range(2)]
    nodes = [redis_servers("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
    for half, node in enumerate(nodes):
        node.client.execute_command("CLUSTER ADDSLOTS", *range(8192 * half, 8192 * (half + 1)))
    nodes[0].client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[1].port, buses[1])
    eventually(lambda: all(n.client.cluster("info")["cluster_state"] == "ok" for n in nodes))
    with pytest.raises(ValueError, match="RedisCluster client"):
        manual(store=nodes[0].url, secret="s")

    client, names = redis.RedisCluster.from_url(nodes[0].url), list("abcdefgh")
    readers = [Recommender(store=client, name=name, sync_interval=0.01) for name in names]
    for name, reader in zip(names, readers, strict=True):
        with manual(store=client, name=name) as writer:
            assert reader.reward(show(writer, name))
    eventually(lambda: [table(r) for r in readers] == [{name: (1, 1)} for name in names])
    assert all(node.client.dbsize() for node in nodes)
    assert Store(client).copy(tmp_path / "db") == names
    for name, reader in zip(names, readers, strict=True):
        reader.close()
        Store(client).delete(name)
    assert client.keys(target_nodes="all") == [b"klucb:deleted"]


def test_tls_checks_the_host_name(redis_servers, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    words = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=localhost",
        "-keyout",
    ]
    subprocess.run([*words, key, "-out", certificate], check=True, capture_output=True)
    settings = f"port {port}", f"cert-file {certificate}", f"key-file {key}", "auth-clients no"
    server = redis_servers(*(f"tls-{line}" for line in settings))
    url = f"rediss://:{server.password}@{{}}:{port}?ssl_ca_certs={certificate}"
    manual(["x"], store=url.format("localhost")).close()
    with pytest.raises(ValueError, match="certificate"):
        manual(store=url.format("127.0.0.1"), secret="s")
    assert stored(server.url) == {"x": (0, 0)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_forking_while_a_client_is_in_use(redis_server):
    with Recommender(["x"], store=redis_server.client, sync_interval=1e-4) as recommender:
        for _ in range(20):
            recommender.recommend()
            if os.fork() == 0:
                recommender.recommend()
                os._exit(0)
            os.wait()
    assert stored(redis_server.url) == {"x": (40, 0)}
