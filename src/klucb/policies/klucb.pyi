from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from klucb._core import Family
from klucb.policies.base import _Arms
from klucb.policies.kinetic import Kinetic

@disjoint_base
class KLUCB(Kinetic):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        exploration: Literal["log", "plus", "plusplus", "moss"]
        | Callable[[float, float], float] = "log",
        loglog: float = 0.0,
        horizon: float | None = None,
        rng: Any = None,
    ) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...
