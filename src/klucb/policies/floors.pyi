from typing_extensions import disjoint_base

from klucb.policies.tournament import Tournament

@disjoint_base
class Floors(Tournament): ...
