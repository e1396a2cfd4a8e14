from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

__all__ = [
    "klBern",
    "klBin",
    "klExp",
    "klGamma",
    "klGauss",
    "klNegBin",
    "klPoisson",
    "klucb",
    "klucbBern",
    "klucbExp",
    "klucbGamma",
    "klucbGauss",
    "klucbPoisson",
]

# Each gives a float for numbers, and an array or a Series otherwise.
def klBern(x: ArrayLike, y: ArrayLike) -> Any: ...
def klBin(x: ArrayLike, y: ArrayLike, n: ArrayLike) -> Any: ...
def klPoisson(x: ArrayLike, y: ArrayLike) -> Any: ...
def klExp(x: ArrayLike, y: ArrayLike) -> Any: ...
def klGamma(x: ArrayLike, y: ArrayLike, a: ArrayLike = 1) -> Any: ...
def klNegBin(x: ArrayLike, y: ArrayLike, r: ArrayLike = 1) -> Any: ...
def klGauss(
    x: ArrayLike, y: ArrayLike, sig2x: ArrayLike = 0.25, sig2y: ArrayLike | None = None
) -> Any: ...
def klucb(
    x: ArrayLike,
    d: ArrayLike,
    kl: Callable[[float, float], float],
    upperbound: ArrayLike,
    lowerbound: ArrayLike = ...,
    precision: float = 1e-6,
    max_iterations: int = 50,
) -> Any: ...
def klucbBern(x: ArrayLike, d: ArrayLike, precision: float = 1e-6) -> Any: ...
def klucbGauss(
    x: ArrayLike, d: ArrayLike, sig2x: ArrayLike = 0.25, precision: float = 0.0
) -> Any: ...
def klucbPoisson(x: ArrayLike, d: ArrayLike, precision: float = 1e-6) -> Any: ...
def klucbExp(x: ArrayLike, d: ArrayLike, precision: float = 1e-6) -> Any: ...
def klucbGamma(x: ArrayLike, d: ArrayLike, precision: float = 1e-6, a: ArrayLike = 1) -> Any: ...
