"""Garivier and Cappé's (2011) comparison on ten arms with rare rewards.

Usage: python examples/ten_arms.py [FIGURE [HORIZON [RUNS]]]
"""

import sys

from klucb import IMED, KLUCB, Bandit, Gaussian, Thompson, simulate


def main(figure="regret.png", horizon=20_000, runs=1000):
    bandit = Bandit([0.1] + 3 * [0.05] + 3 * [0.02] + 3 * [0.01])
    # Rewards in [0, 1] have a variance of at most 1/4, which is all that UCB uses.
    hoeffding = Gaussian(variance=0.25)
    policies = {
        "UCB": KLUCB(family=hoeffding),
        "MOSS": KLUCB(family=Gaussian(variance=0.5), exploration="moss", horizon=int(horizon)),
        "KL-UCB": KLUCB(),
        "Thompson": Thompson(),
        "IMED": IMED(),
        "KL-UCB+": KLUCB(exploration="plus"),
    }
    result = simulate(bandit, policies, int(horizon), int(runs), rng=2011)
    print(result)
    result.plot().figure.savefig(figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
