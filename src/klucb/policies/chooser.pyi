from typing_extensions import disjoint_base

from klucb.policies.statistics import Statistics

@disjoint_base
class Chooser(Statistics): ...
