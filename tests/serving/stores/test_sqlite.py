"""What is particular to a SQLite file."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from servers import manual, recipe
from traffic import stored

from klucb.serving.stores import locate, sqlite

GROUP, ALICE, BOB = 54320, 54321, 54322

as_root = pytest.mark.skipif(
    sys.platform != "linux" or os.getuid() != 0, reason="it runs workers as other users"
)
forks = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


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


def test_a_path_through_a_file_is_no_outage(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(ValueError, match="cannot use the store"):
        manual(store=tmp_path / "notes" / "store.db", secret="s")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ConnectionError, match="its folder does not exist"):
        manual(store=tmp_path / "typo" / "store.db")


def test_a_database_in_utf_16(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.executescript("PRAGMA encoding = 'UTF-16'; CREATE TABLE orders (id)")
    with manual(["é"], store=tmp_path / "db") as recommender:
        recommender.recommend()
    assert stored(tmp_path / "db") == {"é": (1, 0)}


@pytest.fixture
def folder():
    """One that other users can reach, unlike pytest's."""
    path = Path(tempfile.mkdtemp(prefix="klucb-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


def start_as(user, job):
    """Gives a function that waits for the job, and gives the repr of what it raised, or ""."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setgroups([GROUP])
            os.setgid(user)
            os.setuid(user)
            job()
        except BaseException as error:
            os.write(writing, repr(error).encode())
        finally:
            os._exit(0)
    os.close(writing)

    def wait():
        os.waitpid(child, 0)
        with open(reading) as pipe:
            return pipe.read()

    return wait


@as_root
@forks
@pytest.mark.parametrize(
    ("of_folder", "of_file", "cause"),
    [
        (0o755, 0o666, "may not write"),
        (0o777, 0o644, "may not write .*db"),
        (0o777, 0o600, "may not write .*db"),
        (0o700, 0o666, "Permission denied"),
    ],
)
def test_a_missing_permission_is_no_outage(folder, of_folder, of_file, cause):
    manual(["x"], store=folder / "db").close()
    (folder / "db").chmod(of_file)
    folder.chmod(of_folder)
    store = locate(folder / "db")[1]
    error = start_as(ALICE, lambda: store().swap("new", None, "header"))()
    assert re.match(f"ValueError.*{cause}", error)


@as_root
@forks
def test_the_manuals_recipe_for_several_users(folder):
    commands = recipe("install -d").replace("/var/lib/shop", str(folder / "shop"))
    subprocess.run(commands.replace("workers", str(GROUP)), shell=True, check=True)
    place = folder / "shop" / "store.db"

    def work():
        with manual(["x"], store=place) as recommender:
            for _ in range(100):
                recommender.recommend()
                recommender.sync()

    manual(store=folder / "first.db").close()  # other users may be unable to import modules
    assert [wait() for wait in [start_as(user, work) for user in (ALICE, BOB)]] == ["", ""]
    assert stored(place) == {"x": (200, 0)}


@as_root
@forks
def test_without_a_setgid_folder_the_error_names_the_file(folder, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    (folder / "db").touch()
    for path, mode in (folder, 0o770), (folder / "db", 0o660):
        os.chown(path, 0, GROUP)
        path.chmod(mode)
    store, left_open = locate(folder / "db")[1], []

    def write():
        left_open.append(store())
        left_open[-1].swap("shop", None, "header")

    assert start_as(ALICE, write)() == ""
    assert re.match("ValueError.*may not write .*db-wal", start_as(BOB, write)())
