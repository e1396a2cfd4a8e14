"""The rules that pick an arm, and the engine that runs them."""

import sys

from klucb.policies import native
from klucb.policies.native import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    IndexPolicy,
    Panel,
    Policy,
    PooledKLUCB,
    Thompson,
    TopTwo,
)
from klucb.policies.subclasses import overridden

# Pickles of versions 0.1 and 0.2 name these modules.
_STORED = "base", "imed", "index_policy", "klucb", "med", "npts", "pooled", "thompson", "top_two"
sys.modules.update({f"{__name__}.{name}": native for name in _STORED})

__all__ = [
    "IMED",
    "KLUCB",
    "MED",
    "NPTS",
    "IndexPolicy",
    "Panel",
    "Policy",
    "PooledKLUCB",
    "Thompson",
    "TopTwo",
    "overridden",
]
