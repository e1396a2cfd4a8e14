"""The package as a whole: its layers, its import, and its instruction sets."""

import graphlib
import inspect
import os
import re
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import klucb
from klucb.kernels import dispatch

SOURCE = Path(__file__).parents[1] / "src" / "klucb"

LAYERS = [
    "_version _memory _hash_table formulas",
    "kernels _input _core families empirical inference kullback cython_api _numba",
    "arms",
    "policies",
    "simulation serving",
    "cli __main__ __init__",
]
LAYER = {part: layer for layer, parts in enumerate(LAYERS) for part in parts.split()}
COMPILED = ".pyx", ".pxd", ".pxi"
IMPORT = r"^ *from klucb\.?([\w.]*) c?import (\([^)]*\)|.*)"


def imports():
    """The modules that each module imports or cimports."""
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", *COMPILED)]
    names = {path: ".".join(path.relative_to(SOURCE).with_suffix("").parts) for path in files}
    graph = {name: set() for name in names.values()}
    for path, name in names.items():
        for module, members in re.findall(IMPORT, path.read_text("utf-8"), re.MULTILINE):
            for member in re.findall(r"\w+", re.sub(r" as \w+", "", members)):
                guesses = f"{module}.{member}".lstrip("."), module, f"{module}.__init__".lstrip(".")
                graph[name].add(next(guess for guess in guesses if guess in graph))
    return graph


def test_imports_never_run_upward_or_in_a_circle():
    graph = imports()
    assert "kernels.dispatch" in graph["_core"]
    for module, targets in graph.items():
        part = module.split(".")[0]
        for other in {target.split(".")[0] for target in targets} - {part}:
            assert LAYER[other] <= LAYER[part], f"{module} imports {other}"
            assert {part, other} != {"simulation", "serving"}
    graphlib.TopologicalSorter(graph).prepare()


def test_the_users_of_a_policy_reach_it_only_as_the_manual_says():
    """docs/architecture.md: compiled code sees `agent.pxd`, and serving also supplies columns."""
    cimported = {"simulation": set(), "serving": set()}
    for part, found in cimported.items():
        paths = [path for path in (SOURCE / part).rglob("*") if path.suffix in COMPILED]
        text = "".join(path.read_text("utf-8") for path in paths)
        for module, members in re.findall(IMPORT.replace("c?", "c"), text, re.MULTILINE):
            if module.startswith("arms"):
                found |= {f"{module}.{member}" for member in re.findall(r"\w+", members)}
            elif module.startswith("policies"):
                found.add(module)
    assert cimported["simulation"] == {"policies.agent"}
    columns = {f"arms.native.{name}" for name in ("Columns", "Row", "NO_ROW", "Model")}
    assert cimported["serving"] == {"policies.agent", *columns}


def test_a_name_stands_for_one_type():
    """A type may be declared in a .pxd, and defined in the file that compiles with it."""
    definition = r"^(?:cdef |ctypedef )?(?:packed )?(?:class|struct|enum) (\w+)"
    homes = defaultdict(set)
    for path in SOURCE.rglob("*"):
        if path.suffix in (".py", *COMPILED):
            for name in re.findall(definition, path.read_text("utf-8"), re.MULTILINE):
                homes[name].add(path)
    assert len(homes) > 100
    for name, paths in homes.items():
        declared = [path for path in paths if path.suffix == ".pxd"]
        defined = [path for path in paths if path.suffix != ".pxd"]
        assert len(declared) <= 1 and len(defined) <= 1, name
        if declared and defined:
            assert re.search(rf"^cdef class {name}\b", declared[0].read_text("utf-8"), re.M), name
            assert defined[0].is_relative_to(declared[0].parent), name


