import copy
import math
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from klucb import Bernoulli, Bounded, Empirical

LEVELS = [1e-12, 1e-6, 1e-3, 0.1, 2, 50]
needs_long_double = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the oracle for large samples needs long doubles"
)

# Each gives n values in [0, 1].
SHAPES = {
    "equal": lambda rng, n: np.full(n, 0.3),
    "nearly equal": lambda rng, n: 0.3 + 1e-9 * rng.random(n),
    "uniform": lambda rng, n: rng.random(n),
    "atoms at both ends": lambda rng, n: np.clip(rng.normal(0.5, 0.4, n), 0, 1),
    "97% zeros": lambda rng, n: rng.random(n) * (np.arange(n) % 33 == 0),
    "stars": lambda rng, n: rng.integers(0, 5, n) / 4,
    "U-shaped": lambda rng, n: rng.beta(0.1, 0.1, n),
    "heavy tail": lambda rng, n: np.minimum(1e-5 * rng.pareto(0.8, n), 1),
    "clusters": lambda rng, n: rng.choice([0.26, 0.4, 0.49], n) + rng.normal(0, 1e-6, n),
}


def check(sample, values, weights=None, levels=LEVELS, steps=(1e-4, 0.01, 0.3, 0.999999)):
    low, high = sample.family.low, sample.family.high
    width = high - low if low > -math.inf else high - np.average(values, weights=weights)
    above = oracles.Sample(values, weights, high)
    for d in levels:
        assert sample.upper(d) == pytest.approx(above.upper(d), rel=0, abs=2e-13 * width)
    if low > -math.inf:
        below = oracles.Sample(-values, weights, -low)
        for d in levels:
            assert sample.lower(d) == pytest.approx(-below.upper(d), rel=0, abs=2e-13 * width)
    for step in steps:
        mu = sample.mean + step * (high - sample.mean)
        if sample.mean < mu < high:
            assert sample.kinf(mu) == pytest.approx(above.kinf(mu), rel=2e-11, abs=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 12, pytest.param(3000, marks=needs_long_double)])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_a_high_precision_solver(shape, n, weighted):
    rng = np.random.default_rng(n)
    values = SHAPES[shape](rng, n)
    weights = 10 ** rng.uniform(-6, 6, n) if weighted else None
    check(Empirical(values, weights), values, weights)


@pytest.mark.parametrize(
    "weights", [[1e-12, 1, 1], [1, 1, 1e-12], [1e-12, 1e-12, 1], [1, 0, 1e-12]]
)
def test_rare_atoms_and_means_close_to_mu(weights):
    values = np.array([0, 0.4, 1.0])
    check(Empirical(values, weights), values, weights, steps=(1e-13, 1e-9, 0.5, 1 - 1e-3))


def test_compression_keeps_kinf_exact_near_the_mean():
    values = np.random.default_rng(0).uniform(0.1, 0.45, 60)
    sample = Empirical()
    for value in values:
        sample.add(value)
    check(sample, values, steps=(1e-14, 1e-10, 1e-6))


@needs_long_double
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_batch_large_enough_for_threads(shape, weighted):
    rng, n = np.random.default_rng(6), 270_001
    values = rng.choice(SHAPES[shape](rng, 1000), n)
    weights = 10 ** rng.uniform(-6, 6, n) if weighted else None
    sample = Empirical(values[:5], weights[:5] if weighted else None)
    sample.add(values[5:], weights[5:] if weighted else None)
    assert sample.count == (pytest.approx(math.fsum(weights), rel=1e-15) if weighted else n)
    check(sample, values, weights, levels=[1e-9, 2], steps=[0.01])


@pytest.mark.parametrize("distinct", [1, 11, 12, 13])
@pytest.mark.parametrize("n", [13, 31, 2000])
def test_a_band_keeps_up_to_eleven_distinct_values(distinct, n):
    values = np.resize(0.3 + np.arange(distinct) / 100, n)
    for order in values, np.sort(values):
        sample = Empirical([0.3])
        for _ in range(3):  # more than there is room for
            sample.add(order)
        check(sample, np.concatenate([[0.3], *3 * [values]]), levels=[0.1], steps=[0.5])
    stored = np.frombuffer(Empirical(np.tile(values, 100)).__reduce__()[1][1], "<f8")
    assert stored[0] == (distinct if distinct <= 11 else 8)


@needs_long_double
@pytest.mark.parametrize("n", [40, 5000, 100_000])
def test_weightless_values_leave_no_trace(n):
    rng = np.random.default_rng(7)
    values, weights = rng.choice(rng.uniform(0.2, 0.6, 500), n), rng.integers(0, 3, n)
    values[weights == 0] = rng.choice([0, 1e-30, 0.4, 1], np.sum(weights == 0))
    check(Empirical(values, weights), values[weights > 0], weights[weights > 0], [1e-3, 50])
    assert Empirical(values, 0 * weights).upper(0.1) == 1


