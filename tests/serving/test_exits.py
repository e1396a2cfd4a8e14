"""klucb leaves its host alone, and however the process ends, it loses nothing."""

import signal
import subprocess
import sys

import pytest
from traffic import PATIENT, recovered, stored

from klucb import KLUCB

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these tests send signals")

START = """
import os, signal, sys, threading, time
from klucb import KLUCB, Recommender

def make(*arguments, **options):
    return Recommender(["x"], *arguments, store=sys.argv[1], **{"sync_interval": 1000} | options)

def click(recommender):
    assert recommender.reward(recommender.recommend(1, ["x"])[0].token)
"""


def run(program, server, *arguments, patient=True):
    command = [sys.executable, "-c", PATIENT * patient + START + program, server.url, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=100)


def test_nothing_is_replaced_and_no_signal_is_handled(server):
    program = """
import ctypes, logging, multiprocessing
def state():
    handler = ctypes.pythonapi.PyOS_getsig
    handler.restype = ctypes.c_void_p
    return (
        [dict(vars(module)) for module in (os, signal, time)],
        [handler(number) for number in range(1, 32)],
        signal.pthread_sigmask(signal.SIG_BLOCK, []), os.umask(0o22), os.getcwd(), dict(os.environ),
        sys.getswitchinterval(), list(logging.root.handlers),
    )
os.umask(0o22)
before, r = state(), make(sync_interval=0.01)
click(r)
r.sync()
assert state() == before
for _ in range(10):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
    child.start()
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM
"""
    assert run(program, server).returncode == 0


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(3)", 3),
        ("os.execv(sys.executable, ['python', '-c', 'exit(3)'])", 3),
        ("os.kill(os.getpid(), 15); time.sleep(60)", -signal.SIGTERM),
        ("os.kill(os.getpid(), 9)", -9),
    ],
)
def test_an_end_that_skips_atexit(server, ending, status):
    assert run(f"r = make(); click(r); {ending}", server).returncode == status
    assert stored(server.url) == {"x": (0, 0)}
    assert recovered(server.url) == recovered(server.url) == {"x": (1, 1)}


