"""The service that finds out."""

import hmac
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, Generic, cast

import numpy as np
from numpy.typing import NDArray

from klucb._core import Bounded
from klucb._input.native import as_list, checked_number
from klucb.families import describe
from klucb.serving.experimenting import Experimenting
from klucb.serving.items import Item, ItemT, as_item
from klucb.serving.service import Service, as_seconds
from klucb.serving.stats import Stats, stats
from klucb.serving.stores import Place
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Secret, as_secrets
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Clock

MOST_VARIANTS = 1000


class ExperimentStats(Stats[ItemT]):
    """The columns of a recommender, and two more."""

    contending: NDArray[np.bool_]
    progress: NDArray[np.float64]


class Experiment(Service, Generic[ItemT]):
    """Splits traffic evenly among variants, and drops each for good once it is shown to be worse.

    With chance `confidence`, a best variant is never dropped, and equal variants never give a
    winner, however often one looks. Rewards are amounts in [0, high]. The variants, `confidence`
    and `high` are fixed when a name is first used. `rng` seeds the split, for simulations. The
    other arguments are those of `Recommender`.

    Examples
    --------
    >>> from klucb import Experiment
    >>> with Experiment(["dull", "catchy"]) as test:
    ...     while test.winner is None:
    ...         shown = test.assign()
    ...         if shown.item == "catchy":
    ...             accepted = test.reward(shown.token)
    >>> test.winner
    'catchy'
    """

    _worker: Experimenting

    def __init__(
        self,
        variants: Iterable[ItemT],
        *,
        confidence: float = 0.95,
        high: float = 1.0,
        store: "Place | None" = None,
        name: str = "default",
        secret: Secret = None,
        reward_window: float = 3600.0,
        sync_interval: float | None = 1.0,
        rng: Any = None,
    ) -> None:
        self._variants = _checked(variants)
        self._family = Bounded(0, checked_number(high, "high", 1e-100, 1e100))
        confidence = checked_number(confidence, "confidence", 0, 1)
        window, rng = as_seconds(reward_window, "reward_window"), np.random.default_rng(rng)
        in_order = tuple(sorted(self._variants, key=lambda item: (isinstance(item, str), item)))
        settings = {
            "kind": "experiment",
            "variants": in_order,
            "confidence": confidence,
            "family": describe(self._family),
            "half_life": None,
        }
        # A store keeps the first salt. This one serves until the store has been read, or without.
        *_, oldest = as_secrets(secret) or [rng.bytes(32)]
        purpose = json.dumps(["klucb users 1", str(name), in_order])
        salt = hmac.digest(oldest, purpose.encode(), "sha256")
        high, shared = self._family.high, store is not None
        worker = Experimenting(
            in_order, confidence, salt, rng, Clock(), window, shared, None, high, high
        )
        self._open(
            worker,
            Header(settings=settings, salt=salt.hex()),
            store=store,
            name=name,
            secret=secret,
            sync_interval=sync_interval,
            journal=True,
        )

    def _read_store(self) -> None:
        is_up = self._try_sync()
        self._worker.announce(list(self._variants))
        if is_up:
            self._try_sync()

    def reward(self, token: str, value: float = 1.0) -> bool:
        """Credit the visitor who got this token. Gives whether it was accepted."""
        return self._worker.reward(token, value)

    def assign(self, user: str | int | None = None) -> Impression[ItemT]:
        """Give a visitor one of the contenders, at random.

        A `user` gets the same one on every worker while it contends, and counts for one reward.
        """
        return self._worker.assign(user)

    def contenders(self) -> list[ItemT]:
        """The variants that have not been dropped."""
        left = set(self._worker.contenders())
        return [variant for variant in self._variants if variant in left]

    @property
    def winner(self) -> ItemT | None:
        """The last contender; None while there are several."""
        left = self._worker.contenders()
        return cast(ItemT, left[0]) if len(left) == 1 else None

    def stats(self) -> ExperimentStats[ItemT]:
        """Each variant's totals, whether it contends, and its `progress` to being dropped."""
        totals = stats(self._worker.ledger, self._family, None, False)
        row_of = {item: row for row, item in enumerate(totals["item"])}
        rows = [row_of[variant] for variant in self._variants]
        progress = self._worker.progress()
        return {
            "item": list(self._variants),
            "impressions": totals["impressions"][rows],
            "rewards": totals["rewards"][rows],
            "mean": totals["mean"][rows],
            "lower": totals["lower"][rows],
            "upper": totals["upper"][rows],
            "last_shown": totals["last_shown"][rows],
            "contending": np.array([variant in progress for variant in self._variants]),
            "progress": np.array([progress.get(variant, 1.0) for variant in self._variants]),
        }

    def __repr__(self) -> str:
        left = len(self._worker.contenders())
        return (
            f"<Experiment {self._session.name!r}: {left} of {len(self._variants)} variants "
            f"contend, {self._where()}>"
        )


def _checked(variants: Iterable[ItemT]) -> list[ItemT]:
    items: list[Item] = as_list(variants, "variants", MOST_VARIANTS, as_item)
    if len(items) < 2:
        raise ValueError(f"an experiment needs at least two variants, got {items}")
    ((item, times),) = Counter(items).most_common(1)
    if times > 1:
        raise ValueError(f"variants must differ, got {item!r} {times} times")
    return cast(list[ItemT], items)
