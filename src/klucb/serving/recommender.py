"""The service that earns."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, cast

from numpy.typing import ArrayLike

from klucb._core import Bounded
from klucb._input.native import checked_vector
from klucb.families import Bernoulli, Poisson, describe
from klucb.policies import Policy, PooledKLUCB, overridden
from klucb.serving.advice import Advice
from klucb.serving.items import ItemT, Segment, as_items, as_segment
from klucb.serving.ledger.native import COUNTS
from klucb.serving.ranking.native import Recommending
from klucb.serving.service import Duration, Health, Service, as_seconds, slices
from klucb.serving.stats import Stats, stats
from klucb.serving.stores import Place
from klucb.serving.sync import background
from klucb.serving.sync.folder import JournalPlace
from klucb.serving.sync.header import Header
from klucb.serving.sync.keyring import Secret
from klucb.serving.tokens import Impression
from klucb.serving.warm_start import WarmStart
from klucb.serving.worker.native import Clock

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ITEMS_A_SYNC = 1 << 16  # while a catalogue is first sent


class RecommenderHealth(Health):
    """How a recommender's worker is doing."""

    unsegmented: int
    reward_window: float


class TrafficModel(TypedDict):
    """What a recommender has learnt of its traffic as a whole."""

    prior: dict[str, float] | None
    position_weights: list[float]
    delays: dict[str, float]
    dispersion: float


