"""One run, round by round."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._input.native import as_count
from klucb.simulation import names, native, players
from klucb.simulation.bandit import Bandit
from klucb.simulation.chunks import Chunk
from klucb.simulation.environments import UserKind
from klucb.simulation.plan import MOST_RUNS, Bandits, Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRACED = 10**8  # pulls, at 16 bytes each
OBSERVATION = np.dtype([("round", np.intc), ("arm", np.intc), ("reward", np.float64)])


@dataclass(eq=False, repr=False, kw_only=True)
class Trace:
    """The outcome of `trace`.

    Attributes
    ----------
    arms, rewards
        What each round chose and got. For ranked lists they are rounds x slots. The reward of an
        item that a cascade's user did not read is NaN. In an environment, a reward is the sum of
        what arrived for that arm in that round, or NaN; a slot without a candidate has the arm -1.
    policy, bandit
        The policy as the run left it, and the bandit or the copy of the environment that it played.
    regret, answer
        The pseudo-regret at the end; with `until`, the arm that the run stopped at, or else -1.
    seed, run
        The `rng` and the number that repeat it.
    """

    arms: NDArray[np.intp]
    rewards: NDArray[np.float64]
    policy: Any
    bandit: Any
    regret: float
    answer: int
    seed: int
    run: int
    _unplayed: Any
    _observations: NDArray[np.void] | None = None  # if they are not each round's own rewards

    @property
    def observations(self) -> NDArray[np.void]:
        """What the policy was told, in order: the fields `round` (from 0), `arm` and `reward`."""
        if self._observations is not None:
            return self._observations
        given = ~np.isnan(self.rewards)
        listed = np.empty(given.sum(), OBSERVATION)
        listed["round"], listed["arm"] = given.nonzero()[0], self.arms[given]
        listed["reward"] = self.rewards[given]
        return listed

    def plot(self, ax: "Axes | None" = None, *, arms: ArrayLike | None = None) -> "Axes":
        """Draw the arms' means and KL bounds over time, and below them the pulls.

        Means and bounds are of what the policy had been told, with its prior and its forgetting.
        The upper bound is the index of `KLUCB` or `PooledKLUCB`, and for any other policy that of
        plain KL-UCB; under `Bounded` that is Bernoulli's, stretched over the range. `arms` are
        those to draw: by default the six most pulled. Gives the upper axes.
        """
        from klucb.simulation.trace_plot import draw

        return draw(
            ax, self.bandit, self._unplayed, self.arms, self.rewards, self.observations, arms
        )

    def __repr__(self) -> str:
        return (
            f"<Trace of {names.describe(self.policy)}: {len(self.arms):,} rounds, "
            f"regret {self.regret:.4g}>"
        )


def trace(
    bandit: Bandits,
    policy: players.PolicyLike,
    horizon: int,
    *,
    rng: Any = None,
    run: int = 0,
    batch: int = 1,
    delay: Any = None,
    until: float | None = None,
    tolerance: float = 0.0,
) -> Trace:
    """Play the run of this number that `simulate` plays with this `rng`, and keep every round.

    The arguments are those of `simulate`. The policy that is passed stays as it is. The horizon
    times the slots is at most 100 million.

    Examples
    --------
    >>> from klucb import KLUCB, Bandit
    >>> story = trace(Bandit([0.9, 0.8]), KLUCB(), 1000, rng=0)
    >>> story.arms.shape, float(story.policy.counts.sum())
    ((1000,), 1000.0)
    """
    run = as_count(run, "run", 0, MOST_RUNS - 1)
    plan = Plan.checked(horizon, rng, batch, delay, until, tolerance, None)
    (played, kind), name = plan.bandit_for(bandit, run), type(policy).__name__
    unplayed = players.prepare(name, policy, kind, plan.until)
    as_count(plan.horizon, "the horizon of a trace", 1, MOST_TRACED // max(kind.slots, 1))

    shape = (plan.horizon, kind.slots) if kind.slots else (plan.horizon,)
    # With `until`, most of these pages may never be touched.
    arms, rewards = np.empty(shape, np.intp), np.empty(shape)
    is_prompt = (
        plan.batch == 1 and plan.delay == 0 and isinstance(played, Bandit) and not kind.slots
    )
    log = native.Log(arms, rewards, not is_prompt)
    chunk = Chunk(plan, name, unplayed, range(run, run + 1), [kind])
    records = chunk.blank_records()
    game = chunk.start(0, records)
    game.run.log = log
    chunk.finish([game.run], game.run.advance)
    return Trace(
        arms=arms[: game.run.time],
        rewards=rewards[: game.run.time],
        policy=game.policy,
        bandit=game.kind.environment if isinstance(game.kind, UserKind) else played,
        regret=float(records.regret[0, -1]),
        answer=game.run.answer,
        seed=plan.seeds.seed,
        run=run,
        _unplayed=unplayed,
        _observations=None if is_prompt else log.observations(OBSERVATION),
    )
