from typing import Any

from klucb._core import Bounded
from klucb.policies.base import Policy

class NPTS(Policy):
    def __init__(self, n_arms: int = 0, family: Bounded = ..., *, rng: Any = None) -> None: ...
