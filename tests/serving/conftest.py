import pytest
from servers import PostgresSchema, PostgresServer, RedisServer, SQLiteServer, needs

from klucb import Recommender
from klucb.serving.sync import lifecycle, line


@pytest.fixture(autouse=True)
def patience():
    """A busy machine must not pass for a silent store. test_exits.py tests the true limits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line, "PATIENCE", 60)
        patch.setattr(lifecycle, "FORK_PATIENCE", 60)
        yield


@pytest.fixture
def redis_servers(tmp_path):
    """Makes real servers on loopback."""
    needs("redis", "redis-server")
    made = []

    def make(*settings, **options):
        made.append(RedisServer(tmp_path / f"redis-{len(made)}", *settings, **options))
        return made[-1]

    yield make
    for server in made:
        server.kill()


@pytest.fixture
def redis_server(redis_servers):
    return redis_servers()


@pytest.fixture(scope="session")
def shared_postgres():
    needs("psycopg", "initdb")
    # The daemon's snapshots would hold back a test's own vacuuming.
    server = PostgresServer("shared_preload_libraries=pg_stat_statements", "autovacuum=off")
    yield server
    server.remove()


@pytest.fixture
def postgres_server(shared_postgres):
    return PostgresSchema(shared_postgres)


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def server(request, tmp_path):
    if request.param != "sqlite":
        return request.getfixturevalue(f"{request.param}_server")
    return SQLiteServer(tmp_path / "sqlite")


@pytest.fixture
def worker(server):
    """Makes recommenders on one store, which sync only when told to."""
    made = []

    def make(*arguments, **options):
        made.append(
            Recommender(*arguments, **{"store": server.url, "sync_interval": None} | options)
        )
        return made[-1]

    yield make
    for recommender in made:
        recommender.close()
        recommender._link.leave(recommender._session)  # even if it could not flush
