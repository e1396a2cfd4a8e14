"""`simulate`: splits the runs into chunks, has them played, and gathers what they record."""

import math
from collections.abc import Iterator
from concurrent import futures
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from klucb._input.native import as_count
from klucb.kernels.dispatch import usable_cores
from klucb.simulation import executors, names, players
from klucb.simulation.bandit import Bandit
from klucb.simulation.chunks import Chunk, plays_together
from klucb.simulation.environments import UserKind
from klucb.simulation.kinds import Kind
from klucb.simulation.plan import MOST_RUNS, Bandits, Plan, Records, is_factory
from klucb.simulation.result import Result

SMALL = 50_000  # rounds times arms; it is over before threads would pay
BYTES_IN_FLIGHT = 32 << 20  # of bandits, on an executor with an unknown number of workers
# The most runs and bytes in a chunk that holds a bandit or a policy for each run.
LARGEST_CHUNK, CHUNK_BYTES = 1024, 16 << 20


def simulate(
    bandit: Bandits,
    policies: players.Policies,
    horizon: int,
    runs: int = 100,
    *,
    rng: Any = None,
    batch: int = 1,
    delay: Any = None,
    until: float | None = None,
    tolerance: float = 0.0,
    times: ArrayLike | None = None,
    workers: int | None = None,
    executor: futures.Executor | None = None,
    progress: bool | None = None,
) -> Result:
    """Play each policy on the bandit for `horizon` rounds, `runs` times over.

    Parameters
    ----------
    bandit
        A `Bandit`, an environment, or a function that makes one for each run from a
        `numpy.random.Generator`. The function is called in this process, and all that it makes must
        have the same number of arms. An environment is any object with these members:

        - `n_arms`, and ``seed(rng)``. Each run plays a deep copy, seeded alike for every policy.
        - ``regret(arms, t)`` gives what the list of chosen arms loses in round t, from 0.
        - ``play(arms, t)`` is called next. It gives the (arm, reward) pairs that arrive in this
          round: any number, also of earlier pulls. The policy gets an `update` for each.
        - Optionally `slots`, the length of a ranked list. Without it, `arms` holds one arm.
        - Optionally ``candidates(t)``, the arms that may be chosen, or None for all. If they are
          too few, `arms` is shorter, or empty.
    policies
        A dict by name, a list, or one policy. Any object with ``select()`` and
        ``update(arm, reward)`` will do. Each run plays a reseeded deep copy. Policies without
        names are named by their class, and two of one class by the arguments in which they differ,
        or else by a number. A built-in policy with no arms gets as many as the bandit has.
    horizon, runs
        The rounds of a run, up to 1e15, and the runs of each policy, up to 10 million.
    rng
        Anything that `numpy.random.default_rng` takes. The numbers depend on it alone, and
        within a run every policy gets the same rewards from a given arm.
    batch
        Feedback arrives every this many rounds, up to 10 million. The choices come from
        ``select_many(batch)``, or from calls of ``select()`` if the policy has no such method.
    delay
        The further rounds that are played before a reward arrives: a number, a scipy.stats
        distribution, or a sample of observed delays, in which inf is a reward that never came.
        Draws are rounded up, and a round's delay is the same for every policy. With a batch, a
        reward arrives at the end of the batch in which it falls due. One that falls due after the
        horizon never arrives. Memory grows with the rewards that are on their way.
    until
        A confidence. A run ends once the policy's ``contenders(until)`` is one arm. It is
        refused for arms that change and for ranked lists.
    tolerance
        With `until`, an arm whose mean is within this much of the best is a right answer. The
        policy is asked for ``contenders(until, tolerance)``.
    times
        The rounds at which to record regret, besides the horizon. By default there are under 250,
        among them 1, 2 and 5 times every power of ten.
    workers
        Threads; all usable cores by default. With `executor`, how many workers it has: at most
        twice as many chunks of runs are submitted at once, each with a copy of the bandit. That
        default is 64, or for a bandit of many megabytes as few as this machine's cores.
    executor
        Any `concurrent.futures.Executor`, to run on in place of threads. Ctrl-C then cancels the
        chunks that have not started, and the progress bar moves as chunks finish.
    progress
        Whether to show a bar. By default, on a terminal or in a notebook, if tqdm is installed.

    Examples
    --------
    >>> from klucb import IMED, KLUCB
    >>> result = simulate(Bandit([0.9, 0.8]), [KLUCB(), IMED()], 1000, runs=20, rng=0)
    >>> result.pulls["IMED"].shape
    (20, 2)
    """
    if executor is not None and not isinstance(executor, futures.Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, got {executor!r} "
            "(a Dask client gives one with get_executor())"
        )
    runs = as_count(runs, "runs", 1, MOST_RUNS)
    if workers is not None:
        workers = as_count(workers, "workers", 1, 100_000)
    plan = Plan.checked(horizon, rng, batch, delay, until, tolerance, times)
    simulation = Simulation(plan, bandit, policies, runs)
    small = executor is None and simulation.is_small()
    workers = 1 if small else workers or simulation.default_workers(executor is not None)

    with ExitStack() as stack:
        show = None
        if (progress or not small) and executors.wants_bar(progress):
            show = stack.enter_context(executors.bar(simulation.rounds))
        if executor is not None:
            executors.play_on(
                executor, 2 * workers, simulation.chunks(workers, 2), simulation.keep, show
            )
        elif workers == 1:
            executors.play_here(simulation.chunks(1, 1), simulation.keep, show)
        else:
            threads = stack.enter_context(futures.ThreadPoolExecutor(workers, "klucb"))
            executors.play_on(
                threads, 4 * workers, simulation.chunks(workers, 8), simulation.keep, show
            )
    return simulation.result()


