"""What is particular to Redis, in its various set-ups."""

import logging
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

import pytest
from servers import Proxy, free_port, manual, recipe
from traffic import eventually, show, stored, sync, table

from klucb import Recommender, Store
from klucb.serving.stores import locate
from klucb.serving.stores.backend import Query, StoreFull
from klucb.serving.sync.migration.rows import read_rows

OLD_KINDS = "cells", "tokens", "lessons", "pages"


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


def use_every_command(place, tmp_path):
    with Recommender(range(3000), store=place, sync_interval=0.01) as recommender:
        for _ in range(20):
            recommender.recommend(3000)
            recommender.sync()
    store = locate(place)[1]()
    assert store.heads(["default"]) != [""]
    assert not any(row for kind in OLD_KINDS for row in read_rows(store, "default", kind))
    store.close()
    Store(place).copy(tmp_path / "db", "default")
    Store(tmp_path / "db").copy(place, overwrite=True)
    assert stored(place)[0] == (20, 0)
    Store(place).delete("default")
    assert "default" not in Store(place).names()


def test_the_commands_in_the_manual_suffice(redis_server, tmp_path):
    redis_server.run([recipe("ACL SETUSER klucb on").split()])
    use_every_command(f"redis://klucb:PASSWORD@127.0.0.1:{redis_server.port}/1", tmp_path)


@pytest.mark.parametrize("rule", ["resetkeys", "resetkeys ~klucb:{?}", "-eval", "-hget", "-time"])
def test_a_missing_permission_is_no_outage(redis_server, rule):
    redis_server.run([f"ACL SETUSER klucb on >PASSWORD ~* +@all {rule}".split()])
    with pytest.raises(ValueError, match="lacks a permission"):
        manual(store=f"redis://klucb:PASSWORD@127.0.0.1:{redis_server.port}", secret="s")


@pytest.mark.parametrize("part", ["meta", "pages"])
def test_a_key_of_the_wrong_kind_is_no_outage(redis_server, part):
    redis_server.client.set("klucb:{default:}" + part, "text")
    with pytest.raises(ValueError, match="wrong kind"):
        manual(store=redis_server.url, secret="s")


def test_other_schemes(redis_servers):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        server = redis_servers(f"unixsocket {folder}/socket")
        socket = f"unix://:{server.password}@{folder}/socket"
        for url in socket, server.url.replace("redis", "valkey"):
            with manual(["x"], store=url) as recommender:
                recommender.recommend()
        assert stored(server.url) == {"x": (2, 0)}


def test_a_script_that_fails_half_way_counts_once(redis_server):
    client = redis_server.client
    with manual(["x"], store=redis_server.url) as recommender:
        client.execute_command("ACL SETUSER default -set")
        for _ in range(10):  # each page is appended, and then the head cannot be set
            recommender.recommend()
            with pytest.raises(ValueError, match="permission"):
                recommender.sync()
        client.execute_command("ACL SETUSER default +set")
    assert stored(redis_server.url) == {"x": (10, 0)}


def test_a_full_server_is_an_outage(redis_server):
    with manual(["x"], store=redis_server.url) as recommender:
        recommender.recommend()
        redis_server.client.config_set("maxmemory", 1)
        with pytest.raises(ConnectionError, match="memory"):
            recommender.sync()
        redis_server.client.config_set("maxmemory", 0)
    assert stored(redis_server.url) == {"x": (1, 0)}


def test_a_full_server_can_be_made_to_shrink(redis_server):
    store = locate(redis_server.url)[1]()
    store.swap("shop", None, "old")
    first = store.exchange_one(Query("shop", "old", 0, [b"batch"])).last
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreFull):
        store.exchange_one(Query("shop", "old", 0, [b"refused"]))
    with pytest.raises(StoreFull):
        store.swap("another", None, "header")
    store.exchange_one(Query("shop", "old", 0, [b"snapshot"], forced=True))
    assert store.swap("shop", "old", "new")
    store.trim("shop", first)
    assert [page for *_, page in store.exchange_one(Query("shop", None, 0)).entries] == [
        b"snapshot"
    ]
    store.close()
    Store(redis_server.url).delete("shop")
    assert redis_server.client.keys() == [b"klucb:deleted"]


@pytest.mark.parametrize("options", [{}, {"decode_responses": True, "protocol": 3}])
def test_a_client_as_the_store(redis_server, options):
    client = type(redis_server.client).from_url(redis_server.url, **options)
    with manual(["é"], store=client) as a, manual(store=redis_server.url) as b:
        assert b.reward(show(a, "é"))
        sync(a, b)
        assert table(a) == stored(client) == {"é": (1, 1)}
        assert "hunter2" not in repr(a)
    assert Store(client).names() == ["default"]