def test_a_program_that_waits_for_its_signal_goes_on_serving(server, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # whose threads would take it
    program = """
r = make(sync_interval=0.01)
click(r)
while r.health()["unsent"]:
    time.sleep(0.01)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
signal.sigwait([signal.SIGTERM])
click(r)
"""
    assert run(program, server).returncode == 0
    assert stored(server.url) == {"x": (2, 2)}


@pytest.mark.parametrize("ending", ["", "r.close(); os._exit(0)", "os.fork() or os._exit(0)"])
def test_a_frozen_store_holds_nothing_up(redis_server, ending):
    """The store thaws only after the process has ended, and its socket would wait for ever."""
    program = f"""
import redis
r = Recommender(["x"], store=redis.Redis.from_url(sys.argv[1], socket_timeout=None),
                sync_interval={0.01 if "fork" in ending else 1000})
os.kill(int(sys.argv[2]), signal.SIGSTOP)
r.learn(["x"], [1], [1]) if {"fork" not in ending} else time.sleep(0.02)
{ending}
"""
    try:
        assert (
            run(program, redis_server, str(redis_server.process.pid), patient=False).returncode == 0
        )
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
    assert recovered(redis_server.url) == {"x": (0, 0) if "fork" in ending else (1, 1)}


def test_an_exit_does_not_wait_for_a_stuck_request(server):
    program = """
inside = threading.Event()
r = make(KLUCB(exploration=lambda t, count: stuck and (inside.set(), time.sleep(600)) or 1))
stuck = False
r.learn(["x"], [1], [2])
stuck = True
threading.Thread(target=r.recommend, daemon=True).start()
inside.wait()
"""
    assert run("stuck = False" + program, server, patient=False).returncode == 0
    assert recovered(server.url) == {"x": (2, 1)}


def test_ctrl_c_at_any_moment_of_a_sync(server):
    program = """
import random
r, random = make(), random.Random(0)
def interrupt(*_):
    if armed and armed.pop():  # a signal that another thread has taken can come late
        raise KeyboardInterrupt
armed = []
signal.signal(signal.SIGALRM, interrupt)
interrupted, span = 0, 1e-4  # which settles at about twice a sync's time, however busy the machine
for _ in range(100):
    click(r)
    try:
        armed.append(True)
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, span))
        r.sync()
        armed.clear()
        span /= 1.3
    except KeyboardInterrupt:
        interrupted, span = interrupted + 1, span * 1.3
signal.setitimer(signal.ITIMER_REAL, 0)
r.sync()
print(interrupted, r.stats()["rewards"][0])
"""
    interrupted, rewards = map(float, run(program, server).stdout.split())
    assert interrupted > 0
    assert stored(server.url) == {"x": (100, rewards)} == {"x": (100, 100)}


@pytest.mark.parametrize("busy", ["r.sync()", "r.recommend(0, range(n * 50, n * 50 + 50))"])
def test_close_in_a_signal_handler(server, busy):
    program = f"""
import random
random = random.Random(0)
for name in map(str, range(10)):
    r, clicks = make(name=name, sync_interval=0.002), 0
    signal.signal(signal.SIGALRM, lambda *_: r.close())
    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 0.01))
    try:
        for n in range(10**9):
            click(r)
            clicks += 1
            {busy}
    except ValueError as error:
        assert "closed" in str(error), error
    print(clicks, flush=True)
os._exit(0)
"""
    clicks = list(map(int, run(program, server, patient=False).stdout.split()))
    assert [recovered(server.url, str(name))["x"][1] for name in range(10)] == clicks


def test_close_from_inside_a_request(worker, server):
    recommender = worker(["x"], KLUCB(exploration=lambda t, count: recommender.close() or 1))
    recommender.learn(["x"], [1], [2])
    with pytest.raises(ValueError, match="closed"):
        recommender.recommend()
    recommender.close()
    assert stored(server.url) == {"x": (2, 1)}


def test_a_fork_that_python_is_not_told_of(server):
    program = """
import ctypes
r = make(sync_interval=None)
click(r)
for _ in range(3):
    if ctypes.PyDLL(None).fork() == 0:
        click(r)
        os._exit(0)
    os.wait()
"""
    assert run(program, server).returncode == 0
    assert stored(server.url) == {"x": (4, 4)}


@pytest.mark.skipif(sys.platform != "linux", reason="it calls the kernel")
def test_processes_that_resume_from_one_memory_image(server):
    """A bare system call copies the process, and runs none of the library's hooks."""
    program = """
import ctypes, platform
threads = set(os.listdir("/proc/self/task"))
r = make(sync_interval=None)
click(r)
r.sync()
while set(os.listdir("/proc/self/task")) - threads:  # one that is ending may hold a lock
    time.sleep(0.001)
clone = {"x86_64": 56, "aarch64": 220}[platform.machine()]
for _ in range(3):
    if ctypes.PyDLL(None).syscall(clone, signal.SIGCHLD, 0, 0, 0, 0) == 0:
        for _ in range(10):
            click(r)
        r.close()
        os._exit(0)
    os.wait()
os._exit(0)
"""
    assert run(program, server).returncode == 0
    assert stored(server.url) == {"x": (31, 31)}


def test_a_child_that_lives_on_does_not_hold_its_parents_journal(server):
    program = """
r = make()
click(r)
hear, tell = os.pipe()
if child := os.fork():
    os.read(hear, 1)
    print(child, flush=True)
    os._exit(0)
os.close(1)
os.write(tell, b".")
time.sleep(60)
"""
    child = int(run(program, server).stdout)
    try:
        assert recovered(server.url) == {"x": (1, 1)}
    finally:
        subprocess.run(["kill", "-9", str(child)])


def test_a_deleted_name_does_not_stop_the_others_last_flush(server):
    program = """
from klucb import Store
names = [make(name=name) for name in "abcdef"]
for r in names: click(r)
Store(sys.argv[1]).delete("c")
"""
    assert run(program, server).returncode == 0
    assert all(stored(server.url, name) == {"x": (1, 1)} for name in "abdef")


def test_a_parent_that_only_forks_gives_its_children_fresh_data(server):
    program = """
r = make(sync_interval=0.01)
with make() as other: other.remove_items(["x"])
time.sleep(0.02)
if os.fork() == 0:
    os._exit(len(r.recommend()))
sys.exit(os.wait()[1] > 0)
"""
    assert run(program, server).returncode == 0
