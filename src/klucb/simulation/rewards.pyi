from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from klucb._core import Family, Parametric

def checked(values: object, name: str, family: Family) -> NDArray[np.float64]: ...
def from_means(family: Parametric, means: NDArray[np.float64]) -> Source: ...

@disjoint_base
class Source: ...

@final
class Members(Source):
    def __init__(self, family: Parametric, means: NDArray[np.float64]) -> None: ...

@final
class Counts(Source):
    def __init__(self, tails: NDArray[np.float64]) -> None: ...

@final
class Samples(Source):
    def __init__(self, samples: Sequence[NDArray[np.float64]]) -> None: ...

@final
class Distributions(Source):
    def __init__(self, distributions: Sequence[Any], family: Family) -> None: ...
