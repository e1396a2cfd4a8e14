from collections.abc import Iterable, Iterator
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from klucb._core import Family
from klucb.serving.items import Item, Segment
from klucb.serving.worker.native import Clock, Lock, Outbox, Worker

COUNTS: tuple[str, ...]
MOST_SPENT: int
MOST_WAITING: int

@disjoint_base
class Listener: ...

@final
class Ledger:
    def __new__(
        cls,
        lock: Lock,
        clock: Clock,
        outbox: Outbox | None,
        half_life: float | None,
        high: float,
        keeps_squares: bool,
    ) -> Ledger: ...
    def __len__(self) -> int: ...
    @property
    def lock(self) -> Lock: ...
    @property
    def rate(self) -> float: ...

@final
class Tombstones: ...

@final
class DeduplicationSet:
    def runs(self) -> Iterator[bytes]: ...

@final
class Calibration:
    def __new__(cls, outbox: Outbox | None) -> Calibration: ...

@disjoint_base
class LedgerWorker(Worker):
    def __init__(
        self,
        clock: Clock,
        window: float,
        shared: bool,
        family: Family,
        half_life: float | None,
        count: str,
        weights: tuple[float, ...] | None,
    ) -> None: ...
    @property
    def family(self) -> Family: ...
    @property
    def reward_window(self) -> float: ...
    @property
    def ledger(self) -> Ledger: ...
    @property
    def unsegmented(self) -> int: ...
    def reward(self, token: str, value: float) -> bool: ...
    def seen(self, token: str) -> bool: ...
    def expect(self, items: list[Item]) -> None: ...
    def announce(self, items: list[Item]) -> None: ...
    def restate(self, items: list[Item], remove: bool) -> None: ...
    def forget(self, items: list[Item], delete: bool) -> None: ...
    def draft(self, outbox: Outbox) -> Ledger: ...
    def learn(
        self,
        items: list[Item],
        rewards: NDArray[np.float64],
        impressions: NDArray[np.float64],
        segments: list[Segment],
        draft: Ledger | None = None,
    ) -> None: ...
    def check_room(self, segments: Iterable[Segment]) -> None: ...

def horizons_body(
    longest: float = 0,
    declared: float = 0,
    swept: float = 0,
    spent: float = 0,
    deletions: float = 0,
    flexible: float = 0,
    cutoff: float = 0,
    remembered: float = 0,
) -> bytes: ...
def spent_body(tokens: Iterable[tuple[float, int]]) -> bytes: ...
def export_items(ledger: Ledger, segment: Segment) -> tuple[list[Item], NDArray[np.float64]]: ...
def spread_rewards(
    ledger: Ledger, item: Item, segment: Segment
) -> tuple[list[float], list[float]]: ...
