from typing import Any

from klucb._core import Parametric
from klucb.policies.base import Policy

class Thompson(Policy):
    def __init__(self, n_arms: int = 0, family: Parametric = ..., *, rng: Any = None) -> None: ...
