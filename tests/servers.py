"""Real servers on loopback, with the same switches, and a proxy to put before one."""

import itertools
import os
import select
import shutil
import signal
import socket
import socketserver
import sqlite3
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import klucb


def find(program):
    """Debian keeps PostgreSQL's programs off the path."""
    folders = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *folders, "/usr/sbin"]))


def needs(package, program):
    """Skip the test without these, or fail it where all servers should be installed."""
    if not (find_spec(package) and find(program)):
        give_up = pytest.fail if os.environ.get("KLUCB_REQUIRE_SERVERS") else pytest.skip
        give_up(f"it needs {package} and {program}")


def manual(*arguments, **options):
    return klucb.Recommender(*arguments, sync_interval=None, **options)


def recipe(start):
    """The block of code in the manual's page on stores that begins so."""
    blocks = (Path(__file__).parents[1] / "docs" / "stores.md").read_text().split("```")[1::2]
    (code,) = [c for block in blocks if (c := block.partition("\n")[2]).startswith(start)]
    return code


def _ports():
    """Ports that no other run of the tests takes, and that the system gives to no connection.

    So a server finds its port free, also after it has been stopped for a while. A run reserves a
    block by holding its first number as a UDP port.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as reservation:
        for first in range(20_000, 22_700, 100):
            with suppress(OSError):
                reservation.bind(("127.0.0.1", first))
                yield from itertools.cycle(range(first, first + 100))


PORTS = _ports()


def free_port():
    """A node of a cluster also listens 10,000 higher."""
    for port in itertools.islice(PORTS, 100):
        with suppress(OSError):
            for number in port, port + 10_000:
                socket.create_server(("127.0.0.1", number)).close()
            return port
    raise RuntimeError("no port is free")


class RedisServer:
    """A real server on loopback, which keeps its data when it is restarted."""

    kind, password = "redis", "hunter2-s3cret"

    def __init__(self, folder, *settings, sentinel=False):
        import redis

        folder.mkdir()
        self.port, self.folder, self.sentinel = free_port(), folder, sentinel
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        lines = [f"port {self.port}", "bind 127.0.0.1", "logfile log", *settings]
        lines += [f"requirepass {self.password}"]
        if not sentinel:
            lines += [f"masterauth {self.password}", "save 9999 1", "repl-diskless-sync-delay 0"]
        (folder / "conf").write_text("\n".join(lines))
        self.start()

    def start(self):
        import redis

        command = ["redis-server", "conf", *["--sentinel"] * self.sentinel]
        self.process = subprocess.Popen(command, cwd=self.folder)
        while self.process.poll() is None:
            with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
                return client.ping()
            time.sleep(0.005)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def empty(self):
        self.client.flushall()

    def snapshot(self):
        return {key: self.client.dump(key) for key in self.client.scan_iter()}

    def roll_back(self, snapshot):
        with self.client.pipeline() as transaction:
            transaction.flushall()
            for key, dump in snapshot.items():
                transaction.restore(key, 0, dump)
            transaction.execute()

    def run(self, script):
        for command in script:
            self.client.execute_command(*command)

    def size(self):
        return sum(self.client.memory_usage(key, samples=0) for key in self.client.scan_iter())


class Unprivileged:
    """PostgreSQL and PgBouncer refuse to run as root, and cannot enter pytest's folders."""

    password, end_at_once = RedisServer.password, "SIGQUIT"

    def __init__(self, port=None):
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="klucb-test-"))
        self.user = "nobody" if os.getuid() == 0 else None
        shutil.chown(self.folder, self.user or os.getuid())
        self.url = f"postgresql://klucb:{self.password}@127.0.0.1:{self.port}/postgres"

    def spawn(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            command, output = [find(program), *arguments], {"stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.folder, user=self.user, **output)

    def launch(self, *command):
        import psycopg

        self.process = self.spawn(*command)
        while self.process.poll() is None:
            with suppress(psycopg.OperationalError):
                self.db = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
                return
            time.sleep(0.01)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self, how=signal.SIGINT):
        self.db.close()
        self.process.send_signal(how)
        self.process.wait()

    def remove(self):
        self.stop(signal.Signals[self.end_at_once])
        shutil.rmtree(self.folder)


class PostgresServer(Unprivileged):
    """A primary, or a replica of one. `db` is a superuser's connection."""

    def __init__(self, *settings, primary=None, login="md5", port=None):
        super().__init__(port)
        self.settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "fsync=off"]
        self.settings += ["unix_socket_directories=", "shared_buffers=32MB", *settings]
        (self.folder / "password").write_text(self.password)
        if primary:
            copying = "-d", primary.url, "--checkpoint=fast", "--write-recovery-conf"
            made = self.spawn("pg_basebackup", "-D", "data", "--no-sync", *copying)
        else:
            role = "-U", "klucb", "--pwfile=password", f"--auth={login}"
            made = self.spawn("initdb", "data", "--no-sync", "--no-locale", "-E", "UTF8", *role)
        assert made.wait() == 0, (self.folder / "log").read_text()
        self.start()

    def start(self):
        self.launch("postgres", "-D", "data", *(f"--{setting}" for setting in self.settings))


