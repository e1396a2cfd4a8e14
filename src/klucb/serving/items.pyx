"""What counts as an item or a segment, and how one is encoded in tokens and stores."""

cimport numpy as cnp
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8

from klucb._input.native cimport as_list

import json
from typing import TypeVar
from uuid import UUID

import numpy as np

cnp.import_array()

Item = str | int
ItemT = TypeVar("ItemT", bound=Item)
MOST = <int>MOST_ITEMS
Segment = str | int | tuple[object, ...] | None

cdef tuple WHOLE = (bool, np.bool_, float, np.floating)  # what may stand for an integer
cdef object as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cpdef object as_item(object value, str name="an item"):
    """The plain `str` or `int` that a value stands for."""
    if isinstance(value, str):
        if len(value) > LONGEST_ITEM:
            raise ValueError(
                f"{name} has at most {<int>LONGEST_ITEM} characters, got {value[:40]!r}..."
            )
        return value if type(value) is str else str.__str__(value)
    if isinstance(value, (int, cnp.integer)) and not (
        isinstance(value, bool) or cnp.is_timedelta64_object(value)
    ):
        value = int(value)
        if value.bit_length() > 256:
            raise ValueError(f"{name} has at most 256 bits")
        return value
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"{name} must be a str or an int, got {value!r}")


cpdef object as_segment(object value):
    """Like an item; or None, or a tuple of those. A boolean or a whole float is an integer."""
    if value is None:
        return None
    if isinstance(value, tuple):
        value = tuple([as_segment(part) for part in value])
        if len(as_json(value)) > LONGEST_ITEM:
            raise ValueError(f"a segment has at most {<int>LONGEST_ITEM} characters")
        return value
    if type(value) is not str and type(value) is not int and isinstance(value, WHOLE):
        if not float(value).is_integer():
            raise ValueError(f"a segment that is a number must be whole, got {value!r}")
        value = int(value)
    return as_item(value, "a segment")


def as_items(values):
    """A new list of all the items, checked."""
    return as_list(values, "items", MOST_ITEMS, as_item)


cdef object encode(object item, Key* key):
    """Point the key at the item's bytes. Gives the object that owns them."""
    cdef Py_ssize_t size
    key.integer = type(item) is not str
    owner = (as_json(item) if type(item) is tuple else str(item)) if key.integer else item
    if PyUnicode_IS_ASCII(owner):
        key.data = PyUnicode_AsUTF8AndSize(owner, &size)
    else:
        owner = owner.encode("utf-8", "surrogatepass")
        key.data, size = <bytes>owner, len(owner)
    key.size = <uint16_t>size
    return owner


cdef object decode(Key key):
    text = PyUnicode_DecodeUTF8(key.data, key.size, "surrogatepass")
    if not key.integer:
        return text
    return as_tuples(json.loads(text)) if key.size and key.data[0] == b"[" else int(text)


cdef object as_tuples(object value):
    return tuple([as_tuples(part) for part in value]) if type(value) is list else value