class Simulation:
    """One call of `simulate`."""

    def __init__(self, plan: Plan, bandits: Bandits, policies: players.Policies, runs: int) -> None:
        self.plan, self.bandits, self.runs = plan, bandits, runs
        _, first = plan.bandit_for(bandits, 0)
        self.first, self.varies = first, is_factory(bandits)
        self.policies = {
            name: players.prepare(name, policy, first, plan.until)
            for name, policy in names.by_name(policies).items()
        }
        self.rounds = len(self.policies) * runs * plan.horizon
        self.records = {
            name: Records.blank(runs, len(plan.times), first.n_arms) for name in self.policies
        }
        self.means = np.full((runs, first.n_arms), math.nan) if self.varies else first.means
        self.lai_robbins = bandits.lai_robbins() if isinstance(bandits, Bandit) else math.nan

    def is_small(self) -> bool:
        compiled = [
            not isinstance(self.first, UserKind),
            *map(players.is_compiled, self.policies.values()),
        ]
        return self.rounds * self.first.n_arms <= SMALL and all(compiled)

    def default_workers(self, on_executor: bool) -> int:
        if not on_executor:
            return usable_cores()
        # An executor does not tell its size, and each chunk carries the bandit.
        return min(max(BYTES_IN_FLIGHT // (2 * self.first.size), usable_cores()), 64)

    def chunks(self, workers: int, each: int) -> Iterator[Chunk]:
        """For every policy, about this many chunks for each worker. They are made as needed."""
        size = -(-self.runs // (workers * each))
        if any(plays_together(policy, self.plan) for policy in self.policies.values()):
            # The more runs share a call of the index, the cheaper it is.
            size = max(-(-self.runs // workers), LARGEST_CHUNK // 8)
            size = min(size, _most_runs(200 * self.first.n_arms))
        if self.varies:
            size = min(size, _most_runs(self.first.size))
        for start in range(0, self.runs, size):
            runs = range(start, min(start + size, self.runs))
            kinds = list(map(self._kind, runs)) if self.varies else [self.first]
            for name, policy in self.policies.items():
                yield Chunk(self.plan, name, policy, runs, kinds)

    def _kind(self, number: int) -> Kind:
        bandit = self.plan.bandit_for(self.bandits, number)[1] if number else self.first
        if bandit.n_arms != self.first.n_arms:
            raise ValueError(
                f"every run's bandit must have the same number of arms, but run 0 has "
                f"{self.first.n_arms} and run {number} has {bandit.n_arms}"
            )
        for name, policy in self.policies.items():
            players.check_suits(name, policy, bandit)
        if bandit.means.ndim == 1:
            self.means[number] = bandit.means
        return bandit

    def keep(self, chunk: Chunk, records: Records) -> None:
        for whole, part in zip(self.records[chunk.name], records, strict=True):
            whole[chunk.runs.start : chunk.runs.stop] = part

    def result(self) -> Result:
        plan, kind = self.plan, self.first

        def column(field: str) -> dict[str, Any]:
            return {name: getattr(records, field) for name, records in self.records.items()}

        return Result(
            times=plan.times,
            regret=column("regret"),
            best_share=column("best_share"),
            pulls=column("pulls"),
            simple_regret=column("simple_regret"),
            stopped=column("stopped") if plan.until else {},
            answers=column("answers") if plan.until else {},
            means=self.means,
            best_arms=kind.best_arms[: 0 if self.varies else None].copy(),
            changes=kind.changes[: 0 if self.varies else None].copy(),
            bandit_per_run=self.varies,
            lai_robbins=self.lai_robbins,
            bandit=names.describe(self.bandits),
            policies={name: names.describe(policy) for name, policy in self.policies.items()},
            seed=plan.seeds.seed,
            batch=plan.batch,
            delay=plan.delay if isinstance(plan.delay, int) else str(plan.delay),
            until=plan.until,
            tolerance=plan.tolerance,
        )


def _most_runs(bytes_each: int) -> int:
    return min(1 + CHUNK_BYTES // bytes_each, LARGEST_CHUNK)