def test_a_changed_declaration_leaves_no_generated_code_behind(tmp_path, monkeypatch):
    pytest.importorskip("Cython"), pytest.importorskip("setuptools")
    folder_for_c = runpy.run_path(str(SOURCE.parents[1] / "setup.py"))["folder_for_c"]
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("setup.py").touch()
    Path("src/a.pxd").write_text("cdef int a")
    Path(first := folder_for_c()).mkdir(parents=True)
    assert folder_for_c() == first and Path(first).exists()
    Path("src/a.pxd").write_text("cdef int b")
    assert folder_for_c() != first and not Path(first).exists()


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_import_is_quiet():
    code = """
import sys, threading, numpy as np
tiny, errors, gil = np.float64(5e-324), np.geterr(), getattr(sys, "_is_gil_enabled", bool)
had_gil = gil()
import klucb
assert not {"matplotlib", "tqdm", "redis", "scipy", "pandas", "sqlite3"} & set(sys.modules)
assert [name for name in sys.modules if ".kernels.avx" in name] == []
from klucb import *
assert threading.active_count() == 1 and np.geterr() == errors and gil() == had_gil
assert (tiny + tiny).view(np.int64) == 2 and 1 + float(2**-54) == 1 and 1 - float(2**-55) == 1
"""
    assert python(code, KLUCB_SIMD="baseline").stderr == ""


FINGERPRINT = """
import hashlib, numpy as np, klucb
from klucb import *
rng, digest = np.random.default_rng(0), hashlib.sha256()
x, y = np.ldexp(rng.random((2, 5003)), -(rng.integers(-30, 33, (2, 5003)).clip(0) ** 2))
x[::7], y[::11], x[::13] = 0, 1, 1 - x[::13]
for family in [Bernoulli(), Binomial(trials=3), Poisson(), Gamma(shape=2), NegativeBinomial(r=2),
               Gaussian(variance=2), Bounded()]:
    if family != Bounded():
        for method in family.kl, family.upper, family.lower:
            values = method(x, y)
            assert values.tolist() == list(map(method, x, y))
            digest.update(values)
    for kind in KLUCB, IMED, MED, NPTS if family == Bounded() else Thompson:
        policy = kind(41, family, rng=1)
        policy.update_many(np.arange(5003) % 41, x)
        digest.update(policy.select_many(300))
for name in "klBern klPoisson klExp klNegBin klucbBern klucbGauss".split():
    digest.update(getattr(kullback, name)(x, y))
many = Empirical(np.outer(x, y[:110]).ravel())  # enough for four threads
for sample in Empirical(x), Empirical(x[:99], y[:99]), Empirical(x, y), many:
    digest.update(np.array([sample.kinf(y[:50]), sample.upper(y[:50]), sample.lower(y[:50])]))
for n in 9, 300, 5003:
    digest.update(np.array(evaluate(x[:n], 0.5, rng.random(n))))
print(klucb.SIMD, digest.hexdigest())
"""


@pytest.mark.parametrize("simd", dispatch.AVAILABLE)
def test_every_instruction_set_gives_the_same_bits(simd):
    default, forced = python(FINGERPRINT, KLUCB_SIMD=""), python(FINGERPRINT, KLUCB_SIMD=simd)
    assert forced.stderr == ""
    chosen, digest = default.stdout.split()
    assert chosen == dispatch.AVAILABLE[-1]
    assert forced.stdout.split() == [simd, digest]


def test_any_number_of_threads_gives_the_same_bits():
    (printed,) = {python(FINGERPRINT, KLUCB_THREADS=threads).stdout for threads in "138"}
    assert len(printed.split()) == 2


@pytest.mark.parametrize("variable", ["KLUCB_SIMD", "KLUCB_THREADS"])
def test_a_bad_setting_is_named(variable):
    assert f"{variable} must be" in python("import klucb", **{variable: "-3"}).stderr


def test_every_public_name_has_a_docstring():
    things = [getattr(klucb, name) for name in klucb.__all__]
    things += [getattr(klucb.kullback, name) for name in klucb.kullback.__all__]
    for thing in filter(callable, things):
        assert thing.__doc__, thing
        for name in dir(thing) if inspect.isclass(thing) else ():
            if not name.startswith("_"):
                described = getattr(thing, name).__doc__ or re.search(rf"\b{name}\b", thing.__doc__)
                assert described, (thing, name)
