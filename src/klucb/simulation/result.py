"""What a simulation found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from klucb._input import files
from klucb._input.native import as_count
from klucb._version import __version__, check_format
from klucb.simulation import tables
from klucb.simulation.tables import Columns, stderr

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT, FORMAT_VERSION = "klucb result", 3
BY_POLICY = "regret", "best_share", "pulls", "simple_regret", "stopped", "answers"
SHARED = "times", "means", "best_arms", "changes", "lai_robbins"
SETTINGS = "bandit_per_run", "batch", "delay", "until", "tolerance"


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """The outcome of `simulate`. Printing it shows its summary as a table.

    Attributes
    ----------
    times
        The rounds at which regret was recorded; the last is the horizon.
    regret, best_share
        By policy name, as runs x times: the pseudo-regret, and the share of the pulls so far
        that went to a best arm.
    pulls
        By policy name, the pulls at the end as runs x arms.
    simple_regret
        By policy name, for each run: how far the mean of the best-looking arm at its end is below
        the best mean. That arm is the run's answer, or else the one with the highest mean reward
        that the policy knows of. In an environment it is `regret` of that arm, or of the
        best-looking list. It is NaN if no reward arrived, or if the result is from klucb 0.2 or
        before and the run has no answer.
    stopped, answers
        With `until`, by policy name: each run's last round, and its arm or -1.
    means, best_arms, changes, lai_robbins, bandit
        The bandit's means, the arms that are always best, the rounds after which it changes, its
        constant, and its description. An environment's means and constant are NaN.
    bandit_per_run
        Whether each run had its own bandit. If so, `means` is runs x arms (NaN for a piecewise
        one), and there are no best arms, changes or constant.
    policies, seed, batch, delay, until, tolerance, version
        Each policy's description, the `rng` that repeats the experiment, the settings of those
        names, and the version of klucb that ran it.
    """

    times: NDArray[np.int64]
    regret: dict[str, NDArray[np.float64]]
    best_share: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    pulls: dict[str, NDArray[np.int64]]
    simple_regret: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    stopped: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    answers: dict[str, NDArray[np.intp]] = field(default_factory=dict)
    means: NDArray[np.float64]
    best_arms: NDArray[np.intp]
    changes: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    lai_robbins: float
    bandit: str
    bandit_per_run: bool = False
    policies: dict[str, str]
    seed: int | tuple[int, ...]
    batch: int
    delay: int | str = 0
    until: float | None = None
    tolerance: float = 0.0
    version: str = __version__

    def __post_init__(self) -> None:
        for name, pulls in self.pulls.items():
            if name not in self.best_share:  # version 1 knows it only at the horizon
                self.best_share[name] = np.full(self.regret[name].shape, np.nan)
                self.best_share[name][:, -1] = pulls[:, self.best_arms].sum(axis=1) / self.times[-1]
            if name not in self.simple_regret:  # versions 1 and 2 know it only of an answer
                self.simple_regret[name] = self._gaps_of(self.answers.get(name))

    def __setstate__(self, state: dict[str, Any]) -> None:
        Result.__init__(
            self, **{key: state[key] for key in state.keys() & self.__dataclass_fields__}
        )
        vars(self).update(state)

    @property
    def runs(self) -> int:
        """The number of runs of each policy."""
        return len(next(iter(self.regret.values())))

    def summary(self, at: int | None = None) -> Columns:
        """As columns: regret and the best arms' share, at a recorded round or the horizon.

        The columns are `policy`, `mean`, `stderr`, `q05`, `median`, `q95` and `best_arm_share`.
        With `until`, `samples`, `samples_stderr` and `samples_median` tell how long runs took, and
        `errors` and `undecided` are the shares of runs with a wrong answer and with none.
        """
        when = self._position(at)
        regret = np.array([regret[:, when] for regret in self.regret.values()])
        q05, median, q95 = np.quantile(regret, [0.05, 0.5, 0.95], axis=1)
        columns = {
            "policy": list(self.regret),
            "mean": regret.mean(axis=1),
            "stderr": stderr(regret.T),
            "q05": q05,
            "median": median,
            "q95": q95,
            "best_arm_share": np.array([s[:, when].mean() for s in self.best_share.values()]),
        }
        if self.until is None:
            return columns
        stopped = np.array(list(self.stopped.values()))
        samples = np.minimum(stopped, self.times[when])
        answered = (stopped == samples) & (np.array(list(self.answers.values())) >= 0)
        return columns | {
            "samples": samples.mean(axis=1),
            "samples_stderr": stderr(samples.T),
            "samples_median": np.median(samples, axis=1),
            "errors": (answered & [self._is_wrong(name) for name in self.answers]).mean(axis=1),
            "undecided": (~answered).mean(axis=1),
        }

    def differences(self, baseline: str | None = None, at: int | None = None) -> Columns:
        """As columns: the mean of a policy's regret less a baseline's, run by run, and its error.

        The columns are `policy`, `baseline`, `mean` and `stderr`. With no baseline, there is a row
        for each pair of policies.
        """
        when = self._position(at)
        if baseline is None:
            pairs = [(later, earlier) for earlier, later in combinations(self.regret, 2)]
        else:
            self._check_names([baseline])
            pairs = [(name, baseline) for name in self.regret if name != baseline]
        excess = np.array([self.regret[a][:, when] - self.regret[b][:, when] for a, b in pairs])
        excess = excess.reshape(len(pairs), self.runs)
        return {
            "policy": [name for name, _ in pairs],
            "baseline": [name for _, name in pairs],
            "mean": excess.mean(axis=1),
            "stderr": stderr(excess.T),
        }

    def curves(self) -> Columns:
        """As columns, in long form: the regret of each policy in each run at each recorded round.

        The columns are `policy`, `run`, `round` and `regret`. With `until`, `stopped` and `answer`
        are the run's last round and its arm.
        """
        names, length = np.array(list(self.regret), object), len(self.times)
        columns = {
            "policy": names.repeat(self.runs * length),
            "run": np.tile(np.arange(self.runs).repeat(length), len(names)),
            "round": np.tile(self.times, len(names) * self.runs),
            "regret": np.ravel(list(self.regret.values())),
        }
        if self.until is not None:
            columns["stopped"] = np.repeat(list(self.stopped.values()), length)
            columns["answer"] = np.repeat(list(self.answers.values()), length)
        return columns

    def combine(self, other: "Result") -> Self:
        """A new result: with more runs of the same policies, or with other policies.

        More runs must come from another seed, and other policies must have as many runs.
        Policies, delays and functions that make bandits are compared only by their descriptions.
        The new `seed` is a tuple if there were several.
        """
        if not isinstance(other, Result):
            raise TypeError(f"a result combines with another result, got {other!r}")
        more_runs = self.policies.keys() == other.policies.keys()
        stacks_means = more_runs and self.bandit_per_run
        # Where there is a constant, it stands for the bandit better than the description does.
        for name in *SETTINGS, *SHARED, "bandit" if np.isnan(self.lai_robbins) else "lai_robbins":
            ours, theirs = getattr(self, name), getattr(other, name)
            same = np.array_equal(ours, theirs, True) if name in SHARED else ours == theirs
            if not (same or (name == "means" and stacks_means)):
                raise ValueError(f"cannot combine results that differ in {name}")
        seeds, more = (s if isinstance(s, tuple) else (s,) for s in (self.seed, other.seed))
        parts = [(name, getattr(self, name), getattr(other, name)) for name in BY_POLICY]
        joined: dict[str, Any]
        if more_runs:
            if self.policies != other.policies:
                raise ValueError("cannot combine results that give one name to different policies")
            if set(seeds) & set(more):
                raise ValueError("cannot combine results of the same seed: they are the same runs")
            joined = {
                name: {key: np.concatenate([ours[key], theirs[key]]) for key in ours}
                for name, ours, theirs in parts
            }
            if stacks_means:
                joined["means"] = np.concatenate([self.means, other.means])
        elif common := [name for name in self.policies if name in other.policies]:
            raise ValueError(f"results must share all policies or none, but share only {common}")
        elif self.runs != other.runs:
            raise ValueError(f"cannot combine policies with {self.runs} and {other.runs} runs")
        else:
            joined = {name: ours | theirs for name, ours, theirs in parts}
        seeds = tuple(dict.fromkeys(seeds + more))
        seed = seeds if len(seeds) > 1 else seeds[0]
        return replace(self, **joined, policies=self.policies | other.policies, seed=seed)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        show: Literal["regret", "samples"] | None = None,
        policies: Iterable[str] | Mapping[str, str] | None = None,
        band: float | Literal["stderr"] | None = 0.8,
        log: bool | None = None,
        bound: bool = True,
        mathtext: bool = False,
    ) -> "Axes":
        """Draw on `ax` or on a new figure, and give the axes. Results can share one.

        It needs matplotlib, which comes with the `plot` extra. Up to 50 changes are marked.

        Parameters
        ----------
        show
            The mean regret; or the share of runs that have their answer, as is the default with
            `until`.
        policies
            The names to draw, or a dict from those to their labels.
        band
            The middle share of runs that the band around regret covers; "stderr" for two standard
            errors of the mean on each side; or None. With more than three policies, each band is
            drawn as a few vertical bars.
        log
            Whether the axis of rounds is logarithmic. By default it is for the regret on a bandit
            that never changes.
        bound
            Whether to draw the Lai-Robbins line, if there is one.
        mathtext
            Whether $...$ in a label is mathematics.
        """
        from klucb.simulation import plot

        if isinstance(policies, str):
            policies = [policies]
        if not isinstance(policies, Mapping):
            policies = {name: name for name in (self.regret if policies is None else policies)}
        self._check_names(policies)
        labels = {name: str(label) for name, label in policies.items()}
        if show not in (None, "regret", "samples"):
            raise ValueError(f"show must be 'regret' or 'samples', got {show!r}")
        if show == "regret" or (show is None and self.until is None):
            curves = [(label, self.regret[name]) for name, label in labels.items()]
            constant = self.lai_robbins if bound else np.nan
            log = not len(self.changes) if log is None else log
            return plot.regret(ax, self.times, curves, band, constant, self.changes, log, mathtext)
        if self.until is None:
            raise ValueError("show='samples' needs a result of simulate(until=...)")
        endings = [
            plot.Endings(label, self.stopped[name], self.answers[name] >= 0, self._is_wrong(name))
            for name, label in labels.items()
        ]
        return plot.samples(ax, endings, bool(log), mathtext)

    def save(self, file: files.File) -> None:
        """Write the result to a path, atomically, or to a binary file."""
        header = {
            "version": FORMAT_VERSION,
            "simulated_by": self.version,
            "policies": list(self.policies.items()),
            **{name: getattr(self, name) for name in ("bandit", "seed", *SETTINGS)},
        }
        arrays = {name: np.asarray(getattr(self, name)) for name in SHARED}
        for name in BY_POLICY:
            if values := getattr(self, name):
                arrays[name] = np.stack([values[policy] for policy in self.policies])
        files.write(file, FORMAT, header, arrays)

    @classmethod
    def load(cls, file: files.File) -> Self:
        """Read a saved result."""
        with files.reading(file, FORMAT) as (header, arrays):
            check_format(header["version"], FORMAT_VERSION)
            policies, seed = dict(header["policies"]), header["seed"]
            fields = {name: header[name] for name in ("bandit", *SETTINGS) if name in header}
            fields |= {name: arrays[name] for name in SHARED if name in arrays}
            fields["lai_robbins"] = float(arrays["lai_robbins"])
            for name in arrays.keys() & BY_POLICY:
                fields[name] = dict(zip(policies, arrays[name], strict=True))
            seed = tuple(seed) if isinstance(seed, list) else seed
            return cls(**fields, policies=policies, seed=seed, version=header["simulated_by"])

    def _position(self, at: int | None) -> int:
        if at is None:
            return -1
        distances = abs(self.times - as_count(at, "at", 1, int(self.times[-1])))
        if distances.min():
            raise ValueError(
                f"round {at} was not recorded; the nearest is {self.times[distances.argmin()]}, "
                "and simulate(times=...) records others"
            )
        return int(distances.argmin())

    def _check_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.regret:
                raise ValueError(f"there is no policy {name!r}, only {list(self.regret)}")

    def _gaps_of(self, answers: NDArray[np.intp] | None) -> NDArray[np.float64]:
        if answers is None:
            return np.full(self.runs, np.nan)
        means = np.broadcast_to(self.means, (self.runs, self.means.shape[-1]))
        gaps = means.max(axis=1) - means[np.arange(self.runs), answers]
        return np.where(answers >= 0, gaps, np.nan)

    def _is_wrong(self, name: str) -> NDArray[np.bool_]:
        """Whether each run's answer is further from the best arm than the tolerance."""
        scale = np.fmax(abs(self.means.max(axis=-1)), self.tolerance)
        wrong: NDArray[np.bool_] = self.simple_regret[name] > self.tolerance + 1e-15 * scale
        return wrong & (self.answers[name] >= 0)

    def _table(self) -> tables.PrintedTable:
        horizon, summary = int(self.times[-1]), self.summary()
        if self.until is None:
            return tables.of_regret(summary, horizon, self.runs, self.lai_robbins)
        return tables.of_samples(summary, horizon, self.runs, self.until, self.tolerance)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
