from typing import final

from typing_extensions import disjoint_base

from klucb.serving.worker.native import Clock, Lock, Outbox

@disjoint_base
class Listener: ...

@final
class Ledger:
    def __new__(
        cls,
        lock: Lock,
        clock: Clock,
        outbox: Outbox | None,
        half_life: float | None,
        high: float,
        keeps_squares: bool,
    ) -> Ledger: ...
    def __len__(self) -> int: ...
    @property
    def lock(self) -> Lock: ...
    @property
    def rate(self) -> float: ...
