from typing_extensions import disjoint_base

from klucb._core import Family

@disjoint_base
class Statistics:
    @property
    def family(self) -> Family: ...
    @property
    def n_arms(self) -> int: ...
