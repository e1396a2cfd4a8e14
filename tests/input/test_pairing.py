"""Columns are paired as their labels say, or refused."""

import itertools
from collections import Counter, OrderedDict

import numpy as np
import pytest

from klucb._input.containers import groups
from klucb._input.native import as_list, checked_array, checked_vector, line_up

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

NAMES = ("items", "rewards", "weights")


def rows(*columns, **options):
    table = line_up(NAMES[: len(columns)], columns, **options)
    numbers = [table.numbers(at, "reward", 0, 100).tolist() for at in range(1, len(columns))]
    return sorted(zip(table.items(0, 100), *numbers, strict=True))


def arms(values):
    return line_up(("arms",), (values,)).arms(0).tolist()


LABELLED = [
    dict,
    pd.Series,
    lambda d: pd.Series(d).to_frame(),
    lambda d: d.values(),
    lambda d: OrderedDict(d).values(),
]
KEYS = [dict, dict.keys, set, list, pd.Index, pd.Series, np.array, pa.array, pl.Series]


@pytest.mark.parametrize("key", KEYS)
def test_named_rows_are_paired_by_name_in_any_order(key):
    for first, second in itertools.product(LABELLED, repeat=2):
        items = dict.fromkeys("bca")
        items = key(items if key in (dict, dict.keys) else list(items))
        found = rows(items, first({"a": 1, "b": 2, "c": 3}), second({"c": 30, "b": 20, "a": 10}))
        assert found == [("a", 1, 10), ("b", 2, 20), ("c", 3, 30)]


def test_integer_labels():
    clicks, views = pd.Series([1, 2]), pd.Series([20, 10], [1, 0])
    for items in clicks.index, views.index, [1, 0], {0, 1}:
        assert rows(items, clicks, views) == [(0, 1, 10), (1, 2, 20)]
    assert rows([1, 0], {0: 1, 1: 2}) == [(0, 1), (1, 2)]
    assert rows([1, 0], clicks.rename_axis("arm")) == [(0, 1), (1, 2)]


def test_row_numbers_are_not_taken_for_arms():
    log = pd.DataFrame({"arm": [1, 0], "reward": [5, 7]})
    for frame in log, log[::-1]:
        for key in frame.arm, frame[["arm"]], log.arm:
            assert rows(key, frame.reward) == [(0, 7), (1, 5)]
    assert rows(log.arm.to_numpy(), log.reward) == [(0, 7), (1, 5)]
    assert rows(log.set_index("arm").index, log.reward) == [(0, 7), (1, 5)]
    assert rows(pd.Index(["b", "a"]), log.reward) == [("a", 7), ("b", 5)]


def test_a_default_index_beside_other_labels_is_paired_by_position():
    assert rows(pd.Series(["a", "b"], [5, 1]), pd.Series([3, 4])) == [("a", 3), ("b", 4)]
    assert rows(pd.Series(["a", "b"]), pd.Series([3, 4], [5, 1])) == [("a", 3), ("b", 4)]


def test_repeated_labels_in_one_order_are_paired_by_position():
    log = pd.DataFrame({"r": [1, 2, 3], "w": [4, 5, 6]}, ["a", "b", "a"])
    assert rows(log.index, log.r, log.w) == [("a", 1, 4), ("a", 3, 6), ("b", 2, 5)]
    with pytest.raises(ValueError, match="repeated"):
        rows(log.index, log.r, log.w.sort_index())


def test_spare_labels_are_allowed_only_on_request():
    for scores in {"a": 1, "b": 2, "c": 3}, pd.Series({"a": 1, "b": 2, "c": 3}):
        assert rows(["c", "a"], scores, spare_labels=True) == [("a", 1), ("c", 3)]
        with pytest.raises(ValueError, match="items lacks 'b'"):
            rows(["c", "a"], scores)


@pytest.mark.parametrize(
    ("columns", "error", "cause"),
    [
        (({"a", "b"}, [1, 2]), TypeError, "items is a set"),
        ((["a", "b"], {1, 2}), TypeError, "rewards is a set"),
        (({"a", "b"}, {"a": 1, "b": 2}, [1, 2]), TypeError, "items is a set"),
        ((["a", "b"], {"a": 1, "c": 2}), ValueError, "rewards lacks 'b'"),
        ((pd.Index(["a", "b"]), pd.Series({"a": 1, "c": 2})), ValueError, "lacks 'b'"),
        ((pd.Series(["a", "b"], [0, 2]), pd.Series([1, 2], [1, 2])), ValueError, "lacks 0"),
        ((pd.Series(["a", "b"]), {"a": 1, "c": 2}), ValueError, "lacks 'b'"),
        ((["x", "y"], pd.Series([1, 2]), pd.Series([1, 2])[::-1]), ValueError, "different orders"),
        ((["b", "c"], pd.Series({"a": 1, "b": 2})), ValueError, "lacks 'c'"),
        (([7, 9], pd.Series([1, 2], [9, 7])), ValueError, "in another order"),
        ((["a"], [1, 2], [1]), ValueError, "got 1 items, 2 rewards and 1 weights"),
        ((["a", "b"], np.ones((1, 2))), ValueError, r"rewards .* got the shape \(1, 2\)"),
        (("ab", [1, 2]), TypeError, "collection of items"),
        ((pd.DataFrame({"a": [1], "b": [2]}), [1]), ValueError, "one column"),
        ((["a"], pd.Series([1]).groupby([0])), TypeError, "groupby"),
        ((["a", "b"], [1, None]), ValueError, "got nan in row 1$"),
        ((["a", "b"], [1, pd.NA]), ValueError, "got nan in row 1$"),
        ((["a", "b"], pa.array([True, None])), ValueError, "got nan in row 1$"),
        ((["a", "b"], [1, ""]), TypeError, "got '' in row 1$"),
        ((["a", "b"], pd.Series([1, None], [7, 9])), ValueError, r"row 1 \(labelled 9\)"),
        ((list("abc"), np.ma.array([1, 2, -1], mask=[1, 0, 0])), ValueError, "-1.0 in row 2$"),
    ],
)
def test_refusals_name_their_cause(columns, error, cause):
    with pytest.raises(error, match=cause):
        rows(*columns)


