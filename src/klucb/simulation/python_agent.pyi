from typing import final

from klucb.policies.agent import Agent

def bypasses_select(policy: object, name: str) -> bool: ...

@final
class PythonAgent(Agent):
    def __init__(self, policy: object, label: str, n_arms: int) -> None: ...
