"""Every example in the docstrings, the manual and examples/ runs."""

import doctest
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import klucb
from klucb import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.fixture
def names():
    """A page's variables. What it leaves open is closed, so that no thread syncs in later tests."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    names = {"__name__": "__main__"}
    yield names
    pyplot.close("all")
    for thing in names.values():
        if isinstance(thing, klucb.Recommender | klucb.Experiment):
            thing.close()


def run_doctest(text, names):
    test = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
    assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
    names.update(test.globs)


def test_docstrings():
    things = [getattr(klucb, name) for name in klucb.__all__] + [klucb.kullback.klucb]
    examples = [thing.__doc__ for thing in things if ">>>" in thing.__doc__]
    assert len(examples) > 10
    for text in examples:
        run_doctest(
            text, {name: getattr(klucb, name) for name in klucb.__all__} | vars(klucb.kullback)
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual(page, names):
    pytest.importorskip("pandas")
    if page.name == "compiled.md":
        pytest.importorskip("numba")
    text = page.read_text("utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "pycon":
            run_doctest(code, names)
        for command in re.findall(r"^klucb (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert cli.main(shlex.split(command)) == 0
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize(
    ("script", "arguments", "name"),
    [
        ("ten_arms.py", ["figure.png", "300", "4"], "KL-UCB+"),
        ("long_runs.py", ["figure.png", "300", "4"], "IMED"),
        ("own_policy.py", ["300", "4"], "Eps"),
    ],
)
def test_example(script, arguments, name, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(ROOT / "examples" / script, run_name="__main__")
    assert name in capsys.readouterr().out
