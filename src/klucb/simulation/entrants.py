"""Naming the policies of an experiment, and checking that they suit its bandit."""

import copy
import math
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from klucb._core import Bounded, Family
from klucb.families import Gaussian
from klucb.policies import KINDS, Policy
from klucb.simulation import engine
from klucb.simulation.bandit import Bandit


class Player(Protocol):
    """What `simulate` needs of a policy."""

    def select(self) -> Any: ...
    def update(self, arm: int, reward: float, /) -> object: ...


Policies = Player | Iterable[Player] | Mapping[str, Player]


def entrants(policies: Policies, bandit: Bandit) -> dict[str, Player]:
    """A private copy of each policy, by name, ready for this bandit."""
    named: dict[str, Any] = {}
    if isinstance(policies, Mapping):
        named = dict(policies)
    else:
        single = hasattr(policies, "select") or not isinstance(policies, Iterable)
        for policy in [policies] if single else policies:  # type: ignore[union-attr]
            name = type(policy).__name__
            if name in named:
                raise ValueError(f"two policies are named {name!r}; name them in a dict")
            named[name] = policy
    if not named:
        raise ValueError("there is no policy to simulate")
    return {name: _prepare(name, policy, bandit) for name, policy in named.items()}


def _prepare(name: str, policy: Any, bandit: Bandit) -> Player:
    if not isinstance(name, str | int | float):
        raise TypeError(f"a policy's name must be a string or a number, got {name!r}")
    if isinstance(policy, type) or not (hasattr(policy, "select") and hasattr(policy, "update")):
        raise TypeError(f"a policy is an object with select() and update(), got {policy!r}")
    player: Player = copy.deepcopy(policy)
    if isinstance(player, Policy):
        low, high = bandit.reward_range
        if low < player.family.low or high > player.family.high:
            raise ValueError(
                f"policy {name!r} has the family {player.family}, which cannot take this "
                f"bandit's rewards in [{low:g}, {high:g}]; {_advice(player, bandit)} would"
            )
        if player.n_arms not in (0, len(bandit.means)):
            raise ValueError(
                f"policy {name!r} has {player.n_arms} arms and the bandit {len(bandit.means)}"
            )
        engine.grow(player, len(bandit.means))
    return player


def _advice(policy: Policy, bandit: Bandit) -> str:
    low, high = bandit.reward_range
    families: list[Family] = [bandit.family]
    if low < high < math.inf:
        families.append(Bounded(low, high))
    if 0 < high - low < 1e50:
        families.append(Gaussian(variance=(high - low) ** 2 / 4))
    for family in families:
        try:
            next(kind for kind in KINDS.values() if isinstance(policy, kind))(0, family)
        except ValueError:
            continue
        return f"family={family}"
    return f"KLUCB(family={bandit.family})"
