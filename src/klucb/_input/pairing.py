"""Pairs the rows of columns that carry labels or masks, or have no order.

Series and dicts with the same labels are paired by them. Otherwise, labels that name things are
looked up by the first column's arms or items. All else is paired by position.
"""

from collections.abc import Iterable, KeysView, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._input.containers import check_length, column, is_blank, listed, mask_of

BY_POSITION = "to pair them by position, pass lists or arrays, as .to_numpy() gives"


@dataclass
class Column:
    """One argument's values in order, and the labels of its rows if it has any."""

    name: str
    values: Any
    labels: Any = None  # a list or a pandas Index
    ordered: bool = True
    is_dict: bool = False

    def has_names(self) -> bool:
        """Whether the labels name things, as row numbers and times do not."""
        if self.is_dict:
            return True
        if isinstance(self.labels, list):  # of a dict's values, whose keys may be row numbers
            return not all(isinstance(label, int | np.integer) for label in self.labels)
        kind = self.labels.dtype.kind
        return self.labels.name is not None if kind in "iu" else kind not in "mM"

    def has_default_index(self) -> bool:
        if type(self.labels).__name__ != "RangeIndex":
            return False
        return (self.labels.start, self.labels.step, self.labels.name) == (0, 1, None)

    def take(self, rows: NDArray[np.intp]) -> None:
        """Keep these rows, in this order."""
        if isinstance(self.values, np.ndarray):
            self.values = self.values[rows]
        elif hasattr(type(self.values), "iloc"):
            self.values = self.values.iloc[rows]
        else:
            values = listed(self.values, self.name)
            self.values = [values[row] for row in rows.tolist()]


def is_single(value: object) -> bool:
    """Whether this is one value, which then stands for every row."""
    return (
        isinstance(value, str | bytes)
        or getattr(value, "ndim", 1) == 0
        or not (isinstance(value, Iterable) or hasattr(value, "__array__"))
    )


def check_lengths(names: Sequence[str], lengths: Sequence[int]) -> None:
    """Refuse columns of different lengths."""
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            *first, last = map("{} {}".format, lengths, names)
            raise ValueError(f"expected {lengths[0]} {name}, got {', '.join(first)} and {last}")


def align(
    names: Sequence[str], arguments: Sequence[Any], keyed: bool, spare_labels: bool
) -> tuple[list[Any], NDArray[np.intp] | None, Any]:
    """The arguments in the first one's order, without the rows that any of them masks.

    Also gives the former number of each row, if any was left out, and the former rows' labels.
    """
    found = {
        at: _read(names[at], values, is_key=keyed and at == 0)
        for at, values in enumerate(arguments)
        if not is_single(values)
    }
    columns = list(found.values())
    labels = _pair(columns, keyed, spare_labels)
    check_lengths([each.name for each in columns], [len(each.values) for each in columns])

    rows = None
    if masked := [mask for each in columns if (mask := mask_of(each.values)) is not None]:
        rows = np.flatnonzero(~np.logical_or.reduce(masked))
        for each in columns:
            each.take(rows)
    return [found[at].values if at in found else x for at, x in enumerate(arguments)], rows, labels


def _read(name: str, values: Any, is_key: bool) -> Column:
    values = column(values, name)
    if isinstance(values, Mapping | KeysView):
        keys = list(values)
        if isinstance(values, KeysView):
            return Column(name, keys, keys, is_dict=True)
        # Whether a mapping may stand for its keys is for the reader of that column to say.
        return Column(name, values if is_key else list(values.values()), keys, is_dict=True)
    if isinstance(values, Set):
        return Column(name, list(values), ordered=len(values) < 2)
    if hasattr(type(values), "iloc"):
        return Column(name, values, values.index)
    if hasattr(type(values), "mapping"):  # a dict's values
        return Column(name, list(values), list(values.mapping))
    if is_key and hasattr(type(values), "get_indexer") and values.name is None:
        return Column(name, values, values)  # a pandas Index that was never a column
    if isinstance(values, range):
        check_length(values, name)
    elif not isinstance(values, Sized):
        values = np.asarray(values) if hasattr(values, "__array__") else listed(values, name)
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name} must have one dimension, got the shape {values.shape}")
    return Column(name, values)


