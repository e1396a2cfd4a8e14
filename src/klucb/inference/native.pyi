from collections.abc import Hashable
from typing import NamedTuple, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Sums(NamedTuple):
    shares: NDArray[np.float64]
    visitors: NDArray[np.float64]
    totals: NDArray[np.float64]
    late: NDArray[np.float64]

@final
class Tally:
    def __new__(cls, n_variants: int, splits: dict[int, tuple[float, ...]]) -> Self: ...
    @property
    def n_variants(self) -> int: ...
    @property
    def splits(self) -> dict[int, tuple[float, ...]]: ...
    def add_visitors(self, split: int, variant: int, count: float) -> int: ...
    def add_outcomes(
        self, split: int, variant: int, outcome: float, count: float, late: float = 0
    ) -> int: ...
    def add_rows(
        self, split: int, variants: NDArray[np.intp], amounts: NDArray[np.float64], high: float
    ) -> None: ...
    def copy(self) -> Tally: ...
    def sample(self, variant: int) -> tuple[list[float], list[float]]: ...
    def sums(self) -> Sums: ...

@final
class LiftTest:
    def __new__(cls, tally: Tally, champion: int, rival: int) -> Self: ...
    def evidence(self, ratio: float) -> float: ...
    def least_ratio(self, threshold: float) -> float: ...

def number_objects(values: list[Hashable], most: int) -> NDArray[np.intp]: ...
def number_bytes(rows: NDArray[np.uint8], most: int) -> NDArray[np.intp]: ...

class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float
    effective_size: float

def evaluate(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target: ArrayLike,
    *,
    high: float = 1.0,
    confidence: float = 0.95,
) -> Estimate: ...
