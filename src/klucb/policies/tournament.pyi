from typing_extensions import disjoint_base

from klucb.policies.base import Policy

@disjoint_base
class Tournament(Policy): ...
