from typing_extensions import disjoint_base

@disjoint_base
class Agent: ...

@disjoint_base
class HasAgent: ...

@disjoint_base
class Ranker: ...
