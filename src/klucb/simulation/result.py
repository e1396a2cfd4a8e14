"""What an experiment found."""

import html
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from klucb import _files
from klucb._version import __version__, check_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT, FORMAT_VERSION = "klucb result", 1
HEADINGS = ("policy", "mean", "stderr", "5%", "median", "95%", "best arm")


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """The outcome of `simulate`. Printing it shows its summary as a table.

    Attributes
    ----------
    times
        The rounds at which regret was recorded; the last is the horizon.
    regret
        By policy name, the pseudo-regret as runs x times.
    pulls
        By policy name, the pulls at the horizon as runs x arms.
    means, best_arms, lai_robbins, bandit
        The bandit's means, the arms with the best of them, its constant, and its description.
    policies, seed, batch, version
        Each policy's description, the `rng` that repeats the experiment, the batch size, and
        the version of klucb that ran it.
    """

    times: NDArray[np.int64]
    regret: dict[str, NDArray[np.float64]]
    pulls: dict[str, NDArray[np.int64]]
    means: NDArray[np.float64]
    best_arms: NDArray[np.intp]
    lai_robbins: float
    bandit: str
    policies: dict[str, str]
    seed: int
    batch: int
    version: str = field(default=__version__)

    def summary(self) -> dict[str, Any]:
        """Regret at the horizon, and the share of pulls that went to a best arm, as columns."""
        final = np.array([regret[:, -1] for regret in self.regret.values()])
        runs = final.shape[1]
        spread = final.std(axis=1, ddof=1) if runs > 1 else np.full(len(final), np.nan)
        q05, median, q95 = np.quantile(final, [0.05, 0.5, 0.95], axis=1)
        best = [pulls[:, self.best_arms].sum(axis=1).mean() for pulls in self.pulls.values()]
        return {
            "policy": list(self.regret),
            "mean": final.mean(axis=1),
            "stderr": spread / np.sqrt(runs),
            "q05": q05,
            "median": median,
            "q95": q95,
            "best_arm_share": np.array(best) / self.times[-1],
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw mean regret, a band over the middle 80% of runs, and the Lai-Robbins line."""
        from klucb.simulation.plot import plot_regret

        return plot_regret(self.times, self.regret, self.lai_robbins, ax)

    def save(self, file: _files.File) -> None:
        """Write the result to a path, atomically, or to a binary file."""
        header = {
            "version": FORMAT_VERSION,
            "simulated_by": self.version,
            "policies": list(self.policies.items()),
            "bandit": self.bandit,
            "seed": self.seed,
            "batch": self.batch,
        }
        arrays: _files.Arrays = {
            "times": self.times,
            "regret": np.stack(list(self.regret.values())),
            "pulls": np.stack(list(self.pulls.values())),
            "means": self.means,
            "best_arms": self.best_arms,
            "lai_robbins": np.array(self.lai_robbins),
        }
        _files.write(file, FORMAT, header, arrays)

    @classmethod
    def load(cls, file: _files.File) -> Self:
        """Read a saved result."""
        with _files.reading(file, FORMAT) as (header, arrays):
            check_format(header["version"], FORMAT_VERSION)
            policies = dict(header["policies"])
            return cls(
                times=arrays["times"],
                regret=dict(zip(policies, arrays["regret"], strict=True)),
                pulls=dict(zip(policies, arrays["pulls"], strict=True)),
                means=arrays["means"],
                best_arms=arrays["best_arms"],
                lai_robbins=float(arrays["lai_robbins"]),
                bandit=header["bandit"],
                policies=policies,
                seed=header["seed"],
                batch=header["batch"],
                version=header["simulated_by"],
            )

    def _caption(self) -> str:
        runs, horizon = len(next(iter(self.regret.values()))), self.times[-1]
        return (
            f"Regret after {horizon:,} rounds, over {runs:,} runs "
            f"(Lai-Robbins: {self.lai_robbins:.4g} ln T)"
        )

    def _rows(self) -> list[tuple[str, ...]]:
        summary = self.summary()
        # Two decimals, or enough to show three digits of the smallest mean.
        smallest = summary["mean"].min(initial=1, where=summary["mean"] > 0)
        decimals = 2 - int(np.floor(np.log10(smallest)))
        return [
            (str(name), *(f"{number:,.{decimals}f}" for number in numbers), f"{share:.1%}")
            for name, *numbers, share in zip(*summary.values(), strict=True)
        ]

    def __repr__(self) -> str:
        rows = [HEADINGS, *self._rows()]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        return "\n".join([self._caption(), *lines])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._rows())
        return f"<table><caption>{self._caption()}</caption>{line('th', HEADINGS)}{body}</table>"
