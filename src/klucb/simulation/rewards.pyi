from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from klucb._core import Parametric

def from_means(family: Parametric, means: NDArray[np.float64]) -> Source: ...

@disjoint_base
class Source: ...

@final
class Members(Source):
    def __init__(self, family: Parametric, means: NDArray[np.float64]) -> None: ...

@final
class Normals(Source):
    def __init__(self, means: NDArray[np.float64], variance: float) -> None: ...

@final
class Coins(Source):
    def __init__(self, means: NDArray[np.float64]) -> None: ...

@final
class Counts(Source):
    def __init__(self, tails: NDArray[np.float64]) -> None: ...

@final
class Samples(Source):
    def __init__(self, values: NDArray[np.float64], starts: NDArray[np.intp]) -> None: ...

@final
class Blocks(Source):
    def __init__(self, sample: Callable[[int, int, np.random.Generator], NDArray[np.float64]]): ...
