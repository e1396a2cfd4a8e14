"""Every example of KullbackLeibler.jl's function reference, and its two corrected formulas."""

import inspect
import math
import sys

import numpy as np
import oracles
import pytest
from scipy import integrate, stats

import klucb
from klucb import kullback as k

INF = math.inf
PAIRS = [(0.5, 0.5), (0.1, 0.9), (0.9, 0.1), (0.4, 0.5), (0.01, 0.99), (0, 1)]
POSITIVE = [(3, 3), (3, 6), (1, 2), (2, 1), (4, 2), (6, 8)]
NEGATIVE = [(-3, 2), (3, -2), (-3, -2)]
LEVELS = [(0.1, 0.2), (0.5, 0.2), (0.9, 0.2), (0.1, 0.4), (0.1, 0.9), (0.5, 0.4), (0.5, 0.9)]
LEVELS += [(0.9, 0.4), (0.9, 0.9)]
EXP = [0, 0.193147, 0.193147, 0.306852, 0.306852, 0.037682, INF, INF, INF]
UCB_EXP = [0.202741, 1.013706, 1.824671, 0.285792, 0.559088, 1.428962, 2.795442, 2.572132, 5.031795]

# The reference cuts its values off, and its indices come from a bisection to 1e-6.
REFERENCE = [
    (k.klBern, (), PAIRS, [0, 1.757779, 1.757779, 0.020135, 4.503217, 34.539575]),
    (k.klBin, (10,), PAIRS, [0, 17.57779, 17.57779, 0.20135, 45.03217, 345.39575]),
    (
        *(k.klPoisson, (), [(3, 3), (2, 1), (1, 2), (3, 6), (6, 8), (1, 0), (0, 0)]),
        [0, 0.386294, 0.306852, 0.920558, 0.273907, 33.538776, 0],
    ),
    (k.klExp, (), POSITIVE + NEGATIVE, EXP),
    (k.klGamma, (), POSITIVE + NEGATIVE, EXP),
    (k.klGauss, (), [*POSITIVE, *NEGATIVE, (3, 2)], [0, 18, 2, 2, 8, 8, 50, 50, 2, 2]),
    (k.klGauss, (10,), POSITIVE, [0, 0.45, 0.05, 0.05, 0.2, 0.2]),
    (
        *(k.klucbBern, (), LEVELS),
        [0.378391, 0.787088, 0.994489, 0.519475, 0.734714, 0.871035, 0.956809, 0.999285, 0.999995],
    ),
    (
        *(k.klucbGauss, (), LEVELS),
        [0.416227, 0.816227, 1.216227, 0.547213, 0.770820, 0.947213, 1.170820, 1.347213, 1.570820],
    ),
    (
        *(k.klucbPoisson, (), LEVELS),
        [0.450523, 1.089376, 1.640112, 0.693684, 1.252796, 1.422933, 2.122985, 2.033691, 2.831573],
    ),
    (k.klucbExp, (), LEVELS, UCB_EXP),
    (k.klucbGamma, (), LEVELS, UCB_EXP),
]


@pytest.mark.parametrize(("function", "extra", "arguments", "expected"), REFERENCE)
def test_the_reference(function, extra, arguments, expected):
    scalars = [function(*pair, *extra) for pair in arguments]
    assert scalars == pytest.approx(expected, abs=1e-5 if function is k.klBin else 1.5e-6)
    assert function(*np.transpose(arguments), *extra).tolist() == scalars


@pytest.mark.parametrize("r", [1, 2, 4])
@pytest.mark.parametrize(("x", "y"), PAIRS[:5])
def test_the_corrected_negative_binomial(x, y, r):
    p, q, n = stats.nbinom(r, r / (r + x)), stats.nbinom(r, r / (r + y)), np.arange(200)
    assert k.klNegBin(x, y, r=r) == pytest.approx(p.pmf(n) @ (p.logpmf(n) - q.logpmf(n)), 1e-11)


@pytest.mark.parametrize(("vx", "vy"), [(0.25, 0.5), (0.25, 1.0), (0.5, 0.25)])
@pytest.mark.parametrize(("x", "y"), [(0, 0), (0, 1), (1, 0)])
def test_the_corrected_gaussian(x, y, vx, vy):
    p, q = stats.norm(x, vx**0.5), stats.norm(y, vy**0.5)
    expected, _ = integrate.quad(lambda v: p.pdf(v) * (p.logpdf(v) - q.logpdf(v)), -9, 9)
    assert k.klGauss(x, y, sig2x=vx, sig2y=vy) == pytest.approx(expected, 1e-10)


