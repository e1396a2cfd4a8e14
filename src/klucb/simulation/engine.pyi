from typing import final

import numpy as np
from numpy.typing import NDArray

from klucb.policies import Policy
from klucb.simulation.rewards import Source

def grow(policy: Policy, n_arms: int) -> None: ...

@final
class Run:
    def __init__(
        self,
        policy: object,
        label: str,
        source: Source,
        key: list[int],
        number: int,
        batch: int,
        gaps: NDArray[np.float64],
        times: NDArray[np.int64],
        regret: NDArray[np.float64],
        pulls: NDArray[np.int64],
    ) -> None: ...
    @property
    def time(self) -> int: ...
    def advance(self, steps: int) -> None: ...