class Recommender(Service, Generic[ItemT]):
    """Picks items to show, and learns from rewards that come later, to any worker.

    It also learns what each position is worth, how late rewards come and, under `Poisson()`, how
    much they spread. An impression whose outcome is still open narrows its item's bound, so
    traffic spreads, but does not lower its estimate. Every method is safe to call from several
    threads, and requests and rewards never wait for the store. The class is generic in its items,
    as in `Recommender[str]`. A duration is in seconds, or a `timedelta`.

    Parameters
    ----------
    items
        Strings or integers, of which 1 and "1" differ; a UUID stands for its string. Those that
        have been removed are skipped.
    policy
        A template with no arms that does not forget, by default ``PooledKLUCB()``. Its family is
        Bernoulli, Poisson, or Bounded with low=0; with ``count="rewarded"``, Bounded may have any
        finite ends. Under Bounded, rewards are summed in narrow ranges, which keeps means exact and
        moves bounds by at most about 1e-4 of the family's width.
    store
        None for this process only, a path for SQLite, a redis://, rediss:// or postgresql:// URL,
        or a redis-py client.
    name
        Separates the recommenders that share a store.
    secret
        Signs the tokens; of a list, the first signs and all verify. Without it, a random key is
        kept in the store.
    half_life
        The seconds in which impressions and rewards decay to half. A reward decays from the time
        of its impression.
    position_weights
        For each position of a slate, the chance that it is looked at. Without them, they are learnt
        for the first 32 positions, and never rise with the position.
    reward_window
        The seconds for which a token can be rewarded or seen. None is 30 days, and shortens, down
        to an hour, as far as is needed to remember at most a million spent tokens.
    count
        When an impression counts: once it is "served"; once it is "seen", by a call of `seen` or
        `reward`; or once it is "rewarded", 0 included, so that silence says nothing and positions
        play no part. A store keeps a name's choice.
    sync_interval
        The seconds between syncs in the background; None syncs only on `sync()`. With None, a
        seeded template makes the same choices on every run, given a `clock` if time plays a part.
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
        reward_window: Duration | None = None,
        count: Literal["served", "seen", "rewarded"] = "served",
        sync_interval: Duration | None = 1.0,
        journal: JournalPlace = True,
        clock: Callable[[], float] | None = None,
    ) -> None:
        if not (isinstance(count, str) and count in COUNTS):
            raise ValueError(f'count must be "served", "seen" or "rewarded", got {count!r}')
        template = _template(policy, count)
        self._policy, self._family = type(template).__name__, template.family
        if half_life is not None:
            half_life = as_seconds(half_life, "half_life")
        weights = None
        if position_weights is not None:
            if count == "rewarded":
                raise ValueError('with count="rewarded", position_weights would have no effect')
            weights = tuple(checked_vector(position_weights, "position_weights", 1e-9, 1).tolist())
        self._least_weight, self._catalogue = min(weights or [1]), as_items(items)
        window = math.inf if reward_window is None else as_seconds(reward_window, "reward_window")

        shared, self._advice = store is not None, Advice(name)
        worker = Recommending(template, Clock(clock), window, shared, half_life, count, weights)
        worker.on_due = None if sync_interval is None else background.maintain_soon
        worker.on_half_life = self._advice.review
        settings: dict[str, Any] = {"family": describe(self._family), "half_life": half_life}
        if count != "served":
            settings["count"] = count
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
        background.maintain(worker)

    def recommend(
        self,
        k: int = 1,
        candidates: Iterable[ItemT] | None = None,
        *,
        scores: ArrayLike | Mapping[ItemT, float] | None = None,
        values: ArrayLike | Mapping[ItemT, float] | None = None,
        segment: Segment = None,
    ) -> "list[Impression[ItemT]]":
        """Up to k distinct items, best first; none if nothing is eligible.

        Parameters
        ----------
        k
            At most the number of `position_weights`, if those were given.
        candidates
            The items to choose among, by default all. One not seen before is added, and a repeated
            one keeps its first score and value.
        scores
            For each candidate, a model's expected reward on this request. The recommender learns
            each item's correction to it.
        values
            For each candidate, what a reward of 1 is worth, such as a price. They scale the
            ranking only, and need a family that starts at 0. A score or value of 0 comes last.
        segment
            A string, an integer or a tuple of those. Each segment learns its own ranking, and
            borrows from the others. Past 100,000 segments, a request is served without one.
        """
        return self._worker.recommend(k, candidates, scores, values, segment)

    def recommend_many(
        self,
        n: int,
        k: int = 1,
        candidates: Iterable[ItemT] | None = None,
        *,
        scores: ArrayLike | Mapping[ItemT, float] | None = None,
        values: ArrayLike | Mapping[ItemT, float] | None = None,
        segment: Segment = None,
    ) -> "list[list[Impression[ItemT]]]":
        """A list of n slates, at most 100 million, with no feedback between them: a mailing.

        The other arguments are those of `recommend`. In a loop of that method, the earlier slates
        would count as failures until their rewards come. Here they stay open to the end. If no
        token has been rewarded yet, this worker then keeps them open for up to a day, until half of
        their expected rewards have come or the rewards have stopped.
        """
        return self._worker.recommend_many(n, k, candidates, scores, values, segment)

    def seen(self, token: str) -> bool:
        """Count the impression that gave this token, once. This needs ``count="seen"``.

        Gives False for a forged or expired token, one that is known to have been seen or rewarded,
        or a removed item.
        """
        return self._worker.seen(token)

    def reward(self, token: str, value: float = 1.0) -> bool:
        """Credit the impression that gave this token. The store counts one reward a token.

        Gives False for a forged, expired or repeated token, or a removed item. None or a number is
        a forged token. A value that the family does not allow raises, and leaves the token unspent.
        """
        if self._worker.reward(token, value):
            return True
        self._advice.review(self._worker)
        return False

    def health(self) -> RecommenderHealth:
        """How this worker is doing, as plain values that `json.dumps` takes. It never waits.

        `error` says why it is out of step with the store or the other workers, or is None.
        `warnings` are sentences on what else needs attention, such as rewards that expire, or a
        half-life that is too short. `seconds_since_sync` is the age of the last sync that worked,
        and `lag` the seconds of the others' changes that the last one left unread. `unsent` counts
        the changes that the store has not acknowledged. `impressions`, `accepted` and `rejected`
        count this process's requests and rewards, and `unsegmented` the requests that were past
        the last segment. `reward_window` is the one in force.
        """
        worker = self._worker
        return {
            **super().health(),
            "unsegmented": worker.unsegmented,
            "reward_window": worker.reward_window,
        }

    def _warnings(self) -> list[str]:
        return super()._warnings() + self._advice.review(self._worker)

    def learn(
        self,
        items: Iterable[ItemT],
        rewards: ArrayLike,
        impressions: ArrayLike | None = None,
        *,
        key: str | None = None,
        segment: Segment | Iterable[Segment] = None,
    ) -> bool:
        """Warm start from a log: each item's total of rewards over its impressions (default 1).

        Repeated items add up. The impressions count as settled, and as shown in the first position.
        A row with more rewards than a whole number of impressions can give is refused, as its
        columns are probably swapped. Only rows of one impression tell how rewards spread: under
        `Bounded`, any other is taken for rewards at the two ends, which gives the widest bounds.

        `segment` is one for all the rows, or a column (not a tuple), in which a blank is no
        segment. With a `key`, this waits for the store, and applies once however many workers call
        it. Gives whether it was applied by this call.
        """
        if not isinstance(key, str | None):
            raise TypeError(f"key must be a str, got {key!r}")
        log = WarmStart(self._worker, items, rewards, impressions, segment, self._least_weight)
        if key is not None and self._link is not None:
            return log.send_once(key, self._session, self.sync)
        if key is not None and not log.takes_key(key, self._session):
            return False
        log.add()
        self._changed()
        return True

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
        """Forget that these items ever existed, on every worker, and free their memory.

        As with a reset, a change that another worker made before it heard of this is dropped.
        """
        self._change(self._worker.forget, items, True)

    def _change(self, how: Any, items: Iterable[ItemT], detail: object) -> None:
        checked = as_items(items)
        self._worker.check_open()
        for part in slices(len(checked)):
            how(checked[part], detail)
        self._changed()

    def stats(self, segment: Segment = None) -> Stats[ItemT]:
        """The items that are not removed, in one segment or in all traffic, as columns.

        `impressions` are weighted by `position_weights` if those were given, and `mean` is
        `rewards` over `impressions`. `lower` and `upper` are a 95% interval for it that holds
        however often one looks; under `Poisson()`, it takes the spread of the rewards so far for
        the true one. `estimate` is the rule's rate for the first position once all rewards are in.
        `index` is what it ranks by in a request without candidates, and the largest wins: for `MED`
        the chance of coming first, and for another rule that draws at random the estimate.
        `last_shown` is a Unix time in any segment, or NaN. `to_dict()` gives plain values for JSON.
        """
        self._worker.start()
        columns = stats(self._worker, as_segment(segment), self._session.reader.header.weighted)
        return cast("Stats[ItemT]", columns)

    def model(self) -> TrafficModel:
        """What has been learnt of the traffic as a whole, as plain values for JSON.

        `prior` has the `mean` and the `weight` of the pulls that are added to every item, or is
        None. `position_weights` are the given or the learnt ones. `delays` has a reward's `mean`
        delay in seconds, and the shares that come within a `minute`, an `hour`, a `day` and a
        `week`; the fit blurs them. `dispersion` is the rewards' variance over their mean under
        `Poisson()`, and otherwise 1.
        """
        self._worker.start()
        return cast(TrafficModel, self._worker.model())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the 20 leading items' rates, intervals and shares of the traffic, and give the axes.

        They go on a new figure, or on `ax`, which may fit fewer. This needs the `plot` extra.
        """
        from klucb.serving.plot import plot_items

        return plot_items(self.stats(), ax)

    def __repr__(self) -> str:
        return (
            f"<Recommender {self._session.name!r}: {len(self._worker.ledger):,} items, "
            f"{self._policy}, {self._family}, {self._where()}>"
        )


def _template(policy: Policy | None, count: str) -> Policy:
    if policy is None:
        return PooledKLUCB()
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be one of klucb's policies, got {policy!r}")
    if methods := overridden(policy):
        raise TypeError(f"a recommender runs compiled code, and would ignore your {min(methods)}")
    if policy.n_arms:
        raise ValueError(f"policy is a template, so it must have no arms; it has {policy.n_arms}")
    family = policy.family
    if not isinstance(family, Bernoulli | Poisson | Bounded) or family.low == -math.inf:
        raise ValueError(
            "the family must be Bernoulli, Poisson, or Bounded with finite ends, since rewards and "
            f"silence need a floor; got {family}"
        )
    if family.low != 0 and count != "rewarded":
        raise ValueError(
            f'silence means a reward of 0, so {family} needs low=0, or else count="rewarded"'
        )
    return policy
