"""A log's rows, checked and on their way into a recommender."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from klucb._input.native import line_up
from klucb.serving.items import MOST, Segment, as_item, as_segment
from klucb.serving.ledger.native import Ledger, LedgerWorker
from klucb.serving.service import slices
from klucb.serving.sync.journal import SLAB, Block
from klucb.serving.sync.sender import new_id
from klucb.serving.sync.session import Session
from klucb.serving.worker.native import Outbox

ROUNDING = 2.0**-23  # one step of a float32, by which a total may pass an end


class WarmStart:
    """The arguments of `Recommender.learn`. `least_weight` is that of a position."""

    def __init__(
        self,
        worker: LedgerWorker,
        items: Any,
        rewards: Any,
        impressions: Any,
        segment: Any,
        least_weight: float,
    ) -> None:
        family, self._worker = worker.family, worker
        names: tuple[str, ...] = "items", "rewards", "impressions"
        columns: tuple[Any, ...] = items, rewards, 1 if impressions is None else impressions
        if isinstance(segment, Iterable) and not isinstance(segment, str | bytes | tuple):
            names, columns = (*names, "segment"), (*columns, segment)
        table = line_up(names, columns)
        self._items = table.items(0, MOST, as_item)
        self._counts = counts = table.numbers(2, "impressions", 0, 1e50)
        totals = table.numbers(1, "rewards", -1e50 if family.low < 0 else 0, 1e50, counts)
        if "segment" in names:
            self._segments = table.items(3, MOST, _segment_in_column)
        else:
            self._segments = [as_segment(segment)] * len(self._items)

        # Rewards can outrun weighted or decayed impressions, and those that are yet to be synced.
        counted = (counts > 0) & (counts % 1 == 0)
        floor, ceiling = counts * family.low, counts * min(family.high, 1e100) / least_weight
        ceiling = np.where(counted, ceiling, np.inf)
        above = totals > ceiling + ROUNDING * abs(ceiling)
        below = totals < floor - ROUNDING * abs(floor)
        self._totals = totals.clip(floor, ceiling)
        for row in np.flatnonzero(above | below)[:1].tolist():
            raise ValueError(
                f"item {self._items[row]!r} has rewards of {totals[row]:g} in {counts[row]:g} "
                f"impressions{table.where(row)}, {'more' if above[row] else 'less'} than {family} "
                "and the position weights allow"
            )
        worker.check_room([each for each in dict.fromkeys(self._segments) if each is not None])
        worker.check_open()

    def add(self, draft: Ledger | None = None) -> None:
        """Add the rows to the worker's ledger, or to a draft."""
        columns = self._items, self._totals, self._counts, self._segments
        for part in slices(len(self._items)):
            self._worker.learn(*[column[part] for column in columns], draft)  # type: ignore[arg-type, call-arg]

    def takes_key(self, key: str, session: Session) -> bool:
        """Without a store: whether this log is the first with the key."""
        return session.reader.keys.setdefault(key, mine := new_id()) == mine

    def send_once(self, key: str, session: Session, sync: Callable[[], None]) -> bool:
        """Send the rows as one batch. Gives whether it was the store's first with the key."""
        sync()
        if key in session.reader.keys:
            return False
        outbox = Outbox()
        outbox.allocate = lambda room, time, place: Block.in_memory(SLAB, time)
        self.add(self._worker.draft(outbox))
        batch = session.sender.post(key, outbox.take()[0])
        sync()
        return session.reader.keys.get(key) == batch


def _segment_in_column(value: Any) -> Segment:
    """NaN and pandas' NA are blanks. Neither equals itself."""
    return None if type(value).__name__ == "NAType" or value != value else as_segment(value)