@needs_long_double
def test_a_thousand_crowded_bands():
    values = -(2 ** np.random.default_rng(8).uniform(-660, 330, 15_000))
    sample = Empirical(np.tile(values, 400), family=Bounded(-math.inf, 0))
    for mu in -1e-60, -1e10:
        assert sample.kinf(mu) == pytest.approx(oracles.Sample(values, high=0).kinf(mu), rel=2e-11)


def add_singly(sample, values):
    for value in values.tolist():
        sample.add(value)


def add_in_batches(sample, values):
    for batch in np.array_split(values, 400):
        sample.add(batch)


def add_by_merging(sample, values):
    for batch in np.array_split(values, 1500):
        sample.merge(Empirical(batch))


@needs_long_double
def test_a_million_values_however_they_arrive():
    # 20,000 distinct values keep the oracle quick, and are still far too many to keep.
    rng = np.random.default_rng(1)
    values = rng.choice(rng.beta(0.4, 0.6, 20_000), 1_000_000)
    for add in (Empirical.add, add_singly, add_in_batches, add_by_merging):
        sample = Empirical()
        add(sample, values)
        assert sample.count == 1_000_000
        check(sample, values, levels=[1e-12, 1e-3, 2], steps=[1e-3, 0.9])


@pytest.mark.parametrize("add", [Empirical.add, add_singly, add_in_batches, add_by_merging])
def test_a_million_uniform_values_are_small(add):
    sample = Empirical()
    add(sample, np.random.default_rng(2).random(1_000_000))
    assert len(pickle.dumps(sample)) < sys.getsizeof(sample) + 300 < 16_000


@pytest.mark.parametrize("n", [20, pytest.param(5000, marks=needs_long_double)])
def test_other_intervals(n):
    rng = np.random.default_rng(3)
    values = rng.uniform(-7, 30, n)
    check(Empirical(values, family=Bounded(-7, 30)), values)
    values = 2 - rng.pareto(0.7, n)
    unbounded = Empirical(values, family=Bounded(-math.inf, 2))
    check(unbounded, values)
    assert unbounded.lower([0, 1e-9]).tolist() == [unbounded.mean, -math.inf]


@pytest.mark.parametrize("mu", [0.5, 0.9])
def test_against_the_primal_problem(mu):
    values, p = np.array([0.1, 0.3, 0.7, 1.0]), np.array([0.5, 0.25, 0.25])
    best = optimize.minimize(
        lambda q: np.sum(p * np.log(p / q[:3])),
        np.full(4, 0.25),
        bounds=[(1e-12, 1)] * 4,
        constraints={"type": "eq", "fun": lambda q: [q.sum() - 1, q @ values - mu]},
        tol=1e-14,
    )
    sample = Empirical(values[:3], p)
    assert sample.kinf(mu) == pytest.approx(best.fun, rel=1e-7)
    assert sample.upper(best.fun) == pytest.approx(mu, rel=1e-7)


@pytest.mark.parametrize("mean", [0, 2**-30, 1 / 64, 0.5, 63 / 64, 1 - 2**-30, 1])
def test_two_atoms_are_bernoulli(mean):
    sample, family = Empirical([0, 1], [1 - mean, mean]), Bernoulli()
    d, mu = np.geomspace(1e-12, 50, 60), np.linspace(mean, 1, 30)
    np.testing.assert_allclose(sample.upper(d), family.upper(mean, d), rtol=1e-12)
    np.testing.assert_allclose(sample.lower(d), family.lower(mean, d), rtol=1e-10, atol=1e-20)
    np.testing.assert_allclose(sample.kinf(mu), family.kl(mean, mu), rtol=1e-12)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(1e-20, 1e20)), min_size=1, max_size=40),
    st.floats(0, math.inf),
    st.floats(0, 1),
)
def test_any_sample_gives_ordered_answers(atoms, d, mu):
    sample = Empirical(*zip(*atoms, strict=True))
    assert 0 <= sample.lower(d) <= sample.mean <= sample.upper(d) <= 1
    assert sample.kinf(mu) >= 0
    assert sample.kinf(sample.upper(d) - 1e-12) <= d


def test_edges():
    empty, sample = Empirical(family=Bounded(1, 5)), Empirical([2, 3], family=Bounded(1, 5))
    assert math.isnan(empty.mean)
    assert (empty.count, empty.kinf(4), empty.lower(0.1), empty.upper(0.1)) == (0, 0, 1, 5)
    assert sample.kinf([0, 2.5, 5, 6]).tolist() == [0, 0, math.inf, math.inf]
    assert sample.upper([0, math.inf]).tolist() == [2.5, 5]
    assert sample.lower([0, math.inf]).tolist() == [2.5, 1]
    assert Empirical([1.0]).kinf(1) == 0
    assert Empirical([0.5, 0.25], [0, 0]).upper(0.1) == 1
    assert math.isnan(sample.upper(math.nan))
    with pytest.raises(ValueError, match=r"d must be .* -1"):
        sample.upper([1, -1])


