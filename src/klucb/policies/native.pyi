from collections.abc import Callable, Iterable
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from klucb._core import Bounded, Family, Parametric, _Real
from klucb._input.files import Arrays, File, Header
from klucb.arms.native import Forgetting
from klucb.arms.prior import Prior
from klucb.policies.agent import HasAgent

_Arms: TypeAlias = Iterable[SupportsIndex]
_Prior: TypeAlias = Prior | Literal["fit"] | None
_Forget: TypeAlias = Forgetting | None

@disjoint_base
class Policy(HasAgent):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    def select(self, candidates: _Arms | None = None) -> int: ...
    def rank(self, k: int, candidates: _Arms | None = None) -> NDArray[np.intp]: ...
    def select_many(self, n: int, candidates: _Arms | None = None) -> NDArray[np.intp]: ...
    def update(self, arm: SupportsIndex, reward: _Real, weight: _Real = 1.0) -> None: ...
    def update_many(
        self, arms: _Arms, rewards: ArrayLike, weights: ArrayLike | None = None
    ) -> None: ...
    def reset(self, arms: _Arms) -> None: ...
    def intervals(
        self, confidence: float = 0.95
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def contenders(self, confidence: float = 0.95, tolerance: float = 0.0) -> NDArray[np.intp]: ...
    @property
    def n_arms(self) -> int: ...
    @property
    def family(self) -> Family: ...
    @property
    def prior(self) -> _Prior: ...
    @property
    def forget(self) -> _Forget: ...
    @property
    def counts(self) -> NDArray[np.float64]: ...
    @property
    def means(self) -> NDArray[np.float64]: ...
    def add_arm(self) -> int: ...
    def decay(self, factor: float) -> None: ...
    def merge(self, other: Policy) -> None: ...
    def seed(self, rng: Any) -> None: ...
    def _smoothed(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def save(self, file: File) -> None: ...
    @classmethod
    def load(cls, file: File) -> Self: ...
    def __deepcopy__(self, memo: dict[int, Any]) -> Self: ...

class KLUCB(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        exploration: Literal["log", "plus", "plusplus", "moss"]
        | Callable[[float, float], float] = "log",
        loglog: float = 0.0,
        horizon: float | None = None,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...

class PooledKLUCB(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        prior: Literal["fit"] = "fit",
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...

class IMED(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...

class MED(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        floor: float = 0.0,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...
    def probabilities(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...

class Thompson(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Parametric = ...,
        *,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...

class NPTS(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Bounded = ...,
        *,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...

class TopTwo(Policy):
    def __init__(
        self,
        n_arms: int = 0,
        family: Family = ...,
        *,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...

class IndexPolicy(Policy):
    def __init__(
        self,
        index: Callable[..., ArrayLike],
        n_arms: int = 0,
        family: Family = ...,
        *,
        prior: _Prior = None,
        forget: _Forget = None,
        rng: Any = None,
    ) -> None: ...
    def indices(self, candidates: _Arms | None = None) -> NDArray[np.float64]: ...

@final
class Panel:
    def __init__(self, policies: Iterable[Policy]) -> None: ...
    @staticmethod
    def takes(policy: Any) -> bool: ...
    def score(self) -> None: ...

def restore(kind: type[Policy], header: Header, arrays: Arrays) -> Policy: ...
