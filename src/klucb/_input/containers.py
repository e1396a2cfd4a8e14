"""What the containers that users hold have in them: frames, masks, groups and iterators.

Other libraries' types are known by their attributes, so that none of them is imported.
"""

from collections.abc import Iterable, Mapping, Sized
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_LISTED = 10**8  # entries taken from a range or an iterator


def is_grouped(values: object) -> bool:
    """Whether this is a pandas groupby."""
    return hasattr(type(values), "ngroups")


def is_frame(values: object) -> bool:
    """Whether this is a table of pandas, polars or Arrow."""
    return hasattr(type(values), "columns") and hasattr(type(values), "shape")


def is_blank(value: object) -> bool:
    """Whether this is how some library writes a missing value, other than NaN."""
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant")


def mask_of(values: object) -> NDArray[np.bool_] | None:
    """Which entries of a masked array are masked; None if there are none."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.ma.is_masked(values):
        return np.ma.getmaskarray(values)
    return None


def columns_of(frame: Any) -> list[tuple[Any, Any]]:
    """The name and the values of each of a frame's columns."""
    if hasattr(type(frame), "iloc"):
        return list(frame.items())
    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns
    return [(name, frame[name]) for name in names]


def column(values: Any, name: str) -> Any:
    """The values themselves, or the only column of a frame or a matrix."""
    if is_grouped(values):
        raise TypeError(f"{name} is a groupby: aggregate it first, as with .sum()")
    if not is_frame(values):
        if getattr(values, "ndim", 1) != 2 or values.shape[1] != 1:
            return values
        return (values if np.ma.isMaskedArray(values) else np.asarray(values))[:, 0]
    if values.shape[1] != 1:
        raise ValueError(f"{name} must be one column, got a table of the shape {values.shape}")
    return columns_of(values)[0][1]


def check_length(values: Sized, name: str, most: int = MOST_LISTED) -> None:
    """Refuse a collection that is too long, without reading it."""
    # The length of a range may be more than `len` can give.
    if values[most:] if isinstance(values, range) else len(values) > most:
        raise ValueError(f"too many {name}: the limit is {most:,}")


def listed(values: Any, name: str, most: int = MOST_LISTED) -> list[Any]:
    """A new list of a collection's entries as Python objects, but for any that are masked."""
    values = column(values, name)
    dimensions, shape = getattr(values, "ndim", 1), getattr(values, "shape", None)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable) or dimensions == 0:
        raise TypeError(f"expected a collection of {name}, got {values!r}")
    if dimensions != 1:
        raise ValueError(f"{name} must have one dimension, got the shape {shape}")
    if not isinstance(values, Sized):
        values = list(islice(values, most + 1))
    check_length(values, name, most)
    if (mask := mask_of(values)) is not None:
        values = values[~mask]
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        return list(values)  # `tolist` would turn nanoseconds into integers
    for method in ("tolist", "to_pylist", "to_list"):
        if hasattr(type(values), method):
            return list(getattr(values, method)())
    return list(values)


def groups(values: Any, name: str) -> list[tuple[Any, Any]]:
    """The label and the values of each group in a collection of collections.

    That is a groupby, a mapping, a frame with a column for each, or a sequence.
    """
    if is_grouped(values):
        # Iterating over a frame's groups would also give the column that they are grouped by.
        return [(label, _without(group, values.keys)) for label, group in values]
    if is_frame(values):
        return columns_of(values)
    if isinstance(values, Mapping) or hasattr(type(values), "iloc"):
        return list(values.items())
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return list(enumerate(values))
    return list(enumerate(listed(values, name)))


def _without(group: Any, keys: Any) -> Any:
    if not is_frame(group) or group.shape[1] == 1:
        return group
    names = [key for key in (keys if isinstance(keys, list) else [keys]) if np.isscalar(key)]
    return group.drop(columns=names, errors="ignore")
