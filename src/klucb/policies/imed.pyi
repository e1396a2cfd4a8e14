from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._core import Family
from klucb.policies.base import _Arms
from klucb.policies.floors import Floors

class IMED(Floors):
    def __init__(self, n_arms: int = 0, family: Family = ..., *, rng: Any = None) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...
