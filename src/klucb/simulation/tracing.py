"""One run, round by round."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._input.native import as_count
from klucb.simulation import named
from klucb.simulation.bandit import Bandit
from klucb.simulation.chunks import Chunk
from klucb.simulation.plan import MOST_RUNS, Bandits, Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRACED = 10**8  # pulls, at 16 bytes each


@dataclass(eq=False, repr=False, kw_only=True)
class Trace:
    """The outcome of `trace`.

    Attributes
    ----------
    arms, rewards
        What each round chose and got. On a cascade they are rounds x slots, and the reward of an
        item that was not read is NaN.
    policy, bandit
        The policy as the run left it, and the bandit that it played.
    regret, answer
        The pseudo-regret at the end; with `until`, the arm that the run stopped at, or else -1.
    seed, run
        The `rng` and the number that repeat it.
    """

    arms: NDArray[np.intp]
    rewards: NDArray[np.float64]
    policy: Any
    bandit: Bandit
    regret: float
    answer: int
    seed: int
    run: int
    _unplayed: Any

    def plot(self, ax: "Axes | None" = None, *, arms: ArrayLike | None = None) -> "Axes":
        """Draw the arms' means and KL bounds over time, and below them the pulls.

        `arms` are those to draw: by default the six most pulled. Gives the upper axes.
        """
        from klucb.simulation.trace_plot import draw

        return draw(ax, self.bandit, self._unplayed, self.arms, self.rewards, arms)

    def __repr__(self) -> str:
        return (
            f"<Trace of {named.describe(self.policy)}: {len(self.arms):,} rounds, "
            f"regret {self.regret:.4g}>"
        )


def trace(
    bandit: Bandits,
    policy: named.PolicyLike,
    horizon: int,
    *,
    rng: Any = None,
    run: int = 0,
    batch: int = 1,
    delay: Any = None,
    until: float | None = None,
) -> Trace:
    """Play the run of this number that `simulate` plays with this `rng`, and keep every round.

    The arguments are those of `simulate`. The policy that is passed stays as it is.

    Examples
    --------
    >>> from klucb import KLUCB, Bandit
    >>> story = trace(Bandit([0.9, 0.8]), KLUCB(), 1000, rng=0)
    >>> story.arms.shape, float(story.policy.counts.sum())
    ((1000,), 1000.0)
    """
    run = as_count(run, "run", 0, MOST_RUNS - 1)
    plan = Plan.checked(horizon, rng, batch, delay, until, None)
    played = plan.bandit_for(bandit, run)
    kind, name = played._kind, type(policy).__name__
    unplayed = named.prepare(name, policy, played, plan.until)
    as_count(plan.horizon, "the horizon of a trace", 1, MOST_TRACED // max(kind.slots, 1))

    shape = (plan.horizon, kind.slots) if kind.slots else (plan.horizon,)
    # With `until`, most of these pages may never be touched.
    arms, rewards = np.empty(shape, np.intp), np.empty(shape)
    if kind.slots:
        rewards.fill(np.nan)
    chunk = Chunk(plan, name, unplayed, range(run, run + 1), [kind])
    records = chunk.blank_records()
    game, final = chunk.start(0, records)
    game.log_to(arms, rewards)
    chunk.finish([game], game.advance)
    return Trace(
        arms=arms[: game.time],
        rewards=rewards[: game.time],
        policy=final,
        bandit=played,
        regret=float(records.regret[0, -1]),
        answer=game.answer,
        seed=plan.seeds.seed,
        run=run,
        _unplayed=unplayed,
    )