def test_the_corrected_values():
    values = [k.klNegBin(0.1, 0.9), k.klNegBin(0.9, 0.1), k.klNegBin(0.4, 0.5)]
    values += [k.klNegBin(0.1, 0.9, 4), k.klGauss(0, 0, 0.25, 0.5), k.klGauss(0, 1, 0.5, 0.25)]
    expected = [0.381475619271, 0.939069077503, 0.007332599556, 0.511095291032, 0.096573590280]
    assert values == pytest.approx([*expected, 2.153426409720], abs=1e-12)


@pytest.mark.parametrize(
    ("precision", "steps", "digits"),
    [(1e-3, 10, "0.9941"), (1e-6, 10, "0.994482"), (1e-3, 50, "0.9941"), (1e-6, 100, "0.994489")],
)
def test_bisection_follows_the_reference(precision, steps, digits):
    top = min(1.0, k.klucbGauss(0.9, 0.2, sig2x=0.25))
    found = k.klucb(
        0.9, 0.2, k.klBern, top, lowerbound=0, precision=precision, max_iterations=steps
    )
    assert str(found).startswith(digits)


@pytest.mark.parametrize("kl", [k.klBern, k.klPoisson, k.klExp, k.klGamma, k.klNegBin, k.klGauss])
def test_own_divergences_are_not_called_through_python(kl):
    x, d = np.random.default_rng(0).uniform(0.01, 0.5, (2, 9))
    wrapped = [k.klucb(*pair, lambda x, y: kl(x, y), 9.0) for pair in zip(x, d, strict=True)]
    assert k.klucb(x, d, kl, 9).tolist() == wrapped
    calls = []
    sys.setprofile(lambda frame, event, function: calls.append(function))
    k.klucb(0.5, 0.1, kl, 9.0)
    sys.setprofile(None)
    assert kl not in calls


def test_bisection_edges():
    assert k.klucb(0.1, 0.2, k.klBern, 1, 0.5, 0, 10**9) == pytest.approx(0.5)
    assert math.isnan(k.klucb(math.nan, 0.2, k.klBern, 1))
    with pytest.raises(ZeroDivisionError):
        k.klucb(0.1, 0.2, lambda x, y: 1 / 0, 1)
    with pytest.raises(ValueError, match="lowerbound comes before precision"):
        k.klucb(0.1, 0.2, k.klBern, 1, 1e-6, -INF)
    with pytest.raises(TypeError, match="callable"):
        k.klucb(0.1, 0.2, "klBern", 1)


def test_parameters():
    assert k.klBin(0.1, 0.9, [1, 10]).tolist() == [k.klBern(0.1, 0.9), k.klBin(0.1, 0.9, 10)]
    assert k.klGamma(1, 2, 3) == pytest.approx(float(oracles.kl(klucb.Gamma(shape=3), 1, 2)))
    assert k.klucbGamma(1, 0.5, a=3) == klucb.Gamma(shape=3).upper(1, 0.5)
    assert k.klucbBern(0.3, -1) == 0.3
    assert np.isnan(k.klBern([math.nan], 0.5)).all()
    with pytest.raises(ValueError, match="sig2y"):
        k.klGauss(0, 1, 1, -1)
    with pytest.raises(ValueError, match=r"^n must"):
        k.klBin(0.1, 0.2, [3, math.nan])


def test_signatures():
    assert {name: str(inspect.signature(getattr(k, name))) for name in k.__all__} == {
        "klBern": "(x, y)",
        "klBin": "(x, y, n)",
        "klPoisson": "(x, y)",
        "klExp": "(x, y)",
        "klGamma": "(x, y, a=1)",
        "klNegBin": "(x, y, r=1)",
        "klGauss": "(x, y, sig2x=0.25, sig2y=None)",
        "klucb": "(x, d, kl, upperbound, lowerbound=-inf, precision=1e-06, max_iterations=50)",
        "klucbBern": "(x, d, precision=1e-06)",
        "klucbGauss": "(x, d, sig2x=0.25, precision=0.0)",
        "klucbPoisson": "(x, d, precision=1e-06)",
        "klucbExp": "(x, d, precision=1e-06)",
        "klucbGamma": "(x, d, precision=1e-06, a=1)",
    }