def test_a_users_blocking_pool_is_left_alone_in_an_outage(redis_server):
    import redis

    pool = redis.BlockingConnectionPool.from_url(redis_server.url, max_connections=1)
    client = redis.Redis(connection_pool=pool)
    with manual(["x"], store=client) as recommender:
        recommender.recommend()
        own = client.client_id()
        redis_server.client.replicaof("127.0.0.1", free_port())
        with pytest.raises(ConnectionError, match="is down"):
            recommender.sync()
        assert client.client_id() == own
        redis_server.client.replicaof("no", "one")
        redis_server.stop()
        with pytest.raises(ConnectionError, match="is down"):
            recommender.sync()
        redis_server.start()
    assert stored(client) == {"x": (1, 0)}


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
        eventually(lambda: new.client.exists("klucb:{default:}pages"))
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


@pytest.mark.parametrize("as_client", [False, True])
def test_the_first_write_after_a_long_wait_finds_the_new_primary(
    redis_servers, monkeypatch, as_client
):
    old, new = redis_servers(), redis_servers()
    with Proxy(old.port) as proxy:
        url = old.url.replace(str(old.port), str(proxy.port))
        store = locate(type(old.client).from_url(url) if as_client else url)[1]()
        store.swap("before", None, "header")
        store.rest()
        proxy.target = new.port
        monkeypatch.setattr("klucb.serving.stores.redis.CONNECTION_LIFE", 0)
        store.swap("after", None, "header")
        store.close()
    assert (Store(old.url).names(), Store(new.url).names()) == (["before"], ["after"])


def test_sentinel(redis_servers):
    import redis

    old = redis_servers()
    new, login = replica_of(old, redis_servers), {"password": old.password}
    settings = f"monitor shop 127.0.0.1 {old.port} 1", f"auth-pass shop {old.password}"
    watcher = redis_servers(*(f"sentinel {line}" for line in settings), sentinel=True)
    sentinel = redis.Sentinel([("127.0.0.1", watcher.port)], sentinel_kwargs=login, **login)

    def has_failed_over():
        """A Sentinel refuses until it has met the replica, and may give up half-way."""
        _, port = watcher.client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "shop")
        if int(port) != new.port:
            with suppress(redis.ResponseError):
                watcher.client.execute_command("SENTINEL FAILOVER", "shop")
        return int(port) == new.port

    with Recommender(["x"], store=sentinel.master_for("shop"), sync_interval=0.01) as recommender:
        recommender.reward(show(recommender, "x"))
        eventually(has_failed_over)
        old.kill()
        recommender.reward(show(recommender, "x"))
        eventually(lambda: not recommender.health()["unsent"])
    assert stored(new.url) == {"x": (2, 2)}


def test_a_sentinel_that_is_down_or_refuses_shows_no_password(redis_servers):
    import redis

    watcher, login = redis_servers(sentinel=True), {"password": "hunter2-wrong"}
    for port, kind in (free_port(), ConnectionError), (watcher.port, ValueError):
        options = login | {"retry": redis.retry.Retry(redis.backoff.NoBackoff(), 0)}
        sentinel = redis.Sentinel([("127.0.0.1", port)], sentinel_kwargs=options, **login)
        with pytest.raises(kind) as error:
            Store(sentinel.master_for("shop")).names()
        assert "hunter2" not in str(error.value)


def test_names_spread_over_a_cluster_with_the_manuals_user(redis_servers, tmp_path):
    import redis

    nodes = [redis_servers("cluster-enabled yes") for _ in range(3)]
    rules = [recipe(start).split() for start in ("ACL SETUSER klucb on", "ACL SETUSER klucb +")]
    for third, node in enumerate(nodes):
        slots = range(16384 * third // 3, 16384 * (third + 1) // 3)
        node.run([["CLUSTER ADDSLOTS", *slots], *rules])
        node.run([["CLUSTER MEET", "127.0.0.1", nodes[third - 1].port]])
    eventually(lambda: all(n.client.cluster("info")["cluster_state"] == "ok" for n in nodes))
    with pytest.raises(ValueError, match="RedisCluster client"):
        manual(store=nodes[0].url, secret="s")

    url, names = f"redis://klucb:PASSWORD@127.0.0.1:{nodes[0].port}", list("abcdefghijkl")
    client = redis.RedisCluster.from_url(url, decode_responses=True)
    identities = {locate(c)[1]().identity for c in (client, redis.RedisCluster.from_url(url))}
    assert identities in [{f"redis+cluster://127.0.0.1:{node.port}"} for node in nodes]
    use_every_command(client, tmp_path)
    readers = [Recommender(store=client, name=name, sync_interval=0.01) for name in names]
    for name, reader in zip(names, readers, strict=True):
        with manual(store=client, name=name) as writer:
            assert reader.reward(show(writer, name))
    eventually(lambda: [table(r) for r in readers] == [{name: (1, 1)} for name in names])
    assert all(node.client.keys("*pages") for node in nodes)
    assert Store(client).copy(tmp_path / "copy") == names
    for name, reader in zip(names, readers, strict=True):
        reader.close()
        Store(client).delete(name)
    assert [key for node in nodes for key in node.client.scan_iter()] == [b"klucb:deleted"]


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
            if (child := os.fork()) == 0:
                recommender.recommend()
                os._exit(0)
            os.waitpid(child, 0)  # a bare wait could reap an earlier test's server
    assert stored(redis_server.url) == {"x": (40, 0)}
