import os
import shutil
import socket
import subprocess
import time

import pytest

from klucb import Recommender


class RedisServer:
    """A real server on loopback, which keeps its data when it is restarted."""

    password = "hunter2-s3cret"

    def __init__(self, folder):
        import redis

        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        import redis

        options = {"port": self.port, "bind": "127.0.0.1", "dir": self.folder, "save": "9999 1"}
        options |= {"requirepass": self.password, "logfile": "log"}
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        self.process = subprocess.Popen(["redis-server", *words])
        for _ in range(1000):
            try:
                with redis.Redis.from_url(self.url) as client:
                    return client.ping()
            except redis.ConnectionError:
                time.sleep(0.01)
        raise TimeoutError("redis-server did not start")

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture
def redis_server(tmp_path):
    if os.environ.get("KLUCB_REQUIRE_REDIS") is None:
        pytest.importorskip("redis")
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
    server = RedisServer(tmp_path)
    yield server
    server.stop()


class SQLiteServer:
    """A file with the same switches: it is down while its folder has another name."""

    def __init__(self, folder):
        self.folder = folder / "up"
        self.folder.mkdir()
        self.url = str(self.folder / "store.db")

    def stop(self):
        self.folder.rename(self.folder.with_name("down"))

    def start(self):
        self.folder.with_name("down").rename(self.folder)


@pytest.fixture(params=["sqlite", "redis"])
def server(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server")
    return SQLiteServer(tmp_path)


@pytest.fixture
def empty_store(server):
    if hasattr(server, "client"):
        return server.client.flushall
    return lambda: [path.unlink() for path in server.folder.iterdir()]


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
