"""Real web servers and task queues, none of which calls `close`."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from traffic import eventually, recovered, stored

from klucb import Recommender

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these servers fork")

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
BIN = str(Path(sys.executable).parent)

APPLICATION = """
import os, time
from klucb import Recommender

every = float(os.environ["EVERY"])
recommender = Recommender(["x"], store=os.environ["STORE"], sync_interval=every)
recommender.remove_items(["gone"])

def click():
    (shown,) = recommender.recommend(1, ["x", "gone"])
    return recommender.reward(shown.token)

def wsgi(environ, start_response):
    start_response("200 OK", [])
    accepted = click()
    if environ["PATH_INFO"] == "/slow":
        open("in flight", "w").close()
        time.sleep(60)
    return [b"true" if accepted else b"false"]

async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"true" if click() else b"false"})

def reward(token):
    assert recommender.reward(token)
"""


def stop(server):
    server.terminate()
    try:
        server.wait(10)
    except subprocess.TimeoutExpired:
        # uWSGI passes no signal to a worker that it is just then starting, and waits for it.
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(60)


@contextmanager
def running(command, folder, store, every=0.05, **environment):
    """Run a server on a socket of loopback. Gives a function that calls it."""
    if not (program := shutil.which(command.split()[0], path=BIN)):
        pytest.skip(f"{command.split()[0]} is not installed")
    if not (folder / "service.py").exists():
        (folder / "application.py").write_text(APPLICATION)

    def call(path="/", body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        asked = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers)
        with OPENER.open(asked, timeout=60) as reply:
            return reply.read().decode() if path == "/metrics" else json.load(reply)

    environment = os.environ | {"STORE": str(store), "EVERY": str(every)} | environment
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        words = [program, *command.format(fd=fd).split()[1:]]
        options = {"env": environment, "pass_fds": [fd], "start_new_session": True}
        with subprocess.Popen(words, cwd=folder, **options) as process:
            try:
                yield call, process
                stop(process)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def visit(call, n):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: call(), range(n)))


UWSGI = (
    f"uwsgi --master --processes 4 --http-socket fd://{{fd}} -H {sys.prefix} -w application:wsgi"
)
# A worker that is still booting misses SIGTERM, and is killed after the timeout.
GUNICORN = "gunicorn -w 2 -b fd://{fd} --preload --graceful-timeout 5 application:wsgi"


@pytest.mark.parametrize("every", [0.05, 1000])
@pytest.mark.parametrize(
    "command",
    [
        f"{UWSGI} --die-on-term --max-requests 40 --min-worker-lifetime 0",
        f"{UWSGI} --die-on-term".replace("--master --processes 4", "--need-app"),
        f"{UWSGI} --die-on-term --max-requests 40 --min-worker-lifetime 0 --gevent 20",
        f"{UWSGI} --die-on-term --max-requests 40 --min-worker-lifetime 0 --skip-atexit-teardown",
        f"{GUNICORN} -k gevent",
        "uvicorn --fd {fd} --lifespan off application:asgi",
    ],
    ids=["uwsgi", "uwsgi alone", "uwsgi gevent", "uwsgi no teardown", "gevent", "uvicorn"],
)
def test_a_web_server_stopped_by_sigterm(server, tmp_path, command, every):
    with running(command, tmp_path, server.url, every, HOME=str(tmp_path)) as (call, _):
        visit(call, 200)
        if every < 1:
            eventually(lambda: stored(server.url) == {"x": (200, 200)})
            visit(call, 20)
    assert recovered(server.url) == {"x": (220, 220) if every < 1 else (200, 200)}


def test_uwsgi_stopped_with_a_request_in_flight(server, tmp_path):
    command = f"{UWSGI} --die-on-term --worker-reload-mercy 1"
    with ThreadPoolExecutor(1) as pool, running(command, tmp_path, server.url, 1000) as (call, _):
        visit(call, 100)
        pool.submit(call, "/slow")
        eventually((tmp_path / "in flight").exists)
    assert recovered(server.url) == {"x": (101, 101)}


def test_gevent_alone_stopped_by_sigterm(server, tmp_path):
    pytest.importorskip("gevent")
    (tmp_path / "main.py").write_text(
        "from gevent import monkey; monkey.patch_all()\n"
        "import socket, sys, application, gevent.pywsgi\n"
        "listener = socket.socket(fileno=int(sys.argv[1]))\n"
        "gevent.pywsgi.WSGIServer(listener, application.wsgi, log=None).serve_forever()"
    )
    with running("python main.py {fd}", tmp_path, server.url) as (call, process):
        visit(call, 100)
    assert process.returncode == -signal.SIGTERM
    assert recovered(server.url) == {"x": (100, 100)}


def test_a_locked_file_stalls_no_greenlet(tmp_path):
    store, command = tmp_path / "db", f"{GUNICORN} -k gevent -w 1"
    with running(command, tmp_path, store, 0.01, HOME=str(tmp_path)) as (call, _):
        call()
        with closing(sqlite3.connect(store, timeout=60)) as db:
            db.execute("BEGIN EXCLUSIVE")
            for _ in range(30):  # were each to wait for a sync, the test would time out
                time.sleep(0.01)
                assert call()
    assert recovered(store) == {"x": (31, 31)}


@pytest.fixture
def tokens(server):
    with Recommender(["x"], store=server.url) as recommender:
        return [recommender.recommend()[0].token for _ in range(20)]


def test_celery(server, redis_servers, tmp_path, tokens):
    celery, broker = pytest.importorskip("celery"), redis_servers().url
    (tmp_path / "tasks.py").write_text(
        f"import application, celery\napp = celery.Celery(broker={broker!r}, backend={broker!r})\n"
        "app.task(name='reward')(application.reward)"
    )
    command = (
        "celery -A tasks worker -c 4 --max-tasks-per-child 5 --without-mingle --without-gossip"
    )
    with running(command, tmp_path, server.url, 1000), celery.Celery(broker=broker) as app:
        for token in tokens:
            app.send_task("reward", [token])
        eventually(lambda: len(done(broker)) == 20)
    assert recovered(server.url) == {"x": (20, 20)}


def done(broker):
    import redis

    with redis.Redis.from_url(broker) as client:
        return client.keys("celery-task-meta-*")


def test_rq(server, redis_servers, tmp_path, tokens):
    rq, broker = pytest.importorskip("rq"), redis_servers()
    queue = rq.Queue(connection=broker.client)
    jobs = [queue.enqueue("application.reward", token) for token in tokens]
    # The exception handler makes the parent import the module, so each job is a fork of it.
    command = f"rq worker --url {broker.url} --exception-handler application.reward"
    with running(command, tmp_path, server.url, 1000) as (_, process):
        eventually(lambda: all(job.is_finished for job in jobs))
        process.kill()  # RQ's own shutdown can wait a minute for its subscription
    assert recovered(server.url) == {"x": (20, 20)}


def test_the_example_service(tmp_path, request):
    for package in "fastapi", "prometheus_client", "uvicorn_worker":
        pytest.importorskip(package)
    command = f"{GUNICORN} -k uvicorn_worker.UvicornWorker".replace(
        "application:wsgi", "service:app"
    )
    folder, store = request.path.parents[2] / "examples", tmp_path / "db"

    def click():
        token = call("/recommend?k=3")[0]["token"]
        return [call("/click", {"token": token})["accepted"] for _ in range(2)][0]  # noqa: RUF015

    with running(command, folder, store, HOME=str(tmp_path)) as (call, _):
        visit(click, 200)
        assert call("/click", {"token": "forged"}) == {"accepted": False}
        assert len(call("/stats")) == 20
        assert call("/health")["error"] is None
        assert 'klucb_rewards_total{outcome="repeated"' in call("/metrics")
    assert [sum(column) for column in zip(*recovered(store).values(), strict=True)] == [350, 200]
