"""A family gets a mixture only if its variance is one that has a conjugate prior."""

import importlib
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import klucb

SOURCE = """
# cython: freethreading_compatible=True
from klucb.formulas.family cimport Traits
from klucb.inference.mixtures cimport kind_of

def kind(constant, linear, quadratic):
    cdef Traits traits = Traits(0, 1, constant, linear, quadratic, False)
    return kind_of(&traits)
"""


def test_an_unknown_variance_is_refused(tmp_path, monkeypatch):
    pytest.importorskip("Cython"), pytest.importorskip("setuptools")
    (tmp_path / "variances.pyx").write_text(SOURCE)
    root = Path(klucb.__file__).parents[1]
    build = f"import sys; sys.path.append({str(root)!r}); import Cython.Build.Cythonize as c"
    monkeypatch.setenv("CFLAGS", f"-O0 -I{np.get_include()} -I{root / 'klucb' / 'kernels'}")
    command = [sys.executable, "-c", f"{build}; c.main(['-i', '-3', 'variances.pyx'])"]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    kind = importlib.import_module("variances").kind

    known = [(0, 1, -0.5), (0, 1, 0.5), (2, 0, 0), (0, 1, 0), (0, 0, 0.5)]
    assert [kind(*variance) for variance in known] == list(range(5))
    # The hyperbolic secant's; a scaled Poisson's; and two ways to say "not a quadratic".
    for variance in (1, 0, 1), (0, 2, 0), (0, 0, 0), (0, 0, math.nan), (0, 1, math.nan):
        with pytest.raises(NotImplementedError, match="no conjugate mixture"):
            kind(*variance)
