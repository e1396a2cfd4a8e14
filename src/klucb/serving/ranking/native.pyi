from typing import final

from klucb.arms.native import Columns
from klucb.serving.ledger.cells import Listener

@final
class LedgerColumns(Columns): ...

@final
class Ranking(Listener): ...