def test_a_row_masked_in_any_column_is_left_out():
    items = np.ma.array(list("abcd"), mask=[1, 0, 0, 0])
    rewards = np.ma.array([1, -2, 3, 4], mask=[0, 1, 0, 0])
    assert rows(items, rewards, pd.Series([5, 6, 7, 8])) == [("c", 3, 7), ("d", 4, 8)]
    assert rows(iter("abcd"), rewards, 2) == [("a", 1, 2), ("c", 3, 2), ("d", 4, 2)]
    with pytest.raises(ValueError, match="means is masked in row 1"):
        checked_vector(rewards, "means", -9, 9)
    with pytest.raises(ValueError, match=r"nan at \(1, 1\)"):
        checked_array([rewards.data, rewards], "means", -9, 9)


def test_what_is_no_array_is_refused_with_the_cause():
    for values, cause in ([[1, 2], [3]], "same length"), ({1, 2}, "a set"), ({"a": 1}, "a dict"):
        with pytest.raises((TypeError, ValueError), match=cause):
            checked_array(values, "means", 0, 9)


def test_nan_is_skipped_at_weight_zero_only():
    rates = np.array([0.5, np.nan])
    table = line_up(NAMES, ([0, 1], rates, [2, 0]))
    assert table.numbers(1, "reward", 0, 1, table.weights(2)).tolist() == [0.5, 0]
    assert np.isnan(rates[1])
    with pytest.raises(ValueError, match="in row 1"):
        table.numbers(1, "reward", 0, 1, np.ones(2))


COLUMNS = [
    tuple,
    iter,
    Counter,
    np.array,
    np.ma.array,
    pd.Series,
    pd.Index,
    pd.Categorical,
    pa.array,
    pl.Series,
    lambda x: np.array(x, object),
    lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
    lambda x: pa.chunked_array([x[:1], x[1:]]),
    lambda x: pa.array(x).dictionary_encode(),
    lambda x: pd.DataFrame({"id": x}),
    lambda x: pl.DataFrame({"id": x}),
    lambda x: pa.table({"id": x}),
]


@pytest.mark.parametrize("holder", COLUMNS)
def test_every_kind_of_column_gives_its_entries(holder):
    for entries in [3, 1, 2], ["x", "y", "z"]:
        found = as_list(holder(entries), "items", 3)
        assert found == entries
        assert type(found[0]) is type(entries[0])
    assert arms(holder([3, 1, 2])) == [3, 1, 2]
    with pytest.raises(TypeError, match="not a mask"):
        arms(holder([True, False]))
    with pytest.raises(ValueError, match="too many items: the limit is 2"):
        as_list(holder([3, 1, 2]), "items", 2)


@pytest.mark.timeout(10)
def test_endless_collections_are_refused():
    for values in range(10**8 + 1), range(10**30):
        with pytest.raises(ValueError, match="too many"):
            as_list(values, "items", 10**8)
        with pytest.raises(ValueError, match="too many"):
            arms(values)
    with pytest.raises(ValueError, match="too many"):
        as_list(itertools.count(), "items", 1000)


def test_a_bad_entry_is_found_by_its_row():
    with pytest.raises(ValueError, match="in row 2"):
        as_list(np.ma.array(["1", "2", "x"], mask=[1, 0, 0]), "items", 9, int)
    with pytest.raises(TypeError, match="an arm must be an integer, got nan in row 1"):
        arms(pd.Series([0, None]))


def test_groups():
    log = pd.DataFrame({"arm": ["b", "a", "b"], "reward": [1, 2, 3]})
    by_arm = log.groupby("arm")
    for held in by_arm.reward, by_arm[["reward"]], by_arm, by_arm.reward.apply(list):
        found = [(label, as_list(values, "rewards", 9)) for label, values in groups(held, "x")]
        assert found == [("a", [2]), ("b", [1, 3])]
    assert groups([[1], [2]], "x") == [(0, [1]), (1, [2])]


@pytest.mark.parametrize("repeat_at", [1, 63, 64, 500])
def test_pairing_does_not_depend_on_where_an_item_repeats(repeat_at):
    items = [f"item {n}" for n in range(501)]
    totals = pd.Series(1, items)
    items[repeat_at] = items[0]
    with pytest.raises(ValueError, match=r"to_numpy"):
        line_up(NAMES[:2], (items, totals))


@pytest.mark.parametrize("index", [[70, 3, 90], pd.date_range("2027", periods=3, name="time")])
def test_row_numbers_and_times_beside_an_array_are_paired_by_position(index):
    assert rows(np.array([1, 0, 1]), pd.Series([4, 5, 6], index)) == [(0, 5), (1, 4), (1, 6)]
