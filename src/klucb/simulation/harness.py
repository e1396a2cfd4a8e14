"""Runs an experiment, in chunks of runs, on threads or on any executor."""

import copy
import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from klucb._inputs import as_count
from klucb.kernels.dispatch import usable_cores
from klucb.simulation import engine
from klucb.simulation.bandit import Bandit
from klucb.simulation.entrants import Player, Policies, entrants
from klucb.simulation.result import Result

MOST_ROUNDS, MOST_RUNS, LARGEST_BATCH = 10**15, 10**7, 10**7
SLICE = 0.02  # seconds that a run plays between two looks at the outside world

Rows = tuple[NDArray[np.float64], NDArray[np.int64]]


def simulate(
    bandit: Bandit,
    policies: Policies,
    horizon: int,
    runs: int = 100,
    *,
    rng: Any = None,
    batch: int = 1,
    workers: int | None = None,
    executor: futures.Executor | None = None,
    progress: bool | None = None,
) -> Result:
    """Play each policy on the bandit for `horizon` rounds, `runs` times over.

    Parameters
    ----------
    policies
        A dict by name, a list, or one policy. Any object with ``select()`` and
        ``update(arm, reward)`` will do. Each run plays a reseeded deep copy.
    rng
        Anything that `numpy.random.default_rng` takes. The numbers depend on it alone, and
        within a run every policy gets the same rewards from a given arm.
    batch
        Feedback arrives every this many rounds.
    workers
        Threads; all usable cores by default. With `executor`, how many workers it has.
    executor
        Any `concurrent.futures.Executor`, to run on in place of threads.
    progress
        Whether to show a bar. By default, on a terminal or in a notebook, if tqdm is installed.

    Examples
    --------
    >>> from klucb import IMED, KLUCB
    >>> result = simulate(Bandit([0.9, 0.8]), [KLUCB(), IMED()], 1000, runs=20, rng=0)
    >>> result.pulls["IMED"].shape
    (20, 2)
    """
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be a Bandit, got {bandit!r}")
    if executor is not None and not isinstance(executor, futures.Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, got {executor!r} "
            "(a Dask client gives one with get_executor())"
        )
    times = checkpoints(as_count(horizon, "horizon", 1, MOST_ROUNDS))
    runs = as_count(runs, "runs", 1, MOST_RUNS)
    batch = as_count(batch, "batch", 1, LARGEST_BATCH)
    if workers is None:
        workers = usable_cores() if executor is None else 64
    workers = as_count(workers, "workers", 1, 100_000)
    players = entrants(policies, bandit)
    seed = _seed(rng)
    bound = bandit.lai_robbins()

    regret = {name: np.empty((runs, len(times))) for name in players}
    pulls = {name: np.empty((runs, len(bandit.means)), np.int64) for name in players}
    size = -(-runs // (8 * workers if executor is None else 2 * workers))
    chunks = [
        Chunk(bandit, name, player, seed, range(start, min(start + size, runs)), times, batch)
        for name, player in players.items()
        for start in range(0, runs, size)
    ]
    with ExitStack() as stack:
        show = stack.enter_context(_bar(progress, len(players) * runs * int(times[-1])))
        if executor is None:
            executor = stack.enter_context(futures.ThreadPoolExecutor(workers, "klucb"))
        for chunk, rows in stack.enter_context(_dispatch(executor, chunks, show)):
            where = slice(chunk.runs.start, chunk.runs.stop)
            regret[chunk.name][where], pulls[chunk.name][where] = rows

    return Result(
        times=times,
        regret=regret,
        pulls=pulls,
        means=bandit.means,
        best_arms=np.flatnonzero(bandit._gaps == 0),
        lai_robbins=bound,
        bandit=repr(bandit),
        policies={name: _describe(player) for name, player in players.items()},
        seed=seed,
        batch=batch,
    )


def checkpoints(horizon: int) -> NDArray[np.int64]:
    """The rounds at which regret is recorded: smooth on a linear and on a logarithmic axis."""
    rounds = np.outer(10 ** np.arange(16, dtype=np.int64), [1, 2, 5]).ravel()
    grids = np.geomspace(1, horizon, 100).round(), np.linspace(0, horizon, 101).round()
    times = np.unique(np.concatenate([rounds, *grids, [horizon]]).astype(np.int64))
    return times[(times >= 1) & (times <= horizon)]


def _seed(rng: Any) -> int:
    """One integer that reproduces the experiment."""
    generator = np.random.default_rng(rng)
    return int(rng) if isinstance(rng, int | np.integer) else int.from_bytes(generator.bytes(16))


def _describe(player: Player) -> str:
    has_repr = type(player).__repr__ is not object.__repr__
    return repr(player) if has_repr else type(player).__qualname__


@dataclass(eq=False)
class Chunk:
    """Some runs of one policy. On a thread, it also reports its progress and can be stopped."""

    bandit: Bandit
    name: str
    player: Player
    seed: int
    runs: range
    times: NDArray[np.int64]
    batch: int
    played: int = 0
    stopped: bool = False

    def play(self) -> Rows:
        bandit, horizon = self.bandit, int(self.times[-1])
        regret = np.empty((len(self.runs), len(self.times)))
        pulls = np.zeros((len(self.runs), len(bandit.means)), np.int64)
        key = np.random.SeedSequence(self.seed).generate_state(2, np.uint64).tolist()
        steps = 1
        for row, number in enumerate(self.runs):
            label = f"policy {self.name!r} in run {number}"
            try:
                player = copy.deepcopy(self.player)
                if hasattr(player, "seed"):
                    entropy = np.random.SeedSequence(self.seed, spawn_key=[number])
                    player.seed(np.random.default_rng(entropy))
                run = engine.Run(
                    player,
                    label,
                    bandit._source,
                    key,
                    number,
                    self.batch,
                    bandit._gaps,
                    self.times,
                    regret[row],
                    pulls[row],
                )
                while run.time < horizon:
                    if self.stopped:
                        return regret, pulls
                    started, before = time.perf_counter(), run.time
                    run.advance(steps)
                    self.played += run.time - before
                    pace = (run.time - before) / (time.perf_counter() - started + 1e-9)
                    steps = min(int(pace * SLICE) + 1, 64 * steps)
            except Exception as error:
                error.add_note(f"while playing {label}")
                raise
        return regret, pulls


@contextmanager
def _dispatch(
    executor: futures.Executor, chunks: list[Chunk], show: Callable[[int], object]
) -> Iterator[Iterator[tuple[Chunk, Rows]]]:
    """Give each chunk's rows as it ends. On the way out, stop whatever is left."""
    pending: dict[futures.Future[Rows], Chunk] = {}

    def results() -> Iterator[tuple[Chunk, Rows]]:
        finished = 0
        while pending:
            done, _ = futures.wait(pending, 0.1, futures.FIRST_EXCEPTION)
            for future in done:
                chunk = pending.pop(future)
                yield chunk, future.result()
                finished += len(chunk.runs) * int(chunk.times[-1])
            show(finished + sum(chunk.played for chunk in pending.values()))

    try:
        for chunk in chunks:
            pending[executor.submit(Chunk.play, chunk)] = chunk
        yield results()
    finally:
        for chunk in chunks:
            chunk.stopped = True
        for future in pending:
            future.cancel()


@contextmanager
def _bar(wanted: bool | None, total: int) -> Iterator[Callable[[int], object]]:
    if wanted is None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        wanted = watched and importlib.util.find_spec("tqdm") is not None
    if not wanted:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=" rounds", unit_scale=True, leave=False) as bar:
        yield lambda played: bar.update(played - bar.n)
