"""K_inf and the empirical index. `python -m benchmarks.empirical FILE` draws the docs' plot."""

import sys

import numpy as np

from benchmarks import peers
from benchmarks.timing import cost, cost_table, faster, seconds, table
from klucb import Empirical


def main():
    rng = np.random.default_rng(0)
    table("A new sample, construction included")
    for size, kinf_target, upper_target in (10, 50, 70), (1000, 20, 20), (100_000, 8, 16):
        # A spread of samples, each with the d and the rival mean that a bandit would meet.
        samples = [rng.beta(*shape, size) for shape in [(2, 8), (2, 2), (1, 1), (0.5, 0.5), (8, 2)]]
        d = float(np.log(10 * size) / size)
        cases = [(values, float(values.mean() * 0.8 + 0.2)) for values in samples]
        names = {"cases": cases, "d": d, "Empirical": Empirical, "peers": peers}
        kinf, scipy, tuned, upper, smpy = (
            seconds(f"for values, mu in cases: {call}", **names) / len(cases)
            for call in (
                "Empirical(values).kinf(mu)",
                "peers.scipy_kinf(values, mu)",
                "peers.tuned_scipy_kinf(values, mu)",
                "Empirical(values).upper(d)",
                "peers.max_ev(values, d)",
            )
        )
        faster(f"`kinf`, {size:,} values", kinf, "SciPy on the dual", scipy, kinf_target)
        faster(f"`kinf`, {size:,} values", kinf, "the same, tuned", tuned)
        faster(f"`upper`, {size:,} values", upper, "SMPyBandits' `maxEV`", smpy, upper_target)

    cost_table("Compressing other samples of 100,000 values")
    uniform, chances = rng.random((2, 100_000))
    plain = seconds("Empirical(values)", Empirical=Empirical, values=uniform)
    for task, data in [
        ("weighted", (uniform, chances)),
        ("star ratings", (np.round(4 * uniform) / 4,)),
        ("whole percentages", (np.round(uniform, 2),)),
        ("97% zeros", (uniform * (chances < 0.03),)),
        ("Beta(0.05, 0.05)", (rng.beta(0.05, 0.05, 100_000),)),
    ]:
        cost(task, seconds("Empirical(*data)", Empirical=Empirical, data=data), "uniform", plain)

    cost_table("A long history")
    small, large = Empirical(rng.random(1000)), Empirical(rng.random(1_000_000))
    values = rng.random(1000).tolist()
    for task, statement, scale, target in [
        ("`upper`", "sample.upper(0.01)", 1, 3),
        ("`add` of one value", "for value in values: sample.add(value)", 1000, None),
    ]:
        times = [seconds(statement, sample=s, values=values) / scale for s in (large, small)]
        cost(f"{task}, after 1,000,000 values", times[0], "after 1,000", times[1], target)


def plot(file):
    from matplotlib import pyplot as plt

    sizes = np.geomspace(10, 1e6, 16).astype(int)
    values = np.random.default_rng(0).beta(2, 5, sizes[-1])
    _, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for label, colour, statement in [
        ("SciPy's minimiser on the raw sample", "#D55E00", "peers.scipy_kinf(raw, 0.5)"),
        ("Empirical.kinf", "#0072B2", "sample.kinf(0.5)"),
    ]:
        times = []
        for size in sizes:
            sample = Empirical()
            for value in values[:size].tolist():
                sample.add(value)
            times.append(1e6 * seconds(statement, peers=peers, raw=values[:size], sample=sample))
        ax.loglog(sizes, times, "o-", color=colour, markersize=3.5, label=label)
    ax.set(xlabel="Rewards in the history", ylabel="Microseconds for one $K_{\\inf}$")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.legend(frameon=False)
    plt.savefig(file, dpi=130)


if __name__ == "__main__":
    plot(sys.argv[1])
