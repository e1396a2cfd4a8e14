from collections.abc import Iterable, Iterator
from typing import Any, final

@final
class Ledger: ...

def entries(
    ledger: Ledger, snapshot: bytes, statuses: dict[int, int], claims: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[Any, ...]]: ...
