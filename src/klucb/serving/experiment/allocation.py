"""Which variant gets which users, after the decisions so far."""

from collections.abc import Mapping, Sequence

from klucb.inference.verdict import Reason, as_shares
from klucb.serving.experiment.native import POINT_BITS, Router

STRETCH = 1 << POINT_BITS


class Allocation:
    """Each variant owns pieces of a line, on which a hash gives each user a point.

    At a change, only variants that shrink give up points, so as few users move as can. They give up
    their newest first, so a ramp that is taken back leaves the same users where they were.
    """

    def __init__(self, weights: Sequence[float], founders: Sequence[int]) -> None:
        self.dropped = {each: Reason.WORSE for each in range(len(weights)) if each not in founders}
        self._founders = founders
        self._pieces: list[list[range]] = [[] for _ in weights]
        for rank, founder in enumerate(founders):
            self._pieces[founder].append(range(rank * STRETCH, (rank + 1) * STRETCH))
        self._sizes = [STRETCH * len(pieces) for pieces in self._pieces]
        self.set_shares(weights)

    def set_shares(self, weights: Sequence[float]) -> None:
        """Dropped variants get nothing. If that leaves no share at all, the rest get even ones."""
        self._weights = weights
        contending = [variant not in self.dropped for variant in range(len(weights))]
        weights = [weight * contends for weight, contends in zip(weights, contending, strict=True)]
        self.shares = as_shares(weights if any(weights) else contending)

        total = sum(self._sizes)
        sizes = [round(share * total) for share in self.shares]
        sizes[sizes.index(max(sizes))] += total - sum(sizes)
        changes = [new - old for new, old in zip(sizes, self._sizes, strict=True)]
        free: list[range] = []
        for pieces, change in zip(self._pieces, changes, strict=True):
            _move(pieces, free, -change)
        for pieces, change in zip(self._pieces, changes, strict=True):
            _move(free, pieces, change)
        self._sizes = sizes

    def drop(self, reasons: Mapping[int, Reason]) -> None:
        """Workers that were out of touch can drop each other's last. It stays."""
        for variant, reason in reasons.items():
            if len(self.dropped) < len(self.shares) - 1:
                self.dropped.setdefault(variant, reason)
        self.set_shares(self._weights)

    def finish(self, winner: int) -> None:
        """Give everybody this variant, even if it was dropped."""
        self.dropped = {each: Reason.BY_HAND for each in range(len(self.shares)) if each != winner}
        self.set_shares(self._weights)

    def router(self) -> Router:
        """What a request needs of this."""
        ends = [(each.stop, owner) for owner, own in enumerate(self._pieces) for each in own]
        return Router(self.shares, self._founders, sorted(ends))


def _move(source: list[range], target: list[range], points: int) -> None:
    while points > 0:
        piece = source.pop()
        if len(piece) > points:
            source.append(piece[:-points])
        target.append(piece[-points:])
        points -= len(piece)
