"""The service that earns."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, cast

import numpy as np
from numpy.typing import ArrayLike

from klucb._core import Bounded
from klucb._input.native import checked_vector, line_up
from klucb.families import Bernoulli, Poisson, describe
from klucb.policies import Policy, PooledKLUCB, overridden
from klucb.serving.items import MOST, Item, ItemT, Segment, as_item, as_items, as_segment
from klucb.serving.recommending import Recommending
from klucb.serving.service import Duration, Health, Service, as_seconds, slices
from klucb.serving.stats import Stats, stats
from klucb.serving.stores import Place
from klucb.serving.sync import background
from klucb.serving.sync.folder import JournalPlace
from klucb.serving.sync.header import Header
from klucb.serving.sync.journal import SLAB, Block
from klucb.serving.sync.keyring import Secret
from klucb.serving.sync.sender import new_id
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Clock, Outbox

ITEMS_A_SYNC = 1 << 16  # while a catalogue is first sent


class RecommenderHealth(Health):
    """Also the requests that were served without their segment, as the name has too many."""

    unsegmented: int


class Recommender(Service, Generic[ItemT]):
    """Picks items to show, and learns from rewards that come later, to any worker.

    An impression counts at once as a zero; a reward then adds its value. Every method is safe
    to call from several threads, and `recommend` and `reward` never wait for the store.

    Parameters
    ----------
    items
        Strings or integers. Those that have been removed are skipped.
    policy
        A template with no arms, whose family is Bernoulli, Poisson, or Bounded with low=0.
        The default is ``PooledKLUCB()``.
    store
        None for this process only, a path for SQLite, a redis:// or rediss:// URL, or a
        redis-py client.
    name
        Separates the recommenders that share a store.
    secret
        Signs the tokens; of a list, the first signs and all verify. Without it, a random key is
        kept in the store.
    half_life
        The seconds in which exposure and rewards decay to half.
    position_weights
        For each position of a slate, the chance that it is looked at.
    reward_window
        The seconds for which a token can be rewarded.
    sync_interval
        The seconds between syncs in the background; None syncs only on `sync()`.
    journal
        Keeps unsent changes in a file, which another worker on this host sends if this process
        dies. True puts it beside a SQLite store, or else in a folder that only this user can
        read; a path names the folder; False keeps them in memory only.
    clock
        A function that gives Unix seconds, and is then the only time there is: for tests and
        simulations.

    Examples
    --------
    >>> recommender = Recommender(["tea", "coffee"])
    >>> shown = recommender.recommend(k=2)
    >>> recommender.reward(shown[0].token), recommender.reward(shown[0].token)
    (True, False)
    """

    _worker: Recommending

    def __init__(
        self,
        items: Iterable[ItemT] = (),
        policy: Policy | None = None,
        *,
        store: "Place | None" = None,
        name: str = "default",
        secret: Secret = None,
        half_life: Duration | None = None,
        position_weights: ArrayLike | None = None,
        reward_window: Duration = 3600.0,
        sync_interval: Duration | None = 1.0,
        journal: JournalPlace = True,
        clock: Callable[[], float] | None = None,
    ) -> None:
        template = _template(policy)
        self._policy, self._family = type(template).__name__, template.family
        if half_life is not None:
            half_life = as_seconds(half_life, "half_life")
        weights = None
        if position_weights is not None:
            weights = tuple(checked_vector(position_weights, "position_weights", 1e-9, 1).tolist())
        self._least_weight = min(weights or [1])
        window, self._catalogue = as_seconds(reward_window, "reward_window"), as_items(items)

        high = self._family.high
        top = high if isinstance(self._family, Bounded) else 0
        worker = Recommending(
            template,
            weights,
            Clock(clock),
            window,
            store is not None,
            half_life,
            top,
            min(high, 1e100),
        )
        worker.on_due = None if sync_interval is None else background.tend_soon
        settings = {"family": describe(self._family), "half_life": half_life}
        self._open(
            worker,
            Header(settings=settings, weighted=self._least_weight < 1),
            store=store,
            name=name,
            secret=secret,
            sync_interval=sync_interval,
            journal=journal,
        )

    def _read_store(self) -> None:
        """Then tell it of those items that it lacks."""
        worker, items, self._catalogue = self._worker, self._catalogue, []
        for part in slices(len(items)):
            worker.expect(items[part])
        is_up = self._try_sync()
        for start in range(0, len(items), ITEMS_A_SYNC):
            for part in slices(min(start + ITEMS_A_SYNC, len(items)), start):
                worker.announce(items[part])
            if is_up and self._session.sender.unsent:
                is_up = self._try_sync()
        background.tend(worker)

    def recommend(
        self,
        k: int = 1,
        candidates: Iterable[ItemT] | None = None,
        *,
        scores: ArrayLike | Mapping[ItemT, float] | None = None,
        segment: Segment = None,
    ) -> "list[Impression[ItemT]]":
        """Up to k distinct items, best first. A candidate not seen before is added.

        `scores` line up with the candidates: a model's expected reward for each, on this request.
        Each `segment` learns its own ranking.
        """
        return self._worker.recommend(k, candidates, scores, segment)

    def reward(self, token: str, value: float = 1.0) -> bool:
        """Credit the impression that gave this token. The store counts one reward a token.

        Gives False for a forged, expired or repeated token, or a removed item.
        """
        return self._worker.reward(token, value)

    def health(self) -> RecommenderHealth:
        return {**super().health(), "unsegmented": self._worker.unsegmented}

    health.__doc__ = f"{Service.health.__doc__}`unsegmented` counts requests past the last segment."

    def learn(
        self,
        items: Iterable[ItemT],
        rewards: ArrayLike,
        impressions: ArrayLike | None = None,
        *,
        key: str | None = None,
        segment: Segment = None,
    ) -> bool:
        """Warm start from a log: each item's total of rewards over its impressions (default 1).

        With a `key`, this waits for the store, and applies once however many workers call it.
        Gives whether it was applied by this call.
        """
        if not isinstance(key, str | None):
            raise TypeError(f"key must be a str, got {key!r}")
        worker, keys = self._worker, self._session.reader.keys
        segment = as_segment(segment)
        worker.check_room([] if segment is None else [segment])
        rows, totals, counts = self._read_log(items, rewards, impressions)
        worker.check_open()
        if key is None or self._link is None:
            if key is not None and keys.setdefault(key, mine := new_id()) != mine:
                return False
            for part in slices(len(rows)):
                worker.learn(rows[part], totals[part], counts[part], segment)
            self._changed()
            return True

        self.sync()
        if key in self._session.reader.keys:
            return False
        outbox = Outbox()
        outbox.allocate = lambda room, time, place: Block.in_memory(SLAB, time)
        draft = worker.draft(outbox)
        for part in slices(len(rows)):
            worker.learn(rows[part], totals[part], counts[part], segment, draft)
        batch = self._session.sender.post(key, outbox.take()[0])
        self.sync()
        return self._session.reader.keys.get(key) == batch

    def _read_log(self, items: Any, rewards: Any, impressions: Any) -> tuple[list[Item], Any, Any]:
        columns = items, rewards, 1 if impressions is None else impressions
        table = line_up(("items", "rewards", "impressions"), columns)
        rows, counts = table.items(0, MOST, as_item), table.numbers(2, "impressions", 0, 1e50)
        totals = table.numbers(1, "rewards", 0, 1e50, counts)
        # Rewards can outrun weighted or decayed impressions, and those that are yet to be synced.
        counted = (counts > 0) & (counts % 1 == 0)
        ceiling = counts * min(self._family.high, 1e100) / self._least_weight
        for row in np.flatnonzero(counted & (totals > ceiling))[:1].tolist():
            raise ValueError(
                f"item {rows[row]!r} has rewards of {totals[row]:g} in {counts[row]:g} impressions"
                f"{table.where(row)}, more than {self._family} and the position weights allow"
            )
        return rows, totals, counts

    def add_items(self, items: Iterable[ItemT]) -> None:
        """Add items, or bring removed ones back with their history."""
        self._change(self._worker.restate, items, False)

    def remove_items(self, items: Iterable[ItemT]) -> None:
        """Stop showing these items, on every worker."""
        self._change(self._worker.restate, items, True)

    def reset_items(self, items: Iterable[ItemT]) -> None:
        """Forget these items' history, on every worker. Their earlier tokens are rejected."""
        self._change(self._worker.forget, items, False)

    def delete_items(self, items: Iterable[ItemT]) -> None:
        """Forget that these items ever existed, on every worker, and free their memory."""
        self._change(self._worker.forget, items, True)

    def _change(self, how: Any, items: Iterable[ItemT], detail: object) -> None:
        checked = as_items(items)
        self._worker.check_open()
        for part in slices(len(checked)):
            how(checked[part], detail)
        self._changed()

    def stats(self, segment: Segment = None) -> Stats[ItemT]:
        """The items that are not removed, in one segment or in all traffic, as columns.

        `lower` and `upper` are a 95% interval that holds however often one looks. `last_shown` is
        a Unix time, or NaN.
        """
        self._worker.start()
        segment = as_segment(segment)
        weighted = self._session.header.weighted
        return cast("Stats[ItemT]", stats(self._worker.ledger, self._family, segment, weighted))

    def __repr__(self) -> str:
        return (
            f"<Recommender {self._session.name!r}: {len(self._worker.ledger):,} items, "
            f"{self._policy}, {self._family}, {self._where()}>"
        )


def _template(policy: Policy | None) -> Policy:
    if policy is None:
        return PooledKLUCB()
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be one of klucb's policies, got {policy!r}")
    if methods := overridden(policy):
        raise TypeError(f"a recommender runs compiled code, and would ignore your {min(methods)}")
    if policy.n_arms:
        raise ValueError(f"policy is a template, so it must have no arms; it has {policy.n_arms}")
    if not (isinstance(policy.family, Bernoulli | Poisson | Bounded) and policy.family.low == 0):
        raise ValueError(
            "silence must mean a reward of 0, so the family must be Bernoulli, Poisson, or "
            f"Bounded with low=0; got {policy.family}"
        )
    return policy
