from typing import Self, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from klucb.simulation.rewards import Source

@disjoint_base
class World:
    def __new__(cls, source: Source, gaps: NDArray[np.float64], *_: object) -> Self: ...

@final
class Pieces(World):
    def __init__(self, source: Source, gaps: NDArray[np.float64], changes: NDArray[np.int64]): ...

@final
class Cascade(World):
    def __init__(
        self,
        source: Source,
        gaps: NDArray[np.float64],
        misses: NDArray[np.float64],
        slots: int,
        least_miss: float,
    ) -> None: ...
