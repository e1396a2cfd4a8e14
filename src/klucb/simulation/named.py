"""Naming the policies of an experiment, and checking that they suit its bandit."""

import copy
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import BuiltinMethodType
from typing import Any, Protocol

from klucb._core import Bounded, Family
from klucb.families import Gaussian
from klucb.policies import KLUCB, IndexPolicy, Policy, subclasses
from klucb.simulation import engine
from klucb.simulation.bandit import Bandit
from klucb.simulation.python_agent import bypasses_select


class PolicyLike(Protocol):
    """What `simulate` needs of a policy."""

    def select(self) -> Any: ...
    def update(self, arm: int, reward: float, /) -> object: ...


Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]


def by_name(policies: Policies) -> dict[str, Any]:
    """The policies under the names that they were given, or else under their classes'."""
    if isinstance(policies, Mapping):
        named = dict(policies)
    elif hasattr(policies, "select") or not isinstance(policies, Iterable):
        named = {type(policies).__name__: policies}
    else:
        listed = list(policies)
        named = dict(zip(_names(listed), listed, strict=True))
    if not named:
        raise ValueError("there is no policy to simulate")
    for name in named:
        if not isinstance(name, str | int | float):
            raise TypeError(f"a policy's name must be a string or a number, got {name!r}")
    return named


def describe(thing: object) -> str:
    """Its repr, without addresses in memory."""
    if type(thing).__repr__ is object.__repr__:
        return type(thing).__qualname__
    return re.sub(r"<(?:function )?(?:\S*\.)?(\S+)(?: object)? at 0x\w+>", r"\1", repr(thing))


def _names(policies: list[Any]) -> list[str]:
    """Each one's class, then the arguments that set it apart in its class, then a number."""
    classes = [type(policy).__name__ for policy in policies]
    if len(set(classes)) == len(classes):
        return classes
    arguments = [_arguments(describe(policy)) for policy in policies]
    names, seen = [], Counter[str]()
    for name, own in zip(classes, arguments, strict=True):
        peers = [theirs for other, theirs in zip(classes, arguments, strict=True) if other == name]
        if apart := [each for each in own if not all(each in theirs for theirs in peers)]:
            name += f"({', '.join(apart)})"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _arguments(call: str) -> list[str]:
    """The arguments in a text such as "A(b=1, c=D(e=2, f=3))"."""
    arguments: list[str] = []
    for piece in call.partition("(")[2].removesuffix(")").split(", "):
        if arguments and sum(map(arguments[-1].count, "([{")) > sum(
            map(arguments[-1].count, ")]}")
        ):
            piece = f"{arguments.pop()}, {piece}"
        arguments.append(piece)
    return [argument for argument in arguments if argument]


def is_compiled(policy: object) -> bool:
    """Whether playing the policy's compiled core leaves out nothing that a subclass changed."""
    methods = "select", "select_many", "rank", "update", "seed", "contenders"
    return isinstance(policy, Policy) and all(
        isinstance(getattr(policy, name), BuiltinMethodType) for name in methods
    )


def prepare(name: str, policy: Any, bandit: Bandit, until: float | None) -> PolicyLike:
    """A private copy of the policy, with as many arms as the bandit."""
    if isinstance(policy, type) or not (hasattr(policy, "select") and hasattr(policy, "update")):
        raise TypeError(f"a policy is an object with select() and update(), got {policy!r}")
    if until is not None and not hasattr(policy, "contenders"):
        raise TypeError(f"with until, policy {name!r} needs a method contenders(confidence)")
    prepared: PolicyLike = copy.deepcopy(policy)
    if isinstance(prepared, Policy) and prepared.n_arms == 0:
        engine.grow(prepared, bandit.n_arms)
    check_suits(name, prepared, bandit)
    return prepared


def check_suits(name: str, policy: PolicyLike, bandit: Bandit) -> None:
    """Refuse a policy that cannot play this bandit."""
    if bandit._kind.slots and (not hasattr(policy, "rank") or bypasses_select(policy, "rank")):
        raise TypeError(f"on a cascade, policy {name!r} needs a method rank(slots) of its own")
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


def _advice(policy: Policy, bandit: Bandit) -> str:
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