def _pair(columns: list[Column], keyed: bool, spare_labels: bool) -> Any:
    """Put the labelled columns in one order, and give its labels."""
    first = columns[0]
    leads_unlabelled = False  # whether columns without labels can only be in the first one's order
    if keyed and _are_labelled_by_keys(columns, spare_labels):
        leads_unlabelled = first.labels is None and first.ordered
        first.labels = _keys(first)
    _drop_default_indexes(columns, spare_labels)
    labelled = [each for each in columns if each.labels is not None]
    unlabelled = [each for each in columns if each.labels is None]
    for each in columns:
        if not each.ordered and unlabelled and len(columns) > 1:
            raise TypeError(f"{each.name} is a set, which has no order to pair its rows by")
    if not labelled:
        return None

    lead = labelled[0]
    for each in labelled[1:]:
        if _same(lead.labels, each.labels):
            continue
        rows = _find(lead.labels, each.labels, spare_labels)
        if rows is None:
            raise ValueError(
                f"{lead.name} and {each.name} cannot be paired by their labels: "
                f"{_difference(lead, each)}; {BY_POSITION}"
            )
        if unlabelled and not leads_unlabelled:
            raise ValueError(
                f"{lead.name} and {each.name} have their labels in different orders, and "
                f"{unlabelled[0].name} has none to tell which it follows; {BY_POSITION}"
            )
        each.take(rows)
    return lead.labels


def _are_labelled_by_keys(columns: list[Column], spare_labels: bool) -> bool:
    """Whether the other columns are to be looked up by the entries of the first."""
    first, others = columns[0], [each for each in columns[1:] if each.labels is not None]
    if first.is_dict or not others:
        return False
    if first.labels is not None and any(_match(first.labels, each.labels) for each in others):
        return False
    if not first.ordered or any(each.has_names() for each in others):
        return True
    numbered = [each for each in others if not each.has_default_index()]
    if not numbered or first.labels is first.values:
        return False
    if not (spare_labels or _has_largest_label(first, numbered[0])):
        return False
    keys = _keys(first)
    if any(_same(keys, each.labels) for each in others):
        return True
    if _find(keys, numbered[0].labels, spare_labels) is not None:
        raise ValueError(
            f"{numbered[0].name} has the {first.name} as its labels, but in another order; "
            f"to pair them by label, name its index or pass a dict; {BY_POSITION}"
        )
    return False


def _has_largest_label(first: Column, other: Column) -> bool:
    """If not, they cannot be the same but for their order; and that is far quicker to tell."""
    if isinstance(other.labels, list) or len(other.labels) == 0:
        return True
    entries = np.asarray(first.values) if hasattr(first.values, "__array__") else first.values
    if isinstance(entries, np.ndarray) and entries.dtype.kind == "O":
        return True
    return other.labels.dtype.kind in "iu" and int(np.asarray(other.labels).max()) in entries


def _keys(first: Column) -> Any:
    """A column's entries as labels."""
    if hasattr(type(first.values), "get_indexer"):
        return first.values
    masked = mask_of(first.values) is not None
    return listed(first.values.data if masked else first.values, first.name)


def _drop_default_indexes(columns: list[Column], spare_labels: bool) -> None:
    """pandas' default index counts as labels only if another column has the same ones."""
    own = [each for each in columns if each.labels is not None and not each.has_default_index()]
    if not own:
        return
    spare = spare_labels and (own[0].is_dict or own[0].labels is own[0].values)
    for each in columns:
        if each.has_default_index() and _find(own[0].labels, each.labels, spare) is None:
            each.labels = None


def _match(labels: Any, others: Any) -> bool:
    return _same(labels, others) or _find(labels, others, False) is not None


def _same(labels: Any, others: Any) -> bool:
    if len(labels) != len(others):
        return False
    if isinstance(labels, list) or isinstance(others, list):
        return _plain(labels) == _plain(others)
    return bool(labels.equals(others))


def _plain(labels: Any) -> list[Any]:
    """The labels as a list that can be compared, which pandas' NA cannot."""
    if isinstance(labels, list):
        return labels
    values: list[Any] = labels.tolist()
    return [None if is_blank(label) else label for label in values]


def _find(wanted: Any, labels: Any, spare_labels: bool) -> NDArray[np.intp] | None:
    """Where each wanted label is, if that is one place, and none is left over unless it may be."""
    if not spare_labels and len(wanted) != len(labels):
        return None
    rows: NDArray[np.intp]
    if isinstance(labels, list):
        places = {label: row for row, label in enumerate(labels)}
        if len(places) < len(labels):
            return None
        rows = np.array([places.get(label, -1) for label in wanted], np.intp)
    elif labels.is_unique:
        rows = labels.get_indexer(wanted)
    else:
        return None
    if (rows < 0).any() or not (spare_labels or np.bincount(rows, minlength=len(labels)).all()):
        return None
    return rows


def _difference(first: Column, second: Column) -> str:
    for one, other in (first, second), (second, first):
        known = set(_plain(other.labels))
        for label in _plain(one.labels):
            if label not in known:
                return f"{other.name} lacks {label!r}"
    return "some are repeated"
