"""Getting chunks played: here, on threads or on any executor, behind a progress bar."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from itertools import islice

from klucb.simulation.chunks import Chunk
from klucb.simulation.plan import Records

Show = Callable[[int], object]  # is told of the rounds played so far
Keep = Callable[[Chunk, Records], object]


def play_here(chunks: Iterable[Chunk], keep: Keep, show: Show | None) -> None:
    """Play the chunks on the caller's thread."""
    finished = 0
    for chunk in chunks:
        if show:
            chunk.on_slice = lambda: show(finished + chunk.played)  # noqa: B023
        keep(chunk, chunk.play())
        finished += chunk.played


def play_on(
    executor: futures.Executor, at_once: int, chunks: Iterator[Chunk], keep: Keep, show: Show | None
) -> None:
    """Keep this many chunks submitted until all are played. On the way out, stop what is left."""
    pending: dict[futures.Future[Records], Chunk] = {}
    finished = 0
    try:
        while True:
            for chunk in islice(chunks, at_once - len(pending)):
                pending[executor.submit(Chunk.play, chunk)] = chunk
            if not pending:
                return
            for future in futures.wait(pending, 0.1, futures.FIRST_COMPLETED).done:
                chunk = pending.pop(future)
                keep(chunk, future.result())
                finished += len(chunk.runs) * chunk.plan.horizon
            if show:
                show(finished + sum(chunk.played for chunk in pending.values()))
    finally:
        for future, chunk in pending.items():
            chunk.stopped = True
            future.cancel()


def wants_bar(progress: bool | None) -> bool:
    """By default, whether someone is watching and tqdm is installed."""
    if progress is not None:
        return progress
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return watched and importlib.util.find_spec("tqdm") is not None


@contextmanager
def bar(total: int) -> Iterator[Show]:
    """A progress bar over this many rounds."""
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=" rounds", unit_scale=True, leave=False) as shown:
        yield lambda played: shown.update(played - shown.n)
