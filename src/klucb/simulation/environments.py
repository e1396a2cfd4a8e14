"""A user's environment, as a kind of bandit."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from klucb._core import Family
from klucb._input.native import as_count
from klucb.simulation import native
from klucb.simulation.kinds import ANY_REWARD, Kind, limits
from klucb.simulation.names import describe

MOST_ARMS = 10**8


class Environment(Protocol):
    """What `simulate` needs of an environment. It may also have `slots` and `candidates(t)`."""

    @property
    def n_arms(self) -> int: ...
    def seed(self, rng: np.random.Generator, /) -> object: ...
    def play(self, arms: list[int], t: int, /) -> Iterable[tuple[int, float]]: ...
    def regret(self, arms: list[int], t: int, /) -> float: ...


def is_environment(thing: object) -> bool:
    """Whether this is meant as one, though it may lack a part."""
    return not isinstance(thing, type) and (hasattr(thing, "play") or hasattr(thing, "regret"))


class UserKind(Kind):
    """An environment. Nothing is known of its means, and each reward is checked as it comes."""

    lai_robbins = math.nan
    size = 10_000

    def __init__(self, environment: Any) -> None:
        parts = "n_arms", "seed", "play", "regret"
        if missing := [name for name in parts if getattr(environment, name, None) is None]:
            raise TypeError(
                "an environment needs n_arms, seed(rng), play(arms, t) and regret(arms, t), "
                f"but {describe(environment)} lacks {' and '.join(missing)}"
            )
        for name in "seed", "play", "regret", "candidates":
            if (part := getattr(environment, name, None)) is not None and not callable(part):
                raise TypeError(f"an environment's {name} must be a method, got {part!r}")
        n_arms = as_count(environment.n_arms, "an environment's n_arms", 1, MOST_ARMS)
        super().__init__(np.full(n_arms, math.nan), ANY_REWARD)
        self.reward_range = math.inf, -math.inf  # no reward is known yet
        if (slots := getattr(environment, "slots", None)) is not None:
            self.slots = as_count(slots, "an environment's slots", 1, n_arms)
        self.environment, self.has_best_arm = environment, not self.slots
        self.description, self.best_arms = describe(environment), np.empty(0, np.intp)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def for_run(self, rng: Callable[[], np.random.Generator]) -> Kind:
        twin = copy.copy(self)
        twin.environment = copy.deepcopy(self.environment)
        twin.environment.seed(rng())
        return twin

    def world(self, family: Family) -> native.World:
        return native.UserWorld(self.environment, self.n_arms, self.slots, *limits(family))
