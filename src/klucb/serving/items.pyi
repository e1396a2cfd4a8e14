from collections.abc import Iterable

from typing_extensions import TypeVar

Item = str | int
ItemT = TypeVar("ItemT", bound=str | int, default=str | int)
MOST: int
Segment = str | int | tuple[object, ...] | None

def as_item(value: object, name: str = "an item") -> Item: ...
def as_items(values: Iterable[object]) -> list[Item]: ...
def as_segment(value: object) -> Segment: ...
