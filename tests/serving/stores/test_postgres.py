"""What is particular to PostgreSQL, in its various set-ups."""

import logging
import os
import signal
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from servers import PgBouncer, PostgresServer, Proxy, free_port, manual, needs, recipe
from traffic import eventually, show, stored

from klucb import Store
from klucb.serving.stores import locate
from klucb.serving.stores.backend import Query

pytestmark = pytest.mark.usefixtures("shared_postgres")
BACKEND = "klucb.serving.stores.postgres"


@pytest.fixture
def own():
    """Removes the servers that it is given."""
    made = []
    yield lambda server: made.append(server) or server
    for server in made:
        server.remove()


def click(recommender):
    assert recommender.reward(show(recommender, "x"))
    recommender.sync()


def role(schema, name):
    """The URL of a new role that can use the schema, and no more."""
    name = f"{name}_{schema.name}"
    schema.run([f"CREATE ROLE {name} LOGIN PASSWORD '{schema.server.password}'"])
    schema.run([f"GRANT USAGE ON SCHEMA {schema.name} TO {name}"])
    return name, schema.url.replace("//klucb:", f"//{name}:")


def test_every_form_of_address_reaches_the_store(postgres_server):
    url, server = postgres_server.url, postgres_server.server
    words = f"host=127.0.0.1 port={server.port} dbname=postgres user=klucb"
    words += f" password={server.password} options='-c search_path={postgres_server.name}'"
    schemes = "postgres", "postgresql+psycopg", "postgresql+psycopg2"
    for place in url, words, *(url.replace("postgresql", scheme) for scheme in schemes):
        with manual(["x"], store=place) as recommender:
            click(recommender)
    assert stored(url) == {"x": (5, 5)}


def test_reading_creates_no_tables(postgres_server):
    assert Store(postgres_server.url).names() == []
    with pytest.raises(ValueError, match="no name"):
        Store(postgres_server.url).stats("default")
    assert postgres_server.tables() == []


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("s3cret", "wrong", "authentication failed"),
        (":hunter2-s3cret", "", "no password"),
        ("/postgres?", "/absent?", "does not exist"),
        ("?", "?sslmode=require&", "SSL"),
        ("?", "?sslmode=never&", "sslmode"),
        ("%3Dstore", "%3Dabsent", "no schema"),
    ],
)
def test_a_lasting_fault_is_no_outage_and_shows_no_password(
    postgres_server, caplog, right, wrong, cause
):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ValueError, match=cause) as error:
        manual(store=postgres_server.url.replace(right, wrong), secret="s")
    assert "hunter2" not in str(error.value) + caplog.text


@pytest.mark.parametrize("language", ["de", "fr", "ja"])
def test_a_refusal_in_another_language_is_no_outage(own, monkeypatch, language):
    monkeypatch.setenv("LANGUAGE", language)
    server = own(PostgresServer("lc_messages=C.UTF-8"))
    for right, wrong in ("s3cret", "wrong"), ("/postgres", "/absent"):
        with pytest.raises(ValueError, match="cannot use") as error:
            manual(store=wrong.join(server.url.rsplit(right, 1)), secret="s")
        if "does not exist" in str(error.value):
            pytest.skip("this server has no translations")
    server.process.terminate()  # it waits for its one client, and takes no other
    eventually(lambda: "stopping" in (server.folder / "data" / "postmaster.pid").read_text())
    with pytest.raises(ConnectionError, match="is down"):
        manual(store=server.url)


def test_a_role_at_its_limit_of_connections_is_an_outage(postgres_server):
    name, url = role(postgres_server, "busy")
    postgres_server.run([f"ALTER ROLE {name} CONNECTION LIMIT 0"])
    with pytest.raises(ConnectionError, match="too many connections"):
        manual(store=url)


def test_a_role_that_may_not_create_tables(postgres_server, tmp_path):
    name, url = role(postgres_server, "shop")
    with pytest.raises(ValueError, match=r"tables are missing.*permission denied"):
        manual(store=url, secret="s")
    script = recipe("CREATE TABLE")
    assert script.split()[: len(tables := sys.modules[BACKEND].TABLES.split())] == tables
    postgres_server.run([script.replace("TO shop", f"TO {name}")])
    with manual(["x"], store=url) as recommender:
        click(recommender)
    Store(url).copy(tmp_path / "db")
    Store(tmp_path / "db").copy(url, overwrite=True)
    assert stored(url) == {"x": (1, 1)}
    Store(url).delete("default")


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_many_workers_create_the_tables_and_write_at_once(postgres_server, isolation):
    setting = f"%20-cdefault_transaction_isolation%3D{isolation.replace(' ', '%5C%20')}"
    connect, barrier = locate(postgres_server.url + setting)[1], Barrier(12)

    def start(number):
        store, names = connect(), ["a", "b"][:: (-1) ** number]
        barrier.wait()
        created = sum(store.swap(name, None, "header") for name in names)
        for _ in range(5):
            store.exchange([Query(name, "header", 0, [b"page"], 0) for name in names])
        store.close()
        return created

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(start, range(12))) == 2
    query = "SELECT count(DISTINCT previous) FROM klucb_pages GROUP BY digest"
    assert postgres_server.db.execute(query).fetchall() == [(60,), (60,)]