def test_arrays_equal_scalars_and_keep_their_form():
    sample, d = Empirical([0.1, 0.5, 0.6]), np.array([[0.25, 0.5], [0.75, 0.625]]).T
    for ask in (sample.kinf, sample.upper, sample.lower):
        assert ask(d).tolist() == [[ask(x) for x in row] for row in d]
    pd = pytest.importorskip("pandas")
    assert sample.upper(pd.Series({"a": 1})).to_dict() == {"a": sample.upper(1)}
    assert Empirical(pd.Series([1, 0], index=[5, 3]), pd.Series([3, 1])).mean == 0.75


@pytest.mark.parametrize(
    ("values", "weights", "message"),
    [
        (1.5, None, "value .* 1.5"),
        ([0.5, math.nan], None, "value .* nan"),
        ([0.5] * 5000 + [-0.1], None, "value .* -0.1"),
        (0.5, -1, "weight .* -1"),
        ([0.5, 0.5], [1, math.inf], "weight .* inf"),
        ([0.5, 0.5], [1], r"\d weights"),
        ([[0.5, 0.5]], None, "one dimension"),
    ],
)
def test_a_bad_value_adds_nothing(values, weights, message):
    sample = Empirical([0.25])
    before = pickle.dumps(sample)
    with pytest.raises(ValueError, match=message):
        sample.add(values, weights)
    assert pickle.dumps(sample) == before


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 1 + 1e-14, 1e308, -1e308])
@pytest.mark.parametrize("low", [0, -math.inf])
@pytest.mark.parametrize("at", [0, 150_000, -1])
def test_a_bad_value_in_a_large_batch_adds_nothing(bad, low, at):
    sample = Empirical([0.25], family=Bounded(low, 1))
    before = pickle.dumps(sample)
    values, weights = np.random.default_rng(9).random((2, 300_007))
    values[at], weights[at] = bad, math.isnan(bad)  # only a NaN may hide behind a weight of 0
    for batch in (values,), (values, weights):
        with pytest.raises(ValueError, match=f"value .* got {re.escape(repr(bad))}"):
            sample.add(*batch)
    assert pickle.dumps(sample) == before


@pytest.mark.parametrize("ends", [(1, 1), (2, 1), (0, math.inf), (math.nan, 1)])
def test_a_bad_interval(ends):
    with pytest.raises(ValueError, match=r"low|high"):
        Bounded(*ends)


def test_merge_with_itself_or_a_stranger():
    sample = Empirical([0.1, 0.7])
    index = sample.upper(0.1)
    for _ in range(8):
        sample.merge(sample)
    assert (sample.count, sample.upper(0.1)) == (512, pytest.approx(index, rel=1e-14))
    with pytest.raises(ValueError, match=r"high=2\.0"):
        sample.merge(Empirical(family=Bounded(0, 2)))


@pytest.mark.parametrize("n", [0, 3, 5000])
def test_a_copy_goes_on_alike(n):
    rng = np.random.default_rng(4)
    sample = Empirical(rng.random(n))
    twins = [sample, pickle.loads(pickle.dumps(sample)), copy.deepcopy(sample)]
    more = rng.random(500)
    for twin in twins:
        add_singly(twin, more)
    assert len({(twin.count, twin.upper(0.01), twin.lower(0.01)) for twin in twins}) == 1


def test_threads_lose_no_value():
    sample, values = Empirical(), np.random.default_rng(5).random((8, 5000))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: add_singly(sample, row), values))
    assert sample.count == values.size
    assert sample.upper(0.1) == pytest.approx(Empirical(values.ravel()).upper(0.1), abs=1e-13)


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_masked_and_weightless_rows_are_left_out(repeats):
    stars = Bounded(0, 5)
    masked = np.ma.array([4, 5, 0, 9] * repeats, mask=[0, 0, 1, 1] * repeats)
    weighted = Empirical([4, math.nan, 5] * repeats, [1, 0, 1] * repeats, family=stars)
    weighted.add(math.nan, 0)
    for sample in (Empirical(masked, family=stars), weighted):
        assert (sample.mean, sample.count) == (4.5, 2 * repeats)


@pytest.mark.parametrize("size", [5, 40_000])
def test_a_blank_is_refused_with_its_row(size):
    with pytest.raises(ValueError, match=f"got nan in row {size}$"):
        Empirical([0.5] * size + [None])


def test_labelled_weights_find_their_values():
    pd = pytest.importorskip("pandas")
    assert Empirical(pd.Series({"a": 1, "b": 0}), pd.Series({"b": 3, "a": 1})).mean == 0.25
    with pytest.raises((TypeError, ValueError), match="set"):
        Empirical({0.1, 0.9}, [1, 3])
