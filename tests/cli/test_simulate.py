import csv
import io
import json
import math
import subprocess
import sys

import numpy as np
import pytest

import klucb
from klucb import cli
from klucb.cli.simulate import FAMILIES, POLICIES, make_policy


def run(line):
    try:
        return cli.main(line.split())
    except SystemExit as stop:
        return stop.code


def test_it_gives_what_the_library_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    policies = " ".join(POLICIES)
    line = f"simulate --means 0.1 0.5 --policy {policies} --horizon 1e3 --runs 5 --seed 4"
    assert run(f"{line} --save r.npz") == 0
    result = klucb.Result.load("r.npz")
    expected = klucb.simulate(klucb.Bandit([0.1, 0.5]), klucb.IMED(), 1000, 5, rng=4)
    assert list(result.regret) == list(POLICIES)
    assert np.array_equal(result.regret["imed"], expected.regret["IMED"])
    assert capsys.readouterr().out == f"{result}\n"


def test_plot(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    assert run("simulate --means 0.1 0.5 --horizon 50 --plot regret.png") == 0
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")
    assert run("simulate --means 0.1 0.5 --plot regret.doc") == 2
    assert "regret.doc" in capsys.readouterr().err


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, capsys):
    parameter = FAMILIES[family][1]
    option = f"--{parameter} 2" if parameter else ""
    assert run(f"simulate --means 0.2 0.9 --family {family} {option} --horizon 99 --runs 2") == 0
    assert "klucb " in capsys.readouterr().out


def test_no_family_is_missing():
    assert {kind for kind, _ in FAMILIES.values()} == set(klucb.Parametric.__subclasses__())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command"),
        ("simulate", "--means"),
        ("simulate --means 0.1 1.5", "1.5"),
        ("simulate --means 0,1", "0,1"),
        ("simulate --means 1 --policy ucb", "ucb"),
        ("simulate --means 1 --family gamma", "--shape"),
        ("simulate --means 1 --variance 2", "gaussian"),
        ("simulate --means 1 --family poisson --policy npts", "upper bound"),
        ("simulate --means 1 --family poisson --policy ucb1", "ucb1: it needs"),
        ("simulate --means 1 0 1 --starts 0 5", "3 means"),
        ("simulate --means 1 0 --slots 1 --family poisson", "bernoulli"),
        ("simulate --means 1 0 --slots 3", "slots"),
        ("simulate --means 1 0 --until 95", "until"),
        ("simulate --means 1 --horizon 0", "horizon"),
        ("simulate --means 1 --runs 2.5", "--runs"),
        ("simulate --means 1 --seed -1", "seed"),
        ("simulate --means 1 --save no/such/folder.npz", "folder"),
    ],
)
def test_a_mistake_gets_one_line(line, cause, capsys):
    assert run(line) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("klucb: error: ")
    assert cause in message


def test_as_a_module():
    command = [sys.executable, "-m", "klucb", "simulate", "--help"]
    assert b"examples:" in subprocess.check_output(command)


def test_options_add_up_and_negative_means_are_numbers(capsys):
    line = "simulate --means -1e-3 -.5 --means 0.5 --family gaussian --variance 1 --horizon 9"
    assert run(f"{line} --policy klucb --policy imed med") == 0
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split()[0] for row in rows] == ["klucb", "imed", "med"]


@pytest.mark.parametrize(
    ("form", "read"), [("csv", lambda file: list(csv.DictReader(file))), ("json", json.load)]
)
def test_csv_and_json(form, read, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    line = "simulate --means 0.1 0.5 --horizon 99 --runs 2 --seed 1 --times 10 --delay 3"
    assert run(f"{line} --save r.{form} --format {form}") == 0
    regret = klucb.simulate(
        klucb.Bandit([0.1, 0.5]), klucb.KLUCB(), 99, 2, rng=1, times=[10], delay=3
    ).regret["KLUCB"]
    (summary,) = read(io.StringIO(capsys.readouterr().out))
    assert (summary["policy"], float(summary["mean"])) == ("klucb", regret[:, -1].mean())
    with open(f"r.{form}") as file:
        rows = [(int(row["run"]), int(row["round"]), float(row["regret"])) for row in read(file)]
    assert rows == [(r, t, regret[r, at]) for r in (0, 1) for at, t in enumerate([10, 99])]


@pytest.mark.parametrize(
    ("options", "bandit"),
    [
        ("--starts 0 40", klucb.Bandit.piecewise([0, 40], [[0.6, 0.4], [0.1, 0.5]])),
        ("--slots 2", klucb.Bandit.cascade([0.6, 0.4, 0.1, 0.5], 2)),
    ],
)
def test_other_bandits(options, bandit, capsys):
    assert run(f"simulate --means 0.6 0.4 --means 0.1 0.5 {options} --horizon 99 --seed 1") == 0
    expected = klucb.simulate(bandit, {"klucb": klucb.KLUCB()}, 99, rng=1)
    assert capsys.readouterr().out == f"{expected}\n"


@pytest.mark.parametrize(
    ("name", "bonus"),
    [("ucb1", math.sqrt(2 * math.log(41) / 10)), ("moss", math.sqrt(math.log(1000 / 20) / 10))],
)
def test_the_classics_are_their_papers(name, bonus):
    policy = make_policy(name, klucb.Bernoulli(), 1000)
    policy.add_arm(), policy.add_arm()
    policy.update_many([0, 1], [0.3, 0.5], [10, 30])
    assert policy.indices()[0] == pytest.approx(0.3 + bonus)


@pytest.mark.parametrize(
    ("option", "name", "policy", "until"),
    [
        ("--window 20", "klucb", klucb.KLUCB(forget=klucb.Window(20)), None),
        ("--discount 0.9", "klucb", klucb.KLUCB(forget=klucb.Discount(0.9)), None),
        ("--restart", "klucb", klucb.KLUCB(forget=klucb.Restart()), None),
        ("--until 0.9", "toptwo", klucb.TopTwo(), 0.9),
    ],
)
def test_forgetting_and_stopping(option, name, policy, until, capsys):
    assert run(f"simulate --means 0.7 0.3 {option} --horizon 300 --runs 9 --seed 1") == 0
    expected = klucb.simulate(klucb.Bandit([0.7, 0.3]), {name: policy}, 300, 9, rng=1, until=until)
    assert capsys.readouterr().out == f"{expected}\n"


def test_slates_and_a_tolerance(tmp_path):
    start = f"simulate --means 0.5 0.5 0.1 --runs 2 --horizon 99 --save {tmp_path / 'r.npz'}"
    assert run(f"{start} --position-weights 1 0.5") == 0
    expected = klucb.Bandit.slates([0.5, 0.5, 0.1], [1, 0.5])
    assert klucb.Result.load(tmp_path / "r.npz").bandit == repr(expected)
    assert run(f"{start} --until 0.9 --tolerance 0.2") == 0
    assert klucb.Result.load(tmp_path / "r.npz").tolerance == 0.2