class PgBouncer(Unprivileged):
    """A pooler in transaction mode, with two connections to the server for all its clients."""

    end_at_once = "SIGKILL"  # it has no handler for SIGQUIT, which a background job ignores

    def __init__(self, server):
        super().__init__()
        (self.folder / "users").write_text(f'"klucb" "{self.password}"')
        lines = ["[databases]", f"postgres = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
        lines += ["listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir ="]
        lines += ["auth_type = scram-sha-256", "auth_file = users"]
        lines += ["pool_mode = transaction", "default_pool_size = 2"]
        (self.folder / "conf").write_text("\n".join(lines))
        self.launch("pgbouncer", "conf")


class PostgresSchema:
    """A store of its own, in a server that many tests share."""

    kind, numbers = "postgres", itertools.count()

    def __init__(self, server):
        self.server, self.name = server, f"store_{next(self.numbers)}"
        self.url = f"{server.url}?options=-csearch_path%3D{self.name}"
        self.start, self.stop = server.start, server.stop
        if server.process.poll() is not None:  # an earlier test left it stopped
            server.start()
        server.db.execute(f"CREATE SCHEMA {self.name}")

    @property
    def db(self):
        self.server.db.execute(f"SET search_path = {self.name}")
        return self.server.db

    def tables(self):
        query = "SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1"
        return [table for (table,) in self.db.execute(query, [self.name])]

    def empty(self):
        self.run(f"DROP TABLE {table}" for table in self.tables())

    def snapshot(self):
        return {t: sorted(self.db.execute(f"TABLE {t}").fetchall()) for t in self.tables()}

    def roll_back(self, snapshot):
        from klucb.serving.stores.postgres import TABLES

        with self.db.transaction():
            self.empty()
            self.run([TABLES] if snapshot else [])
            for table, rows in snapshot.items():
                with self.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)

    def run(self, script):
        for statement in script:
            self.db.execute(statement)

    def size(self):
        """Of the live rows, as the others go only when the table is next vacuumed."""
        rows = itertools.chain.from_iterable(self.snapshot().values())
        return sum(len(x) if isinstance(x, str | bytes) else 8 for row in rows for x in row)


class SQLiteServer:
    """A file, which is down while its folder has another name."""

    kind = "sqlite"

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.url = folder, str(folder / "store.db")

    def stop(self):
        self.folder.rename(self.folder.with_name("down"))

    def start(self):
        self.folder.with_name("down").rename(self.folder)

    def empty(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()

    def snapshot(self):
        return {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def roll_back(self, snapshot):
        self.empty()
        for path, data in snapshot.items():
            path.write_bytes(data)

    def run(self, script):
        with closing(sqlite3.connect(self.url)) as db:
            db.executescript("\n".join(script))

    def size(self):
        return sum(path.stat().st_size for path in self.folder.iterdir())


class Proxy(socketserver.ThreadingTCPServer):
    """One address, whose new connections lead to `target`, a port on loopback."""

    daemon_threads, block_on_close = True, False

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port = target, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, near, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (far if source is near else near).sendall(data)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