@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGQUIT", None)])
def test_a_restart_or_a_crash_between_syncs_goes_unnoticed(postgres_server, how):
    with manual(["x"], store=postgres_server.url) as recommender:
        click(recommender)
        postgres_server.stop(how)
        postgres_server.start()
        click(recommender)
    assert stored(postgres_server.url) == {"x": (2, 2)}


def test_a_silent_server_is_an_outage(postgres_server, monkeypatch):
    with manual(["x"], store=postgres_server.url) as recommender:
        monkeypatch.setattr(f"{BACKEND}.PATIENCE", 0.1)
        with postgres_server.db.transaction():
            postgres_server.run(["LOCK klucb_pages"])
            with pytest.raises(ConnectionError, match="not answered"):
                click(recommender)
        monkeypatch.undo()
    assert stored(postgres_server.url) == {"x": (1, 1)}


def test_a_host_that_never_answers_is_passed_over(postgres_server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"@127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{free_port()},"
        assert Store(postgres_server.url.replace("@", hosts) + "&connect_timeout=1").names() == []


@pytest.mark.parametrize("through", ["a list of hosts", "one address"])
def test_a_failover_to_a_replica_that_lags(postgres_server, own, monkeypatch, through):
    old = postgres_server.server
    with Proxy(old.port) as proxy:
        port = free_port()
        hosts = f"{port},127.0.0.1:{old.port}" if "list" in through else str(proxy.port)
        recommender = manual(["x"], store=postgres_server.url.replace(str(old.port), hosts))
        new = own(PostgresServer(primary=old, port=port))
        url = postgres_server.url.replace(str(old.port), str(port))
        monkeypatch.setattr(f"{BACKEND}.CONNECTION_LIFE", 0)
        click(recommender)  # not at the replica, though that comes first
        eventually(lambda: stored(url) == {"x": (1, 1)})
        new.db.execute("SELECT pg_promote(false)")
        eventually(lambda: not new.db.execute("SELECT pg_is_in_recovery()").fetchone()[0])
        click(recommender)
        proxy.target = port
        with manual(store=url) as other:
            click(other)
        click(recommender)
        recommender.close()
    assert stored(url) == {"x": (4, 4)}


def test_pgbouncer_in_transaction_mode(own):
    needs("psycopg", "pgbouncer")
    server = own(PostgresServer(login="scram-sha-256"))
    pooler = own(PgBouncer(server))

    def work(number):
        with manual(["x"], store=f"{pooler.url}?application_name={number}") as recommender:
            for _ in range(20):
                click(recommender)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert stored(pooler.url) == stored(server.url) == {"x": (120, 120)}
    for right, wrong in ("s3cret", "wrong"), ("/postgres", "/absent"):
        with pytest.raises(ValueError, match="cannot use"):
            manual(store=wrong.join(pooler.url.rsplit(right, 1)), secret="s")


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_leaves_its_parents_connection_alone(postgres_server):
    store = locate(postgres_server.url)[1]()
    store.swap("shop", None, "header")
    session = store.connection.backend_pid
    if (child := os.fork()) == 0:
        store.close()
        os._exit(0)
    os.waitpid(child, 0)
    assert (store.names(), store.connection.backend_pid) == (["shop"], session)
    store.close()


def test_waiting_stalls_no_greenlet_even_if_gevent_comes_late(postgres_server):
    """As under `gunicorn --preload`. Only the other greenlet can release the lock."""
    pytest.importorskip("gevent")
    program = """
        import sys, gevent.monkey, psycopg, klucb
        recommender = klucb.Recommender(["x"], store=sys.argv[1], sync_interval=None)
        db = psycopg.connect(sys.argv[1])
        db.execute("LOCK klucb_pages")
        gevent.monkey.patch_all()
        gevent.spawn_later(0.05, db.commit)
        recommender.recommend()
        recommender.sync()
    """
    command = [sys.executable, "-c", textwrap.dedent(program), postgres_server.url]
    subprocess.run(command, check=True)
    assert stored(postgres_server.url) == {"x": (1, 0)}


def test_syncs_do_not_crowd_out_the_statistics_of_other_statements(postgres_server):
    postgres_server.run(["CREATE EXTENSION pg_stat_statements"])
    counts = []
    with manual(["x"], store=postgres_server.url) as recommender:
        for _ in range(10):
            click(recommender)
            counts += postgres_server.db.execute("SELECT count(*) FROM pg_stat_statements")
    assert counts[2] == counts[-1]


def test_the_table_stops_growing_under_churn(postgres_server):
    """The test vacuums, as the server's own daemon would in a minute or so."""
    store, sizes, last = locate(postgres_server.url)[1](), [], 0
    store.swap("shop", None, "header")
    for _ in range(20):
        floor = last
        last = store.exchange_one(Query("shop", "header", 0, [os.urandom(2300)] * 300, 0)).last
        store.trim("shop", floor)
        postgres_server.run(["VACUUM klucb_pages"])
        sizes += postgres_server.db.execute(
            "SELECT pg_total_relation_size('klucb_pages')"
        ).fetchone()
    store.close()
    assert max(sizes) < 4 * 2300 * 300
