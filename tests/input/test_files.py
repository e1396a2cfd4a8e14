"""Saved policies and results."""

import io
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import klucb
from klucb import IMED, KLUCB, NPTS, Bandit, Policy, Result, simulate
from klucb._input import files

DATA = Path(__file__).parents[1] / "data"


def saved(thing):
    file = io.BytesIO()
    thing.save(file)
    return file.getvalue()


@pytest.fixture(params=[Policy, Result])
def kind(request):
    return request.param


@pytest.fixture
def data(kind):
    return saved(NPTS(2) if kind is Policy else simulate(Bandit([0.5]), KLUCB(), 3, 1))


def test_files_of_version_1_still_open():
    policy = Policy.load(DATA / "policy-1.npz")
    assert repr(policy) == (
        "KLUCB(n_arms=3, family=Bounded(low=1.0, high=5.0), exploration='plus', loglog=1.0)"
    )
    assert policy.counts.tolist() == [1000, 2.5, 0]
    sample = klucb.Empirical(np.linspace(1, 5, 1000), family=policy.family)
    level = np.log(1003.5 / 1000) / 1000
    assert policy.indices()[0] == pytest.approx(sample.upper(level), abs=1e-12)
    assert policy.means[:2] == pytest.approx([3, 4])

    result = Result.load(DATA / "result-1.npz")
    assert (result.seed, result.version, result.times[-1]) == (11, "0.1.0", 20)
    assert result.policies == {"KLUCB": "KLUCB(n_arms=2, family=Bernoulli())"}
    np.testing.assert_allclose(result.regret["KLUCB"][:, -1], 0.5 * result.pulls["KLUCB"][:, 0])

    family, sample, policy = pickle.loads((DATA / "objects-1.pickle").read_bytes())
    assert (family, sample.mean, policy.counts.tolist()) == (klucb.Gamma(shape=2), 0.5, [0, 3])


def test_a_result_comes_back_whole(tmp_path):
    result = simulate(Bandit([1, 0.5]), {"a/../b": KLUCB(), 0.5: IMED()}, 50, 3, batch=2)
    result.save(tmp_path / "no suffix")
    np.testing.assert_equal(vars(Result.load(str(tmp_path / "no suffix"))), vars(result))
    with np.load(tmp_path / "no suffix", allow_pickle=False) as archive:
        assert archive["regret"].shape == (2, 3, len(result.times))


def test_every_cut_and_every_changed_byte_is_noticed(kind, data):
    for at in range(len(data)):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]:
            with pytest.raises(ValueError, match="damaged"):
                kind.load(io.BytesIO(damaged))


def rewritten(data, kind, header=(), **arrays):
    name, file = f"klucb {kind.__name__.lower()}", io.BytesIO()
    with files.reading(io.BytesIO(data), name) as (old_header, old_arrays):
        files.write(file, name, old_header | dict(header), old_arrays | arrays)
    return io.BytesIO(file.getvalue())


def test_a_newer_version_is_refused(kind, data):
    with pytest.raises(ValueError, match=r"version is 99.* newer klucb"):
        kind.load(rewritten(data, kind, {"version": 99}))


@pytest.mark.parametrize(
    "change",
    [
        {"counts": np.array([1.0, np.nan])},
        {"counts": np.ones(3)},
        {"counts": np.ones(2), "means": np.array([0.5, 7])},
        {"samples": np.zeros(3)},
        {"samples": np.full(18, 1e9)},
        {"header": {"policy": "Other"}},
        {"header": {"stream": [-1, 0]}},
        {"header": {"family": {"name": "Poisson"}}},
    ],
)
def test_nonsense_with_a_good_checksum_is_refused(change):
    with pytest.raises(ValueError, match="cannot read"):
        Policy.load(rewritten(saved(NPTS(2)), Policy, **change))


def test_the_wrong_kind_of_file():
    data = saved(KLUCB(2))
    with pytest.raises(ValueError, match="holds a klucb policy"):
        Result.load(io.BytesIO(data))
    with pytest.raises(ValueError, match="KLUCB, not IMED"):
        IMED.load(io.BytesIO(data))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "policy.npz"
    KLUCB(2).save(path)
    with pytest.raises(ValueError, match="callable"):
        KLUCB(3, exploration=max).save(path)
    with pytest.raises(FileNotFoundError, match=r"absent.policy\.npz|absent..policy\.npz"):
        KLUCB(3).save(tmp_path / "absent" / "policy.npz")
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        KLUCB(3).save(path)
    assert Policy.load(path).n_arms == 2
    assert list(tmp_path.iterdir()) == [path]


SAVER = """
import sys, klucb
policy = klucb.KLUCB(100_000)
while True:
    policy.update_many(range(100_000), [1] * 100_000)
    policy.save(sys.argv[1])
    print(flush=True)
"""


@pytest.mark.parametrize("delay", [0, 0.004, 0.009, 0.013])
def test_a_process_killed_while_saving_leaves_a_whole_file(tmp_path, delay):
    path = tmp_path / "policy.npz"
    with subprocess.Popen([sys.executable, "-c", SAVER, path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(delay)
        process.kill()
    assert len(set(Policy.load(path).counts)) == 1


class Trickle(io.RawIOBase):
    """An unbuffered file that takes 100 bytes at a time, until it is full."""

    def __init__(self, room):
        self.data, self.room = b"", room

    def write(self, data):
        part = bytes(data[: min(100, self.room - len(self.data))])
        self.data += part
        return len(part) or None


def test_a_short_write_is_continued_or_reported():
    KLUCB(7).save(file := Trickle(10**6))
    assert Policy.load(io.BytesIO(file.data)).n_arms == 7
    with pytest.raises(BlockingIOError, match="took 250 of"):
        KLUCB(7).save(Trickle(250))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.timeout(20)
def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(KLUCB(7).save, path)
        assert Policy.load(path).n_arms == 7
        saving.result()
    assert path.is_fifo()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root gives files away")
@pytest.mark.parametrize("may_chown", [True, False])
def test_a_file_keeps_its_owner_and_mode(tmp_path, monkeypatch, may_chown):
    KLUCB(1000).save(path := tmp_path / "policy")
    os.chown(path, 1234, 4321)
    path.chmod(0o660)
    if not may_chown:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    KLUCB(3).save(path)
    found = path.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 4321, 0o660)
    assert Policy.load(path).n_arms == 3
    assert list(tmp_path.iterdir()) == [path]


def test_damage_under_a_good_checksum_is_a_value_error():
    data, refused = saved(KLUCB(2)), 0
    for at in range(0, len(data) - files.DIGEST_SIZE, 2):
        damaged = bytearray(data)
        damaged[at] ^= 0x01 if at % 4 else 0x61
        damaged[-files.DIGEST_SIZE :] = files._digest(memoryview(damaged))
        try:
            assert Policy.load(io.BytesIO(damaged)).n_arms == 2
        except ValueError:
            refused += 1
    assert refused > len(data) / 4
    with pytest.raises(ValueError, match="cannot read"):
        Policy.load(io.BytesIO(files._digest(memoryview(b""))))
