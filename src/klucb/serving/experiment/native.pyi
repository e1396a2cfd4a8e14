from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, Self, final

from typing_extensions import disjoint_base

from klucb.inference.native import Tally
from klucb.serving.items import Item
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Clock, Worker

INHERITED: int
MOST_METRICS: int
MOST_RECORDS: int
POINT_BITS: int

_Splits = dict[int, tuple[float, ...]]

class Kind(IntEnum):
    VISITOR = 0
    CROWD = 1
    VISITOR_CALL = 2
    CROWD_CALL = 3
    CALLS = 4
    REWARD = 5
    NOTE = 6

def visit_event(
    kind: Kind, variant: int, split: int, count: int, time: float, identity: int
) -> bytes: ...
def calls_event(variant: int, count: int, time: float) -> bytes: ...
def reward_event(metric: int, value: float, time: float, identity: int, key: int) -> bytes: ...
def note_event(text: bytes) -> bytes: ...
def identity_of(user: Item, salt: bytes, integers_apart: bool = False) -> int: ...

@final
class Visitors:
    limit: int
    def __new__(
        cls, n_variants: int, n_metrics: int, windows: Sequence[float], splits: _Splits
    ) -> Self: ...
    def __len__(self) -> int: ...
    @property
    def tallies(self) -> list[list[Tally]]: ...
    @property
    def arrivals(self) -> Tally: ...
    @property
    def count(self) -> float: ...
    @property
    def changes(self) -> int: ...
    @property
    def is_full(self) -> bool: ...
    @property
    def size(self) -> int: ...
    def settle(self, time: float, most: int) -> bool: ...
    def empty_crowds(self) -> None: ...
    def tally_so_far(self, tally: Tally, window: float, start: int, stop: int) -> None: ...
    def events(self, start: int, stop: int) -> list[bytes]: ...

@final
class Router:
    def __new__(
        cls,
        split: int,
        shares: tuple[float, ...],
        founders: Iterable[int],
        pieces: Iterable[tuple[int, int]],
    ) -> Self: ...
    @property
    def split(self) -> int: ...
    @property
    def shares(self) -> tuple[float, ...]: ...

@disjoint_base
class Assigner(Worker):
    salt: bytes
    inherited: bool
    announced: bool
    news_at: int
    judge_at: int
    def __init__(
        self,
        clock: Clock,
        shared: bool,
        variants: tuple[Item, ...],
        highs: tuple[float, ...],
        windows: Sequence[float],
        splits: _Splits,
        seed: Sequence[int],
    ) -> None: ...
    @property
    def visitors(self) -> Visitors: ...
    @property
    def router(self) -> Router: ...
    def route_by(self, router: Router) -> None: ...
    def assign(self, user: object) -> Impression[Any]: ...
    def reward(self, token: str, value: float, metric: int) -> bool: ...
    def reward_user(self, user: object, value: float, metric: int, key: object) -> bool: ...
    def is_stale(self) -> bool: ...
    def send(self, events: bytes) -> None: ...
    def calls(self) -> list[tuple[float, float, float, float]]: ...
