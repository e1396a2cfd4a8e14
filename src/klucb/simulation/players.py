"""The policies of a simulation: checking that they suit its bandit, and copying them."""

import copy
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import BuiltinMethodType
from typing import Any, Protocol

from klucb._core import Bounded, Family
from klucb.families import Gaussian
from klucb.policies import KLUCB, IndexPolicy, Policy, subclasses
from klucb.simulation import native
from klucb.simulation.kinds import Kind
from klucb.simulation.names import refused


class PolicyLike(Protocol):
    """What `simulate` needs of a policy."""

    def select(self) -> Any: ...
    def update(self, arm: int, reward: float, /) -> object: ...


Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]


def is_compiled(policy: object) -> bool:
    """Whether playing the policy's compiled core leaves out nothing that a subclass changed."""
    methods = "select", "select_many", "rank", "update", "seed", "contenders"
    return isinstance(policy, Policy) and all(
        isinstance(getattr(policy, name), BuiltinMethodType) for name in methods
    )


def prepare(name: str, policy: Any, bandit: Kind, until: float | None) -> PolicyLike:
    """A private copy of the policy, with as many arms as the bandit."""
    if isinstance(policy, type) or not (hasattr(policy, "select") and hasattr(policy, "update")):
        raise TypeError(f"a policy is an object with select() and update(), got {refused(policy)}")
    if until is not None and not hasattr(policy, "contenders"):
        raise TypeError(f"with until, policy {name!r} needs a method contenders(confidence)")
    prepared: PolicyLike = copy.deepcopy(policy)
    if isinstance(prepared, Policy) and prepared.n_arms == 0:
        native.grow(prepared, bandit.n_arms)
    check_suits(name, prepared, bandit)
    return prepared


def check_suits(name: str, policy: PolicyLike, bandit: Kind) -> None:
    """Refuse a policy that cannot play this bandit."""
    if bandit.slots and (not hasattr(policy, "rank") or native.bypasses_select(policy, "rank")):
        raise TypeError(f"for a ranked list, policy {name!r} needs a method rank(slots) of its own")
    if not isinstance(policy, Policy):
        return
    low, high = bandit.reward_range
    if low < policy.family.low or high > policy.family.high:
        raise ValueError(
            f"policy {name!r} has the family {policy.family}, which cannot take this "
            f"bandit's rewards in [{low:g}, {high:g}]; {_advice(policy, bandit)} would"
        )
    if policy.n_arms != bandit.n_arms:
        raise ValueError(f"policy {name!r} has {policy.n_arms} arms and the bandit {bandit.n_arms}")


def _advice(policy: Policy, bandit: Kind) -> str:
    low, high = bandit.reward_range
    families: list[Family] = [bandit.family]
    if low < high < math.inf:
        families.append(Bounded(low, high))
    if 0 < high - low < 1e50:
        families.append(Gaussian(variance=(high - low) ** 2 / 4))
    kind = KLUCB if isinstance(policy, IndexPolicy) else subclasses.compiled(type(policy))
    for family in families:
        with suppress(ValueError):
            return f"family={kind(0, family).family}"
    return f"KLUCB(family={bandit.family})"
