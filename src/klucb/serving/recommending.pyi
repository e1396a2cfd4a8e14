from collections.abc import Callable
from typing import Any, final

from klucb.policies import Policy
from klucb.serving.ledger.native import LedgerWorker
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Worker

@final
class Recommending(LedgerWorker):
    on_due: Callable[[Worker], object] | None
    def __init__(
        self, template: Policy, position_weights: tuple[float, ...] | None, *settings: Any
    ) -> None: ...
    def recommend(
        self, k: int, candidates: object, scores: object, segment: object
    ) -> list[Impression[Any]]: ...
