from typing import Any, final

from klucb.serving.items import Item
from klucb.serving.ledger.native import LedgerWorker
from klucb.serving.tokens import Impression

def identity_of(user: Item, salt: bytes) -> int: ...

@final
class Experimenting(LedgerWorker):
    def __init__(
        self,
        variants: tuple[Item, ...],
        confidence: float,
        salt: bytes,
        rng: Any,
        *settings: Any,
    ) -> None: ...
    def assign(self, user: Item | None) -> Impression[Any]: ...
    def contenders(self) -> list[Item]: ...
    def progress(self) -> dict[Item, float]: ...
