"""Playing some runs of one policy, in slices short enough to watch and to stop."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from klucb.policies import Panel, Policy
from klucb.simulation import native
from klucb.simulation.kinds import ANY_REWARD, Kind
from klucb.simulation.plan import Plan, Records
from klucb.simulation.players import PolicyLike, is_compiled

SLICE = 0.02  # seconds of play between two looks at the outside world
LONGEST_START = 4096  # rounds; a run's first ones can be far slower than the last run's last


class Game(NamedTuple):
    """A run, with its own copies of the policy and the bandit."""

    run: native.Run
    policy: Any
    kind: Kind
    learner: Policy | native.PythonAgent  # has the means and counts of what the policy has learnt


class Chunk:
    """Some runs of one policy. In the caller's process, it can be watched and stopped.

    `kinds` has each run's bandit, or one for all. This is no dataclass, which Dask would take
    apart to look for tasks.
    """

    played = 0  # rounds, with those that a run saved by stopping
    stopped = False
    on_slice: Callable[[], object] | None = None
    pace = 1  # the rounds in a slice

    def __init__(
        self, plan: Plan, name: str, policy: PolicyLike, runs: range, kinds: list[Kind]
    ) -> None:
        self.plan, self.name, self.policy, self.runs, self.kinds = plan, name, policy, runs, kinds
        self.compiled = is_compiled(policy)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Dask leaves arrays where they lay in its message; compiled code needs them aligned."""
        vars(self).update(state)
        for fields in map(vars, [self.plan, *self.kinds]):
            for name, value in fields.items():
                if isinstance(value, np.ndarray):
                    fields[name] = np.require(value, requirements="A")

    def play(self) -> Records:
        """Play all the runs."""
        records = self.blank_records()
        together = len(self.runs) if plays_together(self.policy, self.plan) else 1
        for first in range(0, len(self.runs), together):
            try:
                self._play_rows(range(first, first + together), records)
            except Exception as error:
                numbers = f"run {self.runs[first]}"
                if together > 1:
                    numbers = f"runs {self.runs[first]} to {self.runs[-1]}"
                error.add_note(f"while playing policy {self.name!r} in {numbers}")
                raise
        return records

    def blank_records(self) -> Records:
        return Records.blank(len(self.runs), len(self.plan.times), self.kinds[0].n_arms)

    def _play_rows(self, rows: range, records: Records) -> None:
        games = [self.start(row, records) for row in rows]
        runs = [game.run for game in games]
        self.finish(runs, runs[0].advance if len(runs) == 1 else partial(_together, games))
        for row, (run, _, _, learner) in zip(rows, games, strict=True):
            records.stopped[row], records.answers[row] = run.time, run.answer
            records.simple_regret[row] = run.simple_regret(learner.means, learner.counts)

    def start(self, row: int, records: Records) -> Game:
        """The run that fills in this row of the records."""
        number, seeds, kind = self.runs[row], self.plan.seeds, self.kinds[row % len(self.kinds)]
        kind = kind.for_run(lambda: seeds.for_environment(number))
        policy: Any = self.policy
        policy = agent = policy.__deepcopy__({}) if self.compiled else copy.deepcopy(policy)
        if hasattr(policy, "seed"):
            policy.seed(seeds.for_policy(number))
        if not self.compiled:
            label = f"policy {self.name!r} in run {number}"
            agent = native.PythonAgent(policy, label, kind.n_arms)
        world = kind.world(policy.family if isinstance(policy, Policy) else ANY_REWARD)
        run = native.new_run(agent, world, self.plan, number, records, row)
        return Game(run, policy, kind, agent)

    def finish(self, runs: Sequence[native.Run], advance: Callable[[int], object]) -> None:
        """Advance the runs to their end."""
        self.pace = min(self.pace, LONGEST_START)
        left = len(runs) * self.plan.horizon
        while left:
            if self.stopped:
                raise CancelledError
            started = perf_counter()
            advance(self.pace)
            self.pace = int(self.pace * min(SLICE / (perf_counter() - started + 1e-9), 16)) + 1
            before, left = left, sum(run.left for run in runs)
            self.played += before - left
            if self.on_slice:
                self.on_slice()


def plays_together(policy: PolicyLike, plan: Plan) -> bool:
    """Whether its runs go side by side, so that they share each call of the user's function."""
    return plan.batch == 1 and is_compiled(policy) and Panel.takes(policy)


def _together(games: list[Game], rounds: int) -> None:
    going = [game for game in games if game.run.left]
    panel = Panel(game.policy for game in going)
    native.advance_together([game.run for game in going], rounds, panel.score)
