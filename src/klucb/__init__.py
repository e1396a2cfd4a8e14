"""Fast, exact KL-UCB multi-armed bandits, for simulation and for serving."""

from importlib import import_module
from typing import TYPE_CHECKING

from klucb import kullback
from klucb._core import Bounded, Family, Parametric
from klucb._version import __version__
from klucb.arms import Discount, Prior, Restart, Window
from klucb.empirical.sample import Empirical
from klucb.families import (
    Bernoulli,
    Binomial,
    Exponential,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Poisson,
)
from klucb.kernels.dispatch import SIMD
from klucb.policies import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    IndexPolicy,
    Policy,
    PooledKLUCB,
    Thompson,
    TopTwo,
)

if TYPE_CHECKING:
    from klucb.inference.logs import compare
    from klucb.inference.native import evaluate
    from klucb.inference.report import Report
    from klucb.serving import Experiment, Impression, Recommender, Store
    from klucb.simulation import Bandit, Result, Trace, simulate, trace
else:
    # Most programs use few of these, so each module is imported on first use.
    _MODULES = {
        "inference.logs": ["compare"],
        "inference.native": ["evaluate"],
        "inference.report": ["Report"],
        "serving": ["Experiment", "Impression", "Recommender", "Store"],
        "simulation": ["Bandit", "Result", "Trace", "simulate", "trace"],
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"klucb.{module}"), name)
                return value
        raise AttributeError(f"module 'klucb' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "IMED",
    "KLUCB",
    "MED",
    "NPTS",
    "SIMD",
    "Bandit",
    "Bernoulli",
    "Binomial",
    "Bounded",
    "Discount",
    "Empirical",
    "Experiment",
    "Exponential",
    "Family",
    "Gamma",
    "Gaussian",
    "Impression",
    "IndexPolicy",
    "NegativeBinomial",
    "Parametric",
    "Poisson",
    "Policy",
    "PooledKLUCB",
    "Prior",
    "Recommender",
    "Report",
    "Restart",
    "Result",
    "Store",
    "Thompson",
    "TopTwo",
    "Trace",
    "Window",
    "__version__",
    "compare",
    "evaluate",
    "kullback",
    "simulate",
    "trace",
]
