from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from klucb.policies import Policy
from klucb.serving.items import Segment
from klucb.serving.ledger.native import LedgerWorker
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Clock, Worker

@final
class Recommending(LedgerWorker):
    on_due: Callable[[Worker], object] | None
    on_half_life: Callable[[Recommending], object]
    def __init__(
        self,
        template: Policy,
        clock: Clock,
        window: float,
        shared: bool,
        half_life: float | None,
        count: str,
        weights: tuple[float, ...] | None,
    ) -> None: ...
    def recommend(
        self, k: int, candidates: object, scores: object, values: object, segment: object
    ) -> list[Impression[Any]]: ...
    def recommend_many(
        self, n: int, k: int, candidates: object, scores: object, values: object, segment: object
    ) -> list[list[Impression[Any]]]: ...
    def explain(self, segment: Segment) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def model(self) -> dict[str, Any]: ...
    def evidence(self) -> tuple[float, float, int]: ...
