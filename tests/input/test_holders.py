"""Every entry point gives for data as users hold it what it gives for plain lists."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from klucb import (
    IMED,
    KLUCB,
    MED,
    Bandit,
    Bernoulli,
    Bounded,
    Empirical,
    Experiment,
    Recommender,
    evaluate,
    kullback,
    simulate,
)

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

ARMS, ITEMS = [2, 0, 1], ["c", "a", "b"]
RATES, COUNTS = [0.25, 0.75, 0.5], [4, 8, 2]


def read_only(values):
    array = np.repeat(np.array(values)[::-1], 2)[::-2]
    array.flags.writeable = False
    return array


HOLDERS = {
    "tuple": tuple,
    "strided": read_only,
    "swapped": lambda x: np.array(x).astype(np.array(x).dtype.newbyteorder()),
    "objects": lambda x: np.array(x, object),
    "unmasked": lambda x: np.ma.array(x, mask=False),
    "iterator": iter,
    "values": lambda x: dict(zip("xyz", x, strict=False)).values(),
    "series": lambda x: pd.Series(x, [70, 90, 80][: len(x)]),
    "nullable": lambda x: pd.Series(x).convert_dtypes(),
    "categorical": lambda x: pd.Series(x, dtype="category"),
    "arrow-backed": lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
    "index": pd.Index,
    "frame": lambda x: pd.DataFrame({"id": x}),
    "arrow": pa.array,
    "chunked": lambda x: pa.chunked_array([x[:1], x[1:]]),
    "table": lambda x: pa.table({"id": x}),
    "polars": pl.Series,
    "polars frame": lambda x: pl.DataFrame({"id": x}),
}


def played(kind=KLUCB):
    policy = kind(3, rng=0)
    policy.update_many(ARMS, RATES, COUNTS)
    return policy


def updated(*columns):
    policy = KLUCB(3)
    policy.update_many(*columns)
    return policy.counts, policy.means


def emptied(arms):
    policy = played()
    policy.reset(arms)
    return policy.counts


def sampled(*columns):
    made, added = Empirical(*columns), Empirical()
    added.merge(made)
    return added.count, added.mean, added.upper(0.1)


def estimated(*columns):
    estimate = evaluate(*columns)
    return estimate.value, estimate.lower, estimate.upper


def served(method, *arguments, items=(), **keywords):
    with Recommender(items, KLUCB(rng=0)) as recommender:
        shown = getattr(recommender, method)(*arguments, **keywords)
        stats = pd.DataFrame(recommender.stats()).sort_values("item")
    totals = stats[["item", "impressions", "rewards"]].to_dict("list")
    return totals, [each.item for each in shown] if method == "recommend" else None


def weighted(weights):
    with Recommender(ITEMS, KLUCB(rng=0), position_weights=weights) as recommender:
        recommender.recommend(3)
        return recommender.stats()["impressions"]


def split(variants):
    with Experiment(variants) as experiment:
        return sorted(experiment.contenders())


def recorded(times):
    return simulate(Bandit(RATES), KLUCB(), 8, 1, rng=0, times=times).times


# Each takes the columns that follow it.
TABLES = {
    "update_many": (updated, ARMS, RATES, COUNTS),
    "Empirical": (sampled, RATES, COUNTS),
    "evaluate": (estimated, RATES, [0.5, 0.25, 1.0], [1.0, 0.5, 0.25]),
    "learn": (lambda *columns: served("learn", *columns), ITEMS, [1, 6, 1], COUNTS),
    "scores": (lambda items, scores: served("recommend", 2, items, scores=scores), ITEMS, RATES),
}
COLLECTIONS = {
    "select": (lambda arms: played().select(arms), ARMS[:2]),
    "rank": (lambda arms: played().rank(2, arms), ARMS),
    "select_many": (lambda arms: played().select_many(5, arms), ARMS[:2]),
    "indices": (lambda arms: played(IMED).indices(arms), ARMS),
    "probabilities": (lambda arms: played(MED).probabilities(arms), ARMS),
    "reset": (emptied, ARMS[:2]),
    "Recommender": (lambda items: served("stats", items=items), ITEMS),
    "candidates": (lambda items: served("recommend", 2, items), ITEMS),
    "add_items": (lambda items: served("add_items", items), ARMS),
    "remove_items": (lambda items: served("remove_items", items, items=ITEMS), ITEMS[:2]),
    "reset_items": (lambda items: served("reset_items", items, items=ITEMS), ITEMS[:2]),
    "delete_items": (lambda items: served("delete_items", items, items=ITEMS), ITEMS[:2]),
    "Experiment": (split, ITEMS),
    "from_samples": (lambda sample: Bandit.from_samples([sample]).means, RATES),
}
# One number for each arm or place, so that none can be left out.
VECTORS = {
    "Bandit": (lambda means: Bandit(means).means, RATES),
    "cascade": (lambda attractions: Bandit.cascade(attractions, 2).means, RATES),
    "starts": (lambda starts: repr(Bandit.piecewise(starts, [RATES] * 3)), [0, 5, 9]),
    "times": (recorded, [2, 4, 8]),
    "position_weights": (weighted, [1.0, 0.5, 0.25]),
}
ELEMENTWISE = {
    "kl": (lambda x: Bernoulli().kl(x, 0.1), RATES),
    "upper": (lambda d: Bernoulli().upper(0.1, d), RATES),
    "interval": (lambda n: Bernoulli().interval(0.5, n)[1], COUNTS),
    "klGauss": (lambda x: kullback.klGauss(x, 0.1, 2, 3), RATES),
    "klucb": (lambda x: kullback.klucb(x, 0.1, kullback.klBern, 1), RATES),
    "kinf": (lambda mu: Empirical([0.1, 0.3]).kinf(mu), RATES),
}


def cases(entries):
    return pytest.mark.parametrize("case", entries.values(), ids=entries)


holders = pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)


@holders
@cases(TABLES | COLLECTIONS | VECTORS)
def test_any_holder_gives_what_lists_give(case, holder):
    function, *columns = case
    assert_equal(function(*map(holder, columns)), function(*columns))


@holders
@cases(ELEMENTWISE)
def test_any_holder_gives_the_same_elements(case, holder):
    function, values = case
    assert_equal(np.asarray(function(holder(values)), float).ravel(), function(values))


def with_a_masked_row(values):
    rubbish = "" if isinstance(values[0], str) else -7
    return np.ma.array([rubbish, *values], mask=[True] + [False] * len(values))


@cases(TABLES | COLLECTIONS)
def test_a_masked_row_is_left_out(case):
    function, *columns = case
    for at in range(len(columns)):
        padded = [[column[0], *column] for column in columns]
        padded[at] = with_a_masked_row(columns[at])
        assert_equal(function(*padded), function(*columns))


@cases(VECTORS)
def test_a_masked_entry_that_is_needed_is_refused(case):
    function, values = case
    with pytest.raises(ValueError, match="masked in row 1"):
        function(np.ma.array(values, mask=[False, True, False]))


@cases(ELEMENTWISE)
def test_a_masked_element_stays_masked(case):
    function, values = case
    assert function(with_a_masked_row(values)).tolist() == [None, *function(values)]


@cases(TABLES)
def test_series_are_paired_by_label(case):
    function, *columns = case
    series = [pd.Series(column, [7, 8, 9]) for column in columns]
    assert_equal(function(*series[:-1], series[-1][::-1]), function(*columns))
    with pytest.raises(ValueError, match="lacks"):
        function(*series[:-1], series[-1].set_axis([7, 8, 10]))
    with pytest.raises(TypeError, match="is a set"):
        function(set(columns[0]), *columns[1:])


def test_series_are_paired_by_label_in_a_formula():
    means, counts = pd.Series(RATES, ITEMS), pd.Series(COUNTS, ITEMS)
    for function in [
        Bernoulli().upper,
        lambda x, n: Bernoulli().interval(x, n)[0],
        lambda x, n: kullback.klBin(x, 0.1, n),
        lambda x, d: kullback.klucb(x, d, kullback.klBern, 1),
        lambda x, high: kullback.klucb(x, 0.1, kullback.klPoisson, high),
    ]:
        assert function(means, counts[::-1]).to_dict() == function(means, counts).to_dict()


def test_totals_from_a_groupby():
    log = pd.DataFrame({"item": list("babbca"), "click": [1, 0, 0, 1, 0, 1]})
    clicks, views = log.groupby("item").click.sum(), log.item.value_counts()
    expected = served("learn", log.item.tolist(), log.click.tolist())
    for items in clicks.index, views.index, list(views.index), set(log.item):
        assert_equal(served("learn", items, clicks, views), expected)
    assert Bandit.from_samples(log.groupby("item").click).means == pytest.approx([1 / 2, 2 / 3, 0])
    stars = pd.Series([5, 4, 4]).value_counts()
    assert Empirical(stars.index, stars.sort_index()[::-1], family=Bounded(1, 5)).mean == 13 / 3


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
@cases(TABLES | COLLECTIONS | VECTORS)
def test_a_blank_is_refused_with_its_row(case, blank):
    function, *columns = case
    for at, column in enumerate(columns):
        with pytest.raises((TypeError, ValueError), match="row 1"):
            function(*columns[:at], [column[0], blank, *column[2:]], *columns[at + 1 :])


def test_a_rate_of_nan_at_weight_zero_is_skipped():
    assert_equal(updated(ARMS, [0.5, np.nan, 1], [2, 0, 1]), updated([2, 1], [0.5, 1], [2, 1]))
    assert_equal(sampled([0.5, np.nan], [2, 0]), sampled([0.5], [2]))
    assert Empirical(np.r_[np.nan, np.ones(50_000)], np.r_[0, np.ones(50_000)]).mean == 1
    assert_equal(
        served("learn", ITEMS, [1, np.nan, 1], [2, 0, 2]),
        served("learn", ITEMS, [1, 0, 1], [2, 0, 2]),
    )


@pytest.mark.parametrize("dtype", [bool, object, "boolean"])
@cases({name: case for name, case in COLLECTIONS.items() if name != "from_samples"})
def test_a_boolean_mask_is_not_taken_for_numbers(case, dtype):
    with pytest.raises(ValueError if case[0] is split else TypeError):  # flags may be variants
        case[0](pd.Series([True, False, True], dtype=dtype))


@pytest.mark.timeout(20)
@cases(TABLES | COLLECTIONS | VECTORS)
def test_a_huge_range_is_refused_at_once(case):
    function, _, *others = case
    with pytest.raises(ValueError):
        function(range(10**8 + 1), *others)


def test_an_impression_is_not_a_token():
    with Recommender(ITEMS) as recommender, pytest.raises(TypeError, match="token"):
        recommender.reward(recommender.recommend()[0])
    with Experiment(ITEMS) as experiment, pytest.raises(TypeError, match="token"):
        experiment.reward(experiment.assign())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_has_a_column_for_each_arm(frame):
    columns = frame({"x": [0.25, 0.75], "y": [0.5, 1.0]})
    assert Bandit.from_samples(columns).means.tolist() == [0.5, 0.75]
    assert_equal(Bandit.piecewise([0, 5], columns).means, [[0.25, 0.5], [0.75, 1]])


@pytest.mark.parametrize("frame", [np.array, np.ma.array, np.asmatrix])
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@cases(TABLES | COLLECTIONS | VECTORS)
def test_a_matrix_of_one_column_is_that_column(case, frame):
    function, *columns = case
    for at, column in enumerate(columns):
        tall = frame([[entry] for entry in column])
        assert_equal(function(*columns[:at], tall, *columns[at + 1 :]), function(*columns))
    with pytest.raises(ValueError, match="one dimension"):
        function(*columns[:-1], frame([[entry] * 2 for entry in columns[-1]]))


def test_scores_may_be_a_list_of_rows():
    nested = served("recommend", 2, ITEMS, scores=[[rate] for rate in RATES])
    assert nested == served("recommend", 2, ITEMS, scores=RATES)


@pytest.mark.filterwarnings("error")
@cases(TABLES | COLLECTIONS | VECTORS)
def test_a_categorical_gives_no_warning(case):
    function, *columns = case
    assert_equal(function(*map(pd.Categorical, columns)), function(*columns))


def learnt(reward):
    policy = KLUCB(2)
    policy.update(0, reward)
    return policy.means[0]


# Each takes a number in [0, 1].
PROBABILITIES = {
    "update": learnt,
    "update_many": lambda x: updated([0], [x]),
    "Empirical": lambda x: sampled([x] * 3),
    "a long Empirical": lambda x: sampled(np.full(50_000, x)),
    "target": lambda x: estimated([1, 0], 0.5, [x, 1]),
    "one target": lambda x: estimated([1, 1], 0.5, x)[1:],
    "Bandit": lambda x: Bandit([x, 0.5]).means,
    "kl": lambda x: Bernoulli().kl(x, 0.5),
    "upper of an array": lambda x: Bernoulli().upper(np.array([x, 0.5]), 0.1),
    "lower of a Series": lambda x: Bernoulli().lower(pd.Series([x], ["a"]), 0.1).to_dict(),
    "interval": lambda x: Bernoulli().interval(x, 10),
    "intervals": lambda x: Bernoulli().interval([x], 10),
    "bounded interval": lambda x: Bounded().interval(x, 10),
}
ONE_STEP = [(1 + 2**-52, 1), (-(2**-52), 0), (np.nextafter(np.float32(1), np.float32(2)), 1)]


@cases(PROBABILITIES)
def test_a_value_one_rounding_step_past_an_end_is_that_end(case):
    for value, end in ONE_STEP:
        assert_equal(case(value), case(end))
    for value in 1 + 1e-12, -1e-12, np.float32(1.000001):
        with pytest.raises(ValueError, match="must be in"):
            case(value)


def test_a_float32_clipped_to_an_end_is_that_end():
    clipped = np.float32([100]).clip(0, 49.99)
    for values in clipped, clipped.tolist(), clipped[0], pd.Series(clipped):
        assert Empirical(values, family=Bounded(0, 49.99)).mean == 49.99
    assert float(clipped[0]) > 49.99
