"""The service that finds out."""

import hmac
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic
from uuid import UUID

import numpy as np

from klucb.inference.report import Report
from klucb.inference.wording import late_rewards
from klucb.serving.experiment.config import Config
from klucb.serving.experiment.replica import Replica
from klucb.serving.experiment.stats import stats
from klucb.serving.items import ItemT
from klucb.serving.service import Duration, Service, as_seconds
from klucb.serving.stats import Stats
from klucb.serving.stores import Place
from klucb.serving.sync.folder import JournalPlace
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Secret, as_secrets
from klucb.serving.tokens import Impression
from klucb.serving.worker.native import Clock

Id = str | int | UUID | None


class Experiment(Service, Generic[ItemT]):
    """An A/B test: it splits visitors among variants, and drops each that is shown to be worse.

    A visitor is a user, or a call of `assign` without one. Their outcome is the sum of their
    rewards within a window after their first assignment, held to `high`. Only visitors whose window
    has ended count as evidence. With chance `confidence`, however often one looks, the best variant
    is not dropped, and equal variants give no winner. If several tie for best, that holds for any
    one named in advance.

    The settings up to `reward_window` are fixed when a name is first used. Every worker remembers
    each user and each reward, at about 50 bytes apiece. Past 50 million of either, new ones are
    served but not counted, and `health` warns.

    Parameters
    ----------
    variants
        From 2 to 1,000 strings, integers or booleans. A list is split evenly; a dict or a Series
        gives each its share at the start. The first is the control; otherwise their order does not
        matter. A set is taken in sorted order. A UUID stands for its text.
    high
        The largest reward, and the most that a visitor counts for. With 1, a user converts once.
    metrics
        Up to 100 further measures: a dict from each name to its `high`. They decide nothing.
    tolerance
        With 0.05, a variant is also dropped once it is shown to be less than 5% better than one
        that stays, so that the test ends. In doubt, the control stays. Differences and tolerances
        under 0.2% are never resolved.
    drop
        If False, the traffic stays as it is whatever the report says, as for a holdout.
    reward_window
        The seconds, or the timedelta, for which each visitor is followed. By default it is a day,
        and grows by itself, up to 28, while rewards still come late. It cannot foresee rewards that
        follow a lull, as after a free trial; once they come, `report` and `health` say so.
    rng
        Seeds the split, for simulations.
    clock, store, name, secret, sync_interval, journal
        As for `Recommender`. With a store, visitors finish and variants are dropped at a sync.

    Examples
    --------
    >>> from klucb import Experiment
    >>> now = 0
    >>> with Experiment(["dull", "catchy"], clock=lambda: now) as test:
    ...     while test.winner is None:
    ...         shown = test.assign()
    ...         if shown.item == "catchy":
    ...             accepted = test.reward(shown.token)
    ...         now += 600
    >>> test.winner
    'catchy'
    """

    _worker: Replica

    def __init__(
        self,
        variants: Iterable[ItemT] | Mapping[ItemT, float],
        *,
        confidence: float = 0.95,
        high: float = 1.0,
        metrics: Mapping[str, float] | None = None,
        tolerance: float = 0.0,
        drop: bool = True,
        reward_window: Duration | None = None,
        clock: Callable[[], float] | None = None,
        store: "Place | None" = None,
        name: str = "default",
        secret: Secret = None,
        sync_interval: Duration | None = 1.0,
        journal: JournalPlace = True,
        rng: Any = None,
    ) -> None:
        window = None if reward_window is None else as_seconds(reward_window, "reward_window")
        self._config = Config.checked(variants, confidence, high, metrics, tolerance, drop, window)
        # A store keeps the first salt. This one serves until the store has been read, or without.
        rng = np.random.default_rng(rng)
        *_, oldest = as_secrets(secret) or [rng.bytes(32)]
        purpose = json.dumps(["klucb users 1", str(name), self._config.variants])
        worker = Replica(self._config, Clock(clock), store is not None, rng)
        worker.salt = hmac.digest(oldest, purpose.encode(), "sha256")
        self._open(
            worker,
            Header(settings=self._config.to_header(), salt=worker.salt.hex()),
            store=store,
            name=name,
            secret=secret,
            sync_interval=sync_interval,
            journal=journal,
        )

    def assign(self, user: Id = None) -> Impression[ItemT]:
        """Give a visitor a variant, at random and by the current shares.

        The impression's `propensity` is the variant's share.
        A `user` gets the same one on every worker, until a drop or a change of shares moves them.
        A whole number or a UUID is the same user as its text. None or "" is always a new visitor.
        """
        return self._worker.assign(user)

    def reward(self, token: str, value: float = 1.0, *, metric: str | None = None) -> bool:
        """Add a value, from 0 to the metric's `high`, to the visitor who was given this token.

        A token counts once for each metric, but a value of 0 does not use it up. Gives False for a
        forged or repeated token, and once the visitor's longest window is over. The token of a
        dropped variant still counts.
        """
        number = 0 if metric is None else self._config.number_of_metric(metric)
        return self._worker.reward(token, value, number)

    def reward_user(
        self, user: Id, value: float = 1.0, *, metric: str | None = None, key: Id = None
    ) -> bool:
        """Add a value to a user, with no token. It counts if it falls within the user's window.

        A `key`, such as an order's id, counts once for each metric. Gives False if the reward is
        known not to count: the key is repeated, the longest window is over, or there is no such
        user. With a store, an unknown user gives True, since another worker may know them.
        """
        return self._worker.reward_user(user, value, self._config.number_of_metric(metric), key)

    def set_shares(self, shares: Mapping[ItemT, float]) -> None:
        """Split the traffic anew: here at once, and on other workers at their next sync.

        Name every contender. The numbers need not sum to 1, and may be 0. As few users move as can.
        One who is moved within their window, as by a drop too, still counts in the mean of their
        first variant, but not in a lift. A dropped variant cannot come back.
        """
        weights, contenders = self._config.weights_of(shares), self.contenders()
        for number, variant in enumerate(self._config.variants):
            if variant in contenders and number not in weights:
                raise ValueError(f"shares must name every contender, and lacks {variant!r}")
            if variant not in contenders and weights.get(number):
                raise ValueError(f"{variant!r} has been dropped, so it cannot have a share")
        self._decide("shares", [weights.get(each, 0.0) for each in range(len(self._config.shares))])

    def finish(self, variant: ItemT) -> None:
        """End the test by hand: everybody gets this variant, even if it had been dropped."""
        self._decide("finish", self._config.number_of_variant(variant, "variant"))

    def _decide(self, kind: str, choice: Any) -> None:
        self._worker.start()
        self._worker.check_open()
        self._worker.decide(kind, choice)
        self._changed()

    def contenders(self) -> list[ItemT]:
        """The variants that have not been dropped, in the order given."""
        self._worker.catch_up()
        return [self._config.design.variants[number] for number in self._worker.contenders]

    @property
    def winner(self) -> ItemT | None:
        """The last contender; None while there are several. With `drop=False`, see `report`."""
        self._worker.catch_up()
        left = self._worker.contenders
        return self._config.design.variants[left[0]] if len(left) == 1 else None

    def report(self, control: ItemT | None = None, metric: str | None = None) -> Report[ItemT]:
        """The verdict, and each variant's lift over the control, among the finished visitors.

        With a `metric`, the means and lifts are of that metric, but the verdict is not.
        """
        self._worker.catch_up()
        return self._worker.report(control, metric)

    def stats(self) -> Stats[ItemT]:
        """Running totals of the main metric, with the visitors who are still being followed.

        `impressions` counts the calls of `assign`, and `last_shown` is the time of the latest.
        `rewards` is the sum of the outcomes of the `visitors`, and `mean` is for one visitor. Its
        95% interval, from `lower` to `upper`, assumes a steady rate, and can be too low by the
        rewards still to come. `progress` is the share, from 0 to 1, of the evidence that would end
        a variant's `contending`. This reads every visitor, which `report` does not.
        """
        self._worker.catch_up()
        return stats(self._worker)

    def _warnings(self) -> list[str]:
        warnings, visitors = super()._warnings(), self._worker.visitors
        if visitors.is_full:
            warnings.append(f"it holds {visitors.limit:,} users or rewards, and counts no new ones")
        window, longer = self._worker.longer_window()
        return warnings if longer is None else [*warnings, late_rewards(window, longer)]

    def __repr__(self) -> str:
        left, size = len(self._worker.contenders), len(self._config.shares)
        return (
            f"<Experiment {self._session.name!r}: {left} of {size} variants contend, "
            f"{self._where()}>"
        )
