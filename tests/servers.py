"""The two stores, with the same switches, and a proxy to put before one."""

import select
import shutil
import socket
import socketserver
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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
        for _ in range(2000):
            with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
                return client.ping()
            time.sleep(0.005)
        raise TimeoutError("redis-server did not start")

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
        return {path: path.read_bytes() for path in self.folder.iterdir()}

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
